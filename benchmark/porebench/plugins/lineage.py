"""A lineage is a method followed by each of its parents. These functions read and restore the state of all stages."""

from collections.abc import Iterator, Mapping, Sequence

from ..core.pores import Array
from .detector import Detector, Settings

State = Mapping[str, Array]


def iter_lineage(detector: Detector) -> Iterator[Detector]:
    yield detector
    if detector.parent:
        yield from iter_lineage(detector.source)


def get_lineage_states(detector: Detector) -> list[State | None]:
    """The state of each stage. It is None for a stage that neither learns nor overrides `state`."""
    return [
        stage.state() if stage.learns() or type(stage).state is not Detector.state else None
        for stage in iter_lineage(detector)
    ]


def load_lineage(
    classes: Sequence[type[Detector]], settings: Sequence[Settings], states: Sequence[State | None], device: str
) -> Detector:
    """Build a fitted detector from each stage's class, settings and state. A state of None is not loaded."""
    detector = classes[0](**settings[0])
    detector.device = device
    if len(classes) > 1:
        detector.source = load_lineage(classes[1:], settings[1:], states[1:], device)
    if states[0] is not None:
        detector.load_state(states[0])
    return detector
