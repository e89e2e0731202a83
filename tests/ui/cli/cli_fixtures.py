"""Fixtures that run `cbir`. A second conftest.py would shadow the one that tests import ROOT from."""

import json
import shlex
import sys

import pytest

from cbir_ui import cli


@pytest.fixture
def run_command(capsys, monkeypatch, tmp_path):
    """Run a command line in `tmp_path`, check its exit code and return the captured output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run_command(line, exit_code=0):
        monkeypatch.setattr(sys, "argv", ["cbir", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        captured = capsys.readouterr()
        assert exit_info.value.code == exit_code, captured.err
        return captured

    return run_command


@pytest.fixture
def run_json(run_command):
    return lambda line: json.loads(run_command(f"{line} --json").out)
