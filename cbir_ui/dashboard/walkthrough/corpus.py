"""The collection that the indexing and evaluation lessons search: the user's, a subset, or the sample."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

import cbir_core as cbir
from cbir_core.evaluation import judge_by_labels
from cbir_core.experiments import sample_positions
from cbir_core.matching import select_top_k
from cbir_core.search import QueryBatch

from ..services import computations
from ..services.admission import Workload
from ..services.context import PageContext, build_command
from ..services.job_progress import get_or_compute
from ..services.queries import get_member_path
from ..widgets import display
from ..widgets.thumbnail_row import Thumbnail, render_thumbnail_row
from .lesson import StepContent, StepContext, format_index_code
from .questions import Question

MIN_IMAGES = 20
MAX_IMAGES = 1000
SUBSET_IMAGES = 600
ROW_LENGTH = 10
CHART_HEIGHT = 310
CHART_HEIGHT_WITH_ROW = 240
"""With a control, either fills a 720-pixel screen in projector mode."""


@dataclass
class Corpus:
    """`page` has the lesson's collection and method. `code` rebinds `photos` to that collection."""

    step: StepContext
    page: PageContext
    code: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def index(self) -> cbir.Index:
        return computations.get_index(self.page)

    def with_method(self, method: cbir.Method) -> Corpus:
        return dataclasses.replace(self, page=_replace_page(self.page, self.page.collection, method))

    @property
    def member_path(self) -> str | None:
        path, is_same_source = self.step.query.path, self.page.collection_id == self.step.page.collection_id
        return path if is_same_source and path in self.page.collection.positions else None

    @functools.cached_property
    def query(self) -> QueryBatch:
        index = self.index
        if self.member_path:
            return index.encoder.encode_image(get_member_path(index, self.member_path))
        image = self.step.picture.image
        return self.compute_for_query(lambda: index.encoder.encode_image(image), "query")

    @functools.cached_property
    def distances(self) -> np.ndarray:
        """From the query to every image, the query itself included."""
        return self.index.compute_distances(self.query)[0]

    def rank_images(self, distances: np.ndarray, k: int) -> np.ndarray:
        """Return the `k` nearest positions, without the query itself."""
        order = select_top_k(distances, k + 1)
        return order[order != self.query.member_indices[0]][:k]

    @functools.cached_property
    def ranking(self) -> np.ndarray:
        return self.rank_images(self.distances, MAX_IMAGES)

    @functools.cached_property
    def own_hits(self) -> np.ndarray | None:
        """Whether each image shares a label with the query, or None if none does."""
        hits = self._find_hits(self.step.query.labels)
        return hits if hits.any() else None

    @functools.cached_property
    def hits(self) -> np.ndarray:
        """`own_hits`, or else those for the labels of the nearest labelled image, with a note."""
        if self.own_hits is not None:
            return self.own_hits
        label_sets = (
            self.page.collection.get_labels(self.index.paths[position]) for position in self.ranking
        )
        if labels := next(filter(None, label_sets), ()):
            self.notes.append(
                f"No image shares a label with yours, so {'; '.join(labels)} counts as relevant."
            )
        return self._find_hits(labels)

    def _find_hits(self, labels: tuple[str, ...]) -> np.ndarray:
        if not labels:
            return np.zeros(len(self.index), bool)
        return judge_by_labels(self.index, labels, int(self.query.member_indices[0])).grades > 0

    def compute[Value](self, function: Callable[[], Value], *key: Hashable, queue: str = "instant") -> Value:
        """Cache `function`'s value for this collection and method. It runs on a job thread."""
        cache_key = self.page.build_cache_key("lesson", self.page.method.key, *key)
        return get_or_compute(cache_key, queue, lambda _: function())

    def compute_for_query[Value](self, function: Callable[[], Value], *key: Hashable) -> Value:
        return self.compute(function, *key, self.member_path, *self.step.query.key)

    def evaluate(
        self, methods: Iterable[cbir.Method] = (), protocol: cbir.Protocol | None = None
    ) -> Sequence[cbir.Evaluation]:
        """Evaluate `methods`, by default the corpus' own."""
        systems, command = list(methods) or [self.page.method], build_command(self.page, "app")
        return computations.get_evaluations(
            self.page, Workload(systems, 10, protocol or cbir.Protocol(), command)
        )

    def render_row(
        self,
        title: str,
        positions: Sequence[int] | np.ndarray,
        verdicts: Sequence[bool] | np.ndarray | None = None,
        captions: Sequence[str] = (),
        selected: int = -1,
    ) -> None:
        """Render the query, then the images at `positions`. `selected` is an index into `positions`."""
        paths = [self.index.paths[position] for position in positions]
        thumbnails = [
            Thumbnail(
                url,
                paths[column],
                captions[column] if captions else "",
                None if verdicts is None else bool(verdicts[column]),
                column == selected,
            )
            for column, url in enumerate(self.page.get_thumbnails(paths))
        ]
        render_thumbnail_row(title, self.step.query.get_data_url(), thumbnails)

    def format_search_code(self) -> str:
        """Return the lines that define `index` and `query`."""
        query_code = repr(self.member_path) if self.member_path else "picture.image"
        return f"{format_index_code(self.page.method)}\nquery = {query_code}"

    def build_content(
        self, formulas: Sequence[str], code: str, question: Question, substitute: str | None = None
    ) -> StepContent:
        """Render the notes on the collection, and return the step's content."""
        if self.notes:
            display.render_caption(" ".join(self.notes))
        if substitute is None:
            substitute = self.step.describe_substitute(self.page.method)
        return StepContent(formulas, self.code + code, question, substitute)


def _replace_page(page: PageContext, collection: cbir.Collection, method: cbir.Method) -> PageContext:
    replaced = dataclasses.replace(page, method=method)
    vars(replaced)["collection"] = collection  # presets the cached property
    return replaced


def _has_enough_labels(index: cbir.Index) -> bool:
    sizes = [size for label, size in Counter(index.labels).items() if label and size > 1]
    return len(sizes) > 1 and sum(sizes) >= MIN_IMAGES


def open_corpus(step: StepContext, *, requires_labels: bool = False, allows_subset: bool = True) -> Corpus:
    """Use the sample if the collection is too small or lacks labels, and a subset if it is too large."""
    page, collection = step.page, step.page.collection
    # Precomputed vectors describe neither another collection nor an external query.
    reads_pixels = all(part.entry.reads_pixels for part in page.method.parts)
    # The steps need complete rankings, so the search is exact.
    method = (
        cbir.Method(parts=page.method.parts, rerank=page.method.rerank) if reads_pixels else cbir.Method()
    )
    corpus = Corpus(step, _replace_page(page, collection, method))
    is_small = len(step.index) < MIN_IMAGES
    if is_small or (requires_labels and not corpus.compute(lambda: _has_enough_labels(step.index), "labels")):
        note = (
            f"Your collection has too few {'images' if is_small else 'labels'}, so this step uses the sample."
        )
        sample_page = PageContext(page.app_directory, "sample", "auto", method)
        return Corpus(step, sample_page, "photos = cbir.open_collection('sample')\n", [note])
    if allows_subset and len(collection) > MAX_IMAGES:
        positions = corpus.compute(lambda: sample_positions(collection, SUBSET_IMAGES), "subset")
        return Corpus(
            step,
            _replace_page(page, collection.select_subset(positions), method),
            "from cbir_core.experiments import sample_positions\n"
            f"photos = photos.select_subset(sample_positions(photos, {SUBSET_IMAGES}))\n",
            [f"On a seeded subset: {SUBSET_IMAGES} of {len(collection):,} images."],
        )
    return corpus
