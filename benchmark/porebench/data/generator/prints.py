"""A whole image: an impression among its surroundings, as a device records it."""

from dataclasses import dataclass

import cv2
import numpy as np

from ...core.pores import Array, Sample
from ...imaging.ridges import blur, lookup
from ..sensors import Sensor
from . import surroundings
from .chance import Chance
from .looks import LOOKS, Look
from .pattern import grow
from .skin import press

VERSION = 2  # identifies the stand-ins; raise it when the images change


@dataclass(frozen=True, eq=False)
class Print(Sample):
    """A generated sample, with all that is known of it. Maps have the image's shape."""

    diameters: Array  # px, one for each pore
    is_open: Array  # one for each pore
    period: float  # px
    orientation: Array  # along the ridge, in radians from the x axis towards the y axis
    finger: Array  # True where the finger lies


def fingerprint(seed: int, shape: tuple[int, int], look: Look | None = None) -> Print:
    """An image of `shape` (rows, columns). Without a `look`, successive seeds go through all of them."""
    look = look or LOOKS[seed % len(LOOKS)]
    chance = Chance(np.random.default_rng([VERSION, seed]), shape)
    period = chance.ratio(*look.period)
    pattern = grow(chance, period, chance.between(*look.tilt))
    partial = chance.happens(look.partial)
    finger = surroundings.outline(chance, period) if partial else np.ones(shape, np.float32)
    impression = press(chance, look, pattern, finger)

    ink, shown = impression.ink, np.ones(len(impression.pores), bool)
    if partial and chance.happens(look.clutter):
        ink = ink + (1 - finger) * (surroundings.clutter(chance) - chance.amount((-0.5, 0.5)))
        # A card's print runs under the finger too. So much of it that the ridges are lost would be no fingerprint.
        if chance.happens(0.3) and (writing := surroundings.writing(chance)).mean() < 0.15:
            ink, shown = ink + writing * (1.2 - ink).clip(0), lookup(writing, impression.pores, shape) < 0.4
    elif partial and chance.happens(0.4):  # a platen or a margin of another shade
        ink = ink + (1 - finger) * chance.between(-1.5, 1.2)
    return Print(
        image=_recorded(chance, look, ink, period),
        pores=impression.pores[shown],
        diameters=impression.diameters[shown],
        is_open=impression.is_open[shown],
        period=pattern.period_within(finger > 0.5),
        orientation=pattern.orientation,
        finger=finger > 0.5,
    )


def background(seed: int, shape: tuple[int, int]) -> Array:
    """An image with no finger in it."""
    chance = Chance(np.random.default_rng([VERSION, seed, 1]), shape)
    ink = surroundings.clutter(chance) if chance.happens(0.9) else np.zeros(shape, np.float32)
    return _recorded(chance, LOOKS[seed % len(LOOKS)], ink, 20)


def _recorded(chance: Chance, look: Look, ink: Array, period: float) -> Array:
    if relief := chance.amount(look.relief):
        angle, smooth = chance.between(0, 2 * np.pi), blur(ink, period / 14)
        dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=period / 48) for order in ((1, 0), (0, 1)))
        ink = ink + relief * (float(np.cos(angle)) * dx + float(np.sin(angle)) * dy)
    ridge = chance.between(*look.ridge_grey)
    contrast = min(chance.amount(look.contrast), 1.5 * (1 - ridge))  # clipping leaves most of a ridge
    image = ridge + contrast * (1 - ink)
    if paper := chance.amount(look.paper):
        image += paper * chance.clouds(chance.ratio(1.5, 5), chance.between(-1, 0))
    if sharpening := chance.amount(look.sharpening):
        image += sharpening * (image - blur(image, 1.5))
    sensor = Sensor(
        blur=chance.amount(look.blur),
        gamma=chance.ratio(*look.gamma),
        light=chance.amount(look.light),
        noise=chance.amount(look.noise),
        jpeg=int(chance.between(35, 95)) if chance.happens(look.jpeg) else None,
    )
    return sensor.capture(Sample(image.astype(np.float32), np.empty((0, 2))), int(chance.random.integers(2**32))).image
