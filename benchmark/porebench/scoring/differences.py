"""Whether one detector's F differs from another's by more than the variance of training and of the test fingers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from ..core.pores import Array
from .intervals import Fold, Variance, add_variances, estimate_jackknife_variance, estimate_mean_variance

MIN_TRAINING_COUNT = 3  # the seeds, or independently trained folds, that estimate the variance of training


@dataclass(frozen=True, eq=False)
class Trials:
    """One detector's runs. Two that are compared have the same folds, in the same order."""

    folds: Sequence[Fold]
    trained: bool  # False if running it again cannot give other detections
    shares_initialisation: bool = False  # whether several folds were trained from the same random weights

    @cached_property
    def f_by_seed(self) -> Array:
        """The mean over folds, for each seed that all the folds have."""
        seeds = set.intersection(*(set(fold.f_by_seed) for fold in self.folds))
        return np.array([fmean(fold.f_by_seed[seed] for fold in self.folds) for seed in sorted(seeds)])


@dataclass(frozen=True)
class Difference:
    """A minus B, with its 95% interval and two-sided p."""

    points: float
    low: float
    high: float
    p_value: float


def compute_difference(a: Trials, b: Trials) -> Difference | None:
    """A t-test of A's mean F minus B's. None if there are too few trainings or fingers to estimate its variance.

    There are two estimates, and the one with the wider interval is used: the sum of the variances over fingers and
    over seeds, and the variance between folds, which includes both.
    """
    from scipy.special import stdtr

    fold_pairs = list(zip(a.folds, b.folds, strict=True))
    fold_differences = np.array([fold_a.mean_f - fold_b.mean_f for fold_a, fold_b in fold_pairs])
    has_enough_folds = len(fold_pairs) >= MIN_TRAINING_COUNT
    seed_variances = []
    for trials in (a, b):
        if trials.trained and len(trials.f_by_seed) >= MIN_TRAINING_COUNT:
            seed_variances.append(estimate_mean_variance(trials.f_by_seed))
        elif trials.trained and (trials.shares_initialisation or not has_enough_folds):
            return None

    finger_variance = _estimate_finger_variance(fold_pairs)
    if not finger_variance and not has_enough_folds:
        return None
    estimates = [_add_finger_and_seed_variances(finger_variance or Variance(0, 1), add_variances(seed_variances))]
    if has_enough_folds:
        estimates.append(estimate_mean_variance(fold_differences))
    points, variance = float(fold_differences.mean()), max(estimates, key=Variance.compute_margin)
    if not variance.value:
        return Difference(points, points, points, float(points == 0))
    margin, t = variance.compute_margin(), abs(points) / math.sqrt(variance.value)
    return Difference(points, points - margin, points + margin, 2 * float(stdtr(variance.degrees_of_freedom, -t)))


def _add_finger_and_seed_variances(*parts: Variance) -> Variance:
    """The sum, with the variance-weighted harmonic mean of the degrees of freedom.

    Satterthwaite's would give up to 8% false positives for three seeds against a method that does not train.
    """
    total = sum(part.value for part in parts)
    return Variance(total, total / sum(part.value / part.degrees_of_freedom for part in parts) if total else 1)


def _estimate_finger_variance(fold_pairs: Sequence[tuple[Fold, Fold]]) -> Variance | None:
    """The variance of the paired difference over test fingers. None if a fold has only one finger."""
    jackknife_by_fold = []
    for fold_a, fold_b in fold_pairs:
        # The groupings differ if one row was stored before the data set was registered with its fingers.
        coarser = min(fold_a, fold_b, key=lambda fold: fold.finger_count)
        if coarser.finger_count < 2:
            return None
        fingers = coarser.finger_indices
        jackknife_by_fold.append(fold_a.compute_jackknife_f(fingers) - fold_b.compute_jackknife_f(fingers))
    return estimate_jackknife_variance(jackknife_by_fold)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Holm's correction of the p between the best row and each other.

    The best is known only from these same values, so every pair of the rows counts as a test.
    """
    pairs = math.comb(len(p_values) + 1, 2)
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * (pairs - np.arange(len(order))))
    return [min(1.0, float(p)) for p in adjusted]
