"""Validation judges a detector as the test images will."""

from pathlib import Path

import pytest

from porebench import Training
from porebench.plugins.registry import Registry

RESCALED = """
from porebench import Pores, register
from porebench_methods.{module} import {parent}

@register("rescaled")
class Rescaled({parent}):
    def detect(self, image):
        found = super().detect(image)
        return Pores(found.xy, found.scores * 64)
"""


@pytest.mark.parametrize(
    ("module", "parent", "options"),
    [("dog", "DifferenceOfGaussians", ""), ("dahia", "Dahia", "--set steps=20 --set precision=fp32 --set iou=0")],
)
def test_the_threshold_is_picked_on_what_an_overriding_detect_gives(cli, small, module, parent, options):
    Path("rescaled.py").write_text(RESCALED.format(module=module, parent=parent))
    rows = cli.rows(f"{small} --plugin rescaled.py --method {module},rescaled {options}")
    strict = {row["method"]: row for row in rows if row["criterion"].startswith("one-to-one")}
    assert strict["rescaled"]["threshold"] == pytest.approx(64 * strict[module]["threshold"])
    assert strict["rescaled"]["f"] == strict[module]["f"]


@pytest.mark.parametrize(("budget", "ious"), [("standard", 8), ("paper", 1)])
def test_training_is_steered_by_the_best_read_out_except_as_published(finger, budget, ious):
    detector = Registry().get("baseline").create(budget, {"steps": 2, "channels": 4, "batch": 2, "floor": 0})
    counts = []

    def score(found):
        counts.append(len(found[0]))
        return counts[-1]

    training = Training([finger(0)], [finger(1)], budget=budget, score=score)
    detector.fit(training)
    assert len(counts) == ious and len(detector.detect(finger(1).image)) in counts
    assert detector.train_on(training, training.train).validations == [max(counts[ious:])]
