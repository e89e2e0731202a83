"""A retrieval method: one or more weighted parts, and an optional re-ranker."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..descriptors import (
    BOOLEANS,
    DESCRIPTORS,
    RESERVED_NAMES,
    BoundName,
    Descriptor,
    FeatureExtractor,
    Parameter,
)
from ..errors import CbirError, SettingError
from ..features import FeatureMatrix
from ..matching import DISTANCES, MATCHINGS, CallableDistance, CallableScorer, Distance, TiledScorer, Tiles
from ..runtime import get_choice, hash_strings, normalize_key
from .quoting import quote_value, split_unquoted, unquote_value
from .reranking import RERANKERS
from .search_modes import APPROXIMATE, DEFAULT_EFFORT, EXACT, parse_search

MAX_PARTS = 12
MAX_WEIGHT = 1000
DEFAULT_DESCRIPTOR = "color"
DEFAULT_MATCHING = "mshp"


def list_parameters() -> dict[str, Parameter]:
    """Collect the parameters of all the descriptors that are registered now.

    Returns
    -------
    parameters : dict of str to Parameter
        The first declaration of each name. Another descriptor's may differ in its default and bounds.
    """
    parameters: dict[str, Parameter] = {}
    for entry in DESCRIPTORS.values():
        for name, parameter in entry.parameters.items():
            parameters.setdefault(name, parameter)
    return parameters


def list_part_options() -> tuple[str, ...]:
    """Return the names of the settings that a Part takes under any descriptor that is registered now."""
    return *list_factors(), "whiten", "weight"


def list_factors() -> tuple[str, ...]:
    """Return the settings that a sweep can vary."""
    return "descriptor", *list_parameters(), "distance", "matching"


_PAPER_PARAMETERS = {name for entry in DESCRIPTORS.values() if entry.from_paper for name in entry.parameters}
_BUILT_IN_SETTINGS = tuple(
    name for name in list_part_options() if name in {*RESERVED_NAMES, *_PAPER_PARAMETERS}
)
"""The settings of the papers' descriptors: the keys that every record of settings has."""


def list_valid_distances(descriptor: Descriptor, whiten: bool = False) -> list[str]:
    """Return the names of the distances that apply to a descriptor's values.

    Parameters
    ----------
    descriptor : Descriptor
    whiten : bool
        Whitened values are signed, which excludes the histogram distances.

    Returns
    -------
    names : list of str
    """
    if descriptor.is_local:
        return [descriptor.distance]
    is_histogram = descriptor.histogram and not whiten
    return [name for name, distance in DISTANCES.items() if is_histogram or not distance.histograms_only]


def list_valid_rerankers(parts: Iterable[Part]) -> list[str]:
    """Return the names of the re-rankers that a method with these `parts` can have."""
    has_keypoints = any(part.entry.is_local for part in parts)
    return [name for name, entry in RERANKERS.items() if has_keypoints or not entry.requires_keypoints]


def list_valid_searches(parts: Iterable[Part]) -> list[str]:
    """Return the values of `search` that a method with these `parts` can have."""
    return [EXACT, APPROXIMATE] if all(part.has_embedding for part in parts) else [EXACT]


def resolve_descriptor(name: str) -> Descriptor:
    """Return the descriptor that `name` is bound to, or else the one registered under it."""
    return name.entry if isinstance(name, BoundName) else DESCRIPTORS.get_entry(name)


def _resolve_distance(name: str) -> Distance | CallableDistance:
    return name.entry if isinstance(name, BoundName) else DISTANCES.get_entry(name)


def _map_spellings(entry: Descriptor) -> dict[str, str]:
    """Map each name and alias of the descriptor's parameters to the name."""
    aliases = {parameter.keyword: name for name, parameter in entry.parameters.items() if parameter.keyword}
    aliases = {alias: name for alias, name in aliases.items() if alias.lower() not in RESERVED_NAMES}
    return aliases | {name: name for name in entry.parameters}


def list_setting_spellings() -> list[str]:
    """Return `list_part_options`, and then the aliases of plug-ins' parameters."""
    spellings = (spelling for entry in DESCRIPTORS.values() for spelling in _map_spellings(entry))
    return list(dict.fromkeys([*list_part_options(), *spellings]))


def _check_setting_names(names: Iterable[str], entry: Descriptor) -> None:
    valid = dict.fromkeys([*list_setting_spellings(), *entry.parameters])
    for name in names:
        if name not in valid:
            raise SettingError(f"Unknown setting {name!r}. Choose from: {', '.join(valid)}.")


