"""Shen et al.'s residual network with focal loss."""

from torch import nn

from porebench import Budget, Network, Odd, ReadoutKind, Recipe, Share, Width, register
from porebench.learning.layers import Skip, narrowed
from porebench.learning.recipe import cone, focal

from ._survey import like_the_survey


@register("shen", in_all=False)
class Shen(Network):
    """Five blocks of two convolutions and a maximum over a 17 x 17 patch, with a skip from the third to the fifth."""

    citation = "Shen et al., as the survey describes it (its [14])"
    assumed = (
        "A block is a 3 x 3 and a 1 x 1 convolution and a 2 x 2 maximum, all unpadded, with 64 channels; "
        "the last convolution is 2 x 2. That shrinks 17 px to one.",
        "The baseline's soft label of radius 4, a focal exponent of 2, and NMS boxes of 5 px.",
        "`paper` draws patches uniformly, with the baseline's optimiser and stopping.",
    )
    budgets = {"quick": {"width": 0.25}}

    width: Width = 1
    readout: ReadoutKind = "nms"
    box: Odd | None = 5
    floor: Share = 0.2  # focal loss leaves the background well above 0

    def module(self) -> nn.Module:
        wide = narrowed(64, self.width)

        def block(inputs: int) -> nn.Module:
            convolutions = (nn.Conv2d(inputs, wide, 3), nn.ReLU(), nn.Conv2d(wide, wide, 1), nn.ReLU())
            return nn.Sequential(*convolutions, nn.MaxPool2d(2, 1), nn.BatchNorm2d(wide))

        return nn.Sequential(block(1), block(wide), block(wide), Skip(block(wide), block(wide)), nn.Conv2d(wide, 1, 2))

    def recipe(self, budget: Budget) -> Recipe:
        return like_the_survey(Recipe(cone(4), focal(2)), budget, sampler="uniform")
