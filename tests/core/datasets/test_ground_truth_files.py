"""Reading qrels, tables, Oxford directories and runs."""

import dataclasses

import pytest
import pytrec_eval
from files import create_png_files, encode_tar, encode_zip, write_files

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import parse_ground_truth, parse_run

QRELS = "x/a.png 0 x/b%20c.png 2\nx/a.png 0 y/d.png -1\nx/a.png 0 y/e.png 0\ny/d.png 0 y/e.png 1\n"
TABLE = "query,image,grade\nx/a.png,x/b c.png,2\nx/a.png,y/d.png,-1\ny/d.png,y/e.png,1\n"
EXPECTED = {"x/a.png": {"x/b c.png": 2, "y/d.png": -1}, "y/d.png": {"y/e.png": 1}}
OXFORD = {
    "souls_1_query.txt": b"oxc1_a 1.5 2 30 20.25\r\n",
    "souls_1_good.txt": b"a\r\nb c\r\n",
    "souls_1_ok.txt": b"e",
    "souls_1_junk.txt": b"\nd\n",
}


@pytest.fixture(scope="module")
def collection():
    return cbir.open_uploads(create_png_files("x/a.png", "x/b c.png", "y/d.png", "y/e.png").items())


def parse_text(text, collection):
    return parse_ground_truth([("truth.txt", text.encode())], collection)


def list_grades(truth):
    return {
        path: {truth.image_paths[image]: grade for image, grade in judgments.T.tolist()}
        for path, judgments in zip(truth.query_paths, truth.judgments, strict=True)
    }


@pytest.mark.parametrize(
    "text",
    [
        QRELS,
        "\ufeff# comment\n\n" + QRELS.replace("\n", " \r\n").replace(" 0 x", "   Q0 x"),
        QRELS.replace(" ", "\t").replace("%20", " "),
        QRELS.replace(".png", "").replace("x/", "").replace("-1", "-2"),
        "".join(reversed(QRELS.splitlines(keepends=True))) + QRELS,
        *(f"# {comment}\n{QRELS}" for comment in ["query 0 image grade", "query, iteration, image, grade"]),
        TABLE,
        "# " + TABLE,
        "My judgments;;\n;;\n" + TABLE.replace(",", ";").replace(".png", "").replace("/", "\\"),
        TABLE.replace("query,image,grade", "query-id,corpus-id,score").replace(",", "\t"),
        TABLE.replace("b c", "b%20c").replace(",", "  "),
        ',Relevance,Image,Query,note\n0,2e+00,B C.PNG,a,"so, so"\n1,-1.0,d,a,\n2,1.0,e,d,',
    ],
)
def test_every_form_gives_the_same_judgments(text, collection):
    assert list_grades(parse_text(text, collection)) == EXPECTED


def test_without_grades_every_row_is_relevant(collection):
    for text in "query,image\na,d", ",query,image\n0,a,d", "#,query,image,fold\n1,a,d,0":
        assert list_grades(parse_text(text, collection)) == {"x/a.png": {"y/d.png": 1}}


def test_a_grade_may_be_a_boolean(collection):
    truth = parse_text("query,image,relevant\na,d,TRUE\na,e,FALSE", collection)
    assert list_grades(truth) == {"x/a.png": {"y/d.png": 1}}


@pytest.mark.parametrize("heading", ["verdict", ""])
@pytest.mark.parametrize("value", ["0", "no", "FALSE", "10", "0,0", "Junk", "not relevant"])
def test_grades_under_an_unknown_heading_are_an_error(heading, value, collection):
    with pytest.raises(cbir.CbirError, match=r"line 2: column 3 .* may hold grades"):
        parse_text(f"query;image;{heading}\na;d;{value}", collection)


def test_equal_names_in_two_directories_are_different_images(tmp_path):
    write_files(tmp_path, create_png_files("train/1.png", "train/2.png", "test/1.png"))
    train, test = (cbir.open_collection(tmp_path / name) for name in ("train", "test"))
    files = [("truth.txt", b"test/1.png 0 train/2.png 1\ntrain/1.png 0 train/2.png 1")]
    assert [topic.is_external for topic in parse_ground_truth(files, train, test).topics] == [False, True]
    with pytest.raises(cbir.CbirError, match=r"line 1: 'test/1.png' is in another .* as the queries"):
        parse_ground_truth(files, train)
    with pytest.raises(cbir.CbirError, match=r"line 2: 'test/1.png' is in another directory"):
        parse_run("other.run", b"1 Q0 train/2.png 1 2 t\n1 Q0 test/1.png 2 1 t", train)
    assert list_grades(parse_text("/old/1.png 0 /old/2.png 1", train)) == {"1.png": {"2.png": 1}}


