"""Running methods under a protocol, and searching a method's parameters."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..core.budgets import Budget
from ..core.console import note
from ..core.errors import PorebenchError, first_few
from ..core.files import DEFAULT_STORE, PathLike, Stamp, digest, digest_bytes, is_read_only, slug, write_whole
from ..core.memos import Memo
from ..plugins.detector import Settings, combinations, method_names
from ..plugins.registry import Assigned
from ..plugins.settings import assign_settings
from ..report.figures import rendered
from ..report.formats import format_table
from ..report.frames import frame_of, grid_frame_of
from ..report.grids import grid_rows
from ..report.groups import Block, Group
from ..report.naming import named_rows
from ..report.plots import roc_chart, training_images_chart
from ..report.results import rows_of_groups
from ..runs.command import Command, Plan
from ..runs.splits import DataPaths
from ..scoring.criteria import STANDARD
from ..store.stores import read_runs

MAX_JOBS = 100_000


def run(
    protocol: PathLike,
    methods: str | Sequence[str] = "all",
    *,
    budget: Budget | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    repeats: int = 1,
    fold: int | Sequence[int] | None = None,
    train_images: Sequence[int | str] = (),
    data: DataPaths | None = None,
    synthetic: bool = False,
    results: PathLike = DEFAULT_STORE,
    plugins: Iterable[PathLike] = (),
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    beside: Sequence[PathLike] = (),
    write_summary: bool = False,
) -> pd.DataFrame:
    """Do the runs that the store lacks, and return the table of all that were asked for.

    >>> run("L3SF", "dpf,baseline", fold=5, settings={"baseline.patch": 15})

    `protocol` is a name or a TOML file, and `methods` are names or groups such as "all". A job that fails leaves
    rows whose `error` says why.

    - `budget`: "quick" (the default on a CPU), "standard" (on a GPU) or "paper".
    - `settings`: parameters, by "KEY" for every method that has it or by "METHOD.KEY".
    - `seed`, `repeats`: the first seed, and how many. `fold`: only these folds, counted from 1.
    - `train_images`: train on each of these numbers of the training images, as in (10, 40, "all").
    - `data`: a folder for each data set that is not registered. `synthetic`: use the generated stand-ins.
    - `results`: the store. `plugins`: files or folders of methods. `device`: "auto", "cpu", "cuda" or "cuda:N".
    - `jobs`: how many to do at once, in local processes. By default, one for each core that the memory allows, and
      one on a GPU. A script needs no `__main__` guard. `scheduler`: the address of a Dask scheduler instead.
    - `force`: redo stored runs. `dry_run`: return the list of jobs, and do none.
    - `beside`: other stores, whose runs on the same protocol and data join the table.
    - `write_summary`: write the table and its plots into the store, and name them in `attrs["written"]`.
    """
    command = Command(
        protocol,
        budget=budget,
        seed=seed,
        repeats=repeats,
        fold=fold,
        data=data,
        synthetic=synthetic,
        results=results,
        plugins=plugins,
        device=device,
        processes=jobs,
        scheduler=scheduler,
        force=force,
        train_images=train_images,
    )
    methods = method_names(methods)
    plan = partial(_plan_run, command, methods, settings or {})
    if dry_run:
        return command.listing(plan().jobs)
    runs, failed = command.complete(methods, ("run", dict(settings or {})), plan)
    block = Block.of(runs[0].record.origin if runs else failed[0].origin, "")
    ours = {run.record.id for run in runs}
    others = [r for r in read_runs(beside) if Block.of(r.record.origin, "") == block]
    if beside and not others:
        note(f"{first_few(beside)}: no run there is of {block.protocol} on these very images and annotations")
    runs += [r for r in others if r.record.id not in ours]
    groups = named_rows(runs)
    table = frame_of(rows_of_groups(groups, failed))
    if write_summary and runs:
        try:
            table.attrs["written"] = _write_summary(command, block, table, groups)
        except OSError as error:
            if not is_read_only(error):
                raise
            note(f"{command.store.folder} is read-only, so the table and the ROC plot are not written there")
    return table


def _plan_run(command: Command, methods: Sequence[str], settings: Settings) -> Plan:
    names = command.registry.expand(methods, trainable=command.resolved.protocol.trainable())
    broken = [name for name in names if name in command.registry.unavailable and len(names) > 1]
    assigned = assign_settings([command.registry.get(name) for name in names if name not in broken], settings)
    return Plan([job for name, own in assigned.items() for job in command.jobs(name, own)], broken)


def _write_summary(command: Command, block: Block, table: pd.DataFrame, groups: Sequence[Group]) -> tuple[str, ...]:
    name = f"{slug(block.protocol)}-synthetic" if block.synthetic else slug(block.protocol)
    stem = command.store.folder / "summaries" / name
    text, criteria = f"{stem}-table.md", [*command.resolved.protocol.criteria[:1], *STANDARD]
    write_whole(Path(text), format_table(table, "markdown") + "\n")
    plots = {f"{stem}-roc.png": roc_chart}
    if any(group.record.train_limit for group in groups):
        plots[f"{stem}-training-images.png"] = training_images_chart
    # A record holds the time at which its run was made, so it stands for the curves too.
    shown = digest([[run.record.model_dump_json() for run in group.runs] for group in groups], criteria)
    with Memo("plots", command.store.folder) as memo:
        for path, plot in plots.items():
            if not Path(path).is_file() or memo.recall(path, shown) != Stamp.of(Path(path)).digest:
                drawn = rendered(plot(groups, criteria), "png")
                write_whole(Path(path), drawn)
                memo.keep(path, shown, digest_bytes(drawn))
    return text, *plots


def grid(
    protocol: PathLike,
    method: str = "baseline",
    over: Mapping[str, Sequence[Any]] | None = None,
    *,
    budget: Budget | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    repeats: int = 1,
    fold: int | Sequence[int] | None = None,
    data: DataPaths | None = None,
    synthetic: bool = False,
    results: PathLike = DEFAULT_STORE,
    plugins: Iterable[PathLike] = (),
    device: str = "auto",
    jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    dry_run: bool = False,
) -> pd.DataFrame:
    """Run every combination of `over`, or the method's own grid, and return a row for each, winner marked.

    >>> grid("L3SF", "baseline", {"patch": [13, 17], "radius": [4, 5]}, fold=5)

    The keywords are `run`'s.
    """
    command = Command(
        protocol,
        budget=budget,
        seed=seed,
        repeats=repeats,
        fold=fold,
        data=data,
        synthetic=synthetic,
        results=results,
        plugins=plugins,
        device=device,
        processes=jobs,
        scheduler=scheduler,
        force=force,
    )
    space = {key: list(values) for key, values in (over or {}).items()}
    plan = partial(_plan_grid, command, method, space, settings or {})
    if dry_run:
        return command.listing(plan().jobs)
    return grid_frame_of(grid_rows(*command.complete(method, ("grid", space, dict(settings or {})), plan)))


def _plan_grid(command: Command, method: str, over: Mapping[str, Sequence[Any]], settings: Settings) -> Plan:
    chosen = command.registry.get(method)
    cls = chosen.cls
    assigned = assign_settings([chosen], settings)[method]
    fixed = assigned.own
    if over and (both := set(over) & set(fixed)):
        raise PorebenchError(f"{min(both)} is given to both --set and --over; give it to one")
    whole = [over] if over else cls.grid or [chosen.create(command.budget, fixed).candidates()]
    spaces = [{key: values for key, values in space.items() if key not in fixed} for space in whole]
    names = list(dict.fromkeys(name for space in spaces for name in space))
    if not names:
        raise PorebenchError(f"{method} has no grid of its own; give one with --over KEY=V1,V2")
    if not command.splits[0].validation:
        raise PorebenchError(
            f"{command.resolved.protocol.name} has no validation images to pick a winner on; use another"
        )
    if sum(math.prod(map(len, space.values())) for space in spaces) * len(command.seeds) > MAX_JOBS:
        raise PorebenchError(f"the grid has more than {MAX_JOBS:,} runs; search fewer values")
    planned = []
    for space in spaces:
        for point in map(cls.checked, combinations(space)):
            place = {name: (cls.parameters(command.budget) | point)[name] for name in names}
            planned += command.jobs(method, assigned.overridden_by(Assigned(point)), place)
    return Plan(planned)
