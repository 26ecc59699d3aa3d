"""Commands on data sets."""

from pathlib import Path
from typing import Any

import click

import porebench

from ..core.console import note
from . import options


@click.group()
def data() -> None:
    """Register, download, check and generate data sets."""


@data.command()
@click.argument("name")
@click.argument("path", type=Path)
@options.convention
@click.option("--group", metavar="REGEX", help="Finds the finger in an image's name, as in '^(\\d+)_'.")
@click.option(
    "--unlabelled", is_flag=True, default=None, help="Allow images without annotations among the annotated ones."
)
@options.invert
@click.option("--forget", multiple=True, metavar="A,B", help="Drop options kept from before, such as group, or all.")
@options.output_format
def add(format: str, **given: Any) -> None:
    """Check the folder PATH, and register it as polyu, l3sf, iiti or a name of your own.

    Options given when NAME was last added are kept.
    """
    options.show(porebench.add_data(**given), format)


@data.command()
@click.argument("name", type=click.Choice(["l3sf"], case_sensitive=False))
@click.option("--out", type=Path, metavar="DIR", help="Where to keep the files.  [default: porebench's data folder]")
@click.option("--url", help="A mirror with the same paths as the pinned source.")
@options.output_format
def get(name: str, out: Path | None, url: str | None, format: str) -> None:
    """Download L3-SF's annotated images (52 MB), check them and register them."""
    options.show(porebench.get_l3sf(out, url) if url else porebench.get_l3sf(out), format)


@data.command("list")
@options.output_format
def list_(format: str) -> None:
    """List the registered data sets."""
    options.show(porebench.list_data(), format)


@data.command()
@click.argument("name", required=False)
@options.output_format
def check(name: str | None, format: str) -> None:
    """Check one registered data set again, or all of them."""
    options.show(porebench.check_data(name), format)


@data.command()
@click.argument("out", type=Path, metavar="DIR")
@click.option("--like", type=click.Choice(["polyu", "iiti"]), default="polyu", show_default=True)
@click.option("--count", type=click.IntRange(1), help="Only the first so many annotated images.")
def synth(**given: Any) -> None:
    """Write a synthetic stand-in's images and annotations to a new folder."""
    note(f"Wrote {porebench.write_stand_in(**given)}")


COMMANDS = (data,)
