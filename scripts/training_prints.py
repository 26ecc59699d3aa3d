"""The generated images that the bundled networks learn from."""

from dataclasses import dataclass

import numpy as np

from porebench.core.console import track
from porebench.core.pores import Array
from porebench.data.generator.prints import background, fingerprint
from porebench.data.images import to_bytes

SHAPE = (256, 256)
FIRST_SEED = 1_000_000  # far from the seeds of the stand-ins and the tests, so that those remain unseen


@dataclass(frozen=True, eq=False)
class Kept:
    """What training needs of a print, with its pixels as bytes so that thousands fit in memory."""

    pixels: Array
    pores: Array
    diameters: Array
    is_open: Array
    period: float
    finger: Array

    @property
    def image(self) -> Array:
        return self.pixels / np.float32(255)


def prints(count: int) -> list[Kept]:
    made = (fingerprint(FIRST_SEED + number, SHAPE) for number in track(range(count), "generating"))
    return [Kept(to_bytes(p.image), p.pores, p.diameters, p.is_open, p.period, p.finger) for p in made]


def backgrounds(count: int) -> list[Kept]:
    """Images without a finger. Their period is only a typical one."""
    made = (background(FIRST_SEED + number, SHAPE) for number in track(range(count), "generating"))
    none = np.empty(0)
    return [Kept(to_bytes(image), np.empty((0, 2)), none, none, 20, np.zeros(SHAPE, bool)) for image in made]
