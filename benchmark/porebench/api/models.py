"""Detectors that are ready for a user's own images: the shipped weights, a filter, a model file or a run."""

from __future__ import annotations

import math
import os
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..core.console import note
from ..core.errors import PorebenchError
from ..core.files import DEFAULT_STORE, PathLike, name_key
from ..core.pores import Array, Pores, check_threshold
from ..imaging.finger import USUAL_PERIOD, Finger, find_finger, known_finger
from ..imaging.ridges import blur
from ..plugins.detector import Detector, Settings, method_names, verified
from ..plugins.exported import Exported
from ..plugins.model_file import ModelFile, names_a_file, row_name
from ..plugins.pretrained import Pretrained, fitted_class, on_finger
from ..plugins.registry import Assigned, Method, Registry, is_built_in
from ..plugins.settings import assign_settings

if TYPE_CHECKING:
    from ..store.stores import Folders

DEFAULT_METHOD, SHIPPED = "fastpore", "shipped"
SHIPPED_METHOD = f"{DEFAULT_METHOD}-{SHIPPED}"
# Ridge periods in pixels. An adult's is about 9 at 500 dpi, 18 at 1000 dpi and 22 at 1200 dpi.
TOO_COARSE, COARSE = 8.0, 12.5
_SMALLEST_FINGER = 64  # px: a smaller image can hold pores, and yet too few ridges to be told from a texture


class Finding(NamedTuple):
    pores: Pores
    finger: Finger | None
    image: Array  # as the detector saw it, with dark ridges

    @property
    def period(self) -> float:
        return self.finger.period if self.finger else USUAL_PERIOD


@dataclass(frozen=True)
class Model:
    """A detector that is ready to use, and its threshold."""

    detector: Detector
    threshold: float | None
    invert: bool | None = None  # for images of which the caller does not say
    period: float | None = None  # told to the detector in place of each image's own
    licence: str = ""  # the terms of a model file's weights

    def __post_init__(self) -> None:
        check_threshold(self.threshold)

    def detect(
        self, image: Array, name: str = "the image", *, invert: bool | None = None, dpi: float | None = None
    ) -> Pores:
        """The pores that lie on the finger and score above the threshold. The keywords are `porebench.detect`'s."""
        return self.examine(image, name, invert=invert, dpi=dpi).pores

    def examine(self, image: Array, name: str, *, invert: bool | None = None, dpi: float | None = None) -> Finding:
        check_dpi(dpi)
        image, finger = _with_dark_ridges(image, name, self.invert if invert is None else invert)
        if finger is None and (min(image.shape) >= _SMALLEST_FINGER or blur(image, 2).std() < 0.01):
            note(f"{name}: no ridges were found in it, so it gets no pores")
            return Finding(Pores([], []), None, image)
        if finger:
            finger = finger.at_resolution(dpi) if dpi else finger
            _check_resolution(finger.period, name)
        with known_finger(image, replace(finger, period=self.period) if finger and self.period else finger):
            candidates = on_finger(verified(self.detector.detect(image), image), finger, image.shape)
        found = candidates.above(self.threshold)
        if candidates.scores is not None and len(candidates) and not len(found):
            note(
                f"{name}: the best candidate scores {candidates.scores.max():.3g}, which is not above the threshold "
                f"of {self.threshold:.3g}; if it shows pores, lower --threshold, or pick one with `porebench fit`"
            )
        return Finding(found, finger, image)

    def is_thread_safe(self) -> bool:
        """Known only of the built-in methods that use no torch. A plugin may keep state between images."""
        runner = self.detector.runner() if isinstance(self.detector, Pretrained) else self.detector
        return is_built_in(type(self.detector)) and (isinstance(runner, Exported) or runner.family() == "handcrafted")

    def unwrapped(self) -> Model:
        """With the detector that holds the weights, in place of any `Pretrained` method around it."""
        if not isinstance(self.detector, Pretrained):
            return self
        return replace(self, detector=self.detector.unwrapped(), licence=self.detector.licence())


def check_dpi(dpi: float | None) -> None:
    if dpi is not None and not (math.isfinite(dpi) and 100 <= dpi <= 20_000):
        raise PorebenchError(f"--dpi must be from 100 to 20,000, not {dpi:g}")


def _with_dark_ridges(image: Array, name: str, invert: bool | None) -> tuple[Array, Finger | None]:
    if not invert:
        finger = find_finger(image)
        if invert is False or not (finger and finger.white_ridges):
            return image, finger
        note(f"{name}: its ridges look white, so it is read inverted; --no-invert reads it as it is")
    inverted = 1 - image
    return inverted, find_finger(inverted)


def _check_resolution(period: float, name: str) -> None:
    finding = f"{name}: its ridges are {period:.1f} px apart, as at about 500 dpi or less, which is too coarse"
    remedy = "scan at 1000 dpi or more, or state such a resolution with --dpi"
    if period < TOO_COARSE:
        raise PorebenchError(f"{finding} to show pores; {remedy}")
    if period < COARSE:
        note(f"{finding} to show most pores; for results that can be trusted, {remedy}")


