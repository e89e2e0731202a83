"""Scores under multiple labels, ground truth and external runs, against trec_eval and hand-worked values."""

import numpy as np
import pytest
import pytrec_eval
from files import build_1d_index, create_image, create_png_files, encode_image, write_files
from PIL import Image

import cbir_core as cbir
from cbir_core import trec
from cbir_core.datasets import parse_ground_truth, parse_run
from cbir_core.evaluation import judge_member, score_ranking
from cbir_core.experiments import count_queries
from cbir_core.report import evaluation_report, rank_runs, sweep_report

TREC_NAMES = {
    "precision@3": "P_3",
    "recall@3": "recall_3",
    "success@3": "success_3",
    "map": "map",
    "map@3": "map_cut_3",
    "ndcg": "ndcg",
    "ndcg@3": "ndcg_cut_3",
    "mrr": "recip_rank",
    "crossover": "Rprec",
}
NAMES = [f"{number}.png" for number in range(12)]
COORDINATES = {name: number**2 for number, name in enumerate(NAMES[:6])}


def parse_qrels(text, collection, queries=None):
    return parse_ground_truth([("truth.qrels", text.encode())], collection, queries)


def assert_trec_eval_agrees(run, qrels, scores):
    """`qrels` and `scores` are pytrec_eval's dictionaries. A query that `scores` lacks scores 0."""
    names = {*TREC_NAMES.values(), "iprec_at_recall"}
    results = pytrec_eval.RelevanceEvaluator(qrels, names).evaluate(scores)
    expected = [results.get(trec.encode_id(path), {}) for path in run.queries]
    for measure, name in TREC_NAMES.items():
        assert run.scores[measure] == pytest.approx([row.get(name, 0) for row in expected], abs=1e-12), (
            measure
        )
    curve = [
        np.mean([row.get(f"iprec_at_recall_{level / 10:.2f}", 0) for row in expected]) for level in range(11)
    ]
    assert run.curves["eleven_point"] == pytest.approx(curve)


def assert_exports_agree(index, protocol):
    run = cbir.evaluate(index, protocol=protocol, measures=TREC_NAMES)
    qrels, lines = (
        "".join(generate(index, protocol))
        for generate in (trec.generate_qrels_lines, trec.generate_run_lines)
    )
    assert_trec_eval_agrees(
        run, pytrec_eval.parse_qrel(qrels.splitlines()), pytrec_eval.parse_run(lines.splitlines())
    )
    queries = protocol.ground_truth and protocol.ground_truth.queries
    reloaded = cbir.evaluate(
        index,
        measures=TREC_NAMES,
        count_query=protocol.count_query,
        ground_truth=parse_qrels(qrels, index.collection, queries),
        run=parse_run("own.run", lines.encode(), index.collection),
    )
    assert reloaded.overall == pytest.approx(run.overall)
    return run


@pytest.mark.parametrize("seed", range(8))
def test_trec_eval_agrees_with_grades_junk_ties_and_omissions(seed):
    rng = np.random.default_rng(seed)
    index = build_1d_index(dict(zip(NAMES, rng.integers(4, size=12).tolist(), strict=True)))
    qrels = {
        query: {name: int(rng.integers(-1, 4)) for name in NAMES if name != query and rng.random() < 0.6}
        | {"11.png": 1}
        for query in NAMES[:6]
    }
    text = "".join(f"{query} 0 {name} {grade}\n" for query in qrels for name, grade in qrels[query].items())
    truth = parse_qrels(text, index.collection)
    assert_exports_agree(index, cbir.Protocol(bool(seed % 2), ground_truth=truth))

    scores = {
        query: {name: float(rng.integers(3)) for name in NAMES if rng.random() < 0.7} for query in NAMES[1:8]
    }
    text = "".join(
        f"{query} Q0 {name} 1 {score} t\n" for query in scores for name, score in scores[query].items()
    )
    other = parse_run("other.run", text.encode(), index.collection)
    run = cbir.evaluate(index, measures=TREC_NAMES, ground_truth=truth, run=other)
    without_junk = {
        query: {
            name: score
            for name, score in scores[query].items()
            if name != query and qrels[query].get(name, 0) >= 0
        }
        for query in NAMES[1:6]
    }
    assert_trec_eval_agrees(run, qrels, without_junk)
    omitted, truncated, unused = run.notes
    assert "omits 1 of the 6 queries, first 0.png" in omitted
    assert "only some of the images" in truncated and "2 queries outside the protocol" in unused


