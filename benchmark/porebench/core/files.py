"""Writing files whole, naming them safely, and digests of their content."""

import errno
import hashlib
import json
import os
import re
import unicodedata
import uuid
from pathlib import Path
from typing import Literal, NamedTuple

from .errors import PorebenchError

PathLike = str | os.PathLike[str]
DEFAULT_STORE = Path("results/runs")
_DIGEST_LENGTH = 20


def home(kind: Literal["data", "cache"]) -> Path:
    """Where registered data sets or the cache live. `POREBENCH_HOME` moves both."""
    if moved := os.environ.get("POREBENCH_HOME"):
        return Path(moved).expanduser().absolute() / kind
    import platformdirs

    return (platformdirs.user_data_path if kind == "data" else platformdirs.user_cache_path)("porebench")


def write_whole(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Replace `path` in one step, so that no reader sees a part. `durable` also outlasts a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def is_read_only(error: OSError) -> bool:
    return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)


def require_empty(folder: Path) -> None:
    """Refuse to write a set of files where it could replace or mix with a user's own."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PorebenchError(f"{folder} already exists and is not an empty folder; name a new one")


def slug(name: str) -> str:
    """A user's name as one harmless part of a file name."""
    return re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "unnamed"


def name_key(name: str) -> str:
    """The same for file names that differ only in letter case, or in how their accents are encoded."""
    return unicodedata.normalize("NFC", name).casefold()


def digest(*parts: object) -> str:
    """A digest of JSON-like values."""
    return digest_bytes(json.dumps(parts, sort_keys=True, default=str).encode())


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key under which 2 comes before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))], name


class Stamp(NamedTuple):
    """A file's content at one moment."""

    path: str
    digest: str
    stat: str  # while this stays the same, the file need not be read again

    @classmethod
    def of(cls, path: Path) -> Stamp:
        stat = _stat(path)
        return cls(str(path), _digest_file(path), stat)

    def touched(self) -> bool:
        """Whether the file may hold something else, judged without reading it."""
        return _stat(Path(self.path)) != self.stat

    def changed(self) -> bool:
        """Whether the file is still there and holds something else."""
        try:
            return self.touched() and _digest_file(Path(self.path)) != self.digest
        except OSError:
            return False


def _digest_file(path: Path) -> str:
    """`digest_bytes` of a file that need not fit into memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


def _stat(path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
