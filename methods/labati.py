"""Labati et al.'s two networks."""

import torch
from torch import Tensor, nn

from porebench import Budget, Network, Recipe, Training, Width, register
from porebench.learning.layers import narrowed, valid_block
from porebench.learning.recipe import CROSS_ENTROPY, QUICK_FLOPS, cone

from ._survey import like_the_survey

MARGIN = 5  # that each network's five layers take


class Cascade(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.proposer, self.refiner = (
            nn.Sequential(
                valid_block(inputs, channels),
                *(valid_block(channels, channels) for _ in range(MARGIN - 2)),
                nn.Conv2d(channels, 1, 3),
            )
            for inputs in (1, 2)
        )

    def forward(self, image: Tensor) -> Tensor:
        proposals = self.proposer(image).sigmoid()
        refined: Tensor = self.refiner(torch.cat([image[..., MARGIN:-MARGIN, MARGIN:-MARGIN], 4 * proposals], dim=1))
        return refined


@register("labati", in_all=False)
class Labati(Network):
    """A shallow network proposes pores, and a second one, trained after it, refines its map."""

    citation = "Labati et al., as the survey (its [9]) and DeepDomainPore (its [15]) describe it"
    assumed = (
        "Each network has five unpadded 3 x 3 layers of 32 channels. The second sees the image and the first's map.",
        "A soft label of radius 4 and local maxima. `paper` trains each as the baseline does.",
    )
    budgets = {"quick": {"width": 0.5}}

    width: Width = 1

    def module(self) -> Cascade:
        return Cascade(narrowed(32, self.width))

    def recipe(self, budget: Budget) -> Recipe:
        return like_the_survey(Recipe(cone(4), CROSS_ENTROPY, flops=QUICK_FLOPS / 2), budget)

    def learn(self, training: Training) -> None:
        cascade = self.module()
        self.use(cascade.proposer)
        self.train_on(training, training.train, stage="proposer")
        cascade.proposer.requires_grad_(False)
        self.use(cascade)
        self.train_on(training, training.train, stage="refiner")
