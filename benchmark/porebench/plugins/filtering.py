"""The plugin that a handcrafted filter makes: ridge analysis before it, peak picking after it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from ..core.pores import Array, Pores
from ..imaging import peaks, ridges
from ..imaging.blocks import joined, kept_part
from ..imaging.finger import USUAL_PERIOD, find_finger
from ..imaging.normalisation import View
from ..imaging.tiles import Span, bands
from .detector import Detector, Settings
from .parameters import Size

_WIDEST_TOP = 32  # px: a flat maximum up to this size is one point even where two bands meet


class Ridges:
    """An image with even contrast, and what is known of its ridges. Each part is computed when first used."""

    def __init__(self, image: Array, longest_period: float = 40) -> None:
        """An image whose ridges are further apart than `longest_period` is shrunk, to bound the work."""
        finger = find_finger(image)
        period = finger.period if finger else USUAL_PERIOD
        self.period = min(period, longest_period)
        self.image, textured = ridges.local_contrast(ridges.scaled(image, self.period / period), self.period)
        if finger:
            textured &= ridges.resized(finger.cells.astype(np.float32), textured.shape) > 0.5
        self.view = View(self.image, image.shape, textured)

    @cached_property
    def pattern(self) -> Array:
        """Gabor-enhanced ridges: about -1 in the middle of a ridge, and 1 in the middle of a valley."""
        return ridges.enhance(self.image, self.period)

    @cached_property
    def orientation(self) -> Array:
        return ridges.orientation(self.image, self.period)

    def blurred(self, sigma: float) -> Array:
        """The image under a Gaussian of `sigma` ridge periods."""
        return ridges.blur(self.image, sigma * self.period)

    def window(self, side: float) -> int:
        """The odd number of pixels, at least 3, nearest to `side` ridge periods."""
        return max(3, int(side * self.period) // 2 * 2 + 1)

    def pattern_at(self, xy: Array) -> Array:
        """`pattern` under points of the original image."""
        return ridges.lookup(self.pattern, xy, self.view.shape)


class RidgeFilter(Detector):
    """A handcrafted detector whose lengths follow the ridge period. A subclass defines `find`."""

    longest_period = 40.0

    def find(self, ridges: Ridges) -> Pores:
        """The scored candidates, in the pixels of `ridges.image`.

        `ridges` holds the image with even contrast, its ridge period, orientation and Gabor-enhanced pattern.
        """
        raise NotImplementedError(f"{type(self).__name__} must define find(self, ridges)")

    def detect(self, image: Array) -> Pores:
        return next(self.detect_under(image, [{}]))

    def detect_under(self, image: Array, variants: Sequence[Settings]) -> Iterator[Pores]:
        analysed = Ridges(image, self.longest_period)
        for variant in variants:
            yield analysed.view.back(self.under(variant).find(analysed))


class BlobFilter(RidgeFilter):
    """A linear pore model, whose response counts for less in valleys. A subclass defines `respond`."""

    default_threshold = 0.85  # between the best for live scans, 1, and for soft images such as L3-SF's, 0.7
    tune: ClassVar[Mapping[str, Sequence[Any]]] = {
        "size": (0.04, 0.055, 0.075, 0.095, 0.12),
        "valley_penalty": (0.2, 0.35, 0.5, 0.7),
    }

    size: Size = 0.08  # the pore model's sigma
    valley_penalty: Annotated[float, Field(ge=0)] = 0.5

    def respond(self, ridges: Ridges) -> Array:
        """A map of the shape of `ridges.image`, in which a typical pore peaks at about 1. `ridges` is as in `find`."""
        raise NotImplementedError(f"{type(self).__name__} must define respond(self, ridges)")

    def find(self, ridges: Ridges) -> Pores:
        pattern = ridges.pattern  # first, since making it takes the most memory
        response, window, found = self.respond(ridges), ridges.window(0.18), []
        for band in bands(response.shape, window + _WIDEST_TOP):
            pore_map = response[band.seen] - self.valley_penalty * pattern[band.seen]
            maxima = peaks.local_maxima(pore_map, window, floor=0.3)
            found.append(kept_part(maxima, band, Span.whole(response.shape[1])))
        return joined(found)
