"""The text of a point file: its header, its delimiter and its numbers."""

import csv
import io
import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import PorebenchError
from ..core.files import PathLike
from ..core.pores import Array
from .units import UNITS

MAX_BYTES = 200_000_000
MAX_COORDINATE = 1e8
Lines = list[tuple[int, str]]  # each with its number in the file

_COLUMNS = {
    "x": ("x", "col", "column", "cols", "columns"),
    "y": ("y", "row", "rows"),
    "score": ("score", "scores", "confidence", "conf", "probability", "prob"),
}
_ROLES = {name: role for role, names in _COLUMNS.items() for name in names}
_FILLER = {"", "pore", "pos", "position", "coord", "coordinate", "centre", "center", "centroid"}
# napari and scikit-image number the axes in the order of the array. The first of these that a file has is read.
_NUMBERED_AXES = ("axis", "centroid", "centroid weighted", "weighted centroid")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_SUMMARIES = {"total", "totals", "grand total", "sum", "average", "mean", "median", "sd", "std", "min", "max"}
_DELIMITERS = ("\t", ";", "|", ",", " ")


@dataclass(frozen=True)
class Layout:
    start: int  # the index of the first line of points
    delimiter: str
    width: int
    columns: dict[str, int] = field(default_factory=dict)  # x, y and perhaps score; empty without a header
    names: tuple[str, ...] = ()  # every column's, in lower case
    unit: str | None = None  # as the header names it
    slices: tuple[int, ...] = ()  # the columns that place a point in a stack of images
    imagej: bool = False  # whether it is ImageJ's table of results


class _Heading(NamedTuple):
    name: str  # its words, without the unit and words such as "position"
    unit: str | None


