"""Protocols: which images train, validate and test, and how detections are scored."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

import porebench_protocols

from ..core.errors import PorebenchError, unknown
from ..core.files import PathLike, digest
from ..data.catalogue import data_name
from ..data.sensors import Sensor
from ..scoring.criteria import STANDARD, parsed
from ..scoring.curves import Averaging, Yardstick
from ..store.records import Published, Strict, protocol_key

if TYPE_CHECKING:
    import pandas as pd

DataName = Annotated[str, AfterValidator(data_name)]


class Selection(Strict):
    """Some images of a data set: a subset's, in order, after `skip`, and then the `first` or `last` few."""

    data: DataName
    subset: str | tuple[str, ...] = ()
    annotated: bool = True  # False takes the images of fingers that have no annotated image
    of: PositiveInt | None = None  # how many images there must be to choose from
    order: Literal["numeric", "lexicographic"] = "numeric"
    skip: NonNegativeInt = 0
    first: PositiveInt | None = None
    last: PositiveInt | None = None
    sensor: str | None = None


class TestSet(Selection):
    __test__ = False

    threshold_from: Literal["validation", "target"] = "validation"
    overlaps: Literal["validation", "target"] | None = None
    published_fdr: float | None = None
    published_fdr_of: dict[str, float] = {}  # by method, where its figure was read at another


class Folds(Strict):
    """Fold k tests on part k, validates on the part before it, and trains on the rest."""

    data: DataName | None = None  # without one, --data names it
    subsets: tuple[str, ...] = ()
    of: PositiveInt | None = None  # images in each subset
    count: int = Field(default=5, ge=3)  # where there are no subsets


class Protocol(Strict):
    name: str = Field(min_length=1, max_length=100)
    aliases: tuple[str, ...] = ()
    summary: str = ""
    source: str = ""
    assumptions: tuple[str, ...] = ()
    criteria: tuple[str, ...] = STANDARD  # the first is primary
    border: NonNegativeInt = 8
    averaging: Averaging = "pooled"
    sensors: dict[str, Sensor] = {}
    folds: Folds | None = None
    train: Selection | None = None
    validation: Selection | None = None
    target: Selection | None = None  # labelled images of another sensor, which make this cross-sensor
    unlabelled: Selection | None = None
    test: dict[str, TestSet] = {}
    published: tuple[Published, ...] = ()

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if bool(self.folds) == bool(self.test) or (self.folds and list(self.selections())):
            raise ValueError("give either [folds] alone, or one or more [test.NAME] tables")
        if self.folds and 0 < len(self.folds.subsets) < 3:
            raise ValueError("folds.subsets needs at least three")
        for selection in self.selections():
            if selection.first and selection.last:
                raise ValueError("give `first` or `last`, not both")
            if selection.sensor and selection.sensor not in self.sensors:
                raise unknown("sensor", selection.sensor, self.sensors)
            if not selection.annotated and selection is not self.unlabelled:
                raise ValueError("only [unlabelled] can have `annotated = false`")
        for name, test in self.test.items():
            if test.threshold_from == "target" and not self.target:
                raise ValueError(f"test.{name} takes its threshold from a [target] table, and there is none")
        for figure in self.published:
            if figure.test_set not in (self.test or ["test"]):
                raise unknown("test set", figure.test_set, self.test or ["test"])
        self.yardsticks()
        return self

    def selections(self) -> Iterator[Selection]:
        yield from filter(None, (self.train, self.validation, self.target, self.unlabelled, *self.test.values()))

    def yardsticks(self) -> list[Yardstick]:
        """One for each criterion, the primary first. The two standard ones are always among them."""
        criteria = parsed((*self.criteria, *STANDARD))
        return [Yardstick(criterion, self.border, self.averaging) for criterion in criteria]

    def trainable(self) -> bool:
        return bool(self.train or self.folds)

    def definition(self) -> str:
        """A digest of all that bears on the numbers."""
        prose = {"aliases", "summary", "source", "assumptions", "published"}
        return digest(self.model_dump(mode="json", exclude=prose, exclude_defaults=True), list(self.test))


def read_protocol(path: Path) -> Protocol:
    try:
        return Protocol.model_validate({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise PorebenchError(f"cannot read the protocol {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise PorebenchError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, PorebenchError) as error:
        raise PorebenchError(f"{path}: {error}") from None
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the misspelling is the more useful of the two.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        *table, key = [str(part) for part in fault["loc"]] or [""]
        if fault["type"] == "extra_forbidden":
            tables: dict[str, Any] = {"": Protocol, "test": TestSet, "folds": Folds, "sensors": Sensor}
            fields = (tables | {"published": Published}).get(table[0] if table else "", Selection).model_fields
            raise PorebenchError(f"{path}: {'.'.join(table) or 'top level'}: {unknown('key', key, fields)}") from None
        place = ".".join([*table, key])
        raise PorebenchError(f"{path}: {place}{': ' * bool(place)}{fault['msg']}") from None


def built_in() -> dict[Path, Protocol]:
    return {path: read_protocol(path) for path in sorted(Path(porebench_protocols.__path__[0]).glob("*.toml"))}


def find_protocol(name: PathLike) -> tuple[Protocol, Path]:
    """A built-in protocol by its name or an alias, or a user's by the path of its TOML file."""
    path = Path(name)
    if path.suffix.lower() == ".toml":
        return read_protocol(path), path.resolve()
    protocols = built_in()
    for file, protocol in protocols.items():
        if protocol_key(str(name)) in map(protocol_key, (protocol.name, *protocol.aliases)):
            return protocol, file
    raise unknown("protocol", str(name), (protocol.name for protocol in protocols.values()))


def list_protocols() -> pd.DataFrame:
    """The built-in protocols."""
    import pandas as pd

    return pd.DataFrame(
        {"name": p.name, "test_sets": ", ".join(p.test) or "one per fold", "summary": p.summary}
        for p in sorted(built_in().values(), key=lambda p: (not p.aliases, p.aliases, p.name))
    )
