"""Doing one job: fit, tune, detect, score, store."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..core.budgets import Budget
from ..core.console import note, track
from ..core.errors import PorebenchError
from ..core.files import digest, write_whole
from ..core.pores import Pores, Sample
from ..core.tensorfile import Damaged, load_arrays, save_arrays
from ..data.items import Item
from ..plugins.detector import Detector, verified
from ..plugins.lineage import iter_lineage
from ..plugins.registry import Method, Registry
from ..scoring.curves import Truth
from ..store.records import Cost
from ..store.roles import VALIDATION
from ..store.runfile import Detections
from ..store.stores import Store
from .evaluate import store_run, truth_of
from .fitting import best_variant, choices_of, fit_lineage, training_for
from .jobs import Job
from .named_files import content_of, named_files
from .splits import Items


@dataclass(frozen=True)
class JobContext:
    """Where jobs are done."""

    store: Store
    registry: Registry
    device: str
    force: bool = False


@dataclass(frozen=True)
class _Tuned:
    """A fitted detector under the parameters that did best on validation."""

    detector: Detector
    weights: str | None
    train_seconds: float | None
    choices: dict[str, Any]
    validation: Detections | None = None
    f: float = 0


def execute(job: Job, context: JobContext) -> None:
    with context.store.lock(job.key, str(job)):
        if not context.force and context.store.intact_run(job.key, quiet=True):  # another process has just done it
            return
        method = context.registry.get(job.method)
        _check_named_files(job, method)
        best = max(_each_fit(job, method, context), key=lambda tuned: tuned.f)
        detector, train_seconds = best.detector, best.train_seconds
        timer = _Timer(detector, str(job))
        sets = {VALIDATION: best.validation} if best.validation else {}
        for role, items in job.scored_roles().items():
            if role not in sets:
                sets[role] = timer.detect(items)

        facts = {key: value for key, value in detector.describe().items() if key in Cost.model_fields}
        facts["train_flops"] = sum(each.describe().get("train_flops") or 0 for each in iter_lineage(detector)) or None
        cost = Cost(train_seconds=train_seconds, seconds_per_megapixel=timer.rate(), device=context.device, **facts)
        parameters = {name: getattr(detector, name) for name in method.cls.parameters()}
        weight_keys = [best.weights, *(stage.weights for stage in job.list_lineage()[1:])]
        own_weights, *parent_weights = (
            key if key and context.store.weights(key).exists() else None for key in weight_keys
        )
        _check_named_files(job, method)
        store_run(
            context.store,
            job,
            sets,
            cost=cost,
            parameters=parameters,
            changed=method.get_budget_settings(job.budget) | job.recorded_settings(),
            tuned=best.choices,
            citation=method.cls.citation,
            default_threshold=detector.default_threshold,
            target_labels=method.uses_target_labels(),
            weights=own_weights,
            parent_weights=parent_weights,
        )


def _check_named_files(job: Job, method: Method) -> None:
    """Refuse to store a result under a key that stands for other content."""
    now = named_files(method.cls, job.budget, job.settings)
    for name, stamps in job.named.items():
        if content_of({name: now.get(name, ())}) != content_of({name: stamps}):
            raise PorebenchError(
                f"{stamps[0].path}, which {name} names, has changed since the command began or differs on this "
                "worker; repeat the command, on a cluster with an absolute path, or list the parameter in "
                "`written_paths` if the method writes there"
            )
    if job.parent and method.parent:
        _check_named_files(job.parent, method.parent)


def _each_fit(job: Job, method: Method, context: JobContext) -> Iterator[_Tuned]:
    """The detector, tuned. Where `fit` may depend on a tuned parameter, one for each of that parameter's values."""
    detector, seconds = _fit_job(job, method, context)
    if not job.split.validation:
        yield _Tuned(detector, job.weights, seconds, {})
        return
    fits, variants = choices_of(detector, job.settings, learns=bool(job.weights), title=str(job))
    defaults, yardstick = method.cls.parameters(job.budget), job.protocol.yardsticks()[0]
    for values in fits:
        fit = job
        if any(value != defaults[key] for key, value in values.items()):
            fit = replace(job, settings=job.settings | values, weights=digest(job.weights, values))
        if values:
            detector, seconds = _fit_job(fit, method, replace(context, force=context.force and fit is not job))
        chosen, found, f = best_variant(detector, variants, job.split.validation, yardstick, str(job))
        yield _Tuned(detector.under(chosen), fit.weights, seconds, values | chosen, found, f)


