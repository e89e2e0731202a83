"""Girgis and Reda (2014): Tables 1 to 7 and the conclusions, published and measured."""

from collections.abc import Sequence
from itertools import batched, product
from typing import Any, NamedTuple

import numpy as np

from ..descriptors import PAPER_SCHEMES
from ..evaluation import Evaluation
from ..imaging import SPACES
from ..matching import DISTANCES
from ..methods import Method, paper_settings, preset
from ..report import Cell, ComparisonCell, Table
from .published import Conclusion, RunsByMethod, build_conclusion, load_published_figures

CUTOFF = 10
SAMPLE_COUNT = 20_000
ALGORITHMS = {"color": "Colour histogram", "wavelet": "Wavelet-based colour histogram"}
PAPER_DISTANCES = ("euclidean", "intersection")


class SingleQueryDistribution(NamedTuple):
    """The distribution of overall precision with one query per category.

    Attributes
    ----------
    samples : ndarray of shape (SAMPLE_COUNT,)
    minimum, maximum : float
        The extremes over all choices of queries.
    published : float
    """

    samples: np.ndarray
    minimum: float
    maximum: float
    published: float

    def format_summary(self) -> str:
        low, high = np.quantile(self.samples, [0.025, 0.975])
        tail_count = np.count_nonzero(self.samples >= self.published - 1e-9)
        return (
            f"With one random query per category, 95% of {len(self.samples):,} draws give "
            f"{low:.0%} to {high:.0%}, and {tail_count:,} reach the published {self.published:.0%}. "
            f"The worst possible picks give {self.minimum:.0%}, the best {self.maximum:.0%}."
        )


def get_published_table(number: int) -> dict[str, Any]:
    return load_published_figures()["girgis_reda"]["tables"][str(number)]


def _get_best_published_precision() -> float:
    return max(get_published_table(6)["percent"]) / 100


def list_table_7_settings() -> list[Method]:
    return [Method(name, grid=grid, distance="euclidean") for grid in (1, 2) for name in ALGORITHMS]


def build_tables(runs: RunsByMethod, is_wang: bool) -> list[Table]:
    columns = [f"{SPACES[space].label} {n}x{n}x{n}" for space, bins in PAPER_SCHEMES.items() for n in bins]
    titles = [
        f"{label}, {DISTANCES[name].label}" for label, name in product(ALGORITHMS.values(), PAPER_DISTANCES)
    ]
    run_groups = batched((runs[method] for method in paper_settings()), len(columns), strict=True)
    tables = [
        _build_category_table(number, title, columns, group, is_wang)
        for number, (title, group) in enumerate(zip(titles, run_groups, strict=True), 1)
    ]
    tables += [_build_best_results_table(number, name, runs) for number, name in enumerate(ALGORITHMS, 5)]
    columns = ["Colour", "Wavelet", "Colour, partitioned", "Wavelet, partitioned"]
    group = [runs[method] for method in list_table_7_settings()]
    return [
        *tables,
        _build_category_table(7, "Four algorithms, HSV 8x8x8, Euclidean", columns, group, is_wang),
    ]


def _build_category_table(
    number: int, title: str, columns: list[str], runs: Sequence[Evaluation], is_wang: bool
) -> Table:
    published = get_published_table(number)
    hit_counts = CUTOFF * np.array([run.compute_category_scores("precision") for run in runs]).T
    measured_hits = dict(zip(runs[0].categories, hit_counts.tolist(), strict=True))
    published_hits = published["hits"] if is_wang else dict.fromkeys(measured_hits, (np.nan,) * len(runs))
    rows = [
        _build_row(label, hits, measured_hits[label], (".0f", ".1f"))
        for label, hits in published_hits.items()
    ]
    rows.append(_build_precision_row(published["percent"], [run.precision for run in runs]))
    title = f"Table {number}. {title}: hits in the top 10, published / measured"
    return Table(title, ["Category", *columns], rows)


