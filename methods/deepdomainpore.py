"""DeepResPore with unsupervised domain adaptation."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional

from porebench import Array, Batch, Budget, Lazy, Recipe, Share, Training, register

from ._domains import (
    SOURCE_BUFFERS,
    add_source_statistics,
    average_statistics,
    fit_domain_boundary,
    is_source_image,
    swap_statistics,
    use_source_statistics,
)
from .deeprespore import DeepResPore

INPUT_EPSILON = 1e-5
BOUNDARY_IMAGE_COUNT = 40  # the maximum for each domain
ADAPTATION = 0.0005


def reverse_gradient(x: Tensor, factor: float) -> Tensor:
    """The identity, with its gradient multiplied by -factor (equations 10 and 11)."""
    passed = x.view_as(x)
    passed.register_hook(lambda gradient: -factor * gradient)
    return passed


@register("deepdomainpore")
class DeepDomainPore(DeepResPore):
    """DeepResPore, trained so that a classifier cannot tell which sensor a pore map came from."""

    citation = "Unsupervised Domain Adaptation for Cross-sensor Pore Detection in High-resolution Fingerprint Images"
    assumed = (
        *DeepResPore.assumed,
        "The domain classifier is three linear layers, the hidden ones of 100 units. Under every budget it is "
        "trained as in the paper, by Adam at 0.0001.",
        "Equation 3 may be a mean or a sum over a patch, which changes what lambda means. Here it is a mean. `paper` "
        "keeps 0.005. The other budgets have 0.0005, which validated better than 0.005 and 0 in one seed, averaged "
        "over L3SF-cross and synthetic IITI.",
        "The output's batch norm starts with a scale of 0.15, the spread of the labels.",
        "The paper does not mention batch-norm statistics. Here each domain has its own forward pass and its own "
        "running statistics. `statistics=shared` uses one set, the mean of both.",
        "The input is standardised by a batch norm without parameters, so each domain has mean 0 and variance 1.",
        "A linear discriminant on mean intensity and four frequency bands assigns each image to a domain. "
        "`statistics=source` or `target` overrides it. An ONNX export has the target's statistics.",
        "`paper` keeps the epoch with the best F on the target's validation images, where a protocol has them.",
    )
    uses_unlabelled = True
    target_validation_budgets = ("paper",)
    postprocessing = (*DeepResPore.postprocessing, "statistics")
    budgets = {
        "quick": {**DeepResPore.budgets["quick"], "adaptation": ADAPTATION},
        "standard": {"adaptation": ADAPTATION},
        "paper": DeepResPore.budgets["paper"],
    }

    floor: Share = 0.001  # on a much coarser sensor, its best threshold can be as low as 0.005
    adaptation: NonNegativeFloat = 0.005  # lambda
    statistics: Literal["auto", "source", "target", "shared"] = "auto"  # the running statistics used for detection

    _domain_boundary: Array | None = None  # None if the weights have a single set of running statistics

    def module(self) -> nn.Sequential:
        norm = nn.BatchNorm2d(1)
        nn.init.constant_(norm.weight, 0.15)
        layers = nn.Sequential(*super().module(), norm, nn.ReLU()).named_children()
        # Without it, zero padding would be a different grey level relative to each domain's images.
        input_norm = nn.BatchNorm2d(1, INPUT_EPSILON, affine=False)
        module = nn.Sequential(OrderedDict([("input_norm", input_norm), *layers]))
        add_source_statistics(module)
        return module

    def recipe(self, budget: Budget) -> Recipe:
        return super().recipe(budget).but(extra_learning_rate=0.0001)

    def learn(self, training: Training) -> None:
        recipe = self.settled(training.budget)
        classifier = nn.Sequential(nn.Flatten(), nn.Linear(recipe.crop**2, 100), nn.Linear(100, 100), nn.Linear(100, 2))

        def compute_loss(batch: Batch) -> Tensor:
            with use_source_statistics(self.net):
                source_maps = self.net(batch.images).float()
            maps = torch.cat([source_maps, self.net(batch.unlabelled).float()])
            logits = classifier(reverse_gradient(maps, self.adaptation))
            domains = (torch.arange(len(maps), device=maps.device) >= len(source_maps)).long()
            # Equation 5 adds the two domains' mean losses, which is twice the mean over both.
            return recipe.loss.compute(source_maps, batch.labels) + 2 * functional.cross_entropy(logits, domains)

        def sample_inputs(images: Sequence[Array]) -> Iterator[Array]:
            return (self.whole_view(image).pixels for image in images[:: len(images) // BOUNDARY_IMAGE_COUNT + 1])

        source_images = Lazy(lambda sample: sample.image, training.train)
        self._domain_boundary = fit_domain_boundary(sample_inputs(source_images), sample_inputs(training.unlabelled))
        self.train_on(training, training.train, unlabelled=training.unlabelled, step=compute_loss, extra=classifier)

    def fit_further(self, training: Training) -> None:
        """Fine-tuning has one domain, and updates one set of statistics, so the result uses that set for all images."""
        self._domain_boundary = None
        super().fit_further(training)

    def select_transform(self, pixels: Array | None) -> Callable[[nn.Module], None] | None:
        if self._domain_boundary is None:
            return None
        if self.statistics == "auto" and pixels is not None:
            return swap_statistics if is_source_image(pixels, self._domain_boundary) else None
        return {"source": swap_statistics, "shared": average_statistics}.get(self.statistics)

    def state(self) -> dict[str, Array]:
        state: dict[str, Array] = super().state()
        return state if self._domain_boundary is None else state | {"domain_boundary": self._domain_boundary}

    def load_state(self, state: Mapping[str, Array]) -> None:
        # Weights of 0.2.0 and earlier have no input norm, and one set of statistics that serves both domains.
        identity = {
            "net.input_norm.running_mean": np.zeros(1),
            "net.input_norm.running_var": np.ones(1) - INPUT_EPSILON,
        }
        state = {**identity, **state}
        source_defaults = {
            key.removesuffix(target_name) + source_name: array
            for key, array in state.items()
            for target_name, source_name in SOURCE_BUFFERS.items()
            if key.endswith(target_name)
        }
        super().load_state({**source_defaults, **state})
        self._domain_boundary = state.get("domain_boundary")
