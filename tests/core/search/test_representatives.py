"""The examples that stand for a selection."""

import pytest

import cbir_core as cbir
from cbir_core.search import select_representatives


def test_the_medoid_comes_first_in_any_order_of_paths(sample):
    index = cbir.build_index(sample)
    paths = [path for path in sample.paths if path.startswith("Lemon/")]
    positions = [index.positions[path] for path in paths]
    total_distances = index.compute_all_distances()[positions][:, positions].sum(axis=0)
    representatives = select_representatives(index, paths, 9)
    assert representatives[0] == paths[total_distances.argmin()]
    assert len(set(representatives) & set(paths)) == len(representatives) == 9
    assert select_representatives(index, reversed(paths), 9) == representatives


def test_a_selection_needs_one_member(sample):
    index = cbir.build_index(sample)
    assert select_representatives(index, ["Lime/1.jpg"] * 2, 9) == ["Lime/1.jpg"]
    for paths, message in ([], "paths is empty"), (["missing.jpg"], "not in the index"):
        with pytest.raises(cbir.CbirError, match=message):
            select_representatives(index, paths, 9)
