"""Zhao et al.'s dynamic anisotropic pore model."""

from typing import Literal

import numpy as np

from porebench import Array, BlobFilter, Ridges, Size, kernel_axes, register, steered


@register("dapm", in_all=False)
class AnisotropicModel(BlobFilter):
    """A pore model turned along the ridge, which also fits a pore that is open to the valley."""

    citation = "Zhao et al., as the survey describes it (its [22]); `difference` after Rodrigues and Borges ([25])"
    assumed = (
        "`dapm` is a Gaussian along the ridge and half a cosine across it, less its mean along the ridge.",
        "`difference` is a round Gaussian less one that is twice as long along the ridge.",
        "One ridge period for the whole image, the penalty in valleys and the local maxima.",
    )

    size: Size = 0.095
    model: Literal["dapm", "difference"] = "dapm"

    def respond(self, ridges: Ridges) -> Array:
        sigma = max(self.size * ridges.period, 0.6)

        def kernel(angle: float) -> Array:
            along, across = np.array(kernel_axes(angle, 3.5 * sigma)) / sigma
            if self.model == "dapm":
                profile = np.cos(np.pi / 2 * np.minimum(np.abs(across) / 2.5, 1))
                surround = profile * np.clip(3.5 - np.abs(along), 0, 1)
            else:
                profile = np.exp(-(across**2) / 2)
                surround = profile * np.exp(-(along**2) / 8)
            centre = profile * np.exp(-(along**2) / 2)
            return np.asarray(2.5 * (centre / centre.sum() - surround / surround.sum()))

        return steered(ridges.image, ridges.orientation, kernel, steps=6)
