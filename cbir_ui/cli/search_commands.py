"""Commands that fetch, index and search."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import parse_user_path, wang
from cbir_core.imaging import Region, format_colors, parse_region
from cbir_core.limits import format_size
from cbir_core.methods import check_color_support, check_text_support
from cbir_core.report import Table
from cbir_core.runtime import disk_cache, format_count, get_choice
lazy from cbir_core.search import (
    find_closest_pairs,
    is_search_exact,
    measure_scale,
    parse_description,
    search_with_distances,
)

from ..exports import FIGURE_FORMATS
from .destinations import FIGURE_PLACEHOLDER, check_exports, protect_inputs
from .inputs import Inputs
from .options import MethodCommand, input_options, json_option, k_option, method_options
from .output import (
    print_json,
    print_output,
    print_skipped,
    print_table,
    print_warning,
    show_progress,
    write_file,
)
lazy from ..figures.query_figure import render_query_figure


@click.command("fetch")
@click.argument("name", metavar="wang", help="The only collection to fetch.")
@click.option("--from", "source", metavar="PATH_OR_URL", help="An existing copy.")
@json_option
def fetch_collection(name: str, source: str | None, as_json: bool) -> None:
    """Download and verify the WANG database."""
    get_choice("collection", name, {"wang": None})
    with show_progress() as progress:
        if source:
            wang.fetch_archive(source, progress)
        collection = cbir.open_collection("wang", progress=progress)
    if as_json:
        print_json({"collection": "wang", "images": len(collection), "path": str(collection.location)})
    else:
        print_output(f"WANG is ready: {len(collection):,} verified images in {collection.location}")


def _summarize_index(index: cbir.Index) -> dict[str, Any]:
    print_skipped(index.collection, index.skipped)
    return {
        "collection": index.collection.name,
        "method": str(index.method),
        "images": len(index),
        "skipped": [skipped._asdict() for skipped in index.skipped],
    }


@click.command("index", cls=MethodCommand)
@input_options
@method_options
@json_option
def index_collection(as_json: bool, **options: Any) -> None:
    """Describe a collection's images and cache their features."""
    index = Inputs(options).build_index()
    summary, categories, duplicates = (
        _summarize_index(index),
        index.collection.categories,
        index.catalog.list_duplicates(),
    )
    if as_json:
        unmatched = [{"row": row, "reason": reason} for row, reason in index.collection.unmatched_rows]
        print_json(
            summary | {"categories": categories, "duplicates": duplicates, "unmatched_rows": unmatched}
        )
        return
    print_output(
        f"Indexed {format_count(len(index), 'image')} of {index.collection.name} with {index.method.label}."
    )
    print_output(
        f"{format_count(len(categories), 'category', 'categories')}, {len(index.skipped):,} skipped, "
        f"{format_count(len(duplicates), 'set')} of exact duplicates."
    )
    if copy_count := len(index.positions) - len(index):
        print_output(
            f"Merged {format_count(copy_count, 'copy', 'copies')}: "
            "identical files of one label are one image."
        )


def _check_query_exports(files: Sequence[Path], examples: Sequence[str]) -> None:
    """Reject a destination that is no figure, can't be written, or is one of the query's `examples`."""
    example_files = [path for path in map(parse_user_path, examples) if os.path.isfile(path)]
    for file in files:
        if file.suffix.lower() not in FIGURE_FORMATS:
            raise cbir.SettingError(
                f"Can't export to {file}. Its suffix must be one of: {', '.join(FIGURE_FORMATS)}."
            )
        if os.path.isfile(file) and any(map(file.samefile, example_files)):
            raise cbir.CbirError(f"Can't export to {file}: that file is a query image. Choose another name.")
        if FIGURE_PLACEHOLDER in file.name:
            raise cbir.SettingError(
                f"Can't export to {file}: a query is one figure. Remove {FIGURE_PLACEHOLDER}."
            )
    check_exports(files)


