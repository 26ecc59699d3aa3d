"""The files that commands write for a user. `detect` replaces only what it wrote and nobody has changed since."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from ..core.errors import PorebenchError, first_few
from ..core.files import digest, digest_bytes, write_whole

LEDGER = ".porebench-written"  # a line for each file ever written here: a digest of its name and content


class Outputs:
    def __init__(self) -> None:
        self._written: dict[Path, set[str]] = {}  # by folder, so that a subfolder can be named or moved alone

    def require_replaceable(self, paths: Iterable[Path]) -> None:
        if theirs := [path for path in paths if path.exists() and not self.is_unchanged(path)]:
            raise PorebenchError(
                f"{first_few(theirs)} would be replaced, but was not written by `detect` or has been changed since; "
                "move it away, or choose another --out"
            )

    def write(self, path: Path, content: bytes) -> bool:
        """Write a file, and return whether it now differs from what was there."""
        self.require_replaceable([path])  # it may have been edited while other images were done
        if path.exists() and path.read_bytes() == content:
            return False
        entry = _entry(path, content)
        if entry not in self._entries(path.parent):  # first, so that a break never leaves a file unaccounted for
            path.parent.mkdir(parents=True, exist_ok=True)
            with (path.parent / LEDGER).open("a", encoding="ascii") as ledger:
                ledger.write(f"\n{entry}")
            self._entries(path.parent).add(entry)
        write_whole(path, content)
        return True

    def withdraw(self, path: Path) -> None:
        """Remove an earlier result that would pass for a new one."""
        if self.is_unchanged(path):
            path.unlink()

    def is_unchanged(self, path: Path) -> bool:
        """Whether `detect` wrote this very file."""
        return path.is_file() and _entry(path, path.read_bytes()) in self._entries(path.parent)

    def _entries(self, folder: Path) -> set[str]:
        if folder not in self._written:
            ledger = folder / LEDGER
            self._written[folder] = set(ledger.read_text("ascii", "replace").split()) if ledger.exists() else set()
        return self._written[folder]


def _entry(path: Path, content: bytes) -> str:
    return digest(path.name, digest_bytes(content))


def require_own(path: Path, is_own: Callable[[Path], bool], kind: str) -> None:
    """Before long work, refuse an --out that cannot be written, or that holds a file of another `kind`."""
    if path.exists() and not is_own(path):
        raise PorebenchError(f"--out {path} exists, and is not {kind} that porebench wrote; name another file")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PorebenchError(f"--out {path}: {folder} is not a folder that can be written to; name another place")
