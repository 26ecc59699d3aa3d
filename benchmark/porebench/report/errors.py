"""A row's kinds of error, summed over its runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.console import track
from ..scoring.criteria import ONE_TO_ONE
from ..scoring.kinds import Missed, Spurious
from ..store.diagnoses import Diagnosis, Examiner
from .groups import Group
from .measuring import effort_of, measure, variant_of
from .rows import ErrorRow, Errors


class Kind(NamedTuple):
    column: str  # of `Errors`
    short: str
    long: str


MISSED = (
    Kind("missed_touching", "touch", "touching another"),
    Kind("missed_edge", "edge", "at the edge"),
    Kind("missed_faint", "faint", "faint"),
    Kind("missed_other", "other", "other"),
)
FALSE = (
    Kind("false_twin", "twin", "a twin"),
    Kind("false_near_miss", "near", "a near miss"),
    Kind("false_valley", "valley", "in a valley"),
    Kind("false_off_finger", "off", "off the finger"),
    Kind("false_other", "other", "other"),
)


def per_100_pores(errors: Errors) -> dict[str, float | None]:
    """By each kind's column, and in all as "missed" and "false"."""
    counts = {kind.column: getattr(errors, kind.column) for kind in (*MISSED, *FALSE)}
    true, truth = errors.true or 0, errors.truth or 0
    counts |= {"missed": truth - true, "false": (errors.detections or 0) - true}
    return {name: None if count is None or not truth else 100 * count / truth for name, count in counts.items()}


def diagnoses_of(group: Group, examiner: Examiner) -> list[Diagnosis]:
    """One for each run, or none if any of them was frozen without."""
    each = [examiner.diagnoses(run) for run in group.runs]
    return [known.tests[group.block.test_set] for known in each if known] if all(each) else []


def error_rows(groups: Sequence[Group], examiner: Examiner) -> list[ErrorRow]:
    """In the order of the results table."""
    return [error_row(group, examiner) for group in track(in_table_order(groups), "sorting the errors")]


def in_table_order(groups: Sequence[Group]) -> list[Group]:
    test_sets = list(dict.fromkeys(group.block.test_set for group in groups))

    def place(group: Group) -> tuple[object, ...]:
        table = group.block.whole_protocol(), test_sets.index(group.block.test_set)
        return table, group.place, group.record.budget, -(measure(group, ONE_TO_ONE).row.figures.f or 0)

    return sorted(groups, key=place)


def error_row(group: Group, examiner: Examiner) -> ErrorRow:
    figures = measure(group, ONE_TO_ONE).row.figures
    errors = Errors(figures.truth, figures.detections, figures.true)
    if diagnoses := diagnoses_of(group, examiner):
        errors = replace(
            errors,
            **_summed("missed", Missed, [each.missed for each in diagnoses]),
            **_summed("false", Spurious, [each.false for each in diagnoses]),
        )
        if true := sum(each.true for each in diagnoses):
            x, y = (sum(each.offset[axis] for each in diagnoses) / true for axis in range(2))
            distance = sum(each.distance for each in diagnoses) / true
            errors = replace(errors, localisation_error=distance, offset_x=x, offset_y=y)
    return ErrorRow(group.block, variant_of(group), effort_of(group), errors, len(group.runs), group.trained)


def _summed(side: str, kinds: type[Missed | Spurious], runs: Sequence[dict[Any, int]]) -> dict[str, Any]:
    """By column. A kind that any run could not tell counts as other in all of them."""
    told = [kind for kind in kinds if kind is not kinds.OTHER and all(kind in counts for counts in runs)]
    sums = {kind: sum(counts[kind] for counts in runs) for kind in told}
    sums[kinds.OTHER] = sum(sum(counts.values()) for counts in runs) - sum(sums.values())
    return {f"{side}_{kind}": count for kind, count in sums.items()}
