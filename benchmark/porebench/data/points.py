"""The one reader of point files, and their writer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from ..core.errors import PorebenchError, unknown
from ..core.files import PathLike, write_whole
from ..core.pores import Array, Pores, inside
from . import editors
from .tables import Layout, Lines, column_values, find_layout, read_lines, read_numbers, without_summary
from .units import PER_INCH, Unit, cannot_be_pixels

SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".pts", ".dat"}) | editors.SUFFIXES
Style = Literal["csv", "truth", "polyu", "napari"]
Axes = Literal["xy", "row-col"]
_UNIT_NAMES = {"inch": "inches", "mm": "millimetres (mm)", "cm": "centimetres (cm)", "um": "microns (um)"}
_HAND_INCHES = 4  # the side of a scan of four fingers


@dataclass(frozen=True)
class Convention:
    """What a point file does not say of itself."""

    axes: Axes | None = None  # the column order of a file without a header
    origin: float | None = None  # the coordinate of the first pixel's centre; unstated, it is 0, or the format's own
    dpi: float | None = None  # the image's resolution, which turns lengths into pixels
    unit: Unit | None = None  # of a file whose header names none

    def __post_init__(self) -> None:
        if self.origin not in (None, 0, 0.5, 1):
            raise PorebenchError(f"--origin is the first pixel's coordinate: 0, 0.5 or 1, not {self.origin}")
        if self.dpi is not None and not 0 < self.dpi < math.inf:
            raise PorebenchError(f"--dpi must be a number above 0, not {self.dpi}")
        if self.unit not in (None, *get_args(Unit)):
            raise unknown("unit", str(self.unit), get_args(Unit))


POLYU = Convention("row-col", 1)


def read_points(
    path: PathLike,
    convention: Convention = Convention(),
    *,
    scored: bool = True,
    shape: Sequence[int] | None = None,
    option: str = "--axes",
    frame: str | None = None,
) -> Pores:
    """Read points, in pixels: a table, or a file of ImageJ, LabelMe or CVAT. With `scored`, a score column too.

    The image's `shape` (rows, columns) helps to tell lengths from pixels. Errors name `option` as the way to
    state the axis order, and the other options after its pattern. `frame` names one of the images in a CVAT file.
    """
    if Path(path).suffix.lower() in editors.SUFFIXES:
        xy, origin = editors.read_marks(Path(path), shape, frame)
        return Pores(xy - (origin if convention.origin is None else convention.origin))
    lines = read_lines(Path(path))
    if not lines:
        return Pores([])
    layout = find_layout(path, lines)
    lines = without_summary(lines, layout)
    columns = layout.columns or _unnamed_columns(path, layout.width, convention.axes, option)
    wanted = [columns[role] for role in ("x", "y", "score")[: 2 + scored] if role in columns]
    table = read_numbers(path, lines, layout, wanted)
    if not layout.columns and layout.width == 3 and len(table) > 2 and (np.diff(table[:, columns["x"]]) == 1).all():
        raise PorebenchError(f"{path}: the first column looks like a row number; add a header to name each column")
    if any(len(np.unique(column_values(lines, layout, column))) > 1 for column in layout.slices):
        raise PorebenchError(f"{path} has points on several slices of a stack; save a file for each image")

    xy = table[:, :2]
    unit = layout.unit or convention.unit or _unnamed_unit(path, xy, layout, convention.dpi, shape, option)
    if unit != "px" and len(xy):
        if unit not in PER_INCH:
            raise PorebenchError(f"{path} has points in {unit}, not pixels; save them in pixels")
        if convention.dpi is None:
            raise PorebenchError(
                f"{path} has points in {_UNIT_NAMES.get(unit, unit)}, not pixels; "
                f"give the image's resolution with {_sibling(option, 'dpi')}"
            )
        xy = (xy * convention.dpi / PER_INCH[unit]).round(6)  # whole pixels come out whole
    origin = _unstated_origin(xy, unit, lines, layout) if convention.origin is None else convention.origin
    return Pores(xy - origin, table[:, 2] if table.shape[1] == 3 else None)


def _sibling(option: str, name: str) -> str:
    """The option `name`, worded as `option` words --axes. Both sides of a comparison share one --dpi."""
    return option.replace("axes", name).removeprefix("--truth-dpi or ")


def _unnamed_columns(path: PathLike, width: int, axes: Axes | None, option: str) -> dict[str, int]:
    if axes is None:
        raise PorebenchError(
            f"{path} has no x,y or row,col header, so its axis order is unknown; "
            f"add a header, or state it with {option} (xy or row-col)"
        )
    if width > 3:
        raise PorebenchError(f"{path} has {width} columns and no header; add one that names x and y")
    return ({"x": 0, "y": 1} if axes == "xy" else {"x": 1, "y": 0}) | ({"score": 2} if width == 3 else {})


def _unnamed_unit(
    path: PathLike, xy: Array, layout: Layout, dpi: float | None, shape: Sequence[int] | None, option: str
) -> str:
    """Pixels, unless the points rule that out. ImageJ measures a scan in inches without saying so."""
    if not cannot_be_pixels(xy, shape):
        return "px"
    finding = f"{path}: all points lie within {np.abs(xy).max():.3g} of the corner, so they"
    unit_option, dpi_option = _sibling(option, "unit"), _sibling(option, "dpi")
    if not (layout.imagej and xy.max() < _HAND_INCHES):
        raise PorebenchError(
            f"{finding} are lengths, such as millimetres or inches; give {unit_option} (mm, cm or inch) and "
            f"{dpi_option}, or the unit px if they are pixels after all"
        )
    if dpi is None:
        raise PorebenchError(
            f"{finding} are in ImageJ's inches, not pixels; give the image's resolution with {dpi_option}, "
            f"and {unit_option} if the unit is another"
        )
    return "inch"


def _unstated_origin(xy: Array, unit: str, lines: Lines, layout: Layout) -> float:
    """ImageJ measures lengths and centroids from the image's corner, but may list clicked pixels by their index."""
    if not layout.imagej:
        return 0
    centroids = "area" in layout.names and (column_values(lines, layout, layout.names.index("area")) > 0).all()
    return 0.5 if unit != "px" or centroids or (xy % 1 == 0.5).all() else 0


