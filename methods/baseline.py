"""The survey's configurable fully convolutional network."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt
from torch import nn

from porebench import Budget, Network, Odd, ReadoutKind, Recipe, Share, register
from porebench.learning.layers import Skip, valid_block
from porebench.learning.recipe import CROSS_ENTROPY, cone, disc

from ._survey import like_the_survey


@register("baseline")
class Baseline(Network):
    """Unpadded 3 x 3 layers, as many as shrink a patch to one pixel."""

    citation = "Fingerprint Pore Detection: A Survey, section IV"
    assumed = (
        "40 channels, as in the survey's baseline script; its grid script has 64.",
        "`paper` stops after 100 epochs at the latest, and jitters brightness and contrast by up to 20%.",
        "With pooling, the last layer is a maximum too, so the last convolution gives the single channel.",
    )
    budgets = {"quick": {"channels": 16}}
    grid = (
        {"patch": (13, 15, 17, 19), "radius": (4, 5, 6), "pooling": (False, True), "residual": (False, True)},
        {"soft": (False,)},
    )

    patch: Annotated[Odd, Field(ge=5, le=49)] = 17
    radius: Annotated[PositiveFloat, Field(le=30)] = 5
    pooling: bool = False
    residual: bool = False
    soft: bool = True
    channels: PositiveInt = 40
    readout: ReadoutKind = "nms"
    iou: Share = 0.2

    def module(self) -> nn.Module:
        depth = self.patch // 2
        pools = [self.pooling and number % 2 == 1 for number in range(depth)]
        head = depth - 1 - pools[-1]
        layers: list[nn.Module] = []
        for number, pool in enumerate(pools):
            inputs = self.channels if number else 1
            if pool:
                layer: nn.Module = nn.MaxPool2d(3, 1)
            else:
                layer = nn.Conv2d(inputs, 1, 3) if number == head else valid_block(inputs, self.channels)
            layers.append(Skip(layer) if self.residual and 0 < number < head else layer)
        return nn.Sequential(*layers)

    def recipe(self, budget: Budget) -> Recipe:
        labels = (cone if self.soft else disc)(self.radius)
        return like_the_survey(Recipe(labels, CROSS_ENTROPY), budget)

    def box_side(self) -> int:
        return self.box or self.patch
