"""The significance test and the interval, in seeded simulations and against SciPy."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from porebench.scoring.differences import Trials, apply_holm_correction, compute_difference
from porebench.scoring.intervals import Fold, compute_f_interval
from porebench.store.stores import read_runs

REFERENCE = Path(__file__).parents[2] / "results" / "reference"
PORE_COUNT = 400
TRIAL_COUNT = 1000


@cache
def load_reference_counts(protocol, method, store="."):
    """One-to-one counts of the method's `quick` reference runs with default settings, by fold and then seed."""
    counts = defaultdict(dict)
    for record in (run.record for run in read_runs(REFERENCE / store)):
        if (record.origin.protocol, record.method, record.budget, record.settings) == (protocol, method, "quick", {}):
            counts[record.fold][record.seed] = np.array(record.tests[0].points["one-to-one:4"].counts)
    return counts


@cache
def measure_seed_std(*row):
    """The standard deviation of F between seeds on one fold, pooled over folds."""
    folds = [Fold(by_seed, ()) for by_seed in load_reference_counts(*row).values()]
    assert folds and all(len(fold.f_by_seed) >= 3 for fold in folds)
    return np.mean([np.var(list(fold.f_by_seed.values()), ddof=1) for fold in folds]) ** 0.5


def make_fold(hit_counts, impression_count=1):
    """From hits of shape (seeds, images). With as many detections as pores, F is the percentage of hits."""
    counts = [np.column_stack([hits, hits, *[np.full(len(hits), PORE_COUNT)] * 2]) for hits in hit_counts]
    return Fold(dict(enumerate(counts)), np.arange(len(hit_counts[0])) // impression_count)


def simulate_difference(
    rng,
    *,
    gain=0,
    std_from=("L3SF", "baseline", "studies"),
    seed_count=5,
    fold_count=1,
    finger_count=30,
    impression_count=1,
    finger_variance_fraction=0,
    against_filter=False,
    shares_initialisation=False,
):
    """Two methods on the same images. Each has images and fingers that suit it, with a total deviation of 0.7."""
    image_count = finger_count * impression_count
    image_f = rng.normal(80, 2, (fold_count, 1, image_count))

    def simulate_method(gain, seed_count, seed_std):
        by_training = rng.normal(0, seed_std, (1 if shares_initialisation else fold_count, seed_count, 1))
        by_finger = rng.normal(0, 0.7 * finger_variance_fraction**0.5, (fold_count, 1, finger_count))
        by_image = rng.normal(0, 0.7 * (1 - finger_variance_fraction) ** 0.5, (fold_count, 1, image_count))
        f = image_f + gain + by_training + by_finger.repeat(impression_count, axis=2) + by_image
        hit_counts = PORE_COUNT * f / 100 + rng.normal(0, 1.5, (fold_count, seed_count, image_count))
        folds = [make_fold(hits, impression_count) for hits in hit_counts.round()]
        return Trials(folds, trained=seed_std > 0, shares_initialisation=shares_initialisation)

    seed_std = measure_seed_std(*std_from) if std_from else 0
    first = simulate_method(gain, seed_count, seed_std)
    return compute_difference(first, simulate_method(0, *((1, 0) if against_filter else (seed_count, seed_std))))


def measure_significant_fraction(**design):
    rng = np.random.default_rng(0)
    differences = [simulate_difference(rng, **design) for _ in range(TRIAL_COUNT)]
    assert None not in differences
    return np.mean([difference.p_value < 0.05 for difference in differences])


CROSS_SENSOR = ("L3SF-cross", "deeprespore")
FOUR_FINGERS = {"finger_count": 4, "impression_count": 8}
NULL_DESIGNS = {
    "3 seeds": {"seed_count": 3},
    "5 seeds": {},
    "3 seeds across sensors": {"seed_count": 3, "std_from": CROSS_SENSOR},
    "3 seeds against a filter": {"seed_count": 3, "std_from": CROSS_SENSOR, "against_filter": True},
    "3 seeds against a filter, 148 images": {"seed_count": 3, "against_filter": True, "finger_count": 148},
    "5 folds of 1 seed": {"seed_count": 1, "fold_count": 5, "finger_count": 148},
    "5 folds of 1 seed across sensors": {"seed_count": 1, "fold_count": 5, "std_from": CROSS_SENSOR},
    "5 folds of 3 seeds": {"seed_count": 3, "fold_count": 5},
    "5 folds of 3 shared initialisations": {"seed_count": 3, "fold_count": 5, "shares_initialisation": True},
    "4 fingers, a quarter": FOUR_FINGERS | {"finger_variance_fraction": 0.25},
    "4 fingers, half": FOUR_FINGERS | {"finger_variance_fraction": 0.5},
    "4 fingers, half, filters": FOUR_FINGERS | {"finger_variance_fraction": 0.5, "std_from": None, "seed_count": 1},
}


@pytest.mark.parametrize("design", NULL_DESIGNS.values(), ids=NULL_DESIGNS)
def test_false_positive_rate_is_at_most_seven_percent(design):
    assert measure_significant_fraction(**design) <= 0.07


def test_one_point_gain_over_five_seeds_is_usually_significant():
    assert measure_significant_fraction(gain=1) > 0.8


@pytest.mark.parametrize(
    "design",
    [
        {"seed_count": 1},
        {"seed_count": 2, "fold_count": 2},
        {"seed_count": 1, "fold_count": 5, "shares_initialisation": True},
        {"finger_count": 1, "impression_count": 8},
    ],
    ids=str,
)
def test_too_few_trainings_or_fingers_give_no_p_value(design):
    assert simulate_difference(np.random.default_rng(0), gain=10, **design) is None


def assert_equals_scipy(difference, expected):
    actual = difference.p_value, difference.low, difference.high
    assert actual == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_difference_equals_welch_test_without_image_variance():
    a, b = np.array([364, 370, 367, 369]), np.array([360, 362, 365])
    trials = [Trials([make_fold(hits[:, None].repeat(9, axis=1))], trained=True) for hits in (a, b)]
    assert_equals_scipy(compute_difference(*trials), stats.ttest_ind(a / 4, b / 4, equal_var=False))


@pytest.mark.parametrize("impression_count", [1, 5])
def test_difference_equals_paired_test_over_fingers_without_training(impression_count):
    rng = np.random.default_rng(0)
    a = rng.integers(200, 380, (1, 50))
    b = a + rng.integers(-6, 5, (1, 50))
    # Only one row knows the fingers, as after registering a data set again with --group.
    difference = compute_difference(Trials([make_fold(a)], False), Trials([make_fold(b, impression_count)], False))
    finger_f = [hits.reshape(-1, impression_count).mean(axis=1) / 4 for hits in (a, b)]
    assert_equals_scipy(difference, stats.ttest_rel(*finger_f))


def test_difference_equals_paired_test_over_single_finger_folds():
    a, b = np.array([364, 350, 367, 380, 340]), np.array([360, 349, 360, 371, 342])
    trials = [Trials([make_fold([[hit_count]]) for hit_count in hits], trained=True) for hits in (a, b)]
    assert_equals_scipy(compute_difference(*trials), stats.ttest_rel(a / 4, b / 4))


@pytest.mark.parametrize("averaging", ["pooled", "per-image"])
@pytest.mark.parametrize(("method", "image_count"), [("fastpore", 6), ("dpf", 6), ("baseline", 6), ("baseline", 30)])
def test_interval_covers_f_of_population_of_stored_images(method, image_count, averaging):
    population, rng = load_reference_counts("L3SF", method)[5][0], np.random.default_rng(0)
    expected_f = Fold({0: population}, (), averaging).mean_f
    folds = [Fold({0: rng.choice(population, image_count)}, range(image_count), averaging) for _ in range(TRIAL_COUNT)]
    intervals = [compute_f_interval([fold], fold.mean_f) for fold in folds]
    assert 0.92 <= np.mean([low <= expected_f <= high for low, high in intervals]) <= 0.98


def test_interval_width_matches_t_interval():
    hit_counts = np.random.default_rng(0).binomial(PORE_COUNT, 0.8, (1, 200))
    fold = make_fold(hit_counts)
    expected = stats.ttest_1samp(hit_counts[0] / 4, 0).confidence_interval()
    assert compute_f_interval([fold], fold.mean_f) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("hit_counts", [[400, 399], [0, 1], [400, 400], [0, 0]], ids=str)
def test_interval_stays_within_zero_and_hundred(hit_counts):
    fold = make_fold([hit_counts])
    low, high = compute_f_interval([fold], fold.mean_f)
    assert 0 <= low <= fold.mean_f <= high <= 100


def test_holm_correction_counts_every_pair_of_rows():
    assert apply_holm_correction([0.03, 0.001, 0.5]) == pytest.approx([0.15, 0.006, 1])  # four rows make six pairs
    assert apply_holm_correction([0.03]) == [0.03] and apply_holm_correction([]) == []
