"""Units of length in point files."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ..core.pores import Array, distinct

Unit = Literal["px", "mm", "cm", "um", "inch"]  # those that a user can state

PER_INCH = {"inch": 1, "m": 0.0254, "cm": 2.54, "mm": 25.4, "um": 25_400, "nm": 25_400_000}
_SPELLINGS = {
    "px": ("pix", "pixel", "pixels"),
    "inch": ("in", "inches"),
    "um": ("micron", "microns"),
    "percent": ("pct",),
}
_METRIC_PREFIXES = {"m": "", "cm": "centi", "mm": "milli", "um": "micro", "nm": "nano"}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in (unit, *spellings)} | {
    spelling: unit
    for unit, prefix in _METRIC_PREFIXES.items()
    for spelling in (unit, *(prefix + metre for metre in ("metre", "metres", "meter", "meters")))
}

_FINGER_MM = 50  # no print is larger, so none has larger coordinates in millimetres, centimetres or inches
_LEAST_AREA_PER_PORE = 4  # square pixels; real pores have a hundred or more each
_CORNER = 1 / 16  # of an image's side; at 500 dpi a millimetre is 20 px


def cannot_be_pixels(xy: Array, shape: Sequence[int] | None) -> bool:
    """Whether points (n, 2) crowd into the first few pixels, of an image of `shape` (rows, columns) if it is known."""
    if not len(xy) or (far := np.abs(xy).max(axis=0)).max() > _FINGER_MM or (xy * 2 % 1 == 0).all():
        return False
    count = len(distinct(xy))
    if far.max() <= 1:
        return count >= 3 or shape is not None
    in_corner = shape is not None and (far < _CORNER * np.array([shape[1], shape[0]])).all()
    return bool((count >= 3 and in_corner) or (count >= 10 and far.prod() < _LEAST_AREA_PER_PORE * count))
