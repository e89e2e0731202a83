"""The three ways to install, each into a separate environment."""

import json
import shutil
import subprocess
import sys
import venv

import pytest
from conftest import ROOT

from benchmarks.browser_tools import CHROMIUM, HOSTED, LOCAL, launch_chromium, open_tab, run_server
from cbir_core.datasets.loading import SAMPLE_DIRECTORY
from cbir_ui.dashboard.application import PAGES

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(not CHROMIUM or sys.platform == "win32", reason="needs Chromium and a POSIX system"),
]


def run_command(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    """The bin directory of an environment that holds requirements.txt and nothing else."""
    directory = tmp_path_factory.mktemp("environment")
    venv.create(directory, with_pip=True)
    run_command(
        directory / "bin/pip",
        "install",
        "-q",
        "--no-compile",
        "--only-binary=:all:",
        "-r",
        ROOT / "requirements.txt",
    )
    yield directory / "bin"
    shutil.rmtree(directory)


@pytest.fixture
def checkout(tmp_path):
    ignore = shutil.ignore_patterns(".venv", ".git", ".*_cache", ".hypothesis", "__pycache__")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignore)


def assert_pages_run(url, names):
    with launch_chromium() as browser:
        for name in names:
            page = open_tab(browser, f"{url}/{name}")
            assert page.get_by_test_id("stException").count() == 0, name
            assert page.get_by_test_id("stAlertContentError").count() == 0, name
            assert page.get_by_text("Grocery Store Dataset").is_visible()
            page.close()


def test_requirements_alone_run_every_page_from_a_read_only_checkout(bin_directory, checkout):
    run_command("chmod", "-R", "a-w", checkout)
    # The superuser could write there anyway, so drop that capability.
    privilege_prefix = (
        ["setpriv", "--bounding-set=-dac_override"] if run_command("id", "-u").strip() == "0" else []
    )
    before = sorted(checkout.rglob("*"))
    with run_server([*privilege_prefix, bin_directory / "python", *HOSTED[1:]], {}, checkout) as server:
        assert_pages_run(server.url, [*list(PAGES)[1:], ""])
    assert sorted(checkout.rglob("*")) == before
    run_command("chmod", "-R", "u+w", checkout)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_works_outside_the_checkout(source, bin_directory, checkout, tmp_path):
    if source == "wheel":
        run_command(bin_directory / "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, checkout)
        (target,) = tmp_path.glob("*.whl")
    else:
        for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@localhost commit -qm all"):
            run_command("git", *command.split(), cwd=checkout)
        target = f"git+{checkout.as_uri()}"
    run_command(bin_directory / "pip", "install", "-q", target)
    shutil.rmtree(checkout)
    image = shutil.copy(SAMPLE_DIRECTORY / "Lemon/2.jpg", tmp_path / "mine.jpg")
    output = json.loads(run_command(bin_directory / "cbir", "query", "sample", image, "--json", cwd=tmp_path))
    assert [result["label"] for result in output["results"][:3]] == ["Lemon"] * 3
    with run_server([bin_directory / "cbir", *LOCAL[3:]], {}, tmp_path) as server:
        assert_pages_run(server.url, ["walkthrough", ""])
    run_command(bin_directory / "pip", "uninstall", "-qy", "cbir-lab")
