"""The variance of F over the choice of test fingers, by the delete-one-finger jackknife, and its t interval."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..core.pores import Array
from .curves import Averaging, combine, terms

SIGNIFICANCE_LEVEL = 0.05


class Variance(NamedTuple):
    """An estimated variance of a mean."""

    value: float
    degrees_of_freedom: float

    def compute_margin(self) -> float:
        """The half-width of the mean's t interval."""
        from scipy.special import stdtrit

        return math.sqrt(self.value) * float(stdtrit(self.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))


@dataclass(frozen=True, eq=False)
class Fold:
    """One detector's results on one fold's test images."""

    counts_by_seed: Mapping[int, Array]  # each (images, 4), with the columns of `COUNTS`
    finger_indices: Sequence[int]  # for each image, counted from 0
    averaging: Averaging = "pooled"

    @property
    def finger_count(self) -> int:
        return max(self.finger_indices) + 1

    @cached_property
    def f_by_seed(self) -> dict[int, float]:
        sums = {seed: terms(counts, self.averaging).sum(axis=0) for seed, counts in self.counts_by_seed.items()}
        return {seed: float(combine(total, self.averaging)[2]) for seed, total in sums.items()}

    @property
    def mean_f(self) -> float:
        return fmean(self.f_by_seed.values())

    def compute_jackknife_f(self, finger_indices: Sequence[int]) -> Array:
        """The mean F over seeds with each finger left out in turn: shape (fingers,)."""
        image_terms = np.stack([terms(counts, self.averaging) for counts in self.counts_by_seed.values()], axis=1)
        finger_terms = np.zeros((max(finger_indices) + 1, *image_terms.shape[1:]))
        np.add.at(finger_terms, np.asarray(finger_indices), image_terms)
        return np.asarray(combine(finger_terms.sum(axis=0) - finger_terms, self.averaging)[..., 2].mean(axis=1))


def estimate_mean_variance(values: Array) -> Variance:
    """The variance of the mean of independent `values`."""
    return Variance(float(values.var(ddof=1)) / len(values), len(values) - 1)


def estimate_jackknife_variance(jackknife_by_fold: Sequence[Array]) -> Variance:
    """The variance of a statistic's mean over folds, from its delete-one-finger values in each fold."""
    fold_count = len(jackknife_by_fold)
    return add_variances(
        Variance(float(values.var()) * (len(values) - 1) / fold_count**2, len(values) - 1)
        for values in jackknife_by_fold
    )


def add_variances(variances: Iterable[Variance]) -> Variance:
    """The sum of independent variances, with Satterthwaite's degrees of freedom."""
    parts = list(variances)
    if not (total := sum(part.value for part in parts)):
        return Variance(0, 1)
    return Variance(total, 1 / sum((part.value / total) ** 2 / part.degrees_of_freedom for part in parts))


def compute_f_interval(folds: Sequence[Fold], f: float) -> tuple[float, float] | None:
    """The 95% interval of `f`, the mean F of `folds`. None if a fold has only one finger.

    It is symmetric on the logit scale, which keeps it within 0 to 100 and allows for F's skew near those limits.
    """
    if any(fold.finger_count < 2 for fold in folds):
        return None
    if not 0 < f < 100:
        return f, f
    variance = estimate_jackknife_variance([fold.compute_jackknife_f(fold.finger_indices) for fold in folds])
    logit, logit_margin = math.log(f / (100 - f)), variance.compute_margin() * 100 / (f * (100 - f))
    low, high = (50 * (1 + math.tanh((logit + sign * logit_margin) / 2)) for sign in (-1, 1))
    return low, high
