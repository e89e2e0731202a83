import re

import numpy as np
import pytest
from course import answer_question, evaluate_shown_code
from dashboard import check_app, click_button, find_widget, get_parameter, open_page, read_page_text
from PIL import Image

import cbir_core as cbir
from cbir_core.experiments.robustness import rank_original
from cbir_core.imaging.color_spaces import quantize_colors
from cbir_core.imaging.decoding import load_working_image
from cbir_core.imaging.distortions import DISTORTIONS
from cbir_core.imaging.working_image import WorkingImage
from cbir_core.methods.parsing import parse_method
from cbir_ui.dashboard.walkthrough.color.color_steps import compute_channel_deviations
from cbir_ui.dashboard.walkthrough.color.matching_steps import parse_matrix
from cbir_ui.dashboard.walkthrough.questions import build_maximum_question
from cbir_ui.figures.bin_colors import format_bin_name, get_joint_colors


@pytest.mark.parametrize(
    ("step", "shown"),
    [
        (1, lambda pixel: str(tuple(pixel.tolist()))),
        (2, lambda channels: ", ".join(f"{value:.2f}" for value in channels)),
        (3, lambda used: f"It uses {used} of"),
        (4, lambda share: f"= {share:.3f}"),
        (5, lambda count: f"= {count:,}".replace(",", "{,}")),
        (6, lambda bands: f"/ 2 = {bands[2]:g}"),
        (7, lambda distance: f"= {distance:.3f}"),
        (8, lambda match: f"MSHP gives {match[1]:.2f}"),
        (9, lambda precision: f"{{10}} = {precision:.3f}"),
        (10, lambda found: f"MSHP}}}} = {found.distance[0]:.3f}"),
        pytest.param(11, lambda scores: f"= {scores.iloc[-1]:.3f}", marks=pytest.mark.slow),
    ],
)
def test_each_steps_code_gives_the_number_on_the_page(step, shown):
    app = open_page(f"walkthrough?step={step}&image=Apple/2.jpg&space=ycbcr&bins=6")
    answer_question(app)
    assert shown(evaluate_shown_code(app)) in read_page_text(app)


@pytest.mark.parametrize(
    "method",
    ["descriptor=bin-sums&space=gray&bins=256", "descriptor=layout", "descriptor=wavelet&grid=4&bins=1"],
)
@pytest.mark.slow
def test_every_step_takes_any_method(method):
    for step in range(1, 11):
        app = open_page(f"walkthrough?step={step}&source=images&{method}")
        assert not app.error
        assert app.code


def test_a_steps_control_changes_the_shared_method():
    app = open_page("walkthrough?step=3")
    check_app(find_widget(app, "slider", "step-bins:1").set_value(2).run())
    assert get_parameter(app, "bins") == "8x2x8"
    assert "= 128" in read_page_text(app)


def test_shuffling_leaves_the_histogram_as_it_was():
    plain, shuffled = open_page("walkthrough?step=4"), open_page("walkthrough?step=4&shuffle=yes")
    before, after = (
        re.findall(r'title="(H\d S\d V\d: [\d.]+%)"', read_page_text(app)) for app in (plain, shuffled)
    )
    assert before == after
    assert len(before) > 10
    assert "Shuffled" in read_page_text(shuffled)


def test_matching_opens_on_figure_2():
    app = open_page("walkthrough?step=8&picks=4")
    assert [metric.value for metric in app.metric] == ["34.34", "12.44"]
    assert "d_{2,1} + d_{1,2} + d_{3,4} + d_{4,3}" in read_page_text(app)
    assert "In fact: No" in answer_question(app)


@pytest.mark.parametrize("text", ["1 2.5\n3 4", "1,2.5;3,4", "[[1, 2.5], [3, 4]]", "1\t2.5\r\n\r\n3\t4\r\n"])
def test_a_matrix_reads_as_people_type_it(text):
    assert parse_matrix(text).tolist() == [[1, 2.5], [3, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n3", "as many"),
        ("1 2", "square"),
        ("1,5 2,5\n3,5 4,5", "comma"),
        ("nan", "finite"),
        ("a", "numbers"),
    ],
)
def test_a_bad_matrix_is_named(text, cause):
    app = open_page("walkthrough?step=8&source=typed")
    assert cause in check_app(app.text_area[0].input(text).run()).error[0].value


@pytest.mark.parametrize("space", ["hsv", "rgb", "yiq", "ycbcr"])
def test_a_bins_colour_falls_in_that_bin(space):
    colors = get_joint_colors(space, (4, 4, 4))
    unclipped = ((colors > 0) & (colors < 255)).all(axis=1)
    codes = quantize_colors(colors.T.copy()[:, np.newaxis], space, (4, 4, 4))[0]
    assert unclipped.sum() >= 8
    assert codes[unclipped].tolist() == np.flatnonzero(unclipped).tolist()


def test_bins_are_named_from_one():
    assert format_bin_name(cbir.Part(bins=(8, 4, 2)), (2 * 4 + 0) * 2 + 1) == "H3 S1 V2"
    assert format_bin_name(cbir.Part("bin-sums", space="rgb"), 16) == "G1"


