"""Fitting a method to a user's own images, outside any protocol."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from ..core.budgets import Budget, choose_budget
from ..core.console import note
from ..core.errors import PorebenchError, first_few
from ..core.files import PathLike, digest, home
from ..core.pores import Pores
from ..data.items import Contents, Item
from ..imaging.finger import find_finger
from ..plugins.detector import Detector, Settings, Training
from ..plugins.model_file import Card, is_model_file, stages_of, write_model
from ..plugins.pretrained import on_finger
from ..plugins.registry import Assigned, Method, Registry
from ..plugins.settings import assign_settings
from ..runs.fitting import best_variant, check_seed, choices_of, fit_lineage, seed_everything, training_for
from ..runs.jobs import code_version
from ..runs.named_files import content_of, named_files
from ..runs.splits import Items, Split
from ..scoring.criteria import ONE_TO_ONE, Criterion
from ..scoring.curves import RATES, Yardstick, rates
from .models import DEFAULT_METHOD, Model
from .origins import Origin, origin_at, origin_of
from .outputs import require_own
from .own_data import held_out, misjudged_polarity, own_images

if TYPE_CHECKING:
    import pandas as pd

YARDSTICK = Yardstick(Criterion.parse(ONE_TO_ONE))


def fit(
    data: PathLike,
    out: PathLike,
    *,
    method: str | None = None,
    start: PathLike | None = None,
    unlabelled: PathLike | None = None,
    budget: Budget | None = None,
    settings: Settings | None = None,
    seed: int = 0,
    plugins: Iterable[PathLike] = (),
    device: str = "auto",
) -> pd.DataFrame:
    """Fit a method to the annotated images of `data`, and write it with its threshold to the model file `out`.

        fit("corrected", "scanner.model", start="shipped")

    `data` and `unlabelled` are registered sets or folders. `start` is "shipped" or a model file, to fine-tune;
    without it, `method` (by default fastpore) starts from nothing. The other keywords are `run`'s.

    Returns a row for each model that was judged, with its one-to-one rates. `kept` marks the one in the file.
    """
    import pandas as pd

    from ..learning.devices import choose_device

    check_seed(seed)
    device = choose_device(device)
    budget = choose_budget(budget, device)
    require_own(Path(out), is_model_file, "a model file")
    registry = Registry(plugins)
    origin = origin_at(start, method, registry) if start else origin_of(registry.get(method or DEFAULT_METHOD))
    cls, family = origin.method.cls, [member.cls for member in origin.method.lineage()]
    assigned = assign_settings([origin.method], settings or {})[cls.name]
    learns = bool(start) or (not origin.model and origin.method.learns())
    wants_unlabelled = not start and any(member.learns() and member.uses_unlabelled for member in family)
    if unlabelled and not wants_unlabelled:
        doing = "fine-tuning" if start else cls.name
        raise PorebenchError(f"{doing} does not use --unlabelled images, as deepdomainpore does; leave them out")
    if origin.model:
        origin.load(assigned, device)  # settings that do not fit its weights are refused before any image is read

    annotated, pool = own_images(data, unlabelled)
    contents = Contents()
    contents.read(annotated)
    validation = held_out(annotated, contents, origin.seen) if learns else []
    train = [item for item in annotated if item not in validation]
    split = Split(1, train, validation, train, {}, (pool or validation or train) if wants_unlabelled else ())
    split = split.under(budget)
    data_key = [contents.key(split.train), contents.key(split.validation), contents.key(split.unlabelled, labels=False)]
    named = content_of(named_files(cls, budget, assigned.own))
    key = digest(code_version(origin.method), origin.content, named, assigned, budget, seed, data_key)
    fitter = _Fitter(split, budget, seed, device, home("cache") / "fits" / key)
    invert = misjudged_polarity(annotated)
    if learns:
        _say_split(split)

    with redirect_stdout(sys.stderr):  # what a plugin prints is no part of the results
        if origin.model:
            judged = list(fitter.from_model(origin, assigned, further=bool(start)))
        else:
            judged = [max(fitter.from_nothing(origin.method, assigned), key=lambda each: each.f)]
    best = max(judged, key=lambda each: (each.f, each.is_picked)) if split.validation else judged[-1]
    card = Card(
        stages=stages_of(best.model.detector, [member.version for member in origin.method.lineage()]),
        threshold=best.model.threshold,
        invert=invert,
        seen=tuple(sorted(origin.seen.union(*(contents[item.image].marks() for item in annotated)))),
        licence=best.model.licence,
        written_by=f"porebench {version('porebench')}",
    )
    require_own(Path(out), is_model_file, "a model file")
    write_model(Path(out), card, best.model.detector)
    shutil.rmtree(fitter.checkpoints, ignore_errors=True)

    images = {"images": len(split.validation or split.train), "held_out": bool(split.validation)}
    return pd.DataFrame(
        {"model": each.title, **images, "threshold": each.model.threshold}
        | dict(zip(RATES, each.rates, strict=True))
        | {"kept": each is best}
        for each in judged
    )


def _say_split(split: Split) -> None:
    if split.validation:
        note(f"Training on {len(split.train)} of the images, and holding out {first_few(split.validation)}")
    else:
        note("With one annotated finger nothing is held out, so the figures below say nothing about other images")


class _Judged(NamedTuple):
    title: str
    model: Model
    rates: tuple[float, float, float]  # TDR, FDR and F
    is_picked: bool  # whether its threshold was picked on these images

    @property
    def f(self) -> float:
        return self.rates[2]


@dataclass(frozen=True)
class _Fitter:
    split: Split
    budget: Budget
    seed: int
    device: str
    checkpoints: Path

    def from_nothing(self, method: Method, assigned: Assigned) -> Iterator[_Judged]:
        """One fit, or one for each value of a tuned parameter that `fit` depends on."""
        cls = method.cls
        unfitted = method.create(self.budget, assigned.own, self.device, assigned.parent)
        stages_of(unfitted, [""] * len(method.lineage()))  # what cannot be stored is refused before the training
        fits, variants = choices_of(unfitted, assigned.own, learns=cls.learns(), title=cls.name)
        own_settings, *parent_settings = assigned.list_by_stage(len(method.lineage()))
        for values in fits:
            detector = self._fit(method, [{**own_settings, **values}, *parent_settings])
            yield self._judged(cls.name, Model(detector, None), variants)

    def from_model(self, origin: Origin, assigned: Assigned, *, further: bool) -> Iterator[_Judged]:
        """The model as it is, then with its threshold picked anew, and then with `further` fine-tuned."""
        from ..learning.network import RECIPE_PARAMETERS, Network

        before = origin.load(assigned, self.device)
        variants = choices_of(before.detector, assigned.own, learns=True, title=before.detector.name).variants
        yield self._judged("before", before, [{}], pick=False)
        yield self._judged("before, with a new threshold", before, variants)
        if further:
            model = origin.load(assigned, self.device)
            # How long the earlier fit was told to train says nothing about this one.
            model.detector.set({name: assigned.own.get(name) for name in RECIPE_PARAMETERS})
            cast(Network, model.detector).fit_further(self._training(type(model.detector), {}))
            yield self._judged("fine-tuned", model, variants)

    def _fit(self, method: Method, settings_by_stage: list[Settings]) -> Detector:
        def fit_stage(index: int, detector: Detector) -> None:
            detector.fit(self._training(type(detector), settings_by_stage[index]))

        return fit_lineage(method, settings_by_stage, fit_stage, budget=self.budget, seed=self.seed, device=self.device)

    def _training(self, cls: type[Detector], settings: Settings) -> Training:
        seed_everything(self.seed)
        checkpoints = self.checkpoints / digest(cls.name, settings)
        if cls.learns():
            checkpoints.mkdir(parents=True, exist_ok=True)
        return training_for(cls, self.split, YARDSTICK, self.budget, self.seed, self.device, checkpoints)

    def _judged(self, title: str, model: Model, variants: list[dict[str, object]], *, pick: bool = True) -> _Judged:
        """On the held-out images, or else on the only ones. As in `detect`, points off the finger do not count."""
        items: Items = self.split.validation or self.split.train
        chosen, detections, _ = best_variant(model.detector, variants, items, YARDSTICK, title)
        found = [_masked(pores, item) for pores, item in zip(detections.found, items, strict=True)]
        threshold = model.threshold
        if not any(len(pores) for pores in found):
            threshold = model.detector.default_threshold if pick else threshold
        elif all(pores.scores is None for pores in found if len(pores)):
            threshold = None
        elif pick:
            threshold = YARDSTICK.best(found, detections.truths)[0]
        counts = np.sum([each.at(threshold) for each in YARDSTICK.sweeps(found, detections.truths)], axis=0)
        tuned = replace(model, detector=model.detector.under(chosen), threshold=threshold)
        return _Judged(title, tuned, tuple(rates(counts).tolist()), pick)


def _masked(found: Pores, item: Item) -> Pores:
    image = item.pixels()
    return on_finger(found, find_finger(image), image.shape)
