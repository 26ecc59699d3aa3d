"""Curves and `porebench score`."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from timing import command, report, timed

import porebench
from porebench import Pores
from porebench.data.points import write_points
from porebench.scoring.criteria import Criterion
from porebench.scoring.curves import Truth, Yardstick, curve


def points(random, count):
    """Truth at L3-SF's density, and detections: most of it, moved a little, and some weak false ones."""
    side = (count * 635) ** 0.5
    truth = random.uniform(0, side, (count, 2)).round()
    true = truth[: count * 9 // 10] + random.normal(0, 1, (count * 9 // 10, 2))
    false = random.uniform(0, side, (count - len(true), 2))
    return truth, Pores(
        np.vstack([true, false]), np.r_[random.uniform(0.3, 1, len(true)), random.uniform(0, 0.6, len(false))]
    )


def scoring():
    random = np.random.default_rng(0)
    truths, found = zip(*(points(random, 413) for _ in range(148)), strict=True)

    def brute_force():
        for truth, pores in zip(truths, found, strict=True):
            for threshold in np.linspace(0, 0.9, 10):
                distance = cdist(pores.xy[pores.scores > threshold], truth)
                np.count_nonzero(distance.argmin(0)[distance.argmin(1)] == np.arange(len(distance)))

    slow = timed(brute_force, 3)
    for name in ("bidirectional", "one-to-one:4", "euclidean:4"):
        yardstick = Yardstick(Criterion.parse(name))
        seconds = timed(lambda y=yardstick: curve(y.sweeps(found, list(map(Truth, truths)))), 3)
        report("scoring", f"exact ROC curve, 148 images, {name}", seconds, slow, "brute force at 10 thresholds")
    for count in (400, 200_000):
        truth, pores = points(random, count)
        write_points(Path(f"found-{count}.csv"), pores)
        write_points(Path(f"truth-{count}.csv"), Pores(truth), "truth")
        command(f"score found-{count}.csv truth-{count}.csv")
    report("api", "score, 400 points", timed(lambda: porebench.score("found-400.csv", "truth-400.csv")))


SECTIONS = (scoring,)
