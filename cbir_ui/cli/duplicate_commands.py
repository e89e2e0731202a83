"""The command that finds duplicates."""

from pathlib import Path
from typing import Any

import click

import cbir_core as cbir
lazy from cbir_core.report import build_duplicates_report, describe_duplicates

from ..exports import render
from .destinations import check_exports, protect_inputs
from .inputs import Inputs
from .options import COLLECTION_HELP, json_option, labels_option
from .output import print_json, print_output, print_skipped, print_table, show_progress, write_file

SUFFIXES = ".csv", ".json"


@click.command("duplicates")
@click.argument("collection", help=COLLECTION_HELP)
@labels_option
@click.option("--rebuild", is_flag=True, help="Clear the collection's cached features first.")
@click.option(
    "--export", type=Path, multiple=True, metavar="FILE", help="By its suffix: .csv or .json. Repeatable."
)
@json_option
def list_duplicates(as_json: bool, **options: Any) -> None:
    """Group resized, cropped and edited copies. No image is changed."""
    inputs = Inputs(options)
    for file in options["export"]:
        if file.suffix.lower() not in SUFFIXES:
            raise cbir.SettingError(
                f"Can't export to {file}. Its suffix must be one of: {', '.join(SUFFIXES)}."
            )
    check_exports(options["export"])
    collection = inputs.collection
    protect_inputs(options, collection, cbir.Protocol())
    with show_progress() as progress:
        duplicates = cbir.find_duplicates(collection, progress=progress)
    print_skipped(collection, duplicates.skipped)
    report = build_duplicates_report(duplicates)
    for file in options["export"]:
        write_file(file, [render(report, file.suffix.lower())])
    if as_json:
        print_json(report.data)
        return
    if duplicates.groups:
        print_table(report.tables[0])
    print_output(describe_duplicates(duplicates))
