"""What a test image shows, in the little that sorting errors needs. It serves every run on that image."""

from dataclasses import dataclass

import numpy as np

from ..core.pores import Array
from ..data.items import Item, content
from ..imaging.finger import Finger, find_finger
from ..imaging.ridges import blur, enhance, lookup, scaled
from ..scoring.kinds import Appearance

FAINT = 0.5  # of the median contrast of the image's pores
_PORE, _SURROUND = 0.1, 0.2  # Gaussian sigmas in ridge widths: a pore's contrast is the difference of the two blurs


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: str  # a digest, as in `Content`
    shape: tuple[int, ...]
    finger: Finger | None
    valleys: Array  # True between the ridges; it spans the image at half its resolution
    faint: Array  # for each pore

    @classmethod
    def of(cls, item: Item, pores: Array, ridge_width: float) -> Scene:
        image = item.load().image
        spots = blur(image, _PORE * ridge_width) - blur(image, _SURROUND * ridge_width)
        contrast = lookup(spots, pores, image.shape)
        faint = contrast < FAINT * (np.median(contrast) if len(pores) else 0)
        valleys = enhance(scaled(image - image.mean(), 0.5), ridge_width) > 0  # at half size, a width is a period
        return cls(content(item).pixels, image.shape, find_finger(image), valleys, faint)

    def appearance(self, found: Array) -> Appearance:
        on_finger = self.finger.covers(found, self.shape) if self.finger else np.zeros(len(found), bool)
        return Appearance(self.faint, ~on_finger, lookup(self.valleys, found, self.shape))
