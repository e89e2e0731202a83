"""Encoding paths, bytes, pixels, words and colours as the feature vectors that an index compares."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from .. import limits
from ..datasets import read_file
from ..errors import CbirError, SettingError
from ..features import SAMPLE_SIZE, FeatureMatrix, Whitening, extract_features
from ..imaging import ColorsLike, Region, RegionLike, WorkingImage, parse_region
from ..methods import Method, Part, check_color_support, check_text_support
from ..runtime import hash_content
from .catalog import Catalog
from .descriptions import Description, combine_embeddings, encode_colors, encode_texts, parse_description
from .query_paths import MemberPath

ImageLike = str | Path | bytes | Image.Image | np.ndarray
Examples = ImageLike | Iterable[ImageLike]


class QueryBatch(NamedTuple):
    """Encoded queries.

    Attributes
    ----------
    vectors : list of FeatureMatrix
        One per part, each with query_count rows.
    member_indices : ndarray of shape (query_count,)
        Each query's position in the index, or -1 for an external image. A region of a member has the
        member's position, but not its vectors. So has a member combined with words.
    descriptions : tuple of Description or None
        Each query's words or colours. It may be empty if all the queries are images.
    """

    vectors: list[FeatureMatrix]
    member_indices: np.ndarray
    descriptions: tuple[Description | None, ...] = ()

    @property
    def description(self) -> Description | None:
        """The words or colours of a single query."""
        return self.descriptions[0] if self.descriptions else None

    def take(self, rows: Sequence[int]) -> QueryBatch:
        descriptions = self.descriptions and tuple(self.descriptions[row] for row in rows)
        vectors = [matrix.take(rows) for matrix in self.vectors]
        return QueryBatch(vectors, self.member_indices.take(rows), descriptions)

    @classmethod
    def concatenate(cls, batches: Sequence[QueryBatch]) -> QueryBatch:
        by_part = zip(*(batch.vectors for batch in batches), strict=True)
        vectors = [FeatureMatrix.concatenate(matrices) for matrices in by_part]
        descriptions = tuple(
            description
            for batch in batches
            for description in batch.descriptions or [None] * len(batch.member_indices)
        )
        return cls(vectors, np.concatenate([batch.member_indices for batch in batches]), descriptions)


class _Example(NamedTuple):
    """`digest` identifies the image in any input form; `name` is for error messages."""

    query: QueryBatch
    digest: str
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class QueryEncoder:
    """Converts queries to a QueryBatch, with the descriptors and the fitted whitening of one index.

    Attributes
    ----------
    catalog : Catalog
    method : Method
    whitenings : sequence of Whitening or None
        One per part.
    members : QueryBatch
        Every indexed image, already encoded.
    """

    catalog: Catalog
    method: Method
    whitenings: Sequence[Whitening | None]
    members: QueryBatch

    @property
    def parts(self) -> Sequence[Part]:
        return self.method.parts

    @property
    def nbytes(self) -> int:
        """Without `members`, whose vectors the scorer shares."""
        return sum(whitening.nbytes for whitening in self.whitenings if whitening)

    def encode_image(self, image: ImageLike, region: RegionLike | None = None) -> QueryBatch:
        """Encode a member's path, a file's path, encoded bytes, a Pillow image or an array.

        `region` is (x1, y1, x2, y2) in pixels of the upright, full-size image.
        """
        return self._encode_example(image, None if region is None else parse_region(region)).query

    def encode_query(
        self,
        image: ImageLike | None = None,
        *,
        region: RegionLike | None = None,
        text: str | None = None,
        color: ColorsLike | None = None,
    ) -> QueryBatch:
        """Encode one query: an image or its region, words, both, or colours. See `Index.search`."""
        positives, _ = self.encode_examples(
            [] if image is None else [image], region=region, text=text, color=color
        )
        if not positives:
            raise CbirError("A query needs an image, a text or a color.")
        return positives[0]

    def encode_texts(self, texts: Sequence[str]) -> QueryBatch:
        """Encode one query per text."""
        descriptions = tuple(map(parse_description, texts))
        check_text_support(self.method)
        words = [description.text for description in descriptions if description and description.text]
        vectors = [encode_texts(part, words) for part in self.parts]
        return self.encode_features(vectors)._replace(descriptions=descriptions)

    def is_whole_member(self, query: QueryBatch) -> bool:
        """Return whether a single query has a member's own vectors, unlike a region or an external image."""
        position = int(query.member_indices[0])
        return position >= 0 and all(
            np.array_equal(vectors.rows[0], members[position : position + 1].rows[0])
            for vectors, members in zip(query.vectors, self.members.vectors, strict=True)
        )

    def encode_features(self, features: Sequence[FeatureMatrix]) -> QueryBatch:
        """Encode external images from each part's unwhitened features."""
        if not all(part.entry.reads_pixels for part in self.parts):
            raise CbirError(
                "Precomputed vectors exist only for the collection's own images; query with one of them."
            )
        pairs = zip(self.whitenings, features, strict=True)
        vectors = [whitening.apply(matrix) if whitening else matrix for whitening, matrix in pairs]
        return QueryBatch(vectors, np.full(len(vectors[0]), -1))

    def encode_examples(
        self,
        image: Examples | None,
        right: Examples = (),
        wrong: Examples = (),
        region: RegionLike | None = None,
        *,
        text: str | None = None,
        color: ColorsLike | None = None,
    ) -> tuple[list[QueryBatch], list[QueryBatch]]:
        """Encode the positive examples (`image` and `right`) and the negative ones, without repeats.

        `region` applies to `image`, which must then be a single image. `text` is combined with the first of
        `image`. Without an image, `text` or `color` is the first positive example.
        """
        description = parse_description(text, color)
        images, box = list_examples(image), None if region is None else parse_region(region)
        if box and len(images) != 1:
            raise SettingError(
                f"A region applies to one query image, got {len(images)}. Give the others as right examples."
            )
        if images and color is not None:
            raise SettingError("An image and color can't be combined. Give the image as a right example.")
        described = self._encode_description(description) if description else None
        positives = [self._encode_example(query, box) for query in images]
        positives += map(self._encode_example, list_examples(right))
        negatives = list(map(self._encode_example, list_examples(wrong)))
        for positive, negative in itertools.product(positives, negatives):
            if _is_same_image(positive, negative):
                names = " and ".join(dict.fromkeys([positive.name, negative.name]))
                raise SettingError(
                    f"One image is marked both right and wrong: {names}. The query counts as right."
                )
        queries = _deduplicate_examples(positives)
        if described and images:
            queries[0] = self._combine_queries(queries[0], described)
        elif described:
            queries.insert(0, described)
        return queries, _deduplicate_examples(negatives)

    def decode_image(self, image: ImageLike, region: RegionLike | None = None) -> WorkingImage:
        """Decode any input of `encode_image` as this index's descriptors read it."""
        _check_image_type(image)
        source = self._read_target(self._resolve_path(image)) if isinstance(image, str | Path) else image
        native_sides = [part.entry.native_side for part in self.parts]
        return WorkingImage.decode(source, native_sides=native_sides, region=region)

    def _resolve_path(self, path: str | Path) -> MemberPath | Path:
        if (target := self.catalog.path_resolver.resolve_path(path)) is None:
            raise CbirError(f"{path} is neither a file nor an image of {self.catalog.collection.name}.")
        return target

    def _read_target(self, target: MemberPath | Path) -> bytes:
        if isinstance(target, MemberPath):
            return self.catalog.collection.read(self.catalog.paths[self.catalog.get_position(target)])
        return read_file(target, limits.current.file_bytes)

    def _encode_description(self, description: Description) -> QueryBatch:
        if description.colors is None:
            return self.encode_texts([description.text or ""])
        check_color_support(self.method, len(description.colors))
        vectors = [encode_colors(part, description.colors) for part in self.parts]
        return self.encode_features(vectors)._replace(descriptions=(description,))

    def _combine_queries(self, image: QueryBatch, text: QueryBatch) -> QueryBatch:
        sample = self.catalog.distinct_positions[:SAMPLE_SIZE]
        vectors = [
            combine_embeddings(queries, members[sample])
            for members, *queries in zip(self.members.vectors, image.vectors, text.vectors, strict=True)
        ]
        return QueryBatch(vectors, image.member_indices, text.descriptions)

    def _encode_example(self, image: ImageLike, region: Region | None = None) -> _Example:
        _check_image_type(image)
        if region and not all(part.entry.reads_pixels for part in self.parts):
            raise SettingError("Precomputed vectors describe whole images, so a region can't be the query.")
        name, position = "an image in memory", -1
        if isinstance(image, (str, Path)):
            name, target = str(image), self._resolve_path(image)
            if isinstance(target, MemberPath):
                position = self.catalog.get_position(target)
                if region is None:
                    return _Example(self.members.take([position]), self.catalog.digests[position], name)
            image = self._read_target(target)
        decoded = self.decode_image(image, region)
        features = [
            extract_features(part.extractor, decoded) for part in self.parts if part.entry.reads_pixels
        ]
        digest = hash_content(image if isinstance(image, bytes) and not region else decoded.image.tobytes())
        return _Example(
            self.encode_features(features)._replace(member_indices=np.array([position])), digest, name
        )


def list_examples(images: Examples | None) -> list[ImageLike]:
    if images is None:
        return []
    if isinstance(images, np.ndarray) and (images.dtype.kind in "OTU" or images.shape == (0,)):
        return images.ravel().tolist()  # paths rather than pixels
    if isinstance(images, ImageLike) or not isinstance(images, Iterable):
        return [images]
    return list(images)


def _check_image_type(image: object) -> None:
    if not isinstance(image, ImageLike):
        raise CbirError(
            f"An image must be a path, bytes, a Pillow image or an array, not {type(image).__name__}."
        )


def _is_same_image(first: _Example, second: _Example) -> bool:
    """Two members with equal bytes are different images if they have different positions."""
    positions = {first.query.member_indices[0], second.query.member_indices[0]} - {-1}
    return first.digest == second.digest and len(positions) < 2


def _deduplicate_examples(examples: list[_Example]) -> list[QueryBatch]:
    return list({(digest, query.member_indices[0]): query for query, digest, _ in examples}.values())