def test_the_grade_is_the_number_of_shared_labels():
    table = b"0,a;b\n1,b\n2,a;b;c\n3,c\n4,d\n"
    collection = cbir.open_uploads(create_png_files(*COORDINATES).items()).with_labels("table", table)
    name = cbir.register_vectors(collection, list(COORDINATES), [[value] for value in COORDINATES.values()])
    index = cbir.build_index(collection, cbir.Method(name))
    assert judge_member(index, "0.png").grades[index.collection_order].tolist() == [-1, 1, 2, 0, 0, 0]
    assert judge_member(index, "5.png") is None
    run = assert_exports_agree(index, cbir.Protocol())
    assert (run.queries, run.categories, run.singleton_count, run.unlabeled_count) == (
        NAMES[:4],
        ["All queries"],
        1,
        1,
    )
    assert run.scores["ndcg"][0] == pytest.approx((1 + 2 / np.log2(3)) / (2 + 1 / np.log2(3)))
    assert run.protocol.endswith("mean over queries") and run.map == pytest.approx(run.scores["map"].mean())
    assert_exports_agree(index, cbir.Protocol(count_query=True))
    assert count_queries(collection, cbir.Protocol(per_category=2)) == len(
        cbir.evaluate(index, per_category=2).queries
    )


def test_multiple_label_scores_ignore_names_order_and_copies():
    images, labels = list(create_png_files(*NAMES[:6]).values()), ["a;b", "b", "a;c", "c", "a", "b;c"]

    def evaluate_files(order, spelling):
        table = "".join(f"{row}.png,{labels[image].translate(spelling)}\n" for row, image in enumerate(order))
        files = [(f"{row}.png", images[image]) for row, image in enumerate(order)]
        index = cbir.build_index(
            cbir.open_uploads([*files, ("labels.csv", table.encode())]), cbir.Method(bins=1)
        )
        return cbir.evaluate(index, 2, measures=["ndcg", "anmrr"]).overall

    assert evaluate_files([5, 0, 3, 2, 0, 4, 1], str.maketrans("abc", "zyx")) == pytest.approx(
        evaluate_files(range(6), {})
    )


def test_labels_exported_as_qrels_give_the_same_mean_of_categories():
    index = build_1d_index({"a/0.png": 0, "a/1.png": 1, "b/3.png": 3, "a/7.png": 7, "b/12.png": 12})
    truth = parse_qrels("".join(trec.generate_qrels_lines(index, cbir.Protocol())), index.collection)
    run = cbir.evaluate(index, ground_truth=truth)
    assert run.overall == cbir.evaluate(index).overall and run.protocol.endswith("mean of categories")
    assert cbir.evaluate(index, ground_truth=truth, queries=["b/3.png"]).queries == ["b/3.png"]


def test_holidays_leaves_the_query_out_and_ukbench_counts_it():
    index = build_1d_index(
        {"100000.png": 0, "100001.png": 3, "100100.png": 1, "100101.png": 9, "other.png": 2}
    )
    run = cbir.evaluate(index, ground_truth="holidays")
    assert run.per_query.set_index("path")["map"].to_dict() == {"100000.png": 1 / 3, "100100.png": 1 / 4}

    index = build_1d_index({f"ukbench0000{n}.png": x for n, x in enumerate([0, 1, 2, 50, 10, 11, 12, 13])})
    run = cbir.evaluate(index, ground_truth="ukbench", measures=["ns-score"])
    assert run.scores["ns-score"].tolist() == [3, 3, 3, 1, 4, 4, 4, 4] and run.ceiling["ns-score"] == 4
    grades = judge_member(
        index, "ukbench00003.png", cbir.load_ground_truth("ukbench", index.collection)
    ).grades
    assert score_ranking(grades[index.collection_order[3:]], "ns-score") == 1


def test_holidays_has_the_expected_map(shared):
    index = cbir.build_index(cbir.open_collection(shared / "data" / "holidays"))
    assert cbir.evaluate(index, ground_truth="holidays").map == pytest.approx(0.659, abs=0.001)


