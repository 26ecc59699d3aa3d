"""The plugin contract."""

import copy
import re
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..core.budgets import Budget
from ..core.errors import PorebenchError, unknown
from ..core.pores import Array, Pores, Sample, inside

Settings = Mapping[str, Any]
GROUPS = ("all", "handcrafted", "learned", "everything")


@dataclass(frozen=True)
class Training:
    """What `Detector.fit` is given. No test image or label is ever in it."""

    train: Sequence[Sample]
    validation: Sequence[Sample] = ()
    unlabelled: Sequence[Array] = ()  # images of the target sensor
    target: Sequence[Sample] = ()  # labelled ones, for a method that declares `uses_target_labels`
    budget: Budget = "quick"
    seed: int = 0
    device: str = "cpu"
    # F on `validation` by the protocol's primary criterion, at its best threshold, of one result per image.
    score: Callable[[Sequence[Pores]], float] | None = None
    # A folder that outlives an interrupted fit, and is removed after a finished one.
    checkpoints: Path | None = None
    # As `score`, on the validation images with the given indices only.
    score_subset: Callable[[Sequence[Pores], Sequence[int]], float] | None = None


class Detector:
    """A pore detector. Annotated attributes with a default are its parameters."""

    name: ClassVar[str] = ""
    in_all: ClassVar[bool] = True
    citation: ClassVar[str] = ""
    assumed: ClassVar[tuple[str, ...]] = ()  # what the sources leave open, and what was chosen
    tune: ClassVar[Mapping[str, Sequence[Any]]] = {}  # parameters that the harness picks on validation
    grid: ClassVar[Sequence[Mapping[str, Sequence[Any]]]] = ()  # what `porebench grid` searches by default
    budgets: ClassVar[Mapping[str, Settings]] = {}  # defaults that differ under a budget
    postprocessing: ClassVar[Sequence[str]] = ()  # parameters that `fit` does not depend on
    parent: ClassVar[str | None] = None  # a method that is fitted first, and handed over as `source`
    needs_training: ClassVar[bool] = True  # False if the method has `fit` but also works without it
    pretrained: ClassVar[bool] = False  # trained elsewhere, so that its rows have the budget `pretrained`
    uses_unlabelled: ClassVar[bool] = True
    uses_target_labels: ClassVar[bool] = False
    # Budgets under which `Training.validation` is the target sensor's labelled images, if the protocol has any.
    target_validation_budgets: ClassVar[Sequence[str]] = ()
    assets: ClassVar[Sequence[Path]] = ()  # files other than source code that the results depend on
    written_paths: ClassVar[Sequence[str]] = ()  # parameters that name where it writes, such as a log

    default_threshold = 0.5  # used where a protocol has no validation images
    device = "cpu"
    source: Detector

    def __init__(self, **settings: Any) -> None:
        self.set(settings)

    def detect(self, image: Array) -> Pores:
        """Find the pores of an image.

        `image` is (rows, columns) float32 in [0, 1], with dark ridges, and must be left unchanged. Return weak
        candidates too, with their scores: the harness picks the threshold.
        """
        raise NotImplementedError(f"{type(self).__name__} must define detect(self, image)")

    def fit(self, training: Training) -> None:
        """Learn, and keep the result in attributes. A method that does not learn leaves this out.

        `training` holds the labelled samples, the unlabelled images, the budget, the seed and the device.
        """

    def state(self) -> dict[str, Array]:
        """What `fit` learned. By default, every attribute that it set; each must be numeric."""
        given = {*self.parameters(), "device", "source"}
        state = {}
        for name, value in vars(self).items():
            if name in given:
                continue
            if not isinstance(value, np.ndarray | np.number | int | float) or (
                np.asarray(value).dtype.kind not in "biuf"
            ):
                raise PorebenchError(
                    f"{self.name} cannot store its attribute {name!r}, which is neither a number nor an "
                    "array; define state() and load_state()"
                )
            state[name] = np.asarray(value)
        return state

    def load_state(self, state: Mapping[str, Array]) -> None:
        """Take the place of `fit` on a new detector. `state` is what `state()` returned."""
        for name, value in state.items():
            setattr(self, name, value if value.ndim else value.item())

    def candidates(self) -> Mapping[str, Sequence[Any]]:
        """The part of `tune` that matters under the present parameters."""
        return self.tune

    def detect_under(self, image: Array, variants: Sequence[Settings]) -> Iterator[Pores]:
        """`detect` once for each of the settings that tuning tries. Override it to share work between them.

        `image` is as in `detect`. Each of `variants` gives a value to the parameters in `tune`.
        """
        for variant in variants:
            yield self.under(variant).detect(image)

    def under(self, settings: Settings) -> Self:
        """This detector with some parameters changed. It shares what has been learned, and leaves this one as it is."""
        if not settings:
            return self
        variant = copy.copy(self)
        variant.set(settings)
        return variant

    def describe(self) -> dict[str, Any]:
        """Facts about the fitted detector to store with a run, such as its number of `parameters`."""
        return {}

    @classmethod
    def seen_images(cls) -> frozenset[str]:
        """Digests of the images that a ready-made model was trained or tuned on. It is not tested on them."""
        return frozenset()

    @classmethod
    def learns(cls) -> bool:
        return cls.fit is not Detector.fit

    @classmethod
    def family(cls) -> str:
        return "learned" if cls.learns() else "handcrafted"

    @classmethod
    def parameters(cls, budget: str = "") -> dict[str, Any]:
        """Each parameter's default, under `budget` if one is given."""
        return {name: getattr(cls, name) for name in _types(cls)} | dict(cls.budgets.get(budget, {}))

    @classmethod
    def is_choice(cls, name: str) -> bool:
        """Whether a parameter takes one of a few fixed words."""
        return typing.get_origin(_types(cls).get(name)) is Literal

    @classmethod
    def checked(cls, settings: Settings) -> dict[str, Any]:
        """`settings` as values of the parameters' types. Text from the command line is converted."""
        types = _types(cls)
        values = {}
        for name, value in settings.items():
            if name not in types:
                raise unknown(f"parameter of {cls.name}:", name, types)
            try:
                values[name] = _convert(types[name], value)
            except ValidationError as error:
                reason = error.errors()[0]["msg"]
                raise PorebenchError(f"{cls.name}: cannot set {name}={value}: {reason}") from None
        return values

    def set(self, settings: Settings) -> None:
        vars(self).update(self.checked(settings))


