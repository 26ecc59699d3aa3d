"""Notes and progress bars, on standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_recordings: ContextVar[tuple[list[str], ...]] = ContextVar("recordings", default=())
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def note(message: str) -> None:
    if (held := _held.get()) is not None:
        held.append(message)
        return
    print(message, file=sys.stderr, flush=True)
    for recording in _recordings.get():
        recording.append(message)


@contextmanager
def recorded_notes() -> Iterator[list[str]]:
    """A list that gains each note that this thread gives meanwhile."""
    notes: list[str] = []
    token = _recordings.set((*_recordings.get(), notes))
    try:
        yield notes
    finally:
        _recordings.reset(token)


@contextmanager
def held_notes(notes: list[str]) -> Iterator[None]:
    """Add the notes that this thread gives meanwhile to `notes`, in place of showing them."""
    token = _held.set(notes)
    try:
        yield
    finally:
        _held.reset(token)


@cache
def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        speed_estimate_period=3600,
    )


def track[T](steps: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `steps` under a bar with the time left. Bars nest, and appear on a terminal only."""
    if not sys.stderr.isatty() or os.environ.get("POREBENCH_NO_PROGRESS"):
        yield from steps
        return
    bars = _bars()
    task = bars.add_task(description, total=len(steps) if isinstance(steps, Sized) else total)
    bars.start()
    try:
        for step in steps:
            yield step
            bars.advance(task)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
