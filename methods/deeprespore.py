"""Anand and Kanhangad's residual network."""

from itertools import pairwise
from typing import ClassVar

from torch import nn

from porebench import Budget, Network, Recipe, Share, Width, register
from porebench.learning.layers import Residual, conv_norm, narrowed
from porebench.learning.recipe import SQUARED_ERROR, cone


class ConeRegression(Network):
    """The training and read-out that the DeepPore family shares."""

    default_threshold = 0.3

    floor: Share = 0.005  # with no sigmoid, its peaks shrink with a sensor's contrast, and the best threshold with them

    def recipe(self, budget: Budget) -> Recipe:
        recipe = Recipe(cone(5), SQUARED_ERROR)
        if budget != "paper":
            return recipe.on_crops(budget)
        return recipe.on_patches(8, "adam", 0.0001, sampler="grid", crop=80, stride=10).but(
            steps=10 * 9360, validate_every=9360
        )


@register("deeprespore")
class DeepResPore(ConeRegression):
    """A 7 x 7 convolution, eight residual blocks without pooling, and a 3 x 3 convolution."""

    citation = "DeepResPore, as DeepDomainPore's Table I gives it (its [17], the survey's [13])"
    assumed: ClassVar[tuple[str, ...]] = (
        "Batch norm in the blocks, and 1 x 1 projections where the width changes.",
        "DeepDomainPore's optimiser and schedule; the best of its ten epochs on validation is kept.",
    )
    budgets = {"quick": {"width": 0.046875}, "paper": {"tile": 80}}

    width: Width = 1

    def module(self) -> nn.Sequential:
        sizes = [narrowed(channels, self.width) for channels in (64, 64, 64, 128, 128, 256, 256, 512, 512)]
        blocks = [Residual(inputs, outputs) for inputs, outputs in pairwise(sizes)]
        return nn.Sequential(conv_norm(1, sizes[0], 7), nn.ReLU(), *blocks, nn.Conv2d(sizes[-1], 1, 3, padding=1))
