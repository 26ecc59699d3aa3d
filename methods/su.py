"""Su et al.'s patch classifier, run as a fully convolutional network."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

from pydantic import PositiveInt
from torch import nn

from porebench import Array, Budget, Network, ReadoutKind, Recipe, Width, register
from porebench.learning.layers import narrowed
from porebench.learning.recipe import CROSS_ENTROPY, box, disc


@register("su")
class Su(Network):
    """Seven unpadded convolutions and a wide hidden layer over a 17 x 17 patch."""

    citation = "Su et al., as the survey (its [18]) and Dahia and Segundo reimplement it"
    assumed = (
        "The defaults follow the survey's version. Its NMS boxes of 17 px are kept under `paper`; the other "
        "budgets have 7 px, as `dahia` does.",
        "Dahia's version is `batch_norm=false head=plain label=box readout=components`. Its two-way softmax is "
        "computed as the sigmoid of one logit, which gives the same probabilities.",
        "`paper` draws patches uniformly, and validates and stops as `dahia` does.",
    )
    budgets = {"quick": {"width": 0.0625, "hidden": 64}, "paper": {"box": 17}}

    width: Width = 1
    hidden: PositiveInt = 4096
    batch_norm: bool = True
    head: Literal["survey", "plain"] = "survey"  # with ReLU and batch norm before the sigmoid, or a bias
    label: Literal["disc", "box"] = "disc"
    readout: ReadoutKind = "nms"

    def module(self) -> nn.Module:
        sizes = [1, *(narrowed(channels, self.width) for channels in (64, 64, 128, 128, 256, 256, 512))]
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([*sizes, self.hidden]):
            layers += [nn.Conv2d(inputs, outputs, 3), nn.ReLU()]
            layers += [nn.BatchNorm2d(outputs)] if self.batch_norm else []
        if self.head == "plain":
            return nn.Sequential(*layers, nn.Conv2d(self.hidden, 1, 1))
        return nn.Sequential(*layers, nn.Conv2d(self.hidden, 1, 1, bias=False), nn.ReLU(), nn.BatchNorm2d(1))

    def load_state(self, state: Mapping[str, Array]) -> None:
        # Runs of 0.1.0 all have the plain head, and do not say so.
        last = max(int(name.split(".")[1]) for name in state if name.startswith("net."))
        self.head = "survey" if f"net.{last}.running_mean" in state else "plain"
        super().load_state(state)

    def recipe(self, budget: Budget) -> Recipe:
        recipe = Recipe(disc(3) if self.label == "disc" else box(7), CROSS_ENTROPY)
        if budget != "paper":
            return recipe.on_crops(budget)
        return recipe.on_patches(256, "sgd", 0.1, steps=100_000, validate_every=1000, patience=5)
