"""What a descriptor declares, and how a method refers to one."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Never, Self, cast

import numpy as np
lazy import cloudpickle

from ..errors import CbirError, SettingError
from ..imaging import WorkingImage
from ..runtime import Progress
from ..runtime.registry import Named
from .parameters import Parameter

RESERVED_NAMES = (
    "descriptor",
    "distance",
    "matching",
    "whiten",
    "weight",
    "rerank",
    "search",
    "effort",
    "preset",
    "part",
    "parts",
)
_instances: weakref.WeakValueDictionary[int, Descriptor] = weakref.WeakValueDictionary()


def _accept_collection(collection: Any) -> None:
    """A descriptor that reads pixels accepts every collection."""


class PatchMap(NamedTuple):
    """Each patch's contribution to a similarity.

    Attributes
    ----------
    values : ndarray of float, shape (row_count, column_count)
    box : (x1, y1, x2, y2)
        The area that `values` covers, in fractions of the upright image's width and height.
    """

    values: np.ndarray
    box: tuple[float, float, float, float]


@dataclass(frozen=True)
class BatchedFunction:
    """A descriptor's `function` in two stages, so that indexing can run the second on many images at once.

    Parameters
    ----------
    preprocess : callable
        `preprocess(image: WorkingImage, **parameters)` returns one input.
    compute_batch : callable
        `compute_batch(inputs, **parameters)` returns the features of each input, independent of the others.
    """

    preprocess: Callable[..., Any]
    compute_batch: Callable[..., np.ndarray]

    def __call__(self, image: WorkingImage, **parameters: Any) -> np.ndarray:
        return self.compute_batch([self.preprocess(image, **parameters)], **parameters)[0]


class ModelWeights(NamedTuple):
    """Access to a descriptor's pretrained weights. Each function takes the parameters as keywords.

    Attributes
    ----------
    get_local_revision : callable
        Returns a machine-independent identifier, or "" before the download. It makes no request.
    resolve_revision : callable
        Also returns it before the download, or raises CbirError.
    get_download_bytes : callable
    download : callable
        Also takes `progress`. It does nothing if the weights are on disk.
    """

    get_local_revision: Callable[..., str]
    resolve_revision: Callable[..., str]
    get_download_bytes: Callable[..., int]
    download: Callable[..., object]


class _ParametersField:
    """A dataclass field that is given as Parameters and read as a mapping from their names."""

    def __get__(self, instance: Descriptor | None, owner: type) -> Mapping[str, Parameter]:
        return frozendict() if instance is None else vars(instance)["parameters"]

    def __set__(self, instance: Descriptor, value: Iterable[Parameter] | Mapping[str, Parameter]) -> None:
        parameters = value.values() if isinstance(value, Mapping) else value
        vars(instance)["parameters"] = {parameter.name: parameter for parameter in parameters}


@dataclass(frozen=True, eq=False)
class Descriptor:
    """The declaration of a feature extraction function.

    Parameters
    ----------
    name, label, summary : str
    function : callable
        `function(image: WorkingImage, **parameters)` returns an array of shape (block_count, value_count).
        Integers are counts, with the same positive sum in every block; floats are used unchanged.
    parameters : iterable of Parameter
        One named `grid` gives grid x grid blocks.
    histogram : bool
        Whether histogram distances apply to the values.
    distance : str
        The name of the default distance.
    blocks : int
        The block count if there is no `grid` parameter.
    from_paper, reads_pixels : bool
    relative_cost : float
        The extraction time per image, in multiples of a handcrafted descriptor's.
    empty_bin : int, optional
        The index of the bin that marks a block without counts.
    digest : str
        A machine-independent hash of a plug-in's files or precomputed vectors. Empty for built-ins.
    local_key : str
        Any other state that distinguishes two registrations of one name. It may differ between machines.
    version : callable
        Returns the external state that the values depend on, for the cache key.
    check_dependencies : callable
        Returns installation instructions, or "" if no dependency is missing.
    check_collection : callable
        Raises CbirError for a Collection that the descriptor can't describe.
    is_local : bool
        Whether `function` returns `Keypoints.to_records()` instead of blocks. It then declares the
        parameters of `keypoints`, and is scored by `AsmkScorer`.
    native_side : int
        The `max_side` with which `function` calls `WorkingImage.get_native`, or 0 if it doesn't.
    probe_shape : callable, optional
        From the parameters to (block_count, value_count), without the empty bin. It replaces `blocks` and
        `empty_bin` for a plug-in, whose parameters have no meaning here even if one is named `grid`.
    weights : ModelWeights, optional
    encode_text : callable, optional
        `encode_text(texts, **parameters)` returns float32 of shape (text_count, value_count), in the space of
        the image features.
    compare_patches : callable, optional
        `compare_patches(query: WorkingImage | str, result: WorkingImage, **parameters)` returns a PatchMap
        for each. That of a text is None.
    """

    name: str
    label: str
    summary: str
    function: Callable[..., np.ndarray]
    parameters: _ParametersField = _ParametersField()
    histogram: bool = False
    distance: str = "euclidean"
    blocks: int = 1
    from_paper: bool = False
    reads_pixels: bool = True
    relative_cost: float = 1
    empty_bin: int | None = None
    digest: str = ""
    local_key: str = ""
    version: Callable[[], str] = str
    check_dependencies: Callable[[], str] = str
    check_collection: Callable[[Any], None] = _accept_collection
    is_local: bool = False
    native_side: int = 0
    probe_shape: Callable[..., tuple[int, int]] | None = None
    weights: ModelWeights | None = None
    encode_text: Callable[..., np.ndarray] | None = None
    compare_patches: Callable[..., tuple[PatchMap | None, PatchMap]] | None = None
    _shapes: dict[tuple[Any, ...], tuple[int, int]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in self.parameters:
            if name in RESERVED_NAMES or not name.isidentifier() or name != name.lower():
                raise SettingError(
                    f"Invalid parameter name {name!r} for {self.name}. "
                    f"Use a lower-case identifier other than {', '.join(RESERVED_NAMES)}."
                )
        _instances[id(self)] = self

    @property
    def key(self) -> str:
        """Equal for two descriptors that give the same values."""
        return f"{self.name} {self.digest} {self.local_key}"

    def get_download_bytes(self, **parameters: Any) -> int:
        """Return the bytes to download before the first use, downloading nothing.

        Raises
        ------
        CbirError
            If a model is unknown or unusable, or is not downloaded and the network is unavailable.
        """
        return self.weights.get_download_bytes(**parameters) if self.weights else 0

    def get_shape(self, values: Mapping[str, Any]) -> tuple[int, int] | None:
        """Return the result of `probe_shape`, if there is one. It is remembered, also across pickling."""
        if self.probe_shape is None:
            return None
        if (key := tuple(values.items())) not in self._shapes:
            self._shapes[key] = self.probe_shape(**values)
        return self._shapes[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Descriptor) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the function, which may hold a model or every vector of a collection."""
        state = vars(self) | {"function": _raise_unregistered, "check_collection": _accept_collection}
        state |= {"probe_shape": self.probe_shape and _raise_unregistered, "_shapes": self._shapes.copy()}
        return _restore_descriptor, (self.key, cloudpickle.dumps(state))


