"""Files that are installed with the package."""

from importlib import resources
from pathlib import Path


def get_package_directory() -> Path:
    return Path(str(resources.files("cbir_core")))


def get_data_path(name: str) -> Path:
    """Return the path of `name` in `cbir_core/data`."""
    return get_package_directory() / "data" / name