@click.command("query", cls=MethodCommand)
@input_options
@click.argument(
    "images",
    nargs=-1,
    metavar="[IMAGE]...",
    help="A file, or a path inside the collection. Several form one query.",
)
@click.option(
    "--text", metavar="WORDS", help="Search by a description, alone or with IMAGE (default: siglip)."
)
@click.option(
    "--color",
    "color_names",
    multiple=True,
    metavar="COLOR",
    help='Search by a CSS colour, such as orange or "#e8781e". Give 4 or 16 to paint the blocks in '
    "row order, with none for a block to ignore; the defaults are then --bins 18x6x4 and --matching aligned.",
)
@method_options
@k_option
@click.option(
    "--region",
    callback=lambda context, option, text: None if text is None else parse_region(text),
    metavar="X1,Y1,X2,Y2",
    help="Search with this part of IMAGE, in pixels of the upright image.",
)
@click.option("--right", multiple=True, metavar="IMAGE", help="A result judged right. Repeatable.")
@click.option("--wrong", multiple=True, metavar="IMAGE", help="A result judged wrong. Repeatable.")
@click.option(
    "--export",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="A figure of the results and of the first one's explanation: .pdf, .svg or .png. Repeatable.",
)
@json_option
def query_collection(
    images: Sequence[str],
    color_names: Sequence[str],
    k: int,
    region: Region | None,
    right: Sequence[str],
    wrong: Sequence[str],
    as_json: bool,
    **options: Any,
) -> None:
    """Find the images nearest to an example, a text or a colour."""
    text = options["text"]
    inputs, description = Inputs(options), parse_description(text, color_names or None)
    if not images and not description:
        raise click.UsageError("Missing argument IMAGE. Give an image, --text or --color.")
    colors = description.colors if description else None
    _check_query_exports(options["export"], [*images, *right, *wrong])
    method = inputs.build_query_method(colors)
    if colors:  # before indexing, which may take minutes
        check_color_support(method, len(colors))
    elif description:
        check_text_support(method)
    protect_inputs(options, inputs.collection, cbir.Protocol())
    index = inputs.build_index(method)
    summary = _summarize_index(index)
    with show_progress():
        positives, negatives = index.encoder.encode_examples(
            images, right, wrong, region, text=text, color=colors
        )
        results, distances = search_with_distances(index, positives, negatives, k)
    scale = measure_scale(index, results, distances, has_feedback=len(positives) + len(negatives) > 1)
    for file in options["export"]:
        with show_progress():
            figure = render_query_figure(
                index,
                images[0] if images else None,
                k,
                file.suffix,
                region=region,
                right=[*images[1:], *right],
                wrong=wrong,
                text=text,
                color=colors,
            )
        write_file(file, [figure])
    if as_json:
        if description:
            summary |= {"color": format_colors(colors)} if colors else {"text": description.text}
        summary["distance_scale"] = scale._asdict() if scale else None
        print_json(summary | {"results": [result._asdict() for result in results]})
        return
    rows = [(rank, path, label, f"{distance:.4f}") for rank, (path, label, distance) in enumerate(results, 1)]
    print_table(Table(index.method.label, ["Rank", "Path", "Label", "Distance"], rows))
    if scale:
        print_warning(str(scale))  # standard output stays a plain table


@click.command("pairs", cls=MethodCommand)
@input_options
@method_options
@k_option
@json_option
def list_pairs(k: int, as_json: bool, **options: Any) -> None:
    """List the closest pairs of images, to find near-duplicates."""
    index = Inputs(options).build_index()
    with show_progress() as progress:
        pairs = find_closest_pairs(*index.find_neighbors(min(k, 100), progress), k)
    # Copies of one label are a single image of the index, so no neighbour search finds them.
    rows = [
        (index.paths[image_index], path, 0.0)
        for path, image_index in index.positions.items()
        if path != index.paths[image_index]
    ]
    rows += [(index.paths[first], index.paths[second], distance) for first, second, distance in pairs]
    del rows[k:]
    is_exact = is_search_exact(index.scorer, len(index))
    summary = _summarize_index(index)
    if as_json:
        print_json(
            summary
            | {"exact": is_exact}
            | {"pairs": [dict(zip(("first", "second", "distance"), row, strict=True)) for row in rows]}
        )
    else:
        print_table(Table(index.method.label, ["Image", "Image", "Distance"], rows))
        if not is_exact:
            print_warning("The distances are exact, but the search is approximate, so a pair may be missing.")


@click.command("cache")
@click.option("--clear", is_flag=True, help="Remove all features and results. WANG's images stay.")
@json_option
def manage_cache(clear: bool, as_json: bool) -> None:
    """Show the cache's directory and size, or clear it."""
    if clear:
        disk_cache.clear_entries()
    directory, size, limit = (
        disk_cache.get_cache_directory(),
        disk_cache.get_size(),
        limits.current.cache_bytes,
    )
    if as_json:
        print_json({"path": str(directory), "bytes": size, "limit": limit})
    else:
        print_output(f"{directory}: {format_size(size)} of at most {format_size(limit)}")
