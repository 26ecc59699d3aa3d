"""Plots of why points are lost: the kinds of error, the localisation error, and F against the match radius."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..scoring.criteria import ONE_TO_ONE
from ..scoring.kinds import RADII, RADIUS
from ..store.diagnoses import Examiner
from .charts import AUTOMATIC, Entry, Limits, by_block, chart, footnote, short_names, wrapped
from .errors import FALSE, MISSED, Kind, diagnoses_of, error_row, in_table_order, per_100_pores
from .figures import label, panels
from .groups import Group
from .rows import Errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FILLS = (("#0072B2", ""), ("#E69F00", "////"), ("#009E73", "...."), ("#CC79A7", "xxxx"))  # they survive greyscale
_OTHER = "0.78", ""
_HOLES = {True: "An empty bar has no kinds stored.", False: "Where images have gone, their kinds count as other."}
_CROWDED = 4  # times the median row's errors: a longer bar is shrunk, so that it does not flatten the rest


def radius_of(groups: Sequence[Group], examiner: Examiner, limits: Limits = AUTOMATIC) -> Figure:
    def draw(axes: Any, criterion: str, entries: list[Entry]) -> str | None:
        holes = []
        for entry in entries:
            if diagnoses := diagnoses_of(entry.group, examiner):
                f = np.mean([each.f_by_radius for each in diagnoses], axis=0)
                axes.plot(RADII, f, **entry.look, markevery=[RADII.index(RADIUS)])
            else:
                holes.append(entry.name)
        axes.set(xlim=(0, RADII[-1]), ylim=(0, 100))
        return f"Reference rows without this curve: {', '.join(holes)}" if holes else None

    return chart(groups, ONE_TO_ONE, draw, (f"Match radius (px), at the threshold for {RADIUS:g} px", "F (%)"), limits)


def errors_of(groups: Sequence[Group], examiner: Examiner, limits: Limits = AUTOMATIC) -> Figure:
    """For each test set: bars of missed pores, of false detections and of the localisation error."""
    blocks = by_block(in_table_order(groups))
    figure, axes = panels(len(blocks), 3, (3.4, 1.6 + 0.26 * max(map(len, blocks.values()))))
    for (block, members), (missed, false, distance) in zip(blocks.items(), axes, strict=True):
        errors, (names, shared) = [error_row(group, examiner).errors for group in members], short_names(members)
        for panel, side, kinds in ((missed, "missed", MISSED), (false, "false", FALSE)):
            _stack(panel, side, kinds, errors, limits)
        distance.barh(range(len(errors)), [each.localisation_error or 0 for each in errors], 0.7, color="0.4")
        label(missed, f"{wrapped(block.title(blocks), 40)}\n{wrapped(shared, 40)}", "Missed per 100 pores", "")
        label(false, ONE_TO_ONE, "False per 100 pores", "")
        label(distance, "", "Localisation error (px)", "")
        for panel in (missed, false, distance):
            panel.set(ylim=(len(errors) - 0.5, -0.5), yticks=[])
            panel.grid(False, axis="y")
        missed.set_yticks(range(len(names)), [wrapped(name, 44) for name in names])
        holes = dict.fromkeys(_HOLES[each.missed_other is None] for each in errors if each.missed_faint is None)
        footnote(distance, "\n".join(wrapped(hole, 44) for hole in holes))
    return figure


def _stack(panel: Any, side: str, kinds: Sequence[Kind], errors: Sequence[Errors], limits: Limits) -> None:
    shares = [per_100_pores(each) for each in errors]
    totals = np.array([each[side] or 0 for each in shares])
    left, right = limits.x or (0, 1.05 * max(totals[totals <= _CROWDED * np.median(totals)].max(), 0.1))
    scales, start = right / np.maximum(totals, max(right, 1e-9)), np.zeros(len(errors))
    rows, whole = range(len(errors)), {"fill": False, "edgecolor": "0.5", "linewidth": 0.5}
    for kind, (colour, hatch) in zip(kinds, (*_FILLS[: len(kinds) - 1], _OTHER), strict=True):
        lengths = scales * [each[kind.column] or 0 for each in shares]
        panel.barh(
            rows, lengths, 0.7, start, label=kind.long, color=colour, hatch=hatch, edgecolor="white", linewidth=0.4
        )
        start = start + lengths
    panel.barh(rows, totals * scales, 0.7, **whole)
    panel.set_xlim(left, right)
    for row in np.flatnonzero(totals > right):
        backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
        panel.text(
            0.98 * right, row, f"shrunk from {totals[row]:.0f}", ha="right", va="center", fontsize=7, bbox=backing
        )
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
    panel.legend(**below, ncols=2, fontsize=8, frameon=False, columnspacing=1)
