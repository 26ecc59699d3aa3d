"""How long a training lasts, and its learning rate along the way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from .recipe import Recipe

MOST_COUNTED_STEPS = 20_000  # a tiny module would otherwise spend hours on the overhead of its steps
_WARM_UP, _ANNEALED_SHARE = 30, 0.7
# The plateau schedule: after _STALLS validations without a gain of _GAIN points, the rate falls by _FALL. It does so
# _FALLS times, and the next plateau ends the training.
_STALLS, _GAIN, _FALL, _FALLS = 2, 0.02, 0.3, 3
_MOST_PLATEAU_STEPS, _UNVALIDATED_STEPS = 200_000, 4000


@dataclass(frozen=True)
class Schedule:
    recipe: Recipe
    steps: int  # the most that it takes

    @classmethod
    def of(cls, recipe: Recipe, *, patches: int, step_flops: float, validated: bool) -> Schedule:
        """`patches` is the number in an epoch, and `step_flops` the counted arithmetic of one step."""
        stated = recipe.steps if recipe.epochs is None else recipe.epochs * math.ceil(patches / recipe.batch)
        if recipe.schedule != "plateau":
            return cls(recipe, stated or min(max(1, round(recipe.flops / max(step_flops, 1))), MOST_COUNTED_STEPS))
        if stated is None and validated and recipe.validate_every:
            return cls(recipe, _MOST_PLATEAU_STEPS)
        return cls(recipe.but(schedule="anneal"), stated or _UNVALIDATED_STEPS)  # its end is known, so anneal to it

    def rate(self, step: int, validations: Sequence[float] = ()) -> float:
        """The share of the learning rate in force at `step`, counted from 0, after these validation scores."""
        if self.recipe.schedule == "staircase":
            factor, every = self.recipe.staircase
            return float(factor ** (step // every))
        if self.recipe.schedule == "constant":
            return 1
        warmed = min(1, (step + 1) / min(_WARM_UP, self.steps / 4))
        if self.recipe.schedule == "plateau":
            return float(warmed * _FALL ** _plateaus(validations))
        return min(warmed, (1 - step / self.steps) / _ANNEALED_SHARE)

    def has_stalled(self, validations: Sequence[float]) -> bool:
        if self.recipe.schedule == "plateau" and _plateaus(validations) > _FALLS:
            return True
        return self.recipe.patience is not None and since_best(validations) >= self.recipe.patience > 0


def since_best(validations: Sequence[float]) -> int:
    return len(validations) - 1 - validations.index(max(validations)) if validations else 0


def _plateaus(validations: Sequence[float]) -> int:
    best, stalls, plateaus = -math.inf, 0, 0
    for score in validations:
        stalls = 0 if score > best + _GAIN else stalls + 1
        best = max(best, score)
        if stalls == _STALLS:
            stalls, plateaus = 0, plateaus + 1
    return plateaus
