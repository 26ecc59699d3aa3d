"""A finger's ridge pattern: its flow, and ridges grown along it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.pores import Array
from ...imaging.ridges import blur, gabor, steered
from .chance import Chance

PATTERNS = ("left loop", "right loop", "whorl", "arch", "tented arch")
_GROWN_PERIOD = 5.5  # ridges are grown this small, for speed, and then enlarged
_SPARE = 5  # grown cells around the image, into which the skin can stretch


@dataclass(frozen=True, eq=False)
class Pattern:
    period: float  # px, as asked for
    offset: Array  # each pixel's distance from the middle of a ridge, in periods: 0.5 in the middle of a valley
    orientation: Array  # along the ridge, in radians from the x axis towards the y axis

    def period_within(self, area: Array) -> float:
        """The median distance between ridges in an area. Growth and stretching move it a little from `period`."""
        slope = np.hypot(*np.gradient(self.offset))
        flanks = area & (np.abs(self.offset - 0.25) < 0.15)
        return float(1 / np.median(slope[flanks])) if flanks.any() else self.period


def grow(chance: Chance, period: float, tilt: float) -> Pattern:
    """Ridges spread from random seeds. Minutiae form where they meet."""
    step = _GROWN_PERIOD / period
    rows, columns = (round(side * step) + 2 * _SPARE for side in chance.shape)
    flow = _flow(chance.random, (rows, columns), tilt)
    height: Array = (chance.random.random((rows, columns)) < 0.003).astype(np.float32)
    height += 1e-3 * chance.random.standard_normal((rows, columns), np.float32)
    for _ in range(7):
        height = steered(np.tanh(30 * height), flow, lambda angle: gabor(angle, _GROWN_PERIOD), 8)

    # For a wave, height and slope are the cosine and sine of the phase, whatever the amplitude.
    slope_gain = 1 / (2 * np.sin(2 * np.pi / _GROWN_PERIOD))
    dx, dy = (cv2.Sobel(height, cv2.CV_32F, *order, ksize=1, scale=slope_gain) for order in ((1, 0), (0, 1)))
    y, x = np.indices(chance.shape, np.float32)
    stretch = chance.between(0.05, 0.35) * period
    places = [(axis + stretch * chance.field(9 * period)) * step + _SPARE for axis in (x, y)]
    doubled = (blur(dy * dy - dx * dx, 2), blur(-2 * dx * dy, 2))  # the orientation, with its angle doubled
    height, dx, dy, cos, sin = (
        cv2.remap(part, places[0], places[1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        for part in (height, dx, dy, *doubled)
    )
    offset = np.arctan2(np.sqrt(dx * dx + dy * dy), height) / (2 * np.pi)
    return Pattern(period, offset, np.arctan2(sin, cos) / 2 % np.pi)


def _flow(random: np.random.Generator, shape: tuple[int, int], tilt: float) -> Array:
    """Ridge directions by the zero-pole model: they turn half a circle around each core and each delta."""
    y, x = np.indices(shape) / _GROWN_PERIOD  # in ridge periods
    centre = complex(x.mean() + random.normal(0, 4), y.mean() + random.normal(-1, 4))
    z = (x + 1j * y - centre) * np.exp(-1j * tilt)
    pattern = PATTERNS[random.integers(len(PATTERNS))]
    if pattern == "arch":
        slope = random.uniform(0, 1.3) * np.sin(np.clip(z.real / 7, -2.6, 2.6)) * (1 - np.tanh(z.imag / 12 - 0.5)) / 2
        return np.asarray(np.arctan(slope) + tilt)
    drop, side = random.uniform(7, 12), random.uniform(6, 12)
    cores, deltas = {
        "left loop": ([0j], [side + drop * 1j]),
        "right loop": ([0j], [-side + drop * 1j]),
        "tented arch": ([0j], [0.6j * drop]),
        "whorl": ([-1j, random.normal(0, 1) + 1.5j], [side + 3 + drop * 1j, -side - 3 + drop * 1j]),
    }[pattern]
    turns = sum(np.angle(z - core) - np.angle(z - delta) for core, delta in zip(cores, deltas, strict=True))
    return np.asarray(turns / 2 + tilt)
