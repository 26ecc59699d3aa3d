"""A sheet as plain text that fits a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.cells import cell_len

from .sheets import Column, Sheet, headings, printable

WIDTH = 100
_GAP = "  "
_NAME_WIDTH = 32  # where room is short, a longer name goes on in the next line


def text_lines(sheet: Sheet, cite: bool) -> Iterator[str]:
    """A titled sheet is made to fit: remarks become footnotes, spare columns go, and then it is cut in parts."""
    if not sheet.title:
        yield from _grid(sheet.columns)
        return
    sheet = sheet.with_budget_column()
    if _fits(sheet.with_remark_column()):
        sheet = sheet.with_remark_column()
    else:
        sheet = _compact(sheet.narrowed(lambda narrower: _fits(_compact(narrower))))
    yield from _wrapped(sheet.title)
    for number, part in enumerate(sheet.parts(lambda part: _width(part.columns) <= WIDTH)):
        yield from [""] if number else []
        yield from _grid(part.columns)
    marked = any(any(column.bold) for column in sheet.columns)
    yield from _wrapped(" ".join([*sheet.notes, *(["* marks the best."] if marked else []), *sheet.advice]))
    for footnote in sheet.footnote_lines:
        yield from _wrapped(footnote)
    for citation in sheet.citations if cite else ():
        yield from _wrapped(citation)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, break_on_hyphens=False)


def _fits(sheet: Sheet) -> bool:
    return _width(sheet.columns) <= WIDTH


def _width(columns: Sequence[Column]) -> int:
    return max(map(cell_len, _grid(columns)))


def _compact(sheet: Sheet) -> Sheet:
    """With footnotes for remarks, and long names over several lines."""
    sheet = _with_footnotes(sheet)
    names, *others = sheet.columns
    lines = list(map(_name_lines, names.cells))

    def spaced[T](values: Sequence[T], blank: T) -> list[T]:
        return [each for value, own in zip(values, lines, strict=False) for each in (value, *[blank] * (len(own) - 1))]

    others = [replace(column, cells=spaced(column.cells, ""), bold=spaced(column.bold, False)) for column in others]
    return replace(sheet, columns=[replace(names, cells=[line for own in lines for line in own]), *others])


def _name_lines(name: str) -> list[str]:
    """It breaks at a space or after a colon."""
    if len(name) <= _NAME_WIDTH:
        return [name]
    spaced = printable(name).replace(":", ": ")
    lines = textwrap.wrap(spaced, _NAME_WIDTH, subsequent_indent=_GAP, break_on_hyphens=False)
    return [line.replace(": ", ":") for line in lines] or [""]


def _with_footnotes(sheet: Sheet) -> Sheet:
    remarks, marks = sheet.footnotes()
    if not remarks:
        return sheet
    lines = [""]
    for number, remark in enumerate(remarks, 1):
        footnote = f"[{number}] {remark}"
        if len(lines[-1]) + len(footnote) > WIDTH:
            lines.append("")
        lines[-1] += footnote + _GAP
    return replace(sheet, columns=[*sheet.columns, Column("", "notes", marks, False)], footnote_lines=lines)


def _grid(columns: Sequence[Column]) -> list[str]:
    above, laid_out = [], []
    for group, members in headings(columns):
        span = -len(_GAP)
        for column in members:
            marks = column.bold or [False] * len(column.cells)
            cells = [column.name, *(f"*{c}" if mark else c for c, mark in zip(column.cells, marks, strict=True))]
            cells = list(map(printable, cells))
            width = max(*map(cell_len, cells), len(group) // len(members))
            cells.insert(1, "-" * width)
            gaps = [" " * (width - cell_len(cell)) for cell in cells]
            laid_out.append([g + c if column.numeric else c + g for c, g in zip(cells, gaps, strict=True)])
            span += width + len(_GAP)
        above.append(f" {group} ".center(span, ".") if group and span > len(group) + 1 else group.rjust(span))
    lines = [_GAP.join(line).rstrip() for line in zip(*laid_out, strict=True)]
    return [_GAP.join(above).rstrip(), *lines] if any(column.group for column in columns) else lines
