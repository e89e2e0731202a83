from collections import Counter

import pytest
from files import write_files

import cbir_core as cbir
from cbir_core.evaluation.protocol import parse_query_list, read_queries
from cbir_core.evaluation.query_selection import select_queries


@pytest.fixture(scope="module")
def index(sample):
    return cbir.build_index(sample)


def get_ap_by_query(run):
    return dict(zip(run.queries, run.scores["map"], strict=True))


def test_precision_equals_that_of_search_results(index):
    run = cbir.evaluate(index, k=7)
    assert run.protocol == "all queries, query left out"
    for path, label, precision in run.per_query[["path", "label", "precision"]].to_numpy():
        assert precision == [result.label for result in index.list_results(path, 7)].count(label) / 7


def test_counting_the_query_adds_one_hit(index):
    counted, excluded = cbir.evaluate(index, 10, count_query=True), cbir.evaluate(index, 9)
    assert counted.protocol == "all queries, query counted"
    assert 10 * counted.scores["precision"] == pytest.approx(9 * excluded.scores["precision"] + 1)


def test_per_category_sampling_is_seeded(index):
    first, repeated, other = (cbir.evaluate(index, per_category=2, seed=seed) for seed in (1, 1, 2))
    assert first.protocol == "2 per category (seed 1), query left out"
    assert first.queries == repeated.queries != other.queries
    assert set(Counter(first.per_query.label).values()) == {2}
    assert get_ap_by_query(first) == pytest.approx(
        {path: get_ap_by_query(cbir.evaluate(index))[path] for path in first.queries}
    )
    assert len(cbir.evaluate(index, per_category=1000).queries) == 360


def test_queries_can_be_a_list_of_members(index):
    run = cbir.evaluate(index, queries=["Lime/2.jpg", "banana\\1.jpg", "Lime/2.jpg"])
    assert run.protocol == "a list of 2 queries, query left out"
    assert get_ap_by_query(run) == pytest.approx(
        {path: get_ap_by_query(cbir.evaluate(index))[path] for path in run.queries}
    )
    assert run.queries == ["Banana/1.jpg", "Lime/2.jpg"]


@pytest.mark.parametrize(
    "text",
    ["Banana/1.jpg\nLime/2.jpg", "My queries\r\n\r\npath;note\r\nbanana\\1.JPG;x\r\n./Lime/2.jpg;\r\n"],
)
def test_read_queries_parses_a_list_file(text, sample, tmp_path):
    file = write_files(tmp_path, {"list.txt": text.encode("utf-8-sig")}) / "list.txt"
    assert read_queries(file, sample) == ["Banana/1.jpg", "Lime/2.jpg"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("Banana/1.jpg\nLime/99.jpg", "line 2: no image"), ("1.jpg", "Give its directory"), ("x", "No row")],
)
def test_an_invalid_list_reports_the_line(text, message, sample):
    with pytest.raises(cbir.CbirError, match=message):
        parse_query_list(text, "list.txt", sample)


def test_queries_can_be_an_external_directory(sample, tmp_path):
    index = cbir.build_index(
        sample.select_subset(row for row, path in enumerate(sample.paths) if "/1." not in path)
    )
    files = {
        "BANANA/new.jpg": sample.read("Banana/1.jpg"),
        "Dog/x.jpg": sample.read("Lime/1.jpg"),
        "Banana/bad.jpg": b"",
    }
    write_files(tmp_path / "new", files | {"loose.jpg": sample.read("Aubergine/1.jpg")})
    run = cbir.evaluate(index, 11, queries=read_queries(tmp_path / "new", sample))
    hits = [result.label for result in index.list_results(files["BANANA/new.jpg"], 11)].count("Banana")
    assert run.protocol.startswith("separate queries from new")
    assert (run.queries, run.singleton_count, run.unlabeled_count, len(run.skipped)) == (
        ["BANANA/new.jpg"],
        0,
        1,
        1,
    )
    assert (run.precision, run.recall) == (hits / 11, hits / 29)
    selection = select_queries(index, cbir.Protocol(queries=read_queries(tmp_path / "new", sample)))
    assert selection.unmatched_category_count == 1


def test_queries_of_only_unknown_categories_name_the_cause(index, sample, tmp_path):
    write_files(tmp_path / "Dog", {"1.jpg": sample.read("Lime/1.jpg")})
    with pytest.raises(cbir.CbirError, match="no images of the queries' category 'Dog'"):
        cbir.evaluate(index, queries=read_queries(tmp_path / "Dog", sample))


def test_an_external_query_excludes_its_copy(index, sample, tmp_path):
    write_files(tmp_path / "Banana", {"copy.jpg": sample.read("Banana/3.jpg")})
    run = cbir.evaluate(index, queries=read_queries(tmp_path / "Banana", sample))
    assert run.map == pytest.approx(get_ap_by_query(cbir.evaluate(index))["Banana/3.jpg"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "Invalid k"),
        ({"per_category": 0}, "per_category"),
        ({"seed": -1}, "Invalid seed"),
        ({"queries": "Banana/1.jpg"}, "list of paths"),
        ({"queries": 7}, "list of paths"),
        ({"queries": ["Banana/1.jpg", None]}, "contains None"),
        ({"queries": []}, "list of queries is empty"),
        ({"queries": ["Banana/99.jpg"]}, "not in the collection"),
    ],
)
def test_invalid_protocols_raise(options, message, index):
    with pytest.raises(cbir.CbirError, match=message):
        cbir.evaluate(index, **options)


def test_external_queries_cannot_be_counted(sample):
    with pytest.raises(cbir.SettingError, match="can't be counted"):
        cbir.Protocol(count_query=True, queries=sample)
