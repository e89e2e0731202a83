"""Pairing blocks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference_implementations import MATCHED_TOTALS, compute_mshp_pairs

from cbir_core.errors import SettingError
from cbir_core.matching.assignment import MATCHINGS

FIGURE_2 = [
    [4.87, 2.56, 14.88, 3.71],
    [1.67, 9.45, 2.43, 3.39],
    [5.54, 9.28, 13.29, 4.78],
    [2.67, 18.67, 25.33, 7.81],
]


def test_figure_2_of_the_paper():
    pairs, total = MATCHINGS["mshp"].match(FIGURE_2)
    assert [(row + 1, column + 1) for row, column in pairs] == [(2, 1), (1, 2), (3, 4), (4, 3)]
    assert total == pytest.approx(34.34)
    assert MATCHINGS["optimal"].match(FIGURE_2)[1] == pytest.approx(12.44)
    assert MATCHINGS["aligned"].match(FIGURE_2)[1] == pytest.approx(35.42)


@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 4, 5, 9, 16, 25]), st.sampled_from([2, 5, 10**9]))
def test_matchings_equal_numpy_and_scipy_with_or_without_ties(seed, blocks, levels):
    matrix = np.random.default_rng(seed).integers(0, levels, (blocks, blocks)).astype(float)
    totals = {}
    for name, matching in MATCHINGS.items():
        pairs, totals[name] = matching.match(matrix)
        assert totals[name] == MATCHED_TOTALS[name](matrix) == sum(matrix[pair] for pair in pairs)
        assert np.array_equal(np.sort(pairs, axis=0).T, [range(blocks)] * 2)
        assert matching.match(matrix.T)[1] == totals[name]
    assert MATCHINGS["mshp"].match(matrix)[0] == compute_mshp_pairs(matrix)
    assert totals["optimal"] == min(totals.values())


@pytest.mark.parametrize("matrix", [[[1, 2]], [[np.nan]], [[np.inf]], np.zeros((26, 26)), []])
def test_invalid_matrix_raises(matrix):
    with pytest.raises(SettingError, match="matrix"):
        MATCHINGS["mshp"].match(matrix)