def check_inside(path: PathLike, xy: Array, shape: Sequence[int]) -> None:
    """Refuse a file's points (n, 2) unless they all lie on an image of `shape` (rows, columns)."""
    if (within := inside(xy, shape)).all():
        return
    cause = "mend it, or check --origin, --unit and --dpi"
    if inside(xy[:, ::-1], shape).all():
        cause = "the axes look swapped; mend the header, or give the other --axes"
    x, y = xy[~within][0]
    raise PorebenchError(
        f"{path}: the point at x={x:g}, y={y:g} (0-based) lies outside the {shape[1]} x {shape[0]} image; {cause}"
    )


def write_points(path: Path, pores: Pores, style: Style = "csv") -> None:
    write_whole(path, points_text(pores, style))


def points_text(pores: Pores, style: Style = "csv", more: Mapping[str, Array] | None = None) -> str:
    """`x,y,score` (with 1 where there is no score), `x,y`, napari's table, or PolyU's 1-based whole `row column`.

    `more` are further columns, by name.
    """
    if style == "polyu":
        return "".join(f"{y} {x}\n" for x, y in (np.round(pores.xy).astype(int) + 1).clip(1).tolist())
    x, y = pores.xy.T
    columns = {"index": np.arange(len(pores)), "axis-0": y, "axis-1": x} if style == "napari" else {"x": x, "y": y}
    if style != "truth":
        columns["score"] = np.ones(len(pores), int) if pores.scores is None else pores.scores
    columns |= more or {}
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    line = ",".join(["%s"] * len(columns)) + "\n"  # faster than joining each row
    return "".join([line % row for row in (tuple(columns), *rows)])
