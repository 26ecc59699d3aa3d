"""Kinds of error for people: of many rows, or of two side by side with their difference in F."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..scoring.criteria import ONE_TO_ONE
from .errors import FALSE, MISSED, per_100_pores
from .groups import Block
from .lines import COST_NOTE, cost_column, labelled_sheet
from .result_sheets import WHY_UNTESTED
from .rows import Contrast, ErrorRow, Errors, Untested
from .sheets import MISSING, Column, Sheet, budget_of, counted, number, p_text, teraflops

_UNIT = f"Errors per 100 annotated pores, under {ONE_TO_ONE}."


def _hole(errors: Errors) -> str | None:
    if errors.missed_other is None:
        return "a reference run that was frozen without its kinds of error"
    if errors.missed_faint is None:
        return "its images have gone or changed, so faint, valley and off count as other"
    return None


def error_sheets(rows: Iterable[ErrorRow]) -> list[Sheet]:
    blocks: dict[Block, list[ErrorRow]] = defaultdict(list)
    for row in rows:
        blocks[row.block].append(row)
    return [_errors_of_many(block.title(blocks), members) for block, members in blocks.items()]


def _errors_of_many(title: str, rows: Sequence[ErrorRow]) -> Sheet:
    shares = [per_100_pores(row.errors) for row in rows]
    columns = [
        Column(side, heading, [number(each[name], ".1f") for each in shares], spare=int(name == side))
        for side, kinds in (("missed", MISSED), ("false", FALSE))
        for name, heading in {**{kind.column: kind.short for kind in kinds}, side: "all"}.items()
    ]
    columns.append(Column("", "px", [number(row.errors.localisation_error) for row in rows]))
    notes = [_UNIT, "touch: touching another pore. near: a near miss. off: off the finger."]
    notes.append("px: a true detection's mean distance from its pore.")
    if any(row.effort.train_flops for row in rows):
        columns.append(cost_column([row.effort for row in rows]))
        notes.append(COST_NOTE)
    remarks = [list(filter(None, (row.variant.status, _hole(row.errors)))) for row in rows]
    return labelled_sheet(f"{title}: kinds of error", [row.variant for row in rows], columns, remarks, notes)


def contrast_sheets(contrasts: Iterable[Contrast]) -> list[Sheet]:
    """Two for each test set: the difference in F, and where it comes from."""
    blocks: dict[Block, list[Contrast]] = defaultdict(list)
    for each in contrasts:
        blocks[each.a.block].append(each)
    sheets = []
    for block, members in blocks.items():
        title = block.title(blocks)
        sheets += [_difference(title, members), _errors_of_two(title, members[0].a, members[0].b)]
    return sheets


def _difference(title: str, contrasts: Sequence[Contrast]) -> Sheet:
    a, b, verdicts = contrasts[0].a, contrasts[0].b, [each.verdict for each in contrasts]
    spans = [MISSING if each.low is None else f"{each.low:+.2f} to {each.high:+.2f}" for each in verdicts]
    columns = [
        Column("", "criterion", [each.criterion for each in verdicts], False),
        Column("", "F of A", [number(each.a_f) for each in verdicts], spare=1),
        Column("", "F of B", [number(each.b_f) for each in verdicts], spare=1),
        Column("", "A less B", [number(each.difference, "+.2f") for each in verdicts]),
        Column("", "95% interval", spans),
        Column("", "p", [p_text(each.p_value) for each in verdicts]),
    ]
    folds = str(verdicts[0].folds).split(",")
    notes = [_described("A", a), _described("B", b), f"Fold{'s' if len(folds) > 1 else ''}: {', '.join(folds)}."]
    reasons = dict.fromkeys(each.untested for each in verdicts)
    advice = [WHY_UNTESTED[reason] for reason in reasons if reason]
    if any(each.p_value is not None for each in verdicts):
        notes.append("The interval and p cover the variance of training and the choice of test fingers.")
        if verdicts[0].costs_apart:
            notes.append("The training costs are far apart.")
    if Untested.COST in reasons:
        advice.append("--any-cost tests them all the same.")
    return Sheet(f"{title}: {a.variant.label} against {b.variant.label}", columns, notes, advice=advice)


def _described(letter: str, row: ErrorRow) -> str:
    variant = row.variant
    facts = (
        budget_of(variant),
        variant.status,
        variant.settings,
        counted(row.runs, "run"),
        row.effort.train_flops and f"{teraflops(row.effort)} TFLOP of training",
    )
    return f"{letter} is {variant.label}: {', '.join(fact for fact in facts if fact)}."


def _errors_of_two(title: str, a: ErrorRow, b: ErrorRow) -> Sheet:
    headings: dict[str, str] = {}
    for side, kinds in (("missed", MISSED), ("false", FALSE)):
        headings |= {kind.column: f"{side}: {kind.long}" for kind in kinds} | {side: f"{side}: all"}
    ours, theirs = (
        [*(per_100_pores(row.errors)[name] for name in headings), row.errors.localisation_error] for row in (a, b)
    )
    gaps = [None if x is None or y is None else x - y for x, y in zip(ours, theirs, strict=True)]
    columns = [
        Column("", "error", [*headings.values(), "localisation, px"], False),
        Column("", "A", list(map(number, ours))),
        Column("", "B", list(map(number, theirs))),
        Column("", "A less B", [number(gap, "+.2f") for gap in gaps]),
    ]
    holes = [f"{letter}: {hole}." for letter, row in (("A", a), ("B", b)) if (hole := _hole(row.errors))]
    return Sheet(f"{title}: kinds of error", columns, [_UNIT, *holes])