def read_bytes(path: Path) -> bytes:
    """A point file of any kind."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PorebenchError(f"{path} is larger than {MAX_BYTES // 10**6} MB, too large for a point file")
        return path.read_bytes()
    except OSError as error:
        raise PorebenchError(f"cannot read {path}: {error.strerror}") from None


def read_lines(path: Path) -> Lines:
    """The numbered lines that are not blank."""
    text = io.TextIOWrapper(io.BytesIO(read_bytes(path)), "utf-8-sig", "replace").read()
    if "\0" in text:
        raise PorebenchError(f"{path} is not UTF-8 text; save it as UTF-8")
    numbered = enumerate(text.replace("\N{MINUS SIGN}", "-").split("\n"), 1)
    return [(number, line) for number, line in numbered if line.strip(' \t,;|"\x1a\xa0')]


def _cells(line: str, delimiter: str) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    if delimiter == " " and '"' not in line:
        return line.split()
    split = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if '"' in line else None
    cells = list(map(str.strip, split or line.split(delimiter)))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_layout(path: PathLike, lines: Lines) -> Layout:
    """Where the points start, and what the header says of them if there is one."""
    suspect = None
    for index, (number, line) in enumerate(lines[:50]):
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            if len(cells) >= 2 and all(map(_NUMBER.fullmatch, cells)):
                if suspect is not None:
                    raise suspect
                return Layout(index, delimiter, len(cells))
        if header := _header(path, lines, index):
            return header
        # Only a title may stand above the points: not a broken point, nor a header that was not understood.
        if re.fullmatch(r"\W*\d\S*\s*\S*\s*\S*", line):
            suspect = suspect or PorebenchError(
                f"{path}, line {number}: expected a point, found {line[:60]!r}; mend or remove the line"
            )
    raise PorebenchError(
        f"{path}, line {lines[0][0]}: expected a header that names x and y (or row and col) or a point, "
        f"found {lines[0][1][:60]!r}"
    )


def _header(path: PathLike, lines: Lines, index: int) -> Layout | None:
    number, line = lines[index]
    for delimiter in _DELIMITERS:
        names = _names(line, delimiter)
        columns, slices = _named_columns(names), []
        if not {"x", "y"} <= set(columns) and len(axes := _numbered_axes(names)) >= 2:
            *slices, row, column = axes
            columns |= {"x": [column], "y": [row]}
        following = lines[index + 1 : index + 2]
        if not {"x", "y"} <= set(columns) or (delimiter == " " and _is_title(names, following)):
            continue
        if any(len(places) > 1 for places in columns.values()):
            raise PorebenchError(f"{path}, line {number}: two columns name the same thing; rename one")
        if "vertex-index" in names:
            raise PorebenchError(f"{path} holds the corners of napari shapes; save a layer of points")
        # ImageJ heads its row numbers with a space, and measures these by default.
        imagej = (line.startswith((" ,", " \t")) and not names[0]) or {"x", "y", "mean", "min", "max"} <= set(names)
        if imagej and "" not in names:
            names.append("")  # the row numbers have been moved to the end
        if following:  # a header typed by hand may not use its rows' delimiter
            fitting = (d for d in (delimiter, *_DELIMITERS) if len(_cells(following[0][1], d)) > 1)
            delimiter = next(fitting, delimiter)
        places = {role: place for role, [place] in columns.items()}
        layout = Layout(index + 1, delimiter, len(names), places, tuple(names), None, tuple(slices), imagej)
        return _with_unit(path, lines, layout)
    return None


def _with_unit(path: PathLike, lines: Lines, layout: Layout) -> Layout:
    """Take in the further header rows, which name x and y again or give their unit, as TrackMate's do."""
    places, start = (layout.columns["x"], layout.columns["y"]), layout.start
    headings = [_heading(layout.names[place]) for place in places]
    for _, line in lines[start : start + 3]:
        names = _names(line, layout.delimiter)
        x, y = (_heading(names[place] if place < len(names) else "") for place in places)
        only_units = not x.name and not y.name and x.unit and y.unit
        if not only_units and (_ROLES.get(x.name), _ROLES.get(y.name)) != ("x", "y"):
            break
        headings += [x, y]
        start += 1
    units = sorted({heading.unit for heading in headings if heading.unit})
    if len(units) > 1:
        raise PorebenchError(f"{path}, line {lines[start - 1][0]}: x and y are in {' and '.join(units)}; use one unit")
    return replace(layout, start=start, unit=units[0] if units else None)


def _names(line: str, delimiter: str) -> list[str]:
    """A header's cells in lower case. Of what stands in brackets only a unit is kept: "X (mm)" is "x_mm"."""

    def unit_only(brackets: re.Match[str]) -> str:
        words = re.findall(r"\w+", brackets[1].replace("%", " percent "))
        units = [word for word in words if word in UNITS and (word not in ("in", "m") or len(words) == 1)]
        return f"_{units[-1]}" if units else ""

    # The micro sign, the Greek letter, and what is left of either when a file is not UTF-8.
    line = re.sub("\xe2?[\xb5\u03bc\ufffd](?=m(?![a-z]))", "u", line.lower().lstrip("#%"))
    return _cells(re.sub(r" *[(\[]([^)\]]*)[)\]]", unit_only, line), delimiter)


def _heading(name: str) -> _Heading:
    """Allows for names such as `pore_x`, `x-coordinate` and `x in mm`."""
    words = re.split(r"[\W_]+", name)
    units = [UNITS[word] for word in words if word in UNITS]
    return _Heading(" ".join(w for w in words if w not in _FILLER and w not in UNITS), units[-1] if units else None)


def _named_columns(names: list[str]) -> dict[str, list[int]]:
    """For each of x, y and score that is named, the columns with the best claim to it."""
    claims: dict[str, dict[int, tuple[bool, bool]]] = {}
    headings = list(map(_heading, names))
    has_xy = {"x", "y"} <= {heading.name for heading in headings}
    for place, (name, unit) in enumerate(headings):
        if role := _ROLES.get(name):
            # Pixels come before lengths, and "row" beside x and y numbers the rows.
            is_length, numbers_rows = unit not in (None, "px"), has_xy and role != "score" and name != role
            claims.setdefault(role, {})[place] = (numbers_rows, is_length)
    return {
        role: [place for place, rank in ranks.items() if rank == min(ranks.values())] for role, ranks in claims.items()
    }


