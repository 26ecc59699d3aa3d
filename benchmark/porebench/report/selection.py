"""Which stored runs are shown."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.console import note
from ..core.errors import PorebenchError, first_few
from ..plugins.detector import method_names
from ..store.records import Record, protocol_key
from ..store.runfile import Run
from ..store.stores import Folders, folders, scan_runs
from .groups import grid_key
from .naming import matching, named_rows


class NoRuns(PorebenchError):
    """Nothing is stored, or nothing of the protocol."""


class Selection(NamedTuple):
    """The runs to show, and what the filters match but cannot be shown."""

    runs: list[Run]
    outdated: list[Run]  # those that have not been redone
    damaged: list[Path]


def select(
    results: Folders,
    *,
    protocol: str,
    methods: str | Sequence[str] | None,
    budget: str | None,
    folds: Sequence[int],
    outdated: bool,
) -> Selection:
    """The runs that pass every filter. One that is empty lets all pass."""
    runs, damaged = scan_runs(results)
    if not runs:
        raise NoRuns(
            f"there are no runs in {', '.join(map(str, folders(results)))}; make some with `porebench run`, "
            "or name another store with --results"
        )
    if protocol:
        runs = _of_protocol(runs, protocol)
    if methods:
        runs = _of_methods(runs, set(method_names(methods)))
    if budget:
        runs = [run for run in runs if run.record.budget == budget]
        if not runs:
            raise PorebenchError(f"none of these runs has the budget {budget}; leave out --budget")
    if folds:
        runs = _of_folds(runs, set(folds))
    if outdated:
        return Selection(runs, [], damaged)
    if stale := _not_redone(runs):
        methods_left_out = ", ".join(sorted({run.record.method for run in stale}))
        reasons = first_few(list(dict.fromkeys(run.why_outdated for run in stale)))
        note(
            f"Left out as outdated, since {reasons}: {len(stale)} of the runs ({methods_left_out}). "
            "`porebench run` redoes them, and --outdated shows them."
        )
    return Selection([run for run in runs if not run.outdated], stale, damaged)


def _of_protocol(runs: list[Run], protocol: str) -> list[Run]:
    names = {(run.record.origin.protocol, *run.record.origin.aliases) for run in runs}
    wanted = {each[0] for each in names if protocol_key(protocol) in map(protocol_key, each)}
    if not wanted:
        stored = ", ".join(sorted({each[0] for each in names}))
        raise NoRuns(f"there are no runs of protocol {protocol!r}; those stored are of {stored}")
    return [run for run in runs if run.record.origin.protocol in wanted]


def _of_methods(runs: list[Run], methods: set[str]) -> list[Run]:
    if methods & {"all", "everything"}:
        return runs
    stored = {run.record.method for run in runs}
    rows = named_rows(runs) if methods - stored else []
    variants = {run.record.id for name in sorted(methods - stored) for row in matching(name, rows) for run in row.runs}
    return [run for run in runs if run.record.method in methods or run.record.id in variants]


def _of_folds(runs: list[Run], folds: set[int]) -> list[Run]:
    stored = {run.record.fold for run in runs}
    if absent := folds - stored:
        those = ", ".join(map(str, sorted(stored)))
        raise PorebenchError(f"--fold {min(absent)}: none of these runs is of that fold; those stored are of {those}")
    return [run for run in runs if run.record.fold in folds]


def _not_redone(runs: list[Run]) -> list[Run]:
    """The outdated runs that no current one replaces."""

    def job(record: Record) -> object:
        origin = record.origin
        return (
            origin.protocol,
            origin.data,
            record.method,
            record.budget,
            record.train_limit,
            repr(record.settings),
            grid_key(record),
            record.fold,
            record.seed,
        )

    redone = {job(run.record) for run in runs if not run.outdated}
    return list({job(run.record): run for run in runs if run.outdated and job(run.record) not in redone}.values())
