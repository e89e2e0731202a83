import io
import pickle
from typing import Literal

import numpy as np
import pytest
from PIL import Image

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS
from cbir_core.imaging import load_working_image
from cbir_core.plugins.signatures import QUALIFIED_NAMES
from cbir_ui.dashboard.state.parameters import list_method_options, list_parameters


@pytest.fixture(autouse=True)
def bands():
    @cbir.register
    def bands(
        image,
        bins=4,
        grid: int = 1,
        gamma: float = 1,
        flip=False,
        space: Literal["r", "g"] = "r",
        k=0,
        shape=(1,),
    ):
        levels = (image[..., "rg".index(space)] / 256) ** gamma
        strips = np.array_split(1 - levels if flip else levels, grid)
        return [np.histogram(strip, bins, (0, 1))[0] + k for strip in strips]

    return bands


def test_settings_reach_the_function_and_determine_the_shape(sample, bands):
    method = cbir.parse_method("bands bins=5 grid=3 gamma=0.5 flip=yes space=g k=2")
    assert method == cbir.Method("bands", bins=5, grid=3, gamma=0.5, flip=True, space="g", bands_k=2)
    assert method == cbir.parse_method(str(method)) == pickle.loads(pickle.dumps(method))
    assert (method.parts[0].blocks, method.parts[0].empty_bin) == (3, 5)
    counts = np.array(
        bands(np.array(load_working_image(sample.read("Lemon/2.jpg"))), 5, 3, 0.5, True, "g", 2)
    )
    blocks = cbir.build_index(sample, method).explain("Lemon/2.jpg", "Lemon/1.jpg").parts[0].query_blocks
    assert blocks[:, :5] == pytest.approx(counts / counts.sum(axis=1, keepdims=True))


def test_a_grid_applies_each_setting_where_it_is_valid():
    methods = cbir.method_grid(descriptor=["bands", "lbp"], grid=[1, 2], k=[0, 1], matching="aligned")
    assert len({method.key for method in methods}) == 6
    assert str(methods[3]) == "bands grid=2 matching=aligned bands_k=1"
    assert cbir.Part(space="rgb").replace_settings(descriptor="bands") == cbir.Part("bands")
    assert cbir.Part("bands", space="g").replace_settings(descriptor="color") == cbir.Part()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": 2.5}, "Invalid bins"),
        ({"space": "b"}, "Choose from: r, g"),
        ({"bins": 0}, "bands failed with bins=0"),
        ({"grid": 30}, "up to 25 blocks"),
        ({"shape": 1}, "Unknown setting"),
    ],
)
def test_an_invalid_value_is_an_error(settings, message):
    with pytest.raises(cbir.SettingError, match=message):
        cbir.Method("bands", **settings)


def test_no_default_or_name_prevents_registration():
    @cbir.register
    def odd(image, weight=2, N=1, limit=np.inf, text="a b", model=None, _cache=0, scale: "float" = 1):  # noqa: UP037
        return [weight * N * scale]

    assert list(DESCRIPTORS["odd"].parameters) == ["odd_weight", "n", "scale"]
    part = cbir.Part.parse("odd weight=3 odd_weight=4 scale=0.5")
    assert (part.weight, dict(part.values)) == (3, {"odd_weight": 4, "n": 1, "scale": 0.5})


@pytest.mark.parametrize(
    "page", ["query", "walkthrough", "evaluation", "sweep", "papers", "map", "collections"]
)
def test_no_setting_can_take_the_name_of_a_url_parameter(page):
    names = {parameter.name for parameter in list_parameters(page)} - set(list_method_options())
    assert set(filter(str.isidentifier, names)) <= QUALIFIED_NAMES


def test_native_side_keeps_the_aspect_ratio(sample):
    cbir.register(lambda image: np.array(image.shape[:2], float), name="size", native_side=600)
    file = io.BytesIO()
    Image.new("RGB", (900, 300)).save(file, "JPEG")
    index = cbir.build_index(sample, cbir.Method("size"))
    assert index.encoder.encode_image(file.getvalue()).vectors[0].rows[0].tolist() == [200, 600]
    height, width = index.encoder.encode_image("Lemon/2.jpg").vectors[0].rows[0]
    assert (width, height) == Image.open(io.BytesIO(sample.read("Lemon/2.jpg"))).size