def _build_best_results_table(number: int, descriptor: str, runs: RunsByMethod) -> Table:
    published, cases = get_published_table(number), list(product(PAPER_DISTANCES, PAPER_SCHEMES))
    precisions, bins = zip(*(_find_best_bins(runs, descriptor, *case) for case in cases), strict=True)
    rows = [
        _build_row("Bins per channel", published["bins"], bins, ("d", "d")),
        _build_precision_row(published["percent"], precisions),
    ]
    columns = [f"{distance.capitalize()}, {SPACES[space].label}" for distance, space in cases]
    title = f"Table {number}. {ALGORITHMS[descriptor]}: the best results, published / measured"
    return Table(title, ["Best setting", *columns], rows)


def _build_row(
    heading: str, published: Sequence[float], measured: Sequence[float], format_specs: tuple[str, str]
) -> list[Cell]:
    return [heading, *(ComparisonCell(*pair, format_specs) for pair in zip(published, measured, strict=True))]


def _build_precision_row(published_percentages: Sequence[int], measured: Sequence[float]) -> list[Cell]:
    published = [percentage / 100 for percentage in published_percentages]
    return _build_row("Average precision", published, measured, (".0%", ".1%"))


def _find_best_bins(runs: RunsByMethod, descriptor: str, distance: str, space: str) -> tuple[float, int]:
    """Return the highest precision among the paper's bin counts, and that bin count."""
    return max(
        (runs[Method(descriptor, space=space, bins=bins, distance=distance)].precision, bins)
        for bins in PAPER_SCHEMES[space]
    )


def check_conclusions(runs: RunsByMethod, is_wang: bool) -> list[Conclusion]:
    """Test each conclusion on the comparisons that the paper bases it on: its Tables 5, 6 and 7."""
    best = {
        case: _find_best_bins(runs, *case) for case in product(ALGORITHMS, PAPER_DISTANCES, PAPER_SCHEMES)
    }
    precision = {case: value for case, (value, _) in best.items()}
    published_bins = dict(zip(PAPER_SCHEMES, get_published_table(5)["bins"], strict=False))
    unpartitioned, partitioned = batched(
        (runs[method].precision for method in list_table_7_settings()), 2, strict=True
    )
    conclusions = [
        build_conclusion(
            "Euclidean distance beats intersection",
            (
                precision[name, "euclidean", space] > precision[name, "intersection", space]
                for name, space in product(ALGORITHMS, PAPER_SCHEMES)
            ),
            "algorithms and spaces, each at its best bins",
        ),
        build_conclusion(
            "HSV beats YIQ and YCbCr",
            (
                precision[*case, "hsv"] > max(precision[*case, "yiq"], precision[*case, "ycbcr"])
                for case in product(ALGORITHMS, PAPER_DISTANCES)
            ),
            "algorithms and distances",
        ),
        build_conclusion(
            "Colour and texture beat colour alone",
            (
                precision["wavelet", *case] > precision["color", *case]
                for case in product(PAPER_DISTANCES, PAPER_SCHEMES)
            ),
            "distances and spaces",
        ),
        build_conclusion(
            "The best bins are 8 for HSV, 32 for YIQ and 24 for YCbCr",
            (bins == published_bins[space] for (_, _, space), (_, bins) in best.items()),
            "algorithms, distances and spaces",
        ),
        build_conclusion("Partitioning helps", np.greater(partitioned, unpartitioned).tolist(), "algorithms"),
    ]
    if is_wang:  # absolute scores are not comparable across collections
        value, low, high = runs[preset("paper-wavelet")].intervals["precision"]
        published = _get_best_published_precision()
        evidence = f"Measured {value:.1%} (95% interval {low:.1%} to {high:.1%})"
        conclusions.append(
            Conclusion(f"The paper's best setting reaches {published:.0%}", high >= published, evidence)
        )
    return conclusions


def sample_single_queries(runs: RunsByMethod) -> SingleQueryDistribution:
    run, rng = runs[preset("paper-wavelet")], np.random.default_rng(0)
    groups = [run.scores["precision"][run.query_categories == index] for index in range(len(run.categories))]
    samples = sum(rng.choice(np.sort(group), SAMPLE_COUNT) for group in groups) / len(groups)
    minimum, maximum = (float(np.mean(list(map(reduce, groups)))) for reduce in (np.min, np.max))
    return SingleQueryDistribution(np.asarray(samples), minimum, maximum, _get_best_published_precision())
