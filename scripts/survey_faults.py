"""A plugin that puts the training faults of the survey's code back, to measure what each costs."""

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from porebench import Array, Budget, Crops, Lazy, Network, PorebenchError, Recipe, Sample, Training, register
from porebench.learning.recipe import disc
from porebench_methods.baseline import Baseline
from porebench_methods.dahia import Dahia
from porebench_methods.su import Su


class FaultyPatches(Network):
    """Training under `paper`, with any of four faults in its patches. The survey trains all its networks alike."""

    shifted: bool = False  # labels are one pixel off along both axes
    overwritten: bool = False  # a later pore's label replaces a nearer one's
    negatives_from: PositiveInt | None = None  # patches without a pore come from so many first images
    fading: bool = False  # brightness and contrast are each scaled by a factor from 0 to 1

    def learn(self, training: Training) -> None:
        if self.settled(training.budget).crop != 1:
            raise PorebenchError("these are faults of training on patches; use --budget paper")
        faults = self

        class Patches(Crops):
            def anywhere(self, random: np.random.Generator, count: int, overhang: int = 0) -> Array:
                corners = super().anywhere(random, count, overhang)
                corners[:, 0] %= faults.negatives_from or len(self.shapes)  # L3-SF's images are all of one size
                return corners

            def jittered(self, random: np.random.Generator, images: Tensor) -> Tensor:
                if not faults.fading:
                    return super().jittered(random, images)
                brightness, contrast = torch.as_tensor(
                    random.random((2, len(images), 1, 1, 1), np.float32), device=self.device
                )
                grey = (images / 4 + 0.5) * brightness  # the network's input is 4 * (image - 0.5)
                mean = grey.mean((2, 3), keepdim=True)
                faded: Tensor = mean + contrast * (grey - mean)
                return (faded - 0.5) * 4

            def labels(self, corners: Array) -> Tensor:
                if not faults.overwritten:
                    return super().labels(corners)
                image, top, left = torch.as_tensor(corners, device=self.device).T
                x, y = self.pores[image].unbind(2)
                values = self.recipe.labels.profile(left[:, None] - x, top[:, None] - y)
                latest = ((values > 0) * torch.arange(x.shape[1], device=self.device)).argmax(1, keepdim=True)
                return values.gather(1, latest).view(-1, 1, 1, 1)

        samples = Lazy(lambda sample: Sample(sample.image, sample.pores - self.shifted), training.train)
        self.train_on(training, samples, sampler=Patches)


class SurveysSGD(FaultyPatches):
    """SGD as the survey's code runs it: disc labels, and balanced and flipped patches."""

    def recipe(self, budget: Budget) -> Recipe:
        return super().recipe(budget).but(labels=disc(3), sampler="balanced", flips=True)


@register("baseline-faulty")
class FaultyBaseline(FaultyPatches, Baseline):  # type: ignore[misc]
    """The baseline, as the survey's code trains it."""


@register("dahia-survey")
class SurveysDahia(SurveysSGD, Dahia):  # type: ignore[misc]
    """`dahia`, as the survey's code trains it. It is the only network whose learning rate that code decays."""

    decay_every: PositiveInt = 125  # steps; Dahia and Segundo have 2,000

    def recipe(self, budget: Budget) -> Recipe:
        return super().recipe(budget).but(schedule="staircase", staircase=(0.96, self.decay_every))


@register("su-survey")
class SurveysSu(SurveysSGD, Su):  # type: ignore[misc]
    """`su`, as the survey's code trains it."""
