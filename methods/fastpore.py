"""porebench's own detector."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from porebench import (
    Array,
    Budget,
    Lazy,
    Network,
    ReadoutKind,
    Recipe,
    Sample,
    Training,
    View,
    blur,
    random_sensor,
    register,
)
from porebench.learning.layers import Residual, Skip, conv_norm
from porebench.learning.recipe import Loss, density


def counting_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy, plus the squared error of the pore count in each 8 x 8 window.

    The second term rewards noticing that a blob is two pores even where neither can be placed exactly.
    """
    miscount = functional.avg_pool2d(functional.avg_pool2d(logits.sigmoid() - labels, 2), 4, 1) * 64
    return functional.binary_cross_entropy_with_logits(logits, labels) + miscount.square().mean() / 32


@register("fastpore")
class FastPore(Network):
    """A two-level residual network that works at a fraction of the resolution and predicts pore density."""

    citation = "porebench"
    default_threshold = 0.42
    budgets = {"quick": {"channels": 24, "deep_channels": 48, "blocks": 2}}

    stride: Literal[2, 4] = 4
    channels: PositiveInt = 32
    deep_channels: PositiveInt = 64
    blocks: PositiveInt = 3  # residual blocks at the coarser level
    sensors: NonNegativeInt = 0  # copies of each training image through random simulated sensors
    aligned: bool = True  # crops start on multiples of 8 px, unless there are `sensors`
    sharpen: NonNegativeFloat = 4  # fine detail has little energy, and is learned sooner when amplified
    readout: ReadoutKind = "mass"
    normalise: bool = True

    def view(self, image: Array, scale: float = 1) -> View:
        view = super().view(image, scale)
        if not self.sharpen:
            return view
        return replace(view, pixels=view.pixels + self.sharpen * (view.pixels - blur(view.pixels, 1.5)))

    def module(self) -> nn.Module:
        fine, coarse, stride = self.channels, self.deep_channels, self.stride
        return nn.Sequential(
            conv_norm(1, fine, 2 * stride, stride),
            nn.ReLU(),
            Residual(fine, fine),
            Skip(
                conv_norm(fine, coarse, 2, 2),
                nn.ReLU(),
                *(Residual(coarse, coarse) for _ in range(self.blocks)),
                conv_norm(coarse, fine, 1),
                nn.Upsample(scale_factor=2),
            ),
            Residual(fine, fine),
            nn.Conv2d(fine, stride**2, 3, padding=1),
            nn.PixelShuffle(stride),
        )

    def recipe(self, budget: Budget) -> Recipe:
        recipe = Recipe(density(0.9), Loss(counting_loss), batch=4, crop=128, learning_rate=0.01)
        # A sensor's artefacts, such as JPEG blocks, lie on the pixel grid. Aligned crops let the network learn
        # them, which is worth nothing when the sensor is unknown.
        recipe = recipe.but(align=8 if self.aligned and not self.sensors else 1)
        if budget == "quick":
            return recipe
        return recipe.but(weight_decay=0.005, schedule="plateau", validate_every=1000)

    def learn(self, training: Training) -> None:
        originals = training.train

        def through_sensor(number: int) -> Sample:
            copy, index = divmod(number, len(originals))
            if not copy:
                return originals[index]
            random = np.random.default_rng([training.seed, number])
            return random_sensor(random).capture(originals[index], number)

        self.train_on(training, Lazy(through_sensor, range(len(originals) * (1 + self.sensors))))
