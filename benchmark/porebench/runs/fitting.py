"""Fitting a method with its parents, and selecting its parameters on validation images."""

import random
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.budgets import Budget
from ..core.console import note, track
from ..core.errors import PorebenchError
from ..core.pores import Lazy, Pores
from ..data.items import Item
from ..plugins.detector import Detector, Settings, Training, combinations, detections_under, verified
from ..plugins.registry import Method
from ..scoring.curves import Yardstick
from ..store.runfile import Detections
from .evaluate import truth_of
from .jobs import for_fitting
from .splits import Items, Split
from .torch_seed import seed_torch


class Choices(NamedTuple):
    """The settings that tuning tries."""

    fits: list[dict[str, Any]]  # each needs a fit of its own. Without such parameters it is one empty setting.
    variants: list[dict[str, Any]]  # each is tried on every fit


def choices_of(detector: Detector, settings: Settings, *, learns: bool, title: str) -> Choices:
    """Every combination of the parameters in `tune` that `settings` leave open."""
    choices = {key: values for key, values in detector.candidates().items() if key not in settings}
    refitted = for_fitting(type(detector), choices) if learns else {}
    if refitted:
        note(f"{title}: fitting for each value of {', '.join(refitted)}, which `postprocessing` does not list")
    rest = {key: values for key, values in choices.items() if key not in refitted}
    return Choices(combinations(refitted), combinations(rest))


def fit_lineage(
    method: Method,
    settings_by_stage: Sequence[Settings],
    fit_stage: Callable[[int, Detector], None],
    *,
    budget: str,
    seed: int,
    device: str,
) -> Detector:
    """Create and fit `method` with its parents, the root first.

    `fit_stage(index, detector)` trains or loads one stage; index 0 is `method` itself. Each stage starts from `seed`,
    so a parent gets the same weights as on its own. Post-processing settings apply only after all stages are fitted.
    """
    stages: list[Detector] = []
    for index, (stage, settings) in reversed(list(enumerate(zip(method.lineage(), settings_by_stage, strict=True)))):
        seed_everything(seed)
        detector = stage.create(budget, for_fitting(stage.cls, settings), device)
        if stages:
            detector.source = stages[0]
        seed_everything(seed)
        fit_stage(index, detector)
        stages.insert(0, detector)
    for detector, settings in zip(stages, settings_by_stage, strict=True):
        detector.set(settings)
    seed_everything(seed)  # so that `detect` gives the same results after training and after loading
    return stages[0]


def training_for(
    cls: type[Detector], split: Split, yardstick: Yardstick, budget: Budget, seed: int, device: str, checkpoints: Path
) -> Training:
    truths = Lazy(cache(lambda item: truth_of(item.load())), split.validation)

    def score_subset(found: Sequence[Pores], indices: Sequence[int]) -> float:
        return yardstick.best(found, [truths[index] for index in indices])[1]

    return Training(
        train=Lazy(Item.load, split.train),
        validation=Lazy(Item.load, split.validation),
        unlabelled=Lazy(lambda item: item.load().image, split.unlabelled),
        target=Lazy(Item.load, split.target if cls.uses_target_labels else ()),
        budget=budget,
        seed=seed,
        device=device,
        score=(lambda found: yardstick.best(found, truths)[1]) if split.validation else None,
        checkpoints=checkpoints,
        score_subset=score_subset,
    )


def best_variant(
    detector: Detector, variants: Sequence[Settings], items: Items, yardstick: Yardstick, title: str
) -> tuple[dict[str, Any], Detections, float]:
    """The variant with the best F on `items`, its detections and that F."""
    results: list[list[Pores]] = [[] for _ in variants]
    truths = []
    for item in track(items, f"{title}: validating"):
        sample = item.load()
        truths.append(truth_of(sample))
        for result, found in zip(results, detections_under(detector, sample.image, variants), strict=True):
            result.append(verified(found, sample.image))
    scores = [yardstick.best(result, truths)[1] for result in results]
    best = int(np.argmax(scores))
    return dict(variants[best]), Detections(results[best], truths), scores[best]


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise PorebenchError("--seed must be from 0 to 2^31")


def seed_everything(seed: int) -> None:
    """For plugins that draw from the global generators."""
    random.seed(seed)
    np.random.seed(seed)
    seed_torch(seed)
