"""What a row of the results table holds. A field's name is its column in the DataFrame."""

from dataclasses import dataclass
from enum import StrEnum

from ..store.roles import ThresholdSource
from .groups import Block

_SOURCE_NAMES = {
    ThresholdSource.VALIDATION: "validation",
    ThresholdSource.TARGET: "target validation",
    ThresholdSource.DEFAULT: "method default",
    ThresholdSource.NONE: "none",
}


@dataclass(frozen=True)
class Variant:
    """Which detector a row is of."""

    method: str
    budget: str
    settings: str  # what differs from the published method, as typed after --set
    version: str | None = None
    grid_winner: bool | None = None
    outdated: bool | None = None
    release: str | None = None  # the release that made it, if this one would give other output
    error: str | None = None  # why its job failed
    tag: str | None = None  # what tells it from the method's other rows
    shown_as: str | None = None  # the user's name for it
    train_limit: int | None = None

    @property
    def label(self) -> str:
        return self.shown_as or ":".join(filter(None, (self.method, self.tag)))

    @property
    def status(self) -> str | None:
        """The mark of a row that this code and data would not give again."""
        return "OUTDATED" if self.outdated else self.release and f"release {self.release}"

    @property
    def preview(self) -> bool:
        return self.budget == "quick"


@dataclass(frozen=True)
class Basis:
    """The runs behind a row. A failed job has none."""

    runs: int = 0
    folds: int | None = None
    protocol_folds: int | None = None
    seeds: int | None = None
    complete: bool = False
    tuned: str | None = None
    training_images: int | None = None
    target_labels: bool | None = None
    target_validation: bool | None = None  # whether the epoch was selected on the target sensor's labels
    overlaps: bool | None = None  # whether the test set includes validation images
    reference: bool | None = None
    sensor: str | None = None  # the test set's


@dataclass(frozen=True)
class Effort:
    train_flops: float | None = None
    train_seconds: float | None = None
    seconds_per_megapixel: float | None = None
    parameters: int | None = None


@dataclass(frozen=True)
class ThresholdRule:
    threshold_from: ThresholdSource | None = None  # None where the protocol's choice is not used
    at_fdr: float | None = None  # set where the figures are read off the test curve instead
    unreachable: bool = False  # some run's curve never gets to `at_fdr`

    @property
    def has_threshold(self) -> bool:
        return self.at_fdr is not None or self.threshold_from not in (None, ThresholdSource.NONE)

    def text(self) -> str | None:
        if self.at_fdr is None:
            return None if self.threshold_from is None else _SOURCE_NAMES[self.threshold_from]
        reading = f"test curve at FDR {self.at_fdr:g}"
        return f"{reading}, unreachable: nearest point" if self.unreachable else reading


@dataclass(frozen=True)
class Figures:
    """In percent: the mean over folds and seeds, their standard deviation, and F's interval over fingers."""

    criterion: str
    tdr: float | None = None
    fdr: float | None = None
    f: float | None = None
    tdr_sd: float | None = None
    fdr_sd: float | None = None
    f_sd: float | None = None
    f_low: float | None = None
    f_high: float | None = None
    threshold: float | None = None
    true: int | None = None  # the counts are sums over the runs
    detections: int | None = None
    truth: int | None = None
    unavailable: bool = False  # it is a reference row, which cannot be scored by this criterion


class Untested(StrEnum):
    """Why a difference has no p."""

    TRAININGS = "too few trainings"
    IMPORTED = "imported"
    BUDGET = "other budget"
    COST = "other cost"
    FOLDS = "other folds"
    IMAGES = "one image"
    TEST_CURVE = "read off the test curve"
    REFERENCE = "criterion unavailable"


@dataclass(frozen=True)
class Standing:
    """A row against the best of its rivals."""

    best: bool = False
    behind_best: float | None = None
    p_value: float | None = None  # corrected for the number of rows
    untested: Untested | None = None


@dataclass(frozen=True)
class PaperFigure:
    """What a paper reports for the same method. Its columns start with `published_`."""

    tdr: float | None = None
    fdr: float | None = None
    f: float | None = None
    criterion: str | None = None
    split: str | None = None
    source: str | None = None


@dataclass(frozen=True)
class Credit:
    citation: str | None = None
    data_citation: str | None = None


@dataclass(frozen=True)
class Row:
    """One variant of a method on one test set, under one criterion."""

    block: Block
    variant: Variant
    figures: Figures
    basis: Basis = Basis()
    effort: Effort = Effort()
    rule: ThresholdRule = ThresholdRule()
    standing: Standing = Standing()
    published: PaperFigure = PaperFigure()
    credit: Credit = Credit()


@dataclass(frozen=True)
class GridRow:
    """One configuration of a grid search, under one criterion."""

    row: Row
    searched: dict[str, object]
    validation_f: float | None = None


@dataclass(frozen=True)
class Errors:
    """Counts under `one-to-one:4`, summed over a row's runs. A kind that cannot be told is None, and is in other."""

    truth: int | None = None
    detections: int | None = None
    true: int | None = None
    missed_touching: int | None = None
    missed_edge: int | None = None
    missed_faint: int | None = None
    missed_other: int | None = None
    false_twin: int | None = None
    false_near_miss: int | None = None
    false_valley: int | None = None
    false_off_finger: int | None = None
    false_other: int | None = None
    localisation_error: float | None = None  # px: a true detection's mean distance from its pore
    offset_x: float | None = None  # px: the mean of a true detection's position less its pore's
    offset_y: float | None = None


@dataclass(frozen=True)
class ErrorRow:
    """One variant of a method on one test set, with its kinds of error."""

    block: Block
    variant: Variant
    effort: Effort
    errors: Errors
    runs: int
    trained: bool = False


@dataclass(frozen=True)
class Verdict:
    """A less B, in points of F."""

    criterion: str
    folds: str  # those that both have, with commas between
    a_f: float | None = None
    b_f: float | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    untested: Untested | None = None
    costs_apart: bool = False


@dataclass(frozen=True)
class Contrast:
    """Two rows of one test set, under one criterion. Their columns start with `a_` and `b_`."""

    a: ErrorRow
    b: ErrorRow
    verdict: Verdict


@dataclass(frozen=True)
class PublishedRow:
    """A paper's figure, with no run beside it."""

    protocol: str
    test_set: str
    method: str
    settings: str
    published: PaperFigure
