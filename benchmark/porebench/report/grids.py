"""A grid search in full: the survey's Tables II and III, and its Figure 10."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ..scoring.criteria import Criteria
from ..store.records import FailedJob, as_text
from ..store.runfile import Run
from .figures import label, literal, panels, style
from .groups import Block, grouped, winners
from .measuring import failed_rows, measure
from .rows import GridRow, PaperFigure, Variant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TICK_LETTERS = 24  # as many as fit side by side under a panel


def grid_rows(runs: Sequence[Run], failed: Iterable[FailedJob] = (), criteria: Criteria = None) -> list[GridRow]:
    best, rows = winners(runs), []
    for group in grouped(runs, whole_grid=True):
        searched, figure = group.record.searched or {}, group.tests[0].published
        fixed = as_text({key: value for key, value in group.record.changed.items() if key not in searched})
        won = any(run.record.id in best for run in group.runs)
        validation_f = fmean([run.record.validation_f or 0 for run in group.runs])
        published = PaperFigure(f=figure.f if figure and figure.settings else None)
        for criterion in group.criteria(criteria):
            row = measure(group, criterion).row
            row = replace(row, variant=replace(row.variant, settings=fixed, grid_winner=won), published=published)
            rows.append(GridRow(row, searched, validation_f))
    names = list(dict.fromkeys(name for each in rows for name in each.searched))

    def place(each: GridRow) -> tuple[object, ...]:
        variant = each.row.variant
        return variant.method, variant.budget, variant.settings, [_sortable(each.searched.get(name)) for name in names]

    rows.sort(key=place)
    rows += [GridRow(row, {}) for row in failed_rows(failed)]
    return sorted(rows, key=lambda each: each.row.block)


def _sortable(value: object) -> tuple[str, Any]:
    """Values of different types cannot be compared."""
    return "number" if isinstance(value, int | float) else str(type(value)), value or 0


def _typed_as(each: GridRow, name: str) -> str:
    """A searched value as it is typed, so that a default of 5 is the same as a given 5.0."""
    return as_text({name: each.searched.get(name)}).removeprefix(f"{name}=")


def grid_figure(rows: Sequence[GridRow]) -> Figure:
    """A line of panels for each search and criterion, with one for each parameter that varies."""
    searches: dict[tuple[Block, Variant, str], list[GridRow]] = defaultdict(list)
    for each in rows:
        row = each.row
        searches[row.block, replace(row.variant, grid_winner=None), row.figures.criterion].append(each)
    varied = list(map(_varied, searches.values()))
    figure, axes = panels(len(searches), max(1, *map(len, varied)), (2.3, 3.0))
    for ((block, variant, criterion), search), names, line in zip(searches.items(), varied, axes, strict=True):
        for panel in line[1:]:
            panel.sharey(line[0])
        for panel, name in zip(line, names, strict=False):
            _draw_parameter(panel, search, name, [other for other in names if other != name])
            label(panel, "", literal(name), f"F (%), {criterion}" if panel is line[0] else "")
        for panel in line[len(names) :]:
            panel.set_axis_off()
        budget = f"{variant.budget} preview" if variant.preview else variant.budget
        marks = ", ".join(filter(None, (budget, variant.settings)))
        title = literal(f"{block.title()}: {variant.method} ({marks})")
        line[0].text(0, 1.04, title, transform=line[0].transAxes, fontsize=9, in_layout=False)
        line[0].set_title(" ")
    return figure


def _varied(search: Sequence[GridRow]) -> list[str]:
    names = dict.fromkeys(name for each in search for name in each.searched)
    return [name for name in names if len({_typed_as(each, name) for each in search}) > 1]


def _draw_parameter(panel: Any, search: Sequence[GridRow], name: str, others: Sequence[str]) -> None:
    # A value tried once, such as the hard label, is set against the configurations that match it otherwise.
    alike = defaultdict(list)
    for each in search:
        alike[tuple(_typed_as(each, other) for other in others)].append(each)
    paired = [each for matching in alike.values() if len(matching) > 1 for each in matching] or search
    by_value = defaultdict(list)
    for each in sorted(paired, key=lambda each: _sortable(each.searched.get(name))):
        by_value[_typed_as(each, name)].append(each.row.figures.f or 0)
    for place, f in enumerate(by_value.values()):
        panel.plot([place] * len(f), f, ".", color="0.65", markersize=4)
    places = range(len(by_value))
    panel.plot(places, list(map(fmean, by_value.values())), **style(0))
    panel.set(xticks=places, xticklabels=list(map(literal, by_value)), xlim=(-0.5, len(places) - 0.5))
    if max(map(len, by_value)) * len(by_value) > _TICK_LETTERS:
        panel.tick_params(axis="x", labelrotation=90)
