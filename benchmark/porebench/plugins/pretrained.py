"""A detector that was fitted earlier, as a method that trains nothing."""

from functools import cached_property
from typing import Any

from ..core.pores import Array, Pores
from ..imaging.finger import Finger, find_finger, known_finger
from .detector import Detector


class Pretrained(Detector):
    """Finds what `inner` finds on the finger. A subclass sets `inner`, and its own parameters are passed on to it."""

    pretrained = True

    @cached_property
    def inner(self) -> Detector:
        """The detector that holds the weights. Override this to load it only when it is needed."""
        raise NotImplementedError(f"{type(self).__name__} must set self.inner")

    @classmethod
    def inner_class(cls) -> type[Detector]:
        """The class of `inner`. A model file that `fit` makes from this method holds one of its kind."""
        raise NotImplementedError

    @classmethod
    def licence(cls) -> str:
        """The terms that the weights, and any trained from them, are under."""
        return ""

    def unwrapped(self) -> Detector:
        self.inner.device = self.device
        self.inner.set({name: getattr(self, name) for name in self.parameters()})
        return self.inner

    def runner(self) -> Detector:
        """What does the detecting: `inner`, or a faster form of it."""
        return self.unwrapped()

    def detect(self, image: Array) -> Pores:
        finger = find_finger(image)
        with known_finger(image, finger):
            return on_finger(self.runner().detect(image), finger, image.shape)

    def describe(self) -> dict[str, Any]:
        return self.unwrapped().describe() | self.runner().describe()

    @classmethod
    def family(cls) -> str:
        return cls.inner_class().family()


def on_finger(found: Pores, finger: Finger | None, shape: tuple[int, ...]) -> Pores:
    """Those of an image's pores that lie on its finger, or all of them if none was found."""
    return found.select(finger.covers(found.xy, shape)) if finger else found


def fitted_class(cls: type[Detector]) -> type[Detector]:
    """The class whose parameters and state a model file of the method `cls` holds."""
    return cls.inner_class() if issubclass(cls, Pretrained) else cls
