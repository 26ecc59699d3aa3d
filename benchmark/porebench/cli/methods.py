"""Commands on one method: detect, fit, export onnx, new-method and check-method."""

from pathlib import Path
from typing import Any

import click

import porebench

from ..core.budgets import BUDGETS
from ..core.console import note
from . import options
from .reporting import export


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=Path, metavar="IMAGE_OR_DIR...")
@options.out("DIR")
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="A,B",
    help="Methods that need no training. Several are shown side by side.  [default: the shipped fastpore weights]",
)
@click.option("--model", "models", multiple=True, metavar="RUN|FILE", help="A model file, or a stored run's id.")
@click.option("--threshold", type=float, help="Keep scores above this.")
@options.invert
@click.option("--dpi", type=float, help="The images' resolution.  [default: judged from the ridges]")
@click.option("--overlay", is_flag=True, help="Also write each image with its pores marked.")
@click.option("--measure", is_flag=True, help="Add each pore's diameter and whether it is open, and a summary.")
@click.option(
    "--format",
    type=click.Choice(["csv", "napari", "imagej", "labelme", "cvat", "polyu"]),
    default="csv",
    show_default=True,
    help="Of the point files.",
)
@options.together(options.settings, options.results, options.plugins)
@click.option("--device", default="auto", help="cpu, cuda or cuda:N.  [default: a GPU if the detector gains from one]")
def detect(inputs: tuple[Path, ...], out: Path, **given: Any) -> int:
    """Find the pores in images, and write a point file for each."""
    from ..api.batches import Batch

    how = {name: given.pop(name) for name in ("format", "overlay", "measure", "invert", "dpi")}
    models = porebench.load_models(**given)
    if len(models) > 1:
        table = porebench.detect_side_by_side(inputs, out, models, **how)
        options.show(table, "text")
        note(f"Wrote a folder for each detector to {out}")
        return int(table["failed"].any())
    [model] = models.values()
    done = Batch(inputs, out, **how).rows(model)  # as `detect_files`, which would import pandas
    failed = sum(row["error"] is not None for row in done)
    if failed and len(inputs) == 1 and inputs[0].is_file():
        return 2
    summary = f"{sum(row['pores'] or 0 for row in done)} pores in {len(done) - failed} images, written to {out}"
    note(f"{summary}; {failed} failed" if failed else summary)
    return int(failed > 0)


@click.command()
@click.option("--data", required=True, metavar="NAME_OR_PATH", help="A data set or folder with annotated images.")
@options.out("FILE")
@click.option("--method", help="The method to fit.  [default: fastpore, or that of --start]")
@click.option("--start", metavar="shipped|FILE", help="Fine-tune the shipped weights, or those of a model file.")
@click.option("--unlabelled", metavar="NAME_OR_PATH", help="Images of the target sensor, for deepdomainpore.")
@click.option("--budget", type=click.Choice(BUDGETS), help="[default: quick on a CPU, standard on a GPU]")
@click.option("--seed", default=0, show_default=True)
@options.together(options.settings, options.plugins, options.device, options.output_format)
def fit(format: str, **given: Any) -> None:
    """Train a method on your own images, and write it with its threshold to a model file."""
    options.show(porebench.fit(**given), format)
    note(f"Wrote {given['out']}; use it with `porebench detect --model`")


@export.command()
@click.argument("model", required=False, metavar="[RUN|FILE]")
@options.together(options.out("FILE.onnx"), options.settings, options.results, options.plugins)
def onnx(out: Path, **given: Any) -> None:
    """The network of a model file, of a stored run or by default the shipped one."""
    note(f"Wrote {porebench.export_onnx(out, porebench.load_model(device='cpu', **given))}")


@click.command()
@click.argument("name")
@click.option("--network", is_flag=True, help="Start from a network in place of a filter.")
@click.option("--checkpoint", is_flag=True, help="Start from a network that was trained elsewhere.")
def new_method(name: str, network: bool, checkpoint: bool) -> None:
    """Write a plugin into the current folder."""
    path = porebench.new_method(name, network=network, checkpoint=checkpoint)
    click.echo(path)
    note(f"Edit it, then: porebench check-method {name} --plugin {path}")


@click.command()
@click.argument("name")
@options.together(options.plugins, options.output_format)
def check_method(name: str, plugins: tuple[Path, ...], format: str) -> int:
    """Run the checks that every built-in method passes."""
    checks = porebench.check_method(name, plugins)
    options.show(checks, format)
    return int(not checks["passed"].all())


COMMANDS = (detect, fit, new_method, check_method)
