"""The manual's examples run, page by page in a temporary directory, and its links resolve."""

import re
import shlex
import shutil
import sys

import pytest
from conftest import ROOT

from benchmarks.__main__ import GROUPS, UNLISTED_GROUPS
from cbir_core import limits
from cbir_core.datasets.loading import SAMPLE_DIRECTORY
from cbir_ui import cli

PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/**/*.md"))]
STUDY_PAGE = ROOT / "docs/study.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

BLOCK = re.compile(r"(?P<lead>[^\n]*)\n+```(?P<language>python|sh|toml|csv)\n(?P<code>.*?)^```", re.S | re.M)
# The server, WANG (which `reproduce` takes by default), a cluster, a pretrained model, or a placeholder.
NOT_RUNNABLE = re.compile(r"cbir app|\bwang\b|cbir reproduce(?! sample)|dask|dinov2|^cbir .* [A-Z_]{4,}\b")


def run_command(line, monkeypatch):
    monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
    with pytest.raises(SystemExit) as raised:
        cli.main()
    assert raised.value.code == 0, line


@pytest.mark.parametrize("page", [page for page in PAGES if page != STUDY_PAGE], ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(SAMPLE_DIRECTORY, tmp_path / "photos")
    shutil.copy(SAMPLE_DIRECTORY / "Tomato" / "1.jpg", tmp_path / "holiday.jpg")
    run_count = run_examples(page, tmp_path, monkeypatch)
    assert run_count or page.stem not in ("own-method", "library", "command-line", "collections")


@pytest.mark.slow
def test_the_study_leads_from_an_empty_directory_to_a_figure(tmp_path, monkeypatch):
    run_examples(STUDY_PAGE, tmp_path, monkeypatch)
    assert (tmp_path / "results/groceries_eleven-point.pdf").read_bytes().startswith(b"%PDF")
    assert "Vivid hues" in (tmp_path / "results/results.tex").read_text("utf-8")


def run_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    namespace, run_count = {}, 0
    for lead, language, code in BLOCK.findall(page.read_text("utf-8")):
        if lead == "<!-- not run -->":
            continue
        if language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("cbir ") and not NOT_RUNNABLE.search(line):
                    run_command(line, monkeypatch)
                    run_count += 1
        elif file := re.search(r"Save this as `(.+?)`", lead):
            (tmp_path / file[1]).write_text(code, "utf-8")
        elif language == "python" and not NOT_RUNNABLE.search(code):
            exec(compile(code, page.name, "exec"), namespace)
            run_count += 1
    return run_count


def read_prose(page):
    return re.sub(r"(?sm)^```.*?^```", "", page.read_text("utf-8"))


@each_page
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", read_prose(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read_prose(file))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_documented_limits_match_the_code():
    rows = re.findall(
        r"`(\w+)` \| ([\d,]+) ?(\w*) \| ([\d,]+) ?(\w*) \|", read_prose(ROOT / "docs/collections.md")
    )
    assert {row[0] for row in rows} == set(vars(limits.LOCAL)) - {"workers"}
    for name, *stated in rows:
        for actual_limits, number, unit in [(limits.LOCAL, *stated[:2]), (limits.HOSTED, *stated[2:])]:
            assert getattr(actual_limits, name) == int(number.replace(",", "")) * getattr(limits, unit, 1), (
                name
            )


def test_the_benchmark_groups_have_their_tables():
    page = (ROOT / "docs/performance.md").read_text("utf-8")
    assert tuple(re.findall(r"<!-- (\w+) -->\n### .*\n\n\| Job", page)) == tuple(
        group for group in GROUPS if group not in UNLISTED_GROUPS
    )
