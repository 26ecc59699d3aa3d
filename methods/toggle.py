"""Teixeira and Leite's morphological method."""

import cv2
import numpy as np

from porebench import Pores, RidgeFilter, Ridges, Size, peaks, register


@register("toggle", in_all=False)
class Toggle(RidgeFilter):
    """Ridge pixels that a morphological toggle turns bright, less those too close to a stronger pore."""

    citation = "Teixeira and Leite, as DeepDomainPore describes it (its [20])"
    assumed = (
        "One scale: a pixel toggles to the dilation if that is nearer than the erosion, over a disc.",
        "The direction field enters through the Gabor ridge map. The score is the height above the opening.",
    )
    default_threshold = 1.1
    tune = {"size": (0.14, 0.2, 0.27, 0.35), "spacing": (0.18, 0.25, 0.35, 0.5, 0.7)}

    size: Size = 0.27  # the disc's diameter
    spacing: Size = 0.35  # the least distance between pores
    valley_limit: float = 0.5

    def find(self, ridges: Ridges) -> Pores:
        image = ridges.blurred(0.03)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (ridges.window(self.size),) * 2)
        eroded = cv2.erode(image, disc)
        toggled = cv2.dilate(image, disc) - image < image - eroded
        height = np.where(toggled & (ridges.pattern < self.valley_limit), image - cv2.dilate(eroded, disc), 0)
        return peaks.box_nms(height, ridges.window(self.spacing), 0, floor=0.2)
