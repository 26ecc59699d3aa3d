"""Options that several commands share, and printing."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..core.files import DEFAULT_STORE

if TYPE_CHECKING:
    import pandas as pd

Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def pairs(_: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str | None]:
    """Repeated KEY=VALUE options as a dictionary. Only --data may leave out the value."""
    parsed: dict[str, str | None] = {}
    for text in values:
        key, equals, value = text.partition("=")
        if not key or (not value and (equals or option.name != "data")):
            raise click.BadParameter(f"write {option.metavar}, not {text!r}")
        if parsed.setdefault(key.strip(), value or None) != (value or None):
            raise click.BadParameter(f"{key} is given twice; keep one")
    return parsed


def _beside_own(_: click.Context, __: click.Parameter, given: tuple[Path, ...]) -> list[Path]:
    """A reference store stands beside the user's own; any other takes the default's place."""
    if not given:
        return [DEFAULT_STORE]
    from ..store.stores import Store

    return [*given, *([DEFAULT_STORE] if all(Store(folder).frozen() for folder in given) else [])]


protocol = click.option("--protocol", required=True, help="A name, such as VIII or L3SF, or a TOML file.")
plugins = click.option("--plugin", "plugins", multiple=True, type=Path, metavar="FILE_OR_DIR", help="Load plugins.")
device = click.option("--device", default="auto", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]")
invert = click.option(
    "--invert/--no-invert", default=None, help="The ridges are white, or dark.  [default: judged from the images]"
)
fold = click.option("--fold", multiple=True, type=int, help="Only this fold, counted from 1.")
criteria = click.option(
    "--criterion",
    "criteria",
    multiple=True,
    metavar="A,B",
    help="bidirectional, one-to-one:R, euclidean:R, manhattan:R or ridge-width:K.",
)
settings = click.option(
    "--set", "settings", multiple=True, callback=pairs, metavar="[METHOD.]KEY=VALUE", help="Change a parameter."
)
results = click.option(
    "--results",
    multiple=True,
    type=Path,
    callback=_beside_own,
    metavar="DIR",
    help=f"The store of runs. A reference store is shown beside your own.  [default: {DEFAULT_STORE}]",
)
output_format = click.option(
    "--format", type=click.Choice(["text", "markdown", "csv", "latex", "json"]), default="text", show_default=True
)
axes = click.option("--axes", type=click.Choice(["xy", "row-col"]), help="The column order of files without a header.")
dpi = click.option("--dpi", type=float, metavar="N", help="The images' resolution, for points in units of length.")
data = together(
    click.option("--data", multiple=True, callback=pairs, metavar="NAME=PATH", help="Use this folder for a data set."),
    click.option("--synthetic", is_flag=True, help="Use the generated stand-ins for PolyU and IITI."),
)
run_filters = together(
    click.option("--protocol", help="Only this protocol."),
    click.option("--budget", help="Only this budget."),
    fold,
    click.option("--outdated", is_flag=True, help="Also runs whose code or data has changed since, marked."),
    results,
)
filters = together(
    click.option("--method", "methods", multiple=True, metavar="A,B", help="Only these methods or rows."), run_filters
)
naming = together(
    click.option(
        "--rename",
        multiple=True,
        nargs=2,
        callback=lambda _, __, given: dict(given),
        metavar="ROW NAME",
        help="Show a row under another name.",
    ),
    click.option("--order", multiple=True, metavar="A,B", help="Put these rows first, in this order."),
)
float_options = together(
    click.option("--caption", help="LaTeX: the table's caption."),
    click.option("--label", help="LaTeX: the table's label."),
)


def origin(
    name: str = "--origin", help: str = "The first pixel's coordinate: 0.5 in ImageJ, 1 in MATLAB."
) -> Decorator:
    def number(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
        return None if text is None else float(text) if "." in text else int(text)

    return click.option(name, type=click.Choice(["0", "0.5", "1"]), callback=number, help=help)


def unit(name: str = "--unit", help: str = "The unit of files whose header names none.") -> Decorator:
    return click.option(name, type=click.Choice(["px", "mm", "cm", "um", "inch"]), help=help)


convention = together(axes, origin(), unit(), dpi)


def out(metavar: str) -> Decorator:
    return click.option("--out", required=True, type=Path, metavar=metavar, help="Where to write.")


def show(frame: pd.DataFrame, format: str, **layout: Any) -> None:
    """`layout` is for `format_table`."""
    from ..report.formats import format_table

    click.echo(format_table(frame, format, **layout))
