"""Tables as text, Markdown, LaTeX, CSV and JSON. Whatever a user named stays text in each."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from ..core.errors import PorebenchError, unknown
from ..plugins.detector import method_names
from .frames import records
from .latex import label_for, latex_lines
from .layouts import sheets
from .sheets import Column, Sheet, printable
from .text import text_lines

FORMATS = ("text", "markdown", "csv", "latex", "json")


def format_table(
    frame: pd.DataFrame,
    format: str = "text",
    *,
    speed: bool = False,
    columns: str | Sequence[str] = (),
    by_sensor: bool | None = None,
    cite: bool = False,
    caption: str | None = None,
    label: str | None = None,
) -> str:
    """Any of porebench's tables as text, markdown, csv, latex or json.

    >>> format_table(table(protocol="L3SF"), "latex", columns="f,cost", caption="F on L3-SF.", label="tab:main")

    - `columns`: only these. For csv and json they are the frame's own; for the rest, tdr, fdr, f, interval, behind,
      p, published, cost, seconds, speed, parameters, folds, seeds and images. `speed` adds the three of time and size.
    - `by_sensor`: one table of methods by test set, or one for each. By default, the first where sensors differ.
    - `cite`: put the citations of the methods and data under the table. LaTeX otherwise has them as comments.
    - `caption`, `label`: of a LaTeX table.
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if (caption or label) and format != "latex":
        raise PorebenchError("--caption and --label are for --format latex; add that, or leave them out")
    names = list(dict.fromkeys(method_names(columns))) if columns else []
    if format in ("json", "csv"):
        return _for_programs(frame, format, names)
    laid_out = sheets(frame, speed=speed, columns=names, by_sensor=by_sensor)
    if format == "latex":
        tables = _latex_tables(laid_out, cite, caption, label)
    else:
        tables = [(text_lines if format == "text" else _markdown)(sheet, cite) for sheet in laid_out]
    return "\n\n".join("\n".join(lines) for lines in tables)


def _for_programs(frame: pd.DataFrame, format: str, columns: list[str]) -> str:
    for name in columns:
        if name not in frame:
            raise unknown("column", name, map(str, frame.columns))
    frame = frame[columns] if columns else frame
    if format == "json":
        return json.dumps(records(frame), indent=1, allow_nan=False)
    return frame.map(_inert).to_csv(index=False, lineterminator="\n").rstrip("\n")


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _latex_tables(laid_out: Sequence[Sheet], cite: bool, caption: str | None, label: str | None) -> list[Iterator[str]]:
    """Of several tables, each adds its title to the user's caption, and from the second on a number to the label."""
    if label and not re.fullmatch(r"[\w:.-]+", label, re.ASCII):
        raise PorebenchError(f"--label {label!r} may hold only letters, digits and : . _ -")
    tables, used = [], Counter[str]()
    for sheet in laid_out:
        key = label or label_for(sheet.title)
        used[key] += 1
        own = f"{caption} {sheet.title}" if caption and len(laid_out) > 1 else caption
        tables.append(latex_lines(sheet, cite, own, key if used[key] == 1 else f"{key}-{used[key]}"))
    return tables


def markdown_text(text: str) -> str:
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\`*_\[\]|~$]|:(?=//))", r"\\\1", text)


def _markdown_column(column: Column) -> list[str]:
    marks = column.bold or [False] * len(column.cells)
    cells = [f"**{c}**" if mark else c for c, mark in zip(map(markdown_text, column.cells), marks, strict=True)]
    return [markdown_text(f"{column.group} {column.name}".strip()), "--:" if column.numeric else "---", *cells]


def _markdown(sheet: Sheet, cite: bool) -> Iterator[str]:
    if sheet.title:
        yield f"**{markdown_text(sheet.title.strip())}**\n"
    columns = map(_markdown_column, sheet.with_budget_column().with_remark_column().columns)
    yield from (f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    if sheet.notes:
        yield "\n" + markdown_text(" ".join([*sheet.notes, *sheet.advice]))
    if cite and sheet.citations:
        yield "\n" + "\n".join(f"- {markdown_text(citation)}" for citation in sheet.citations)
