"""A collection made searchable under one method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from ..descriptors import Keypoints
from ..errors import CbirError, LimitError, SettingError
from ..imaging import ColorsLike, RegionLike, parse_region
from ..matching import GeometricVerifier, Geometry, select_top_k
from ..methods import Method, Reranker
from ..runtime import Progress, check_positive_integer, ignore_progress
from .backends import ApproximateBackend, SearchBackend
from .catalog import Catalog
from .context import SearchContext
from .descriptions import parse_description
from .explanation import Explanation
from .feedback import MAX_EXAMPLES, compute_example_distances, learn_distances
from .neighbors import find_neighbors
from .patches import PatchMaps, compare_patches, find_patch_part
from .queries import Examples, ImageLike, QueryBatch, QueryEncoder, list_examples
from .query_paths import MemberPath, find_member
from .recent_rows import RecentRows
from .scoring import Scorer
lazy from .result_frame import build_result_frame

_CATALOG_BYTES_PER_IMAGE = 400


class SearchResult(NamedTuple):
    """One ranked image: its path in the collection, its label and its distance from the query."""

    path: str
    label: str | None
    distance: float


class Index:
    """A searchable collection, created by `build_index`. It is immutable, so threads may share it.

    Attributes
    ----------
    method : Method
    catalog : Catalog
        Its `collection`, `paths`, `labels`, `digests`, `positions`, `collection_order`, `skipped` and
        `fingerprint` are also attributes of the index.
    encoder : QueryEncoder
    scorer : Scorer
    backend : SearchBackend
    reranker : Reranker or None
    """

    def __init__(
        self,
        method: Method,
        catalog: Catalog,
        encoder: QueryEncoder,
        scorer: Scorer,
        backend: SearchBackend,
        reranker: Reranker | None,
    ) -> None:
        self.method, self.catalog, self.encoder = method, catalog, encoder
        self.scorer, self.backend, self.reranker = scorer, backend, reranker
        self._recent_rows = RecentRows()
        self.collection, self.skipped = catalog.collection, catalog.skipped
        self.paths, self.labels, self.digests = catalog.paths, catalog.labels, catalog.digests

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def positions(self) -> dict[str, int]:
        return self.catalog.positions

    @property
    def collection_order(self) -> list[int]:
        return self.catalog.collection_order

    @property
    def fingerprint(self) -> str:
        return self.catalog.fingerprint

    @property
    def nbytes(self) -> int:
        reranker_bytes = self.reranker.nbytes if self.reranker else 0
        return (
            self.encoder.nbytes + self.scorer.nbytes + reranker_bytes + _CATALOG_BYTES_PER_IMAGE * len(self)
        )

    def search(
        self,
        image: Examples | None = None,
        k: int = 10,
        *,
        right: Examples = (),
        wrong: Examples = (),
        region: RegionLike | None = None,
        text: str | None = None,
        color: ColorsLike | None = None,
    ) -> pd.DataFrame:
        """Find the `k` nearest images. A member is excluded from its own results.

        Parameters
        ----------
        image : str, Path, bytes, PIL.Image.Image or ndarray, or an iterable of them
            A path is a member's or any file's. Several images are positive examples.
        k : int
        right, wrong : same types as `image`, optional
            Positive and negative examples for relevance feedback.
        region : (x1, y1, x2, y2), optional
            Search with this part of `image`, in pixels of the upright, full-size image.
        text : str, optional
            Words that describe the images, alone or with `image`. It needs a descriptor such as `siglip`.
        color : CSS colour, or one per block in row order, optional
            In place of `image`. None leaves a block unpainted. It needs a colour histogram, and
            `matching="aligned"` for the blocks' positions to count.

        Returns
        -------
        results : DataFrame
            Columns `path`, `label` and `distance`, nearest first. A notebook displays it as thumbnails.
        """
        # These may be iterators, and the context reads them again.
        image, right, wrong = map(list_examples, (image, right, wrong))
        region = None if region is None else parse_region(region)
        description = parse_description(text, color)
        color = description.colors if description else None
        results = self.list_results(image, k, right=right, wrong=wrong, region=region, text=text, color=color)
        examples = {"Query": image, "Right example": right, "Wrong example": wrong}
        paths = [result.path for result in results]
        context = SearchContext(self.catalog, self.method, examples, region, paths, description)
        return build_result_frame(results, SearchResult._fields, context)

    def list_results(
        self,
        image: Examples | None = None,
        k: int = 10,
        *,
        right: Examples = (),
        wrong: Examples = (),
        region: RegionLike | None = None,
        text: str | None = None,
        color: ColorsLike | None = None,
    ) -> list[SearchResult]:
        """Return the rows of `search` as a list, without importing pandas."""
        positives, negatives = self.encoder.encode_examples(
            image, right, wrong, region, text=text, color=color
        )
        if not self.can_use_backend(positives, negatives):
            return self.select_results(self.compute_feedback_distances(positives, negatives), k)
        return self.search_backend(positives[0], k)

    def can_use_backend(self, positives: Sequence[QueryBatch], negatives: Sequence[QueryBatch]) -> bool:
        """Return whether `search_backend` answers these examples. Others need every image's distance."""
        return not (self.reranker or negatives or len(positives) != 1 or positives[0].description)

    def search_backend(self, query: QueryBatch, k: int) -> list[SearchResult]:
        """Return the `k` nearest images of a single encoded query, without its own member."""
        check_positive_integer("k", k)
        distances, positions = self.backend.search(query, int(k) + 1)
        return self._build_results(distances[0], positions[0], int(query.member_indices[0]))[:k]

    def select_results(self, distances: np.ndarray, k: int) -> list[SearchResult]:
        """Select the `k` nearest images by `distances` of shape (image_count,), skipping infinite ones."""
        check_positive_integer("k", k)
        positions = select_top_k(distances, k)
        return self._build_results(distances[positions], positions)

    def explain(
        self,
        image: ImageLike | QueryBatch | None = None,
        result: str | None = None,
        region: RegionLike | None = None,
        *,
        text: str | None = None,
        color: ColorsLike | None = None,
    ) -> Explanation:
        """Decompose the distance from a query, given as in `search` or encoded, to the member `result`."""
        if isinstance(image, QueryBatch) and (text is not None or color is not None):
            raise SettingError(
                "text and color can't be added to an encoded query. Give them to encode_query."
            )
        if isinstance(image, QueryBatch) and region is not None:
            raise SettingError("A region can't be applied to an encoded query. Give it to encode_image.")
        region = None if region is None else parse_region(region)
        sources: list[ImageLike | None]
        if isinstance(image, QueryBatch):
            query, sources = image, self._list_query_sources(image)
        else:
            query = self.encoder.encode_query(image, region=region, text=text, color=color)
            sources = [] if image is None else [image]
        position = self._find_result_position(result)
        context = SearchContext(
            self.catalog, self.method, {"Query": sources}, region, [self.paths[position]], query.description
        )
        parts = self.scorer.explain_parts(query, position)
        fused = sum(part.contribution for part in parts)
        geometry = self._match_keypoints(query, position)
        if self.reranker is None:
            return Explanation(parts, fused, fused, [], geometry, context=context)
        distances, reranked = self._recent_rows.get_or_compute(query, self._compute_both_distances)
        contributors = self.reranker.list_contributors(distances[0], position)
        total = float(reranked[0, position]) if distances[0, position] < np.inf else fused
        lifted_by = [(self.paths[other], share) for other, share in contributors]
        return Explanation(parts, fused, total, lifted_by, geometry, context=context)

    def explain_patches(
        self,
        result: str,
        image: ImageLike | None = None,
        *,
        region: RegionLike | None = None,
        text: str | None = None,
    ) -> PatchMaps | None:
        """Find the patches that make a query and the member `result` similar under a pretrained model.

        Parameters
        ----------
        result : str
        image, region, text
            As in `search`, with one `image`. Given both, the result's map shows where `text` matches.

        Returns
        -------
        query_map, result_map : PatchMap
            For `overlay_heatmap`. `query_map` covers `region` if there is one, and is None without `image`.
            The return value is None unless a part's descriptor has `compare_patches`.
        """
        path = MemberPath(self.paths[self._find_result_position(result)])
        description = parse_description(text)
        if find_patch_part(self.method) is None:
            return None
        if image is None and (description is None or region is not None):
            raise SettingError("image is None, so explain_patches needs a text and takes no region.")
        query = None if image is None else self.encoder.decode_image(image, region)
        words = description.text if description else None
        return compare_patches(self.method, self.encoder.decode_image(path), query, words)

    def compute_distances(self, queries: QueryBatch) -> np.ndarray:
        """Return the re-ranked distances, of shape (query_count, image_count).

        An approximate search gives infinity for the images that are not among a query's candidates.
        """
        if self.reranker and len(queries.member_indices) == 1:  # `explain` is likely to follow
            return self._recent_rows.get_or_compute(queries, self._compute_both_distances)[1].copy()
        return self._compute_both_distances(queries)[1]

    def compute_all_distances(self) -> np.ndarray:
        """Return the re-ranked distances between all members, of shape (image_count, image_count)."""
        if isinstance(self.backend, ApproximateBackend):
            return self.compute_distances(self.encoder.members)
        return self._rerank_distances(self.scorer.compute_all_distances(), self.encoder.members)

    def compute_feedback_distances(
        self, positives: Sequence[QueryBatch], negatives: Sequence[QueryBatch] = ()
    ) -> np.ndarray:
        """Return distances of shape (image_count,), learned from single-query batches of examples.

        The examples themselves get infinity. A single example gives its re-ranked distances.
        """
        if not positives:
            raise CbirError(
                "A search needs at least one example, but image, text, color and right are empty."
            )
        if (example_count := len(positives) + len(negatives)) > MAX_EXAMPLES:
            raise LimitError(f"A search takes at most {MAX_EXAMPLES} examples, got {example_count:,}.")
        examples = QueryBatch.concatenate([*positives, *negatives])
        member_indices = examples.member_indices
        if example_count > 1:
            is_positive = np.arange(example_count) < len(positives)
            # The regression treats a member's region as an external image, but the member is excluded.
            is_whole = [self.encoder.is_whole_member(query) for query in (*positives, *negatives)]
            example_distances = compute_example_distances(self.scorer, examples)
            distances = learn_distances(
                example_distances, np.where(is_whole, member_indices, -1), is_positive
            )
        else:
            distances = self.compute_distances(examples)[0]
        distances[member_indices[member_indices >= 0]] = np.inf
        return distances

    def find_neighbors(
        self, count: int, progress: Progress = ignore_progress
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each image's `count` nearest other images, before re-ranking, and cache them on disk.

        Above 3,000 images a few may be missed, except under keypoints or a plug-in's distance.

        Returns
        -------
        positions, distances : ndarray of shape (image_count, min(count, image_count - 1))
        """
        return find_neighbors(self.catalog, self.scorer, self.encoder.members, count, progress)

    def _find_result_position(self, result: str | None) -> int:
        if result is None:
            raise SettingError("result is missing. Give the path of the image to explain.")
        position = self.catalog.find_position(find_member(self.collection, str(result)) or result)
        if position is None:
            raise CbirError(f"The result {result} is not in the collection.")
        return position

    def _list_query_sources(self, query: QueryBatch) -> list[ImageLike | None]:
        if self.encoder.is_whole_member(query):
            return [MemberPath(self.paths[query.member_indices[0]])]
        return [] if query.description else [None]

    def _match_keypoints(self, query: QueryBatch, position: int) -> Geometry | None:
        if (part_index := self.method.keypoint_part_index) is None:
            return None
        query_keypoints, result_keypoints = (
            Keypoints.from_records(batch.vectors[part_index].rows[0])
            for batch in (query, self.encoder.members.take([position]))
        )
        return GeometricVerifier(query_keypoints).verify(result_keypoints)

    def _compute_both_distances(self, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances before and after re-ranking."""
        source = self.backend if isinstance(self.backend, ApproximateBackend) else self.scorer
        distances = source.compute_distances(queries)
        return distances, self._rerank_distances(distances, queries)

    def _rerank_distances(self, distances: np.ndarray, queries: QueryBatch) -> np.ndarray:
        return self.reranker.rerank(distances, queries.vectors) if self.reranker else distances

    def _build_results(
        self, distances: np.ndarray, positions: np.ndarray, excluded_position: int = -1
    ) -> list[SearchResult]:
        return [
            SearchResult(self.paths[position], self.labels[position], distance)
            for position, distance in zip(positions.tolist(), distances.tolist(), strict=True)
            if distance < np.inf and position != excluded_position
        ]
