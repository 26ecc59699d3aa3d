"""Roughly how long a job takes on one core, and how much memory.

The figures only order jobs and count processes. They never reach a result.
"""

import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from typing import Any, NamedTuple, cast

from ..core.budgets import Budget
from ..data.items import Item
from ..plugins.registry import Method
from .execute import JobContext
from .jobs import Job

_FLOPS_PER_SECOND = 8e10
_SECONDS_PER_PIXEL = 4e-7  # all but a network's arithmetic: cropping, filtering and scoring
_SECONDS_PER_PIXEL_READ = 5e-8
_PASSES = 3  # a training step costs as much as three forward passes
_PLATEAU_STEPS = 10_000  # for a training that lasts while validation improves
_PROCESS_BYTES, _TORCH_BYTES = 2e8, 6e8
_BYTES_PER_TRAINING_PIXEL, _BYTES_PER_DETECTED_PIXEL = 6, 80


class Estimate(NamedTuple):
    seconds: float
    memory: float  # bytes


class _Network(NamedTuple):
    seconds_per_pixel: float
    training_pixels: float


class Estimator:
    """Looks at each method under each of its settings once."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._networks: dict[tuple[str, str, str], _Network | None] = {}

    def __call__(self, job: Job) -> Estimate:
        key = job.method, job.budget, repr(job.settings)
        if key not in self._networks:
            self._networks[key] = _as_network(self._context.registry.get(job.method), job)
        network = self._networks[key]
        is_fitted = not job.weights or (not self._context.force and self._context.store.weights(job.weights).exists())
        trained = 0 if is_fitted else _pixels(job, job.split.train)
        detected = sum(_pixels(job, items) for items in job.scored_roles().values())
        largest = max(content.area for content in job.contents.values())

        seconds = trained * _SECONDS_PER_PIXEL_READ + detected * _SECONDS_PER_PIXEL
        memory = _PROCESS_BYTES + trained * _BYTES_PER_TRAINING_PIXEL + largest * _BYTES_PER_DETECTED_PIXEL
        if network:
            seconds += detected * network.seconds_per_pixel
            if not is_fitted:
                seconds += network.training_pixels * (_PASSES * network.seconds_per_pixel + _SECONDS_PER_PIXEL)
            memory += _TORCH_BYTES * (1 if job.budget == "quick" else 3)  # the published widths and larger batches
        return Estimate(seconds, memory)


def _pixels(job: Job, items: Iterable[Item]) -> int:
    return sum(job.contents[item.image].area for item in items)


def _as_network(method: Method, job: Job) -> _Network | None:
    if not hasattr(method.cls, "settled"):  # `Network` itself would import torch
        return None
    from ..learning.arithmetic import flops_per_pixel

    try:
        with redirect_stdout(sys.stderr):
            detector: Any = method.create(job.budget, job.settings)
            recipe, flops = detector.settled(cast(Budget, job.budget)), flops_per_pixel(detector.module())
        step_pixels = recipe.batch * recipe.crop**2
        steps = recipe.steps or (recipe.schedule == "plateau" and _PLATEAU_STEPS)
        pixels = steps * step_pixels if steps else recipe.flops / (_PASSES * flops)
        if recipe.epochs:
            pixels = recipe.epochs * _pixels(job, job.split.train) * (recipe.crop / recipe.stride) ** 2
    except Exception, SystemExit:  # the job reports what is wrong with its method
        return None
    return _Network(flops / _FLOPS_PER_SECOND, pixels)
