"""The executor for Dask `distributed`. Workers need the data at the same paths, but not the store or plugins."""

from __future__ import annotations

import asyncio
import math
import os
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.console import duration, note
from ..core.errors import PorebenchError, one_line
from ..core.files import digest, digest_bytes, home, write_whole
from ..data.items import Contents
from ..plugins.registry import Registry
from ..plugins.source_files import own_files
from ..store.stores import Store
from .execute import JobContext
from .executors import Outcomes
from .jobs import Job
from .workers import Assignment, attempt_apart

if TYPE_CHECKING:
    from distributed import Client, Future

Files = Mapping[str, bytes]  # by path within a folder
_one_at_a_time = threading.Lock()  # each job takes all of a worker's cores and its GPU
WORKER_WAIT = 300  # seconds without any worker, unless POREBENCH_WORKER_WAIT says otherwise
_POLL_SECONDS, _COUNT_SECONDS = 0.05, 1


def on_cluster(address: str, jobs: Sequence[Job], context: JobContext) -> Outcomes:
    try:
        from distributed import Client
    except ImportError:
        raise PorebenchError(
            '--scheduler needs Dask; install porebench with its extra: pip install ".[cluster]"'
        ) from None
    patience = _worker_wait()
    try:
        client = Client(address, timeout="10s", set_as_default=False)
    except (OSError, ValueError) as failure:
        raise PorebenchError(
            f"cannot reach --scheduler {address} ({one_line(failure)}); start `dask scheduler`"
        ) from None
    store, code = context.store, _plugin_code(context.registry, jobs)
    with client:
        watch = _Watch(client, address, patience)
        # Children wait for their parents, whose weights then travel with them.
        for wave in ([job for job in jobs if not job.parent], [job for job in jobs if job.parent]):
            pending: dict[Future[Any], Job] = {}
            for job in wave:
                if reason := watch.why_given_up():
                    yield job, reason
                    continue
                keys = [None if context.force else job.weights, job.parent and job.parent.weights]
                weights = _read(store.folder, [store.weights(key) for key in keys if key])
                parcel = _Parcel(job, code, weights, context.device)
                pending[client.submit(_on_worker, parcel, pure=False)] = job
            while pending:
                for future in [future for future in pending if future.done()]:
                    yield pending.pop(future), _collect(future, store, watch)
                if pending and (reason := watch.why_given_up()):
                    yield from ((job, reason) for job in pending.values())
                    break
                time.sleep(_POLL_SECONDS)


def _worker_wait() -> float:
    text = os.environ.get("POREBENCH_WORKER_WAIT") or str(WORKER_WAIT)
    try:
        if 0 <= (seconds := float(text)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise PorebenchError(f"POREBENCH_WORKER_WAIT is {text!r}; set it to a number of seconds")


class _Watch:
    """Notices when a cluster has no workers, or has lost its scheduler."""

    def __init__(self, client: Client, address: str, patience: float) -> None:
        self.client, self.address, self.patience = client, address, patience
        self.lost = f"the scheduler at {address} is gone; start it again, and repeat the command"
        self.counted = -math.inf
        self.empty_since: float | None = None
        self.reason: str | None = None

    def why_given_up(self) -> str | None:
        """None for as long as the jobs can still be done."""
        now = time.monotonic()
        if self.reason or (now - self.counted < _COUNT_SECONDS and self.client.status == "running"):
            return self.reason
        self.counted, limit = now, duration(self.patience)
        try:
            workers = self.client.nthreads()
        except Exception:  # a closed client raises more kinds than OSError
            self.reason = self.lost
            return self.reason
        if workers:
            self.empty_since = None
        elif self.empty_since is None:
            self.empty_since = now
            note(f"{self.address} has no workers; waiting up to {limit} for one (POREBENCH_WORKER_WAIT sets this)")
        elif now - self.empty_since >= self.patience:
            self.reason = f"{self.address} had no workers for {limit}; start `dask worker`, and repeat the command"
        return self.reason


def _collect(future: Future[Any], store: Store, watch: _Watch) -> str | None:
    """Put a finished job's files into the store, and return its error."""
    error: str | None
    try:
        error, files = _result(future, watch)
        for name, content in files.items():
            if not (store.folder / name).resolve().is_relative_to(store.folder.resolve()):
                raise PorebenchError(f"the worker sent a file for outside the store: {name}")
            write_whole(store.folder / name, content, durable=True)
    except Exception as failure:
        error = one_line(failure) if watch.client.status == "running" else watch.lost
    return error


def _result(future: Future[Any], watch: _Watch) -> Any:
    """Fetching waits for a new worker if the one that held the result has just died, so it is watched too."""
    loop: Any = watch.client.loop
    fetching = asyncio.run_coroutine_threadsafe(_fetch(future), loop.asyncio_loop)
    while not wait([fetching], _COUNT_SECONDS).done:
        if reason := watch.why_given_up():
            fetching.cancel()
            raise PorebenchError(reason)
    return fetching.result()


async def _fetch(future: Future[Any]) -> Any:
    return await future


class _Parcel:
    """A job with what it needs. Dask passes a plain object on as it is, where it would search a dataclass."""

    def __init__(self, job: Job, code: tuple[Files, Sequence[str]], weights: Files, device: str) -> None:
        self.job, self.code, self.weights, self.device = job, code, weights, device


def _read(folder: Path, paths: Iterable[Path]) -> Files:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.exists()}


def _plugin_code(registry: Registry, jobs: Sequence[Job]) -> tuple[Files, list[str]]:
    """The plugin files with their helpers and assets, and which of them to load."""
    paths = {file for plugin in registry.plugins for file in own_files(plugin)}
    for name in {job.method for job in jobs}:
        method = registry.get(name)
        if method.files and Path(method.files[0].path) in paths:
            paths |= {Path(asset).resolve() for asset in method.cls.assets}
    if not paths:
        return {}, []
    root = Path(os.path.commonpath([path.parent for path in paths]))
    return _read(root, paths), [plugin.relative_to(root).as_posix() for plugin in registry.plugins]


def _on_worker(parcel: _Parcel) -> tuple[str | None, Files]:
    """Do a job in a scratch store, and return the files to keep."""
    job, (code, plugins) = parcel.job, parcel.code
    with _one_at_a_time, tempfile.TemporaryDirectory(prefix="porebench-") as scratch:
        here = Contents()
        here.read(job.items())
        for path, content in here.items():
            if (content.pixels, content.pores) != (job.contents[path].pixels, job.contents[path].pores):
                raise PorebenchError(f"{path} or its annotation differs on the worker; copy the data there again")
        folder = home("cache") / "plugins" / digest({name: digest_bytes(text) for name, text in code.items()})
        store = Store(Path(scratch))
        for base, files in ((folder, code), (store.folder, parcel.weights)):
            for name, data in files.items():
                write_whole(base / name, data)
        error = attempt_apart(job, Assignment(store, [folder / plugin for plugin in plugins], parcel.device))
        made = _read(store.folder, [*store.folder.glob("weights/*"), store.run_path(job.key)])
        return error, {name: data for name, data in made.items() if parcel.weights.get(name) != data}
