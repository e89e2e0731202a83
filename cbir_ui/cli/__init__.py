"""The `cbir` command. Exit codes: 0 success, 1 failure, 2 invalid command line, 130 interrupt."""

import atexit
import gc
import io
import logging
import sys

import click

from cbir_core import __version__
from cbir_core.errors import CbirError, SettingError

from . import app_command, duplicate_commands, evaluation_commands, run_command, search_commands
from .output import print_warning

__all__ = ["app", "main"]


class UnsortedGroup(click.Group):
    """Lists its commands in the order of their registration."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=UnsortedGroup,
    commands=[
        app_command.run_dashboard,
        search_commands.fetch_collection,
        search_commands.index_collection,
        search_commands.query_collection,
        search_commands.list_pairs,
        duplicate_commands.list_duplicates,
        evaluation_commands.evaluate_method,
        evaluation_commands.sweep_methods,
        run_command.run_experiment_file,
        evaluation_commands.reproduce_papers,
        evaluation_commands.evaluate_feedback,
        evaluation_commands.measure_recall,
        search_commands.manage_cache,
    ],
    epilog="Try: cbir query sample Lemon/2.jpg",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, message="CBIR Lab %(version)s", help="Show the version.")
def app() -> None:
    """CBIR Lab: explore, teach and evaluate content-based image retrieval."""


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # PyTorch imports it, and it reports each uncollected object as a leak
        gc.freeze()


def main() -> None:
    """Run the command in `sys.argv`, and exit with its exit code."""
    # Importing numba allocates many objects; collecting them, then and at exit, would slow every command.
    gc.set_threshold(50_000)
    atexit.register(_skip_final_collection)
    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="cbir", standalone_mode=False) or 0)  # standalone mode exits with 1 on Ctrl+C
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except CbirError as error:
        print_warning(f"Error: {error}")
        sys.exit(2 if isinstance(error, SettingError) else 1)
    except MemoryError:
        print_warning("Error: out of memory. Reduce --bins or --grid.")
        sys.exit(1)
