import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cbir_core.errors import SettingError
from cbir_core.search import SmallWorldGraph

POINTS = np.array([0.0, 10, 4, 7, 5.4])


@pytest.fixture
def tree():
    return SmallWorldGraph(np.abs(POINTS - POINTS[:, np.newaxis]), link_count=1)


def test_each_node_links_to_its_nearest_predecessor(tree):
    assert tree.neighbors == [[1, 2], [0, 3], [0, 4], [1], [2]]


def test_a_greedy_walk_stops_at_a_local_minimum(tree):
    walk = tree.search(np.abs(POINTS - 6.8))
    assert (walk.expanded, walk.compared) == ([0, 2, 4], [[1, 2], [4], []])
    assert walk.results == [4, 2, 1, 0]
    assert walk.compute_recall(np.array([3, 4])) == 0.5


def test_a_wider_beam_leaves_the_local_minimum(tree):
    assert tree.search(np.abs(POINTS - 6.8), beam_width=2).results[0] == 4
    assert tree.search(np.abs(POINTS - 6.8), beam_width=3).results[0] == 3


@pytest.mark.parametrize("seed", range(3))
def test_the_widest_beam_equals_an_exhaustive_search(seed):
    query, *points = np.random.default_rng(seed).normal(size=(81, 5))
    graph, distances = SmallWorldGraph(cdist(points, points)), cdist([query], points)[0]
    assert graph.search(distances, 80, entry=7).results == np.argsort(distances).tolist()
    path = graph.search(distances, entry=7).expanded
    assert (np.diff(distances[path]) < 0).all()
    assert distances[graph.neighbors[path[-1]]].min() > distances[path[-1]]


def test_a_beam_width_of_zero_is_rejected(tree):
    with pytest.raises(SettingError, match="beam_width"):
        tree.search(POINTS, 0)
