"""Whether a data set's annotations lie on its pores.

Pores are bright spots, so the mean blob response under an image's points is highest when they are read rightly.
It is measured in standard deviations of the image's response: n points that miss the pores average 0, give or
take 1 / sqrt(n).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.console import note, track
from ..core.errors import PorebenchError, first_few
from ..core.pores import Array, inside
from ..imaging.finger import find_finger, period_or_typical
from ..imaging.ridges import blur, lookup
from .datasets import Registration
from .images import image_turn
from .items import Item
from .turns import SWAP, TURNS, UPRIGHT, Turn

_ENOUGH_POINTS = 30
_FAINT, _CLEAR = 0.5, 1.0  # mean responses
# How much better a shift by one pixel must fit. One image's points may lean a little by chance.
_SET_SHIFT_GAIN, _IMAGE_SHIFT_GAIN = 1.15, 1.4


class _Fit(NamedTuple):
    """The mean response under one image's points: as they are, and moved a pixel each way along the diagonal."""

    item: Item
    points: int
    as_given: float
    lower: float
    higher: float


def check_annotations(stated: Registration, items: Sequence[Item]) -> int:
    """Count the pores, and refuse points that are turned, mirrored, a pixel off or another image's."""
    fits = [fit for item in track(items, f"checking {stated.name}") if (fit := _fit(item))]
    count = sum(fit.points for fit in fits)
    if count >= _ENOUGH_POINTS:
        _check_set(stated, fits)
        _check_images(stated, [fit for fit in fits if fit.points >= _ENOUGH_POINTS])
    return count


def has_dark_pores(items: Sequence[Item]) -> bool:
    """Whether most images' points lie on dark spots, as they do where ridges are white."""
    samples = (sample for item in items if len((sample := item.load()).pores))
    responses = [_response(_blobs(sample.image), sample.pores) for sample in samples]
    return bool(responses and np.median(responses) < -_FAINT)


def has_white_ridges(items: Sequence[Item]) -> bool:
    """The same question for images without annotations, put to the ridges."""
    fingers = [finger for item in items if (finger := find_finger(item.pixels()))]
    return 2 * sum(finger.white_ridges for finger in fingers) > len(fingers)


def _blobs(image: Array) -> Array:
    sigma = max(0.7, period_or_typical(image) / 22)
    blobs = blur(image, sigma) - blur(image, 1.6 * sigma)
    return np.asarray(blobs / (blobs.std() + 1e-9))


def _fit(item: Item) -> _Fit | None:
    sample = item.load()
    if not len(pores := sample.pores):
        return None
    blobs = _blobs(sample.image)
    responses = {turn: _response(blobs, turn.points(pores, blobs.shape)) for turn in TURNS.values()}
    if responses[UPRIGHT] < -_FAINT - 4 / np.sqrt(len(pores)):
        raise PorebenchError(
            f"{item.points}: the points lie on dark spots, so the ridges of {item.image.name} are read as white; "
            "give all images of the set one polarity, and mend or --forget any --invert or --no-invert"
        )
    best = max(responses, key=responses.__getitem__)
    if responses[best] > 2 * max(responses[UPRIGHT], 0) + _FAINT + 4 / np.sqrt(len(pores)):
        raise _turned(item, best)
    return _Fit(item, len(pores), responses[UPRIGHT], _response(blobs, pores - 1), _response(blobs, pores + 1))


def _response(blobs: Array, xy: Array) -> float:
    return float(np.mean(lookup(blobs, xy, blobs.shape) * inside(xy, blobs.shape)))


def _turned(item: Item, turn: Turn) -> PorebenchError:
    if turn == image_turn(item.image):
        return item.ignored_turn(turn)
    if turn == SWAP:
        return PorebenchError(
            f"{item.points}: the axes look swapped, since the points lie on pores only when x and y "
            "change places; mend the header, or give the other --axes"
        )
    return PorebenchError(
        f"{item.points}: the points lie on pores only when they are {turn.words}; "
        "measure x rightwards and y downwards from the top left of the image as it is shown"
    )


def _check_set(stated: Registration, fits: Sequence[_Fit]) -> None:
    responses = [(fit.as_given, fit.lower, fit.higher) for fit in fits]
    as_given, lower, higher = np.average(responses, axis=0, weights=[fit.points for fit in fits])
    if max(lower, higher) > _SET_SHIFT_GAIN * max(as_given, _FAINT):
        origin = stated.convention().origin or 0
        finding = f"{stated.path}: the annotations fit the pores better when moved by one pixel"
        if stated.origin is None and (lower > higher) == (origin == 0):
            raise PorebenchError(
                f"{finding}, so they look {1 - origin}-based; register them with `porebench data add "
                f"{stated.name} PATH --origin {1 - origin}`, or with --origin {origin} if they are right as they are"
            )
        note(f"{finding}; they are read as {origin}-based")
    elif as_given < 0.3:
        note(f"{stated.path}: the annotations do not lie on bright spots; do they belong to these images?")


def _check_images(stated: Registration, fits: Sequence[_Fit]) -> None:
    """Find the few files that differ from the rest, which a mean over the set would hide."""
    if not fits:
        return
    shifted = [fit for fit in fits if max(fit.lower, fit.higher) > _IMAGE_SHIFT_GAIN * max(fit.as_given, _CLEAR)]
    if stated.origin is None and 0 < len(shifted) < len(fits):
        raise PorebenchError(
            f"{first_few([fit.item.points for fit in shifted])}: unlike the other files, the points fit the pores "
            "better when moved by one pixel; mend them, or give `data add` "
            f"--origin {stated.convention().origin or 0} if they are right as they are"
        )
    usual = float(np.quantile([fit.as_given for fit in fits], 0.75))
    astray = [fit for fit in fits if abs(fit.as_given) < min(usual / 5, 3 / np.sqrt(fit.points))]
    if usual > _CLEAR and astray:
        raise PorebenchError(
            f"{first_few([fit.item.points for fit in astray])}: unlike the other files, the points lie on pores "
            "no more than by chance; check that they belong to the image, and mend or remove them"
        )