def _parse_parameters(entry: Descriptor, arguments: Mapping[str, Any]) -> dict[str, Any]:
    spellings = _map_spellings(entry)
    arguments = {spellings.get(name, name): value for name, value in arguments.items()}
    _check_setting_names(arguments, entry)
    for name, value in arguments.items():
        if value is not None and name not in entry.parameters:
            owners = [other.name for other in DESCRIPTORS.values() if name in _map_spellings(other)]
            raise SettingError(
                f"{name}={value} does not apply to {entry.name}, only to: {', '.join(owners)}."
            )
    values: dict[str, Any] = {}
    for name, parameter in entry.parameters.items():
        value = arguments.get(name)
        values[name] = parameter.parse_value(parameter.default if value is None else value, values)
    return values


def _get_default_distance(entry: Descriptor, whiten: bool) -> str:
    return "cosine" if whiten else entry.distance


def _parse_weight(value: float | str) -> float:
    try:
        weight = float(value)
    except TypeError, ValueError:
        weight = math.nan
    if not 0 < weight <= MAX_WEIGHT:
        raise SettingError(f"weight must be a number above 0 and at most {MAX_WEIGHT}, got {value!r}.")
    return float(f"{weight:g}")


@dataclass(frozen=True, init=False)
class Part:
    """A descriptor, a distance between its blocks and a matching of them.

    Parameters
    ----------
    descriptor : str
    distance, matching : str, optional
    whiten : bool or str
    weight : float or str
        Its relative weight in a fusion.
    **parameters
        The descriptor's parameters, such as `space`, `bins` and `grid`. Omitted ones take their defaults.

    Raises
    ------
    SettingError
        If a value is invalid, or a setting does not apply to `descriptor`.
    """

    entry: Descriptor
    values: Mapping[str, Any]
    """The value of each of the descriptor's parameters."""
    distance: str
    distance_digest: str
    """Identifies the code of a plug-in's distance. Empty for built-ins."""
    matching: str
    whiten: bool
    weight: float

    def __init__(
        self,
        descriptor: str = DEFAULT_DESCRIPTOR,
        *,
        distance: str | None = None,
        matching: str | None = None,
        whiten: bool | str = False,
        weight: float | str = 1,
        **parameters: Any,
    ) -> None:
        entry = resolve_descriptor(descriptor)
        values = frozendict(_parse_parameters(entry, parameters))
        whiten = get_choice("whiten value", whiten, BOOLEANS)
        distance_entry = _resolve_distance(
            _get_default_distance(entry, whiten) if distance is None else distance
        )
        if entry.is_local and (whiten or distance_entry.name != entry.distance):
            setting = "whiten=yes" if whiten else f"distance={distance_entry.name}"
            raise SettingError(f"{setting} does not apply to {entry.name}, which has no fixed-length vector.")
        if distance_entry.histograms_only and (whiten or not entry.histogram):
            cause = "whiten=yes" if whiten else entry.name
            raise SettingError(
                f"distance={distance_entry.name} requires a histogram, which {cause} does not give. "
                f"Choose from: {', '.join(list_valid_distances(entry, whiten))}."
            )
        digest = distance_entry.digest if isinstance(distance_entry, CallableDistance) else ""
        entry.get_shape(values)  # raises SettingError if a plug-in rejects the values
        vars(self).update(entry=entry, values=values, whiten=whiten, weight=_parse_weight(weight))
        vars(self).update(
            distance=BoundName(distance_entry) if digest else distance_entry.name, distance_digest=digest
        )
        matching = MATCHINGS.get_entry(DEFAULT_MATCHING if matching is None else matching).name
        if self.blocks == 1 and matching != DEFAULT_MATCHING:
            cause = "whiten=yes" if whiten else "grid=1" if self.grid else entry.name
            raise SettingError(f"matching={matching} does not apply to one block, which {cause} gives.")
        vars(self)["matching"] = matching

    @classmethod
    def parse(cls, text: str) -> Part:
        """Parse a part string, such as "lbp grid=1 distance=chi-squared weight=0.5"."""
        if isinstance(text, BoundName):
            return cls(text)
        name, *settings = split_unquoted(r"\s+", "=".join(split_unquoted(r"\s*=\s*", str(text).strip())))
        valid = {normalize_key(option): option for option in list_setting_spellings()[1:]}
        options: dict[str, str] = {}
        for key, _, value_text in (setting.partition("=") for setting in settings):
            value = unquote_value(value_text)
            if options.setdefault(get_choice("part setting", key, valid), value) != value:
                raise SettingError(f"{text!r} gives {key} two values.")
        return cls(name, **options)

    def replace_settings(self, **changes: Any) -> Part:
        """Return a copy with `changes` applied. Settings that depend on them are reset to their defaults."""
        settings = self.get_settings()
        target = resolve_descriptor(changes.get("descriptor") or BoundName(self.entry))
        for name, parameter in self.entry.parameters.items():
            is_portable = parameter.portable and target.parameters.get(name, parameter).portable
            is_kept = is_portable or "descriptor" not in changes
            settings[name] = parameter.adapt_value(self.values[name], settings | changes) if is_kept else None
        if "descriptor" in changes or "whiten" in changes:
            settings["distance"] = None
        arguments = {name: value for name, value in (settings | changes).items() if value is not None}
        return Part(**select_applicable(arguments) | changes)

    def _get_built_in_value(self, name: str) -> Any:
        """A plug-in's parameter of the same name has its own type and meaning, and is only in `values`."""
        return None if self.entry.probe_shape else self.values.get(name)

    @property
    def space(self) -> str | None:
        return self._get_built_in_value("space")

    @property
    def bins(self) -> tuple[int, ...] | None:
        return self._get_built_in_value("bins")

    @property
    def grid(self) -> int | None:
        return self._get_built_in_value("grid")

    @property
    def reading(self) -> str | None:
        return self._get_built_in_value("reading")

    @property
    def descriptor(self) -> str:
        """The name, bound so that `Part(**part.get_settings())` refers to the same descriptor."""
        return BoundName(self.entry) if self.entry.digest else self.entry.name

    @property
    def blocks(self) -> int:
        if self.whiten:
            return 1
        shape = self.entry.get_shape(self.values)
        return shape[0] if shape else self.grid**2 if self.grid else self.entry.blocks

    @property
    def empty_bin(self) -> int | None:
        """The index of the bin that marks a block without counts, if the vectors have one."""
        if self.whiten or self.entry.empty_bin is None:
            return None
        shape = self.entry.get_shape(self.values)
        return shape[1] if shape else self.entry.empty_bin

    @property
    def distance_entry(self) -> Distance | CallableDistance:
        """The distance that this part was made with, even if its name has been registered again."""
        return _resolve_distance(self.distance)

    @property
    def has_embedding(self) -> bool:
        """Whether vectors can approximate its distances, unlike those of keypoints and of plug-ins."""
        return not self.entry.is_local and not self.distance_digest

    @property
    def built_in_distance(self) -> Distance:
        """`distance_entry`, for a part with `has_embedding`."""
        distance = self.distance_entry
        assert isinstance(distance, Distance)
        return distance

    def build_scorer(
        self, vectors: FeatureMatrix, tiles: Tiles | None = None
    ) -> TiledScorer | CallableScorer:
        """Return the scorer of this part's distance and matching. See `TiledScorer` for the arguments."""
        distance, matching = self.distance_entry, MATCHINGS[self.matching]
        if isinstance(distance, CallableDistance):
            return CallableScorer(vectors, distance, matching, self.empty_bin)
        return TiledScorer(vectors, distance, matching, tiles)

    @property
    def extractor(self) -> FeatureExtractor:
        if message := self.entry.check_dependencies():
            raise CbirError(message)
        parameters = tuple(
            item for item in self.values.items() if self.entry.parameters[item[0]].affects_features
        )
        key = f"{self.entry.key} {parameters} {self.entry.version()}"
        if weights := self.entry.weights:
            key += weights.resolve_revision(**self.values)
        return FeatureExtractor(
            self.entry.function, parameters, key, self.entry.check_collection, self.entry.native_side, weights
        )

    @property
    def model_revision(self) -> str:
        """The commit or digest of its pretrained model. Empty without a model, or before its download."""
        return self.entry.weights.get_local_revision(**self.values) if self.entry.weights else ""

    def get_settings(self) -> dict[str, Any]:
        """Return every setting in command-line format. Built-in ones that do not apply are None."""
        settings = {name: getattr(self, name, None) for name in _BUILT_IN_SETTINGS}
        return settings | self._format_values(self.values)

    def format_options(self) -> dict[str, str]:
        """Return the minimal options that reproduce this part."""
        parameters = self.entry.parameters.items()
        defaults = dict.fromkeys(_BUILT_IN_SETTINGS) | self._format_values(
            {name: parameter.parse_value(parameter.default, self.values) for name, parameter in parameters}
        )
        defaults |= {"descriptor": DEFAULT_DESCRIPTOR, "matching": DEFAULT_MATCHING, "whiten": False}
        defaults |= {"distance": _get_default_distance(self.entry, self.whiten), "weight": 1}
        formatted = {"whiten": "yes", "weight": f"{self.weight:g}"}
        settings = self.get_settings().items()
        return {name: formatted.get(name, str(value)) for name, value in settings if value != defaults[name]}

    def _format_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.entry.parameters[name].format_value(value) for name, value in values.items()}

    def __str__(self) -> str:
        settings = (
            f"{name}={quote_value(value)}"
            for name, value in self.format_options().items()
            if name != "descriptor"
        )
        return " ".join([self.descriptor, *settings])

    @property
    def short_label(self) -> str:
        """The name and the non-default settings except the weight, such as "lbp grid=1 whitened"."""
        options = self.format_options().items()
        settings = (
            f" {name}={value}" for name, value in options if name not in ("descriptor", "whiten", "weight")
        )
        return "".join([self.descriptor, *settings, " whitened" * self.whiten])

    @property
    def label(self) -> str:
        """Such as "Colour histogram, HSV 8x8x8, grid 2, intersection, MSHP"."""
        fragments = [self.entry.parameters[name].format_label(value) for name, value in self.values.items()]
        fragments.sort(key=lambda fragment: not fragment.startswith(" ("))  # parentheses qualify the name
        matching = self.blocks > 1 and MATCHINGS[self.matching].label
        title = "".join([self.entry.label, *fragments])
        fields = title, self.whiten and "whitened", not self.entry.is_local and self.distance, matching
        return ", ".join(field for field in fields if field)


