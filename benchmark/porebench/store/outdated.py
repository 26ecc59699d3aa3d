"""Whether a stored run still stands for today's code and data."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from ..core.code_version import EDITED_PREFIX, OUTPUT_VERSION, Versions, get_version
from ..core.errors import PorebenchError
from ..core.files import Stamp, digest, digest_bytes
from .migrations import split_released_sources
from .records import Reading
from .runfile import Run

if TYPE_CHECKING:
    from ..data.items import Content, Item


def readings_of(protocol: Stamp, items: Sequence[tuple[Item, Content]]) -> dict[str, Reading]:
    """By the path of each file."""
    from ..data.items import Item

    adapter, readings = TypeAdapter(Item), {}
    if not protocol.changed():
        with suppress(OSError):  # a cluster's worker need not have the file
            readings[protocol.path] = Reading(digest=_protocol_digest(protocol.path))
    for item, content in items:
        for stamp in content.files:
            text = adapter.dump_json(item).decode()
            readings[stamp.path] = Reading(digest=_held(stamp.path, item, content), item=text)
    return readings


class StalenessChecker:
    """Checks runs for staleness, caching each source file's digest."""

    def __init__(self) -> None:
        self._changed: Callable[[Stamp], bool] = cache(Stamp.changed)
        self._read_again, self._get_version = cache(_read_again), cache(get_version)
        self._results: dict[tuple[str, bool, bool], tuple[Versions, str | None]] = {}

    def mark_run(self, run: Run) -> Run:
        """`run`, marked if the user has changed its inputs, or else if a release has changed its method's output."""
        record = run.record
        if record.frozen:
            return run
        if (key := (record.origin.sources, record.imported(), record.components is None)) not in self._results:
            sources = run.sources()
            versions, sources = split_released_sources(record, sources) if record.components is None else ({}, sources)
            self._results[key] = versions, self._find_changed_source(run, sources)
        released_versions, reason = self._results[key]
        is_upgraded = record.recipe != OUTPUT_VERSION and not record.imported()
        for component, recorded in (record.components or released_versions).items():
            if (current := self._get_version(component)) != recorded:
                is_upgraded = True
                if any(version.startswith(EDITED_PREFIX) for version in (recorded, current or "")):
                    reason = reason or f"porebench's own {component} has been edited"
        return Run(run.path, record, reason, record.versions["porebench"] if is_upgraded and not reason else None)

    def _find_changed_source(self, run: Run, sources: Sequence[Stamp]) -> str | None:
        changed = list(filter(self._changed, sources))
        readings = run.readings() if changed else {}
        for stamp in changed:
            if reading := readings.get(stamp.path):
                same = self._read_again(stamp.path, reading.item) == reading.digest
            else:
                same = (run.record.imported() or stamp.path.endswith(".py")) and _same_lines(stamp)
            if not same:
                return f"{Path(stamp.path).name} has changed"
        return None


def _read_again(path: str, item_json: str | None) -> str | None:
    """The digest of what a file holds now, or None if it can no longer be read."""
    from ..data.items import Item, content

    try:
        if item_json is None:
            return _protocol_digest(path)
        item = TypeAdapter(Item).validate_json(item_json)
        return _held(path, item, content(item))
    except PorebenchError, OSError, ValueError:
        return None


def _held(path: str, item: Item, content: Content) -> str:
    return content.pixels if path == str(item.image) else content.pores


def _protocol_digest(path: str) -> str:
    """Of its values, in their order, whatever its comments and line ends."""
    return digest(repr(tomllib.loads(Path(path).read_text("utf-8-sig"))))


def _same_lines(stamp: Stamp) -> bool:
    """Whether a text file differs in its line ends alone."""
    try:
        text = Path(stamp.path).read_bytes().replace(b"\r\n", b"\n")
    except OSError:
        return False
    return stamp.digest in (digest_bytes(text), digest_bytes(text.replace(b"\n", b"\r\n")))
