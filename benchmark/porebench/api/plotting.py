"""Plots of stored runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..core.files import DEFAULT_STORE, PathLike
from ..core.pores import Array
from ..report.charts import Limits, Span
from ..report.error_plots import errors_of, radius_of
from ..report.grids import grid_figure, grid_rows
from ..report.overlays import overlay_of
from ..report.plots import roc_chart, speed_chart, threshold_chart, training_images_chart
from ..scoring.criteria import ONE_TO_ONE, Criteria
from ..store.diagnoses import Examiner
from ..store.runfile import Run
from ..store.stores import Folders
from .choosing import Folds, Names, chosen_rows, of_grids, selected

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_roc(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
    ylim: Span = None,
) -> Figure:
    """TDR against FDR, averaged over folds and seeds, with each operating point marked.

    `xlim` and `ylim` set the axes. The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return roc_chart(groups, criteria, Limits(xlim, ylim))


def plot_threshold(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
    ylim: Span = None,
) -> Figure:
    """F on the test set against the threshold, with the threshold in use marked.

    `xlim` and `ylim` set the axes. The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return threshold_chart(groups, criteria, Limits(xlim, ylim))


def plot_speed(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
    ylim: Span = None,
) -> Figure:
    """F against the detection time for a megapixel.

    `xlim` and `ylim` set the axes. The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return speed_chart(groups, criteria, Limits(xlim, ylim))


def plot_training_images(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
    ylim: Span = None,
) -> Figure:
    """F against the number of training images, from runs that were given `train_images`.

    `xlim` and `ylim` set the axes. The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return training_images_chart(groups, criteria, Limits(xlim, ylim))


def plot_radius(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
    ylim: Span = None,
) -> Figure:
    """One-to-one F against the match radius, at the threshold that was picked for 4 px.

    `xlim` and `ylim` set the axes. The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return radius_of(groups, Examiner(), Limits(xlim, ylim))


def plot_errors(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
) -> Figure:
    """Bars of each row's missed pores and false detections by kind, and of its localisation error.

    `xlim` sets the range of the bars of errors. The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return errors_of(groups, Examiner(), Limits(xlim))


def plot_grid(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    ylim: Span = None,
) -> Figure:
    """Test F against each searched parameter: a dot for each configuration, and the mean at each value.

    The criterion is `one-to-one:4` unless `criteria` names others. `ylim` sets the range of F. The other keywords are
    `table`'s.
    """
    runs = of_grids(selected(results, protocol, methods, budget, fold, outdated).runs)
    limits, figure = Limits(y=ylim), grid_figure(grid_rows(runs, criteria=criteria or ONE_TO_ONE))
    for panel in figure.axes:
        limits.apply(panel)
    return figure


def plot_overlay(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
    xlim: Span = None,
    ylim: Span = None,
    images: str | Sequence[str] = (),
    count: int = 3,
    intensity: bool = False,
    plugins: Iterable[PathLike] = (),
) -> Figure:
    """Every method's true, false and missed pores under `one-to-one:4`, on the same test images.

    - `images`: their names, such as "R5/10_right_loop". By default, the `count` with the worst mean F.
    - `xlim`, `ylim`: the part of each image to show, in pixels.
    - `intensity`: show each pore map too. It needs the files of methods that are not built in, as `plugins`.

    The other keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return overlay_of(
        groups,
        count=count,
        images=[images] if isinstance(images, str) else images,
        pore_map=partial(_pore_map, list(plugins)) if intensity else None,
        limits=Limits(xlim, ylim),
    )


def _pore_map(plugins: Sequence[PathLike], run: Run, image: Array) -> Array | None:
    from ..plugins.registry import Registry
    from .restoring import restore

    detector = restore(run, Registry(plugins), "cpu", {})
    return detector.pore_map(image) if hasattr(detector, "pore_map") else None
