"""The frame of a plot that compares rows: a panel for each test set and criterion, and one short legend."""

from __future__ import annotations

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import PorebenchError
from ..scoring.criteria import Criteria
from .citations import is_built_in
from .figures import PANEL, label, literal, panels, style
from .groups import Block, Group
from .measuring import basis_of, measure, variant_of
from .naming import untagged_choices
from .rows import Figures
from .sheets import folds_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Span = tuple[float, float] | None
_NAME_LETTERS, _LINE_LETTERS = 36, 60  # as many as a legend's entry has on a line, and as fit across a panel


@dataclass(frozen=True)
class Limits:
    """The user's range for each axis, if any."""

    x: Span = None
    y: Span = None

    def __post_init__(self) -> None:
        for option, span in (("--xlim", self.x), ("--ylim", self.y)):
            if span and not -math.inf < span[0] < span[1] < math.inf:
                raise PorebenchError(f"{option} takes two finite numbers, the lower first, not {span[0]} {span[1]}")

    def apply(self, axes: Any) -> None:
        if self.x:
            if axes.get_xscale() == "log" and self.x[0] <= 0:
                raise PorebenchError("this plot's x axis is logarithmic, so --xlim must start above 0")
            axes.set_xlim(self.x)
        if self.y:
            axes.set_ylim(self.y)


AUTOMATIC = Limits()


class Entry(NamedTuple):
    """One row in one panel."""

    group: Group
    figures: Figures
    name: str
    look: dict[str, Any]
    own: bool  # the user's, which must be in view


Draw = Callable[[Any, str, list[Entry]], str | None]  # fills a criterion's panel, and may return a line to go below it


def _budget(group: Group) -> str:
    variant = variant_of(group)
    return f"{variant.budget} preview" if variant.preview else variant.budget


def _marks(group: Group) -> list[str]:
    basis = basis_of(group)
    marks = (
        *untagged_choices(group),
        basis.target_labels and "target labels",
        basis.target_validation and "target validation",
        not basis.complete and f"{folds_of(basis)} folds",
        (variant_of(group).status or "").lower(),
    )
    return [mark for mark in marks if mark]


def short_names(groups: Sequence[Group]) -> tuple[list[str], str]:
    """Each row's name with the marks that set it apart, and what holds for the rest."""
    marks, budgets = list(map(_marks, groups)), Counter(map(_budget, groups))
    [(usual, _)] = budgets.most_common(1)
    shared = [mark for mark in marks[0] if all(mark in own for own in marks)]
    names = []
    for group, own in zip(groups, marks, strict=True):
        apart = ", ".join(mark for mark in (_budget(group), *own) if mark not in (usual, *shared))
        names.append(variant_of(group).label + (f" ({apart})" if apart else ""))
    return names, ", ".join([*shared, usual if len(budgets) == 1 else f"{usual} unless marked"])


def wrapped(text: str, letters: int = _LINE_LETTERS) -> str:
    return "\n".join(map(literal, textwrap.wrap(text, letters)))


def by_block(groups: Sequence[Group]) -> dict[Block, list[Group]]:
    if not groups:
        raise PorebenchError("there is no current run to plot; make some with `porebench run`")
    blocks = defaultdict(list)
    for group in groups:
        blocks[group.block].append(group)
    return blocks


def _is_own(group: Group) -> bool:
    """A plugin, imported detections, or the user's variant of a built-in method."""
    return not group.reference and (bool(group.record.settings) or not is_built_in(group))


def chart(
    groups: Sequence[Group],
    criteria: Criteria,
    draw: Draw,
    axis_names: tuple[str, str],
    limits: Limits,
    *,
    has_line: Callable[[Group], bool] = lambda group: True,
    series_of: Callable[[Group], Group] = lambda group: group,
) -> Figure:
    """Rows that `series_of` gives the same name share a look. The legend shows a line where `has_line`."""
    blocks = by_block(groups)
    figures = {(id(g), c): measure(g, c).row.figures for g in groups for c in g.criteria(criteria)}
    shown = list(dict.fromkeys(criterion for _, criterion in figures))
    ranked = sorted(groups, key=lambda g: (g.place, -(figures[id(g), g.criteria(criteria)[-1]].f or 0)))
    names, shared = short_names(list(map(series_of, ranked)))
    own = list(map(_is_own, ranked))
    looks: dict[str, dict[str, Any]] = {}
    for group, name, ours in zip(ranked, names, own, strict=True):
        if name not in looks:
            looks[name] = style(len(looks)) | ({"linewidth": 2, "zorder": 2.5} if ours and not all(own) else {})
            looks[name] |= {"gid": f"row-{len(looks)}"} | ({} if has_line(group) else {"linestyle": "none"})

    texts = [wrapped(name, _NAME_LETTERS) for name in looks]
    entry_inches = 0.8 + 0.066 * max(len(line) for text in texts for line in text.split("\n"))
    across = max(1, min(len(texts), int(PANEL[0] * len(shown) / entry_inches)))
    legend_lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / across)
    figure, axes = panels(len(blocks), len(shown), below=0.19 * legend_lines + 0.2)
    for block, line in zip(blocks, axes, strict=True):
        for criterion, panel in zip(shown, line, strict=True):
            entries = [
                Entry(group, figures[id(group), criterion], name, looks[name], ours)
                for group, name, ours in zip(ranked, names, own, strict=True)
                if group.block == block and (id(group), criterion) in figures
            ]
            drawn = [entry for entry in entries if not entry.figures.unavailable]
            below = [draw(panel, criterion, drawn) if drawn else None]
            if holes := [entry.name for entry in entries if entry.figures.unavailable]:
                below.append(f"Reference rows without this criterion: {', '.join(holes)}")
            limits.apply(panel)
            subtitle = ", ".join(filter(None, (criterion, shared)))
            label(panel, f"{wrapped(block.title(blocks))}\n{wrapped(subtitle)}", *axis_names)
            footnote(panel, "\n".join(wrapped(text, 72) for text in below if text))
    in_use = {line.get_gid() for panel in axes.flat for line in panel.lines}
    _legend(figure, [pair for pair in zip(texts, looks.values(), strict=True) if pair[1]["gid"] in in_use], across)
    return figure


def footnote(panel: Any, text: str) -> None:
    """Under the axis's name, where nothing else is drawn. The figure grows to hold it."""
    if text:
        place = {"xycoords": panel.xaxis.label, "xytext": (0, -3), "textcoords": "offset points"}
        panel.annotate(text, (0.5, 0), **place, ha="center", va="top", fontsize=7, color="0.3")
        if panel.get_subplotspec().is_first_col():
            panel.figure.set_figheight(panel.figure.get_figheight() + 0.12 * (text.count("\n") + 1))


def _legend(figure: Figure, entries: Sequence[tuple[str, dict[str, Any]]], across: int) -> None:
    from matplotlib.lines import Line2D

    if not entries:
        return
    handles, texts = [Line2D([], [], **look) for _, look in entries], [text for text, _ in entries]
    figure.legend(handles, texts, loc="outside lower center", ncols=across, fontsize=8, frameon=False, handlelength=3.5)
