"""Registering a function of the image as a descriptor."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from ..datasets import SAMPLE_DIRECTORY
from ..descriptors import DESCRIPTORS, BoundName, Descriptor, Parameter
from ..errors import ImageError, SettingError
from ..imaging import WorkingImage
from ..matching import MAX_BLOCKS
from ..methods import list_valid_distances
from ..runtime import check_positive_integer, hash_strings, normalize_key
from .signatures import derive_parameters
from .user_function import UserFunction, apply_registration, format_label, get_summary

ImageFunction = Callable[..., Any]

MAX_VALUES = 1_000_000
_BUILT_IN_NAMES = frozenset(DESCRIPTORS)


@overload
def register(function: ImageFunction, /, **options: Any) -> ImageFunction: ...
@overload
def register(function: str | None = None, /, **options: Any) -> Callable[[ImageFunction], ImageFunction]: ...
def register(function: ImageFunction | str | None = None, /, **options: Any) -> Any:
    """Register a descriptor. Use as `@cbir.register` or `@cbir.register(name=..., ...)`.

    Parameters
    ----------
    function : callable or str
        From a uint8 image of shape (256, 256, 3) to an array of shape (dimension,) or
        (block_count, dimension). Its keyword parameters become settings. A string is the `name`.
    name, label, summary : str, optional
        By default from the function's name and docstring.
    distance : str, optional
        The descriptor's default distance.
    histogram : bool, optional
        Whether to divide each block by its sum. By default true for non-negative integers.
    native_side : int, optional
        Pass the image at its own aspect ratio, at most this many pixels a side and never enlarged.

    Returns
    -------
    function : callable
        `function` unchanged, or a decorator if none was given.
    """
    return apply_registration(_register_function, "register", function, options)


class _PluginDescriptor:
    """Calls a user's function, and checks each result against its result for a sample image."""

    def __init__(self, name: str, function: ImageFunction, native_side: int, histogram: bool | None) -> None:
        self.name, self.native_side = name, native_side
        self.parameters: list[Parameter] = derive_parameters(function, name)
        self.function = UserFunction(function)
        self.sample_output = self._check_sample_output(self._call_function(_load_sample_image(), {}))
        has_counts = bool(self.sample_output.dtype.kind in "iu" and self.sample_output.min() >= 0)
        self.is_histogram = has_counts if histogram is None else histogram
        defaults = tuple((parameter.name, parameter.default) for parameter in self.parameters)
        self._shapes = {defaults: self.sample_output.shape}

    def probe_shape(self, /, **values: Any) -> tuple[int, int]:
        if (key := tuple(values.items())) not in self._shapes:
            try:
                output = self._call_function(_load_sample_image(), values)
            except Exception as error:
                settings = " ".join(f"{name}={value}" for name, value in key)
                raise SettingError(
                    f"{self.name} failed with {settings}: {type(error).__name__}: {error}"
                ) from error
            self._shapes[key] = self._check_sample_output(output).shape
        return self._shapes[key]

    def compute_features(self, image: WorkingImage, /, **values: Any) -> np.ndarray:
        shape = self.probe_shape(**values)
        try:
            features = np.atleast_2d(np.asarray(self._call_function(image, values), np.float64))
        except Exception as error:
            raise ImageError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if features.shape != shape:
            raise ImageError(
                f"{self.name} returned shape {features.shape} here, and {shape} for other images."
            )
        if not (np.abs(features) < 1e30).all() or (self.is_histogram and features.min() < 0):
            raise ImageError(f"{self.name} returned NaN, infinity or a negative count.")
        return _normalize_histograms(features) if self.is_histogram else features

    def _call_function(self, image: WorkingImage, values: dict[str, Any]) -> np.ndarray:
        # Defaults are omitted, since a decorator may declare keywords that its wrapper doesn't take.
        keywords = {
            parameter.keyword: values[parameter.name]
            for parameter in self.parameters
            if values.get(parameter.name, parameter.default) != parameter.default
        }
        pixels = np.array(image.get_native(self.native_side)) if self.native_side else image.pixels
        return np.asarray(self.function(pixels, **keywords))

    def _check_sample_output(self, output: np.ndarray) -> np.ndarray:
        """Return `output` with shape (block_count, value_count), or raise SettingError."""
        blocks = np.atleast_2d(output)
        if (
            output.dtype.kind not in "biuf"
            or blocks.ndim != 2
            or not 0 < output.size <= MAX_VALUES
            or len(blocks) > MAX_BLOCKS
        ):
            raise SettingError(
                f"{self.name} must return numbers: a vector, or up to {MAX_BLOCKS} blocks x values, "
                f"{MAX_VALUES:,} in all. It returned {output.dtype} of shape {output.shape}."
            )
        return blocks


@functools.cache
def _load_sample_image() -> WorkingImage:
    return WorkingImage.decode((SAMPLE_DIRECTORY / "Banana" / "1.jpg").read_bytes())


def _register_function(
    function: ImageFunction,
    *,
    name: str = "",
    label: str = "",
    summary: str = "",
    distance: str = "",
    histogram: bool | None = None,
    native_side: int | None = None,
) -> None:
    name = normalize_name(name or getattr(function, "__name__", ""))
    if native_side is not None:
        check_positive_integer("native_side", native_side)
    plugin = _PluginDescriptor(name, function, native_side or 0, histogram)
    block_count, value_count = plugin.sample_output.shape
    entry = Descriptor(
        name,
        label or format_label(name),
        summary or get_summary(function, "descriptor"),
        plugin.compute_features,
        plugin.parameters,
        histogram=plugin.is_histogram,
        distance=normalize_key(distance or ("intersection" if plugin.is_histogram else "euclidean")),
        blocks=block_count,
        empty_bin=value_count if plugin.is_histogram else None,
        digest=plugin.function.compute_digest(),
        local_key=hash_strings(plugin.sample_output.tobytes().hex(), str(plugin.is_histogram)),
        native_side=plugin.native_side,
        probe_shape=plugin.probe_shape,
    )
    if entry.distance not in (valid := list_valid_distances(entry)):
        raise SettingError(f"Invalid distance {distance!r} for {name}. Choose from: {', '.join(valid)}.")
    add_descriptor(entry)


def _normalize_histograms(counts: np.ndarray) -> np.ndarray:
    """Blocks that sum to 1, with one more bin that holds all the mass of an empty block.

    An empty block then shares no bin with a non-empty one, so under every distance no histogram is
    farther from the latter, and the distance kernels need no special case.
    """
    counts = np.column_stack([counts, ~counts.any(axis=1)])
    return counts / counts.sum(axis=1, keepdims=True)


def normalize_name(name: str) -> str:
    """Return the registry key for a new descriptor, or raise SettingError if it is a built-in's."""
    name = normalize_key(name)
    if name in _BUILT_IN_NAMES:
        raise SettingError(f"{name} is a built-in descriptor. Choose another name.")
    return name


def add_descriptor(entry: Descriptor) -> BoundName:
    """Register `entry` under a unique label, replacing any of the same name, and return its name."""
    if any(other.label == entry.label and other.name != entry.name for other in DESCRIPTORS.values()):
        entry = dataclasses.replace(entry, label=f"{entry.label} ({entry.name})")
    return BoundName(DESCRIPTORS.register(entry, replace=True))
