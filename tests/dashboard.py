"""Running pages under AppTest."""

import json
import shlex
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qs, urlsplit

from click.testing import CliRunner
from plotly.graph_objects import Figure
from streamlit.testing.v1 import AppTest

from cbir_ui import cli
from cbir_ui.dashboard.state import query_params

APP = Path(__file__).parent.parent / "app.py"


def open_page(address=""):
    """Open a link such as "evaluation?k=5". Every figure on the page must be valid Plotly."""
    parts = urlsplit(address)
    app = AppTest.from_file(APP, default_timeout=180)
    if page := parts.path.strip("/"):
        app.switch_page(f"pages/{page}.py")
    app.query_params.update(parse_qs(parts.query))
    return check_app(app.run())


def check_app(app):
    assert not app.exception, [*app.exception[0].stack_trace, app.exception[0].value]
    for spec in read_charts(app):
        Figure({"data": spec["data"], "layout": spec["layout"] | {"template": None}})
    return app


def read_charts(app):
    return [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]


def read_galleries(app):
    return [
        json.loads(item.proto.bytes)["cards"]
        for item in app.get("bidi_component")
        if item.proto.component_name == "cbir_gallery"
    ]


def read_map(app):
    """Return the header and the arrays of the map's payload, or None if the page has no map."""
    for item in app.get("bidi_component"):
        if item.proto.component_name == "cbir_picture_map":
            header_end = 4 + int.from_bytes(item.proto.bytes[:4], "little")
            return json.loads(item.proto.bytes[4:header_end]), item.proto.bytes[header_end:]
    return None


def click_button(app, label):
    """Click a button. Whatever it writes into the link must be an option of the page."""
    with mock.patch.object(query_params, "ignore_value", wraps=query_params.ignore_value) as ignore:
        next(button for button in app.button if button.label.startswith(label)).click().run()
    assert "no such option" not in str(ignore.call_args_list)
    return check_app(app)


def read_page_text(app):
    """All the page's text."""
    kinds = (
        "markdown",
        "caption",
        "text",
        "info",
        "warning",
        "error",
        "success",
        "subheader",
        "header",
        "code",
    )
    texts = [str(element.value) for kind in kinds for element in app.get(kind)]
    return "\n".join([*texts, *(element.proto.body for element in app.get("html"))])


def get_parameter(app, name):
    value = app.session_state["session"].parameters.get(name)
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def find_widget(app, kind, name):
    return getattr(app, kind)(app.session_state["session"].get_widget_key(name))


def upload_files(app, label, files):
    uploader = next(entry for entry in app.file_uploader if entry.label.startswith(label))
    values = [(name, data, "application/octet-stream") for name, data in files.items()]
    return check_app(uploader.set_value(values if uploader.proto.multiple_files else values[0]).run())


def switch_page(app, page, **changes):
    """Follow a navigation link, which keeps the session and its uploads."""
    session = app.session_state["session"]
    shared = ("collection", "labels", "ground-truth", "query-set")
    parameters = {name: values for name, values in session.parameters.items() if name in shared}
    session.destination = page, parameters | changes
    session.page = ""
    return check_app(app.switch_page(f"pages/{page}.py").run())


def run_shown_command(app):
    result = CliRunner().invoke(cli.app, [*shlex.split(app.code[-1].value)[1:], "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def read_download(app, label):
    """Rerun the page, and build the file of the first download button whose label starts with `label`."""
    with mock.patch("streamlit.download_button") as button:
        check_app(app.run())
    return next(call.args[1] for call in button.call_args_list if call.args[0].startswith(label))()
