"""Tables of stored runs and of published figures, the comparison of two rows, and the HTML report."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ..core.console import note
from ..core.errors import PorebenchError, unknown
from ..core.files import DEFAULT_STORE, PathLike
from ..plugins.detector import method_names
from ..report.comparison import contrasts_of
from ..report.errors import error_rows
from ..report.frames import contrast_frame_of, error_frame_of, frame_of, grid_frame_of, published_frame_of
from ..report.grids import grid_rows
from ..report.naming import named_rows
from ..report.results import paper_figure, rows_of_groups
from ..report.rows import PublishedRow
from ..report.selection import NoRuns
from ..scoring.criteria import Criteria
from ..store.diagnoses import Examiner
from ..store.records import as_text
from ..store.stores import Folders
from .choosing import Folds, Names, chosen_rows, naming_of, of_grids, selected


def table(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    at_fdr: float | None = None,
    published: bool = False,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
) -> pd.DataFrame:
    """The stored runs as a table, best first.

    >>> table(protocol="L3SF", methods="dpf,baseline", criteria="one-to-one:4", rename={"dpf": "DPF"})

    - `results`: one store or several.
    - `protocol`, `methods`, `budget`, `fold`: only these. A protocol is a name or a TOML file. A method may also be
      one of its rows, such as "deeppore:width=0.5".
    - `outdated`: also the runs whose code or data has changed since, marked.
    - `criteria`: by default, those that the runs were scored by.
    - `at_fdr`: read each figure off the test curve at this FDR, in percent.
    - `published`: add the papers' figures, and read a test set at its published FDR if it has one. Where the protocol
      has no runs, the result is `published_table`'s.
    - `rename`: a new name for each of some rows. `order`: the rows that come first.
    """
    if at_fdr is not None and not 0 <= at_fdr <= 100:
        raise PorebenchError(f"--at-fdr is a percentage from 0 to 100, not {at_fdr}")
    try:
        runs = selected(results, protocol, methods, budget, fold, outdated).runs
    except NoRuns:
        if not published:
            raise
        return published_table(protocol, methods=methods)
    if published and any(run.record.origin.synthetic for run in runs):
        note("No published figure stands beside a synthetic row. `porebench list published` gives them alone.")
    groups = named_rows(runs, naming_of(rename, order))
    return frame_of(rows_of_groups(groups, criteria=criteria, at_fdr=at_fdr, published=published), published=published)


def published_table(protocol: PathLike | None = None, *, methods: Names = None) -> pd.DataFrame:
    """The papers' figures for a protocol, or for all, each with its criterion and source. It needs no data or runs."""
    from ..runs.protocol import built_in, find_protocol

    protocols = [find_protocol(protocol)[0]] if protocol else list(built_in().values())
    rows = [
        PublishedRow(each.name, figure.test_set, figure.method, as_text(figure.settings), paper_figure(figure))
        for each in protocols
        for figure in sorted(each.published, key=lambda figure: (figure.test_set, -figure.f))
    ]
    if not rows:
        raise PorebenchError(f"no figure is published for {protocols[0].name}; leave out --protocol to see the others'")
    wanted, known = set(method_names(methods)) if methods else set(), {row.method for row in rows}
    if wanted and not wanted & {"all", "everything"}:
        if absent := wanted - known:
            raise unknown("method of the published figures", min(absent), known)
        rows = [row for row in rows if row.method in wanted]
    return published_frame_of(rows)


def error_table(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    rename: Mapping[str, str] | None = None,
    order: Names = None,
) -> pd.DataFrame:
    """Each row's missed pores and false detections by kind, and its localisation error, under `one-to-one:4`.

    Counts are sums over a row's runs. The keywords are `table`'s.
    """
    groups = chosen_rows(results, protocol, methods, budget, fold, outdated, rename, order)
    return error_frame_of(error_rows(groups, Examiner()))


def grid_table(
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    methods: Names = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
) -> pd.DataFrame:
    """A row for each configuration of the stored grids. Searched parameters are the `over_` columns.

    The keywords are `table`'s.
    """
    runs = of_grids(selected(results, protocol, methods, budget, fold, outdated).runs)
    return grid_frame_of(grid_rows(runs, criteria=criteria))


def compare(
    a: str,
    b: str,
    *,
    results: Folders = DEFAULT_STORE,
    protocol: PathLike | None = None,
    budget: str | None = None,
    fold: Folds = None,
    outdated: bool = False,
    criteria: Criteria = None,
    any_cost: bool = False,
) -> pd.DataFrame:
    """Row `a`'s F less row `b`'s on the folds that both have, with its interval, its p and both rows' kinds of error.

    >>> compare("deeppore:width=0.5", "deeppore", protocol="L3SF")

    There is a row for each test set and criterion. Where `p_value` is missing, `untested` says why. `any_cost` also
    tests rows whose training costs are far apart. The other keywords are `table`'s.
    """
    runs = selected(results, protocol, None, budget, fold, outdated).runs
    return contrast_frame_of(contrasts_of(runs, a, b, criteria, any_cost))


def write_report(
    out: PathLike,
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
    overlays: bool = False,
) -> Path:
    """Write tables, curves, kinds of error and provenance. Only generated fingerprints are shown, unless `overlays`.

    `out` is the HTML file. The other keywords are `table`'s.
    """
    from ..report.figures import check_suffix
    from ..report.html import write_page

    path = check_suffix(out, (".html", ".htm"))
    chosen = selected(results, protocol, methods, budget, fold, outdated)
    write_page(path, chosen, criteria, overlays, naming_of(rename, order))
    return path
