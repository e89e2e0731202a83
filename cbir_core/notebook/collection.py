"""A collection as its counts and one thumbnail per category."""

from collections import Counter

from ..datasets import Collection
from ..runtime import format_count
from ..search import ExampleImage, MemberPath
from .images import Tile, render_tiles
from .markup import render_note, render_omission, render_title

MAX_TILES = 24


def render_collection(collection: Collection) -> str:
    categories = collection.categories
    title = f"{collection.name}: {format_count(len(collection), 'image')}"
    if not categories:
        tiles = [Tile(ExampleImage(path, MemberPath(path)), []) for path in collection.paths[:MAX_TILES]]
        title, omission = f"{title}, unlabelled", render_omission(MAX_TILES, len(collection), "images")
    else:
        counts, first_paths = Counter[str](), dict[str, str]()
        for path, labels in zip(collection.paths, collection.label_sets, strict=True):
            counts.update(labels)
            for label in labels:
                first_paths.setdefault(label, path)
        tiles = [
            Tile(ExampleImage(label, MemberPath(first_paths[label])), [format_count(counts[label], "image")])
            for label in categories[:MAX_TILES]
        ]
        title += f" in {format_count(len(categories), 'category', 'categories')}"
        if unlabeled_count := collection.labels.count(None):
            title += f", {unlabeled_count:,} unlabelled"
        omission = render_omission(MAX_TILES, len(categories), "categories")
    skipped_count = len(collection.listing.skipped)
    note = render_note(f"Skipped: {format_count(skipped_count, 'file')}.") if skipped_count else ""
    return render_title(title) + render_tiles(collection, tiles) + omission + note
