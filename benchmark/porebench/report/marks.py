"""Drawing pores on an image."""

import cv2
import numpy as np

from ..core.pores import Array
from ..data.images import to_bytes
from ..imaging.ridges import moved, scaled

_SHIFT = 4  # bits of sub-pixel position
_READABLE_PERIOD, _LONGEST_SIDE = 64, 2560  # px: an image is enlarged towards the first, within the second
_RING = 0.25  # the radius in ridge periods, which clears all but the largest pores
_COLOUR = (255, 64, 0)  # shows on black ridges and on white valleys


def marked(image: Array, xy: Array, period: float) -> Array:
    """The image in RGB, enlarged by a whole factor if it is small, with a thin ring around each point."""
    factor = max(1, min(round(_READABLE_PERIOD / period), _LONGEST_SIDE // max(image.shape)))
    canvas = np.repeat(to_bytes(scaled(image, factor))[..., None], 3, axis=2)
    radius = round(_RING * period * factor * 2**_SHIFT)
    for centre in np.round(moved(xy, image.shape, canvas.shape) * 2**_SHIFT).astype(int).tolist():
        cv2.circle(canvas, centre, radius, _COLOUR, 1, cv2.LINE_AA, _SHIFT)
    return canvas
