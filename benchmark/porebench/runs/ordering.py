"""Which job a free process takes next: the longest, with parents before their children."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from .jobs import Job


class JobQueue:
    """`seconds` gives each job's expected time, by its key."""

    def __init__(self, jobs: Sequence[Job], seconds: Mapping[str, float]) -> None:
        # A parent is as urgent as itself and the longest line of jobs that waits for its weights.
        urgency: dict[str, float] = {}
        behind: dict[str | None, float] = defaultdict(float)
        for job in sorted(jobs, key=lambda job: len(_inherited(job)), reverse=True):
            urgency[job.key] = seconds[job.key] + behind[job.weights]
            for weights in _inherited(job):
                behind[weights] = max(behind[weights], urgency[job.key])
        self._waiting = sorted(jobs, key=lambda job: -urgency[job.key])
        self._unmade = {job.weights for job in jobs}  # the weights that no job has finished with yet
        self._made: set[str] = set()
        self._in_hand: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self._waiting)

    def take(self) -> Job | None:
        """None if every job that is left must wait for a parent."""
        ready = (job for job in self._waiting if self._unmade.isdisjoint(_inherited(job)))
        if (first := next(ready, None)) is None:
            return None
        # Of two jobs that need the same weights one trains, and the other could only wait for it.
        job = next((job for job in ready if not self._collides(job)), first) if self._collides(first) else first
        self._waiting = [other for other in self._waiting if other is not job]
        self._in_hand.update(_needed(job))
        return job

    def put_back(self, job: Job) -> None:
        self._in_hand.subtract(_needed(job))
        self._waiting.append(job)

    def finish(self, job: Job) -> None:
        """Whether it failed or not: a child then tries to fit its parent itself."""
        self._in_hand.subtract(_needed(job))
        self._made.update(_needed(job))
        self._unmade.discard(job.weights)

    def _collides(self, job: Job) -> bool:
        return any(self._in_hand[weights] and weights not in self._made for weights in _needed(job))


def _needed(job: Job) -> list[str]:
    """The keys of its own weights and of its parents'."""
    return [*([job.weights] if job.weights else []), *_inherited(job)]


def _inherited(job: Job) -> list[str]:
    return _needed(job.parent) if job.parent else []
