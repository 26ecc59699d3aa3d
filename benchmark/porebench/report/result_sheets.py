"""The results table for people: a sheet for each test set, or one of methods by sensor."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..core.errors import unknown
from ..scoring.criteria import BIDIRECTIONAL
from ..scoring.differences import MIN_TRAINING_COUNT
from ..scoring.intervals import SIGNIFICANCE_LEVEL
from .contests import COST_FACTOR
from .groups import Block
from .lines import (
    NO_DETECTIONS,
    Line,
    cost_column,
    cost_notes,
    count_columns,
    first,
    lines_by_block,
    sheet_of,
    under,
    varying_counts,
)
from .results import ranking_criterion
from .rows import Row, Untested, Variant
from .sheets import MISSING, Column, Sheet, number, p_text, with_spread

_OF_A_CRITERION = ("tdr", "fdr", "f", "interval", "behind", "p")
_SPEED = ("seconds", "speed", "parameters")
COLUMN_NAMES = (*_OF_A_CRITERION, "published", "cost", *_SPEED, "folds", "seeds", "images")
WHY_UNTESTED = {
    Untested.TRAININGS: f"No p where there are too few trainings: --repeats {MIN_TRAINING_COUNT} would give one.",
    Untested.IMPORTED: f"No p for imported detections: the variance of training needs {MIN_TRAINING_COUNT} folds.",
    Untested.BUDGET: "No p across budgets.",
    Untested.COST: f"Rows whose training costs differ more than {COST_FACTOR}-fold are not tested against each other.",
    Untested.FOLDS: "No p for a row on other folds than the best: `porebench compare` takes those that both have.",
    Untested.IMAGES: "No p from a single test finger.",
    Untested.TEST_CURVE: "No p for figures that are read off the test curve.",
    Untested.REFERENCE: NO_DETECTIONS,
}
_ACROSS = 6  # test sets: more stand down the side, unless the methods are more still
_MORE = "--by-test-set adds TDR, FDR and p."
_SPREAD = "Mean ± standard deviation over folds and seeds."


def results_sheets(
    rows: Iterable[Row], *, speed: bool = False, columns: Sequence[str] = (), by_sensor: bool | None = None
) -> list[Sheet]:
    """`columns` are of `COLUMN_NAMES`. By default a protocol with several sensors gets one sheet."""
    for name in columns:
        if name not in COLUMN_NAMES:
            raise unknown("column", name, COLUMN_NAMES)
    blocks = lines_by_block(rows)
    protocols: dict[Block, dict[Block, list[Line]]] = defaultdict(dict)
    for block, lines in blocks.items():
        protocols[block.whole_protocol()][block] = lines
    sheets = []
    for protocol, test_sets in protocols.items():
        own = [row for lines in test_sets.values() for line in lines for row in line.values()]
        detailed = speed or columns or any(row.published.f is not None for row in own)
        if by_sensor or (by_sensor is None and not detailed and suits_one_sheet(own)):
            sheets += _sensor_sheets(protocol.title(protocols), test_sets)
        else:
            sheets += [_sheet(block.title(blocks), lines, speed, columns) for block, lines in test_sets.items()]
    return sheets


def suits_one_sheet(rows: Sequence[Row]) -> bool:
    """Whether there are several sensors, and F says all. Where runs name no sensor, three test sets suggest several."""
    if any(row.rule.at_fdr is not None for row in rows):
        return False
    sensors = {row.basis.sensor for row in rows} - {None}
    return len(sensors) > 1 if sensors else len({row.block for row in rows}) > 2


def _f_column(group: str, name: str, rows: Sequence[Row]) -> Column:
    return Column(
        group,
        name,
        ["FAILED" if row.variant.error else with_spread(row.figures) for row in rows],
        bold=[row.standing.best for row in rows],
        worse=[row.standing.p_value is not None and row.standing.p_value < SIGNIFICANCE_LEVEL for row in rows],
    )


def _criterion_columns(criterion: str, rows: Sequence[Row], spare: int) -> dict[str, Column]:
    figures, standings = [row.figures for row in rows], [row.standing for row in rows]
    spans = [MISSING if each.f_low is None else f"{each.f_low:.2f}-{each.f_high:.2f}" for each in figures]
    return {
        "tdr": Column(criterion, "TDR", [number(each.tdr) for each in figures], spare=spare),
        "fdr": Column(criterion, "FDR", [number(each.fdr) for each in figures], spare=spare),
        "f": _f_column(criterion, "F", rows),
        "interval": Column(criterion, "95% interval", spans),
        "behind": Column(criterion, "behind", [number(each.behind_best) for each in standings]),
        "p": Column(criterion, "p", ["best" if each.best else p_text(each.p_value) for each in standings], spare=1),
    }


def _other_columns(rows: Sequence[Row]) -> dict[str, list[Column]]:
    published = {name: [getattr(row.published, name) for row in rows] for name in ("tdr", "fdr", "f")}
    efforts = [row.effort for row in rows]
    return {
        "published": [
            Column("published", name.upper(), list(map(number, values)))
            for name, values in published.items()
            if any(value is not None for value in values)
        ],
        "cost": [cost_column(efforts)],
        "seconds": [Column("", "training s", [number(each.train_seconds, ".0f") for each in efforts])],
        "speed": [Column("", "s/megapixel", [number(each.seconds_per_megapixel, ".3f") for each in efforts])],
        "parameters": [Column("", "parameters", [number(each.parameters, ",.0f") for each in efforts])],
    } | {name: [column] for name, column in count_columns([row.basis for row in rows]).items()}


def _sheet(title: str, lines: list[Line], speed: bool, asked: Sequence[str]) -> Sheet:
    rows = list(map(first, lines))
    criteria = list(dict.fromkeys(criterion for line in lines for criterion in line))
    ranking = ranking_criterion(criteria)
    off_the_curve = any(row.rule.at_fdr is not None for row in rows)  # the FDR that it reached must then show
    counts, notes = varying_counts([row.basis for row in rows])
    usual = ["tdr", "fdr", "f", "published", *counts]
    if any(under(ranking, line).standing.p_value is not None for line in lines):
        usual.insert(3, "p")
    if any(row.effort.train_flops for row in rows):
        usual.append("cost")
    names = list(dict.fromkeys([*(asked or usual), *(_SPEED if speed else ())]))

    columns, in_full = [], BIDIRECTIONAL if any(row.published.tdr for row in rows) else ranking
    for criterion in criteria:
        spare = 0 if off_the_curve else 2 if criterion == in_full else 4
        own = _criterion_columns(criterion, [under(criterion, line) for line in lines], spare)
        columns += [own[name] for name in names if name in own and (asked or name != "p" or criterion == ranking)]
    others = _other_columns(rows) | {name: [column] for name, column in counts.items()}
    columns += [column for name in names for column in others.get(name, ())]
    if asked:
        columns = [replace(column, spare=0) for column in columns]

    every_row = [row for line in lines for row in line.values()]
    if any(row.figures.f_sd is not None for row in every_row):
        notes.append(_SPREAD)
    if any(row.standing.p_value is not None for row in every_row):
        notes.append("p is against the best row, covers training and test fingers, and is corrected for the rows.")
    if "interval" in names:
        notes.append("The interval covers the choice of test fingers alone.")
    if "cost" in names or not asked:
        notes += cost_notes(rows)
    notes += dict.fromkeys(f"Published: {row.published.source}." for row in rows if row.published.source)
    unasked = [column for name, column in counts.items() if name not in names]
    return sheet_of(title, lines, [*columns, *unasked], notes, _advice(every_row)).without(unasked)


def _advice(rows: Sequence[Row]) -> list[str]:
    reasons = {row.standing.untested for row in rows}
    return [text for reason, text in WHY_UNTESTED.items() if reason in reasons]


def _sensor_sheets(title: str, test_sets: dict[Block, list[Line]]) -> list[Sheet]:
    """F with a column for each test set, and a sheet for each criterion."""
    by_criterion: dict[str, dict[Variant, Line]] = defaultdict(lambda: defaultdict(dict))
    for block, lines in test_sets.items():
        for line in lines:
            for criterion, row in line.items():
                by_criterion[criterion][row.variant][block.test_set] = row
    sheets = []
    for criterion, by_variant in by_criterion.items():
        lines = list(by_variant.values())
        rows = list(map(first, lines))
        columns = [_f_column("", b.test_set, [under(b.test_set, line) for line in lines]) for b in test_sets]
        counts, notes = varying_counts([row.basis for row in rows])
        columns += counts.values()
        if any(row.effort.train_flops for row in rows):
            columns.append(cost_column([row.effort for row in rows]))
        if any(row.figures.f_sd is not None for line in lines for row in line.values()):
            notes.append(_SPREAD)
        notes += cost_notes(rows)
        sheet = sheet_of(f"{title}: F by test set, {criterion}", lines, columns, notes, [_MORE])
        sheets.append(sheet.transposed("test set") if len(test_sets) > max(_ACROSS, len(lines)) else sheet)
    return sheets
