"""True, false and missed pores on the images themselves, with every method on the same ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.errors import PorebenchError, first_few
from ..core.pores import Array
from ..scoring.criteria import ONE_TO_ONE, Criterion
from ..scoring.curves import rates
from ..store.roles import Role
from ..store.runfile import Run
from .charts import AUTOMATIC, Limits, by_block, short_names, wrapped
from .errors import in_table_order
from .figures import panels
from .groups import Group

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..data.items import Item

PoreMap = Callable[[Run, Array], Array | None]  # a run's intensity map of an image, if its method has one
_MARKS: dict[str, dict[str, Any]] = {
    "true": {"marker": "o", "color": "#2BD99F", "markersize": 4.5, "markeredgewidth": 0.5},
    "false": {"marker": "D", "color": "#FF5A1F", "markersize": 6, "markeredgewidth": 1.1},
    "missed": {"marker": "s", "color": "#FFE600", "markersize": 7, "markeredgewidth": 1.1},
}


class _Shot(NamedTuple):
    """One row's result on one image."""

    item: Item
    run: int  # among the row's
    image: int  # among the run's
    f: float


def overlay_of(
    groups: Sequence[Group],
    *,
    count: int = 3,
    images: Sequence[str] = (),
    pore_map: PoreMap | None = None,
    limits: Limits = AUTOMATIC,
) -> Figure:
    """A line of panels for each row, on the named `images`, or else on the `count` with the worst mean F."""
    groups = in_table_order([group for group in groups if not all(run.record.frozen for run in group.runs)])
    if not groups:
        raise PorebenchError("overlays need a current run with its detections; make one with `porebench run`")
    shots = {id(group): _shots(group) for group in groups}
    known = {name for each in shots.values() for name in each}
    wanted = [_image_named(name, known) for name in images]
    lines: list[tuple[Group, str, list[str]]] = []
    for members in by_block(groups).values():
        results = [shots[id(group)] for group in members]
        chosen = (
            [name for name in wanted if any(name in each for each in results)] if images else _worst(results, count)
        )
        names, shared = short_names(members)
        titles = [", ".join(filter(None, (name, shared))) for name in names]
        lines += [(group, title, chosen) for group, title in zip(members, titles, strict=True) if chosen]
    step = 2 if pore_map else 1
    figure, axes = panels(len(lines), step * max(len(chosen) for *_, chosen in lines), (4.2, 4.0), below=0.3)
    for panel in axes.flat:
        panel.set_axis_off()
    for (group, title, chosen), line in zip(lines, axes, strict=True):
        for place, name in enumerate(chosen):
            own = line[place * step : (place + 1) * step]
            _draw(own, group, title, shots[id(group)].get(name), pore_map)
            for panel in own:
                limits.apply(panel)
                panel.yaxis.set_inverted(True)
    _legend(figure)
    return figure


def _shots(group: Group) -> dict[str, _Shot]:
    """By the image's name, from the first seed of each fold."""
    shots: dict[str, _Shot] = {}
    for number, (run, test) in enumerate(zip(group.runs, group.tests, strict=True)):
        if not run.record.frozen:
            each_f = rates(np.array(test.points[ONE_TO_ONE].counts))[:, 2].tolist()
            for index, (item, f) in enumerate(zip(run.items(Role.test(test.name)), each_f, strict=True)):
                shots.setdefault(str(item), _Shot(item, number, index, f))
    return shots


def _worst(results: Sequence[dict[str, _Shot]], count: int) -> list[str]:
    """Of the images that the most rows were tested on."""
    f = {name: [each[name].f for each in results if name in each] for name in set().union(*results)}
    return sorted(f, key=lambda name: (-len(f[name]), fmean(f[name]), name))[:count]


def _image_named(name: str, known: set[str]) -> str:
    """The test image whose path within its data set ends in `name`, with or without an extension."""
    for ending in (name, name.rpartition(".")[0]):
        found = sorted(each for each in known if f"/{each}".endswith(f"/{ending}"))
        if len(found) > 1:
            raise PorebenchError(f"--image {name} could mean several; write one of {first_few(found, 5)}")
        if found:
            return found[0]
    raise PorebenchError(f"no test image is named {name!r}; they are {first_few(sorted(known))}")


def _draw(axes: Any, group: Group, title: str, shot: _Shot | None, pore_map: PoreMap | None) -> None:
    """On the first of `axes`, and the intensity map on the second."""
    if shot is None:
        axes[0].set_title(f"{wrapped(title)}\nwas not tested on this image", fontsize=8)
        return
    run, image = group.runs[shot.run], shot.item.load().image
    stored = run.detections(Role.test(group.block.test_set))
    ranked = stored.found[shot.image].above(group.tests[shot.run].points[ONE_TO_ONE].threshold)
    found = ranked.best_first()
    truth = stored.truths[shot.image].pores
    matching = Criterion.parse(ONE_TO_ONE).match(truth, found)
    outcomes = {"true": found[matching.is_true], "false": found[~matching.is_true], "missed": truth[~matching.is_found]}
    axes[0].imshow(image, cmap="gray", vmin=0, vmax=1)
    for kind, xy in outcomes.items():
        axes[0].plot(*xy.T, linestyle="none", fillstyle="none", scalex=False, scaley=False, **_MARKS[kind])
    where = f"{group.block.title()}: {shot.item.name}, F {shot.f:.1f}"
    axes[0].set_title(f"{wrapped(title)}\n{wrapped(where)}", fontsize=8)
    if pore_map:
        if (intensity := pore_map(run, image)) is not None:
            axes[1].imshow(intensity, cmap="magma", vmin=0)
        axes[1].set_title("this method has no intensity map" if intensity is None else "intensity map", fontsize=8)


def _legend(figure: Figure) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], linestyle="none", fillstyle="none", **marks) for marks in _MARKS.values()]
    figure.legend(handles, list(_MARKS), loc="outside lower center", ncols=3, facecolor="0.3", labelcolor="white")
