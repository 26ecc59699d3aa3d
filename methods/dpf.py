"""Lemes et al.'s dynamic pore filtering."""

from typing import Literal

import cv2
import numpy as np

from porebench import Array, Detector, Pores, bands, peaks, register

CAP = 20  # px: a run is never measured further
TOLERANCE = 15  # grey levels of 255 below Otsu's level at which a pixel can still be a pore
EDGE = 5  # px along the image's edge that hold no candidate
MOST_LIT = 0.33  # the share of a pore's ring that may be bright


def distances_to_other_kind(bright: Array) -> Array:
    """For each pixel, how far the other kind or the image's edge is, left, right, up and down: (4, rows, columns)."""

    def leftwards(mask: Array) -> Array:
        column = np.arange(mask.shape[1], dtype=np.int32)
        starts = np.where(np.diff(mask, axis=1, prepend=mask[:, :1]), column, 0)
        return np.asarray(np.minimum(column - np.maximum.accumulate(starts, axis=1) + 1, CAP), np.uint8)

    across = [leftwards(bright), leftwards(bright[:, ::-1])[:, ::-1]]
    return np.stack([*across, leftwards(bright.T).T, leftwards(bright.T[:, ::-1])[:, ::-1].T])


def ring(number: int) -> Array:
    """The (dy, dx) of a ring's pixels, in order around it: a circle of that radius, but ring 1 is a diamond."""
    offsets = np.mgrid[-CAP : CAP + 1, -CAP : CAP + 1].reshape(2, -1).T
    cells = offsets[np.abs(offsets).sum(axis=1) == 2 if number == 1 else np.round(np.hypot(*offsets.T)) == number]
    return np.asarray(cells[np.argsort(np.arctan2(*cells.T))])


def window_sums(values: Array, reach: int) -> Array:
    """Each pixel's sum over the square of that reach, cut off at the image's edge."""
    side = 2 * reach + 1
    return cv2.boxFilter(values.astype(np.float32), -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)


@register("dpf")
class DynamicPoreFilter(Detector):
    """A bright pixel is a pore if a ring around it, sized by the local ridge width, is mostly dark."""

    citation = "Lemes et al. 2014, as the survey reimplements it (its [11])"
    assumed = (
        "`width=ridge` follows the survey, and by DeepDomainPore's account is Segundo and Lemes's later "
        "variant; `width=valley` is the 2014 filter.",
        "`ring=survey` is one pixel inside half the width, as in the survey's code. `ring=wider` lies at half "
        "the width, and scores higher.",
    )

    width: Literal["ridge", "valley"] = "ridge"
    ring: Literal["survey", "wider"] = "survey"
    readout: Literal["nms", "components"] = "nms"

    def detect(self, image: Array) -> Pores:
        grey = np.concatenate([np.round(image[band.kept] * 255).astype(np.uint8) for band in bands(image.shape, 0)])
        level, _ = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)
        if not grey.min() <= level < grey.max():
            return Pores([])
        level = (level + float(grey[grey > level].min()) - 1) / 2  # the middle of any gap, as in a binarised image
        bright = grey >= level
        if bright.all():
            return Pores([])
        is_pore = self._pore_pixels(grey, bright, level)
        found = peaks.box_nms(is_pore, 17, 0.2) if self.readout == "nms" else peaks.components(is_pore, 0.5)
        return Pores(found.xy)

    def _pore_pixels(self, grey: Array, bright: Array, level: float) -> Array:
        """1 on the pixels of pores."""
        run_sums, candidates = np.empty_like(grey), np.zeros_like(bright)
        candidates[EDGE:-EDGE, EDGE:-EDGE] = True
        for band in bands(grey.shape, CAP):
            rows, distances = band.kept, distances_to_other_kind(bright[band.seen])[:, band.local]
            run_sums[rows] = distances.sum(axis=0, dtype=np.uint8)
            in_valley = bright[rows] & ((distances == CAP).sum(axis=0, dtype=np.uint8) > 1)
            candidates[rows] &= (grey[rows] > level - TOLERANCE) & ~in_valley

        overall = float(run_sums[~bright if self.width == "ridge" else bright].astype(np.float32).mean()) / 4
        is_pore = np.empty_like(grey)
        for band in bands(grey.shape, 2 * CAP):  # as far as the largest window reaches
            rows = band.seen
            measured = grey[rows] < level - TOLERANCE if self.width == "ridge" else bright[rows]
            numbers, local_grey = self._rings(grey[rows], run_sums[rows] // 4, measured, overall)
            enclosed = self._mostly_dark_around(grey[rows], local_grey, numbers * candidates[rows])
            is_pore[band.kept] = enclosed[band.local]
        return is_pore

    def _rings(self, grey: Array, runs: Array, measured: Array, overall: float) -> tuple[Array, Array]:
        """The number of each pixel's ring, and the mean grey around it. `overall` is the whole image's mean run."""
        reach = int(2 * overall)
        local_grey = window_sums(grey, reach) / window_sums(np.ones_like(grey), reach)
        local_run = window_sums(runs * measured, reach) / np.maximum(window_sums(measured, reach), 1)
        half_width = np.round(np.minimum(local_run, overall) / 2).astype(np.int8)
        return np.maximum(half_width - 1, 1) if self.ring == "survey" else np.maximum(half_width, 2), local_grey

    @staticmethod
    def _mostly_dark_around(grey: Array, local_grey: Array, numbers: Array) -> Array:
        """1 where the ring of that number is dark but for one short arc. Number 0 is not tried."""
        padded = np.pad(grey, CAP, "edge")
        is_pore = np.zeros_like(grey)
        for number in range(1, int(numbers.max()) + 1):
            rows, columns = np.nonzero(numbers == number)
            centres = (rows + CAP) * padded.shape[1] + columns + CAP
            around = np.stack([padded.take(centres + step) for step in ring(number) @ (padded.shape[1], 1)])
            mean = local_grey[rows, columns]
            lit = around > mean
            arcs = (lit & ~np.roll(lit, 1, axis=0)).sum(axis=0)
            is_pore[rows, columns] = (lit.mean(axis=0) <= MOST_LIT) & (arcs <= 1) & (around.mean(axis=0) <= mean)
        return is_pore
