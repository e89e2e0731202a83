"""Distance scales, duplicates and contradictory feedback in `cbir query`, `index` and `pairs`."""

import dataclasses

import pytest
from files import create_png_files, encode_image, write_files
from PIL import Image

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS
from cbir_core.descriptors.neural import checkpoints
from cbir_core.matching.distances import DISTANCES
from cbir_core.methods.parsing import parse_method
from cbir_core.search.distance_scale import measure_scale

pytest_plugins = ["cli_fixtures", "text_descriptor"]


@pytest.fixture(autouse=True)
def photos(tmp_path):
    files = create_png_files("a/1.png", "a/2.png", "b/3.png", "b/4.png")
    write_files(tmp_path / "photos", files | {"b/copy.png": files["b/4.png"]})


def test_query_states_its_scale(run_command, run_json):
    output = run_json("query photos a/1.png")
    minimum, median, maximum = (result["distance"] for result in output["results"])
    expected = {
        "upper_bound": 4,
        "minimum": minimum,
        "median": median,
        "maximum": maximum,
        "sample_size": None,
    }
    assert output["distance_scale"] == expected
    text = run_command("query photos a/1.png -k 1").err
    assert "from 0 to 4." in text and f"median of {median:.4f}" in text
    assert "from 0 to 1." in run_command("query photos a/1.png --wrong b/3.png").err
    assert "no upper bound" in run_command("query photos a/1.png --descriptor moments").err
    assert "Distances" not in run_command("query photos a/1.png a/2.png b/3.png b/4.png").err


@pytest.mark.parametrize(
    "method_string", [*(f"color distance={name}" for name in DISTANCES), "color + color grid=1"]
)
def test_disjoint_histograms_reach_the_upper_bound(method_string):
    uploads = [(f"{color}.png", encode_image(Image.new("RGB", (8, 8), color))) for color in ("red", "blue")]
    index = cbir.build_index(cbir.open_uploads(uploads), parse_method(method_string))
    scale = measure_scale(
        index, index.list_results(index.paths[0]), index.compute_all_distances()[0], has_feedback=False
    )
    assert scale.upper_bound == pytest.approx(scale.maximum)


def test_a_contradiction_is_a_usage_error(run_command):
    error = run_command("query photos a/1.png --right b/4.png --wrong b/copy.png", 2).err
    assert "both right and wrong: b/4.png and b/copy.png" in error


def test_merged_copies_are_still_reported(run_command, run_json):
    assert "1 copy" in run_command("index photos").out
    pairs = run_json("pairs photos -k 2")["pairs"]
    assert len(pairs) == 2 and pairs[0] == {"first": "b/4.png", "second": "b/copy.png", "distance": 0}


def test_a_region_query_equals_the_library(run_command, run_json, sample):
    expected = cbir.build_index(sample).list_results("Lemon/2.jpg", region=(10, 20, 70.5, 60))
    results = run_json("query sample Lemon/2.jpg --region 10,20,70.5,60")["results"]
    assert [result["path"] for result in results] == [result.path for result in expected]
    assert "The image is " in run_command("query sample Lemon/2.jpg --region 0,0,9000,9", 2).err


def test_set_gives_a_plugin_its_settings(run_command, run_json, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import cbir_core as cbir\n@cbir.register\ndef mine(image, level=5, k=1):\n"
        "    return (image > level).mean(axis=(0, 1)) * k\n"
    )
    options = "sample --plugin mine.py --descriptor mine --set level=90"
    output = run_json(f"query {options} Lemon/2.jpg --set k=2 -k 3")
    assert (output["method"], len(output["results"])) == ("mine level=90 mine_k=2", 3)
    assert {run["level"] for run in run_json(f"sweep {options} --set level=200")["runs"]} == {90, 200}
    for assignment, message in ("level=3", "two values"), ("levl=3", "Unknown setting"), ("3", "NAME=VALUE"):
        assert message in run_command(f"index {options} --set {assignment}", 2).err


def test_a_color_query_equals_the_library(run_json, sample):
    colors = ["#4080ff", None, *["#008000"] * 14]
    output = run_json("query sample " + " ".join(f"--color '{color}'" for color in colors))
    assert (output["method"], output["color"]) == ("color bins=18x6x4 grid=4 matching=aligned", colors)
    expected = cbir.build_index(sample, parse_method(output["method"])).list_results(color=colors)
    assert output["results"] == [result._asdict() for result in expected]


def test_options_override_the_defaults_of_a_color_query(run_command, run_json):
    line = "query photos" + " --color red" * 4
    assert run_json(f"{line} --bins 8 --matching mshp")["method"] == "color"
    assert run_json(f"{line} --preset default")["method"] == "color"
    assert run_json(f"{line} --space rgb")["method"] == "color space=rgb matching=aligned"
    assert "use grid=2" in run_command(f"{line} --grid 4", 2).err
    assert "Use the descriptor color" in run_command(f"{line} --descriptor lbp", 2).err
    assert "Invalid color 'rde'" in run_command("query photos --color rde", 2).err


def test_text_queries_and_their_evaluation(run_command, run_json, text_index, tmp_path):
    output = run_json("query colors --text red --descriptor channels --export red.png")
    assert output["text"] == "red" and (tmp_path / "red.png").exists()
    assert output["results"] == [result._asdict() for result in text_index.list_results(text="red")]
    options = "colors --text-queries --descriptor channels -k 2"
    assert run_json(f"evaluate {options} --export text.html --export text.pdf")["precision"] == pytest.approx(
        2 / 3
    )
    assert run_json(f"sweep {options}")["runs"][0]["precision"] == pytest.approx(2 / 3)
    assert run_json(f"feedback {options} --rounds 1")["rounds"][0]["with"]["value"] == pytest.approx(2 / 3)
    assert "text is empty" in run_command("query colors --text ''", 2).err
    assert "Use the descriptor siglip" in run_command("evaluate colors --text-queries --preset best", 2).err


@pytest.mark.parametrize(
    "line", ["query photos --text bus", "evaluate photos --text-queries", "sweep photos --text-queries"]
)
def test_text_without_the_extra_says_how_to_install_it(run_command, monkeypatch, line):
    monkeypatch.setattr(checkpoints, "_REQUIRED_MODULES", ["absent_module"])
    uncached_check = checkpoints.check_dependencies.__wrapped__
    DESCRIPTORS.register(
        dataclasses.replace(DESCRIPTORS["siglip"], check_dependencies=uncached_check), replace=True
    )
    assert "--neural" in run_command(line, 1).err


def test_a_large_index_is_searched_by_top_k_and_states_its_sample(
    run_command, run_json, request, monkeypatch
):
    expected = run_json("query sample Lemon/2.jpg")
    request.getfixturevalue("mapped_indexes")
    monkeypatch.setattr("cbir_core.search.distance_sample.SAMPLE_SIZE", 100)
    monkeypatch.setattr("cbir_core.search.scoring.Scorer.compute_distances", None)
    output = run_json("query sample Lemon/2.jpg")
    assert output["results"] == expected["results"]
    assert output["distance_scale"] == pytest.approx(
        expected["distance_scale"] | {"sample_size": 100}, abs=0.2
    )
    assert "A sample of 100 images" in run_command("query sample Lemon/2.jpg").err
