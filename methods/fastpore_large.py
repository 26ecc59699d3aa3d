"""The larger fastpore."""

from porebench import Budget, Recipe, register

from .fastpore import FastPore


@register("fastpore-large", in_all=False)
class FastPoreLarge(FastPore):
    """`fastpore` at twice the working resolution, wider and deeper, for where accuracy counts and a GPU is at hand."""

    budgets = {"quick": {"channels": 16, "deep_channels": 32, "blocks": 2}}

    stride = 2
    channels = 64
    deep_channels = 128
    blocks = 6

    def recipe(self, budget: Budget) -> Recipe:
        recipe = super().recipe(budget)
        return recipe if budget == "quick" else recipe.but(batch=16)
