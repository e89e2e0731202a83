import contextlib
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import cbir_core as cbir
from cbir_core.descriptors.builtin import DESCRIPTORS
from cbir_core.descriptors.histograms import WAVELET_VARIANTS
from cbir_core.errors import SettingError
from cbir_core.imaging.color_spaces import SPACES
from cbir_core.matching.assignment import MATCHINGS
from cbir_core.matching.distances import DISTANCES
from cbir_core.methods import RERANKERS, presets
from cbir_core.methods.method import (
    MAX_PARTS,
    Method,
    Part,
    list_valid_distances,
    list_valid_rerankers,
    select_applicable,
)
from cbir_core.methods.parsing import build_method, format_method, get_options, parse_method

CHOICES = {
    "descriptor": list(DESCRIPTORS),
    "space": list(SPACES),
    "grid": ["1", "2", "4"],
    "reading": list(WAVELET_VARIANTS),
    "distance": list(DISTANCES),
    "matching": list(MATCHINGS),
}


@st.composite
def generate_parts(draw):
    value_strategies = {
        "bins": st.sampled_from([4, 16, "8x4x2"]),
        "whiten": st.booleans(),
        "weight": st.floats(1e-9, 1000),
    }
    choice_strategies = {name: st.sampled_from(values) for name, values in CHOICES.items()}
    settings = draw(st.fixed_dictionaries({}, optional=choice_strategies | value_strategies))
    with contextlib.suppress(SettingError):
        return Part(**select_applicable(settings))
    return assume(False)


@given(st.lists(generate_parts(), min_size=1, max_size=3), st.sampled_from(list(RERANKERS)))
def test_every_serialization_round_trips(parts, rerank):
    assume(rerank in list_valid_rerankers(parts))
    method = Method(parts=parts, rerank=rerank)
    assert parse_method(str(method)) == method
    assert parse_method(format_method(method)) == method
    assert build_method(method.format_options()) == method
    assert build_method(get_options(method)) == method
    assert hash(pickle.loads(pickle.dumps(method))) == hash(method)


def test_the_defaults():
    assert Method() == Method("color", space="hsv", bins=(8, 8, 8), grid=2, distance="intersection")
    assert Method().format_options() == {}
    assert Method().label == "Colour histogram, HSV 8x8x8, grid 2, intersection, MSHP"
    assert Method("bin-sums") == Method("bin-sums", bins=16, grid=1)


@pytest.mark.parametrize(
    "text",
    [
        "color space=rgb bins=8x4x4",
        "  Color  SPACE=RGB  bins=8X4X4 ",
        "color space = rgb bins = 8×4×4",
        "color bins=8,4,4 space=rgb grid=2 weight=3 > None",
    ],
)
def test_parsing_ignores_case_spaces_and_separators(text):
    assert str(parse_method(text)) == "color space=rgb bins=8x4x4"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"descriptor": "correlogram", "reading": "rebuilt"},
            "reading=rebuilt does not apply to correlogram",
        ),
        ({"descriptor": "lbp", "space": "hsv"}, "space=hsv does not apply to lbp"),
        ({"descriptor": "moments", "bins": 4}, "bins=4 does not apply to moments"),
        ({"descriptor": "layout", "grid": 1}, "grid=1 does not apply to layout"),
        ({"grid": 1, "matching": "optimal"}, "one block, which grid=1 gives"),
        ({"whiten": True, "matching": "aligned"}, "one block, which whiten=yes gives"),
        ({"descriptor": "layout", "matching": "aligned"}, "one block, which layout gives"),
    ],
)
def test_an_inapplicable_option_is_rejected(settings, message):
    options = " ".join(f"{name}={value}" for name, value in settings.items() if name != "descriptor")
    for build in (
        lambda: Method(**settings),
        lambda: Part.parse(f"{settings.get('descriptor', 'color')} {options}"),
        lambda: Part().replace_settings(**settings),
        lambda: build_method({"preset": "default", **settings}),
        lambda: cbir.method_grid(**settings),
    ):
        with pytest.raises(SettingError, match=message):
            build()


def test_a_change_drops_the_settings_that_no_longer_apply():
    part = Part("wavelet", space="rgb", bins="16x4x4", grid=4, reading="rebuilt", matching="optimal")
    assert str(part.replace_settings(descriptor="lbp")) == "lbp matching=optimal"
    assert str(part.replace_settings(descriptor="bin-sums")) == "bin-sums space=rgb"
    assert part.replace_settings(grid=1).matching == part.replace_settings(whiten=True).matching == "mshp"
    assert part.replace_settings(space="gray").bins == (16,)
    assert part.replace_settings(space="gray").replace_settings(space="hsv").bins == (16, 16, 16)


@given(st.lists(generate_parts(), min_size=2, max_size=4))
def test_different_methods_have_different_labels(parts):
    methods = {Method(parts=pair) for count in (1, 2) for pair in itertools.product(parts, repeat=count)}
    assert len({method.label for method in methods}) == len(methods)


def test_a_fusion_label_names_only_non_default_settings():
    assert parse_method("color + lbp").label == "Fusion of color × 1, lbp × 1"
    method = parse_method("color space=gray bins=2 + lbp grid=1 whiten=yes weight=2")
    assert method.label == "Fusion of color space=gray bins=2 × 1, lbp grid=1 whitened × 2"


