"""Measures, from rankings or features in memory."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cbir_core as cbir
from cbir_core.evaluation import judge_rankings, parse_measure, rank_under_protocol
from cbir_core.limits import GB

from .harness import Workspace, time_command, time_interleaved
from .table import Row

PEER_NAMES = {
    # Our name: trec_eval's, ranx's.
    "precision@10": ("P_10", "precision@10"),
    "recall@10": ("recall_10", "recall@10"),
    "map": ("map", "map"),
    "map@100": ("map_cut_100", "map@100"),
    "ndcg": ("ndcg", "ndcg"),
    "ndcg@10": ("ndcg_cut_10", "ndcg@10"),
    "mrr": ("recip_rank", "mrr"),
    "crossover": ("Rprec", "r-precision"),
}
TEN_MEASURES = (*PEER_NAMES, "anmrr", "map-trapezoid")
ATTRIBUTE_COUNT = 20


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    index = cbir.build_index(cbir.open_collection(workspace.wang))
    seconds, *peer_seconds = _time_eight_measures(index)
    for peer, time in zip(("pytrec_eval", "ranx"), peer_seconds, strict=True):
        yield Row("Rankings to eight measures", "WANG", "library", seconds, None, peer, time, min_speedup=2)

    ten_seconds, one_seconds = time_interleaved(
        lambda: cbir.evaluate(index, measures=TEN_MEASURES),
        lambda: cbir.evaluate(index, measures=["map"]),
        rounds=15,
    )
    yield Row(
        "Evaluate, ten measures",
        "WANG",
        "library",
        ten_seconds,
        None,
        "One measure",
        one_seconds,
        max_slowdown=1.3,
    )

    archive, table = workspace.data_directory / "coreldb80.zip", workspace.temporary_directory / "labels.csv"
    _write_multiple_labels(cbir.open_collection(archive), table)
    seconds, peak = time_command(
        "evaluate", archive, "--labels", table, "--measure", "ndcg", "--measure", "anmrr"
    )
    yield Row("`evaluate`, three labels an image, cold", archive.name, "command", seconds, peak, max_bytes=GB)


def _time_eight_measures(index: cbir.Index) -> list[float]:
    """Each library starts from its own representation of the rankings and judgments, already built."""
    import pytrec_eval
    import ranx

    order = rank_under_protocol(index.compute_all_distances(), np.arange(len(index)), count_query=False)
    labels = np.array(index.labels)
    grades = (labels == labels[:, np.newaxis]).astype(np.int16)
    np.fill_diagonal(grades, -1)
    names = [f"{image:04}" for image in range(len(index))]  # ranx sorts the queries by name
    qrels = {
        name: {names[i]: 1 for i in np.flatnonzero(row > 0)} for name, row in zip(names, grades, strict=True)
    }
    run = {
        name: {names[image]: float(len(index) - rank) for rank, image in enumerate(row[:-1])}
        for name, row in zip(names, order, strict=True)
    }
    measures, (trec_names, ranx_names) = (
        list(map(parse_measure, PEER_NAMES)),
        zip(*PEER_NAMES.values(), strict=True),
    )
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, set(trec_names))
    ranx_inputs = ranx.Qrels.from_dict(qrels), ranx.Run.from_dict(run)

    def run_library() -> list[np.ndarray]:
        ranking = judge_rankings(order, grades)
        return [measure.compute_scores(ranking, 10) for measure in measures]

    def run_trec_eval() -> list[list[float]]:
        scores = evaluator.evaluate(run)
        return [[scores[query][name] for query in names] for name in trec_names]

    def run_ranx() -> list[np.ndarray]:
        with warnings.catch_warnings(action="ignore"):  # numba warns about its casts
            return list(ranx.evaluate(*ranx_inputs, list(ranx_names), return_mean=False).values())

    for run_peer in run_trec_eval, run_ranx:
        np.testing.assert_allclose(run_library(), run_peer(), atol=1e-9)
    return time_interleaved(run_library, run_trec_eval, run_ranx)


def _write_multiple_labels(collection: cbir.Collection, file: Path) -> None:
    """Give each image its category and two random attributes, so that a fifth of all pairs are relevant."""
    rng = np.random.default_rng(0)
    rows = (
        f'"{path}","{label};{";".join(map(str, rng.choice(ATTRIBUTE_COUNT, 2, replace=False)))}"\n'
        for path, label in zip(collection.paths, collection.labels, strict=True)
    )
    file.write_text("path,label\n" + "".join(rows), encoding="utf-8")
