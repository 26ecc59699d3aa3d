"""How a network is trained: its labels, its loss and its schedule."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from ..core.budgets import Budget

QUICK_FLOPS = 1.5e12  # the arithmetic that every network gets under `quick`, forward and backward


@dataclass(frozen=True)
class Labels:
    """A pixel's label, from its offset (dx, dy) to a pore. It is 0 further than `reach` along either axis."""

    profile: Callable[[Tensor, Tensor], Tensor]
    reach: float
    overlap: Literal["amax", "sum"] = "amax"  # the nearest pore's label, or the total of all


def cone(radius: float) -> Labels:
    """1 - d / r within the radius: the survey's soft label, and equation 12 of DeepDomainPore."""
    return Labels(lambda dx, dy: (1 - torch.hypot(dx, dy) / radius).clamp(min=0), radius)


def disc(radius: float) -> Labels:
    return Labels(lambda dx, dy: (dx**2 + dy**2 <= radius**2).float(), radius)


def box(side: int) -> Labels:
    return Labels(lambda dx, dy: (torch.maximum(dx.abs(), dy.abs()) < side / 2).float(), side / 2)


def density(sigma: float) -> Labels:
    """A Gaussian of unit mass at each pore, so that the sum over any area counts the pores in it."""
    area = 2 * math.pi * sigma**2
    return Labels(lambda dx, dy: torch.exp(-(dx**2 + dy**2) / (2 * sigma**2)) / area, 3.3 * sigma, "sum")


@dataclass(frozen=True)
class Loss:
    """A function of (output, labels). With `logits`, a sigmoid turns the output into the pore map."""

    compute: Callable[[Tensor, Tensor], Tensor]
    logits: bool = True


CROSS_ENTROPY = Loss(functional.binary_cross_entropy_with_logits)
SQUARED_ERROR = Loss(functional.mse_loss, logits=False)


def focal(gamma: float) -> Loss:
    """Cross-entropy, with each pixel weighted by its error to the power `gamma`."""

    def compute(output: Tensor, labels: Tensor) -> Tensor:
        entropy = functional.binary_cross_entropy_with_logits(output, labels, reduction="none")
        return ((output.sigmoid() - labels).abs() ** gamma * entropy).mean()

    return Loss(compute)


@dataclass(frozen=True)
class Recipe:
    """The defaults train on dense crops, which label every pixel of a crop in one pass."""

    labels: Labels
    loss: Loss
    steps: int | None = None  # without them, as many as cost `flops`, or under `plateau` as still gain
    flops: float = QUICK_FLOPS
    epochs: int | None = None  # of the `grid` sampler's patches, in place of `steps`
    batch: int = 4
    crop: int = 40  # the labelled side; an unpadded network's input is larger by its margins
    # dense: anywhere, and often at the image's edge. uniform: anywhere. balanced: half of them centred on a
    # labelled pixel. grid: every patch at `stride`, shuffled each epoch.
    sampler: Literal["dense", "uniform", "balanced", "grid"] = "dense"
    stride: int = 10
    align: int = 1  # dense crops start on multiples of this, as a strided network's input does when it detects
    optimiser: Literal["muon", "adam", "sgd"] = "muon"
    learning_rate: float = 0.02
    weight_decay: float = 0.01  # for muon
    extra_learning_rate: float | None = None  # Adam's, for what a custom step trains besides the module
    # anneal: falls to 0 by the last step. plateau: falls whenever validation stops improving, and then ends.
    schedule: Literal["anneal", "constant", "staircase", "plateau"] = "anneal"
    staircase: tuple[float, int] = (0.96, 2000)  # the factor, and the steps between its uses
    flips: bool = False
    jitter: float = 0  # the largest relative change of brightness and of contrast
    validate_every: int | None = None  # steps; the best checkpoint is kept. None keeps the last.
    patience: int | None = None  # validations without a gain that end the training

    def but(self, **changes: Any) -> Recipe:
        return replace(self, **changes)

    def on_crops(self, budget: Budget) -> Recipe:
        """This recipe under `quick`; otherwise one on larger crops that lasts while validation improves."""
        if budget == "quick":
            return self
        return self.but(steps=None, batch=16, crop=64, learning_rate=0.01, schedule="plateau", validate_every=1000)

    def on_patches(self, batch: int, optimiser: str, learning_rate: float, **rest: Any) -> Recipe:
        """A published recipe: by default, patches with one labelled pixel each, at a constant rate."""
        published = {"crop": 1, "sampler": "uniform", "schedule": "constant"} | rest
        return self.but(batch=batch, optimiser=optimiser, learning_rate=learning_rate, **published)
