"""Which sheets a DataFrame makes."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from ..core.errors import PorebenchError
from . import frames
from .error_sheets import contrast_sheets, error_sheets
from .grid_sheets import grid_sheets
from .result_sheets import results_sheets
from .rows import PublishedRow
from .sheets import Column, Sheet, number, plain


def sheets(
    frame: pd.DataFrame, *, speed: bool = False, columns: Sequence[str] = (), by_sensor: bool | None = None
) -> list[Sheet]:
    """One of porebench's tables as a sheet for each test set; any other frame as it is."""
    if frames.holds_results(frame) and not frames.holds_grid(frame):
        return results_sheets(frames.rows_in(frame), speed=speed, columns=columns, by_sensor=by_sensor)
    if columns:
        raise PorebenchError("--columns chooses among the results table's columns, and this is another; leave it out")
    if frames.holds_grid(frame):
        return grid_sheets(frames.grid_rows_in(frame))
    if frames.holds_errors(frame):
        return error_sheets(frames.error_rows_in(frame))
    if frames.holds_contrasts(frame):
        return contrast_sheets(frames.contrasts_in(frame))
    if frames.holds_published(frame):
        return _published_sheets(frames.published_rows_in(frame))
    rows, numeric = frames.records(frame), frame.select_dtypes("number").columns
    return [Sheet("", [Column("", n, [plain(row[n]) for row in rows], n in numeric) for n in frame.columns])]


def _published_sheets(rows: Sequence[PublishedRow]) -> list[Sheet]:
    by_title = defaultdict(list)
    for row in rows:
        name = row.protocol if row.test_set == "test" else f"{row.protocol}, {row.test_set}"
        by_title[f"{name}: published figures"].append(row)
    return [_published_sheet(title, members) for title, members in by_title.items()]


def _published_sheet(title: str, rows: Sequence[PublishedRow]) -> Sheet:
    figures = [row.published for row in rows]
    criteria, sources = [plain(each.criterion) for each in figures], [plain(each.source) for each in figures]
    rates = {name: [getattr(each, name) for each in figures] for name in ("tdr", "fdr", "f")}
    columns = [
        Column("", "method", [row.method for row in rows], False),
        *(Column("", n.upper(), list(map(number, values))) for n, values in rates.items() if set(values) != {None}),
        Column("", "criterion", criteria, False, spare=1, in_words=criteria),
        Column("", "source", sources, False, spare=2, in_words=sources),
    ]
    remarks = [list(filter(None, (row.settings, row.published.split))) for row in rows]
    return Sheet(title, columns, ["In percent, on the real data, as the papers print them."], remarks)
