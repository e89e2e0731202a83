"""Requests to Hugging Face and look-ups in its cache, with failures as CbirError."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

lazy import httpx2
lazy import huggingface_hub
lazy import tqdm
lazy from huggingface_hub import errors as hub_errors

from ...errors import CbirError

LISTING_TIMEOUT_SECONDS = 15


class Listing(NamedTuple):
    """A repository's latest commit, and the size of each of its files in bytes."""

    revision: str
    file_sizes: dict[str, int]


def find_snapshot(name: str) -> Path | None:
    """Return the cached, possibly incomplete, directory of the repository `name`, without a request."""
    with _translate_errors(name):
        config_file = huggingface_hub.try_to_load_from_cache(name, "config.json")
    return Path(config_file).parent if isinstance(config_file, str) else None


@functools.lru_cache(64)
def fetch_listing(name: str) -> Listing:
    """Request the listing of the repository `name`, once per process."""
    with _translate_errors(name):
        info = huggingface_hub.model_info(name, files_metadata=True, timeout=LISTING_TIMEOUT_SECONDS)
    return Listing(str(info.sha), {file.rfilename: file.size or 0 for file in info.siblings or []})


def download_file(name: str, file_name: str, report_bytes: Callable[[int], None]) -> Path:
    """Download one file into the cache, calling `report_bytes` with the number received so far."""

    class ProgressAdapter(tqdm.tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            report_bytes(int(self.n))

    with _translate_errors(name):
        return Path(huggingface_hub.hf_hub_download(name, file_name, tqdm_class=ProgressAdapter))


@contextlib.contextmanager
def _translate_errors(name: str) -> Iterator[None]:
    try:
        yield
    except hub_errors.HFValidationError as error:
        raise CbirError(
            f"The model {name} is neither a directory nor a name such as facebook/dinov2-small."
        ) from error
    except hub_errors.GatedRepoError as error:
        raise CbirError(
            f"The model {name} is gated. Accept its terms on Hugging Face, then run: hf auth login"
        ) from error
    except (
        hub_errors.OfflineModeIsEnabled,
        hub_errors.LocalEntryNotFoundError,
        httpx2.RequestError,
    ) as error:
        cause = (
            "HF_HUB_OFFLINE is set" if huggingface_hub.is_offline_mode() else "Hugging Face is unreachable"
        )
        raise CbirError(
            f"The model {name} is not downloaded, and {cause}. "
            "Go online for its first use, or set model to a directory that contains it."
        ) from error
    except hub_errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status in (401, 403, 404):
            raise CbirError(
                f"The model {name} was not found: there is no such directory, and Hugging Face has no "
                f"accessible model of that name (HTTP {status}). Check the spelling."
            ) from error
        raise CbirError(f"Can't download the model {name}: Hugging Face returned HTTP {status}.") from error
    except (OSError, OverflowError) as error:  # OverflowError: an HF_HUB_*_TIMEOUT that is out of range
        raise CbirError(f"Can't download the model {name}: {error}") from error
