import dataclasses

import numpy as np
import pytest

import cbir_core as cbir
from cbir_core.datasets import wang
from cbir_core.papers import girgis_reda, load_published_figures, patil, reproduction

TABLES = load_published_figures()["girgis_reda"]["tables"]


@pytest.mark.parametrize("number", "12347")
def test_published_averages_are_those_of_their_columns(number):
    assert set(TABLES[number]["hits"]) == set(wang.CATEGORIES)
    assert np.sum(list(TABLES[number]["hits"].values()), axis=0).tolist() == TABLES[number]["percent"]


@pytest.mark.parametrize(("summary", "sources"), [("5", "12"), ("6", "34")])
def test_published_best_results_are_those_of_the_full_tables(summary, sources):
    percents = np.reshape([TABLES[number]["percent"] for number in sources], (6, 3))
    schemes = [(4, 8, 16), (10, 32, 18), (6, 12, 24)] * 2
    assert percents.max(axis=1).tolist() == TABLES[summary]["percent"]
    assert [bins[row.argmax()] for bins, row in zip(schemes, percents, strict=True)] == TABLES[summary][
        "bins"
    ]


@pytest.fixture(scope="module")
def exact_reproduction(sample):
    """Runs with exactly the published scores, with one query per category."""
    queries = [f"{category}/1.jpg" for category in sample.categories[:10]]
    template = cbir.evaluate(cbir.build_index(sample), queries=queries)
    columns = [column for number in "12347" for column in np.array([*TABLES[number]["hits"].values()]).T / 10]
    crossovers = [
        value
        for by_distance in load_published_figures()["patil"]["crossover"].values()
        for value in by_distance.values()
    ]
    columns += [np.full(10, value) for value in crossovers]
    methods = [
        *cbir.paper_settings(),
        *girgis_reda.list_table_7_settings(),
        *patil.list_settings(),
    ]
    runs = {
        method: dataclasses.replace(
            template, categories=list(TABLES["1"]["hits"]), scores=dict.fromkeys(template.scores, column)
        )
        for method, column in zip(methods, columns, strict=True)
    }
    return reproduction.Reproduction(runs, is_wang=True)


def test_the_published_figures_satisfy_every_conclusion(exact_reproduction):
    conclusions = [*exact_reproduction.girgis_reda_conclusions, *exact_reproduction.patil_conclusions]
    assert [conclusion.holds for conclusion in conclusions] == [True] * 8


def test_each_cell_pairs_a_measurement_with_its_published_value(exact_reproduction):
    tables = exact_reproduction.girgis_reda_tables
    assert tables[0].columns[4:7] == ["YIQ 10x10x10", "YIQ 32x32x32", "YIQ 18x18x18"]
    for cell in (cell for table in tables for row in table.rows for cell in row[1:]):
        assert cell.measured == pytest.approx(cell.published)
    assert [tables[0].format_rows()[row][1] for row in (0, -1)] == ["8 / 8.0", "81% / 81.0%"]
    record = exact_reproduction.build_report().records[0]
    assert (record["row"], record["published"], record["measured"]) == ("Flowers", "8", "8.0")


def test_single_query_distribution_has_the_expected_moments(sample):
    run = cbir.evaluate(cbir.build_index(sample, cbir.preset("paper-wavelet")))
    distribution, groups = (
        reproduction.Reproduction({run.method: run}, False).sample_single_queries(),
        run.per_query.groupby("label"),
    )
    assert (distribution.minimum, distribution.maximum) == pytest.approx(
        (groups.precision.min().mean(), groups.precision.max().mean())
    )
    assert distribution.samples.mean() == pytest.approx(run.precision, abs=0.002)
    assert distribution.samples.var() == pytest.approx(
        groups.precision.var(ddof=0).sum() / len(groups) ** 2, rel=0.05
    )
    assert distribution.published == 0.91


@pytest.mark.slow
def test_reproduction_on_wang_gives_the_recorded_values(wang_images):
    result = reproduction.reproduce(wang_images, count_query=True)
    assert result.girgis_reda_tables[6].format_rows()[-1][1::2] == ["84% / 64.5%", "87% / 60.1%"]
    assert result.sample_single_queries().maximum == pytest.approx(0.92)
    assert result.girgis_reda_conclusions[0].evidence.startswith("True for 0 of 6")
    assert all(conclusion.holds for conclusion in result.patil_conclusions)
