"""ROC curves, and F against the threshold, the speed and the number of training images."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import PorebenchError
from ..core.pores import Array
from ..scoring.criteria import Criteria
from ..scoring.curves import Curve
from ..store.runfile import Run
from .charts import AUTOMATIC, Entry, Limits, chart
from .groups import Group
from .measuring import basis_of, effort_of
from .naming import named_rows, without_limit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_IN_THE_RACE = 35  # points of F behind the best: the view takes in these rows, and the user's own
_STACKED = 0.08  # the step between markers at one place on the edge, as a share of the way to the edge's middle
_MARKER, _LINE = {"linestyle": "none", "zorder": 3}, {"marker": None}


def roc_of(runs: Sequence[Run], criteria: Criteria = None) -> Figure:
    """`roc_chart`, with each row called as it is stored."""
    return roc_chart(named_rows(runs), criteria)


def roc_chart(groups: Sequence[Group], criteria: Criteria = None, limits: Limits = AUTOMATIC) -> Figure:
    def draw(axes: Any, criterion: str, entries: list[Entry]) -> str | None:
        points = np.array([(entry.figures.fdr, entry.figures.tdr) for entry in entries])
        best = max(entry.figures.f or 0 for entry in entries)
        fdr, tdr = points[[entry.own or (entry.figures.f or 0) >= best - _IN_THE_RACE for entry in entries]].T
        x = limits.x or (0, min(100, max(25, 1.15 * fdr.max() + 3)))
        y = limits.y or (max(0, min(65, tdr.min() - 8)), 100)
        outside = []
        at_edge: Counter[tuple[float, ...]] = Counter()
        for (group, _, name, look, _), point in zip(entries, points, strict=True):
            if group.scored:
                tdr, fdr = _mean_curve([group.curve(run, criterion) for run in group.runs])
                axes.plot(fdr, tdr, **look | _LINE)
            shown = point.clip(*zip(x, y, strict=True))
            if (shown != point).any():  # it stands at the edge, hollow
                look = look | {"markerfacecolor": "white", "markeredgecolor": look["color"], "markeredgewidth": 1}
                outside.append(f"{name} at FDR {point[0]:.0f}, TDR {point[1]:.0f}")
                place = tuple(shown)
                shown[1] += at_edge[place] * _STACKED * (sum(y) / 2 - shown[1])  # several can land in one corner
                at_edge[place] += 1
            axes.plot(*shown, **look | _MARKER, clip_on=False)
        axes.set(xlim=x, ylim=y)
        return f"Outside the view: {'; '.join(outside)}" if outside else None

    names = "False detection rate (%)", "True detection rate (%)"
    return chart(groups, criteria, draw, names, limits, has_line=lambda group: group.scored)


def threshold_chart(groups: Sequence[Group], criteria: Criteria = None, limits: Limits = AUTOMATIC) -> Figure:
    def draw(axes: Any, criterion: str, entries: list[Entry]) -> str | None:
        for group, figures, _, look, _ in entries:
            if figures.threshold is not None:
                curves = [group.curve(run, criterion) for run in group.runs]
                at = np.unique(np.concatenate([each.thresholds for each in curves]))
                f = np.mean([np.interp(at, c.thresholds[::-1], c.rates[::-1, 2]) for c in curves], axis=0)
                axes.plot(at, f, **look | _LINE)
                axes.plot(figures.threshold, figures.f, **look | _MARKER)
        axes.set(ylim=(0, 100))
        without = [entry.name for entry in entries if entry.figures.threshold is None]
        return f"No threshold: {', '.join(without)}" if without else None

    return chart(groups, criteria, draw, ("Threshold", "F (%)"), limits)


def speed_chart(groups: Sequence[Group], criteria: Criteria = None, limits: Limits = AUTOMATIC) -> Figure:
    def draw(axes: Any, criterion: str, entries: list[Entry]) -> str | None:
        untimed = []
        for group, figures, name, look, _ in entries:
            if seconds := effort_of(group).seconds_per_megapixel:
                axes.plot(seconds, figures.f, **look | {"markersize": 1.3 * look["markersize"]})
            else:
                untimed.append(name)
        axes.set(xscale="log" if axes.lines else "linear")
        return f"Not timed: {', '.join(untimed)}" if untimed else None

    names = "Detection time (s per megapixel)", "F (%)"
    return chart(groups, criteria, draw, names, limits, has_line=lambda group: False)


def training_images_chart(groups: Sequence[Group], criteria: Criteria = None, limits: Limits = AUTOMATIC) -> Figure:
    """A line through the rows that differ in their training images alone. A method that has none is a level line."""

    def draw(axes: Any, criterion: str, entries: list[Entry]) -> None:
        series = defaultdict(list)
        for entry in sorted(entries, key=_images):
            series[entry.name].append(entry)
        for members in series.values():
            f, spread = [each.figures.f for each in members], [each.figures.f_sd or 0 for each in members]
            if _images(members[0]):
                axes.errorbar(list(map(_images, members)), f, spread, **members[0].look, elinewidth=0.8)
            else:
                axes.axhline(f[0], **members[0].look | _LINE)
        if counts := sorted(set(map(_images, entries)) - {0}):
            axes.set_xscale("log")
            ticks = _apart(counts)
            axes.set_xticks(ticks, list(map(str, ticks)))
            axes.set_xticks([], minor=True)

    if not any(group.record.train_limit for group in groups):
        raise PorebenchError("no run here has fewer training images; make some with `porebench run --train-images`")
    return chart(groups, criteria, draw, ("Training images", "F (%)"), limits, series_of=_whatever_its_images)


def _images(entry: Entry) -> int:
    return basis_of(entry.group).training_images or 0


def _whatever_its_images(group: Group) -> Group:
    return replace(group, tag=without_limit(group))


def _apart(counts: Sequence[int]) -> list[int]:
    """Those of some rising counts whose labels have room on a logarithmic axis."""
    least_step, kept = (counts[-1] / counts[0]) ** (1 / 12), [counts[0]]
    for count in counts[1:]:
        if count >= kept[-1] * least_step:
            kept.append(count)
    return kept


def _mean_curve(curves: Sequence[Curve]) -> tuple[Array, Array]:
    """TDR and FDR. Several curves are averaged at equal TDR, as far as all of them go."""
    points = [each.rates[1:] for each in curves]
    if len(points) == 1 or not all(map(len, points)):
        return points[0][:, 0], points[0][:, 1]
    rising = [each[np.unique(np.maximum.accumulate(each[:, 0]), return_index=True)[1]] for each in points]
    tdr = np.unique(np.concatenate([each[:, 0] for each in rising]))
    tdr = tdr[tdr <= min(each[-1, 0] for each in rising)]
    return tdr, np.mean([np.interp(tdr, each[:, 0], each[:, 1]) for each in rising], axis=0)