def _numbered_axes(names: list[str]) -> list[int]:
    """The columns `axis-0`, `axis-1` and so on, in that order."""
    plain = [" ".join(word for word in re.findall(r"[a-z]+|\d+", name) if word not in UNITS) for name in names]
    for prefix in _NUMBERED_AXES:
        if axes := [plain.index(f"{prefix} {axis}") for axis in range(len(plain)) if f"{prefix} {axis}" in plain]:
            return axes
    return []


def _is_title(words: list[str], following: Lines) -> bool:
    """Whether words that mention x and y are prose: they outnumber the next line's cells, or it has no number."""
    if not following:
        return False
    cells = re.split(r"[\s,;|]+", following[0][1].strip())
    return len(words) > max(len(cells), 3) or not any(map(_NUMBER.fullmatch, cells))


def without_summary(lines: Lines, layout: Layout) -> Lines:
    """Without the rows such as "Total" and "Mean" that a spreadsheet, or ImageJ's Summarize, puts below the points."""

    def labels(index: int) -> set[str]:
        return _SUMMARIES & {cell.rstrip(":") for cell in _cells(lines[index][1].lower(), layout.delimiter)}

    end = len(lines)
    while end - 1 > layout.start and labels(end - 1) - labels(layout.start):
        end -= 1
    return lines[:end]


def column_values(lines: Lines, layout: Layout, column: int) -> Array:
    """One column of the points' lines, with NaN where there is no number."""
    rows = (_cells(line, layout.delimiter) for _, line in lines[layout.start :])
    return np.array([_number(row[column]) if column < len(row) else math.nan for row in rows])


def read_numbers(path: PathLike, lines: Lines, layout: Layout, wanted: list[int]) -> Array:
    """The `wanted` columns: x, y and, unless it is empty throughout, the score."""
    lines, delimiter, width = lines[layout.start :], layout.delimiter, layout.width
    rows = [tuple(_cells(line, delimiter)) for _, line in lines]  # tuples of text escape the garbage collector
    texts = [[row[column] if column < len(row) else "" for row in rows] for column in wanted]
    if rows and not any(texts[-1]):
        texts = texts[:2]
    table = np.array([list(map(_number, column)) for column in texts]).T
    sound = np.isfinite(table).all(axis=1) & (np.abs(table[:, :2]) <= MAX_COORDINATE).all(axis=1)
    for index in np.flatnonzero(~sound | (np.fromiter(map(len, rows), int) > width))[:1]:
        number, line = lines[index]
        raise PorebenchError(
            f"{path}, line {number}: expected {width} columns, with finite numbers for x, y and any score, "
            f"found {line[:60]!r}; mend or remove the line"
        )
    coordinates = texts[0] + texts[1]
    if (doubtful := _thousands_or_decimals(coordinates)) is not None:
        raise PorebenchError(
            f"{path}, line {lines[doubtful % len(rows)][0]}: {coordinates[doubtful]} could be thousands or decimals; "
            "save the numbers without thousands separators, or give it another decimal place"
        )
    return table


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _thousands_or_decimals(numbers: list[str]) -> int | None:
    """The index of a number such as 1,200, unless the others show that its mark is a decimal one."""
    for mark in ".,":
        marked = [index for index, number in enumerate(numbers) if mark in number]
        grouped = re.compile(rf"[1-9]\d?[{mark}]\d{{3}}")
        if 0 < len(marked) < len(numbers) and all(grouped.fullmatch(numbers[index]) for index in marked):
            return marked[0]
    return None
