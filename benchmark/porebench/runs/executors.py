"""Running jobs in this process or in several local ones.

Each executor yields every job as it ends, with its error or None. A failure never stops the other jobs.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import accumulate, chain

from ..core.console import note
from ..core.errors import PorebenchError
from ..core.machine import available_cores, available_memory
from ..core.threads import thread_count
from ..learning.devices import usable_gpus
from .attempts import attempt
from .estimates import Estimate, Estimator
from .execute import JobContext
from .jobs import Job
from .ordering import JobQueue
from .workers import DIED, LIVES, Assignment, Worker

Outcomes = Generator[tuple[Job, str | None]]
Executor = Callable[[Sequence[Job], JobContext], Outcomes]
START_UP_SECONDS = 4.0  # processes must save more than this to be worth starting


def requested_processes(given: int | None) -> int | None:
    """`--jobs`, or else POREBENCH_JOBS. None leaves the number to `on_every_core`."""
    if given is not None or not (text := os.environ.get("POREBENCH_JOBS")):
        return given
    if not text.isdecimal() or not int(text):
        raise PorebenchError(f"POREBENCH_JOBS is {text!r}; set it to a number of processes, 1 or more")
    return int(text)


def in_process(jobs: Sequence[Job], context: JobContext) -> Outcomes:
    for job in jobs:
        yield job, attempt(job, context)


def on_every_core(jobs: Sequence[Job], context: JobContext) -> Outcomes:
    """A process for each core, within the memory at hand. Jobs that would not repay that are done here."""
    if len(jobs) < 2 or context.device != "cpu" or available_cores() < 2:
        yield from in_process(jobs, context)
        return
    waiting, kept = _portable(jobs, context)
    estimates = _estimates(waiting, context)
    expected = taken = 0.0
    while waiting:
        slowness = max(1, taken / expected) if expected else 1  # a plugin can be far slower than its images suggest
        left = [estimates[job.key] for job in waiting]
        count = _affordable_processes(left)
        seconds = [slowness * each.seconds for each in left]
        if sum(seconds) - max(sum(seconds) / count, *seconds) > START_UP_SECONDS:
            yield from _in_workers(count, waiting, estimates, context)
            break
        job, start = waiting.pop(0), time.monotonic()
        error = attempt(job, context)
        expected, taken = expected + estimates[job.key].seconds, taken + time.monotonic() - start
        yield job, error
        if count == 1:
            yield from in_process(waiting, context)
            break
    yield from in_process(kept, context)


def in_processes(count: int, jobs: Sequence[Job], context: JobContext) -> Outcomes:
    """Share the cores, or the GPUs, among `count` processes."""
    sent, kept = _portable(jobs, context)
    if sent:
        yield from _in_workers(min(count, len(sent)), sent, _estimates(sent, context), context)
    yield from in_process(kept, context)


def _portable(jobs: Sequence[Job], context: JobContext) -> tuple[list[Job], list[Job]]:
    """The jobs that another process can do, and those whose method only this one knows."""
    own = {name for name in {job.method for job in jobs} if not context.registry.is_portable(name)}
    return [job for job in jobs if job.method not in own], [job for job in jobs if job.method in own]


def _estimates(jobs: Sequence[Job], context: JobContext) -> dict[str, Estimate]:
    estimate = Estimator(context)
    return {job.key: estimate(job) for job in jobs}


def _affordable_processes(estimates: Sequence[Estimate]) -> int:
    """As many as there are cores and jobs, if the jobs that need most memory fit into it together."""
    largest, memory = sorted((each.memory for each in estimates), reverse=True), available_memory()
    return max(1, sum(total <= memory for total in accumulate(largest[: available_cores()])))


def _in_workers(count: int, jobs: Sequence[Job], estimates: Mapping[str, Estimate], context: JobContext) -> Outcomes:
    queue, threads = JobQueue(jobs, {key: each.seconds for key, each in estimates.items()}), _threads(count)
    running: dict[Future[str | None], tuple[Job, Worker]] = {}
    deaths: Counter[str] = Counter()
    if count > 1:
        note(f"Running {count} jobs at a time")
    with ExitStack() as stack:
        assignments = [
            Assignment(context.store, context.registry.plugins, d, context.force)
            for d in _devices(context.device, count)
        ]
        idle = [stack.enter_context(Worker(assignment, threads)) for assignment in assignments]
        pool = stack.enter_context(ThreadPoolExecutor(count))  # each thread waits for one worker's answer
        workers = list(idle)
        try:
            _generate_stand_ins(jobs, workers, pool)
            while queue or running:
                while idle and (job := queue.take()):
                    worker = idle.pop(0)
                    running[pool.submit(worker.attempt, job)] = job, worker
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job, worker = running.pop(future)
                    idle.append(worker)
                    error = future.result()
                    deaths[job.key] += error == DIED
                    if error == DIED and deaths[job.key] < LIVES:
                        queue.put_back(job)
                    else:
                        queue.finish(job)
                        yield job, error
        except BaseException:
            for worker in workers:
                worker.kill()
            raise
        for worker in workers:
            worker.dismiss()


def _generate_stand_ins(jobs: Sequence[Job], workers: Sequence[Worker], pool: ThreadPoolExecutor) -> None:
    """Share them out first. Otherwise the first jobs would each make the same images, at the same time."""
    labelled = {item.image: item for job in jobs for item in chain(*job.split.roles().values()) if item.generated}
    if missing := [item for item in labelled.values() if item.is_ungenerated()]:
        note(f"Generating {len(missing)} stand-in images")
        wait([pool.submit(worker.generate, missing[n :: len(workers)]) for n, worker in enumerate(workers)])


def _threads(processes: int) -> int:
    """Each one's share of the cores, and no more than the user's own OMP_NUM_THREADS."""
    return max(1, min(available_cores() // processes, thread_count()))


def _devices(device: str, count: int) -> list[str]:
    """Each process's device. `cuda` stands for every GPU that can run, in turn."""
    devices = usable_gpus() if device == "cuda" else [device]
    return [devices[slot % len(devices)] for slot in range(count)]
