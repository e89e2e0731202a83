"""Approximate search in the sidebar, and its recall on the Evaluation page."""

from dashboard import check_app, find_widget, get_parameter, open_page, read_charts, run_shown_command


def test_the_sidebar_sets_search_and_effort():
    app = open_page("?rerank=diffusion")
    check_app(find_widget(app, "selectbox", "search").set_value("approximate").run())
    check_app(find_widget(app, "select_slider", "effort").set_value(4).run())
    check_app(find_widget(app, "selectbox", "rerank").set_value("none").run())
    assert (get_parameter(app, "search"), get_parameter(app, "effort")) == ("approximate", "4")
    check_app(find_widget(app, "selectbox", "search").set_value("exact").run())
    assert (get_parameter(app, "search"), get_parameter(app, "effort")) == (None, None)


def test_the_recall_tab_agrees_with_its_command():
    app = open_page("evaluation?view=approximate&search=approximate&effort=2&k=5")
    (chart,) = read_charts(app)
    *points, exact = run_shown_command(app)["points"]
    assert [point["recall"] for point in points] == chart["data"][0]["y"]
    assert (exact["search"], exact["recall"]) == ("exact", 1)
