"""A model file: a fitted detector and its threshold, in one safetensors file that needs no store."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from ..core.errors import PorebenchError, one_line
from ..core.files import slug
from ..core.pores import Array
from ..core.tensorfile import Damaged, load_arrays, save_arrays
from .detector import Detector, Settings
from .lineage import State, get_lineage_states, iter_lineage, load_lineage
from .pretrained import Pretrained, fitted_class

FORMAT = 1
_NOTE = "porebench-model"  # the entry of the file's metadata that holds its `Card`
_MOST_HEADER_BYTES = 100_000_000  # safetensors' own limit


class Stage(BaseModel):
    """The method, or one of its parents."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: str
    version: str  # a digest of the method's own files
    parameters: dict[str, Any]  # all of them, so that a later change of a default does not reach the model


class Card(BaseModel):
    """What a model file says about itself."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    stages: tuple[Stage, ...] = Field(min_length=1)  # the method, and then each parent
    threshold: float | None  # None where the method gives no scores
    invert: bool | None = None  # the polarity of its images, if their ridges are misjudged
    seen: tuple[str, ...] = ()  # digests of the images that it was trained or tuned on
    licence: str = ""
    written_by: str = ""

    @property
    def method(self) -> str:
        return self.stages[0].method


@dataclass(frozen=True)
class ModelFile:
    path: Path
    card: Card
    arrays: Mapping[str, Array]  # each stage's state, under `STAGE/NAME`

    @classmethod
    def read(cls, path: Path) -> ModelFile:
        if not path.is_file():
            raise PorebenchError(f"there is no model file at {path}; check the path")
        if not is_model_file(path):
            raise PorebenchError(f"{path} is not a model file; `porebench fit` writes one")
        try:
            arrays, notes = load_arrays(path)
            if json.loads(notes[_NOTE])["format"] != FORMAT:
                raise PorebenchError(f"{path} was written by a newer porebench; upgrade to use it")
            return cls(path, Card.model_validate_json(notes[_NOTE]), arrays)
        except Damaged, ValidationError, json.JSONDecodeError, KeyError, TypeError:
            raise Damaged(f"{path} is damaged; copy it again, or repeat its `porebench fit`") from None

    def detector(
        self, classes: Sequence[type[Detector]], changes: Sequence[Settings] = (), device: str = "cpu"
    ) -> Detector:
        """The detector as it was fitted. `classes` has each stage's method, and `changes` its new parameters."""
        settings: list[Settings] = []
        states: list[State | None] = []
        for index, stage in enumerate(self.card.stages):
            prefix = f"{index}/"
            settings.append({**stage.parameters, **(changes[index] if changes else {})})
            states.append({k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)} or None)
        try:
            return load_lineage(list(map(fitted_class, classes)), settings, states, device)
        except (PorebenchError, RuntimeError, KeyError) as error:
            raise PorebenchError(
                f"{self.path} does not fit {self.card.method} with these parameters and today's code; leave out any "
                f"--set of its size, or fit it again ({one_line(error)[:120]})"
            ) from None

    def as_method(self, classes: Callable[[], Sequence[type[Detector]]]) -> type[Pretrained]:
        """A method that is named as the file is, and gives a `pretrained` row. `classes` is as in `detector`."""
        file = self

        class FromFile(Pretrained):
            """A model file."""

            name, in_all, assets = row_name(file.path), False, (file.path,)

            def __init__(self, **settings: Any) -> None:
                super().__init__(**settings)
                self.inner = file.detector(classes())
                if file.card.threshold is not None:
                    self.default_threshold = file.card.threshold

            @classmethod
            def inner_class(cls) -> type[Detector]:
                return fitted_class(classes()[0])

            @classmethod
            def seen_images(cls) -> frozenset[str]:
                return frozenset(file.card.seen)

        return FromFile


def names_a_file(name: str) -> bool:
    """Whether text that could name a method or a run is a path. Their names have neither a dot nor a folder."""
    path = Path(name)
    return bool(path.suffix) or len(path.parts) > 1 or is_model_file(path)


def row_name(path: Path) -> str:
    """The file's name, with a suffix in any case, so that it is never a method's."""
    return f"{slug(path.stem)}.{slug(path.suffix or 'model')}"


def is_model_file(path: Path) -> bool:
    """Judged by its header alone, so that a damaged one is still told from a file of another kind."""
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            return length <= _MOST_HEADER_BYTES and f'"{_NOTE}"'.encode() in file.read(length)
    except OSError, ValueError:
        return False


def stages_of(detector: Detector, versions: Sequence[str]) -> tuple[Stage, ...]:
    """`versions` has the method's, and then each parent's."""
    stages = []
    for member, version in zip(iter_lineage(detector), versions, strict=True):
        try:
            parameters = to_jsonable_python({name: getattr(member, name) for name in member.parameters()})
        except PydanticSerializationError as error:
            raise PorebenchError(f"a parameter of {member.name} cannot be stored as JSON: {error}") from None
        stages.append(Stage(method=member.name, version=version, parameters=parameters))
    return tuple(stages)


def write_model(path: Path, card: Card, detector: Detector) -> None:
    states = get_lineage_states(detector)
    arrays = {f"{index}/{name}": array for index, state in enumerate(states) for name, array in (state or {}).items()}
    save_arrays(path, arrays, {_NOTE: card.model_dump_json()})
