"""Text queries, alone and with an image; their patches; and category names as queries."""

import numpy as np
import pytest
from files import create_png_files, write_files
from PIL import Image
from scipy import spatial, stats
from text_descriptor import COLORS

import cbir_core as cbir
from cbir_core import trec
from cbir_core.evaluation import format_prompt

pytest_plugins = ["text_descriptor"]


def test_distances_are_cosine_distances(text_index):
    expected = {path: spatial.distance.cosine((1, 0, 0, 20), (*color, 0)) for path, color in COLORS.items()}
    results = text_index.search(text=" a  red\nbus ")
    assert dict(zip(results.path, results.distance, strict=True)) == pytest.approx(expected)
    assert list(results.path[:3]) == ["001.Red/pure.png", "001.Red/warm.png", "001.Red/cold.png"]
    assert text_index.explain(result=results.path[1], text="red").total == pytest.approx(results.distance[1])


def test_an_image_and_words_rank_by_the_sum_of_standard_scores(text_index):
    image = "001.Red/pure.png"
    similarities = 1 - spatial.distance.cdist(
        [(1, 0, 0, 0), (0, 0, 1, 20)], [(*color, 0) for color in COLORS.values()], "cosine"
    )
    order = np.argsort(-stats.zscore(similarities, axis=1).sum(axis=0))
    results = text_index.search(image, text="blue")
    assert list(results.path) == [path for path in np.array([*COLORS])[order] if path != image]
    assert results.path[0] == "001.Red/cold.png"
    assert results.path[0] not in (text_index.search(image).path[0], text_index.search(text="blue").path[0])


def test_feedback_uses_the_text_and_the_judgments(text_index):
    assert text_index.search(text="blue", wrong="001.Red/warm.png").path[0] == "DeepBlue/pure.png"
    results = text_index.search(text="red", right="001.Red/cold.png", wrong="dark_green/warm.png")
    assert results.path[0] == "001.Red/pure.png" and len(results) == len(COLORS) - 2


@pytest.mark.parametrize("method", ["channels > diffusion", "channels + channels weight=2"])
def test_diffusion_and_fusion_answer_text(text_index, method):
    index = cbir.build_index(text_index.collection, cbir.parse_method(method))
    assert index.search(text="red", k=2).label.tolist() == ["001.Red"] * 2


@pytest.mark.parametrize(
    ("method", "text", "message"),
    [
        ("channels", " \n", "text is empty"),
        ("channels", 5, "must be a string"),
        ("channels", "x" * 1001, "maximum is 1,000"),
        ("channels whiten=yes", "red", "whitening"),
        ("channels distance=manhattan", "red", "distance=cosine"),
        ("channels + color", "red", "color has no text encoder"),
    ],
)
def test_invalid_text_queries_are_rejected(text_index, method, text, message):
    with pytest.raises(cbir.SettingError, match=message):
        cbir.build_index(text_index.collection, cbir.parse_method(method)).search(text=text)


def test_patches_follow_the_region_and_the_text(text_index):
    image, result = Image.new("RGB", (40, 20), "blue"), "001.Red/warm.png"
    image.paste("red", (20, 0, 40, 20))
    query_map, _ = text_index.explain_patches(result, image)
    assert query_map.values[0] == pytest.approx([0, 200], abs=3)
    query_map, result_map = text_index.explain_patches(result, image, region=(25, 0, 40, 20), text="green")
    assert query_map.values == pytest.approx(200) and result_map.values == pytest.approx(100)
    assert text_index.explain_patches(result, text="green")[0] is None
    assert cbir.build_index(text_index.collection).explain_patches(result, image) is None
    for arguments, message in ((result,), "needs a text"), (("missing.png", image), "not in the collection"):
        with pytest.raises(cbir.CbirError, match=message):
            text_index.explain_patches(*arguments)


@pytest.mark.parametrize(
    ("category", "words"),
    [
        ("golden_retriever", "golden retriever"),
        ("001.Black_footed_Albatross", "black footed albatross"),
        ("n02099601-golden_retriever", "golden retriever"),
        ("AnnualCrop", "annual crop"),
        ("3-wheeler", "3-wheeler"),
        ("Boeing 747", "boeing 747"),
        ("007", "007"),
    ],
)
def test_category_names_read_as_words(category, words):
    assert format_prompt(category) == f"a photo of {words}."


def test_category_names_are_evaluated_as_queries(text_index, tmp_path):
    """The misfiled green image is second for "dark green"; the cold red one is second for "deep blue"."""
    run = cbir.evaluate(text_index, k=2, text_queries=True)
    expected = {"001.Red": 1, "dark_green": 0.5, "DeepBlue": 0.5}
    assert dict(zip(run.queries, run.scores["precision"], strict=True)) == expected
    protocol = cbir.Protocol(text_queries=True)
    assert cbir.sweep(text_index.collection, [text_index.method], 2, protocol)[0].overall == run.overall
    (tmp_path / "text.run").write_text("".join(trec.generate_run_lines(text_index, protocol)))
    external = cbir.load_run(tmp_path / "text.run", text_index.collection)
    assert cbir.sweep(text_index.collection, [external], 2, protocol)[0].overall == run.overall


def test_an_experiment_file_takes_text_queries(text_index, tmp_path):
    file = tmp_path / "paper.toml"
    header = 'measures = ["precision@2"]\ntext_queries = true\n[collections]\nColors = "colors"\n[methods]\n'
    file.write_text(f'{header}Ours = "channels"\n')
    assert cbir.run_experiment(file).get_evaluations("Colors")["Ours"].overall[
        "precision@2"
    ] == pytest.approx(2 / 3)
    file.write_text(f'{header}Ours = "lbp"\n')
    with pytest.raises(cbir.CbirError, match=r"methods\.Ours.*no text encoder"):
        cbir.run_experiment(file)


@pytest.mark.parametrize("option", [{"count_query": True}, {"per_category": 2}, {"queries": ["a.png"]}])
def test_text_queries_exclude_options_for_images(option):
    with pytest.raises(cbir.SettingError, match="does not apply with text_queries"):
        cbir.Protocol(text_queries=True, **option)


def test_a_transformers_model_answers_and_explains_text(tiny_siglip, tmp_path):
    write_files(tmp_path, create_png_files("bus/1.png", "bus/2.png", "horse/3.png"))
    index = cbir.build_index(cbir.open_collection(tmp_path), cbir.Method("siglip", model=tiny_siglip))
    bus, horse = (index.list_results(text=text) for text in ("a bus", "a horse"))
    assert len(bus) == 3 and bus != horse
    assert index.explain_patches(bus[0].path, text="a bus")[1].values.shape == (4, 4)
    assert cbir.evaluate(index, text_queries=True).queries == ["bus", "horse"]
