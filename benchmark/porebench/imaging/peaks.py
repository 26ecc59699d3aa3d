"""From a pore map (rows, columns) to points. Each read-out keeps only what lies above `floor`."""

import cv2
import numpy as np

from ..core.pores import Array, Pores

_REACH = 4  # px: how far around it a peak takes mass
_PEAKS_AT_ONCE = 256  # few enough for their surroundings to stay in the cache
_NMS_CHUNK_SIZE = 512  # candidates that are checked against the suppression mask in one array operation


def _where(mask: Array) -> tuple[Array, Array]:
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])  # several times faster than np.nonzero
    return rows, columns


def local_maxima(pore_map: Array, window: int = 5, floor: float = 0) -> Pores:
    """Pixels that are the largest in their `window` x `window`. A flat top gives one point, near its middle."""
    peak = (pore_map == cv2.dilate(pore_map, np.ones((window, window), np.uint8))) & (pore_map > floor)
    rows, columns = _where(peak)
    padded = np.pad(peak, 1)
    if window > 1 and any(padded[rows + dy, columns + dx].any() for dy, dx in ((1, 2), (2, 0), (2, 1), (2, 2))):
        tops = components(np.where(peak, pore_map, -np.inf), floor)
        return Pores(np.round(tops.xy), tops.scores)
    return Pores(np.column_stack([columns, rows]), pore_map[rows, columns])


def box_nms(pore_map: Array, side: int, iou: float, floor: float = 0) -> Pores:
    """Greedy suppression of boxes of `side` that overlap a better one by more than `iou`.

    Equal scores are taken in raster order.
    """
    padded = np.pad(
        pore_map.astype(np.result_type(pore_map, np.float32), copy=False), side - 1, constant_values=-np.inf
    )
    values, row_length = padded.ravel(), padded.shape[1]
    candidates = np.flatnonzero(values > floor)
    candidates = candidates[_argsort_descending(values[candidates])]

    # A box suppresses the flat indices at these offsets from the top left corner of its neighbourhood.
    overlap_lengths = side - np.abs(np.arange(1 - side, side))
    overlap = np.outer(overlap_lengths, overlap_lengths)
    offsets = np.argwhere(overlap / (2 * side**2 - overlap) > iou) @ (row_length, 1)
    centre_offset = (side - 1) * (row_length + 1)

    suppressed = np.zeros(values.size, bool)
    is_suppressed, kept = suppressed.data, []
    for start in range(0, len(candidates), _NMS_CHUNK_SIZE):
        chunk = candidates[start : start + _NMS_CHUNK_SIZE]
        for index in chunk[~suppressed[chunk]].tolist():
            if not is_suppressed[index]:
                kept.append(index)
                suppressed[index - centre_offset :][offsets] = True
    indices = np.array(kept, int)
    rows, columns = np.divmod(indices - centre_offset, row_length)
    return Pores(np.column_stack([columns, rows]), values[indices])


def _argsort_descending(scores: Array) -> Array:
    """A stable descending argsort. NumPy vectorises only its unstable sorts, so ties are ordered by a second one."""
    order = np.argsort(scores)[::-1]
    ordered = scores[order]
    ranks = np.cumsum(np.r_[False, ordered[1:] != ordered[:-1]])[: len(order)]
    return np.sort(ranks << 32 | order) & (2**32 - 1)


def components(pore_map: Array, level: float, areas: tuple[float, float] = (0, np.inf)) -> Pores:
    """The centroid of each connected region above `level` whose area is within `areas`, scored by its peak."""
    mask = pore_map > level
    count, labels, stats, centroids = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    scores = np.full(count, -np.inf)
    np.maximum.at(scores, labels[mask].astype(int), pore_map[mask].astype(np.float64))
    area = stats[1:, cv2.CC_STAT_AREA]
    return Pores(centroids[1:], scores[1:]).select((area >= areas[0]) & (area <= areas[1]))


def by_mass(density: Array, floor: float = 0) -> Pores:
    """Read a map whose sum over any area is the number of pores expected in it.

    Each peak takes the mass around it, shared with its neighbours by nearness, and stands at the centre of
    that mass. Mass beyond 1 is evidence of a second pore that touches the first: the two are set apart
    along the peak's long axis. A score is about the chance that the pore is there.
    """
    peaks = local_maxima(density, 3, floor / 16)
    mass, mean_x, mean_y, cos, sin = _shares(density, peaks.xy)
    centre = peaks.xy + np.column_stack([mean_x, mean_y])
    # Two equal blobs at +a and -a have the elongation a squared, taking positions as complex numbers.
    apart = np.sqrt(cos + 1j * sin - (mean_x + 1j * mean_y) ** 2)
    half = np.column_stack([apart.real, apart.imag])
    first = centre + half * np.clip(4 * (mass - 1.25), 0, 1)[:, None]
    xy = np.concatenate([first, centre - half, centre]).clip(0, np.array(density.shape[::-1]) - 1)
    evidence = np.concatenate([mass, mass - 1, mass - 2]).clip(0)
    return Pores(xy, evidence / (1 + evidence**6) ** (1 / 6)).above(floor)


def _shares(density: Array, xy: Array) -> Array:
    """The mass that each peak takes, and over that the means of dx, dy, dx^2 - dy^2 and 2 dx dy: (5, peaks)."""
    dy, dx = np.mgrid[-_REACH : _REACH + 1, -_REACH : _REACH + 1].reshape(2, -1)
    near = dx**2 + dy**2 <= _REACH**2 + 1
    dx, dy = dx[near], dy[near]
    claims = np.exp(-(dx**2 + dy**2) / 2, dtype=np.float32)
    moments = np.stack([np.ones_like(dx), dx, dy, dx * dx - dy * dy, 2 * dx * dy], dtype=np.float64)
    padded = np.pad(density, _REACH)
    x, y = xy.astype(int).T[..., None] + _REACH
    centres, around = y * padded.shape[1] + x, dy * padded.shape[1] + dx
    groups = [slice(first, first + _PEAKS_AT_ONCE) for first in range(0, len(xy), _PEAKS_AT_ONCE)]

    claimed = np.zeros(padded.size, np.float32)
    for group in groups:
        np.add.at(claimed, (centres[group] + around).ravel(), np.tile(claims, len(centres[group])))
    sums = np.empty((len(moments), len(xy)))
    for group in groups:
        cells = centres[group] + around
        taken = np.maximum(padded.take(cells), 0) * claims / claimed.take(cells)
        sums[:, group] = np.einsum("pc,mc->mp", taken.astype(np.float64), moments)
    sums[1:] /= sums[0]
    return sums
