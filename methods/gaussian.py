"""Ray et al.'s isotropic pore model."""

import cv2
import numpy as np

from porebench import Array, BlobFilter, Ridges, kernel_axes, register


@register("gaussian", in_all=False)
class GaussianModel(BlobFilter):
    """The height of the Gaussian spot that best fits each neighbourhood."""

    citation = "Ray et al., as the survey describes it (its [10])"
    assumed = ("A least-squares fit with a free background over 3 sigma, the penalty in valleys and local maxima.",)

    def respond(self, ridges: Ridges) -> Array:
        sigma = self.size * ridges.period
        reach = max(3 * sigma, 1.5)
        distance = np.hypot(*kernel_axes(0, reach))
        spot, within = np.exp(-(distance**2) / (2 * sigma**2)), distance <= reach
        kernel = (spot - spot[within].mean()) * within
        return cv2.filter2D(ridges.image, -1, kernel / (2 * np.square(kernel).sum()))
