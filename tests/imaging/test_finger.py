import numpy as np
import pytest

from porebench import read_image
from porebench.data.generator.prints import background, fingerprint
from porebench.imaging import finger as fingers
from porebench.imaging.finger import find_finger, ridge_period
from porebench.imaging.measurement import measure_pores
from porebench.imaging.ridges import scaled


def waves(period, angle=0.6, shape=(300, 420)):
    y, x = np.indices(shape)
    return (0.5 + 0.2 * np.cos(2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / period)).astype(np.float32)


@pytest.mark.parametrize("period", [6, 9.5, 18, 27, 60])
def test_the_period_survives_noise_shading_and_a_white_margin(period):
    image = np.pad(waves(period), 100, constant_values=1) * np.linspace(0.5, 1, 620, dtype=np.float32)
    image += np.random.default_rng(0).normal(0, 0.05, image.shape)
    assert ridge_period(image) == pytest.approx(period, rel=0.05, abs=0.5)


def test_a_small_finger_is_found_on_a_large_platen():
    image = np.ones((2600, 2100), np.float32)
    image[2200:2500, 100:520] = waves(20)
    assert ridge_period(image) == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize("noise", [0.003, 0.01, 0.1])
@pytest.mark.parametrize("shading", [0, 0.3])
@pytest.mark.parametrize("shape", [(64, 80), (240, 320), (600, 700)])
def test_a_blank_image_has_no_period(noise, shading, shape):
    image = 0.5 + shading * np.linspace(0, 1, shape[1]) + np.random.default_rng(1).normal(0, noise, shape)
    assert ridge_period((np.round(image * 255) / 255).astype(np.float32)) is None


@pytest.fixture(scope="module")
def prints():
    return [fingerprint(seed, (240, 320)) for seed in range(48)]


def test_period_polarity_and_outline_of_every_look(prints):
    found = [find_finger(each.image) for each in prints]
    errors = [abs(finger.period / each.period - 1) for finger, each in zip(found, prints, strict=True)]
    assert sorted(errors)[-2] < 0.15 and np.median(errors) < 0.04
    assert not any(finger.white_ridges for finger in found)
    assert sum(find_finger(1 - each.image).white_ridges for each in prints) >= 46
    covered = [finger.covers(each.pores, (240, 320)) for finger, each in zip(found, prints, strict=True)]
    assert np.concatenate(covered).mean() > 0.995


def test_textures_are_no_finger():
    assert sum(find_finger(background(seed, (240, 320))) is not None for seed in range(40)) <= 2


def test_tiles_give_the_whole_image(monkeypatch):
    image = fingerprint(3, (500, 700)).image
    whole = find_finger(image)
    monkeypatch.setattr(fingers, "_TILE", 256)
    tiled = find_finger(image)
    assert tiled.period == pytest.approx(whole.period, rel=0.002) and np.mean(tiled.cells != whole.cells) < 0.002


# Counted on the images: ridges along a line across them.
@pytest.mark.parametrize(
    ("name", "period"), [("live/iiti-1.png", 18), ("live/iiti-3.png", 19), ("ink/rolled-1000ppi.jp2", 21)]
)
@pytest.mark.parametrize("scale", [0.5, 1, 2, 4])
def test_real_prints_give_the_period_and_not_its_half(real, name, period, scale):
    finger = find_finger(scaled(read_image(real / name), scale))
    assert finger.period == pytest.approx(period * scale, rel=0.15) and not finger.white_ridges


def test_pores_are_measured(prints):
    measures = [measure_pores(each.image, each.pores, each.period) for each in prints]
    ratios = np.concatenate([m.diameters / each.diameters for m, each in zip(measures, prints, strict=True)])
    right = np.concatenate([m.is_open == each.is_open for m, each in zip(measures, prints, strict=True)])
    assert np.median(np.abs(ratios - 1)) < 0.15 and right.mean() > 0.85
    assert len(measure_pores(prints[0].image, np.empty((0, 2)), 20).diameters) == 0