def test_scores_that_are_equal_as_float32_tie_and_are_noted(collection):
    run = parse_run("other.run", b"a Q0 d 1 1000.00002 t\na Q0 e 2 1000.00001 t", collection)
    truth = parse_text("a 0 d 1", collection)
    result = cbir.evaluate(cbir.build_index(collection), ground_truth=truth, run=run)
    evaluator = pytrec_eval.RelevanceEvaluator({"a": {"d": 1}}, {"map"})
    assert result.map == evaluator.evaluate({"a": {"d": 1000.00002, "e": 1000.00001}})["a"]["map"] == 0.5
    assert "float32" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QRELS + "a 0 z 1", "line 5: no image of uploads is called 'z'"),
        (QRELS + "z 0 a 1", "line 5: the query 'z' is no image"),
        (QRELS + "\na 0 e", "line 6: expected the 4 fields"),
        (QRELS + "d 0 a 0.5", "line 5: the grade must be a whole number"),
        (QRELS + "d 0 a 99999", "line 5: the grade must be"),
        (QRELS + "a 0 d 1", "line 5: d has the grades -1 and 1"),
        (TABLE + "a,e,", "line 5: the grade is empty"),
        (TABLE + "a,e,1,5", "line 5: the row has more cells"),
        ("query,stars,image\na,0,d", "line 2: column 2 .* may hold grades"),
        ("query,image,score,rel\na,d,0,1", "line 1: 'score' and 'rel' could both"),
        ("a 0 b c.png 1", "line 1: .* write each space as %20"),
        ("a,d,1", "line 1: .* A table needs a header"),
        ("a 0 d 0", "no relevant image"),
        ("", "no relevant image"),
    ],
)
def test_an_invalid_file_names_the_line_and_the_cause(text, message, collection):
    with pytest.raises(cbir.CbirError, match=message):
        parse_text(text, collection)


def test_an_ambiguous_stem_names_both_images():
    with pytest.raises(cbir.CbirError, match=r"line 1: '1' could be a/1.png or b/1.png"):
        parse_text("a/1 0 1 1", cbir.open_uploads(create_png_files("a/1.png", "b/1.png").items()))


def test_an_oxford_directory_its_archives_and_its_uploads_are_equal(collection, tmp_path):
    files = {f"gt/{name}": data for name, data in OXFORD.items()} | {
        "gt/._souls_1_ok.txt": b"\xff",
        "README": b"",
    }
    write_files(tmp_path, files | {"gt.tgz": encode_tar(files, "gz"), "gt.zip": encode_zip(files)})
    truths = [cbir.load_ground_truth(tmp_path / name, collection) for name in ("gt", "gt.tgz", "gt.zip")]
    truths.append(parse_ground_truth(list(OXFORD.items()), collection))
    assert len({truth.key for truth in truths}) == 1
    assert list_grades(truths[0]) == {"x/a.png": {"x/a.png": 2, "x/b c.png": 2, "y/d.png": -1, "y/e.png": 1}}
    assert truths[0].regions == {"x/a.png": (1.5, 2, 30, 20.25)}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"souls_1_ok.txt": b"e\nz"}, "souls_1_ok.txt, line 2: no image"),
        ({"souls_1_query.txt": b"a 1 2 3"}, "souls_1_query.txt, line 1: expected STEM"),
        ({"souls_1_query.txt": b""}, "line 1: expected STEM"),
        ({"souls_1_query.txt": b"a 9 2 3 4"}, "line 1: the box needs"),
        ({"souls_1_query.txt": b"a 1 2 nan 4"}, "line 1: Invalid region"),
        ({"souls_2_good.txt": b"a"}, "no souls_2_query.txt"),
    ],
)
def test_an_invalid_oxford_file_is_named(changes, message, collection):
    with pytest.raises(cbir.CbirError, match=message):
        parse_ground_truth(list((OXFORD | changes).items()), collection)


def test_an_absent_oxford_list_is_noted(collection):
    assert "souls_1_junk.txt" in parse_ground_truth(list(OXFORD.items())[:3], collection).notes[0]


def test_oversized_ground_truth_is_refused(collection):
    limits.use(dataclasses.replace(limits.LOCAL, table_bytes=1000))
    large = {"a_good.txt": b"a\n" * 5000}
    for files in large, {"a.zip": encode_zip(large)}, {"a.tgz": encode_tar(large, "gz")}:
        with pytest.raises(cbir.LimitError):
            parse_ground_truth(list(files.items()), collection)


@pytest.mark.parametrize(
    ("source", "message"), [("holidays", "100000.jpg"), ("absent", "holidays or ukbench")]
)
def test_an_unusable_source_says_what_is_expected(source, message, collection):
    with pytest.raises(cbir.CbirError, match=message):
        cbir.load_ground_truth(source, collection)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a Q0 d 1 1 t\na Q0 z 2 0 t", "line 2: no image"),
        ("a Q0 d 1 1 t\na Q0 y/d.png 2 0 t", "line 2: y/d.png is ranked twice"),
        ("a Q0 d 1 nan t", "line 1: the score must be a number"),
        ("a 0 d 1", "line 1: expected the 6 fields"),
        ("\n", "is empty"),
    ],
)
def test_an_invalid_run_names_the_line_and_the_cause(text, message, collection):
    with pytest.raises(cbir.CbirError, match=message):
        parse_run("other.run", text.encode(), collection)
