"""DeepResPore, fine-tuned on a few labelled images of the target sensor."""

from torch import nn

from porebench import Budget, PorebenchError, Recipe, Training, register

from .deeprespore import ConeRegression, DeepResPore


@register("deeprespore-ft")
class DeepResPoreFineTuned(ConeRegression):
    """A trained `deeprespore` with a new last layer, which alone is trained on target labels."""

    citation = "DeepDomainPore, section III-B"
    assumed = ("Adam, with batches of 8. The last epoch is kept: the target has no other labels to pick one.",)
    parent = "deeprespore"
    uses_target_labels = True
    budgets = {"paper": {"tile": 80}}

    source: DeepResPore

    def module(self) -> nn.Sequential:
        return self.source.module()

    def recipe(self, budget: Budget) -> Recipe:
        recipe = super().recipe(budget).but(validate_every=None)
        if budget == "paper":
            return recipe.but(epochs=20, learning_rate=0.01)
        return recipe.but(flops=recipe.flops / 10) if budget == "quick" else recipe.but(steps=2000)

    def learn(self, training: Training) -> None:
        if self.normalise != self.source.normalise:
            raise PorebenchError("set normalise alike for deeprespore and deeprespore-ft: --set normalise=true")
        net = self.module()
        net[:-1].load_state_dict(self.source.net.state_dict(), strict=False)
        net[:-1].requires_grad_(False)
        self.use(net)
        self.train_on(training, training.target)
