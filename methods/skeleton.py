"""Stosz and Alyea's skeleton tracking."""

import cv2
import numpy as np
from skimage.morphology import skeletonize

from porebench import Pores, RidgeFilter, Ridges, Size, register


@register("skeleton", in_all=False)
class Skeleton(RidgeFilter):
    """A short line of the white skeleton is a closed pore if both ends are free, and an open one if one is."""

    citation = "Stosz and Alyea, as the survey describes it (its [6]); `gabor` after Kryszczuk et al. ([21])"
    assumed = (
        "A pixel is white if it is `level` above the mean of its surroundings, or brighter than the average.",
        "`gabor` adds the enhanced ridges before that, which keeps the valleys' skeleton whole.",
    )
    tune = {"level": (0.2, 0.3, 0.45, 0.6, 0.8)}

    level: float = 0.6
    longest: Size = 0.4  # how far a line is followed
    gabor: bool = False

    def find(self, ridges: Ridges) -> Pores:
        image = ridges.blurred(0.035)
        valleys = image + ridges.pattern if self.gabor else image
        lines = skeletonize((image - ridges.blurred(0.12) > self.level) | (valleys > 0.2)).astype(np.uint8)
        neighbours = cv2.boxFilter(lines, -1, (3, 3), normalize=False, borderType=cv2.BORDER_REFLECT_101) - 1
        between_forks = lines * (neighbours <= 2)
        count, labels, stats, middles = cv2.connectedComponentsWithStats(between_forks)
        rows, columns = np.nonzero(between_forks * (neighbours <= 1))
        line = labels[rows, columns]
        short = stats[:, cv2.CC_STAT_AREA] <= self.longest * ridges.period
        free_ends = np.bincount(line, 2 - neighbours[rows, columns], count)  # a lone pixel is both its ends
        is_open = short[line] & (free_ends[line] == 1)
        return Pores(np.concatenate([middles[short & (free_ends == 2)], np.column_stack([columns, rows])[is_open]]))
