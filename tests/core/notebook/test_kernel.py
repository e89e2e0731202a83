"""The example notebook and the progress bar, in a real Jupyter kernel."""

import os
import textwrap

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import cbir_core as cbir

TOUR = ROOT / "examples" / "tour.ipynb"


class RecordingClient(NotebookClient):
    """Also records the text of every display, since an update overwrites the previous one."""

    def process_message(self, msg, cell, cell_index):
        if msg["msg_type"] in ("display_data", "update_display_data"):
            cell.metadata.setdefault("displayed", []).append(msg["content"]["data"]["text/plain"])
        return super().process_message(msg, cell, cell_index)


def execute_notebook(notebook):
    RecordingClient(notebook, timeout=600).execute(env=os.environ | {"PYTHONPATH": str(ROOT)})
    return {cell.id: cell for cell in notebook.cells if cell.cell_type == "code"}


def test_the_tour_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(TOUR, 4).cells)


@pytest.mark.slow
def test_every_cell_of_the_tour_displays_its_result():
    cells = execute_notebook(nbformat.read(TOUR, 4))
    displays = {name: cell.outputs[-1].data["text/html"] for name, cell in cells.items()}
    for cell in cells.values():  # only cleared progress bars precede the result
        assert not any(any(output.data.values()) for output in cell.outputs[:-1])
    index = cbir.build_index(cbir.open_collection("sample"))
    results = index.search("Banana/1.jpg", k=11)
    mistakes = results[results.label != "Banana"]
    image_counts = {"collection": 12, "search": 12, "filter": 1 + len(mistakes.head(4)), "refine": 12}
    assert {name: displays[name].count("data:image/jpeg") for name in image_counts} == image_counts
    expected_texts = {
        "explain": f"Why the distance is {mistakes.distance.iloc[0]:.3f}",
        "region": "Region 120,110,250,330",
        "evaluate": f"<td>mAP</td><td>{cbir.evaluate(index).map:.3f}</td>",
        "compare": "B is worse than A",
        "sweep": "<td>space = rgb</td>",
        "feedback": "Cumulative recall",
    }
    for name, text in expected_texts.items():
        assert text in displays[name], name


PROGRESS_CELLS = {
    "setup": """
        import time
        from concurrent.futures import ThreadPoolExecutor
        import cbir_core as cbir
        from cbir_core.runtime import ignore_progress, notebook_progress, show_notebook_progress

        @show_notebook_progress
        def wait_for(seconds, progress=ignore_progress, error=None):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(progress, ["Waiting"] * 100, [1] * 100, [4] * 100))
            time.sleep(seconds)
            if error:
                raise error
        """,
    "fast": "wait_for(0)",
    "slow": "print('before'); wait_for(1.5)",
    "interrupted": """
        try:
            wait_for(1.5, error=KeyboardInterrupt())
        except KeyboardInterrupt:
            print("raised")
        """,
    "thread": "ThreadPoolExecutor(1).submit(wait_for, 1.5).result()",
    "explicit": "wait_for(1, progress=ignore_progress); wait_for(1, ignore_progress)",
    "library": """
        notebook_progress.DELAY_SECONDS = notebook_progress.REFRESH_SECONDS = 0.001
        photos = cbir.open_collection("sample").select_subset(range(360))  # bypasses the cache
        index = cbir.build_index(photos)
        cbir.evaluate(index)
        cbir.sweep(photos, cbir.method_grid(bins=[2, 3]))
        cbir.simulate_feedback(index);
        """,
}


@pytest.fixture(scope="module")
def progress_cells():
    cells = [new_code_cell(textwrap.dedent(code).strip(), id=name) for name, code in PROGRESS_CELLS.items()]
    return execute_notebook(new_notebook(cells=cells))


@pytest.mark.parametrize(
    ("name", "printed"), [("slow", "before\n"), ("interrupted", "raised\n"), ("thread", "")]
)
@pytest.mark.slow
def test_a_slow_call_shows_a_bar_and_clears_only_that(progress_cells, name, printed):
    cell = progress_cells[name]
    assert cell.metadata.displayed == ["Waiting: 1 of 4", ""]
    assert "".join(output.get("text") or "".join(output.data.values()) for output in cell.outputs) == printed


@pytest.mark.parametrize("name", ["fast", "explicit"])
def test_a_fast_call_or_an_explicit_callback_shows_no_bar(progress_cells, name):
    assert progress_cells[name].outputs == []


def test_the_long_calls_of_the_library_show_their_stages(progress_cells):
    stages = {text.partition(":")[0] for text in progress_cells["library"].metadata.displayed}
    assert stages >= {"Indexing", "Evaluating", "Evaluating settings", "Simulating feedback"}
