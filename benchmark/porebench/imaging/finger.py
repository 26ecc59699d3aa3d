"""Finding the finger in an image: where it lies, how far apart its ridges are, and whether they are white.

A small network, trained on generated images, judges each cell of 16 x 16 px. The spectrum cannot do this: on real
skin, thin valleys and rows of pores make the second harmonic its strongest peak.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from ..core.pores import Array
from .ridges import blur, evened, lookup, scaled
from .runtime import session_of
from .tiles import spans

WEIGHTS = Path(__file__).with_name("finger.onnx")
CELL = 16  # px
PERIODS = (5.0, 40.0)  # px: what the network knows. Wider ridges are found in a shrunken image.
_SUREST = (13.0, 26.0)  # px: other ridges are looked at again, resampled
USUAL_PERIOD = 22.0  # px: 0.46 mm at 1200 dpi
ADULT_PERIODS = (0.33, 0.62)  # mm
_SHRINK = 3  # from one size of the image to the next
_TILE, _HALO = 1024, 96
_SURE, _POSSIBLE = 0.85, 0.15  # a finger has some sure cells, and takes in the possible ones that touch them


@dataclass(frozen=True, eq=False)
class Finger:
    period: float  # px
    white_ridges: bool
    cells: Array  # True on the finger and just around it; it spans the image at a lower resolution

    def covers(self, xy: Array, shape: tuple[int, ...]) -> Array:
        """Which points of an image of `shape` lie on the finger."""
        return lookup(self.cells, xy, shape)

    def at_resolution(self, dpi: float) -> Finger:
        """With the nearest period that an adult's finger can have at a stated resolution."""
        shortest, longest = (millimetres / 25.4 * dpi for millimetres in ADULT_PERIODS)
        return replace(self, period=min(max(self.period, shortest), longest))


_KNOWN: ContextVar[tuple[Array, Finger | None] | None] = ContextVar("finger", default=None)


@contextmanager
def known_finger(image: Array, finger: Finger | None) -> Iterator[None]:
    """Make `find_finger(image)` give `finger`.

    A detector receives pixels alone. This is how it gets what the caller has already found, or the user has stated.
    """
    token = _KNOWN.set((image, finger))
    try:
        yield
    finally:
        _KNOWN.reset(token)


def find_finger(image: Array) -> Finger | None:
    """The finger or fingers of an image, taken together. None if it shows no ridges."""
    if (known := _KNOWN.get()) and known[0] is image:
        return known[1]
    best, scale = _Reading.of(image, 1), 1 / _SHRINK
    while min(image.shape) * scale >= 2 * CELL and best.evidence < 0.6:
        coarser = _Reading.of(image, scale)
        best = coarser if coarser.evidence > 1.5 * best.evidence else best
        scale /= _SHRINK
    if not best.evidence:
        return None
    if not _SUREST[0] <= best.period() * best.scale <= _SUREST[1] or (best.scale < 1 and best.period() < _SUREST[1]):
        again = _Reading.of(image, min(USUAL_PERIOD / best.period(), 2))
        best = again if again.evidence else best
    return Finger(best.period(), best.mean(best.white_odds) > 0, _widened(best.area))


def ridge_period(image: Array) -> float | None:
    """The distance between ridges in pixels. None if there are no ridges."""
    finger = find_finger(image)
    return finger.period if finger else None


def period_or_typical(image: Array) -> float:
    return ridge_period(image) or USUAL_PERIOD


@dataclass(frozen=True, eq=False)
class _Reading:
    """The network's judgement of each cell, on the image resampled by about `scale`."""

    scale: float
    area: Array  # the cells of the finger
    weights: Array  # how far each cell counts: 0 off the finger
    log_periods: Array
    white_odds: Array

    @classmethod
    def of(cls, image: Array, scale: float) -> _Reading:
        odds, log_periods, white_odds = _outputs(scaled(image, scale))
        chance = blur(0.5 + 0.5 * np.tanh(odds / 2), 0.6)
        count, labels = cv2.connectedComponents((chance > _POSSIBLE).astype(np.uint8), connectivity=4)
        patches = labels.astype(int)
        sure_cells = np.bincount(patches[chance > _SURE], minlength=count)
        area = (sure_cells >= min(6, max(1, chance.size // 8)))[patches]
        return cls(scale, area, area * chance**4, log_periods, white_odds)

    @property
    def evidence(self) -> float:
        """About the share of the image that is surely finger."""
        return float(self.weights.mean())

    def mean(self, values: Array) -> float:
        return float(np.average(values, weights=self.weights))

    def period(self) -> float:
        """The median over the finger, in the original image's pixels."""
        median = np.quantile(self.log_periods, 0.5, weights=self.weights, method="inverted_cdf")
        return float(USUAL_PERIOD * np.exp(median) / self.scale)


def _outputs(image: Array) -> Array:
    """The network's three maps, (3, rows, columns) of cells. Tiles bound the memory."""
    network = session_of(WEIGHTS)
    rows, columns = (max(1, round(side / CELL)) for side in image.shape)
    outputs = np.empty((3, rows, columns), np.float32)
    for y, x in product(*(spans(cells, _TILE // CELL, _HALO // CELL) for cells in (rows, columns))):
        top, bottom, left, right = (CELL * edge for span in (y, x) for edge in (span.seen.start, span.seen.stop))
        pixels = evened(image[top:bottom, left:right])
        if any(spare := (bottom - top - pixels.shape[0], right - left - pixels.shape[1])):
            pixels = np.pad(pixels, [(0, extra) for extra in spare])
        outputs[:, y.kept, x.kept] = network(pixels[None])[0, :, y.local, x.local]
    return outputs


def _widened(area: Array) -> Array:
    """The area with half a cell around it and its gaps closed, since a cell on the outline holds some pores."""
    halves = area.astype(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    closed = cv2.morphologyEx(halves, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    return np.asarray(cv2.dilate(closed, np.ones((3, 3), np.uint8)) > 0)
