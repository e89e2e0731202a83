"""The rank of an image when a distorted copy is the query."""

import numpy as np
from PIL import Image

from ..matching import select_top_k
from ..search import Index


def rank_original(
    index: Index, original: Image.Image, distorted: Image.Image, position: int
) -> tuple[int, float]:
    """Search with `distorted`, and locate `original` in the results.

    Parameters
    ----------
    index : Index
    original, distorted : PIL.Image.Image
    position : int
        The position of `original` in the index, or -1 to rank it as if it were added.

    Returns
    -------
    rank : int
        From 1.
    distance : float
    """
    query = index.encoder.encode_image(distorted)
    distances = index.compute_distances(query)[0]
    if position >= 0:
        ranking = select_top_k(distances, len(distances))
        return int(np.flatnonzero(ranking == position)[0]) + 1, float(distances[position])
    distance = index.scorer.compute_pair_distance(query, index.encoder.encode_image(original))
    return int(np.count_nonzero(distances < distance)) + 1, distance
