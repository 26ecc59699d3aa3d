"""A U-Net, as Wang et al. and Ding et al. use."""

import torch
from torch import Tensor, nn

from porebench import Budget, Network, Recipe, Width, register
from porebench.learning.layers import conv_norm, narrowed
from porebench.learning.recipe import CROSS_ENTROPY, cone

from ._survey import like_the_survey


def _twice(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(conv_norm(inputs, outputs), nn.ReLU(), conv_norm(outputs, outputs), nn.ReLU())


class Level(nn.Module):
    """One resolution of the U, around all the coarser ones."""

    def __init__(self, inputs: int, channels: int, below: int) -> None:
        super().__init__()
        self.down = _twice(inputs, channels)
        inner = Level(channels, 2 * channels, below - 1) if below > 1 else _twice(channels, 2 * channels)
        self.inner = nn.Sequential(nn.MaxPool2d(2), inner, nn.ConvTranspose2d(2 * channels, channels, 2, 2))
        self.up = _twice(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        joined: Tensor = self.up(torch.cat([x, self.inner(x)], dim=1))
        return joined


@register("unet", in_all=False)
class UNet(Network):
    """An encoder and decoder over three resolutions, joined at each."""

    citation = "Wang et al. and Ding et al., as the survey describes them (its [33] and [34])"
    assumed = (
        "Two poolings, 32 channels at full resolution, padding, batch norm, a soft label of radius 4 and local maxima.",
        "Dense crops start on multiples of 8 px, as `fastpore`'s do.",
        "`paper` trains on 80 x 80 patches in batches of 8, with the baseline's optimiser and stopping.",
    )
    budgets = {"quick": {"width": 0.25}}
    tune = {**Network.tune, "window": (3, 5, 7)}  # no source gives it, and a small one parts touching pores

    width: Width = 1

    def module(self) -> nn.Module:
        channels = narrowed(32, self.width)
        return nn.Sequential(Level(1, channels, 2), nn.Conv2d(channels, 1, 1))

    def recipe(self, budget: Budget) -> Recipe:
        recipe = like_the_survey(Recipe(cone(4), CROSS_ENTROPY, crop=64, align=8), budget)
        return recipe.but(sampler="uniform", crop=80, batch=8, align=1) if budget == "paper" else recipe
