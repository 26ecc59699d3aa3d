import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from porebench import PorebenchError, Pores
from porebench.scoring.criteria import Criterion
from porebench.scoring.curves import Curve, Truth, Yardstick, curve, rates, sweep

# The bidirectional counts are from Dahia and Segundo's evaluator, and the one-to-one counts from NetworkX.
CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text().splitlines()]
CRITERIA = ["bidirectional", "one-to-one:4", "one-to-one:1.5", "euclidean:3", "manhattan:3", "ridge-width:0.5"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_counts_agree_with_other_evaluators(case):
    table = np.array(case["detections_xy_score"], float).reshape(-1, 3)
    found, truth = Pores(table[:, :2], table[:, 2]), Truth(np.array(case["truth_xy"], float).reshape(-1, 2))
    for name, key in (("bidirectional", "true_bidirectional"), ("one-to-one:4", "true_one_to_one_4")):
        swept = sweep(found, truth, Criterion.parse(name))
        for expected in case["expected"]:
            counts = swept.at(expected["score_above"]).tolist()
            assert counts == [expected[key], expected[key], expected["detections"], expected["truth"]]


def brute_force(name, found, truth):
    """(true, found, detections, truth), straight from the definitions. The ridge width is 5."""
    found, truth = (np.array(sorted(p, key=lambda xy: xy[::-1])).reshape(-1, 2) for p in (found, set(truth)))
    if not len(found) or not len(truth):
        return 0, 0, len(found), len(truth)
    kind, _, radius = name.partition(":")
    distance = cdist(found, truth, "cityblock" if kind == "manhattan" else "euclidean")
    if kind == "bidirectional":
        true = hit = sum(distance[:, j].argmin() == i for i, j in enumerate(distance.argmin(axis=1)))
    elif kind == "one-to-one":
        near = distance <= float(radius)
        true = hit = near[linear_sum_assignment(near, maximize=True)].sum()
    else:
        near = distance.min(axis=1) <= float(radius) * (5 if kind == "ridge-width" else 1)
        true, hit = near.sum(), len(set(distance.argmin(axis=1)[near]))
    return true, hit, len(found), len(truth)


def worked_rates(true, hit, detections, truth):
    recall, precision = hit / truth if truth else 0, true / detections if detections else 1
    f = 2 * recall * precision / (recall + precision) if recall + precision else 0
    return 100 * recall, 100 * (1 - precision), 100 * f


# A small lattice makes ties of distance and of score common.
point = st.tuples(st.integers(0, 12), st.integers(0, 12))
image = st.tuples(st.lists(st.tuples(point, st.integers(-2, 6)), max_size=14), st.lists(point, min_size=1, max_size=10))


@pytest.mark.parametrize("averaging", ["pooled", "per-image"])
@pytest.mark.parametrize("name", CRITERIA)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(images=st.lists(image, min_size=1, max_size=3))
def test_every_point_of_a_curve_equals_brute_force(name, averaging, images):
    found = [Pores([xy for xy, _ in each], [score for _, score in each]) for each, _ in images]
    truths = [Truth(np.array(truth, float), ridge_width=5) for _, truth in images]
    whole = curve(Yardstick(Criterion.parse(name)).sweeps(found, truths), averaging)
    assert len(whole.thresholds) == 1 + len({score for each, _ in images for _, score in each})
    for threshold, figures in zip(whole.thresholds, whole.rates, strict=True):
        counts = [brute_force(name, [xy for xy, s in each if s > threshold], truth) for each, truth in images]
        pooled = worked_rates(*np.sum(counts, axis=0))
        expected = pooled if averaging == "pooled" else np.mean([worked_rates(*each) for each in counts], axis=0)
        assert figures == pytest.approx(expected, abs=1e-9)


def test_the_border_drops_both_sides_under_bidirectional_only():
    points = np.array([[7, 20], [8, 20], [51, 20], [52, 20], [30, 31], [30, 32]], float)
    found, truth = [Pores(points)], [Truth(points, (40, 60))]
    assert Yardstick(Criterion.parse("bidirectional"), 8).sweeps(found, truth)[0].at(None).tolist() == [3] * 4
    assert Yardstick(Criterion.parse("one-to-one:4"), 8).sweeps(found, truth)[0].at(None).tolist() == [6] * 4


def test_rates_of_a_worked_case_and_of_nothing():
    assert rates(np.array([6, 6, 8, 12])) == pytest.approx([50, 25, 60])
    assert rates(np.array([0, 0, 0, 12])).tolist() == [0, 0, 0]


def test_an_fdr_is_read_off_the_curve_and_never_extrapolated():
    points = Curve(np.arange(5, 0, -1), np.array([[0, 0, 0], [50, 4, 0], [80, 9, 0], [85, 12, 0], [90, 30, 0]]))
    assert [points.at_fdr(fdr) for fdr in (10, 12, 2, 50)] == [(2, True), (3, True), (1, False), (4, False)]


@pytest.mark.parametrize("text", ["euclidean", "euclidean:-1", "manhattan:nan", "bidirectional:4", "one-to-on:4"])
def test_a_wrong_criterion_is_refused(text):
    with pytest.raises(PorebenchError, match="criterion"):
        Criterion.parse(text)


@pytest.mark.parametrize(
    ("name", "pore_of"), [("bidirectional", [0, -1, 2]), ("one-to-one:4", [1, 0, -1]), ("euclidean:4", [0, 0, -1])]
)
def test_who_matched_whom(name, pore_of):
    """The first detection lies between two pores, and the second can reach only the nearer of them."""
    truth, ranked = np.array([[0.0, 0], [5, 0], [50, 50]]), np.array([[2.0, 0], [-3, 0], [60, 50]])
    matching = Criterion.parse(name).match(truth, ranked)
    assert matching.pore_of.tolist() == pore_of
    assert np.flatnonzero(matching.is_found).tolist() == sorted(set(pore_of) - {-1})
