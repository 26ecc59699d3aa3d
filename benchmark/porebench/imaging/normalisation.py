"""Making images from any sensor look alike, without labels."""

from dataclasses import dataclass

from ..core.pores import Array, Pores
from .ridges import local_contrast, lookup, moved, scaled

# Fingers differ this much on one sensor, and their pores do not grow with their ridges. Within this ratio
# of the wanted period, resampling would only distort the pores.
SAME_SENSOR = 1.27


def scale_for(period: float | None, wanted: float) -> float:
    """The factor that brings ridges of `period` to the `wanted` one."""
    if period is None or 1 / SAME_SENSOR <= wanted / period <= SAME_SENSOR:
        return 1.0
    return wanted / period


@dataclass(frozen=True, eq=False)
class View:
    """An image as a detector works on it, and the way back to the original."""

    pixels: Array
    shape: tuple[int, ...]  # the original's
    finger: Array | None = None

    def forward(self, xy: Array) -> Array:
        return moved(xy, self.shape, self.pixels.shape)

    def back(self, found: Pores) -> Pores:
        """Pores of the view as pores of the original, less any on blank platen."""
        if self.finger is not None:
            found = found.select(lookup(self.finger, found.xy, self.pixels.shape))
        if self.pixels.shape[:2] == self.shape:
            return found
        xy = moved(found.xy, self.pixels.shape, self.shape)
        return Pores(xy.clip(0, (self.shape[1] - 1, self.shape[0] - 1)), found.scores)


def normalised(image: Array, scale: float, period: float) -> View:
    """`image` resampled by `scale`, which gives it about `period`, and with even contrast."""
    pixels, finger = local_contrast(scaled(image, scale), period)
    return View(pixels, image.shape, finger)
