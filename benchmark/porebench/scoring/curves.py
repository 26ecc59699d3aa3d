"""Counts and rates at one threshold and at every threshold.

A detection is kept when its score is above the threshold. Counts have the columns of `COUNTS` on their last
axis, and rates those of `RATES`, in percent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..core.pores import Array, Pores, distinct, inside
from .criteria import BIDIRECTIONAL, Criterion

Averaging = Literal["pooled", "per-image"]
COUNTS = ("true", "found", "detections", "truth")
RATES = ("tdr", "fdr", "f")


@dataclass(frozen=True, eq=False)
class Truth:
    """What scoring needs to know of an image."""

    pores: Array
    shape: Sequence[int] | None = None  # (rows, columns); needed for a border
    ridge_width: float | None = None


@dataclass(frozen=True, eq=False)
class Sweep:
    """One image's counts as the threshold falls: row k of `counts` keeps the k best detections."""

    scores: Array
    counts: Array

    def at(self, threshold: float | None) -> Array:
        return np.asarray(self.counts[-1 if threshold is None else np.count_nonzero(self.scores > threshold)])


def sweep(found: Pores, truth: Truth, criterion: Criterion, border: int = 0) -> Sweep:
    """Score one image at every threshold. `border` pixels are dropped from both sides of the match."""
    pores = distinct(truth.pores)
    if border:
        assert truth.shape is not None
        pores = pores[inside(pores, truth.shape, border)]
        found = found.select(inside(found.xy, truth.shape, border))
    scores = np.zeros(len(found)) if found.scores is None else found.scores
    order = np.argsort(-scores, kind="stable")
    counts = np.zeros((len(found) + 1, len(COUNTS)), int)
    counts[1:, :2] = np.cumsum(criterion.gains(pores, found.xy[order], truth.ridge_width), axis=1).T
    counts[:, 2], counts[:, 3] = np.arange(len(counts)), len(pores)
    return Sweep(scores[order], counts)


def rates(counts: Array) -> Array:
    true, found, detections, truth = np.moveaxis(counts, -1, 0)
    tdr = _ratio(found, truth)
    fdr = _ratio(detections - true, detections)
    return np.asarray(100 * np.stack([tdr, fdr, _ratio(2 * tdr * (1 - fdr), tdr + 1 - fdr)], axis=-1))


def _ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, 1))


def terms(counts: Array, averaging: Averaging) -> Array:
    """What each image adds to the sums that `combine` turns into a set's rates."""
    if averaging == "pooled":
        return counts
    # An image without pores has no TDR and no F, so it counts towards FDR alone.
    return np.column_stack([rates(counts), counts[:, 3] > 0, np.ones(len(counts))])


def combine(sums: Array, averaging: Averaging) -> Array:
    return rates(sums) if averaging == "pooled" else _ratio(sums[..., :3], sums[..., [3, 4, 3]])


@dataclass(frozen=True, eq=False)
class Curve:
    """A test set's rates, (n, 3), at each of n falling thresholds. The first point keeps no detection."""

    thresholds: Array
    rates: Array

    def best(self) -> tuple[float, float]:
        """The threshold with the highest F, and that F."""
        index = int(np.argmax(self.rates[:, 2]))
        return float(self.thresholds[index]), float(self.rates[index, 2])

    def at_fdr(self, fdr: float) -> tuple[int, bool]:
        """The point with the highest TDR at `fdr` or less, and whether the curve reaches `fdr` at all.

        Where it does not, the point is the one whose FDR is nearest.
        """
        if len(self.rates) == 1:
            return 0, False
        tdrs, fdrs = self.rates[1:, 0], self.rates[1:, 1]
        if not fdrs.min() <= fdr <= fdrs.max():
            return 1 + int(np.lexsort((-tdrs, np.abs(fdrs - fdr)))[0]), False
        return 1 + int(np.lexsort((-fdrs, -np.where(fdrs <= fdr, tdrs, -1)))[0]), True

    def thinned(self, points: int) -> Curve:
        """At most `points` of this curve's points, evenly spaced along it and closer near its corner."""
        if len(self.thresholds) <= points:
            return self
        corner = np.sqrt(np.abs(self.rates[:, :2] - (100, 0)))
        length = np.r_[0, np.cumsum(np.abs(np.diff(np.minimum.accumulate(corner * (1, -1)), axis=0)).sum(1))]
        chosen = np.searchsorted(length, np.linspace(0, length[-1], points - 1))
        keep = np.unique(np.r_[chosen, len(length) - 1])
        return Curve(self.thresholds[keep], self.rates[keep])


def curve(sweeps: Sequence[Sweep], averaging: Averaging = "pooled") -> Curve:
    """The exact curve: one point for each distinct score."""
    each = [terms(image.counts, averaging) for image in sweeps]
    scores = np.concatenate([image.scores for image in sweeps])
    order = np.argsort(-scores)
    start = np.sum([image[0] for image in each], axis=0)
    steps = np.concatenate([np.diff(image, axis=0) for image in each])[order]
    scores = scores[order]
    last = np.flatnonzero(np.diff(scores, append=-np.inf))
    sums = np.vstack([start, start + np.cumsum(steps, axis=0)[last]])
    levels = scores[last]
    if not len(levels):
        return Curve(np.zeros(1), combine(sums, averaging))
    # Halfway between two scores is the threshold most likely to carry over to other images.
    below = np.r_[levels[1:], np.nextafter(levels[-1], -np.inf)]
    between = np.minimum(levels / 2 + below / 2, np.nextafter(levels, -np.inf))
    return Curve(np.r_[levels[0], between], combine(sums, averaging))


@dataclass(frozen=True)
class Yardstick:
    """A criterion with a protocol's border and averaging."""

    criterion: Criterion
    border: int = 0  # applies to the bidirectional criterion only
    averaging: Averaging = "pooled"

    def sweeps(self, found: Sequence[Pores], truths: Sequence[Truth]) -> list[Sweep]:
        border = self.border if self.criterion.kind == BIDIRECTIONAL else 0
        return [sweep(f, t, self.criterion, border) for f, t in zip(found, truths, strict=True)]

    def best(self, found: Sequence[Pores], truths: Sequence[Truth]) -> tuple[float, float]:
        """The best threshold for these images, and its F."""
        return curve(self.sweeps(found, truths), self.averaging).best()
