"""Parsons et al.'s isotropic pore model."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from porebench import Array, BlobFilter, Ridges, bands, blur, register


@register("dog", in_all=False)
class DifferenceOfGaussians(BlobFilter):
    """The difference of two Gaussian blurs."""

    citation = "Parsons et al., as the survey describes it (its [27])"
    assumed = ("Both sigmas, the penalty in valleys and the local maxima.",)

    ratio: Annotated[float, Field(gt=1, le=5)] = 1.2  # of the two sigmas

    def respond(self, ridges: Ridges) -> Array:
        narrow, wide = self.size * ridges.period, self.size * self.ratio * ridges.period
        response = np.empty_like(ridges.image)
        for band in bands(response.shape, math.ceil(4 * wide) + 1):  # as far as `blur` reaches
            rows = ridges.image[band.seen]
            response[band.kept] = (blur(rows, narrow) - blur(rows, wide))[band.local] / (self.ratio - 1)
        return response
