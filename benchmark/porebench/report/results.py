"""The results table: a row for each method, test set and criterion, best first."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..scoring.criteria import ONE_TO_ONE, Criteria
from ..store.records import FailedJob, Published
from ..store.runfile import Run
from .contests import standings_of
from .groups import Group
from .measuring import failed_rows, measure
from .naming import named_rows
from .rows import PaperFigure, Row, Standing


def rows_of(
    runs: Sequence[Run],
    failed: Iterable[FailedJob] = (),
    *,
    criteria: Criteria = None,
    at_fdr: float | None = None,
    published: bool = False,
) -> list[Row]:
    """`rows_of_groups`, with each row called as it is stored."""
    return rows_of_groups(named_rows(runs), failed, criteria=criteria, at_fdr=at_fdr, published=published)


def rows_of_groups(
    groups: Sequence[Group],
    failed: Iterable[FailedJob] = (),
    *,
    criteria: Criteria = None,
    at_fdr: float | None = None,
    published: bool = False,
) -> list[Row]:
    """With `published`, a test set is read at its published FDR, if it has one."""
    lines = []  # each holds a group under every criterion
    for group in groups:
        fdr = group.tests[0].published_fdr if published and at_fdr is None else at_fdr
        lines.append({criterion: measure(group, criterion, fdr) for criterion in group.criteria(criteria)})
    standings = standings_of(each for line in lines for each in line.values())
    ranked: list[tuple[float, float, Row]] = []
    for line in lines:
        f = line[ranking_criterion(list(line))].row.figures.f or 0
        for each in line.values():
            paper = paper_figure(each.group.tests[0].published)
            row = replace(each.row, standing=standings.get(each, Standing()), published=paper)
            ranked.append((each.group.place, -f, row))
    ranked += [(0, math.inf, row) for row in failed_rows(failed)]
    # Protocols stand in name order, and their test sets in the order that the protocol gives.
    test_sets = list(dict.fromkeys(row.block.test_set for *_, row in ranked))

    def place(entry: tuple[float, float, Row]) -> tuple[object, ...]:
        chosen, rank, row = entry
        return row.block.whole_protocol(), test_sets.index(row.block.test_set), chosen, row.variant.budget, rank

    return [row for *_, row in sorted(ranked, key=place)]


def ranking_criterion(criteria: Sequence[str]) -> str:
    return ONE_TO_ONE if ONE_TO_ONE in criteria else criteria[0]


def paper_figure(figure: Published | None) -> PaperFigure:
    if figure is None:
        return PaperFigure()
    return PaperFigure(figure.tdr, figure.fdr, figure.f, figure.criterion, figure.split or None, figure.source or None)
