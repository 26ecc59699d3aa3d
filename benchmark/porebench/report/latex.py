"""A sheet as a LaTeX float for one column of a two-column paper, at normal size. It needs booktabs alone."""

import re
from collections.abc import Iterator, Sequence

from ..scoring.intervals import SIGNIFICANCE_LEVEL
from .sheets import Column, Sheet, headings, printable

# Widths are in em. They are Computer Modern's, which is wider than the usual journal fonts.
_COLUMN = 22.9  # the narrowest common column: the article class's at 10 pt
_LEAST_FOR_NAMES, _HANG = 7, 0.7  # longer names wrap, down to the first, and are indented by the second
_GAP = 0.5  # at least, between two columns
_BOLD, _DAGGER = 0.35, 0.45  # what each adds to a figure
_LETTERS = {0.28: ".,:;[]'il", 0.34: " -fj", 0.4: "()rstI", 0.45: "cez", 0.5: "0123456789/ago_", 0.56: "bdhknpquvxy"}
_WIDTHS = {letter: width for width, letters in _LETTERS.items() for letter in letters} | {
    "m": 0.84,
    "M": 0.92,
    "W": 1.03,
}
_OTHER_LETTER = 0.78
_ESCAPES = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": "'",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def latex_lines(sheet: Sheet, cite: bool, caption: str | None, label: str) -> Iterator[str]:
    """Spare columns go until it fits. If those that must stay are too wide, the float spans both columns."""
    narrow = sheet.narrowed(lambda each: _names_width(each) <= _room_for_names(each))
    fits = _room_for_names(narrow) >= _least_for_names(narrow)
    if fits:
        sheet, page = narrow, _COLUMN
    else:
        page = 2 * _COLUMN
        sheet = sheet.narrowed(lambda each: _names_width(each) <= _room_for_names(each, page))
    environment = "table" if fits else "table*"
    yield rf"\begin{{{environment}}}"
    yield from (f"% {printable(text)}" for text in (*sheet.advice, *(() if cite else sheet.citations)))
    yield rf"\caption{{{escaped(caption or sheet.title or 'porebench')}}}\label{{{label}}}"
    yield r"\smallskip\setlength{\tabcolsep}{0pt}"
    parts = sheet.parts(lambda part: _room_for_names(part, page) >= _least_for_names(sheet))
    for number, part in enumerate(parts):
        yield from [r"\par\medskip"] if number else []
        yield from _tabular(part, page)
    notes = list(map(escaped, sheet.notes))
    if any(any(column.bold) for column in sheet.columns):
        notes.append("The best is bold.")
    if any(any(column.worse) for column in sheet.columns):
        notes.append(rf"$^\dagger$Below the best, $p<{SIGNIFICANCE_LEVEL}$.")
    notes += [rf"$^{{{number}}}$\,{escaped(remark)}." for number, remark in enumerate(sheet.footnotes()[0], 1)]
    notes += map(escaped, sheet.citations if cite else ())
    if notes:
        yield rf"\par\smallskip\noindent{{\footnotesize\raggedright {' '.join(notes)}\par}}"
    yield rf"\end{{{environment}}}"


def escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_ESCAPES.get(character, character) for character in printable(text)))


def label_for(text: str) -> str:
    return "tab:" + "-".join(re.findall("[a-z0-9]+", text.lower()) or ["porebench"])


def _em(text: str) -> float:
    return sum(_WIDTHS.get(letter, _OTHER_LETTER) for letter in text)


def _compact(cell: str) -> str:
    return cell.replace(" ± ", "±")


def _column_width(column: Column) -> float:
    widest = max((_em(_compact(cell)) for cell in column.cells), default=0)
    return max(_em(column.name), widest + _BOLD * any(column.bold) + _DAGGER * any(column.worse))


def _room_for_names(sheet: Sheet, page: float = _COLUMN) -> float:
    spans = (
        max(_em(group) + _GAP, sum(_column_width(column) + _GAP for column in members))
        for group, members in headings(sheet.columns[1:])
    )
    return page - sum(spans)


def _names_width(sheet: Sheet) -> float:
    names, marks = sheet.columns[0], sheet.footnotes()[1]
    return max([_em(names.name), *(_em(name) + 0.8 * _em(mark) for name, mark in zip(names.cells, marks, strict=True))])


def _least_for_names(sheet: Sheet) -> float:
    pieces = (piece for name in sheet.columns[0].cells for piece in re.split("[ :=-]", name))
    return min(_names_width(sheet), max([_LEAST_FOR_NAMES, *(_em(piece) + _HANG for piece in pieces)]))


def _cells(column: Column) -> list[str]:
    cells = []
    for row, text in enumerate(column.cells):
        mean, sign, spread = _compact(text).partition("±")
        cell = escaped(mean)
        if column.numeric:
            cell = re.sub(r"(?<![\de])-(?=\d)", "$-$", cell)
        if column.bold and column.bold[row]:
            cell = rf"\textbf{{{cell}}}"
        cell += escaped(sign + spread)
        if any(column.worse):
            cell += r"$^\dagger$" if column.worse[row] else r"\phantom{$^\dagger$}"
        cells.append(cell)
    return cells


def _tabular(sheet: Sheet, page: float) -> Iterator[str]:
    columns, room = sheet.columns, _room_for_names(sheet, page)
    body = list(map(_cells, columns))
    marks = [f"$^{{{numbers}}}$" if numbers else "" for numbers in sheet.footnotes()[1]]
    kinds = ["r" if column.numeric else "l" for column in columns]
    if _names_width(sheet) > room:
        kinds[0] = f"p{{{max(room, _least_for_names(sheet)):.1f}em}}"
        breakable = (re.sub("[:=]", r"\g<0>\\allowbreak{}", name) for name in body[0])
        body[0] = [rf"\raggedright\hangindent={_HANG}em {name}\penalty500{{}}" for name in breakable]
    body[0] = [name + mark for name, mark in zip(body[0], marks, strict=True)]
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{''.join(kinds)}}}"
    yield r"\toprule"
    yield from _head(columns)
    for row, line in enumerate(zip(*body, strict=True)):
        if sheet.budgets and (not row or sheet.budgets[row] != sheet.budgets[row - 1]):
            yield rf"\midrule\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{escaped(sheet.budgets[row])}}}}} \\"
        elif not row:
            yield r"\midrule"
        yield " & ".join(line) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular*}"


def _head(columns: Sequence[Column]) -> Iterator[str]:
    groups, rules, start = [], "", 1
    for group, members in headings(columns):
        groups.append(rf"\multicolumn{{{len(members)}}}{{c}}{{{escaped(group)}}}")
        rules += rf"\cmidrule{{{start}-{start + len(members) - 1}}}" if group else ""
        start += len(members)
    if rules:
        yield " & ".join(groups) + r" \\ " + rules
    yield " & ".join(escaped(column.name) for column in columns) + r" \\"
