"""What porebench decides about GPUs, against a stand-in for `torch.cuda`."""

import gc
import warnings
import weakref
from unittest.mock import Mock

import pytest
import torch
from torch import nn

from porebench import PorebenchError, Recipe, load_model, train
from porebench.learning import trainer
from porebench.learning.devices import choose_device, choose_precision
from porebench.learning.recipe import CROSS_ENTROPY, cone

BUILDS = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_100"]


@pytest.fixture
def machine(monkeypatch):
    def install(capabilities, builds=BUILDS, driver=True):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: builds)

    return install


@pytest.mark.parametrize(
    ("capabilities", "builds", "device"),
    [
        ([(7, 0)], BUILDS, "cpu"),
        ([(7, 5)], BUILDS, "cuda"),
        ([(8, 9)], BUILDS, "cuda"),
        ([(12, 0)], BUILDS, "cuda"),
        ([(12, 0)], BUILDS[:-1], "cpu"),
        ([(6, 1), (8, 6)], BUILDS, "cuda:1"),
        ([(9, 4)], ["gfx942"], "cuda"),
    ],
)
def test_auto_picks_only_a_gpu_that_torch_has_kernels_for(machine, capsys, capabilities, builds, device):
    machine(capabilities, builds)
    assert choose_device() == device
    assert ("Using the CPU, since" in capsys.readouterr().err) == (device == "cpu")


@pytest.mark.parametrize(("driver", "cause"), [(True, "compute capability 6.1"), (False, "driver")])
def test_asking_for_a_gpu_that_cannot_run_names_the_cause(machine, driver, cause):
    machine([(6, 1)], driver=driver)
    assert choose_device() == "cpu"
    with pytest.raises(PorebenchError, match=f"{cause}.*--device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("method", "settings", "asked", "device"),
    [
        ("shipped", {}, "auto", "cpu"),
        ("dog", {}, "auto", "cpu"),
        ("shipped", {}, "cuda", "cuda"),
        ("shipped", {"precision": "fp32"}, "auto", "cuda"),
        ("own", {}, "auto", "cuda"),
    ],
)
def test_detection_takes_a_gpu_only_where_it_may_gain(machine, plugin, method, settings, asked, device):
    machine([(9, 0)])
    plugin("own", "def detect(self, image):\n    return Pores([])")
    assert load_model(method, settings=settings, device=asked, plugins=["own.py"]).detector.device == device


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16"), (False, "fp32")])
def test_auto_precision_follows_the_cpu(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert [choose_precision(asked, "cpu") for asked in ("auto", "fp32", "bf16")] == [precision, "fp32", "bf16"]


class Capture:
    """As `make_graphed_callables`: it warms up, warns, and keeps its graph in reference cycles and in outputs."""

    def __init__(self, fails):
        self.fails, self.replays = fails, 0

    def __call__(self, module, arguments, **_):
        self.collecting, self.stream = gc.isenabled(), torch.cuda.graph.default_capture_stream
        eager, graph = module.forward, Mock()
        self.graph = weakref.ref(graph)
        eager(*arguments)
        warnings.warn("The AccumulateGrad node's stream does not match the stream of the node", stacklevel=1)
        if self.fails:
            raise RuntimeError("operation not permitted when stream is capturing")

        def replay(images):
            self.replays += 1
            output = eager(images)
            output.grad_fn.metadata["graph"] = graph
            return output

        module.forward = replay
        return module


@pytest.mark.parametrize("fails", [False, True])
def test_graphs_are_freed_and_a_failed_capture_trains_eagerly(finger, monkeypatch, capsys, recwarn, fails):
    def trained():
        torch.manual_seed(0)
        module = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 1, 3))
        train(module, Recipe(cone(4), CROSS_ENTROPY, steps=4, crop=16), [finger()], precision="fp32")
        return module.state_dict()

    eager, capture, own_stream = trained(), Capture(fails), Mock(device="cuda:1")
    monkeypatch.setattr(trainer, "_worth_capturing", lambda *_: True)
    for name in ("get_rng_state", "set_rng_state", "set_stream", "empty_cache"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: own_stream)
    monkeypatch.setattr(torch.cuda, "default_generators", [None, Mock()])
    monkeypatch.setattr(torch.cuda, "make_graphed_callables", capture)
    monkeypatch.setattr(torch.cuda.graph, "default_capture_stream", Mock(device="cuda:0"))

    torch.testing.assert_close(trained(), eager, rtol=0, atol=0)
    assert (capture.graph(), capture.stream, capture.collecting, gc.isenabled()) == (None, None, False, True)
    assert (capture.replays, "without CUDA graphs" in capsys.readouterr().err) == (0 if fails else 4, fails)
    assert [call.args for call in torch.cuda.set_stream.call_args_list] == [(own_stream,)] * fails
    assert not [warning for warning in recwarn if "AccumulateGrad" in str(warning.message)]