def _raise_unregistered(*arguments: Any, **parameters: Any) -> Never:
    raise CbirError(
        "This method was unpickled without its descriptor's code. Load the same plug-in or vectors first."
    )


def _restore_descriptor(key: str, state: bytes) -> Descriptor:
    """The equal descriptor of this process, or else a copy that can score features but not extract them."""
    for descriptor in reversed(list(_instances.values())):
        if descriptor.key == key:
            return descriptor
    descriptor = object.__new__(Descriptor)
    vars(descriptor).update(pickle.loads(state))
    return descriptor


class BoundName[Entry: Named](str):
    """A descriptor's or distance's name that still refers to it after the name is registered again."""

    entry: Entry

    def __new__(cls, entry: Entry) -> Self:
        name = super().__new__(cls, entry.name)
        name.entry = entry
        return name

    def __reduce__(self) -> tuple[Any, ...]:
        return BoundName, (self.entry,)


@dataclass(frozen=True)
class FeatureExtractor:
    """A descriptor's `function` with bound `parameters`. `key` identifies its features in the cache."""

    function: Callable[..., np.ndarray] = field(compare=False)
    parameters: tuple[tuple[str, Any], ...]
    key: str
    check_collection: Callable[[Any], None] = field(default=_accept_collection, compare=False)
    native_side: int = 0
    weights: ModelWeights | None = field(default=None, compare=False)

    def download_weights(self, progress: Progress) -> None:
        """Download the descriptor's pretrained weights, if it has any that are not on disk."""
        if self.weights:
            self.weights.download(progress=progress, **dict(self.parameters))

    @property
    def is_batched(self) -> bool:
        """Whether `function` is a BatchedFunction, as `preprocess` and `compute_batch` require."""
        return isinstance(self.function, BatchedFunction)

    def preprocess(self, image: WorkingImage) -> Any:
        """Return one input of `compute_batch`."""
        return cast(BatchedFunction, self.function).preprocess(image, **dict(self.parameters))

    def compute_batch(self, inputs: Sequence[Any]) -> np.ndarray:
        """Return the features of `inputs`, of shape (input_count, block_count, value_count)."""
        return cast(BatchedFunction, self.function).compute_batch(inputs, **dict(self.parameters))

    def apply(self, image: WorkingImage) -> np.ndarray:
        """Return the features of `image`, of shape (block_count, value_count)."""
        return self.function(image, **dict(self.parameters))
