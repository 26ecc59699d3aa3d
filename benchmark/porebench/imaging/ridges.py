"""Ridge analysis: resampling, local contrast, orientation and Gabor enhancement.

Images are 2-D float32 with dark ridges. An orientation is the direction along the ridge, in radians from the
x axis towards the y axis.
"""

from collections.abc import Callable

import cv2
import numpy as np

from ..core.pores import Array
from .tiles import bands

_FLAT = 0.008  # two grey levels of 255


def blur(image: Array, sigma: float) -> Array:
    """`image` under a Gaussian of `sigma` pixels."""
    return cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image


def resized(image: Array, shape: tuple[int, ...], smooth: int = cv2.INTER_LINEAR) -> Array:
    """`image` at `shape` (rows, columns): averaged if it shrinks, interpolated by `smooth` if it grows."""
    if image.shape[:2] == shape:
        return image
    shrinks = shape[0] < image.shape[0]
    return cv2.resize(image, (shape[1], shape[0]), interpolation=cv2.INTER_AREA if shrinks else smooth)


def scaled(image: Array, scale: float) -> Array:
    """`image` resampled by the factor `scale`."""
    rows, columns = (max(1, round(side * scale)) for side in image.shape)
    return resized(image, (rows, columns), cv2.INTER_CUBIC)


def moved(xy: Array, before: tuple[int, ...], after: tuple[int, ...]) -> Array:
    """Where points land when their image goes from one shape to another."""
    return np.asarray((xy + 0.5) * (after[1] / before[1], after[0] / before[0]) - 0.5)


def local_contrast(image: Array, period: float) -> tuple[Array, Array]:
    """The image at zero local mean and unit local spread, and where the finger is.

    The mask has a few cells per ridge period: look points up in it with `lookup`. Blank platen takes no
    part in the statistics, and comes out as bright as a valley.
    """
    cells = scaled(image, 1 / max(1, round(period / 7)))
    if (statistics := _local_statistics(cells)) is None:
        return np.ones_like(image), np.zeros(cells.shape, bool)
    mean, gain, finger = statistics
    normal = image - resized(mean, image.shape)
    normal *= resized(gain, image.shape)
    np.clip(normal, -4, 4, out=normal)
    if not finger.all():
        blank = resized(1 - finger.astype(np.float32), image.shape)
        for band in bands(image.shape, 0):
            normal[band.kept] += (1 - normal[band.kept]) * blank[band.kept]
    return normal, finger


def _local_statistics(cells: Array) -> tuple[Array, Array, Array] | None:
    """The local mean, the gain that evens out the spread, and where the finger is. None if all is flat."""
    span = np.ones((7, 7), np.uint8)
    relief = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, span)
    textured = relief[relief > _FLAT]
    if not textured.size:
        return None
    flat = relief <= max(_FLAT, 0.1 * float(np.quantile(textured[::3], 0.75)))
    finger = cv2.dilate(flat.astype(np.uint8), span) == 0
    weight = cv2.erode(finger.astype(np.uint8), span[:3, :3]).astype(np.float32)
    cover = blur(weight, 6) + 1e-6
    mean = blur(cells * weight, 6) / cover
    deviation = (cells - mean) ** 2 * weight
    overall = float(deviation.sum() / (weight.sum() + 1e-6))
    gain = 1 / np.sqrt(blur(deviation, 6) / cover + 0.1 * overall + 1e-5)
    return mean, gain, finger


def evened(image: Array) -> Array:
    """The image at zero local mean and about unit local spread, at one fixed scale. It needs no ridge period."""
    cell, sigma = 4, 3  # px, and cells
    coarse = tuple(-(-side // cell) for side in image.shape)
    rows, columns = image.shape

    def smoothed(values: Array) -> Array:
        if rows % cell or columns % cell:
            values = cv2.copyMakeBorder(values, 0, -rows % cell, 0, -columns % cell, cv2.BORDER_REFLECT)
        return blur(resized(values, coarse), sigma)

    def enlarged(cells: Array) -> Array:
        return resized(cells, (coarse[0] * cell, coarse[1] * cell))[:rows, :columns]

    detail = image - enlarged(smoothed(image))
    detail *= enlarged(1 / np.sqrt(smoothed(detail * detail) + (_FLAT / 2) ** 2))
    return np.asarray(detail)


def lookup(grid: Array, xy: Array, shape: tuple[int, ...]) -> Array:
    """The values of `grid`, which spans an image of `shape` at any resolution, under that image's points."""
    x, y = np.round(moved(xy, shape, grid.shape)).astype(int).T
    return np.asarray(grid[y.clip(0, grid.shape[0] - 1), x.clip(0, grid.shape[1] - 1)])


def orientation(image: Array, period: float) -> Array:
    """The ridge direction at each pixel, from the structure tensor, in [0, pi)."""
    cells = blur(scaled(image, min(1, 8 / period)), 0.8)
    dx, dy = (cv2.Scharr(cells, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    cos, sin = (resized(blur(part, 5), image.shape) for part in (dy * dy - dx * dx, -2 * dx * dy))
    return np.asarray(np.arctan2(sin, cos) / 2 % np.pi)


def kernel_axes(angle: float, reach: float) -> tuple[Array, Array]:
    """Each kernel cell's offset along and across a ridge that runs at `angle`."""
    half = int(np.ceil(reach))
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def steered(image: Array, angles: Array, kernel: Callable[[float], Array], steps: int = 12) -> Array:
    """Filter each pixel with `kernel(angle)` for its own angle, blending the two nearest of `steps` kernels."""
    position = (angles * (steps / np.pi) % steps).astype(np.float32)
    response = np.zeros_like(image)
    for step in range(steps):
        apart = np.abs(position - step)
        share = np.maximum(1 - np.minimum(apart, steps - apart), 0)
        if share.any():
            response += share * cv2.filter2D(image, -1, kernel(step * np.pi / steps).astype(np.float32))
    return response


def gabor(angle: float, period: float) -> Array:
    """An even Gabor kernel with no response to a constant, and a gain of 1 at its own period."""
    along, across = kernel_axes(angle, 0.9 * period)
    envelope = np.exp(-(along**2 + across**2) / (2 * (0.42 * period) ** 2))
    wave = np.cos(2 * np.pi * across / period)
    kernel = envelope * (wave - np.average(wave, weights=envelope))
    return np.asarray(kernel / (kernel * wave).sum())


def enhance(image: Array, period: float) -> Array:
    """The ridge pattern alone, by Gabor filtering: negative on ridges, positive in valleys, without pores."""
    scale = min(1, 8 / period)
    cells = scaled(image, scale)
    pattern = steered(cells, orientation(cells, period * scale), lambda angle: gabor(angle, period * scale))
    return resized(pattern, image.shape, cv2.INTER_CUBIC)