def combinations(choices: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every setting that takes one value of each parameter. Without parameters, it is one empty setting."""
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def detections_under(detector: Detector, image: Array, variants: Sequence[Settings]) -> Iterator[Pores]:
    """What `detect` finds under each variant. An inherited `detect_under` would pass over a subclass's own `detect`."""
    nearest = next(cls for cls in type(detector).__mro__ if {"detect", "detect_under"} & vars(cls).keys())
    if "detect_under" in vars(nearest):
        return detector.detect_under(image, variants)
    return Detector.detect_under(detector, image, variants)


_TYPES: WeakKeyDictionary[type, dict[str, Any]] = WeakKeyDictionary()


def _types(cls: type[Detector]) -> dict[str, Any]:
    if cls in _TYPES:
        return _TYPES[cls]
    _TYPES[cls] = {
        name: hint
        for name, hint in typing.get_type_hints(cls, include_extras=True).items()
        if not name.startswith("_")
        and name != "default_threshold"
        and hasattr(cls, name)
        and ClassVar not in (hint, typing.get_origin(hint))
    }
    return _TYPES[cls]


@cache
def _adapter(hint: Any) -> TypeAdapter[Any]:
    return TypeAdapter(hint, config=ConfigDict(allow_inf_nan=False))


def _convert(hint: Any, value: Any) -> Any:
    try:
        return _adapter(hint).validate_python(value)
    except ValidationError:
        if not isinstance(value, str) or not re.fullmatch(r"\[.*\]|[Nn]one|-?\d+", value):
            raise
        return _adapter(hint).validate_json("null" if value.lower() == "none" else value)


def verified(found: object, image: Array) -> Pores:
    """What a detector returned for `image`, if it keeps to the contract."""
    if not isinstance(found, Pores):
        raise PorebenchError(f"detect() must return Pores, not {type(found).__name__}")
    if not (within := inside(found.xy, image.shape)).all():
        x, y = found.xy[~within][0]
        raise PorebenchError(
            f"detect() returned ({x:g}, {y:g}), outside the {image.shape[1]} x {image.shape[0]} image; "
            "a point is (x, y) = (column, row)"
        )
    if len(found) > image.size:
        raise PorebenchError(f"detect() returned {len(found)} points for {image.size} pixels")
    return found


def check_name(name: str) -> None:
    if not re.fullmatch(r"[^\W_][\w+-]{0,59}", name) or name in GROUPS:
        raise PorebenchError(
            f"{name!r} cannot name a method; use up to 60 letters, digits, '-', '_' or '+', "
            f"and none of {', '.join(GROUPS)}"
        )


def method_names(given: str | Sequence[str]) -> list[str]:
    """The names in a list, in text with commas, or in a list of such texts."""
    return [name.strip() for name in (given if isinstance(given, str) else ",".join(given)).split(",")]


REGISTERED: list[type[Detector]] = []


def register[D: type[Detector]](name: str, *, in_all: bool = True) -> Callable[[D], D]:
    """Make a `Detector` available as `name`. `in_all=False` keeps it out of `--method all`."""
    check_name(name)

    def add(cls: D) -> D:
        if not issubclass(cls, Detector):
            raise PorebenchError(f"{name} must be a subclass of porebench.Detector")
        for reserved in {*vars(Detector), "source"} & {*_types(cls)}:
            raise PorebenchError(f"{name} cannot have a parameter named {reserved!r}; rename it")
        cls.name, cls.in_all = name, in_all
        REGISTERED.append(cls)
        return cls

    return add
