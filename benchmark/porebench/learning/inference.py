"""The one path from an image to a network's pore map."""

import copy
import math
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..core.pores import Array
from ..imaging.tiles import spans
from .devices import Precision, autocast, choose_precision, repeatable
from .geometry import Geometry

# Values in the largest layer's output: what stays in a CPU's cache, and the most to hold at once.
_CACHE_VALUES, _MEMORY_VALUES = 1_300_000, 140_000_000


class Predictor:
    """A frozen copy of a network, arranged for speed.

    `as_is` keeps its layers and their memory layout, for code that may index the one or rely on the other.
    """

    def __init__(
        self,
        module: nn.Module,
        geometry: Geometry,
        *,
        logits: bool,
        device: str,
        precision: Precision = "auto",
        as_is: bool = False,
    ) -> None:
        self.geometry, self.logits, self.device = geometry, logits, device
        self.precision = choose_precision(precision, device)
        module = nn.Sequential(copy.deepcopy(module)).eval().requires_grad_(False)
        for parameter in module.parameters():  # folding adds up in memory order, which training changes
            parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
        if self.precision == "bf16":  # with 8 bits of mantissa, neighbours on a peak would tie
            head = f"0.{geometry.head}".rstrip(".")
            module.set_submodule(head, _FullPrecision(module.get_submodule(head)))
        self.layout = torch.contiguous_format if as_is else torch.channels_last
        module = module if as_is else streamlined(module)
        self.module = module.to(device, memory_format=self.layout)  # type: ignore[call-overload]

    def __call__(self, pixels: Array, *, side: int | None = None, overlap: bool = True) -> Array:
        """The map of `pixels`, (rows, columns) or (rows, columns, channels), at the same size.

        Overlapping tiles of about `side` give the whole image's map. Without `overlap`, each tile of
        exactly `side` is seen alone.
        """
        margin, stride = self.geometry.margin, self.geometry.stride
        side = side or self._tile_side()
        unit, halo = (stride, self.geometry.halo) if overlap else (math.lcm(side, stride), 0)
        rows, columns = pixels.shape[:2]
        spare = (-rows % unit, -columns % unit)
        padded = np.atleast_3d(pixels).astype(np.float32, copy=False)
        if margin or any(spare):
            padded = np.pad(padded, [*((margin, margin + extra) for extra in spare), (0, 0)], "reflect")
        source = torch.from_numpy(np.require(padded, requirements=["C", "W"])).to(self.device)
        result = torch.empty(rows + spare[0], columns + spare[1], device=self.device)
        tiles = list(product(*(spans(n, n if halo is None else side, halo or 0, unit) for n in result.shape)))
        values = math.prod(span.seen.stop - span.seen.start + 2 * margin for span in tiles[0])
        room = _CACHE_VALUES if self.device == "cpu" else _MEMORY_VALUES
        size = max(1, int(room / (values * self.geometry.depth)))
        with torch.inference_mode(), repeatable(self.device), autocast(self.device, self.precision):
            for first in range(0, len(tiles), size):
                batch = tiles[first : first + size]
                crops = [source[y.widened(2 * margin), x.widened(2 * margin)] for y, x in batch]
                inputs = torch.stack(crops).permute(0, 3, 1, 2)
                if self.layout == torch.contiguous_format:
                    inputs = inputs.clone(memory_format=self.layout)
                outputs = self.module(inputs).float()
                for (y, x), output in zip(batch, outputs.sigmoid() if self.logits else outputs, strict=True):
                    result[y.kept, x.kept] = output[0, y.local, x.local]
        return np.ascontiguousarray(result[:rows, :columns].cpu().numpy())

    def _tile_side(self) -> int:
        """As small as the cache wants, unless the overlap would then waste more than a tenth of the work."""
        geometry = self.geometry
        largest = math.sqrt(_MEMORY_VALUES / geometry.depth)
        if self.device != "cpu":
            return int(largest)
        thrifty = 32 * geometry.margin + 40 * (geometry.halo or 0)
        return int(min(max(math.sqrt(_CACHE_VALUES / geometry.depth), thrifty), largest, 1024))


class _FullPrecision(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            output: Tensor = self.layer(x.float())
        return output


class _SlidingMaximum(nn.Module):
    """An unpadded stride-1 maximum. `MaxPool2d` also finds indices, which takes several times longer."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        for axis in (2, 3):
            first, second, *rest = (x.narrow(axis, i, x.shape[axis] - self.side + 1) for i in range(self.side))
            x = torch.maximum(first, second)
            for shifted in rest:
                x.clamp_min_(shifted)
        return x


def streamlined(module: nn.Module) -> nn.Module:
    """Rewrite an evaluation-mode module in place, to compute the same function with fewer passes."""
    if type(module) is not nn.Sequential:
        for name, child in module.named_children():
            setattr(module, name, streamlined(child))
        return module
    layers: list[nn.Module] = []
    for layer in _flattened(module):
        before = layers[-1] if layers else None
        if type(before) is nn.Conv2d and _fixed_norm(layer):
            layers[-1] = fuse_conv_bn_eval(before, layer)  # type: ignore[arg-type]
        elif _fixed_norm(before) and type(layer) is nn.Conv2d and layer.padding == (0, 0) and layer.groups == 1:
            layers[-1] = _absorbed(before, layer)  # type: ignore[arg-type]
        elif type(layer) is nn.ReLU and type(before) is nn.Conv2d:
            layers.append(nn.ReLU(inplace=True))
        elif type(layer) is nn.MaxPool2d and (layer.stride, layer.padding, layer.dilation) == (1, 0, 1):
            side = layer.kernel_size
            layers.append(_SlidingMaximum(side) if isinstance(side, int) and side > 1 else layer)
        elif not isinstance(layer, nn.Dropout | nn.Dropout2d | nn.Identity):
            layers.append(streamlined(layer))
    return nn.Sequential(*layers)


def _flattened(module: nn.Module) -> Iterator[nn.Module]:
    if type(module) is nn.Sequential:
        for layer in module:
            yield from _flattened(layer)
    else:
        yield module


def _fixed_norm(layer: nn.Module | None) -> bool:
    return type(layer) is nn.BatchNorm2d and layer.affine and layer.track_running_stats


def _absorbed(norm: nn.BatchNorm2d, convolution: nn.Conv2d) -> nn.Conv2d:
    """Batch norm folded into the convolution after it, which is exact only without padding."""
    assert norm.running_var is not None and norm.running_mean is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    shift = (convolution.weight * (norm.bias - norm.running_mean * scale)[:, None, None]).sum((1, 2, 3))
    folded = copy.deepcopy(convolution)
    folded.weight.mul_(scale[:, None, None])
    folded.bias = nn.Parameter(shift if folded.bias is None else shift + folded.bias, requires_grad=False)
    return folded
