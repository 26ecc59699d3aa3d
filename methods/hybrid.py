"""Zhao et al.'s hybrid of filters and a network."""

from dataclasses import replace

import numpy as np
from torch import nn

from porebench import Array, Budget, Recipe, Ridges, View, Width, register, resized
from porebench.learning.layers import narrowed, valid_block
from porebench.learning.recipe import CROSS_ENTROPY, cone

from ._survey import like_the_survey
from .ali import OnRidges


@register("hybrid", in_all=False)
class Hybrid(OnRidges):
    """Candidates are where the binary image and the Gabor ridge map differ; a network picks the pores."""

    citation = "Zhao et al., as the survey describes it (its [12])"
    assumed = (
        "The network sees the XOR map beside the grey image, through six unpadded layers of 64 channels.",
        "The closing XOR with the ridge map drops detections in valleys. `paper` trains as the baseline does.",
    )
    budgets = {"quick": {"width": 0.25}}

    width: Width = 1

    def view(self, image: Array, scale: float = 1) -> View:
        plain, ridges = super().view(image, scale), Ridges(image)
        candidates = ((ridges.image > 0) ^ (ridges.pattern > 0)).astype(np.float32)
        return replace(plain, pixels=np.dstack([plain.pixels, resized(candidates, plain.pixels.shape)]))

    def module(self) -> nn.Module:
        wide = narrowed(64, self.width)
        return nn.Sequential(valid_block(2, wide), *(valid_block(wide, wide) for _ in range(4)), nn.Conv2d(wide, 1, 3))

    def recipe(self, budget: Budget) -> Recipe:
        return like_the_survey(Recipe(cone(4), CROSS_ENTROPY), budget)
