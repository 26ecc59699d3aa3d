from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from porebench import PorebenchError, Recipe, Sample, Training, train
from porebench.learning import trainer
from porebench.learning.crops import Crops, grid_corners
from porebench.learning.layers import valid_block
from porebench.learning.recipe import CROSS_ENTROPY, SQUARED_ERROR, box, cone, density, disc
from porebench.learning.schedules import Schedule
from porebench.plugins.registry import Registry

SHORT = Recipe(cone(4), CROSS_ENTROPY, steps=12, batch=3, crop=16)
both_precisions = pytest.mark.parametrize("precision", ["fp32", "bf16"])


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(valid_block(1, 4), valid_block(4, 4), nn.Dropout(0.2), nn.Conv2d(4, 1, 3))


@pytest.mark.parametrize(
    ("labels", "equation"),
    [
        (cone(5), lambda dx, dy: np.maximum(1 - np.hypot(dx, dy).min(0) / 5, 0)),
        (disc(3), lambda dx, dy: np.hypot(dx, dy).min(0) <= 3),
        (box(7), lambda dx, dy: np.maximum(abs(dx), abs(dy)).min(0) <= 3),
        (density(1), lambda dx, dy: np.exp(-(dx**2 + dy**2) / 2).sum(0) / (2 * np.pi)),
    ],
)
def test_labels_follow_their_equations_from_the_nearest_pore(labels, equation):
    pores = np.array([[12, 9], [15, 10], [3, 20], [28, 4.25]])
    crops = Crops([Sample(np.zeros((40, 50)), pores)], SHORT.but(labels=labels, crop=24), 0, "cpu", 0)
    y, x = np.mgrid[2:26, 5:29]
    expected = equation(x - pores[:, :1, None], y - pores[:, 1:, None])
    assert crops.labels(np.array([[0, 2, 5]]))[0, 0].numpy() == pytest.approx(expected.astype(float), abs=1e-5)


@pytest.mark.parametrize("sampler", ["dense", "uniform", "balanced", "grid"])
def test_images_and_labels_stay_aligned_through_margins_and_flips(sampler):
    samples = []
    for seed, shape in enumerate([(40, 50), (55, 31)]):
        image = (np.random.default_rng(seed).random(shape) < 0.03).astype(np.float32)
        samples.append(Sample(image, np.argwhere(image)[:, ::-1]))
    crops = Crops(samples, SHORT.but(labels=disc(0.5), sampler=sampler, flips=True, batch=40), 3, "cpu", 0)
    batch = crops.batch(70)
    assert batch.labels.sum() > 0 and torch.equal(batch.images[..., 3:-3, 3:-3], batch.labels)


def test_balanced_patches_are_half_pores_and_come_from_every_image(finger):
    samples = [Sample(np.full((128, 160), n, np.float32), finger(n).pores) for n in range(4)]
    batch = Crops(samples, SHORT.on_patches(128, "adam", 1, sampler="balanced"), 8, "cpu", 0).batch(0)
    assert batch.images.shape == (128, 1, 17, 17) and (batch.labels > 0).sum() == 64
    assert batch.images[batch.labels.flatten() == 0].unique().tolist() == [0, 1, 2, 3]


def test_the_papers_patch_counts():
    assert len(grid_corners([(480, 640)] * 90, 80, 10)) == 210_330
    assert len(grid_corners([(240, 320)] * 6240, 80, 80)) == 74_880
    assert len(grid_corners([(240, 320)] * 5, 80, 10)) == 2_125


def test_the_staircase_schedule():
    recipe = SHORT.but(schedule="staircase")
    assert [Schedule(recipe, 9999).rate(step) for step in (0, 1999, 2000, 4000)] == [1, 1, 0.96, 0.96**2]


@both_precisions
def test_early_stopping_keeps_the_best_checkpoint(finger, precision):
    module, scores, seen = small_network(), iter([1, 5, 3, 5, 9]), []

    def validate():
        seen.append(module[-1].weight.detach().clone())
        return next(scores)

    history = train(module, SHORT.but(validate_every=2, patience=2), [finger()], validate=validate, precision=precision)
    assert (history.steps, history.validations) == (8, [1, 5, 3, 5])
    assert torch.equal(module[-1].weight, seen[1]) and not torch.equal(seen[1], seen[3])


@both_precisions
@pytest.mark.parametrize("optimiser", ["muon", "adam", "sgd"])
def test_training_goes_on_from_a_checkpoint_to_the_same_weights(finger, monkeypatch, capsys, optimiser, precision):
    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    recipe, unbroken, resumed = SHORT.but(optimiser=optimiser, validate_every=4), small_network(), small_network()
    fit = partial(train, recipe=recipe, samples=[finger()], precision=precision)
    fit(unbroken, validate=iter([1, 2, 3]).__next__)
    with pytest.raises(StopIteration):
        fit(small_network(), validate=iter([1]).__next__, checkpoint=Path("saved"))
    fit(resumed, validate=iter([2, 3]).__next__, checkpoint=Path("saved"))
    assert "going on from step 7" in capsys.readouterr().err
    assert not torch.equal(unbroken[-1].weight, small_network()[-1].weight)
    for name, tensor in unbroken.state_dict().items():
        assert torch.equal(tensor, resumed.state_dict()[name]), name


@pytest.mark.parametrize(
    ("changes", "forecast"),
    [
        ({}, "12 steps, about 4 minutes"),
        ({"patience": 2}, "12 steps, up to 4 minutes"),
        ({"schedule": "plateau"}, "12 steps, about 4 minutes"),
        ({"schedule": "plateau", "steps": None}, "until validation stops improving; 1,000 steps take about 6 hours"),
    ],
)
def test_a_long_training_says_how_long(finger, monkeypatch, capsys, changes, forecast):
    clock = iter(range(0, 10**6, 20))
    monkeypatch.setattr(trainer.time, "monotonic", lambda: next(clock))
    train(small_network(), SHORT.but(validate_every=1, **changes), [finger()], validate=lambda: 1)
    assert capsys.readouterr().err == f"training: {forecast} on cpu\n"


@both_precisions
def test_divergence_is_an_error(finger, precision):
    recipe = SHORT.but(loss=SQUARED_ERROR, optimiser="sgd", learning_rate=1e12)
    with pytest.raises(PorebenchError, match="diverged"):
        train(small_network(), recipe, [finger()], precision=precision)


def test_golden_output_of_training_and_inference():
    """Record these values again after an intended change, and raise the version of the changed component."""
    random = np.random.default_rng(0)
    y, x = np.indices((96, 96))
    pores = random.integers(0, 96, (30, 2)).astype(float)
    spots = np.exp(-((x - pores[:, :1, None]) ** 2 + (y - pores[:, 1:, None]) ** 2) / 4).sum(0)
    image = (0.4 + 0.2 * np.cos(y / 3 + x / 9) + 0.2 * spots).clip(0, 1).astype(np.float32)
    figures = []
    for name, budget in (("fastpore", "quick"), ("dahia", "paper")):
        detector = Registry().get(name).create(budget, {"steps": 4, "precision": "fp32", "batch": 8})
        detector.fit(Training([Sample(image, pores)], budget=budget))
        figures += [float(figure(detector.pore_map(image))) for figure in (np.mean, np.std)]
    assert figures == pytest.approx([0.0016723, 0.00057709, 0.33926, 0.061941], rel=5e-3)
