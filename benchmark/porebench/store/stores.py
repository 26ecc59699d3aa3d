"""A store: the folder that holds runs, their weights and their locks."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.console import note
from ..core.errors import PorebenchError
from ..core.files import DEFAULT_STORE, PathLike, is_read_only, write_whole
from ..core.tensorfile import Damaged
from .outdated import StalenessChecker
from .records import Record, as_text
from .runfile import Run, weights_path

if TYPE_CHECKING:
    import pandas as pd


Folders = PathLike | Sequence[PathLike]
FROZEN_MARK = "FROZEN"


@dataclass(frozen=True)
class Store:
    folder: Path

    def run_path(self, key: str) -> Path:
        return self.folder / "scored" / f"{key}.zip"

    def weights(self, key: str) -> Path:
        return weights_path(self.folder, key)

    def checkpoints(self, key: str) -> Path:
        return self.folder / "checkpoints" / key

    def frozen(self) -> bool:
        return (self.folder / FROZEN_MARK).exists()

    @contextmanager
    def lock(self, key: str, title: str) -> Iterator[None]:
        """Keep other commands from doing the same work. The system frees the lock when its holder dies."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "locks" / key)
        try:
            (self.folder / "locks").mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            note(f"{title}: waiting for another process, which is working on it")
            lock.acquire()
        except OSError as error:
            if is_read_only(error):
                raise PorebenchError(f"{self.folder} is read-only; give --results a folder of your own") from None
            raise
        try:
            yield
        finally:
            lock.release()

    def write(self, record: Record, members: Mapping[str, bytes]) -> None:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for name, content in {**members, "record.json": record.model_dump_json().encode()}.items():
                archive.writestr(name, content)
        write_whole(self.run_path(record.id), buffer.getvalue(), durable=True)

    def intact_run(self, key: str, *, quiet: bool = False) -> Run | None:
        """The run, if it and its weights are there and sound. Damage is reported, unless `quiet`."""
        if not self.run_path(key).exists():
            return None
        try:
            run = Run.open(self.run_path(key))
            run.members()
            run.load_states()
        except Damaged as error:
            if not quiet:
                note(f"{error}; the run will be redone")
            return None
        return run


def writable_store(folder: PathLike) -> Store:
    store = Store(Path(folder).absolute())
    if store.frozen():
        raise PorebenchError(f"{folder} holds frozen reference runs; give --results a folder of your own")
    if store.folder.exists() and not store.folder.is_dir():
        raise PorebenchError(f"--results {folder} is a file; name a folder")
    return store


def folders(results: Folders) -> list[Path]:
    return [Path(each) for each in (results if isinstance(results, list | tuple) else [results])]  # type: ignore[arg-type]


def read_runs(results: Folders = DEFAULT_STORE) -> list[Run]:
    """Every readable run in one or more stores, oldest first, each marked if it is outdated."""
    return scan_runs(results)[0]


def scan_runs(results: Folders) -> tuple[list[Run], list[Path]]:
    """What `read_runs` returns, and the files that it leaves out as damaged."""
    runs: dict[str, Run] = {}
    damaged, checker = [], StalenessChecker()
    for folder in folders(results):
        if not folder.is_dir() and folder != DEFAULT_STORE:
            raise PorebenchError(f"--results {folder} is not a folder; name one that `porebench run` wrote")
        for path in sorted((folder / "scored").glob("[!.]*.zip")):
            try:
                record = (run := checker.mark_run(Run.open(path))).record
            except Damaged as error:
                note(f"{error}, and is left out; repeat its `porebench run` command to redo it")
                damaged.append(path)
                continue
            runs[record.id] = min(runs.get(record.id, run), run, key=lambda r: (r.outdated, r.record.frozen))
    return sorted(runs.values(), key=lambda run: run.record.created), damaged


def find_run(name: PathLike, results: Folders = DEFAULT_STORE) -> Run:
    """A run by its id, the start of its id, or the path of its file."""
    if Path(name).is_file():
        return Run.open(Path(name))
    paths = {path.stem: path for folder in folders(results) for path in (folder / "scored").glob("*.zip")}
    matches = [path for key, path in paths.items() if key.startswith(str(name))]
    if len(matches) != 1:
        problem = f"{len(matches)} runs start with {name}" if matches else f"there is no run {name}"
        raise PorebenchError(f"{problem}; `porebench list runs` gives the ids, --results the store")
    return Run.open(matches[0])


def list_runs(results: Folders = DEFAULT_STORE) -> pd.DataFrame:
    """One row for each stored run. `name` is the id that `--model` takes."""
    import pandas as pd

    rows = [
        {"name": r.id, **r.origin.model_dump(include={"protocol", "data", "synthetic"})}
        | r.model_dump(include={"method", "budget", "fold", "seed"})
        | {"settings": as_text(r.changed), "outdated": run.outdated, "created": r.created[:19]}
        | {"release": run.release}
        for run in read_runs(results)
        for r in [run.record]
    ]
    names = "name protocol data synthetic method budget fold seed settings outdated created release"
    return pd.DataFrame(rows, columns=names.split())
