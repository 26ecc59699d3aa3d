"""Which rows may be set against each other, and what the test says of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..scoring.differences import MIN_TRAINING_COUNT, Difference, Trials, apply_holm_correction, compute_difference
from .measuring import Measured
from .rows import Effort, Standing, Untested

COST_FACTOR = 2  # training costs further apart than this make no fair race


def costs_apart(a: Effort, b: Effort) -> bool:
    """A row without a counted cost, such as a filter's, is apart from none."""
    if not a.train_flops or not b.train_flops:
        return False
    return max(a.train_flops, b.train_flops) > COST_FACTOR * min(a.train_flops, b.train_flops)


def tested(a: Measured, b: Measured) -> Difference | Untested:
    """A less B, for two rows of the same folds."""
    if not a.outcomes or not b.outcomes:
        return Untested.REFERENCE
    if a.row.rule.at_fdr is not None or b.row.rule.at_fdr is not None:
        return Untested.TEST_CURVE
    if difference := compute_difference(_get_trials(a), _get_trials(b)):
        return difference
    if len(a.folds) < MIN_TRAINING_COUNT and any(fold.finger_count < 2 for fold in (*a.folds, *b.folds)):
        return Untested.IMAGES
    return Untested.IMPORTED if a.group.record.imported() or b.group.record.imported() else Untested.TRAININGS


def _get_trials(measured: Measured) -> Trials:
    return Trials(measured.folds, measured.group.trained, measured.group.shares_initialisation)


def standings_of(measured: Iterable[Measured]) -> dict[Measured, Standing]:
    """Each row against the best of its test set, criterion, budget and training cost."""
    contests = defaultdict(list)
    for each in measured:
        if each.outcomes and not each.row.variant.outdated:
            contests[each.row.block, each.row.variant.budget, each.row.figures.criterion].append(each)
    standings = {}
    for entrants in contests.values():
        for rivals in _by_cost(sorted(entrants, key=_strength, reverse=True)):
            if len(rivals) == 1 < len(entrants):
                standings[rivals[0]] = Standing(untested=Untested.COST)
            else:
                standings |= _against_the_best(rivals)
        leaders = [each for each in entrants if standings[each].best]
        for leader in leaders:
            if any(_wins_with_less(other, leader) for other in leaders):
                standings[leader] = Standing(untested=Untested.COST)
    return standings


def _wins_with_less(a: Measured, b: Measured) -> bool:
    """Whether A is ahead of B on the same folds with less training, so that B is the best in no useful sense."""
    cheaper = (a.row.effort.train_flops or 0) < (b.row.effort.train_flops or 0)
    return cheaper and a.group.folds == b.group.folds and _strength(a) > _strength(b)


def _strength(each: Measured) -> tuple[int, float]:
    """The best is among the rows that cover the most folds."""
    return len(each.group.folds), each.row.figures.f or 0


def _by_cost(ranked: Sequence[Measured]) -> list[list[Measured]]:
    """Classes whose costs are near that of their strongest row. Rows without a cost join the largest class."""
    classes: list[list[Measured]] = []
    for each in ranked:
        if each.row.effort.train_flops:
            near = [rivals for rivals in classes if not costs_apart(rivals[0].row.effort, each.row.effort)]
            if near:
                near[0].append(each)
            else:
                classes.append([each])
    classes.sort(key=lambda rivals: (-len(rivals), rivals[0].row.effort.train_flops))
    largest, *others = classes or [[]]
    return [largest + [each for each in ranked if not each.row.effort.train_flops], *others]


def _against_the_best(rivals: Sequence[Measured]) -> dict[Measured, Standing]:
    best = max(rivals, key=_strength)
    standings, tests = {best: Standing(best=True)}, {}

    def behind(each: Measured) -> float:
        return (best.row.figures.f or 0) - (each.row.figures.f or 0)

    for each in rivals:
        if each is best:
            continue
        if each.group.folds != best.group.folds:
            standings[each] = Standing(untested=Untested.FOLDS)
        elif isinstance(result := tested(best, each), Untested):
            standings[each] = Standing(behind_best=behind(each), untested=result)
        else:
            tests[each] = result.p_value
    for each, p_value in zip(tests, apply_holm_correction(list(tests.values())), strict=True):
        standings[each] = Standing(behind_best=behind(each), p_value=p_value)
    return standings
