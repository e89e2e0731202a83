"""One declaration each adds a descriptor with its own parameter, a distance and a measure everywhere."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from dashboard import check_app, click_button, find_widget, get_parameter, open_page, read_galleries
from scipy.spatial.distance import cdist

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS, Descriptor, Parameter
from cbir_core.evaluation import MEASURES, Measure
from cbir_core.imaging import load_working_image
from cbir_core.matching import DISTANCES, Distance, compute_difference, compute_product
from cbir_ui import cli


def compute_band_means(image, bands):
    return image.pixels.reshape(bands, -1, 3).mean(axis=1).reshape(1, -1)


@pytest.fixture(autouse=True)
def extensions():
    DESCRIPTORS.register(
        Descriptor(
            "band-means",
            "Band means",
            "The mean colour of horizontal bands.",
            compute_band_means,
            [Parameter("bands", "Band count", "How many bands.", 2, {1: "One", 2: "Two", 4: "Four"})],
        )
    )
    DISTANCES.register(
        Distance(
            "squared",
            "Squared Euclidean",
            "Euclidean without the root.",
            r"\sum_i (h_i - g_i)^2",
            compute_product,
            compute_difference,
            lambda total: total**2,
            histograms_only=False,
        )
    )
    MEASURES.register(
        Measure("mrr", "MRR", "One over the first hit's rank.", lambda ranks, k: 1 / ranks[:, 0])
    )


@pytest.fixture(scope="module")
def reference(sample):
    """The distances for bands=4 and their mean reciprocal rank, from NumPy and SciPy alone."""
    images = np.array([load_working_image(sample.read(path)) for path in sample.paths])
    vectors = images.reshape(len(images), 4, -1, 3).mean(axis=2).reshape(len(images), -1)
    distances, labels = cdist(vectors, vectors, "sqeuclidean"), np.array(sample.labels)
    hits = labels[distances.argsort(axis=1)[:, 1:]] == labels[:, np.newaxis]
    return distances, (1 / (hits.argmax(axis=1) + 1)).mean()


def run_command(line):
    result = CliRunner().invoke(cli.app, [*line.split(), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_the_command_line_has_them(reference):
    options = "sample --descriptor band-means --distance squared --measure mrr --bands 4"
    assert run_command(f"evaluate {options}")["mrr"] == pytest.approx(reference[1])
    runs = run_command(f"sweep {options} --bands 1")["runs"]
    assert [run["bands"] for run in runs] == [4, 1]
    assert runs[0]["mrr"] == pytest.approx(reference[1])


def test_a_url_and_the_sidebar_have_them(sample, reference):
    app = open_page()
    check_app(find_widget(app, "selectbox", "descriptor:0").select("band-means").run())
    check_app(find_widget(app, "selectbox", "distance:0").select("squared").run())
    next(group for group in app.get("button_group") if group.label == "Band count").set_value(4)
    assert get_parameter(check_app(app.run()), "bands") == "4"
    nearest = np.sort(reference[0][sample.positions["Lemon/2.jpg"]])[1:11]
    assert [float(card["detail"]) for card in read_galleries(app)[0]] == pytest.approx(nearest, abs=0.01)

    app = open_page("evaluation?descriptor=band-means&bands=4&distance=squared&measure=mrr")
    assert not app.warning
    assert (app.metric[-1].label, app.metric[-1].value) == ("MRR", f"{reference[1]:.3f}")


def test_a_sweep_has_them(sample, reference):
    runs = cbir.sweep(sample, cbir.method_grid(descriptor="band-means", bands=[1, 4], distance="squared"))
    assert runs.effects("mrr")["bands"]["4"] == pytest.approx(reference[1])

    app = open_page("sweep?each-descriptor=band-means&each-bands=2&each-distance=squared&measure=mrr&k=3")
    check_app(find_widget(app, "multiselect", "each-bands").select("4").run())
    table = click_button(app, "Run 2 settings").dataframe[0].value.set_index("Setting")
    assert table["MRR"]["Band means, bands 4, squared"] == pytest.approx(reference[1])
