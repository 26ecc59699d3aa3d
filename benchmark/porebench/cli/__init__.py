"""The command line: thin commands over the Python API, which they import only when they run."""

import errno
import os
import sys
import traceback
from collections.abc import Sequence

import click

from ..core.console import note
from ..core.errors import PorebenchError, one_line
from . import data, methods, reporting, running


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="porebench")
def porebench() -> None:
    """A benchmark for sweat pore detection in high-resolution fingerprints."""


for command in (*running.COMMANDS, *reporting.COMMANDS, *methods.COMMANDS, *data.COMMANDS):
    porebench.add_command(command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a user's mistake, 1 if part of the work failed."""
    try:
        return int(porebench.main(arguments, "porebench", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        note(error.format_message())
    except click.ClickException as error:
        note(f"Error: {' '.join(error.format_message().split())} See --help.")
    except PorebenchError as error:
        note(f"Error: {one_line(error)}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            _report_full_disk(error)
            return 1
        note(f"Error: {error.filename}: {error.strerror}; check that path" if error.filename else f"Error: {error}")
    except click.Abort:
        note("Interrupted. Finished work is kept; repeat the command to go on.")
        return 130
    return 2


def _report_full_disk(error: OSError) -> None:
    place = f" at {error.filename}" if error.filename else ""
    if any(frame.f_code is click.echo.__code__ for frame, _ in traceback.walk_tb(error.__traceback__)):
        place = " where standard output goes"
        if sys.__stdout__ and sys.stdout is sys.__stdout__:  # Python would try the same write again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
    note(f"Error: the disk is full{place}; make room and repeat the command")
