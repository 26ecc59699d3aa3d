"""The plugin behind the reproduction report's study puts back the faults that it names."""

from pathlib import Path

import numpy as np
import pytest
import torch

from porebench import Sample, Training
from porebench.learning.crops import Crops
from porebench.learning.schedules import Schedule
from porebench.plugins.registry import Registry

PLUGIN = Path(__file__).parents[2] / "scripts" / "survey_faults.py"
NARROW = {"baseline-faulty": {"channels": 2}, "dahia-survey": {"width": 0.1}, "su-survey": {"width": 0.02, "hidden": 4}}


def patches(monkeypatch, method="baseline-faulty", **faults):
    """The sampler of a short training on three images, each of one grey, with pores at x = 20 and 23 of row 20."""
    used, batch = [], Crops.batch
    monkeypatch.setattr(Crops, "batch", lambda self, step: used.append(self) or batch(self, step))
    samples = [Sample(np.full((48, 48), n / 4, np.float32), np.array([[20.0, 20], [23, 20]])) for n in range(3)]
    detector = Registry([PLUGIN]).get(method).create("paper", {"steps": 1} | NARROW[method] | faults)
    detector.fit(Training(samples, budget="paper"))
    return used[0]


@pytest.mark.parametrize(
    ("faults", "row", "labels"),
    [
        ({}, 20, [0.6, 1, 0.8, 1, 0]),
        ({"overwritten": True}, 20, [0.6, 0.4, 0.6, 1, 0]),
        ({"shifted": True}, 19, [0.8, 0.8, 0.8, 0.8, 0]),
    ],
)
def test_labels(monkeypatch, faults, row, labels):
    corners = np.array([[0, row, column] for column in (18, 20, 21, 23, 40)])
    assert patches(monkeypatch, **faults).labels(corners).flatten().tolist() == pytest.approx(labels, abs=1e-5)


def test_negative_patches_come_from_the_first_images_alone(monkeypatch):
    crops = patches(monkeypatch, negatives_from=2)
    crops.recipe = crops.recipe.but(jitter=0)
    batch = crops.batch(1000)
    is_pore = batch.labels.flatten() > 0
    assert [len(batch.images[chosen].unique()) for chosen in (is_pore, ~is_pore)] == [3, 2]


@pytest.mark.parametrize("method", NARROW)
def test_fading_darkens_every_patch_by_its_own_factor(monkeypatch, method):
    crops = patches(monkeypatch, method, fading=True)
    grey = crops.jittered(np.random.default_rng(0), torch.zeros(500, 1, 3, 3)) / 4 + 0.5
    assert grey.max() <= 0.5 and grey.min() < 0.01 and float(grey.mean()) == pytest.approx(0.25, abs=0.02)


def test_survey_su_has_constant_learning_rate():
    recipe = Registry([PLUGIN]).get("su-survey").create("paper", {}).recipe("paper")
    assert (recipe.learning_rate, Schedule(recipe, 10**5).rate(2000)) == (0.1, 1)


def test_the_surveys_dahia_decays_sixteen_times_as_often():
    theirs, original = (Registry([PLUGIN]).get(name).create("paper", {}) for name in ("dahia-survey", "dahia"))
    assert Schedule(theirs.recipe("paper"), 10**5).rate(2000) == pytest.approx(0.96**16)
    assert Schedule(original.recipe("paper"), 10**5).rate(2000) == pytest.approx(0.96)
