import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import porebench
from porebench import Recipe, Sample
from porebench.learning.recipe import CROSS_ENTROPY, cone

# It needs sides that are multiples of 4, indexes its layers, takes three channels and returns two classes in a tuple.
AWKWARD = """
import numpy as np
import torch
from torch import nn
from porebench import Checkpoint, register

class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 4, 4))
        self.head = nn.Conv2d(8, 2, 3, padding=1)

    def forward(self, x):
        fine = self.down[1](self.down[0](x))
        coarse = nn.functional.interpolate(self.down[3](self.down[2](fine)), scale_factor=4)
        return self.head(torch.cat([fine, coarse], 1)), fine.view(len(x), -1)

@register("awkward")
class Awkward(Checkpoint):
    def module(self):
        return Layers()

    def prepare(self, image):
        return (image[..., None] - np.array([0.4, 0.5, 0.6])) / 0.2

    def to_map(self, output):
        return output[0].softmax(1)[:, 1:]
"""


def blob_weights(bias=-6):
    """For the scaffold's layers: a difference of Gaussians. With this bias its map stays below 0.05."""
    y, x = np.mgrid[-3:4, -3:4]
    narrow, wide = (np.exp(-(x**2 + y**2) / (2 * sigma**2)) for sigma in (1.4, 2))
    first, second = torch.zeros(8, 1, 7, 7), torch.zeros(1, 8, 3, 3)
    first[0, 0], second[0, 0, 1, 1] = torch.tensor(narrow / narrow.sum() - wide / wide.sum()), 30
    return {"0.weight": first, "0.bias": torch.zeros(8), "2.weight": second, "2.bias": torch.tensor([float(bias)])}


@pytest.fixture
def theirs(cli):
    cli("new-method theirs --checkpoint")
    torch.save(blob_weights(), "theirs.pt")
    return "--method theirs --plugin theirs.py"


def test_a_weak_map_is_scored_and_keyed_by_its_weights(cli, small, theirs, finger):
    cli("check-method theirs --plugin theirs.py")
    assert porebench.load_model("theirs", plugins=["theirs.py"]).detector.pore_map(finger().image).max() < 0.05
    row = cli.rows(f"{small} {theirs}")[1]
    assert row["budget"] == "pretrained" and row["f"] > 50
    assert "0 to run" in cli(f"{small} {theirs}").err
    torch.save(blob_weights(-5), "theirs.pt")
    assert "1 to run" in cli(f"{small} {theirs}").err


def test_fit_gives_it_a_threshold_and_a_file_that_holds_the_weights(cli, mine, theirs):
    assert "not above the threshold" in cli(f"detect mine/f1_1.png --out out {theirs}").err
    [row] = cli.rows(f"fit --data mine --out m.model {theirs}")
    Path("theirs.pt").unlink()
    cli("detect mine --out out --model m.model --plugin theirs.py")
    assert cli.rows("score out mine")[1]["f"] == pytest.approx(row["f"], abs=0.01)


def test_it_is_not_tested_on_images_that_it_has_seen(cli, small, mine, theirs):
    Path("theirs.py").write_text(Path("theirs.py").read_text().replace("seen = ()", 'seen = (HERE / "train",)'))
    assert "lists as `seen`" in cli.refused(f"{small} {theirs}")
    Path("train").mkdir()
    shutil.copy(mine / "f1_1.png", "train")
    assert cli.rows(f"{small} {theirs}")
    shutil.copy(mine / "f6_2.png", "train/renamed.png")
    assert "trained or tuned on it" in cli(f"{small} {theirs}", status=2).err


def test_checkpoints_as_training_scripts_save_them(cli, theirs, finger):
    def pore_map(file):
        model = porebench.load_model("theirs", plugins=["theirs.py"], settings={"weights": file})
        return model.detector.pore_map(finger().image)

    weights = blob_weights()
    torch.save({"epoch": 3, "state_dict": {f"module.{name}": t for name, t in weights.items()}}, "wrapped.ckpt")
    safetensors.torch.save_file(weights, "safe.safetensors")
    assert all(np.array_equal(pore_map(file), pore_map("theirs.pt")) for file in ("wrapped.ckpt", "safe.safetensors"))
    torch.save(nn.Conv2d(1, 1, 3), "whole.pt")
    torch.save({name: t for name, t in weights.items() if name != "2.bias"}, "short.pt")
    Path("cut.pt").write_bytes(Path("theirs.pt").read_bytes()[:99])
    causes = {"whole.pt": "not unpickled", "short.pt": "lacks 2.bias", "cut.pt": "damaged", "none.pt": "no weights at"}
    for file, cause in causes.items():
        with pytest.raises(porebench.PorebenchError, match=cause):
            pore_map(file)


def test_an_awkward_module_gives_its_own_map_at_any_size():
    Path("awkward.py").write_text(AWKWARD)
    detector = porebench.load_model("awkward", plugins=["awkward.py"]).detector
    torch.manual_seed(0)
    layers = detector.module().eval()
    torch.save(layers.state_dict(), "weights.pt")
    image = np.random.default_rng(0).random((1100, 120), np.float32)  # in tiles
    inputs = torch.tensor(detector.prepare(image)).float().permute(2, 0, 1)[None].contiguous()
    assert np.allclose(detector.pore_map(image), detector.to_map(layers(inputs))[0, 0].detach(), atol=1e-5)
    assert detector.pore_map(image[:33, :45]).shape == (33, 45)
    porebench.export_onnx("awkward.onnx", porebench.load_model("awkward", plugins=["awkward.py"]))  # it checks the map


def test_training_starts_a_new_module_at_the_prior_and_a_loaded_one_where_it_is(finger):
    def bias_after_a_step(weights):
        module = nn.Sequential(nn.Conv2d(1, 8, 7, padding=3), nn.ReLU(), nn.Conv2d(8, 1, 3, padding=1))
        module.load_state_dict(weights)
        recipe = Recipe(cone(4), CROSS_ENTROPY, steps=1, learning_rate=1e-4)
        porebench.train(module, recipe, [Sample(finger().image, finger().pores)])
        return module[2].bias.item()

    assert bias_after_a_step(blob_weights(-6)) == pytest.approx(-6, abs=0.01)
    assert -4 < bias_after_a_step(blob_weights(0)) < -1.5
