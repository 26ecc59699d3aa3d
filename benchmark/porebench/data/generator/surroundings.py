"""What lies around a finger: its outline, and platen, paper, print, dirt and other textures.

A texture is an amount of ink, like an impression's: 0 is bare and 1 is as dark as a ridge.
"""

import string
from collections.abc import Callable

import cv2
import numpy as np

from ...core.pores import Array
from ...imaging.ridges import blur
from .chance import Chance, ramp


def outline(chance: Chance, period: float) -> Array:
    """1 on the finger and 0 off it: a ragged oval that fades out, or a rectangle cut from another image."""
    along, across = _axes(chance, chance.between(0, np.pi) if chance.happens(0.7) else 0)
    length, width = (max(chance.between(0.25, 0.6) * min(chance.shape), 4 * period) for _ in range(2))
    if chance.happens(0.3):
        return ((np.abs(along) < length) & (np.abs(across) < width)).astype(np.float32)
    inwards = (1 - np.hypot(along / length, across / width) / 1.2) * min(length, width) / period
    return ramp(inwards + chance.between(0.05, 0.35) * chance.field(1.5 * period), chance.ratio(0.15, 1.2))


def clutter(chance: Chance) -> Array:
    """One to three textures, laid over each other."""
    chosen = chance.random.choice(len(_TEXTURES), int(chance.ratio(1, 4)), replace=False)
    layers = [chance.ratio(0.25, 1.3) * _TEXTURES[index](chance) for index in chosen]
    return np.asarray(np.sum(layers, axis=0) / np.sqrt(len(layers)), np.float32)


def writing(chance: Chance) -> Array:
    """Print, rules and pen strokes, as on a record card, in ink that has its own flaws."""
    random = chance.random
    page: Array = np.zeros(chance.shape, np.uint8)
    height = chance.ratio(7, 110)
    font, weight = int(random.integers(8)), max(1, round(height * chance.between(0.04, 0.22)))
    first = chance.between(0, chance.shape[0]) if chance.happens(0.5) else 0
    for line in range(int(chance.ratio(1, 40))):
        text = "".join(random.choice(list(string.ascii_letters + string.digits + " " * 12), 70))
        place = (int(chance.between(-height, 30)), int(first + (line + 1) * height * 1.5))
        cv2.putText(page, text.upper() if font % 2 else text, place, font, height / 22, (255,), 1, cv2.LINE_AA)
    page = cv2.dilate(page, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (weight, weight)))
    for _ in range(random.poisson(1)):
        stroke = chance.wandering(12, 60, chance.amount((-0.3, 0.4)))
        cv2.polylines(page, [stroke], False, (255,), int(chance.ratio(1, 16)), cv2.LINE_AA)
    if chance.happens(0.3):
        page = cv2.resize(cv2.transpose(page), chance.shape[::-1])
    flaws = 1 + chance.between(0, 0.3) * chance.field(chance.ratio(2, 7))
    return np.asarray(page.astype(np.float32) / 255 * flaws)


def _axes(chance: Chance, angle: float) -> tuple[Array, Array]:
    """Each pixel's place along and across `angle`, from a point near the image's middle."""
    y, x = np.indices(chance.shape, np.float32)
    centre = 0.5 * chance.point() + 0.25 * np.array(chance.shape[::-1])
    x, y = x - float(centre[0]), y - float(centre[1])
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin, y * cos - x * sin


def _grain(chance: Chance) -> Array:
    return 0.3 + 0.3 * chance.clouds(chance.ratio(1, 8), chance.between(-1.5, 0.8))


def _stains(chance: Chance) -> Array:
    """Blots, and with a low level a dark sheet with bright holes."""
    level = chance.between(-2, 2.5)
    return ramp(chance.clouds(chance.ratio(2.5, 16), chance.between(-1.5, 1)) - level, chance.ratio(0.1, 1.5))


def _fibres(chance: Chance) -> Array:
    """Wood, brushed metal or hair: noise that is drawn out in one direction, and has no one spacing."""
    along, across = _axes(chance, chance.between(0, np.pi))
    noise = chance.clouds(chance.ratio(1.5, 5), chance.between(-0.2, 0.6))
    across = across + chance.amount((-10, 20)) * chance.field(120)
    drawn = cv2.remap(noise, along / chance.ratio(3, 40), across, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(0.4 + 0.3 * drawn)


def _lattice(chance: Chance) -> Array:
    """Cloth, a halftone screen, a mesh or squared paper."""
    pitch = chance.ratio(4, 60)
    sag = chance.amount((-0.1, 0.15)) * pitch * chance.field(5 * pitch)
    first, second = (np.cos((axis + sag) * (2 * np.pi / pitch)) for axis in _axes(chance, chance.between(0, np.pi)))
    weave = (first + second) / 2 if chance.happens(0.5) else np.maximum(first, second)
    threads = ramp(weave - chance.between(-0.3, 0.8), chance.ratio(0.1, 1.5))
    return 1 - threads if chance.happens(0.5) else threads


def _things(chance: Chance) -> Array:
    """Overlapping discs, bars and lines of all sizes and shades, whose statistics are a photograph's."""
    canvas = np.full(chance.shape, chance.random.integers(256), np.uint8)
    smallest = chance.ratio(1.5, 12)
    for _ in range(int(chance.ratio(5, 700))):
        x, y = chance.point().astype(int).tolist()
        size, shade = int(min(smallest / chance.between(0.01, 1) ** 0.8, 200)), (chance.between(0, 255),)
        if chance.happens(0.5):
            cv2.circle(canvas, (x, y), size, shade, -1, cv2.LINE_AA)
        elif chance.happens(0.5):
            cv2.rectangle(canvas, (x, y), (x + size, y + int(size * chance.ratio(0.2, 8))), shade, -1)
        else:
            cv2.polylines(canvas, [chance.wandering(3 * size, 4, 0.3)], False, shade, 1 + size // 6, cv2.LINE_AA)
    return blur(canvas.astype(np.float32) / 255, chance.amount((-1, 2)))


_TEXTURES: tuple[Callable[[Chance], Array], ...] = (
    writing,
    writing,
    _grain,
    _grain,
    _stains,
    _fibres,
    _lattice,
    _things,
)
