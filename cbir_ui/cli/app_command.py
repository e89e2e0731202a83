"""The command that starts the dashboard in local mode."""

import threading
from pathlib import Path

import click
lazy from streamlit.web import cli as streamlit_cli

import cbir_core as cbir

from .inputs import Inputs, load_plugins
from .options import COLLECTION_HELP, plugin_option, vectors_option
lazy from ..dashboard.server import access
lazy from ..dashboard.services import preloading

LOOPBACK = "127.0.0.1"


@click.command("app")
@click.argument("collection", required=False, help=COLLECTION_HELP)
@plugin_option
@vectors_option
@click.option("--port", type=click.IntRange(1, 65535), help="Default: the first free one from 8501.")
@click.option("--browser/--no-browser", default=True, help="Open the dashboard in a browser.")
def run_dashboard(
    collection: str | None, plugin: tuple[str, ...], vectors: str | None, port: int | None, browser: bool
) -> None:
    """Open the dashboard, on this machine only."""
    if vectors and not collection:
        raise cbir.SettingError(f"--vectors {vectors} requires the COLLECTION that they describe.")
    load_plugins(plugin)  # the server runs in this process, so they stay registered
    inputs = Inputs({"collection": collection or "sample", "labels": "none", "vectors": vectors})
    descriptor = inputs.load_vectors()
    options: dict[str, str | list[str] | None] = {"plugin": list(plugin), "vectors": vectors}
    access.set_local_config(access.LocalConfig())  # authorize_user_path requires local mode
    collection_id = collection and access.authorize_user_path(collection)
    access.set_local_config(access.LocalConfig(collection_id, descriptor, options))

    root = Path(__file__).parent.parent.parent
    script = (root / "cbir_dashboard" if (root / "cbir_dashboard").is_dir() else root) / "app.py"
    flags = [f"--server.address={LOOPBACK}", "--server.maxUploadSize=2000"]
    flags += [f"--server.allowedHosts={host}" for host in (LOOPBACK, "localhost")]
    flags += [f"--server.port={port}"] * bool(port) + ["--server.headless=true"] * (not browser)
    if not descriptor:
        threading.Thread(target=preloading.preload_index, args=(script.parent,), daemon=True).start()
    _run_streamlit(script, flags)


def _run_streamlit(script: Path, flags: list[str]) -> None:
    """Call `streamlit run` in this process, through its undocumented entry point.

    The public `st.App.run` looks for .streamlit/config.toml beside `sys.argv[0]`, not beside `script`.
    """
    streamlit_cli.main(["run", str(script), *flags], prog_name="streamlit")
