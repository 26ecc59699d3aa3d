"""The survey's training, which its baseline and the networks that it describes share."""

import math

from porebench import Budget, Recipe


def like_the_survey(recipe: Recipe, budget: Budget, sampler: str = "balanced") -> Recipe:
    """Dense crops; under `paper`, the survey's training, with its epochs of 200,000 patches."""
    if budget != "paper":
        return recipe.on_crops(budget)
    epoch = math.ceil(200_000 / 128)
    return recipe.on_patches(128, "adam", 0.001, sampler=sampler, flips=True, jitter=0.2).but(
        steps=100 * epoch, validate_every=epoch, patience=10
    )
