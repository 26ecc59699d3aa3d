"""Scoring point files against each other, without a protocol."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import PorebenchError, first_few
from ..core.files import PathLike
from ..core.pores import Array, Pores, check_threshold
from ..data.datasets import holds_points, pair
from ..data.images import find_files
from ..data.points import SUFFIXES, Axes, Convention, check_inside, read_points
from ..data.units import Unit
from ..scoring.criteria import STANDARD, Criteria, one_to_one, parsed
from ..scoring.curves import COUNTS, RATES, Averaging, Truth, combine, sweep, terms

_SWAP_RADIUS = 3  # px; about a tenth of unrelated points find a pore so near
_SWAP_MARGIN = 16  # matches, beyond what chance gives a poor detector on a small image


def score(
    detections: PathLike,
    truth: PathLike,
    criteria: Criteria = None,
    *,
    threshold: float | None = None,
    border: int = 0,
    size: tuple[int, int] | None = None,
    averaging: Averaging = "pooled",
    ridge_width: float | None = None,
    axes: Axes | None = None,
    origin: float | None = None,
    dpi: float | None = None,
    unit: Unit | None = None,
    truth_axes: Axes | None = None,
    truth_origin: float | None = None,
    truth_unit: Unit | None = None,
) -> pd.DataFrame:
    """A row for each criterion (by default the two standard ones), for two files or for two folders paired by name.

    `size` is the images' (width, height): `border` needs it, and points outside it are refused. `axes`, `origin`
    and `unit` describe both sides, unless the truth has its own. `dpi` turns lengths into pixels.
    """
    rules = parsed(criteria or STANDARD)
    if border and not size:
        raise PorebenchError("--border needs the images' size; give --size WIDTH HEIGHT")
    check_threshold(threshold)
    ours = Convention(axes, origin, dpi, unit)
    theirs = Convention(truth_axes or axes, origin if truth_origin is None else truth_origin, dpi, truth_unit or unit)
    shape = size and size[::-1]
    counts = []
    for found_file, truth_file in _pairs(Path(detections), Path(truth)).items():
        found = read_points(found_file, ours, shape=shape)
        if threshold is not None and found.scores is None and len(found):
            raise PorebenchError(f"{found_file} has no score column, so --threshold cannot apply; leave it out")
        pores = read_points(truth_file, theirs, scored=False, shape=shape, option="--truth-axes or --axes").xy
        if shape:
            check_inside(found_file, found.xy, shape)
            check_inside(truth_file, pores, shape)
        check_axes(found_file, found, pores)
        known = Truth(pores, shape, ridge_width)
        counts.append([sweep(found.above(threshold), known, rule, border).at(None) for rule in rules])
    rows = []
    for rule, each in zip(rules, np.swapaxes(counts, 0, 1), strict=True):
        figures = combine(terms(each, averaging).sum(axis=0), averaging)
        rows.append((str(rule), *each.sum(axis=0), *figures))
    return pd.DataFrame(rows, columns=["criterion", *COUNTS, *RATES])


def check_axes(path: Path, found: Pores, truth: Array) -> None:
    """Refuse a file's detections if they match the truth (n, 2) only when x and y change places."""
    if min(len(found), len(truth)) <= _SWAP_MARGIN:
        return
    # A crowd of weak candidates would match either way round.
    best = found.xy if found.scores is None else found.best_first()[: len(truth)]
    as_given, swapped = (int(one_to_one(truth, xy, _SWAP_RADIUS).is_true.sum()) for xy in (best, best[:, ::-1]))
    if swapped > max(3 * as_given + _SWAP_MARGIN, min(len(best), len(truth)) / 3):
        raise PorebenchError(
            f"{path}: the axes look swapped, since {swapped} points match the truth when x and y change places, "
            f"and {as_given} as they are; mend the header, or give the other --axes"
        )


def _pairs(detections: Path, truth: Path) -> dict[Path, Path]:
    for path in (detections, truth):
        if not path.exists():
            raise PorebenchError(f"{path} does not exist; give two point files or two folders")
    if detections.is_dir() != truth.is_dir():
        raise PorebenchError(f"one of {detections} and {truth} is a folder; give two files or two folders")
    if not truth.is_dir():
        return {detections: truth}
    found = find_files(detections, SUFFIXES)
    # Detections are often written into a folder under the data.
    known = [file for file in find_files(truth, SUFFIXES) if not _below(file, detections, truth)]
    found = [file for file in found if not _below(file, truth, detections)]
    pairs, spare = pair(found, known)
    if lone := [file for file in (*spare, *(f for f in found if f not in pairs)) if holds_points(file)]:
        raise PorebenchError(
            f"no file of the same name on the other side for {first_few(lone)}; add one (empty for none) or remove it"
        )
    if not pairs:
        raise PorebenchError(f"there are no point files in {truth}; they end in {', '.join(sorted(SUFFIXES))}")
    return pairs


def _below(file: Path, inner: Path, outer: Path) -> bool:
    """Whether `file` is in `inner`, and that is a folder within `outer`."""
    return outer.resolve() in inner.resolve().parents and file.resolve().is_relative_to(inner.resolve())
