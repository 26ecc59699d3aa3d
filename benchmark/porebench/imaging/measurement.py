"""Each pore's diameter and whether it is open, for the points of any detector."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..core.pores import Array
from .ridges import evened, moved, scaled
from .runtime import session_of

WEIGHTS = Path(__file__).with_name("measurement.onnx")
PERIOD, SIDE = 22, 32  # a pore is seen with its ridges this far apart, in a square of this side
_AT_ONCE = 256


class Measures(NamedTuple):
    diameters: Array  # px, at half the pore's depth
    is_open: Array  # whether it leads into a valley


def patches(image: Array, xy: Array, period: float) -> Array:
    """What the network sees of each pore: (n, SIDE, SIDE)."""
    pixels = evened(scaled(image, PERIOD / period))
    cut = [cv2.getRectSubPix(pixels, (SIDE, SIDE), centre) for centre in moved(xy, image.shape, pixels.shape).tolist()]
    return np.array(cut, np.float32).reshape(-1, SIDE, SIDE)


def measure_pores(image: Array, xy: Array, period: float) -> Measures:
    """Measure the pores at `xy` in an image with dark ridges, `period` pixels apart."""
    network, seen = session_of(WEIGHTS), patches(image, xy, period)
    outputs = np.zeros((len(xy), 2))
    for first in range(0, len(xy), _AT_ONCE):
        outputs[first : first + _AT_ONCE] = network(seen[first : first + _AT_ONCE])[:, :, 0, 0]
    log_diameters, open_logits = outputs.T
    return Measures(np.exp(log_diameters) * period / PERIOD, open_logits > 0)
