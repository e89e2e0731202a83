"""A small study on disk, for the tests of experiment files."""

import shutil

import pytest

from cbir_core.datasets import SAMPLE_DIRECTORY

CATEGORIES = ("Banana", "Lemon", "Tomato")
PLUGIN = """
import os
from pathlib import Path

import numpy as np
import cbir_core as cbir


@cbir.register
def means(image, power: int = 1):
    with open(Path(os.environ["STUDY_DIRECTORY"]) / "calls.log", "a") as log:
        log.write(f"{power}\\n")
    return (image.mean(axis=(0, 1)) / 255) ** power


@cbir.register_distance
def cubic(queries, candidates):
    return (np.abs(queries[:, np.newaxis] - candidates) ** 3).sum(axis=2)
"""
EXPERIMENT = """plugins = ["mine.py"]
measures = ["precision@3", "map"]
baseline = "Default"

[collections]
Fruit = "fruit"
Judged = { path = "fruit", ground_truth = "judged.csv" }

[methods]
Default = "default"
Ours = "means distance=cubic"
"""
JUDGMENTS = "query,image,grade\nLemon/1.jpg,Lemon/2.jpg,2\nTomato/1.jpg,Banana/3.jpg,1\n"


@pytest.fixture
def experiment_file(tmp_path, monkeypatch):
    """study/paper.toml, beside 18 images, a ground truth and a plug-in that logs its calls."""
    directory = tmp_path / "study"
    for category in CATEGORIES:
        (directory / "fruit" / category).mkdir(parents=True)
        for number in range(1, 7):
            shutil.copy(SAMPLE_DIRECTORY / category / f"{number}.jpg", directory / "fruit" / category)
    for name, text in {"mine.py": PLUGIN, "judged.csv": JUDGMENTS, "paper.toml": EXPERIMENT}.items():
        (directory / name).write_text(text, "utf-8")
    monkeypatch.setenv("STUDY_DIRECTORY", str(directory))
    return directory / "paper.toml"


def replace_text(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new), "utf-8")


def pop_call_count(experiment_file):
    """Return the number of calls of the plug-in's descriptor since the last call of this function."""
    log = experiment_file.with_name("calls.log")
    call_count = len(log.read_text().split()) if log.exists() else 0
    log.unlink(missing_ok=True)
    return call_count
