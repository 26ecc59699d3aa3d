"""Commands that make runs: run, grid and import."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import porebench

from ..core.budgets import BUDGETS
from ..core.console import note
from . import options

if TYPE_CHECKING:
    import pandas as pd

job_options = options.together(
    options.protocol,
    click.option("--budget", type=click.Choice(BUDGETS), help="[default: quick on a CPU, standard on a GPU]"),
    options.settings,
    click.option("--seed", default=0, show_default=True, help="The first seed."),
    click.option("--repeats", default=1, show_default=True, help="How many seeds."),
    options.fold,
    options.data,
    options.results,
    options.plugins,
    options.device,
    click.option("--jobs", type=int, help="Run this many jobs at once.  [default: one for each core; 1 on a GPU]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers."),
    click.option("--force", is_flag=True, help="Redo runs that are already stored."),
    click.option("--dry-run", is_flag=True, help="List the jobs, and do none."),
    options.output_format,
)


def _split(results: list[Path]) -> tuple[Path, list[Path]]:
    """The store to write to, and the reference stores to show beside it."""
    from ..store.stores import Store

    own = [folder for folder in results if not Store(folder).frozen()]
    if len(own) > 1:
        raise click.UsageError("Runs are written to one store; give --results once, apart from a reference store.")
    return own[0], [folder for folder in results if folder not in own]


def _status(table: pd.DataFrame) -> int:
    return int("error" in table and table["error"].notna().any())


@click.command()
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=["all"],
    metavar="A,B",
    help="Names, or all, handcrafted, learned or everything.  [default: all]",
)
@click.option(
    "--train-images",
    metavar="N,N",
    help="Train on each of these numbers of images, or on `all`, and plot F against them.",
)
@job_options
def run(methods: tuple[str, ...], train_images: str | None, results: list[Path], format: str, **given: Any) -> int:
    """Train and score methods under a protocol, and print the table."""
    store, beside = _split(results)
    counts = () if train_images is None else train_images.split(",")
    table = porebench.run(
        methods=methods, train_images=counts, results=store, beside=beside, write_summary=True, **given
    )
    options.show(table, format)
    if written := table.attrs.get("written"):
        note("Wrote " + " and ".join(written))
    return _status(table)


@click.command()
@click.option("--method", default="baseline", show_default=True)
@click.option(
    "--over",
    multiple=True,
    callback=options.pairs,
    metavar="KEY=V1,V2",
    help="Search these values in place of the method's own grid.",
)
@job_options
def grid(over: dict[str, str], results: list[Path], format: str, **given: Any) -> int:
    """Search a method's parameters, and pick the winner on validation."""
    values = {key: [value.strip() for value in text.split(",")] for key, text in over.items()}
    table = porebench.grid(over=values, results=_split(results)[0], **given)
    options.show(table, format)
    return _status(table)


@click.command("import")
@click.argument("name")
@click.argument("folder", type=Path)
@options.together(options.protocol, options.convention, options.fold, options.data, options.results)
@click.option("--threshold", type=float, help="Keep scores above this, in place of picking it on validation.")
@click.option(
    "--budget",
    type=click.Choice([*BUDGETS, "external"]),
    default="external",
    show_default=True,
    help="The rows to compare it with.",
)
@options.output_format
def import_(results: list[Path], format: str, **given: Any) -> None:
    """Score another program's detections under a protocol, and store them as the row NAME."""
    options.show(porebench.import_detections(results=_split(results)[0], **given), format)


COMMANDS = (run, grid, import_)
