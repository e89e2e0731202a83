"""run.py, without installing anything."""

import subprocess
import sys
import venv

import pytest

import run


@pytest.fixture
def environment(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "PYTHON", tmp_path / ".venv" / run.PYTHON.relative_to(run.ENVIRONMENT))
    monkeypatch.setattr(run, "ENVIRONMENT", tmp_path / ".venv")
    return tmp_path / ".venv"


def test_an_old_python_gets_a_message(monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 14, 0))
    with pytest.raises(SystemExit, match=r"needs Python 3\.15 or later"):
        run.main()


@pytest.mark.slow
def test_an_environment_of_another_python_is_rebuilt(environment, monkeypatch):
    venv.create(environment, with_pip=True)
    (environment / "stale.txt").touch()
    assert run.is_environment_usable()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "base_prefix", "/another/python")
        assert not run.is_environment_usable()
    run.create_environment()
    assert run.is_environment_usable()
    assert not (environment / "stale.txt").exists()


def test_a_directory_that_is_no_environment_is_not_deleted(environment):
    environment.mkdir()
    (environment / "notes.txt").touch()
    with pytest.raises(SystemExit, match="not a virtual environment"):
        run.create_environment()
    assert (environment / "notes.txt").exists()


@pytest.mark.parametrize(
    ("pip_output", "expected"),
    [
        ("ERROR: No matching distribution found for numba~=0.68.1", "numba~=0.68.1 has no wheel.*Intel Macs"),
        (
            "WARNING: Retrying (Retry(total=0\nERROR: No matching distribution found for numba",
            "Check the network",
        ),
    ],
)
def test_only_wheels_are_installed_and_a_failure_names_its_cause(
    environment, monkeypatch, pip_output, expected
):
    def run_pip(command, **kwargs):
        assert "--only-binary=:all:" in command
        return subprocess.CompletedProcess(command, 1, stderr=pip_output)

    monkeypatch.setattr(subprocess, "run", run_pip)
    monkeypatch.setattr(run.platform, "system", lambda: "Darwin")
    monkeypatch.setattr(run.platform, "machine", lambda: "x86_64")
    with pytest.raises(SystemExit, match=expected):
        run.install_project()


@pytest.mark.parametrize(
    ("arguments", "expected_extras", "expected_arguments"),
    [
        (["photos"], [""], ["app", "photos"]),
        (["--neural", "photos"], ["", "[neural]"], ["app", "photos"]),
        (["test", "--neural", "-q"], ["[test]", "[neural]"], ["loadgroup", "-q"]),
    ],
)
def test_the_neural_extra_is_installed_once_and_only_on_request(
    environment, monkeypatch, arguments, expected_extras, expected_arguments
):
    extras, commands = [], []

    def run_pip(command, **kwargs):
        extras.append(command[-1].removeprefix(str(run.ROOT)))
        return subprocess.CompletedProcess(command, 0)

    environment.mkdir()
    monkeypatch.setattr(run, "is_environment_usable", lambda: True)
    monkeypatch.setattr(subprocess, "run", run_pip)
    monkeypatch.setattr(subprocess, "call", lambda command, **kwargs: commands.append(command))
    monkeypatch.setattr(run.os, "execv", lambda program, command: commands.append(command))
    monkeypatch.setattr(sys, "argv", ["run.py", *arguments])
    run.main()
    run.main()
    assert extras == expected_extras
    assert [command[-2:] for command in commands] == [expected_arguments] * 2
