"""A seeded subset of a large collection."""

import numpy as np

from ..datasets import Collection

MIN_CATEGORY_QUOTA = 30


def sample_positions(collection: Collection, count: int, seed: int = 0) -> list[int]:
    """Return at most `count` ascending positions, for `Collection.select_subset`.

    Random categories contribute up to an equal quota each, so that queries keep relevant images.
    Random other images fill the remainder.
    """
    rng = np.random.default_rng(seed)
    shuffled, labels = rng.permutation(len(collection)).tolist(), collection.labels
    groups: dict[str, list[int]] = {}
    for position in shuffled:
        if label := labels[position]:
            groups.setdefault(label, []).append(position)
    quota = max(count // max(len(groups), 1), MIN_CATEGORY_QUOTA)
    preferred = [position for group in groups.values() for position in group[:quota]]
    return sorted(list(dict.fromkeys(preferred[:count] + shuffled[:count]))[:count])
