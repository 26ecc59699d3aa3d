"""Rows as a flat DataFrame, and back: users may filter a table before they format it."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

import pandas as pd

from ..store.roles import ThresholdSource
from .groups import Block
from .rows import (
    Basis,
    Contrast,
    Credit,
    Effort,
    ErrorRow,
    Errors,
    Figures,
    GridRow,
    PaperFigure,
    PublishedRow,
    Row,
    Standing,
    ThresholdRule,
    Untested,
    Variant,
    Verdict,
)

Cells = dict[str, Any]  # by column
COLUMNS = (
    *Block._fields,
    *("method", "budget", "preview", "settings", "criterion", "tdr", "fdr", "f", "tdr_sd", "fdr_sd", "f_sd"),
    *("f_low", "f_high", "best", "behind_best", "p_value", "runs", "folds", "protocol_folds", "seeds", "complete"),
    *("threshold", "threshold_rule", "tuned", "training_images", "grid_winner", "target_labels", "overlaps"),
    *("reference", "outdated", "version", "train_seconds", "seconds_per_megapixel", "parameters", "error"),
    *("threshold_from", "at_fdr", "unreachable", "tag", "shown_as", "train_flops", "train_limit", "sensor"),
    *("true", "detections", "truth", "untested", "unavailable", "citation", "data_citation"),
    *("target_validation", "release"),
)
_PUBLISHED, _SEARCHED = "published_", "over_"
_OF_PUBLISHED = ("protocol", "test_set", "method", "settings")
_OF_VARIANT = ("method", "tag", "shown_as", "budget", "settings", "outdated", "release")
_GRID_COLUMNS = tuple(name for name in COLUMNS if name not in vars(Standing()))
_FIELDS: dict[type, list[str]] = {
    kind: [field.name for field in fields(kind)]
    for kind in (Variant, Figures, Basis, Effort, ThresholdRule, Standing, PaperFigure, Credit, Errors, Verdict)
}


def frame_of(rows: Iterable[Row], *, published: bool = False) -> pd.DataFrame:
    papers = [_PUBLISHED + name for name in vars(PaperFigure())] if published else []
    return pd.DataFrame(list(map(_flat, rows)), columns=[*COLUMNS, *papers])


def grid_frame_of(rows: Sequence[GridRow]) -> pd.DataFrame:
    flat = [
        _flat(each.row)
        | {_SEARCHED + name: value for name, value in each.searched.items()}
        | {"validation_f": each.validation_f}
        for each in rows
    ]
    searched = dict.fromkeys(_SEARCHED + name for each in rows for name in each.searched)
    return pd.DataFrame(flat, columns=[*_GRID_COLUMNS, *searched, "validation_f", "published_f"])


def error_frame_of(rows: Iterable[ErrorRow]) -> pd.DataFrame:
    columns = [*Block._fields, *_OF_VARIANT, "runs", "trained", "train_flops", *_FIELDS[Errors]]
    return pd.DataFrame([row.block._asdict() | _flat_errors(row) for row in rows], columns=columns)


def contrast_frame_of(contrasts: Iterable[Contrast]) -> pd.DataFrame:
    return pd.DataFrame(
        each.a.block._asdict()
        | {"a": each.a.variant.label, "b": each.b.variant.label}
        | vars(each.verdict)
        | {"untested": each.verdict.untested and each.verdict.untested.value}
        | _prefixed("a_", _flat_errors(each.a))
        | _prefixed("b_", _flat_errors(each.b))
        for each in contrasts
    )


def published_frame_of(rows: Iterable[PublishedRow]) -> pd.DataFrame:
    flat = [vars(row) | _prefixed(_PUBLISHED, vars(row.published)) for row in rows]
    return pd.DataFrame(flat, columns=[*_OF_PUBLISHED, *_prefixed(_PUBLISHED, vars(PaperFigure()))])


def holds_errors(frame: pd.DataFrame) -> bool:
    return {*Block._fields, "method", "budget", "runs", *_FIELDS[Errors]} <= set(frame.columns)


def holds_contrasts(frame: pd.DataFrame) -> bool:
    sides = (side + name for side in ("a_", "b_") for name in ("method", "budget", "runs"))
    return {*Block._fields, *_FIELDS[Verdict], *sides} <= set(frame.columns)


def holds_published(frame: pd.DataFrame) -> bool:
    return {*_OF_PUBLISHED, "published_f"} <= set(frame.columns) and "f" not in frame


def holds_results(frame: pd.DataFrame) -> bool:
    """Whether it has the columns that say what each row is."""
    return {*Block._fields, "method", "budget", "criterion"} <= set(frame.columns)


def holds_grid(frame: pd.DataFrame) -> bool:
    return holds_results(frame) and "validation_f" in frame


def rows_in(frame: pd.DataFrame) -> list[Row]:
    return list(map(_row, records(frame)))


def grid_rows_in(frame: pd.DataFrame) -> list[GridRow]:
    searched = [name for name in map(str, frame.columns) if name.startswith(_SEARCHED)]
    return [
        GridRow(_row(cells), {name.removeprefix(_SEARCHED): cells[name] for name in searched}, cells["validation_f"])
        for cells in records(frame)
    ]


def error_rows_in(frame: pd.DataFrame) -> list[ErrorRow]:
    return list(map(_error_row, records(frame)))


def contrasts_in(frame: pd.DataFrame) -> list[Contrast]:
    return [Contrast(_error_row(c, "a_"), _error_row(c, "b_"), _part(Verdict, _typed(c))) for c in records(frame)]


def published_rows_in(frame: pd.DataFrame) -> list[PublishedRow]:
    return [
        PublishedRow(**{name: cells[name] for name in _OF_PUBLISHED}, published=_part(PaperFigure, cells, _PUBLISHED))
        for cells in records(frame)
    ]


def records(frame: pd.DataFrame) -> list[Cells]:
    """Rows of plain Python values, with None where one is missing."""
    names = list(map(str, frame.columns))
    columns = ([None if value != value else value for value in frame[name].tolist()] for name in frame)
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def _flat(row: Row) -> Cells:
    cells = row.block._asdict()
    for part in (row.variant, row.figures, row.basis, row.effort, row.rule, row.standing, row.credit):
        cells |= vars(part)
    cells |= _prefixed(_PUBLISHED, vars(row.published))
    source = row.rule.threshold_from
    return cells | {
        "preview": row.variant.preview,
        "threshold_rule": row.rule.text(),
        "threshold_from": source.value if source else None,
        "untested": row.standing.untested and row.standing.untested.value,
    }


def _flat_errors(row: ErrorRow) -> Cells:
    identity = {name: getattr(row.variant, name) for name in _OF_VARIANT}
    return (
        identity | {"runs": row.runs, "trained": row.trained, "train_flops": row.effort.train_flops} | vars(row.errors)
    )


def _prefixed(prefix: str, cells: Cells) -> Cells:
    return {prefix + name: value for name, value in cells.items()}


def _typed(cells: Cells) -> Cells:
    """With the enums that a frame holds as text."""
    kinds = {"threshold_from": ThresholdSource, "untested": Untested}
    return cells | {name: kind(cells[name]) for name, kind in kinds.items() if cells.get(name)}


def _block(cells: Cells) -> Block:
    return Block(*(cells[name] for name in Block._fields))


def _error_row(cells: Cells, prefix: str = "") -> ErrorRow:
    variant = _part(Variant, {f"{prefix}settings": ""} | cells, prefix)
    effort, errors = _part(Effort, cells, prefix), _part(Errors, cells, prefix)
    return ErrorRow(
        _block(cells), variant, effort, errors, cells[f"{prefix}runs"], cells.get(f"{prefix}trained", False)
    )


def _row(cells: Cells) -> Row:
    cells = _typed(cells)
    return Row(
        block=_block(cells),
        variant=_part(Variant, {"settings": ""} | cells),
        figures=_part(Figures, cells),
        basis=_part(Basis, cells),
        effort=_part(Effort, cells),
        rule=_part(ThresholdRule, cells),
        standing=_part(Standing, cells),
        published=_part(PaperFigure, cells, _PUBLISHED),
        credit=_part(Credit, cells),
    )


def _part[Part](kind: type[Part], cells: Cells, prefix: str = "") -> Part:
    """A column that the user has dropped leaves its field at the default."""
    return kind(**{name: cells[prefix + name] for name in _FIELDS[kind] if prefix + name in cells})
