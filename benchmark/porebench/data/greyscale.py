"""Pixels of any depth and colour as greys in [0, 1]."""

import numpy as np

from ..core.errors import PorebenchError
from ..core.pores import Array

_FULL_SCALES = tuple(2**bits - 1 for bits in (1, 8, 10, 12, 14, 16, 32))
_OVERSHOOT = 0.25  # resampling leaves floating-point images a little outside their range
_STRAY_SHARE = 0.001  # at most this share of the pixels is dead, and as many hot
# Data that spans a third of its scale is left alone. Data that spans a sixteenth or less is stretched to all of it.
_AMPLE_SPAN, _PEDESTAL_SPAN = 1 / 3, 1 / 16


def to_grey(pixels: Array, name: str, *, white_is_zero: bool = False) -> Array:
    """(rows, columns, 1 to 4 channels) as 2-D float32. What is transparent shows the white platen."""
    if pixels.dtype.kind in "if":
        _check_range(pixels, name)
    colours = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    alpha = pixels[..., -1] if pixels.shape[2] in (2, 4) else None
    if pixels.dtype == np.uint8:
        black, white = 0.0, 255.0
    else:
        black, white = _levels(colours if alpha is None or not alpha.any() else colours[alpha > 0])
    if colours.shape[2] == 3:
        # Whole-number luma weights give a grey image exactly the same values in colour as in grey.
        exact = np.int32 if colours.dtype.itemsize <= 2 and colours.dtype.kind != "f" else np.float64
        weighted = sum(colours[..., i].astype(exact) * weight for i, weight in enumerate((77, 150, 29)))
        luma: Array = np.asarray(weighted) / 256
    else:
        luma = colours[..., 0]
    grey = np.asarray(luma - black if black else luma).astype(np.float32)
    grey /= np.float32(white - black)
    np.clip(grey, 0, 1, out=grey)
    if white_is_zero:
        grey = 1 - grey
    if alpha is not None:
        opaque = 255 if alpha.dtype == np.uint8 else _full_scale(float(alpha.max()))
        opacity = (alpha.astype(np.float32) / np.float32(opaque)).clip(0, 1)
        grey = grey * opacity + (1 - opacity)
    return np.ascontiguousarray(grey)


def _check_range(pixels: Array, name: str) -> None:
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite([low, high]).all():
        raise PorebenchError(f"{name} has NaN or infinite pixels; replace them")
    if low < -_OVERSHOOT:
        raise PorebenchError(f"{name} has negative pixels (down to {low:g}); scale it to [0, 1]")
    if high > _FULL_SCALES[-1]:
        raise PorebenchError(f"{name} has pixels up to {high:g}; scale it to [0, 1]")


def _levels(values: Array) -> tuple[float, float]:
    """The values that stand for black and white.

    Sensors fill only some of a file's bits, so the levels must come from the data. They change continuously
    with it: like images get like greys, whichever side of a power of two their brightest pixels fall.
    """
    if values.max() <= 1 + _OVERSHOOT:
        return 0, 1
    low, high = _range_without_strays(values)
    full, span = _full_scale(high), high - low
    if not 0 < span < _AMPLE_SPAN * full:
        return 0, full
    contrast = float(np.interp(span / full, (_PEDESTAL_SPAN, _AMPLE_SPAN), (1, _AMPLE_SPAN)))
    scale = span / contrast
    black = low - (scale - span) * low / (full - span)  # the room below and above the data keeps its proportion
    return black, black + scale


def _range_without_strays(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    dark, bright = map(float, np.quantile(values, (_STRAY_SHARE, 1 - _STRAY_SHARE), method="nearest"))
    reach = (bright - dark) / 2
    return (max(low, dark - reach), min(high, bright + reach)) if reach else (low, high)


def _full_scale(peak: float) -> float:
    """A usual depth's full scale if `peak` is in its upper half, and a straight line from one such half to the next."""
    peaks = [end for full in _FULL_SCALES for end in (full / 2, full + _OVERSHOOT)]
    return float(np.interp(peak, peaks, np.repeat(_FULL_SCALES, 2)))
