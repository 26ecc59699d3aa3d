"""Two rows against each other, on the folds that both have."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from statistics import fmean

from ..core.errors import PorebenchError
from ..scoring.criteria import Criteria
from ..store.diagnoses import Examiner
from ..store.runfile import Run
from .contests import costs_apart, tested
from .errors import error_row
from .groups import Group
from .measuring import Measured, measure
from .naming import ambiguous, matching, named_rows, plainest
from .rows import Contrast, Untested, Verdict


def contrasts_of(runs: Sequence[Run], a: str, b: str, criteria: Criteria, any_cost: bool) -> list[Contrast]:
    """One for each criterion on each test set where both names have a row."""
    groups = named_rows(runs)
    ours, theirs = matching(a, groups), matching(b, groups)
    shared = [block for block in dict.fromkeys(g.block for g in ours) if any(g.block == block for g in theirs)]
    pairs = [
        _pair(a, [g for g in ours if g.block == block], b, [g for g in theirs if g.block == block])
        for block in sorted(shared, key=lambda block: block.whole_protocol())
    ]
    contrasts, examiner = [], Examiner()
    for first, second in pairs:
        if folds := first.folds & second.folds:
            first, second = first.on_folds(folds), second.on_folds(folds)
            errors = error_row(first, examiner), error_row(second, examiner)
            for criterion in first.criteria(criteria):
                verdict = _verdict(measure(first, criterion), measure(second, criterion), any_cost)
                contrasts.append(Contrast(*errors, verdict))
    if not contrasts:
        raise PorebenchError(f"{a} and {b} share no protocol, data and fold; run both with the same ones")
    return contrasts


def _pair(a: str, ours: Sequence[Group], b: str, theirs: Sequence[Group]) -> tuple[Group, Group]:
    """The two rows that the names mean. Where a name fits several budgets, it means the one that both have."""
    pairs = [
        (first, second) for first, second in product(plainest(a, ours), plainest(b, theirs)) if first is not second
    ]
    if not pairs:
        raise PorebenchError(f"{a} and {b} are the same row; name two, as `porebench table` shows them")
    pairs = [pair for pair in pairs if pair[0].record.budget == pair[1].record.budget] or pairs
    for name, side in zip((a, b), zip(*pairs, strict=True), strict=True):
        if len(rows := {id(group): group for group in side}) > 1:
            raise ambiguous(name, list(rows.values()))
    return pairs[0]


def _verdict(a: Measured, b: Measured, any_cost: bool) -> Verdict:
    a_f, b_f = _mean_f(a), _mean_f(b)
    folds = ",".join(map(str, sorted(a.group.folds)))
    verdict = Verdict(a.row.figures.criterion, folds, a_f, b_f, costs_apart=costs_apart(a.row.effort, b.row.effort))
    if a_f is None or b_f is None:
        return replace(verdict, untested=Untested.REFERENCE)
    verdict = replace(verdict, difference=a_f - b_f)
    if a.row.variant.budget != b.row.variant.budget:
        return replace(verdict, untested=Untested.BUDGET)
    if verdict.costs_apart and not any_cost:
        return replace(verdict, untested=Untested.COST)
    if isinstance(result := tested(a, b), Untested):
        return replace(verdict, untested=result)
    return replace(verdict, low=result.low, high=result.high, p_value=result.p_value)


def _mean_f(measured: Measured) -> float | None:
    """Each fold weighs the same, however many seeds it has."""
    return fmean(fold.mean_f for fold in measured.folds) if measured.folds else None
