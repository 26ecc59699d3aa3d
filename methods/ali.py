"""Ali et al.'s shallow network with handcrafted post-processing."""

from collections.abc import Iterator, Sequence

from torch import nn

from porebench import (
    Array,
    Budget,
    Network,
    Pores,
    Recipe,
    Ridges,
    Settings,
    Width,
    find_finger,
    known_finger,
    register,
)
from porebench.learning.layers import Skip, narrowed, valid_block
from porebench.learning.recipe import CROSS_ENTROPY, cone

from ._survey import like_the_survey


class OnRidges(Network):
    """A network whose detections are dropped where the Gabor-enhanced image shows a valley."""

    postprocessing = (*Network.postprocessing, "valley_limit")
    tune = {**Network.tune, "valley_limit": (-0.5, 0, 0.25, 0.5, 1, 1.5)}

    valley_limit: float = 1  # about 1 in the middle of a valley, and 0 at its edge

    def detect_under(self, image: Array, variants: Sequence[Settings]) -> Iterator[Pores]:
        with known_finger(image, find_finger(image)):
            ridges, results = Ridges(image), list(super().detect_under(image, variants))
        for variant, found in zip(variants, results, strict=True):
            yield found.select(ridges.pattern_at(found.xy) < self.under(variant).valley_limit)


@register("ali", in_all=False)
class Ali(OnRidges):
    """Six unpadded layers with two skips, whose peaks are kept only on ridges."""

    citation = "Ali et al., as the survey describes it (its [42])"
    assumed = (
        "All but the outline: six 3 x 3 layers of 64 channels over a 13 x 13 patch, and a soft label of radius 4.",
        "The post-processing is local maxima and a Gabor ridge mask. `paper` trains as the baseline does.",
    )
    budgets = {"quick": {"width": 0.25}}

    width: Width = 1

    def module(self) -> nn.Module:
        wide = narrowed(64, self.width)
        skips = (Skip(valid_block(wide, wide), valid_block(wide, wide)) for _ in range(2))
        return nn.Sequential(valid_block(1, wide), *skips, nn.Conv2d(wide, 1, 3))

    def recipe(self, budget: Budget) -> Recipe:
        return like_the_survey(Recipe(cone(4), CROSS_ENTROPY), budget)
