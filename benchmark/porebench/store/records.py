"""What a stored run says about itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from ..scoring.curves import Averaging
from .roles import Role, ThresholdSource

FORMAT = 1
StoredRole = Annotated[Role, PlainValidator(Role.parse), PlainSerializer(str)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Published(Strict):
    """A figure from a paper."""

    method: str
    test_set: str = "test"
    f: float
    tdr: float | None = None
    fdr: float | None = None
    criterion: str = "bidirectional"
    split: str = ""  # where it differs from the protocol's
    source: str = ""
    settings: dict[str, Any] = {}  # it stands beside runs with these parameters only


class Point(Strict):
    """A test set's operating point under one criterion."""

    threshold: float | None  # None where the method gives no scores
    counts: list[tuple[int, int, int, int]]  # per image: true, found, detections, truth


class Tested(Strict):
    name: str
    images: str  # a digest of their content and order
    fingers: tuple[int, ...] | None = None  # each image's finger index; None in reference runs frozen by 0.2.0
    sensor: str | None = None  # the simulated sensor's name, or else the data set's
    threshold_from: ThresholdSource
    overlaps: str | None
    published_fdr: float | None
    published: Published | None
    points: dict[str, Point]  # by criterion


class Origin(Strict):
    """The protocol, data and files that a run was last asked for with. None of it changes the run's numbers."""

    protocol: str
    aliases: tuple[str, ...]
    definition: str  # a digest of the protocol
    data: str
    content: str  # a digest of every fold's images, annotations and split
    synthetic: bool
    folds: int
    sources: str  # a digest of the list of files


class Cost(Strict):
    train_seconds: float | None = None
    train_flops: float | None = None  # the counted arithmetic of all training steps, its parent's too
    seconds_per_megapixel: float | None = None
    parameters: int | None = None
    device: str | None = None
    precision: str | None = None
    threads: int | None = None


class Reading(Strict):
    """What a run read from an image, an annotation or a protocol. Other bytes can hold the very same."""

    digest: str
    item: str | None = None  # as JSON; None for the protocol


class Record(Strict):
    format: Literal[1] = 1
    id: str
    origin: Origin
    fold: int
    seed: int
    training_seed: int | None = None  # derived from `seed` and `fold`; None in 0.2.0, where it was `seed`
    method: str
    version: str  # of the method's files, the harness's files that shape its output, and the recipe
    recipe: int = 1  # the harness's `OUTPUT_VERSION` at the time
    components: dict[str, str] | None = None  # the version of each that it depends on; None up to 0.2.0
    inputs: str = ""  # a digest of the files that its parameters name, and of the code that makes its images
    budget: str
    settings: dict[str, Any]  # what the user set
    changed: dict[str, Any]  # what differs from the published method, through the user or the budget
    tuned: dict[str, Any]  # what was picked on validation
    searched: dict[str, Any] | None  # this run's place in a grid
    weights: str | None
    parent_weights: tuple[str | None, ...] = ()  # the key of each parent's weights; 0.2.0 did not record them
    training_images: int
    train_limit: int | None = None  # set where it was given only so many of the protocol's training images
    target_labels: bool
    target_validation: bool = False  # whether the checkpoint was selected on the target sensor's labels
    border: int
    averaging: Averaging
    validation_f: float | None  # by the primary criterion
    default_threshold: float | None
    sets: tuple[StoredRole, ...]  # the roles whose detections are stored
    tests: tuple[Tested, ...]
    cost: Cost
    versions: dict[str, str]
    created: str
    citation: str = ""
    frozen: bool = False  # a reference run: no detections, no weights, and never outdated

    def imported(self) -> bool:
        """Whether another program made the detections. A method's run always has a device."""
        return self.cost.device is None


@dataclass(frozen=True)
class FailedJob:
    """What a table shows in place of a run that could not be made. It is never stored."""

    origin: Origin
    method: str
    budget: str
    settings: dict[str, Any]
    test_sets: Sequence[str]
    criteria: Sequence[str]
    error: str


def index_fingers(finger_names: Iterable[str | None]) -> tuple[int, ...]:
    """Number the images' fingers from 0, in order of appearance. An image whose finger is None is its own finger."""
    indices: dict[str | int, int] = {}
    keys = (image_index if name is None else name for image_index, name in enumerate(finger_names))
    return tuple(indices.setdefault(key, len(indices)) for key in keys)


def protocol_key(name: str) -> str:
    """A protocol's name without letter case or punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def as_text(settings: dict[str, Any]) -> str:
    """Settings as they are typed after --set."""
    words = {key: str(v).lower() if isinstance(v, bool) else v for key, v in settings.items()}
    return " ".join(
        f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}" for key, value in words.items()
    )
