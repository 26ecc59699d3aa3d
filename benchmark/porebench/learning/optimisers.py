"""The optimisers that a recipe can name."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .recipe import Recipe


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made orthogonal (Jordan et al., 2024), for convolution kernels.

    torch's own takes matrices only, and iterates in bf16, which most CPUs emulate slowly.
    """

    def __init__(self, kernels: Sequence[Tensor], lr: float, weight_decay: float) -> None:
        alike = defaultdict(list)
        for kernel in kernels:
            alike[kernel.shape].append(kernel)
        super().__init__([{"params": group} for group in alike.values()], {"lr": lr, "decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            kernels = group["params"]
            gradients = [torch.zeros_like(k) if k.grad is None else k.grad for k in kernels]
            gradient = torch.stack([each.permute(0, 2, 3, 1) for each in gradients])
            state = self.state[kernels[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            update = _orthogonal(gradient.lerp(state["momentum"].lerp_(gradient, 0.1), 0.9).flatten(2))
            for kernel, change in zip(kernels, update.reshape(gradient.shape), strict=True):
                kernel.mul_(1 - group["lr"] * group["decay"]).sub_(change.permute(0, 3, 1, 2), alpha=group["lr"])


def _orthogonal(matrices: Tensor) -> Tensor:
    """A Newton-Schulz iteration, which moves every singular value near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def optimisers(module: nn.Module, recipe: Recipe, head: nn.Module) -> list[torch.optim.Optimizer]:
    """Optimisers that between them cover the trainable parameters. Muon leaves `head` to Adam."""
    trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if recipe.optimiser == "sgd":
        return [torch.optim.SGD(trainable, recipe.learning_rate)]
    if recipe.optimiser == "adam":
        return [torch.optim.Adam(trainable, recipe.learning_rate, fused=True)]
    kernels = [p for p in trainable if p.ndim == 4 and p is not getattr(head, "weight", None)]
    rest = [p for p in trainable if all(p is not kernel for kernel in kernels)]
    made: list[torch.optim.Optimizer] = []
    if kernels:
        made.append(Muon(kernels, recipe.learning_rate, recipe.weight_decay))
    if rest:
        made.append(torch.optim.Adam(rest, recipe.learning_rate / 2, (0.9, 0.99), 1e-10, fused=True))
    return made
