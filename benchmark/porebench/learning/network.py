"""The plugin that a network and a recipe make: how it is trained and stored. `MapDetector` is how it detects."""

import statistics
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import nn

from ..core.budgets import Budget
from ..core.console import track
from ..core.pores import Array, Lazy, Sample
from ..imaging.finger import period_or_typical
from ..plugins.detector import Training, combinations
from ..plugins.maps import MapDetector
from .crops import Crops
from .devices import Precision, choose_precision
from .mapper import Mapper, Transform
from .recipe import Recipe
from .trainer import History, Step, train
from .validation import compute_validation_score

RECIPE_PARAMETERS = ("steps", "batch", "crop", "learning_rate")


class Network(MapDetector):
    """A detector that learns a pore map. A subclass defines `module` and `recipe`."""

    uses_unlabelled = False

    precision: Precision = "auto"
    # These replace the recipe's own values.
    steps: PositiveInt | None = None
    batch: PositiveInt | None = None
    crop: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None

    _mapper: Mapper
    _flops = 0.0  # of all its stages of training
    _logits: bool | None = None  # whether it was trained to give logits; None for weights that do not say

    def module(self) -> nn.Module:
        """Untrained layers that map (batch, 1, rows, columns) to the same shape, or one smaller all round."""
        raise NotImplementedError(f"{type(self).__name__} must define module(self)")

    def recipe(self, budget: Budget) -> Recipe:
        """The labels, loss and schedule under `budget`, which is "quick", "standard" or "paper"."""
        raise NotImplementedError(f"{type(self).__name__} must define recipe(self, budget)")

    def learn(self, training: Training) -> None:
        """Train `self.net`, which is new. Override this for several stages, or for a loss of another kind.

        `training` is what `fit` was given. Pass it on to `train_on`, once for each stage.
        """
        self.train_on(training, training.train)

    @property
    def net(self) -> nn.Module:
        """The module that is trained, stored and run."""
        return self._mapper.module

    @net.setter
    def net(self, module: nn.Module) -> None:
        self._mapper = Mapper(module)

    def use(self, net: nn.Module) -> None:
        """Make `net` the module that is trained, stored and run."""
        self.net = net

    def fit(self, training: Training) -> None:
        self.device = training.device
        if self.normalise:
            sparse = training.train[:: max(1, len(training.train) // 40)]
            self.period = statistics.median(period_or_typical(sample.image) for sample in sparse)
        torch.manual_seed(training.seed)
        self.use(self.module())
        self._logits, self._flops = self.recipe(training.budget).loss.logits, 0.0
        self.learn(training)

    def fit_further(self, training: Training) -> None:
        """Fine-tune: train the weights that it has on `training.train`, in place of new ones."""
        self.device = training.device
        recipe = self._with_changes(self.further_recipe(training.budget))
        self.train_on(training, training.train, stage="fine-tuning", recipe=recipe)

    def further_recipe(self, budget: Budget) -> Recipe:
        """The recipe of `fit_further`: gentler than `recipe`, and with flips, since there are few images."""
        recipe = self.recipe(budget)
        return recipe.but(learning_rate=recipe.learning_rate / 3, flips=True, align=1)

    def settled(self, budget: Budget) -> Recipe:
        """The recipe, with the user's changes."""
        return self._with_changes(self.recipe(budget))

    def _with_changes(self, recipe: Recipe) -> Recipe:
        changes = {name: value for name in RECIPE_PARAMETERS if (value := getattr(self, name)) is not None}
        return recipe.but(**changes, **({"epochs": None} if self.steps else {}))

    def train_on(
        self,
        training: Training,
        samples: Sequence[Sample],
        *,
        stage: str = "training",
        recipe: Recipe | None = None,
        unlabelled: Sequence[Array] = (),
        step: Step | None = None,
        extra: nn.Module | None = None,
        sampler: type[Crops] = Crops,
    ) -> History:
        """Train `self.net` on `samples`, with this detector's views, recipe, validation and checkpoints.

        `stage` names the checkpoint, so each call needs its own. `recipe` takes the place of the detector's own.
        The other keywords are `porebench.train`'s.
        """

        def viewed(sample: Sample) -> Sample:
            view = self.whole_view(sample.image)
            return Sample(view.pixels, view.forward(sample.pores))

        def validate() -> float:
            self._mapper.weights_changed()
            return compute_validation_score(self, training, validation_images, self._judged_under(training.budget))

        validation_images = Lazy(cache(lambda index: training.validation[index].image), range(len(training.validation)))
        recipe = recipe or self.settled(training.budget)
        self._logits = recipe.loss.logits
        history = train(
            self.net,
            recipe,
            track(Lazy(viewed, samples), f"{self.name} images"),
            seed=training.seed,
            device=self.device,
            precision=self.precision,
            validate=validate if training.score else None,
            step=step,
            unlabelled=Lazy(lambda image: self.whole_view(image).pixels, unlabelled),
            extra=extra,
            sampler=sampler,
            checkpoint=training.checkpoints and training.checkpoints / f"{stage}.safetensors",
            title=f"{self.name} {stage}",
        )
        self._mapper.weights_changed()
        self._flops += history.flops
        return history

    def _judged_under(self, budget: Budget) -> list[dict[str, Any]]:
        """The read-outs whose best F steers the training: all that tuning will try, or under `paper` the published one.

        A poor default would hide the network's gains, and so end its training early.
        """
        tuned = {} if budget == "paper" else self.candidates()
        return combinations({name: values for name, values in tuned.items() if name in self.postprocessing})

    def gives_logits(self) -> bool:
        """Whether a sigmoid turns the module's output into the pore map."""
        return self.recipe("quick").loss.logits if self._logits is None else self._logits

    def select_transform(self, pixels: Array | None) -> Transform | None:
        """A function that modifies a copy of `net` before it runs on a view's `pixels`, or None to run `net` itself.

        One copy is cached for each function. `pixels` is None for an ONNX export, which must serve every image.
        """
        return None

    def respond(self, pixels: Array) -> Array:
        return self.compute_map(pixels, self.select_transform(pixels))

    def compute_map(self, pixels: Array, transform: Transform | None) -> Array:
        """The pore map of a view's `pixels`, from `net` after `transform`."""
        return self._mapper(
            pixels,
            logits=self.gives_logits(),
            device=self.device,
            precision=self.precision,
            tile=self.tile,
            transform=transform,
        )

    def state(self) -> dict[str, Array]:
        logits = {} if self._logits is None else {"logits": np.array(self._logits)}
        return self._mapper.arrays() | {"period": np.array(self.period), "flops": np.array(self._flops)} | logits

    def load_state(self, state: Mapping[str, Array]) -> None:
        self.use(self.module())
        self._mapper.load(state)
        self.period, self._flops = float(state["period"]), float(state.get("flops", 0))
        self._logits = bool(state["logits"]) if "logits" in state else None

    def describe(self) -> dict[str, Any]:
        return {
            "parameters": sum(parameter.numel() for parameter in self.net.parameters()),
            "train_flops": self._flops or None,
            "precision": choose_precision(self.precision, self.device),
            "threads": torch.get_num_threads(),
        }

    @classmethod
    def family(cls) -> str:
        return "learned"