def test_oxford_queries_are_their_boxes(tmp_path):
    both = Image.new("RGB", (40, 20), "red")
    both.paste("blue", (20, 0, 40, 20))
    files = {
        f"{color}.png": encode_image(Image.new("RGB", (9, 9), color)) for color in ("red", "blue", "green")
    }
    collection = cbir.open_collection(
        write_files(tmp_path / "images", files | {"both.png": encode_image(both)})
    )
    lists = {"left_1_query.txt": b"oxc1_both 0 0 20 20", "left_1_good.txt": b"red"}
    lists |= {"right_1_query.txt": b"both 20 0 40 20", "right_1_good.txt": b"both\nblue"}
    directory = write_files(tmp_path / "lists", lists)
    other = parse_run("other.run", b"left_1 Q0 green 1 2 t\nleft_1 Q0 red 2 1 t", collection)
    run, other_run = cbir.sweep(
        collection, [cbir.Method(), other], ground_truth=directory, measures=["ns-score"]
    )
    assert (run.queries, run.map, run.scores["ns-score"].tolist()) == (["left_1", "right_1"], 1, [1, 2])
    assert other_run.scores["map"] == pytest.approx([1 / 2, 0])

    write_files(directory, {"left_1_query.txt": b"both 0 0 90 20"})
    with pytest.raises(cbir.CbirError, match=r"left_1_query.txt, line 1 .* outside the image"):
        cbir.sweep(collection, [cbir.Method()], ground_truth=directory)


def test_queries_may_be_outside_the_collection_or_members():
    images = create_png_files(*NAMES[:5])
    collection = cbir.open_uploads(images.items())
    new = {
        "copy.png": images["3.png"],
        "resized.png": encode_image(create_image(2, (96, 64))),
        "broken.png": b"?",
    }
    truth = parse_qrels(
        "copy 0 3 1\nresized 0 2 1\nbroken 0 1 1\n0 0 1 1", collection, cbir.open_uploads(new.items())
    )
    run = assert_exports_agree(cbir.build_index(collection), cbir.Protocol(ground_truth=truth))
    assert run.queries == ["0.png", "copy.png", "resized.png"] and run.scores["map"][1:].tolist() == [1, 1]
    assert run.notes == ["Not queries, because their images were skipped: broken.png."]


def test_a_skipped_relevant_image_is_never_retrieved_except_by_a_run():
    collection = cbir.open_uploads([*create_png_files("0.png", "1.png").items(), ("2.png", b"?")])
    truth = parse_qrels("0 0 1 1\n0 0 2 1\n0 0 0 1\n1 0 0 -1", collection)
    other = parse_run("other.run", b"0 Q0 2 1 2 t\n0 Q0 1 2 1 t", collection)
    runs = cbir.sweep(collection, [cbir.Method(), other], ground_truth=truth)
    assert [(run.map, run.recall) for run in runs] == [(0.5, 0.5), (1, 1)]
    text = sweep_report(runs).to_markdown()
    assert "no method retrieves them: 2.png" in text and "no other image is relevant to them: 1.png" in text
    assert "left out of their own rankings: 0.png" in text


def test_lower_is_better_for_anmrr(sample):
    runs = cbir.sweep(sample, [cbir.Method(bins=1), cbir.Method()], measures=["anmrr"], per_category=3)
    assert rank_runs(runs, "anmrr")[0] is runs[1] and runs[1].overall["anmrr"] < runs[0].overall["anmrr"]
    comparisons = [entry for name in ("anmrr", "map") for entry in cbir.compare(runs[0], runs[1:], name)]
    assert all(entry.verdict().startswith("B is better") for entry in comparisons)
    report = evaluation_report(runs[0], comparisons)
    assert "For ANMRR, lower is better." in report.notes and len(report.tables[2].rows) == 2


def test_changed_judgments_are_neither_cached_nor_comparable(tmp_path):
    collection = cbir.open_collection(write_files(tmp_path, create_png_files(*NAMES[:3])))
    first, second = (
        cbir.sweep(collection, [cbir.Method()], ground_truth=parse_qrels(text, collection))[0]
        for text in ("0 0 1 1", "0 0 2 1")
    )
    assert {first.map, second.map} == {1, 0.5}
    with pytest.raises(cbir.CbirError, match="same ground truth"):
        cbir.compare(first, [second])
    with pytest.raises(cbir.CbirError, match="Load it for this collection"):
        cbir.sweep(
            collection.select_subset([0, 1]), [cbir.Method()], ground_truth=parse_qrels("0 0 2 1", collection)
        )


def test_feedback_never_shows_junk():
    index = build_1d_index(COORDINATES)
    truth = parse_qrels("0 0 1 -1\n0 0 2 1\n0 0 3 -1\n0 0 5 2", index.collection)
    scores = cbir.simulate_feedback(index, 2, 1, ground_truth=truth)
    assert [interval.value for interval in scores.precision.without_feedback] == [1, 0, 1]
    assert scores.recall.with_feedback[-1].value == 1
