"""Commands that read results: table, compare, plot, report, score, list and export."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import porebench

from ..core.console import note
from . import options


def _given[T](function: Callable[..., T], what: str, values: dict[str, Any]) -> T:
    """Call `function` with the options that it takes. One that it does not take must not have been typed."""
    context, accepted = click.get_current_context(), inspect.signature(function).parameters
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") is not ParameterSource.DEFAULT
        if typed and option.name in values and option.name not in accepted:
            raise click.UsageError(f"{what} has no use for {option.opts[0]}; leave it out.")
    return function(**{name: value for name, value in values.items() if name in accepted})


@click.command()
@options.together(options.filters, options.criteria)
@click.option("--at-fdr", type=float, help="Read each figure off the test curve at this FDR, in percent.")
@click.option("--published", is_flag=True, help="Add the papers' figures, or list them alone if there are no runs.")
@click.option("--speed", is_flag=True, help="Add training time, detection time and parameter count.")
@click.option("--grid", is_flag=True, help="Show every configuration of the stored grids.")
@click.option("--errors", is_flag=True, help="Show the kinds of error and the localisation error.")
@click.option(
    "--by-sensor/--by-test-set",
    default=None,
    help="One table of methods by test set, or a table for each.  [default: the first where sensors differ]",
)
@click.option(
    "--columns",
    multiple=True,
    metavar="A,B",
    help="Of tdr, fdr, f, interval, behind, p, published, cost, seconds, speed, parameters, folds, seeds and images.",
)
@click.option("--cite", is_flag=True, help="Add the citations of the methods and the data.")
@options.together(options.naming, options.float_options, options.output_format)
def table(format: str, grid: bool, errors: bool, **given: Any) -> None:
    """Print the stored runs as a table."""
    layout = {name: given.pop(name) for name in ("speed", "columns", "by_sensor", "cite", "caption", "label")}
    if grid and errors:
        raise click.UsageError("Give --grid or --errors, not both.")
    if grid:
        given.pop("published")  # a grid always shows the published figures
        frame = _given(porebench.grid_table, "--grid", given)
    else:
        frame = _given(porebench.error_table, "--errors", given) if errors else porebench.table(**given)
    options.show(frame, format, **layout)


@click.command()
@click.argument("a")
@click.argument("b")
@options.together(options.run_filters, options.criteria)
@click.option("--any-cost", is_flag=True, help="Also test rows whose training costs are far apart.")
@options.together(options.float_options, options.output_format)
def compare(format: str, caption: str | None, label: str | None, **given: Any) -> None:
    """Test whether row A's F differs from row B's, and show their kinds of error."""
    options.show(porebench.compare(**given), format, caption=caption, label=label)


@click.command()
@click.argument(
    "kind", type=click.Choice(["roc", "threshold", "speed", "radius", "errors", "training-images", "grid", "overlay"])
)
@options.together(options.out("FILE.png|svg|pdf"), options.filters, options.criteria, options.naming)
@click.option("--xlim", type=(float, float), metavar="LOW HIGH", help="The range of the x axis.")
@click.option("--ylim", type=(float, float), metavar="LOW HIGH", help="The range of the y axis.")
@click.option("--image", "images", multiple=True, metavar="NAME", help="Overlay: show this test image.")
@click.option(
    "--count", type=click.IntRange(1, 20), default=3, show_default=True, help="Overlay: the worst images to show."
)
@click.option("--intensity", is_flag=True, help="Overlay: show the pore map beside each image.")
@options.plugins
def plot(kind: str, out: Path, **given: Any) -> None:
    """Draw the stored runs."""
    from ..report.figures import check_suffix, save_figure
    from ..scoring.criteria import ONE_TO_ONE, parsed

    check_suffix(out)
    if kind != "overlay":
        for name in ("count", "intensity", "plugins"):  # they change nothing in the other plots
            given.pop(name)
    if kind in ("overlay", "radius", "errors") and set(map(str, parsed(given.pop("criteria")))) - {ONE_TO_ONE}:
        raise click.UsageError(f"This plot shows {ONE_TO_ONE}; leave out --criterion.")
    save_figure(_given(getattr(porebench, f"plot_{kind.replace('-', '_')}"), "This plot", given), out)
    note(f"Wrote {out}")


@click.command()
@options.together(options.out("FILE.html"), options.filters, options.criteria, options.naming)
@click.option("--overlays", is_flag=True, help="Include overlays of registered data, which show people's fingerprints.")
def report(**given: Any) -> None:
    """Write one self-contained HTML page of the stored runs."""
    note(f"Wrote {porebench.write_report(**given)}")


@click.command()
@click.argument("detections", type=Path)
@click.argument("truth", type=Path)
@options.criteria
@click.option("--threshold", type=float, help="Keep only scores above this.")
@click.option("--border", type=click.IntRange(0), default=0, help="Drop points this near the edge; needs --size.")
@click.option("--size", type=(click.IntRange(1), click.IntRange(1)), metavar="WIDTH HEIGHT", help="The images' size.")
@click.option("--averaging", type=click.Choice(["pooled", "per-image"]), default="pooled", show_default=True)
@click.option("--ridge-width", type=click.FloatRange(0, 1e4), help="In pixels, for ridge-width:K.")
@options.convention
@click.option("--truth-axes", type=click.Choice(["xy", "row-col"]), help="Where the truth's order differs.")
@options.origin("--truth-origin", "Where the truth's origin differs.")
@options.unit("--truth-unit", "Where the truth's unit differs.")
@options.output_format
def score(format: str, **given: Any) -> None:
    """Score a point file against another, or two folders paired by name."""
    options.show(porebench.score(**given), format)


@click.command("list")
@click.argument("kind", type=click.Choice(["methods", "protocols", "runs", "published"]))
@click.option("--protocol", help="Published: only this protocol's figures.")
@options.together(options.results, options.plugins, options.output_format)
def list_(kind: str, protocol: str | None, results: list[Path], plugins: tuple[Path, ...], format: str) -> None:
    """List the methods, the protocols, the stored runs or the published figures."""
    if protocol and kind != "published":
        raise click.UsageError("--protocol is for `list published`; leave it out.")
    if kind == "published":
        options.show(porebench.published_table(protocol), format)
    elif kind == "methods":
        methods = porebench.list_methods(plugins)
        options.show(methods if format in ("json", "csv") else methods[["name", "family", "summary"]], format)
    else:
        options.show(porebench.list_runs(results) if kind == "runs" else porebench.list_protocols(), format)


@click.group()
def export() -> None:
    """Write images or detections for another program."""


@export.command()
@options.together(options.protocol, options.data, options.out("DIR"))
def images(**given: Any) -> None:
    """A protocol's images, image lists and training annotations."""
    note(f"Wrote {porebench.export_images(**given)}")


@export.command()
@click.argument("run")
@options.together(options.out("DIR"), options.results)
@click.option("--format", type=click.Choice(["csv", "polyu"]), default="csv", show_default=True)
@click.option("--criterion", default="one-to-one:4", show_default=True, help="Whose threshold to apply.")
@click.option("--candidates", is_flag=True, help="Every scored candidate, of the validation images too.")
def detections(**given: Any) -> None:
    """A stored run's detections, a file for each test image."""
    note(f"Wrote {porebench.export_detections(**given)}")


COMMANDS = (table, compare, plot, report, score, list_, export)
