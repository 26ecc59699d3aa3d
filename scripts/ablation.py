"""A plugin that takes `fastpore`'s parts away one at a time, to measure what each gives."""

from typing import Literal

from torch import nn

from porebench import Budget, Recipe, register
from porebench.learning.recipe import CROSS_ENTROPY, cone
from porebench_methods.fastpore import FastPore
from porebench_methods.unet import UNet


@register("fastpore-ablated")
class AblatedFastPore(FastPore):  # type: ignore[misc]
    """`fastpore` with the network or the labels of `unet`. Its other parts are parameters of `fastpore` itself."""

    network: Literal["fastpore", "unet"] = "fastpore"
    labels: Literal["density", "cone"] = "density"  # cones need readout=maxima

    def module(self) -> nn.Module:
        module: nn.Module = UNet(**UNet.budgets["quick"]).module() if self.network == "unet" else super().module()
        return module

    def recipe(self, budget: Budget) -> Recipe:
        recipe: Recipe = super().recipe(budget)
        return recipe.but(labels=cone(4), loss=CROSS_ENTROPY) if self.labels == "cone" else recipe
