"""The random numbers and random fields that one image is made from."""

import cv2
import numpy as np

from ...core.pores import Array
from ...imaging.ridges import blur, resized

Range = tuple[float, float]


class Chance:
    """A seeded source of values, and of fields the size of one image, (rows, columns)."""

    def __init__(self, random: np.random.Generator, shape: tuple[int, int]) -> None:
        self.random, self.shape = random, shape

    def between(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def amount(self, limits: Range) -> float:
        """A value in the range, or 0 for a negative one: (-1, 1) gives none half of the time."""
        return max(0.0, self.between(*limits))

    def ratio(self, low: float, high: float) -> float:
        """A value whose logarithm is uniform, for sizes."""
        return float(np.exp(self.between(np.log(low), np.log(high))))

    def happens(self, probability: float) -> bool:
        return bool(self.random.random() < probability)

    def point(self) -> Array:
        """An (x, y) anywhere in the image."""
        return np.asarray(self.random.random(2) * self.shape[::-1])

    def field(self, size: float) -> Array:
        """Smooth noise of about unit spread, with features about `size` pixels across."""
        if size < 3:  # enlarging by so little would show its grid
            fine = blur(self.random.standard_normal(self.shape, np.float32), size / 2.6)
            return np.asarray(fine / (fine.std() + 1e-6))
        coarse = self.random.standard_normal([int(side / size) + 2 for side in self.shape], np.float32)
        return 1.15 * resized(coarse, self.shape, cv2.INTER_CUBIC)

    def clouds(self, finest: float, slope: float) -> Array:
        """Noise of unit spread at four scales from `finest` up, each 3 ** `slope` times as strong as the last."""
        total = np.sum([3 ** (slope * octave) * self.field(finest * 3**octave) for octave in range(4)], axis=0)
        return np.asarray((total - total.mean()) / (total.std() + 1e-6))

    def wandering(self, step: float, steps: int, bend: float) -> Array:
        """A path of whole-pixel (x, y) points, which turns by about `bend` radians at each step."""
        heading = self.between(0, 2 * np.pi) + np.cumsum(self.random.normal(0, bend, steps))
        path = step * np.cumsum([np.cos(heading), np.sin(heading)], axis=1).T
        return np.asarray(self.point() + path - path.mean(axis=0), np.int32)


def ramp(values: Array, width: float | Array) -> Array:
    """A smooth step from 0 to 1 as `values` pass 0, about `width` wide."""
    return np.asarray(0.5 + 0.5 * np.tanh(values * (2 / width)))
