"""Finding pores in a user's own images, outside any protocol."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from ..core.errors import PorebenchError
from ..core.files import PathLike
from ..core.pores import Pores
from ..data import images
from .agreement import Agreement
from .batches import Batch, Inputs
from .findings import Format
from .models import Model, load_model

if TYPE_CHECKING:
    import pandas as pd


@cache
def _shipped() -> Model:
    return load_model()


def detect(
    image: PathLike | ArrayLike,
    model: Model | None = None,
    *,
    threshold: float | None = None,
    invert: bool | None = None,
    dpi: float | None = None,
) -> Pores:
    """The pores of an image file or array, by the shipped weights unless a `load_model` result is given.

    `invert` states that the ridges are white (True) or dark (False); by default the image is asked. `dpi` states
    the resolution, which is otherwise judged from the ridges. A file's own tag is not used.
    """
    model = model or _shipped()
    if threshold is not None:
        model = replace(model, threshold=threshold)
    if isinstance(image, str | os.PathLike):
        return model.detect(images.read_image(image), str(image), invert=invert, dpi=dpi)
    return model.detect(images.as_image(image), invert=invert, dpi=dpi)


def detect_files(
    inputs: Inputs,
    out: PathLike,
    model: Model | None = None,
    *,
    format: Format = "csv",
    overlay: bool = False,
    measure: bool = False,
    invert: bool | None = None,
    dpi: float | None = None,
) -> pd.DataFrame:
    """Write `out/NAME.csv` for each image, and return a row for each. A bad image's row has its `error`.

    `format` is "csv", "napari", "imagej", "labelme", "cvat" or "polyu". `overlay` adds `NAME.overlay.png`.
    `measure` adds each pore's `diameter` and `open`, and each image's figures, both to its row and to
    `out/summary.csv`. `invert` and `dpi` are as in `detect`.
    """
    import pandas as pd

    return pd.DataFrame(Batch(inputs, Path(out), format, overlay, measure, invert, dpi).rows(model or _shipped()))


def detect_side_by_side(
    inputs: Inputs,
    out: PathLike,
    models: Mapping[str, Model],
    *,
    format: Format = "csv",
    overlay: bool = False,
    measure: bool = False,
    invert: bool | None = None,
    dpi: float | None = None,
) -> pd.DataFrame:
    """As `detect_files` for each of `models`, into `out/DETECTOR/`. An overlay shows them all, side by side.

    Returns a row for each detector, with its counts and how far it agrees with each other one: the percentage of
    both's pores that pair off within 4 px, in the images that both could do.
    """
    import pandas as pd

    if not models or any(not name.strip(".") or Path(name).name != name for name in models):
        raise PorebenchError("give one detector or more, each under a name that a folder can have")
    totals = {name: Counter({"images": 0, "failed": 0, "pores": 0}) for name in models}
    pooled: dict[str, dict[str, Agreement]] = {name: dict.fromkeys(models, Agreement()) for name in models}
    batch = Batch(inputs, Path(out), format, overlay, measure, invert, dpi, list(models))
    for name, row, agreements in batch.run(models):
        totals[name].update({"failed": 1} if row["error"] else {"images": 1, "pores": row["pores"]})
        for other, agreement in agreements.items():
            pooled[name][other] = pooled[name][other].plus(agreement)
    return pd.DataFrame(
        {"detector": name, **totals[name]} | {f"agrees with {other}": a.percent() for other, a in pooled[name].items()}
        for name in models
    )