def select_applicable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Drop the settings of other descriptors, the matching of one block and the effort of an exact search.

    Parameters
    ----------
    settings : mapping
        Keyword arguments for `Part` or `Method`. Unknown names are kept, so that those raise the error.

    Returns
    -------
    settings : dict
    """
    entry = resolve_descriptor(settings.get("descriptor") or DEFAULT_DESCRIPTOR)
    inapplicable = set(list_setting_spellings()) - set(RESERVED_NAMES) - _map_spellings(entry).keys()
    applicable = {name: value for name, value in settings.items() if name not in inapplicable}
    layout_names = "whiten", *(_map_spellings(entry) if entry.probe_shape else ["grid"])
    layout = {name: applicable[name] for name in layout_names if name in applicable}
    # Any built-in distance will do. The default may be a plug-in's, which a worker process lacks.
    if entry.is_local or Part(BoundName(entry), distance="euclidean", **layout).blocks == 1:
        applicable.pop("matching", None)
    if parse_search(applicable.get("search"), None)[0] == EXACT:
        applicable.pop("effort", None)
    return applicable


@dataclass(frozen=True, init=False)
class Method:
    """A retrieval method: one or more weighted parts, and an optional re-ranker.

    Parameters
    ----------
    descriptor : str, optional
    parts : iterable of Part or str, optional
        The parts of a fusion, instead of `descriptor` and `settings`.
    rerank : str
        A name in `RERANKERS`.
    search : {"exact", "approximate"}
        An approximate search scores only the candidates from an inverted file.
    effort : int, optional
        For an approximate search, the number of lists to scan. It scores 16 candidates per list.
    **settings
        The keyword arguments of a single `Part`.

    Examples
    --------
    >>> str(Method("color", space="rgb", bins=(8, 4, 4)))
    'color space=rgb bins=8x4x4'
    >>> str(Method(parts=[Part("color"), Part("lbp", weight=0.5)], rerank="diffusion"))
    'color + lbp weight=0.5 > diffusion'
    """

    parts: tuple[Part, ...]
    rerank: str
    search: str
    effort: int | None
    """None for an exact search."""

    def __init__(
        self,
        descriptor: str | None = None,
        *,
        parts: Iterable[Part | str] | Part | str = (),
        rerank: str = "none",
        search: str = EXACT,
        effort: int | str | None = None,
        **settings: Any,
    ) -> None:
        settings |= {} if descriptor is None else {"descriptor": descriptor}
        parts = [parts] if isinstance(parts, Part | str) else parts
        parsed_parts = [part if isinstance(part, Part) else Part.parse(part) for part in parts]
        if parsed_parts and settings:
            raise SettingError(
                f'With parts, put {next(iter(settings))} inside a part, as in "color space=rgb".'
            )
        if len(parsed_parts) > MAX_PARTS:
            raise SettingError(f"A method has at most {MAX_PARTS} parts, got {len(parsed_parts)}.")
        if len(parsed_parts) < 2:
            part = parsed_parts[0] if parsed_parts else Part(**settings)
            parsed_parts = [part.replace_settings(weight=1)]
        if (rerank := RERANKERS.get_entry(rerank).name) not in list_valid_rerankers(parsed_parts):
            raise SettingError(f"rerank={rerank} requires a keypoints part, as in the preset instance.")
        search, effort = parse_search(search, effort)
        if search not in list_valid_searches(parsed_parts):
            raise SettingError(
                f"search={search} does not apply to keypoints or to a plug-in's distance, "
                "because no vector approximates their distances."
            )
        vars(self).update(parts=tuple(parsed_parts), rerank=rerank, search=search, effort=effort)

    def replace_parts(self, parts: Iterable[Part]) -> Method:
        """Return a method with these `parts`, which keeps the re-ranker and the search if they apply."""
        parts = list(parts)
        rerank = self.rerank if self.rerank in list_valid_rerankers(parts) else "none"
        if self.search in list_valid_searches(parts):
            return Method(parts=parts, rerank=rerank, search=self.search, effort=self.effort)
        return Method(parts=parts, rerank=rerank)

    def replace_settings(self, **changes: Any) -> Method:
        """Return a copy with another `rerank`, `search` or `effort`. Giving `search` resets `effort`."""
        effort = None if "search" in changes else self.effort
        settings: dict[str, Any] = {"rerank": self.rerank, "search": self.search, "effort": effort}
        return Method(parts=self.parts, **settings | changes)

    @property
    def keypoint_part_index(self) -> int | None:
        """The index of the first part with local features, if there is one."""
        return next((index for index, part in enumerate(self.parts) if part.entry.is_local), None)

    def format_options(self) -> dict[str, str | list[str]]:
        """Return the minimal options from which `build_method` reproduces this method."""
        parts: Mapping[str, str | list[str]] = (
            self.parts[0].format_options()
            if len(self.parts) == 1
            else {"part": [str(part) for part in self.parts]}
        )
        return {**parts, **({} if self.rerank == "none" else {"rerank": self.rerank}), **self._search_options}

    @property
    def _search_options(self) -> dict[str, str]:
        options = {} if self.search == EXACT else {"search": self.search}
        return options | ({} if self.effort in (None, DEFAULT_EFFORT) else {"effort": str(self.effort)})

    def get_settings(self) -> dict[str, Any]:
        """Return a flat record of the method, for tables and JSON."""
        if len(self.parts) == 1:
            record = self.parts[0].get_settings()
        else:
            record = dict.fromkeys(_BUILT_IN_SETTINGS) | {"descriptor": "fusion"}
        del record["weight"]
        version = {"method_version": self.version} if self.version else {}
        search = {"search": self.search, "effort": self.effort} if self.effort else {}
        return record | {"rerank": self.rerank} | search | {"method": str(self)} | version

    @property
    def key(self) -> str:
        """The cache key: it covers everything that affects the ranking, including a plug-in's code."""
        return " ".join([str(self), *(part.extractor.key + part.distance_digest for part in self.parts)])

    @property
    def version(self) -> str:
        """Identifies its plug-in files, vectors and models on every machine. Empty if it has none.

        It joins a digest of the first two and the start of each model's revision with "+".
        """
        revisions = (part.model_revision[:12] for part in self.parts)
        return "+".join(filter(None, [self._plugin_version, *revisions]))

    @property
    def _plugin_version(self) -> str:
        digests = [
            digest for part in self.parts for digest in (part.entry.digest, part.distance_digest) if digest
        ]
        return hash_strings(*digests)[:12] if digests else ""

    def __str__(self) -> str:
        text = " + ".join(map(str, self.parts)) + ("" if self.rerank == "none" else f" > {self.rerank}")
        return " ".join([text, *(f"{name}={value}" for name, value in self._search_options.items())])

    @property
    def label(self) -> str:
        names = (f"{part.short_label} × {part.weight:g}" for part in self.parts)
        label = self.parts[0].label if len(self.parts) == 1 else f"Fusion of {', '.join(names)}"
        version = self._plugin_version  # a model's revision would change the label after its download
        search = self.effort and f"approximate search with effort {self.effort}"
        fields = label, self.rerank != "none" and "re-ranked", search, version and f"version {version}"
        return ", ".join(field for field in fields if field)
