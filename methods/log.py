"""Mngenge et al.'s isotropic pore model."""

import cv2

from porebench import Array, BlobFilter, Ridges, register


def laplacian(ridges: Ridges, sigma: float) -> Array:
    """The scale-normalised Laplacian at `sigma` ridge periods, positive on bright spots."""
    return cv2.Laplacian(ridges.blurred(sigma), cv2.CV_32F, scale=-((sigma * ridges.period) ** 2))


@register("log", in_all=False)
class LaplacianOfGaussian(BlobFilter):
    """The Laplacian of a Gaussian blur."""

    citation = "Mngenge et al., as the survey describes it (its [23])"
    assumed = ("The sigma, the penalty in valleys and the local maxima.",)

    def respond(self, ridges: Ridges) -> Array:
        return laplacian(ridges, self.size)
