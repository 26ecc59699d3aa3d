from dataclasses import replace

import numpy as np
import pytest

from porebench import PorebenchError
from porebench.data.generator.looks import CLEAN, SCANNERS
from porebench.data.generator.prints import VERSION, fingerprint
from porebench.data.items import Generated
from porebench.imaging.ridges import lookup, orientation

FLAWLESS = replace(
    CLEAN,
    period=(30, 30),
    valley=(0.3, 0.3),
    softness=(0.04, 0.04),
    pore_radius=(0.11, 0.11),
    pore_flatness=(3, 3),
    pore_depth=(2, 2),
    pore_spacing=(1.1, 1.1),
    ridge_grey=(0, 0),
    contrast=(1, 1),
    gamma=(1, 1),
    partial=0,
    jpeg=0,
    **dict.fromkeys(
        ("grain", "mottle", "crown", "furrow", "scars", "poreless", "open_pores", "noise", "light"), (0, 0)
    ),
)


def test_a_seed_gives_one_image():
    first, again, other = (fingerprint(seed, (96, 128)) for seed in (1, 1, 13))
    assert np.array_equal(first.image, again.image) and np.array_equal(first.pores, again.pores)
    assert not np.array_equal(first.image, other.image)


def test_the_stand_ins_are_those_of_their_version():
    """If this fails, the images have changed: raise VERSION, and redo the reference runs on the stand-ins."""
    made = [fingerprint(1, (240, 320), look) for look in SCANNERS.values()]
    assert VERSION == 2
    assert [len(each.pores) for each in made] == pytest.approx([166, 309], rel=0.03)
    assert [each.image.mean() for each in made] == pytest.approx([0.4438, 0.4707], abs=0.002)


def test_images_of_an_earlier_version_are_not_replaced_by_others():
    with pytest.raises(PorebenchError, match="earlier generator"):
        Generated(1, (240, 320), 1200).sample()


def test_diameters_and_openings_agree_with_the_bright_regions():
    from skimage.measure import label

    for open_pores in (0, 1):
        made = fingerprint(5, (400, 400), replace(FLAWLESS, open_pores=(open_pores, open_pores)))
        regions = label(made.image > 0.5)
        areas = np.bincount(regions.ravel())[lookup(regions, made.pores, regions.shape)]
        joins_a_valley = areas > 300
        assert np.mean(made.is_open == joins_a_valley) > 0.9 and abs(made.is_open.mean() - open_pores) < 0.2
        if not open_pores:
            assert np.median(2 * np.sqrt(areas / np.pi) / made.diameters) == pytest.approx(1, abs=0.08)


def test_period_and_orientation_agree_with_the_image():
    made = fingerprint(2, (512, 512), replace(FLAWLESS, valley=(0.5, 0.5), softness=(0.4, 0.4)))
    power = np.abs(np.fft.fft2(made.image - made.image.mean())) ** 4
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(512)] * 2))
    assert 1 / np.average(frequency, weights=power) == pytest.approx(made.period, rel=0.07)
    assert np.median(np.abs(np.sin(orientation(made.image, 30) - made.orientation))) < 0.08


def test_no_pore_lies_off_the_finger():
    made = fingerprint(4, (400, 500), replace(FLAWLESS, partial=1))
    assert 0.1 < made.finger.mean() < 0.9 and lookup(made.finger, made.pores, (400, 500)).all()
