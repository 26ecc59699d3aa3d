"""The shipped weights in 8 bits on ONNX Runtime find what they find in torch."""

import numpy as np
import onnxruntime
import pytest
import torch

import porebench
from porebench.api.agreement import Agreement
from porebench.api.models import Model
from porebench.imaging import runtime
from porebench.plugins import exported
from porebench_methods.dahia import Dahia as Unpadded
from porebench_methods.fastpore_shipped import QUANTISED, AnySensorQuantised


@pytest.mark.parametrize("shape", [(251, 237), (5, 3)])
def test_an_exported_file_gives_the_map_of_its_weights(finger, shape):
    exact = porebench.load_model(settings={"precision": "fp32"}, device="cpu").detector
    image = finger(1, (256, 256)).image[: shape[0], : shape[1]]
    found = AnySensorQuantised(porebench.export_onnx("new.onnx")).pore_map(image)
    assert found == pytest.approx(exact.pore_map(image), abs=1e-5)


def test_eight_bits_find_the_pores_that_fp32_finds(finger):
    default, exact = (porebench.load_model(settings={"precision": each}, device="cpu") for each in ("auto", "fp32"))
    assert (default.detector.describe()["precision"], exact.detector.describe()["precision"]) == ("int8", "fp32")
    image = finger(1, (700, 700)).image
    agreement = Agreement.of(default.detect(image), exact.detect(image))
    assert agreement.pores > 1000 and agreement.percent() > 99


def test_the_bundled_onnx_file_says_what_a_new_export_says():
    new = porebench.export_onnx("new.onnx")
    bundled, facts = (onnxruntime.InferenceSession(f).get_modelmeta().custom_metadata_map for f in (QUANTISED, new))
    assert facts.items() <= bundled.items(), "run scripts/quantise_shipped.py"


def test_tiles_give_the_whole_map(finger, monkeypatch):
    shipped, image = porebench.load_model(device="cpu").detector, finger(2, (500, 620)).image[:499]
    whole = shipped.pore_map(image)
    monkeypatch.setattr(exported, "_TILE", 200)
    assert np.abs(shipped.pore_map(image) - whole).max() < 1e-5 < whole.max()


def test_an_exported_network_that_loses_a_margin_runs_in_tiles_too(finger, monkeypatch):
    class Greys(porebench.Exported):
        def view(self, image, scale=1):
            return porebench.View(image, image.shape)

    network, image = Unpadded(precision="fp32"), finger().image[:99, :131]
    network.use(network.module().train())
    network.net(torch.tensor(image)[None, None])  # gives the batch norms something to go by
    monkeypatch.setattr(exported, "_TILE", 48)
    expected = network.pore_map(image)
    found = Greys(porebench.export_onnx("unpadded.onnx", Model(network, 0.5))).pore_map(image)
    assert np.abs(found - expected).max() < np.ptp(expected) / 100


@pytest.mark.parametrize(("device", "precision"), [("cpu", "fp32"), ("cpu", "bf16"), ("cuda", "auto")])
def test_floating_point_and_gpus_are_left_to_torch(device, precision):
    shipped = porebench.load_model(settings={"precision": precision}, device="cpu").detector
    shipped.device = device
    runner = shipped.runner()
    assert isinstance(runner, porebench.Network) and (runner.device, runner.precision) == (device, precision)


def test_a_damaged_network_is_named(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(QUANTISED.read_bytes()[:1000])
    with pytest.raises(porebench.PorebenchError, match=r"cut\.onnx is missing or damaged"):
        runtime.session_of(tmp_path / "cut.onnx")
