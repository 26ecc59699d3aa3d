"""Jang et al.'s plain network."""

from itertools import pairwise

from torch import nn

from porebench import Width, register
from porebench.learning.layers import narrowed

from .deeprespore import ConeRegression


@register("deeppore")
class DeepPore(ConeRegression):
    """Ten plain convolutions that regress a cone at each pore."""

    citation = "Jang et al., DeepPore, as DeepDomainPore describes it (its [16], the survey's [16])"
    assumed = (
        "3 x 3 kernels, 64 channels, same padding, He initialisation and no batch norm.",
        "DeepResPore's loss, training and 5 x 5 window.",
    )
    budgets = {"quick": {"width": 0.25}, "paper": {"tile": 80}}

    width: Width = 1

    def module(self) -> nn.Module:
        channels = narrowed(64, self.width)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([1, *[channels] * 9]):
            convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
            nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, nn.ReLU()]
        return nn.Sequential(*layers, nn.Conv2d(channels, 1, 3, padding=1))
