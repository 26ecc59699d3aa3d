"""What a network does to an image's size and how far it looks, found by running it."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..core.errors import PorebenchError

_PROBE = 64


@dataclass(frozen=True)
class Geometry:
    margin: int  # pixels that the output loses on each side
    stride: int  # the input's sides are multiples of this, besides the margins
    halo: int | None  # output pixels at a tile's edge that its padding affects; None if that is all of them
    depth: float  # values per input pixel in the largest layer
    head: str  # the name of the last convolution


def measure(module: nn.Module, channels: int = 1) -> Geometry:
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    device = next(module.parameters()).device
    outputs: list[tuple[str, nn.Module, torch.Size]] = []

    def run(probe: Tensor) -> Tensor:
        outputs.clear()
        with torch.no_grad():
            output: Tensor = module(probe)
        return output

    hooks = [
        layer.register_forward_hook(lambda layer, _, out, name=name: outputs.append((name, layer, out.shape)))
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.MaxPool2d | nn.AvgPool2d)
    ]
    try:
        shape = run(torch.zeros(1, channels, _PROBE, _PROBE + 32, device=device)).shape
        margin = (_PROBE - shape[2]) // 2 if len(shape) == 4 else -1
        if margin < 0 or shape != (1, 1, _PROBE - 2 * margin, _PROBE + 32 - 2 * margin) or not outputs:
            raise PorebenchError(
                f"the network turns an input of shape (1, {channels}, {_PROBE}, {_PROBE + 32}) into "
                f"{tuple(shape)}; it must be convolutional, and give one channel at the input's resolution"
            )
        stride = max(32 // (size[3] - size[2]) for _, _, size in outputs if size[3] > size[2])
        depth = max(size[1] * ((size[3] - size[2]) / 32) ** 2 for _, _, size in outputs)
        head = [name for name, layer, _ in outputs if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)][-1]

        # A NaN spreads to exactly the outputs that depend on its pixel.
        halo = None
        for side in (_PROBE, 2 * _PROBE, 4 * _PROBE, 8 * _PROBE):
            probe = torch.zeros(1, channels, side, side, device=device)
            probe[..., side // 2 : side // 2 + stride, side // 2 : side // 2 + stride] = torch.nan
            reached = run(probe)[0, 0].isnan().nonzero() + margin
            if len(reached) and margin < reached.min() and reached.max() < side - margin - 1:
                reach = max(side // 2 - int(reached.min()), int(reached.max()) - (side // 2 + stride - 1))
                halo = -(-max(reach - margin, 0) // stride) * stride
                break
    finally:
        for hook in hooks:
            hook.remove()
        for layer, training in modes.items():
            layer.training = training
    return Geometry(margin, stride, halo, depth, head)
