"""What the files of annotation programs have in common: labelled shapes, of which some are pores."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import PorebenchError, first_few
from ..core.pores import Array
from .tables import MAX_COORDINATE

LABEL = "pore"
_PORE = re.compile(r"((open|closed|sweat)[ _-]?)?pores?([ _-]?(open|closed))?", re.IGNORECASE)


class Shape(NamedTuple):
    label: str
    kind: str
    centres: Sequence[Sequence[float]] | None  # (x, y) each; None for a kind that marks no point, such as a polygon


def pores_among(path: Path, shapes: Sequence[Shape]) -> Array:
    """The points (n, 2) of a file. Other shapes may lie beside them, such as the finger's outline."""
    marks = [shape for shape in shapes if shape.centres is not None]
    for shape in shapes:
        if shape.centres is None and (not marks or _PORE.fullmatch(shape.label.strip())):
            raise PorebenchError(f"{path} has a {shape.kind} where a pore is expected; mark each pore with a point")
    labels = sorted({shape.label for shape in marks})
    if len(labels) > 1 and not all(_PORE.fullmatch(label.strip()) for label in labels):
        raise PorebenchError(
            f"{path} has points with the labels {first_few([repr(label) for label in labels])}; "
            "label the pores 'pore', 'open pore' or 'closed pore', and remove other points"
        )
    xy = np.array([(x, y) for shape in marks for x, y in shape.centres or ()], float).reshape(-1, 2)
    if not (np.abs(xy) <= MAX_COORDINATE).all():
        raise PorebenchError(f"{path} has a point whose x or y is not a finite number; mend or remove it")
    return xy


def check_size(path: Path, stated: Sequence[int | None], shape: Sequence[int] | None) -> None:
    """Refuse points that were marked on an image of another size. Both sizes are (rows, columns)."""
    if shape is not None and all(stated) and tuple(stated) != tuple(shape):
        raise PorebenchError(
            f"{path} was marked on an image of {stated[1]} x {stated[0]}, not {shape[1]} x {shape[0]}; "
            "pair it with the image that was annotated"
        )
