"""Working on a large image in overlapping blocks, which bounds the memory."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from ..core.pores import Array, Pores
from .normalisation import View
from .ridges import scaled
from .tiles import Span, spans

BLOCK, _HALO, _UNIT = 2560, 128, 16  # px, after resampling


def in_blocks(image: Array, scale: float, detect: Callable[[Array, float], Sequence[Pores]]) -> Sequence[Pores]:
    """What `detect(image, scale)` gives: one or more sets of scored pores, found in the image resampled by `scale`.

    A large image is resampled here, once, so that all its blocks lie on one pixel grid.
    """
    if max(image.shape) * scale <= BLOCK:
        return detect(image, scale)
    whole = View(scaled(image, scale), image.shape)
    by_block = []
    # Rounded up, so that the last block too starts where a strided network's cells do.
    lengths = [-(-length // _UNIT) * _UNIT for length in whole.pixels.shape]
    for y, x in product(*(spans(length, BLOCK, _HALO, _UNIT) for length in lengths)):
        by_block.append([kept_part(found, y, x) for found in detect(whole.pixels[y.seen, x.seen], 1)])
    return [whole.back(joined(parts)) for parts in zip(*by_block, strict=True)]


def kept_part(found: Pores, y: Span, x: Span) -> Pores:
    """Of the pores found in what two spans see, those in what they keep, in the whole image's pixels."""
    xy = found.xy + np.array([x.seen.start, y.seen.start])
    own = (xy + 0.5 >= (x.kept.start, y.kept.start)) & (xy + 0.5 < (x.kept.stop, y.kept.stop))
    return Pores(xy, found.scores).select(own.all(axis=1))


def joined(parts: Sequence[Pores]) -> Pores:
    """Sets of scored pores as one."""
    scores = np.concatenate([np.asarray(part.scores) for part in parts])
    return Pores(np.concatenate([part.xy for part in parts]), scores)
