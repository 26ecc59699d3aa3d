"""A process that does jobs one after another, so that they can run side by side and a crash takes only one.

It is a plain subprocess that starts in this module. `multiprocessing` would run the user's script again in it, and a
worker under Dask's nanny may not have `multiprocessing` children. Requests go down its standard input, and each is
answered by a line on its standard output.
"""

import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Self

from ..core.console import note
from ..core.errors import PorebenchError, one_line
from ..data.items import Item
from ..learning.devices import choose_device
from ..plugins.registry import Registry
from ..store.stores import Store
from .attempts import attempt
from .execute import JobContext
from .jobs import Job

LIVES = 2  # a job whose process dies gets one more try, since another job may have taken the memory
DIED = "its process died, through a crash or a lack of memory"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# Ctrl-C reaches every process of a terminal, and the command decides what it ends.
_START = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__} as own; own.serve()"
_ANSWER = b"porebench answers: "
_SECONDS_TO_EXIT = 10


@dataclass(frozen=True)
class Assignment:
    """What a worker makes its `JobContext` from."""

    store: Store
    plugins: Sequence[Path]
    device: str
    force: bool = False


class Worker:
    """Its process starts at once, and again after a death. Without `threads`, the libraries choose their own."""

    def __init__(self, assignment: Assignment, threads: int | None = None) -> None:
        self._assignment = assignment
        self._environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._environment |= {"POREBENCH_NO_PROGRESS": "1", "POREBENCH_JOBS": "1"}
        if threads:
            self._environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        self._lock, self._killed = threading.Lock(), False
        self._process = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.dismiss()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_SECONDS_TO_EXIT)
        finally:
            self.kill()
            _release(self._process)

    def attempt(self, job: Job) -> str | None:
        """As `attempts.attempt`. The error is `DIED` if the process does not live to answer."""
        return self._ask(partial(_Service.attempt, job=job))

    def generate(self, items: Sequence[Item]) -> None:
        """Make these stand-ins' files. A failure is left for the job that needs them to report."""
        self._ask(partial(_Service.generate, items=items))

    def dismiss(self) -> None:
        """Let the process end in its own way, which flushes the files that a plugin has left open."""
        with suppress(OSError):
            _send(self._process, None)

    def kill(self) -> None:
        """End the process, with any that it has started. Another thread may be waiting for its answer."""
        import psutil

        with self._lock:
            self._killed = True
            if self._process.poll() is not None:
                return
            children = []
            with suppress(psutil.Error):
                children = psutil.Process(self._process.pid).children(recursive=True)
            self._process.kill()  # first, or it could store what a killed program has left unfinished
            for child in children:
                with suppress(psutil.Error):
                    child.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-c", _START]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment)

    def _ask(self, task: _Task) -> str | None:
        with self._lock:
            if self._killed:
                return DIED
            if self._process.poll() is not None:
                _release(self._process)
                self._process = self._start()
        with suppress(OSError):
            _send(self._process, (self._assignment, task))
        assert self._process.stdout is not None
        for line in self._process.stdout:
            printed, is_answer, answer = line.partition(_ANSWER)
            if printed:  # by a library, before `serve` took standard output for itself
                note(printed.decode(errors="replace").rstrip())
            if is_answer:
                error: str | None = json.loads(answer)
                return error
        self._process.kill()
        self._process.wait()
        return DIED


def attempt_apart(job: Job, assignment: Assignment) -> str | None:
    """As `attempt`, in a process of its own."""
    with Worker(assignment) as worker:
        for _ in range(LIVES):
            if (error := worker.attempt(job)) != DIED:
                break
    return error


def _send(process: subprocess.Popen[bytes], request: _Request) -> None:
    assert process.stdin is not None
    pickle.dump(pickle.dumps(request), process.stdin)  # the outer layer marks its end, and is read without imports
    process.stdin.flush()


def _release(process: subprocess.Popen[bytes]) -> None:
    process.wait()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


class _Service:
    """The side of a worker that lives in its process."""

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment

    @cached_property
    def _context(self) -> JobContext:
        given = self._assignment
        return JobContext(given.store, Registry(given.plugins), choose_device(given.device), given.force)

    def attempt(self, job: Job) -> str | None:
        try:
            return attempt(job, self._context)
        except PorebenchError as error:
            return one_line(error)

    def generate(self, items: Sequence[Item]) -> None:
        with suppress(OSError):
            for item in items:
                item.generate()


_Task = Callable[[_Service], str | None]
_Request = tuple[Assignment, _Task] | None  # None dismisses the worker


def serve() -> None:
    """A worker's whole life. Whatever a plugin prints goes to standard error, and it has nothing to read."""
    requests: SimpleQueue[bytes] = SimpleQueue()
    incoming, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    service = None
    while request := pickle.loads(requests.get()):
        assignment, task = request
        service = service or _Service(assignment)
        answers.write(_ANSWER + json.dumps(task(service)).encode() + b"\n")


def _listen(incoming: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """The pipe ends only when the command does, however that comes about, and the worker then ends too."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(incoming))
    os._exit(1)
