"""Answers that took a while to work out, kept in the cache for as long as their files and porebench stay the same.

A memo only ever saves time. One that is missing, damaged or cannot be written is as good as an empty one.
"""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Self

from .code_version import HARNESS_COMPONENTS, OUTPUT_VERSION, ROOT, get_versions, load_manifest
from .console import note, recorded_notes
from .files import digest, digest_bytes, home, write_whole

# A file that is written twice within one tick of its file system's clock keeps its times. FAT's tick is 2 s.
SETTLING_SECONDS = 3.0
_LIBRARIES = (
    "imagecodecs",
    "matplotlib",
    "numpy",
    "onnxruntime",
    "opencv-python-headless",
    "pillow",
    "scipy",
    "tifffile",
)


def state_of(files: Iterable[Path], *facts: object) -> str | None:
    """A digest that changes with `facts` and with any write to `files`, which are not read.

    It is None if a file is missing, or so new that another write might leave no trace.
    """
    settled, stats = time.time_ns() - SETTLING_SECONDS * 1e9, []
    for file in files:
        try:
            stat = file.stat()
        except OSError:
            return None
        if max(stat.st_mtime_ns, stat.st_ctime_ns) > settled:
            return None
        stats.append((str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))
    return digest(stats, facts)


class Memo:
    """The answers on one topic, by name. Each is JSON, and holds for one state of its inputs.

    New answers are written when the `with` block ends.
    """

    def __init__(self, *topic: object) -> None:
        self._file = home("cache") / "memos" / f"{digest(topic)}.json"
        self._entries = self._read()
        self._new: dict[str, tuple[str, Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._new:
            text = json.dumps(self._read() | self._new).encode()  # another command may have added some
            with suppress(OSError):
                write_whole(self._file, _seal(text) + b"\n" + text)

    def recall(self, name: str, state: str | None) -> Any:
        """The answer that was kept for this very state, or None."""
        kept_for, answer = self._entries.get(name, ("", None))
        return answer if kept_for == state else None

    def keep(self, name: str, state: str | None, answer: object) -> None:
        if state is not None:
            self._new[name] = state, answer

    def answer(self, name: str, files: Sequence[Path], facts: object, work: Callable[[], Any]) -> Any:
        """What `work` returns, which must follow from `files` and `facts` alone. Its notes are repeated too."""
        state = state_of(files, facts)
        if kept := self.recall(name, state):
            answer, notes = kept
            for message in notes:
                note(message)
            return answer
        with recorded_notes() as notes:
            answer = work()
        if state_of(files, facts) == state:
            self.keep(name, state, (answer, notes))
        return answer

    def _read(self) -> dict[str, tuple[str, Any]]:
        try:
            seal, _, text = self._file.read_bytes().partition(b"\n")
        except OSError:
            return {}
        return json.loads(text) if seal == _seal(text) else {}


def _seal(text: bytes) -> bytes:
    """A checksum that also fails under any other porebench."""
    return digest(digest_bytes(text), _installation()).encode()


@cache
def _installation() -> str:
    """A digest of the harness, and of the versions of the libraries that read images and draw."""
    sources = [digest_bytes(file.read_bytes()) for file in sorted(ROOT.rglob("[!.]*.py"))]
    keyed = get_versions(HARNESS_COMPONENTS)  # as this process puts them into runs' keys
    return digest(sources, keyed, load_manifest(), OUTPUT_VERSION, list(map(_version, _LIBRARIES)))


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:  # installed under another name, as OpenCV often is
        return None
