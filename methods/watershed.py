"""Malathi et al.'s watershed method."""

import cv2
import numpy as np
from pydantic import NonNegativeFloat
from skimage.segmentation import watershed

from porebench import Pores, RidgeFilter, Ridges, Size, peaks, register


@register("watershed", in_all=False)
class Watershed(RidgeFilter):
    """Each bright spot on a ridge is a basin of the inverted image, scored by how deep it fills before it spills."""

    citation = "Malathi et al., as the survey describes it (its [24])"
    assumed = (
        "The ridges' own profile is taken off first, every local maximum is a marker, and depth is the score.",
        "Images are shrunk to a ridge period of 20 px at most.",
    )
    default_threshold = 0.35
    longest_period = 20.0
    tune = {"size": (0.01, 0.02, 0.03, 0.05, 0.07)}

    size: Size = 0.05  # the sigma of the smoothing
    valley_limit: NonNegativeFloat = 0.5

    def find(self, ridges: Ridges) -> Pores:
        relief = ridges.blurred(self.size) - ridges.blurred(0.14)
        tops = peaks.local_maxima(relief, ridges.window(0.2), floor=0)
        assert tops.scores is not None
        columns, rows = tops.xy.astype(int).T
        markers = np.zeros(relief.shape, np.int32)
        markers[rows, columns] = np.arange(1, len(tops) + 1)
        basins = watershed(-relief, markers, mask=relief > 0)
        labels, around = basins.astype(np.float32), np.ones((3, 3), np.uint8)
        rim = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, around) > 0
        shared = rim & (cv2.erode(np.where(basins > 0, labels, np.inf), around) < cv2.dilate(labels, around))
        spill = np.zeros(len(tops) + 1, np.float32)  # where no other basin is met, water leaves at level 0
        np.maximum.at(spill, basins[shared], relief[shared])
        return Pores(tops.xy, tops.scores - spill[1:]).select(ridges.pattern[rows, columns] < self.valley_limit)
