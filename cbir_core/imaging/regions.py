"""A rectangle of an image, in pixels of the upright, full-size image."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import SettingError

MAX_OVERSHOOT = 2
"""Published query boxes, such as Oxford's, exceed the image by up to this many pixels."""

type RegionLike = str | Iterable[float]


class Region(NamedTuple):
    """The top left and bottom right corners, as in `PIL.Image.crop`. `str` gives `parse_region`'s input."""

    x1: float
    y1: float
    x2: float
    y2: float

    def __str__(self) -> str:
        return ",".join(f"{coordinate:.10g}" for coordinate in self)

    def clip_to(self, size: tuple[int, int]) -> Region:
        """Clip to an image of `size`, or raise SettingError if the region is empty, reversed or outside."""
        width, height = size
        clipped = Region(max(self.x1, 0), max(self.y1, 0), min(self.x2, width), min(self.y2, height))
        if self.x2 < self.x1 or self.y2 < self.y1:
            problem = "is reversed"
        elif any(abs(old - new) > MAX_OVERSHOOT for old, new in zip(self, clipped, strict=True)):
            problem = "extends outside the image"
        elif min(clipped.x2 - clipped.x1, clipped.y2 - clipped.y1) < 1:
            problem = "is empty"
        else:
            return clipped
        raise SettingError(
            f"The region {self} {problem}. The image is {width} x {height} pixels, so give X1,Y1,X2,Y2 "
            f"with 0 <= X1 < X2 <= {width} and 0 <= Y1 < Y2 <= {height}."
        )

    def scale_to_box(self, size: tuple[int, int], new_size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return the non-empty integer box of this region after its image is scaled to `new_size`."""
        x1, y1, x2, y2 = (
            round(value * new / old) for value, new, old in zip(self, new_size * 2, size * 2, strict=True)
        )
        x1, y1 = min(x1, new_size[0] - 1), min(y1, new_size[1] - 1)
        return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)


def parse_region(text: RegionLike) -> Region:
    """Convert "x1,y1,x2,y2", or four numbers, to a Region. Raise SettingError for anything else."""
    try:
        coordinates = [float(value) for value in (text.split(",") if isinstance(text, str) else text)]
    except TypeError, ValueError, OverflowError:
        coordinates = []
    if len(coordinates) != 4 or not all(map(math.isfinite, coordinates)):
        raise SettingError(f"Invalid region {text!r}. Give four numbers in pixels: X1,Y1,X2,Y2.")
    return Region(*coordinates)
