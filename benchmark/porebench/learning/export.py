"""A network as an ONNX graph for images of any size."""

import copy
import io
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..core.errors import PorebenchError, one_line
from ..imaging.runtime import INPUT, OPSET
from .geometry import Geometry, measure

OUTPUT = "pore_map"
_TRACED_SIDE = 128


class Graph(NamedTuple):
    content: bytes
    geometry: Geometry


def graph_of(module: nn.Module, *, logits: bool, gains: Sequence[float], offsets: Sequence[float]) -> Graph:
    """From one channel to the pore map. The module gets a channel for each of `gains`, scaled and then offset."""
    module = copy.deepcopy(module).cpu().to(memory_format=torch.contiguous_format)
    geometry = measure(module, len(gains))
    whole = _Whole(module, logits, gains, offsets).eval().requires_grad_(False)
    example = torch.zeros(1, 1, *[_TRACED_SIDE + 2 * geometry.margin] * 2)
    axes = {INPUT: {2: "rows", 3: "columns"}, OUTPUT: {2: "map_rows", 3: "map_columns"}}
    buffer = io.BytesIO()
    try:
        with warnings.catch_warnings():  # of sizes that tracing may fix; the caller tries the graph at another size
            warnings.simplefilter("ignore")
            torch.onnx.export(
                whole,
                (example,),
                buffer,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        raise PorebenchError(f"torch cannot write this network as ONNX ({one_line(error)[:200]})") from None
    return Graph(buffer.getvalue(), geometry)


class _Whole(nn.Module):
    def __init__(self, module: nn.Module, logits: bool, gains: Sequence[float], offsets: Sequence[float]) -> None:
        super().__init__()
        self.layers = nn.Sequential(module, *([nn.Sigmoid()] if logits else []))
        if list(gains) != [1] or list(offsets) != [0]:
            scaling = nn.Conv2d(1, len(gains), 1)
            scaling.load_state_dict({"weight": torch.tensor(gains).view(-1, 1, 1, 1), "bias": torch.tensor(offsets)})
            self.layers.insert(0, scaling)

    def forward(self, x: Tensor) -> Tensor:
        pore_map: Tensor = self.layers(x)
        return pore_map
