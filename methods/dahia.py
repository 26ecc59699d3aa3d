"""Dahia and Segundo's network."""

from torch import nn

from porebench import Budget, Network, ReadoutKind, Recipe, Width, register
from porebench.learning.layers import Dropout, WideHead, narrowed, valid_block
from porebench.learning.recipe import CROSS_ENTROPY, box


@register("dahia")
class Dahia(Network):
    """Three stages of convolution and maximum, then a 5 x 5 convolution, over a 17 x 17 patch."""

    citation = "Dahia and Segundo, as their code has it (the survey's [17], DeepDomainPore's [18])"
    assumed = (
        "`paper` stops after 100,000 steps at the latest.",
        "The survey's version has twice the channels (`width=2`), disc labels and balanced patches.",
    )
    default_threshold = 0.6
    budgets = {"quick": {"width": 0.375}}

    width: Width = 1
    readout: ReadoutKind = "nms"

    def module(self) -> nn.Module:
        a, b, c = (narrowed(channels, self.width) for channels in (32, 64, 128))
        stages = [nn.Sequential(valid_block(*sizes), nn.MaxPool2d(3, 1)) for sizes in ((1, a), (a, b), (b, c))]
        return nn.Sequential(*stages, Dropout(0.2), WideHead(c, 5), nn.BatchNorm2d(1))

    def recipe(self, budget: Budget) -> Recipe:
        recipe = Recipe(box(7), CROSS_ENTROPY)
        if budget != "paper":
            return recipe.on_crops(budget)
        return recipe.on_patches(256, "sgd", 0.1, schedule="staircase", staircase=(0.96, 2000)).but(
            steps=100_000, validate_every=1000, patience=5
        )
