import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from porebench.imaging.runtime import session_of


def test_a_saved_network_computes_what_torch_does(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    convnet = importlib.import_module("convnet")
    random = np.random.default_rng(0)

    def values(*shape):
        return random.normal(size=shape).astype(np.float16).astype(np.float32)

    first = convnet.Convolution(values(4, 4, 1, 5), values(5), 2)
    last = convnet.Convolution(values(3, 3, 5, 2), values(2), 1)
    convnet.ConvNet((first, last)).save(tmp_path / "net.onnx")

    def through(layer, maps):
        return conv2d(maps, torch.tensor(layer.kernel).permute(3, 2, 0, 1), torch.tensor(layer.bias), layer.stride, 1)

    images = values(3, 10, 14)
    expected = through(last, through(first, torch.tensor(images)[:, None]).relu())
    assert session_of(tmp_path / "net.onnx")(images) == pytest.approx(expected.numpy(), abs=1e-4)