def load_model(
    method: str | None = None,
    model: PathLike | None = None,
    *,
    threshold: float | None = None,
    settings: Settings | None = None,
    results: Folders = DEFAULT_STORE,
    plugins: Iterable[PathLike] = (),
    device: str = "auto",
) -> Model:
    """A `method` that needs no training, a `model` (a model file or a stored run), or the shipped weights.

    A model file may also be given first, as in `load_model("scanner.model")`. The `device` "auto" is a GPU if there is
    one, except for the shipped weights and the built-in filters.
    """
    if method and model:
        raise PorebenchError("give a method or a model, not both")
    [loaded] = load_models(
        [os.fspath(method)] if method else [],
        [model] if model else [],
        threshold=threshold,
        settings=settings,
        results=results,
        plugins=plugins,
        device=device,
    ).values()
    return loaded


def load_models(
    methods: str | Sequence[str] = (),
    models: Sequence[PathLike] = (),
    *,
    threshold: float | None = None,
    settings: Settings | None = None,
    results: Folders = DEFAULT_STORE,
    plugins: Iterable[PathLike] = (),
    device: str = "auto",
) -> dict[str, Model]:
    """Several detectors by name, each as `load_model` gives it. A setting goes to those that have its parameter."""
    from ..learning.devices import choose_device

    registry = Registry(plugins)
    names = method_names(methods) if methods else [] if models else [SHIPPED]
    sources = [_named(name, registry) for name in names] + [_stored(model, registry, results) for model in models]
    if len({name_key(source.name) for source in sources}) < len(sources):
        raise PorebenchError(f"two of {', '.join(each.name for each in sources)} have one name; give each once")
    if threshold is not None and len(sources) > 1:
        raise PorebenchError("--threshold is for one detector, since each scores on its own scale; leave it out")
    assigned = assign_settings([source.method for source in sources], settings or {})
    chosen_device = cache(partial(choose_device, device))  # looking for a GPU takes seconds
    loaded = {}
    for source in sources:
        cls = source.method.cls
        on_cpu = device == "auto" and _is_fastest_on_a_cpu(cls, assigned[cls.name].own)
        loaded[source.name] = source.load(assigned[cls.name], "cpu" if on_cpu else chosen_device())
    return {name: each if threshold is None else replace(each, threshold=threshold) for name, each in loaded.items()}


def _is_fastest_on_a_cpu(cls: type[Detector], settings: Settings) -> bool:
    """The built-in filters and the shipped weights in 8 bits: they need no torch, and take several images at once."""
    if cls.name == SHIPPED_METHOD:
        return bool(settings.get("precision", "auto") == "auto")
    return is_built_in(cls) and cls.family() == "handcrafted"


class _Source(NamedTuple):
    """Where a model comes from."""

    name: str
    method: Method  # whose parameters can be set
    load: Callable[[Assigned, str], Model]  # with those settings, on a device


def _named(name: str, registry: Registry) -> _Source:
    if names_a_file(name):
        return _from_file(Path(name), registry)
    # `fastpore` itself would import torch, only to say that it must be trained.
    method = registry.get(SHIPPED_METHOD if name in (SHIPPED, DEFAULT_METHOD) else name)
    if method.needs_training():
        try:
            method = registry.get(f"{method.cls.name}-{SHIPPED}")
        except PorebenchError:
            raise PorebenchError(
                f"{name} must be trained first; do that with `porebench fit`, and give --model the file that it writes"
            ) from None

    def load(assigned: Assigned, device: str) -> Model:
        detector = method.create("", assigned.own, device, assigned.parent)
        return Model(detector, detector.default_threshold)

    return _Source(name, method, load)


def _stored(model: PathLike, registry: Registry, results: Folders) -> _Source:
    path = Path(model)
    if os.fspath(model) == SHIPPED and not path.is_file():
        return _named(SHIPPED, registry)
    is_run_file = path.suffix == ".zip" or zipfile.is_zipfile(path)
    if names_a_file(os.fspath(model)) and not is_run_file:
        return _from_file(path, registry)
    return _from_run(model, registry, results)


def _from_run(model: PathLike, registry: Registry, results: Folders) -> _Source:
    from ..scoring.criteria import ONE_TO_ONE
    from ..store.stores import find_run
    from .restoring import method_of, restored

    run = find_run(model, results)
    record, method = run.record, method_of(run, registry)

    def load(assigned: Assigned, device: str) -> Model:
        loaded = Model(restored(run, method, device, assigned), record.tests[0].points[ONE_TO_ONE].threshold)
        return _as_first_trained(loaded) if record.recipe == 1 and record.weights else loaded

    return _Source(f"{record.method}-{record.id[:8]}", method, load)


def _from_file(path: Path, registry: Registry) -> _Source:
    file = ModelFile.read(path)
    method = registry.method_of(file)

    def load(assigned: Assigned, device: str) -> Model:
        if method.version != file.card.stages[0].version:
            note(f"{method.cls.name} has changed since {path} was written; the model is used with today's code")
        classes = [stage.cls for stage in method.lineage()]
        detector = file.detector(classes, assigned.list_by_stage(len(classes)), device)
        return Model(detector, file.card.threshold, file.card.invert, licence=file.card.licence)

    return _Source(row_name(path), replace(method, cls=fitted_class(method.cls)), load)


def _as_first_trained(model: Model) -> Model:
    """Give weights from 0.1.0 images like those that they learned from.

    That release never inverted a data set. On real skin it also measured half the ridge period, and today's
    measure would have every image shrunk to match that.
    """
    period = getattr(model.detector, "period", 0.0)
    halved = isinstance(period, float) and 0 < period < COARSE
    return replace(model, invert=False, period=period if halved else None)