def _fit_job(job: Job, method: Method, context: JobContext) -> tuple[Detector, float | None]:
    """The fitted detector, and the training time of its own stage. `context.force` retrains that stage alone."""
    jobs, seconds_by_stage = job.list_lineage(), {}

    def fit_stage(index: int, detector: Detector) -> None:
        if key := jobs[index].weights:
            with context.store.lock(key, str(jobs[index])):
                seconds = None if context.force and index == 0 else _load_weights(detector, context.store.weights(key))
                seconds_by_stage[index] = _train(detector, jobs[index], key, context) if seconds is None else seconds

    settings = [stage.settings for stage in jobs]
    detector = fit_lineage(
        method, settings, fit_stage, budget=job.budget, seed=job.training_seed, device=context.device
    )
    return detector, seconds_by_stage.get(0)


def _load_weights(detector: Detector, path: Path) -> float | None:
    """Load stored weights and return their training time in seconds, or None if they are missing or corrupt."""
    if not path.exists():
        return None
    try:
        state, notes = load_arrays(path)
    except Damaged as error:
        note(f"{error}; training again")
        return None
    detector.load_state(state)
    return float(notes["seconds"])


def _train(detector: Detector, job: Job, weights_key: str, context: JobContext) -> float:
    """Train `detector`, store its weights, and return the training time in seconds."""
    scorer, budget = job.protocol.yardsticks()[0], cast(Budget, job.budget)
    split, checkpoints = job.split.for_fit(job.target_validation), context.store.checkpoints(weights_key)
    training = training_for(type(detector), split, scorer, budget, job.training_seed, context.device, checkpoints)
    earlier_seconds, start = _start_clock(checkpoints), time.perf_counter()
    detector.fit(training)
    seconds = earlier_seconds + time.perf_counter() - start
    try:
        save_arrays(context.store.weights(weights_key), detector.state(), {"seconds": str(seconds)})
    except PorebenchError as error:
        note(f"{error}. Until then its runs are scored, but `detect --model` cannot use them.")
    shutil.rmtree(checkpoints, ignore_errors=True)
    return seconds


def _start_clock(checkpoints: Path) -> float:
    """Mark the start of a stretch of training, and return the seconds that earlier ones put into the checkpoints."""
    clock, earlier = checkpoints / "clock", 0.0
    if clock.exists():
        saved = max(file.stat().st_mtime for file in checkpoints.iterdir())
        earlier = float(clock.read_text()) + saved - clock.stat().st_mtime
    write_whole(clock, str(earlier), durable=True)
    return earlier


class _Timer:
    """Detects in each image once, however many sets it is in, and times the detector alone."""

    def __init__(self, detector: Detector, title: str) -> None:
        self.detector, self.title = detector, title
        self.done: dict[Item, tuple[Pores, Truth]] = {}
        self.rates: list[float] = []

    def detect(self, items: Items) -> Detections:
        for item in track(items, f"{self.title}: detecting"):
            if item not in self.done:
                self.done[item] = self._one(item.load())
        return Detections([self.done[item][0] for item in items], [self.done[item][1] for item in items])

    def _one(self, sample: Sample) -> tuple[Pores, Truth]:
        truth, start = truth_of(sample), time.perf_counter()
        found = self.detector.detect(sample.image)
        self.rates.append((time.perf_counter() - start) / sample.image.size * 1e6)
        return verified(found, sample.image), truth

    def rate(self) -> float:
        """Seconds per megapixel. The median leaves out the first image's set-up."""
        return float(np.median(self.rates))
