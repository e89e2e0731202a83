"""One declaration gives a descriptor's parameter to the library, method strings, sweeps and commands."""

import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from files import create_png_files, write_files

import cbir_core as cbir
from cbir_core.descriptors.base import Descriptor
from cbir_core.descriptors.builtin import DESCRIPTORS
from cbir_core.descriptors.parameters import Parameter
from cbir_core.methods.method import Method, Part, list_parameters, list_part_options
from cbir_core.methods.parsing import build_method, parse_method
from cbir_ui import cli


@pytest.fixture(autouse=True)
def ring_descriptor():
    parameters = (
        Parameter("radius", "Radius", "In pixels.", 1, minimum=1, maximum=9),
        Parameter("edge_mode", "Edges", "How to pad.", "wrap", {"wrap": "Wrap", "zero_fill": "Zeros"}),
        Parameter("signed", "Signed", "Keep the sign.", False),
        Parameter(
            "scales",
            "Scales",
            "Such as 1,2.",
            (1.0,),
            parser=lambda text: tuple(map(float, text.split(","))),
            formatter=lambda scales: ",".join(f"{scale:g}" for scale in scales),
        ),
    )

    def compute_ring(image, radius, edge_mode, signed, scales):
        return image.pixels.mean() * radius * np.array([scales])

    return DESCRIPTORS.register(Descriptor("ring", "Ring", "A test.", compute_ring, parameters=parameters))


def test_a_parameter_is_a_setting(ring_descriptor):
    method = Method("ring", radius=np.int64(3), edge_mode="zero_fill", signed="yes", scales=(1, 2))
    assert str(method) == "ring radius=3 edge_mode=zero_fill signed=True scales=1,2"
    assert method == parse_method(str(method)) == build_method(method.format_options())
    assert method == pickle.loads(pickle.dumps(method)) == Method(**method.parts[0].get_settings())
    assert method.label == "Ring, radius 3, edge_mode zero_fill, signed True, scales 1,2, euclidean"
    assert method.parts[0].replace_settings(radius=1).format_options().keys() == {
        "descriptor",
        "edge_mode",
        "signed",
        "scales",
    }
    assert method.parts[0].replace_settings(descriptor="lbp") == Part("lbp")
    assert list_parameters()["radius"] is ring_descriptor.parameters["radius"]
    assert "radius" in list_part_options()


def test_built_in_records_keep_their_keys():
    keys = "descriptor space bins grid reading distance matching whiten rerank method"
    assert " ".join(Method().get_settings()) == " ".join(cbir.preset("best").get_settings()) == keys
    assert Method("wavelet").label.startswith("Wavelet-based colour histogram (literal), HSV 8x8x8, grid 2,")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ring radius=0", "minimum is 1"),
        ("ring radius=10", "maximum is 9"),
        ("ring radius=2.5", "Invalid radius '2.5'"),
        ("ring edge-mode=none", "Choose from: wrap, zero-fill"),
        ("ring signed=maybe", "Choose from: yes, no"),
        ("ring radius=2 radius=3", "two values"),
        ("lbp radius=2", "radius=2 does not apply to lbp, only to: ring"),
    ],
)
def test_an_invalid_value_is_rejected(text, message):
    with pytest.raises(cbir.SettingError, match=message):
        Part.parse(text)


def test_a_reserved_parameter_name_is_rejected():
    with pytest.raises(cbir.SettingError, match="Invalid parameter name 'weight'"):
        Descriptor("other", "Other", "", np.mean, (Parameter("weight", "Weight", "", 1),))


def test_a_parameter_is_a_command_line_option_and_a_sweep_factor(tmp_path):
    photos = str(write_files(tmp_path, create_png_files("a/1.png", "a/2.png", "b/3.png", "b/4.png")))

    def run_command(name, options):
        result = CliRunner().invoke(cli.app, [name, photos, *options.split()], catch_exceptions=False)
        return result.stdout

    assert "In pixels. Default: 1 for ring." in run_command("query", "--help")
    near, far = (
        json.loads(run_command("query", f"a/1.png --descriptor ring --radius {radius} --json"))["results"][-1]
        for radius in (1, 3)
    )
    assert far["distance"] == pytest.approx(3 * near["distance"], rel=1e-4)
    options = "--descriptor ring --descriptor lbp --radius 2 --radius 3 --grid 1 --json"
    runs = json.loads(run_command("sweep", options))["runs"]
    assert {run["method"] for run in runs} == {"ring radius=2", "ring radius=3", "lbp grid=1"}
    with pytest.raises(cbir.SettingError, match="reading=rebuilt does not apply to correlogram"):
        run_command("evaluate", "--descriptor correlogram --reading rebuilt")
    with pytest.raises(cbir.SettingError, match="without --per-category"):
        run_command("evaluate", "--seed 3")