def test_equivalent_arguments_give_equal_methods():
    assert all(Method(**Part(name).get_settings()) == Method(name) for name in DESCRIPTORS)
    assert Method(parts="lbp") == Method(parts=Part("lbp", weight=5)) == Method("lbp", rerank=None)


@pytest.mark.parametrize(("setting", "valid"), [*CHOICES.items(), ("rerank", list(RERANKERS))])
def test_an_unknown_value_names_the_valid_ones(setting, valid):
    with pytest.raises(SettingError, match="'nonsense'") as raised:
        Method(**{"descriptor": "wavelet", setting: "nonsense"})
    assert ", ".join(valid) in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"bins": bins}, "from 1 to 32") for bins in (0, 33, -4, 2.5, "8x8", "", "eight")),
        *(({"weight": weight}, "above 0") for weight in (0, -1, "nan", "inf", "0,5", None)),
        ({"space": "gray", "bins": "8x4x4"}, "one number for gray"),
        ({"colour": "hsv"}, "Choose from: descriptor, space"),
        ({"descriptor": "moments", "distance": "chi-squared"}, "euclidean, manhattan, cosine"),
        ({"whiten": True, "distance": "intersection"}, "requires a histogram, which whiten=yes"),
        ({"parts": ["color", "lbp"], "grid": 1}, "put grid inside a part"),
        ({"parts": ["color gird=1"]}, "Choose from: space, bins"),
        ({"parts": ["color", ""]}, "Unknown descriptor"),
        ({"parts": ["color"] * (MAX_PARTS + 1)}, f"at most {MAX_PARTS}"),
    ],
)
def test_an_invalid_setting_names_the_valid_values(settings, message):
    with pytest.raises(SettingError, match=message):
        Method(**settings)


def test_histogram_distances_are_valid_only_for_histograms():
    assert list_valid_distances(DESCRIPTORS["lbp"]) == list(DISTANCES)
    assert list_valid_distances(DESCRIPTORS["lbp"], whiten=True) == ["euclidean", "manhattan", "cosine"]
    assert list_valid_distances(DESCRIPTORS["fisher-shape"]) == ["euclidean", "manhattan", "cosine"]


def test_settings_adjust_a_preset():
    adjusted = build_method({"preset": "paper-wavelet", "grid": "4", "space": None})
    assert adjusted == Method("wavelet", grid=4, distance="euclidean")
    for name in ("paper-wavelet", "paper-bin-sums"):
        adjusted = build_method({"preset": name, "descriptor": "lbp"})
        assert adjusted == Method("lbp", distance=cbir.preset(name).parts[0].distance)
    assert build_method({"preset": "best", "rerank": "none"}) == Method(parts=presets.BEST_PARTS)
    with pytest.raises(SettingError, match="several parts"):
        build_method({"preset": "best", "grid": "4"})
    with pytest.raises(SettingError, match="default, paper-color"):
        cbir.preset("bset")


def test_a_grid_omits_duplicates_and_invalid_combinations_but_rejects_invalid_values():
    grid = cbir.method_grid(descriptor=["color", "layout"], grid=[1, 2], distance=["hellinger", "cosine"])
    assert [str(method) for method in grid if method.parts[0].descriptor == "layout"] == [
        "layout distance=cosine"
    ]
    assert len(grid) == 5
    with pytest.raises(SettingError, match="hvs"):
        cbir.method_grid(space=["hsv", "hvs"])
    with pytest.raises(cbir.LimitError):
        cbir.method_grid(bins=[f"{a}x{b}x{c}" for a in range(1, 33) for b in range(1, 33) for c in (1, 2)])


def test_a_grid_sets_each_option_only_where_it_applies():
    grid = cbir.method_grid(descriptor=["wavelet", "lbp", "layout"], reading="rebuilt", matching="optimal")
    assert list(map(str, grid)) == [
        "wavelet reading=rebuilt matching=optimal",
        "lbp matching=optimal",
        "layout",
    ]
    with pytest.raises(SettingError, match="hvs"):
        cbir.method_grid(descriptor=["lbp", "color"], space=["hsv", "hvs"])
    with pytest.raises(SettingError, match="matching=optimal does not apply"):
        cbir.method_grid(grid=1, matching=["mshp", "optimal"])
    with pytest.raises(SettingError, match="put reading inside a part"):
        cbir.method_grid(parts="wavelet", reading="rebuilt")


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        ("16", [16]),
        (8, [8]),
        (np.int64(4), [4]),
        (np.array(4), [4]),
        (np.array([2, 4]), [2, 4]),
        (np.array([[2, 2, 2], [8, 4, 4]]), [2, "8x4x4"]),
        ((count for count in (2, 4)), [2, 4]),
        (None, [8]),
    ],
)
def test_a_grid_takes_scalars_arrays_and_generators(bins, expected):
    assert cbir.method_grid(bins=bins) == [Method(bins=count) for count in expected]


def test_each_ablation_step_makes_one_change():
    paper, distance, fused, whitened, best = cbir.list_ablation_methods().values()
    assert paper == cbir.preset("paper-wavelet")
    assert distance.parts[0].replace_settings(distance="euclidean") == paper.parts[0]
    assert [part.extractor for part in fused.parts] == [part.extractor for part in best.parts]
    assert not any(part.whiten for part in fused.parts)
    assert (whitened.parts, whitened.rerank, best) == (best.parts, "none", cbir.preset("best"))
