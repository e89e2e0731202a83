"""Search results as thumbnails, after those of the query and the feedback examples."""

from ..report import format_cell
from ..runtime import format_count
from ..search import ExampleImage, MemberPath, ResultFrame, SearchContext
from .images import MAX_THUMBNAILS, Tile, get_image_name, render_tiles
from .markup import render_note, render_omission, render_title

MAX_EXAMPLES = 12
MAX_COLUMNS = 8
_MATCH_STYLES = {True: (" ✓", "cbir-match"), False: (" ✗", "cbir-mismatch"), None: ("", "")}


def render_results(frame: ResultFrame) -> str | None:
    """Return None unless the rows are still results, so that pandas displays any other derived frame."""
    context, columns = frame.search_context, frame.columns
    if context is None or frame.empty or "path" not in list(columns):
        return None
    if len(columns) > MAX_COLUMNS or not columns.is_unique:
        return None
    ranks = {path: rank for rank, path in enumerate(context.result_paths, 1)}
    displayed = frame.head(MAX_THUMBNAILS)
    if not all(isinstance(path, str) and path in ranks for path in displayed["path"]):
        return None
    query_labels, tiles = _get_labels(context, context.examples[0].source), []
    for row in displayed.astype(object).where(displayed.notna(), None).to_dict("records"):
        path = MemberPath(row.pop("path"))
        is_match = bool(query_labels & _get_labels(context, path)) if query_labels else None
        mark, css_class = _MATCH_STYLES[is_match]
        heading = f"#{ranks[path]}{mark} {format_cell(row.pop('distance', None))}"
        captions = [format_cell(row.pop("label", None)), path]
        captions += [f"{name}: {format_cell(value)}" for name, value in row.items()]
        tiles.append(Tile(ExampleImage(heading, path), captions, css_class=css_class))
    legend = "Rank, distance, label and path." + " ✓ shares a label with the query." * bool(query_labels)
    return "".join(
        [
            render_title(f"{format_count(len(frame), 'result')} in {context.collection.name}"),
            render_tiles(context.collection, [*list_example_tiles(context), *tiles]),
            render_omission(MAX_EXAMPLES, len(context.examples), "examples"),
            render_omission(MAX_THUMBNAILS, len(frame), "results"),
            render_note(f"{legend} Method: {context.method.label}."),
        ]
    )


def list_example_tiles(context: SearchContext) -> list[Tile]:
    tiles = []
    for index, image in enumerate(context.examples[:MAX_EXAMPLES]):
        region = None if index else context.region
        tiles.append(Tile(image, [get_image_name(image), f"Region {region}" if region else ""], region))
    return tiles


def _get_labels(context: SearchContext, source: object) -> set[str]:
    collection = context.collection
    return set(collection.label_sets[collection.positions[source]] if isinstance(source, MemberPath) else ())
