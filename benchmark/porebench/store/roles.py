"""The part that a set of images plays in a run."""

from dataclasses import dataclass
from enum import StrEnum


class Purpose(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TARGET = "target"  # labelled images of another sensor
    UNLABELLED = "unlabelled"
    TEST = "test"


@dataclass(frozen=True)
class Role:
    purpose: Purpose
    test_set: str = ""  # a protocol can have several

    @classmethod
    def test(cls, name: str) -> Role:
        return cls(Purpose.TEST, name)

    @classmethod
    def parse(cls, stored: Role | str) -> Role:
        """From the text that a run's file holds."""
        if isinstance(stored, Role):
            return stored
        purpose, _, test_set = stored.partition(" ")
        return cls(Purpose(purpose), test_set)

    @property
    def is_test(self) -> bool:
        return self.purpose is Purpose.TEST

    def __str__(self) -> str:
        return f"{self.purpose} {self.test_set}" if self.is_test else str(self.purpose)


TRAIN, VALIDATION = Role(Purpose.TRAIN), Role(Purpose.VALIDATION)
TARGET, UNLABELLED = Role(Purpose.TARGET), Role(Purpose.UNLABELLED)


class ThresholdSource(StrEnum):
    """Where a test set's threshold came from."""

    VALIDATION = "validation"
    TARGET = "target"
    DEFAULT = "default"  # the method's own, for lack of images to pick one on
    NONE = "none"  # the method gives no scores

    @property
    def role(self) -> Role | None:
        """The images that it was picked on, if any."""
        return {ThresholdSource.VALIDATION: VALIDATION, ThresholdSource.TARGET: TARGET}.get(self)