@pytest.mark.parametrize("change", ["turn", "flip"])
def test_mshp_ignores_turns_and_flips_but_aligned_blocks_do_not(sample, change):
    original = load_working_image(sample.read("Carrot/1.jpg"))
    changed = DISTORTIONS[change].apply(original)
    for own in (cbir.build_index(sample).positions["Carrot/1.jpg"], -1):
        assert rank_original(cbir.build_index(sample), original, changed, own) == (1, 0)
        assert (
            rank_original(cbir.build_index(sample, cbir.Method(matching="aligned")), original, changed, own)[
                1
            ]
            > 0.5
        )


def test_hue_deviates_along_the_shorter_arc():
    pixels = np.zeros((256, 256, 3), np.uint8)
    pixels[:128], pixels[128:] = (255, 51, 0), (102, 0, 20)  # hues of +12 and about -12 degrees
    deviations = compute_channel_deviations(WorkingImage(Image.fromarray(pixels)), "hsv")
    assert deviations == pytest.approx({"H": 12 / 360, "S": 0, "V": 0.3}, abs=0.004)


def test_answers_that_tie_as_printed_are_all_right():
    question = build_maximum_question("?", {"H": 0.1, "S": 0.188, "V": 0.194}, ".2f", "{}")
    assert (question.answers, question.reason) == (["S", "V"], "H 0.10; S 0.19; V 0.19")


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ("0.004 0.009;0.009 0.004", "D = 0.004 + 0.004 = 0.008"),
        ("1 1.1261;1.1261 1.2523", "MSHP gives 2.2523, and the best pairing 2.2522"),
    ],
)
def test_an_entered_matrix_keeps_its_digits(matrix, expected):
    app = open_page(f"walkthrough?step=8&source=typed&picks=2&matrix={matrix.replace(';', '%3B')}")
    answer_question(app)
    assert expected in read_page_text(app)


def test_step_8_starts_before_the_first_pick():
    assert click_button(open_page("walkthrough?step=7"), "Next").slider("picks").value == 0


def test_the_vote_of_step_9_shows_that_recall_costs_precision():
    assert "Right: It falls" in answer_question(open_page("walkthrough?step=9"))


@pytest.mark.parametrize(
    "method", ["bin-sums space=ycbcr distance=bray-curtis", "color grid=1", "color matching=aligned", "lbp"]
)
def test_steps_show_the_selected_methods_numbers(method, sample):
    method = parse_method(method)
    index = cbir.build_index(sample, method)
    options = "&".join(map("=".join, method.format_options().items()))
    explanation = index.explain("Lemon/2.jpg", index.search("Lemon/2.jpg").path[0])
    app = open_page(f"walkthrough?step=7&{options}")
    assert f"= {explanation.matrix[explanation.pairs[0]]:.3f}" in read_page_text(app)
    assert not app.info
    app = open_page(f"walkthrough?step=8&source=images&{options}")
    if len(explanation.matrix) == 1:
        assert "stands in for your method" in app.info[0].value
    else:
        assert f"{explanation.total:.3f}" in [metric.value for metric in app.metric]
    app = open_page(f"walkthrough?step=10&change=blur&{options}")
    blurred = DISTORTIONS["blur"].apply(load_working_image(sample.read("Lemon/2.jpg")))
    assert f"= {index.explain(blurred, 'Lemon/2.jpg').total:.3f}" in read_page_text(app)


@pytest.mark.parametrize("step", [2, 3, 4, 5, 6, 7])
def test_a_step_names_what_stands_in_for_a_fusion(step):
    assert (
        "stands in for your method" in open_page(f"walkthrough?step={step}&part=lbp&part=color").info[0].value
    )


@pytest.mark.parametrize("options", ["descriptor=lbp", "part=lbp&part=color", "preset=paper-bin-sums"])
def test_a_steps_control_never_discards_the_method(options):
    app = open_page(f"walkthrough?step=3&{options}")
    command = open_page(f"?{options}").code[-1].value
    check_app(find_widget(app, "slider", "step-bins:1").set_value(2).run())
    assert "= 128" in read_page_text(app)
    assert check_app(app.switch_page("pages/query.py").run()).code[-1].value == command


def test_a_steps_control_keeps_the_reranker():
    app = open_page("walkthrough?step=2&rerank=diffusion")
    check_app(find_widget(app, "button_group", "step-space").set_value("rgb").run())
    assert (get_parameter(app, "space"), get_parameter(app, "rerank")) == ("rgb", "diffusion")


def test_a_steps_control_keeps_the_approximate_search():
    app = open_page("walkthrough?step=2&search=approximate")
    check_app(find_widget(app, "button_group", "step-space").set_value("rgb").run())
    assert (get_parameter(app, "space"), get_parameter(app, "search")) == ("rgb", "approximate")


def test_step_3_says_why_red_is_drawn_green_with_two_hue_bins():
    red, green, blue = get_joint_colors("hsv", (2, 2, 2))[3]  # H1 S2 V2, the bin of pure red
    assert green > red > blue
    assert "red is drawn at its middle, 90°, which is green" in read_page_text(
        open_page("walkthrough?step=3&bins=2")
    )
