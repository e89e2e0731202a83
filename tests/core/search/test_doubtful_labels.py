"""Planted wrong labels are found, and category sizes, extra labels and file names don't bias the vote."""

import csv
import io
import random
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import cbir_core as cbir
from cbir_core.errors import UnlabeledError
from cbir_core.imaging import encode_image
from cbir_core.report import build_doubtful_labels_report
from cbir_core.search import compute_projection


def relabel_collection(collection, labels):
    stream = io.StringIO()
    csv.writer(stream).writerows([("path", "label"), *labels.items()])
    return collection.with_labels("labels.csv", stream.getvalue().encode())


def build_color_index(**labels_by_color):
    """One image per label, mostly of the keyword's colour, at `COLOR-N.png`. "" leaves it unlabelled."""
    files, labels = [], {}
    for color, color_labels in labels_by_color.items():
        for number, label in enumerate(color_labels):
            image = Image.new("RGB", (256, 256), color)
            image.paste("gray", (0, 0, number + 1, 256))
            files.append((f"{color}-{number}.png", encode_image(image, lossless=True)))
            labels |= {files[-1][0]: label} if label else {}
    collection = cbir.open_uploads(files)
    return cbir.build_index(relabel_collection(collection, labels) if labels else collection)


def find_suggestions(**labels_by_color):
    entries = cbir.find_doubtful_labels(build_color_index(**labels_by_color))
    return {entry.path: entry.suggested_label for entry in entries}


def plant_wrong_labels(collection, count):
    """Return the relabelled collection, and the true label of each changed path."""
    rng, labels = random.Random(0), dict(zip(collection.paths, collection.labels, strict=True))
    true_labels = {path: labels[path] for path in rng.sample(collection.paths, count)}
    for path, label in true_labels.items():
        labels[path] = rng.choice([name for name in collection.categories if name != label])
    return relabel_collection(collection, labels), true_labels


def test_a_wrong_label_comes_with_its_vote_and_neighbors():
    index = build_color_index(red=["Blue"] + ["Red"] * 15, blue=["Blue"] * 15)
    (entry,) = cbir.find_doubtful_labels(index)
    assert entry[:4] == ("red-0.png", "Blue", "Red", 12) and 0.9 < entry.doubt < 1
    assert list(entry.neighbors) == index.search("red-0.png", 12).path.tolist()


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_a_small_category_is_not_outvoted_by_a_large_one(size):
    assert find_suggestions(red=["Red"] * 30, blue=["Blue"] * size) == {}


def test_a_small_category_can_be_suggested_and_can_be_doubted():
    assert find_suggestions(red=["Red"] * 30, blue=["Red"] + ["Blue"] * 3) == {"blue-0.png": "Blue"}
    assert find_suggestions(red=["Blue"] + ["Red"] * 30, blue=["Blue"] * 3) == {"red-0.png": "Red"}


def test_any_shared_label_supports_an_image():
    red_labels = ["Blue;Green", "Blue;Red", "Warm"] + ["Red;Warm"] * 20
    assert find_suggestions(red=red_labels, blue=["Blue"] * 15).keys() == {"red-0.png"}


def test_unlabeled_images_abstain():
    assert find_suggestions(red=["Blue"] + ["", "", "Red"] * 8, blue=["Blue"] * 15) == {"red-0.png": "Red"}


def test_file_names_and_order_do_not_change_the_result(sample):
    paths = random.Random(0).sample(sample.paths, len(sample))
    originals = {f"{number}.jpg": path for number, path in enumerate(paths)}
    renamed = cbir.open_uploads([(name, sample.read(path)) for name, path in originals.items()])
    renamed = relabel_collection(
        renamed, {name: sample.get_labels(path)[0] for name, path in originals.items()}
    )
    restored = [
        entry._replace(path=originals[entry.path], neighbors=tuple(map(originals.get, entry.neighbors)))
        for entry in cbir.find_doubtful_labels(cbir.build_index(renamed))
    ]
    assert restored and restored == cbir.find_doubtful_labels(cbir.build_index(sample))


def test_the_neighbors_of_the_projection_spare_a_second_pass(sample):
    index = cbir.build_index(sample)
    expected, neighbors = cbir.find_doubtful_labels(index), compute_projection(index).neighbors
    with mock.patch.object(index, "find_neighbors", side_effect=AssertionError):
        assert cbir.find_doubtful_labels(index, neighbors=neighbors) == expected


def test_invalid_arguments_are_named(sample):
    with pytest.raises(UnlabeledError, match="no labels"):
        find_suggestions(red=["", ""])
    with pytest.raises(cbir.SettingError, match="build_index, got Collection"):
        cbir.find_doubtful_labels(sample)
    for neighbors in np.zeros((3, 12), int), np.zeros((360, 12)), np.full((360, 12), 360), [[1]]:
        with pytest.raises(cbir.SettingError, match="360 rows"):
            cbir.find_doubtful_labels(cbir.build_index(sample), neighbors=neighbors)


def test_the_csv_keeps_a_label_from_being_a_formula():
    index = build_color_index(red=["Blue"] + ["=1+1"] * 5, blue=["Blue"] * 5)
    report = build_doubtful_labels_report(index, cbir.find_doubtful_labels(index))
    (row,) = csv.DictReader(report.to_csv().splitlines())
    assert list(row.values())[:5] == ["red-0.png", "Blue", "'=1+1", "5", "5"]


def test_planted_labels_lead_the_list_of_the_sample(sample):
    collection, true_labels = plant_wrong_labels(sample, 20)
    entries = cbir.find_doubtful_labels(cbir.build_index(collection))
    assert sum(true_labels.get(entry.path) == entry.suggested_label for entry in entries[:10]) >= 7


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "min_found_count"), [("default", 35), ("best", 45)])
def test_planted_labels_are_found_in_wang(wang_images, preset, min_found_count):
    method = cbir.parse_method(preset)
    collection, true_labels = plant_wrong_labels(wang_images, 50)
    entries = cbir.find_doubtful_labels(cbir.build_index(collection, method))
    found = [entry for entry in entries if entry.path in true_labels]
    original_entries = cbir.find_doubtful_labels(cbir.build_index(wang_images, method))
    print(
        f"{preset}: {len(original_entries)} listed as labelled.",
        f"With 50 planted: {len(entries)} listed, {len(found)} found,",
        f"{sum(entry.path in true_labels for entry in entries[:50])} in the first 50,",
        f"{sum(entry.suggested_label == true_labels[entry.path] for entry in found)} with the true label",
    )
    assert len(found) >= min_found_count
