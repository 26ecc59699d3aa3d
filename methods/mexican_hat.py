"""Jain et al.'s wavelet method."""

from pydantic import NonNegativeFloat

from porebench import Pores, RidgeFilter, Ridges, Size, peaks, register

from .log import laplacian


@register("mexican-hat", in_all=False)
class MexicanHat(RidgeFilter):
    """A Mexican hat wavelet's response plus the Gabor-enhanced ridges, thresholded into blobs."""

    citation = "Jain et al., as the survey describes it (its [1])"
    assumed = ("The wavelet's scale, the weight of the ridges, the level and the largest blob.",)
    default_threshold = 0.72
    tune = {"size": (0.04, 0.055, 0.075, 0.095), "level": (0.35, 0.5, 0.65, 0.8)}

    size: Size = 0.075
    ridge_weight: NonNegativeFloat = 0.35
    level: float = 0.65

    def find(self, ridges: Ridges) -> Pores:
        reinforced = laplacian(ridges, self.size) - self.ridge_weight * ridges.pattern
        return peaks.components(reinforced, self.level, areas=(1, (ridges.period / 2) ** 2))
