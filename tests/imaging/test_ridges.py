import numpy as np
import pytest

from porebench.imaging import ridges


def waves(period, angle=0.6, shape=(300, 420)):
    y, x = np.indices(shape)
    return (0.5 + 0.2 * np.cos(2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / period)).astype(np.float32)


@pytest.mark.parametrize("angle", [0.3, 1.2, 2.5])
def test_orientation_runs_along_the_ridges_and_enhancement_keeps_them(angle):
    clean = waves(20, angle)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape).astype(np.float32)
    assert ridges.orientation(noisy, 20)[50:-50, 50:-50] == pytest.approx(angle, abs=0.08)
    assert np.abs(ridges.enhance(noisy, 20) - (clean - 0.5))[50:-50, 50:-50].mean() < 0.03


def test_contrast_is_evened_out_up_to_the_edge_of_the_finger():
    normal, finger = ridges.local_contrast(np.pad(waves(28) * 0.3, 80, constant_values=1), 28)
    alone, _ = ridges.local_contrast(waves(28), 28)
    assert np.abs(normal[84:-84, 84:-84] - alone[4:-4, 4:-4]).mean() < 0.05
    assert ridges.lookup(finger, np.array([[20, 20], [200, 70], [200, 90]]), normal.shape).tolist() == [0, 0, 1]
