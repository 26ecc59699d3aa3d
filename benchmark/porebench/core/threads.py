"""Keeping the cores busy with threads, for work that libraries do outside Python's lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar

from .console import held_notes, note
from .machine import available_cores, available_memory

_IS_ONE_OF_MANY: ContextVar[bool] = ContextVar("is_one_of_many", default=False)
_AHEAD = 3  # items that are begun or waiting for each thread, so that a slow one does not stall the others


def thread_count() -> int:
    """How many threads the caller may use: one for each core, and no more than OMP_NUM_THREADS."""
    if _IS_ONE_OF_MANY.get():
        return 1
    cores, limit = available_cores(), os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit) or cores) if limit.isdecimal() else cores


def in_parallel[T, R](work: Callable[[T], R], items: Sequence[T], bytes_for: Callable[[T], int]) -> Generator[R]:
    """`map(work, items)` on several threads. Results, notes and an error come in the order of `items`.

    `bytes_for` gives the memory that an item takes until its result is used. Those in progress stay within what is
    free, and one that needs most of that is done alone. Close the generator to drop what has not begun.
    """
    threads = min(thread_count(), len(items))
    if threads < 2:
        yield from map(work, items)
        return
    room = available_memory()
    pending: deque[tuple[Future[R], list[str], int]] = deque()

    def quietly(item: T, notes: list[str]) -> R:
        _IS_ONE_OF_MANY.set(True)
        with held_notes(notes):
            return work(item)

    def oldest() -> R:
        future, notes, _ = pending.popleft()
        future.exception()  # waits
        for message in notes:
            note(message)
        return future.result()

    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            size = bytes_for(item)
            alone = 2 * size > room
            while pending and (
                alone or len(pending) >= _AHEAD * threads or size + sum(held for *_, held in pending) > room
            ):
                yield oldest()
            if alone:
                yield work(item)
            else:
                notes: list[str] = []
                pending.append((pool.submit(quietly, item, notes), notes, size))
        while pending:
            yield oldest()
    finally:
        pool.shutdown(cancel_futures=True)
