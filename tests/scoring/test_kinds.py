import numpy as np
import pytest

from porebench.scoring import kinds
from porebench.scoring.criteria import one_to_one

PORES = np.array([[50, 50], [54, 50], [3, 30], [20, 70], [80, 20], [80, 80], [30, 30]], float)
FOUND = np.array([[50, 50], [30, 30], [32, 30], [80, 26], [95, 50], [60, 90], [10, 90]], float)
SEEN = kinds.Appearance(faint=PORES[:, 1] == 70, off_finger=FOUND[:, 0] == 95, in_valley=FOUND[:, 0] >= 60)


def sorted_errors(pores, found, appearance):
    matching = one_to_one(pores, found, 4)
    missed = kinds.missed_kinds(pores, matching, (100, 100), 12, appearance)
    return missed, kinds.false_kinds(pores, found, matching, appearance)


def test_each_error_of_a_worked_case_has_its_kind():
    missed, false = sorted_errors(PORES, FOUND, SEEN)
    assert missed == {"touching": 1, "edge": 1, "faint": 1, "other": 2}
    assert false == {"twin": 1, "near_miss": 1, "off_finger": 1, "valley": 1, "other": 1}


def test_without_the_image_its_kinds_count_as_other():
    assert sorted_errors(PORES, FOUND, None) == (
        {"touching": 1, "edge": 1, "other": 3},
        {"twin": 1, "near_miss": 1, "other": 3},
    )


@pytest.mark.parametrize(("pores", "found"), [(0, 0), (0, 3), (1, 0), (3, 0)])
def test_an_empty_side_makes_every_point_of_the_other_an_error(pores, found):
    missed, false = sorted_errors(PORES[:pores], FOUND[:found], None)
    assert (sum(missed.values()), sum(false.values())) == (pores, found)
    assert kinds.counts_by_radius([PORES[:pores]], [FOUND[:found]])[-1].tolist() == [[0, 0, found, pores]]


def test_counts_by_radius_are_those_of_each_image_matched_alone():
    random = np.random.default_rng(0)
    pores, found = ([random.integers(0, 40, (n, 2)) + 0.0 for n in sizes] for sizes in ([30, 0, 45], [50, 5, 20]))
    for radius, counts in zip(kinds.RADII, kinds.counts_by_radius(pores, found), strict=True):
        assert counts[:, 0].tolist() == [
            one_to_one(*pair, radius).is_true.sum() for pair in zip(pores, found, strict=True)
        ]
