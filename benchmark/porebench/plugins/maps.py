"""The half of a network plugin that detects: from an image to its view, its pore map and its points."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ..core.errors import PorebenchError
from ..core.pores import Array, Pores
from ..imaging.blocks import in_blocks
from ..imaging.finger import ridge_period
from ..imaging.normalisation import View, normalised, scale_for
from ..imaging.readouts import Readout, ReadoutKind
from .detector import Detector, Settings
from .parameters import Odd, Share


class MapDetector(Detector):
    """A detector that makes a pore map and reads points from it. A subclass defines `respond`."""

    postprocessing: ClassVar[Sequence[str]] = ("readout", "window", "box", "iou", "level", "floor", "tile")
    tune: ClassVar[Mapping[str, Sequence[Any]]] = {"iou": (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)}

    readout: ReadoutKind = "maxima"
    window: Odd = 5  # for local maxima
    box: Odd | None = None  # for NMS; see `box_side`
    iou: Share = 0.0  # for NMS
    level: Share = 0.5  # for connected components
    floor: Share = 0.05  # weaker candidates are dropped
    tile: Annotated[int, Field(ge=16)] | None = None  # predict on separate tiles of this side
    normalise: bool = False  # resample to the ridge period trained on, and even out the contrast

    period = 0.0  # of the training images, when normalising

    def respond(self, pixels: Array) -> Array:
        """The pore map, (rows, columns), of a view's `pixels`."""
        raise NotImplementedError

    def view(self, image: Array, scale: float = 1) -> View:
        """The network's input. Override this to add channels.

        `image` is as in `detect`, or a block of it. `scale` is the factor to resample it by: 1 unless `normalise`.
        """
        if self.normalise:
            return normalised(image, scale, self.period)
        return View((image - 0.5) * 4, image.shape)

    def scale_of(self, period: float | None) -> float:
        """The factor by which `normalise` resamples an image whose ridges are `period` px apart, or not found."""
        return scale_for(period, self.period)

    def box_side(self) -> int:
        """The side of the NMS boxes, in pixels."""
        return self.box or 7

    def read_out(self, pore_map: Array) -> Pores:
        """The scored candidates in a `pore_map`, by this detector's parameters."""
        return self.readout_rule(self.floor)(pore_map)

    def readout_rule(self, floor: float) -> Readout:
        return Readout(self.readout, floor, self.window, self.box_side(), self.iou, self.level)

    def candidates(self) -> Mapping[str, Sequence[Any]]:
        return {name: values for name, values in self.tune.items() if name != "iou" or self.readout == "nms"}

    def detect(self, image: Array) -> Pores:
        return next(self.detect_under(image, [{}]))

    def detect_under(self, image: Array, variants: Sequence[Settings]) -> Iterator[Pores]:
        readouts = [self.under(variant).read_out for variant in variants]

        def detect(block: Array, scale: float) -> list[Pores]:
            view = self.view(block, scale)
            pore_map = self._checked_map(view)
            return [view.back(readout(pore_map)) for readout in readouts]

        yield from in_blocks(image, self._scale(image), detect) if self.normalise else detect(image, 1)

    def whole_view(self, image: Array) -> View:
        return self.view(image, self._scale(image))

    def pore_map(self, image: Array) -> Array:
        """The network's output for an image, at the resolution that the network saw."""
        return self._checked_map(self.whole_view(image))

    def _scale(self, image: Array) -> float:
        return self.scale_of(ridge_period(image)) if self.normalise else 1

    def _checked_map(self, view: View) -> Array:
        pore_map = self.respond(view.pixels)
        if np.isnan(pore_map.max()):
            raise PorebenchError(f"the network of {self.name} gives NaN")
        return pore_map
