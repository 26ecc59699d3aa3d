"""How much arithmetic a network does."""

import torch
from torch import nn

_PROBE = 96


def flops_per_pixel(module: nn.Module) -> float:
    """Of its convolutions, for each pixel that it labels. The module is left in evaluation mode.

    The trainer uses torch's own counter. That takes two seconds to load, for which all of a command's jobs would wait.
    """
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]
    counts: list[int] = []
    hooks = [
        layer.register_forward_hook(lambda conv, _, out: counts.append(2 * conv.weight.numel() * out[0, 0].numel()))
        for layer in layers
    ]
    try:
        with torch.no_grad():
            output = module.eval()(layers[0].weight.new_zeros(1, layers[0].in_channels, _PROBE, _PROBE))
    finally:
        for hook in hooks:
            hook.remove()
    return sum(counts) / int(output.numel())
