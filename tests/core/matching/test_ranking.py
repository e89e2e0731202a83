"""Rankings are stable sorts."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cbir_core.matching.ranking import rank_distances, select_top_k


@st.composite
def generate_distances(draw):
    """With ties, zeros, negatives, and values that differ only in their last bits."""
    rng, shape = np.random.default_rng(draw(st.integers(0, 2**32))), (5, draw(st.integers(1, 700)))
    levels = rng.integers(0, draw(st.sampled_from([1, 3, 50, 10**9])), shape) / 7 - draw(
        st.sampled_from([0, 2])
    )
    return levels * (1 + rng.integers(0, draw(st.sampled_from([1, 4, 10**4, 10**10])), shape) * 2.0**-52)


@given(generate_distances())
def test_rank_equals_a_stable_argsort(distances):
    assert np.array_equal(rank_distances(distances, np.full(5, -1)), np.argsort(distances, kind="stable"))


@given(generate_distances())
def test_member_query_is_ranked_first(distances):
    member_indices = np.arange(5) * 97 % distances.shape[1]
    order = rank_distances(distances, member_indices)
    distances[range(5), member_indices] = -np.inf
    assert np.array_equal(order, np.argsort(distances, kind="stable"))


@given(generate_distances(), st.integers(1, 800))
def test_top_k_is_a_prefix_of_the_ranking(distances, k):
    assert np.array_equal(select_top_k(distances[0], k), np.argsort(distances[0], kind="stable")[:k])


def test_negative_zero_ties_with_zero():
    assert rank_distances(np.array([[1, 0.0, -0.0, 0.0]]), np.array([-1])).tolist() == [[1, 2, 3, 0]]
