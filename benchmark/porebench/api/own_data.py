"""The images that `fit` learns from, and those that it holds out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..core.console import note
from ..core.errors import PorebenchError, first_few
from ..core.files import PathLike
from ..data.catalogue import open_one, spot_check
from ..data.checks import has_white_ridges
from ..data.images import image_shape
from ..data.items import Contents, Item
from .outputs import Outputs

_HELD_OUT_EVERY = 5  # fingers


def own_images(data: PathLike, unlabelled: PathLike | None) -> tuple[list[Item], list[Item]]:
    """The annotated images of `data`, and without labels all those of `unlabelled`, or else the rest of `data`."""
    dataset = open_one(data)
    if not dataset.annotated:
        raise PorebenchError(
            f"{data} has no annotated image; write points for some with `porebench detect --format`, and correct them"
        )
    outputs = Outputs()
    raw = [item for item in dataset.annotated if item.points and outputs.is_unchanged(item.points)]
    annotated = [item for item in dataset.annotated if item not in raw]
    if not annotated:
        note(f"every point file in {data} is as `detect` wrote it, so the model will learn that detector's mistakes")
        annotated, raw = raw, []
    elif raw:
        note(f"{first_few([item.points for item in raw])} left out: as `detect` wrote them, and not yet corrected")
    if not any(map(_has_pores, annotated)):
        raise PorebenchError(f"the point files of {data} are empty; mark the pores of one image or more")
    others = [*dataset.unlabelled, *raw]
    if unlabelled:
        target = open_one(unlabelled)
        others = [*target.unlabelled, *target.annotated]
    return annotated, [replace(item, points=None, frame=None) for item in others]


def held_out(items: Sequence[Item], contents: Contents, seen: frozenset[str]) -> list[Item]:
    """The images of every fifth finger, counted from the last, or none if only one finger has pores.

    Fingers whose images are not among `seen`, those of the starting weights, come first.
    """
    fingers = defaultdict(list)
    for item in items:
        fingers[item.finger or contents[item.image].pixels].append(item)
    with_pores = [images for images in fingers.values() if any(map(_has_pores, images))]
    if len(with_pores) < 2:
        return []
    unseen = [images for images in with_pores if not any(seen & contents[item.image].marks() for item in images)]
    if not unseen:
        note("The starting weights have seen all these fingers, so the figures below flatter them")
    return [item for images in (unseen or with_pores)[::-_HELD_OUT_EVERY][::-1] for item in images]


def misjudged_polarity(items: Sequence[Item]) -> bool | None:
    """Whether the files' ridges are white, if `detect` would judge that wrongly. Their annotations tell the truth."""
    return items[0].invert if has_white_ridges(spot_check(items, with_turned=False)) else None


def _has_pores(item: Item) -> bool:
    return bool(len(item.pores(image_shape(item.image))))
