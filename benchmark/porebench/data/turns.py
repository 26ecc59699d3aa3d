"""The eight ways to turn or mirror an image and its points, numbered as in the EXIF and TIFF orientation tag."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.pores import Array


class Turn(NamedTuple):
    """Swap the axes or not, and then mirror each or not."""

    tag: int
    swap: bool
    mirror_x: bool
    mirror_y: bool
    words: str

    def shape(self, shape: Sequence[int]) -> tuple[int, int]:
        return (shape[1], shape[0]) if self.swap else (shape[0], shape[1])

    def pixels(self, image: Array) -> Array:
        return (image.T if self.swap else image)[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]

    def points(self, xy: Array, shape: Sequence[int]) -> Array:
        """Where points (n, 2) come to lie. `shape` is the image's (rows, columns) after the turn."""
        xy = xy[:, ::-1] if self.swap else xy
        return np.where((self.mirror_x, self.mirror_y), np.array([shape[1], shape[0]]) - 1 - xy, xy)


TURNS = {
    turn.tag: turn
    for turn in (
        Turn(1, False, False, False, "left as they are"),
        Turn(2, False, True, False, "mirrored left to right"),
        Turn(3, False, True, True, "turned by 180 degrees"),
        Turn(4, False, False, True, "mirrored top to bottom"),
        Turn(5, True, False, False, "mirrored about the diagonal"),
        Turn(6, True, True, False, "turned 90 degrees clockwise"),
        Turn(7, True, True, True, "mirrored about the other diagonal"),
        Turn(8, True, False, True, "turned 90 degrees anticlockwise"),
    )
}
UPRIGHT, SWAP = TURNS[1], TURNS[5]
