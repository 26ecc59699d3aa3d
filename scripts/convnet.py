"""Writing a small plain convolutional network as the ONNX file that `porebench.imaging.runtime` runs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from porebench.core.files import write_whole
from porebench.core.pores import Array
from porebench.imaging.runtime import INPUT, OPSET

_IR_VERSION = 7  # the file format that goes with `OPSET`


@dataclass(frozen=True, eq=False)
class Convolution:
    """Padded with zeros to keep the size, but for its stride."""

    kernel: Array  # (side, side, inputs, outputs)
    bias: Array
    stride: int


@dataclass(frozen=True)
class ConvNet:
    """Convolutions with a ReLU between each two."""

    layers: tuple[Convolution, ...]

    def save(self, path: Path) -> None:
        """Kernels are stored with 16 bits, which halves the file, and are computed with 32."""
        nodes, weights, maps = [], [], INPUT
        for number, layer in enumerate(self.layers):
            stored, kernel, bias, linear = (f"{number}.{part}" for part in ("stored", "kernel", "bias", "linear"))
            weights.append(numpy_helper.from_array(layer.kernel.transpose(3, 2, 0, 1).astype(np.float16), stored))
            weights.append(numpy_helper.from_array(layer.bias.astype(np.float32), bias))
            pads, strides = [(len(layer.kernel) - layer.stride + 1) // 2] * 4, [layer.stride] * 2
            nodes.append(helper.make_node("Cast", [stored], [kernel], to=TensorProto.FLOAT))
            nodes.append(helper.make_node("Conv", [maps, kernel, bias], [linear], pads=pads, strides=strides))
            maps = linear
            if layer is not self.layers[-1]:
                maps = f"{number}.rectified"
                nodes.append(helper.make_node("Relu", [linear], [maps]))
        outputs = len(self.layers[-1].bias)
        source = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["batch", 1, "rows", "columns"])
        result = helper.make_tensor_value_info(maps, TensorProto.FLOAT, ["batch", outputs, "map_rows", "map_columns"])
        graph = helper.make_graph(nodes, path.stem, [source], [result], weights)
        model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
        write_whole(path, model.SerializeToString(), durable=True)
