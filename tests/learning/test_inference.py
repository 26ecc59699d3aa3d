import numpy as np
import pytest
import torch
from torch import nn

from porebench import PorebenchError
from porebench.learning.geometry import measure
from porebench.learning.inference import Predictor
from porebench.plugins.registry import Registry

NETWORKS = [
    ("baseline", {"channels": 6}),
    ("baseline", {"channels": 6, "pooling": True, "residual": True}),
    *((name, {}) for name in ("dahia", "su", "deeppore", "deepdomainpore", "fastpore", "unet", "shen", "labati")),
]


def trained_looking(name, settings):
    """Batch statistics and scales far from their defaults, some negative, so that wrong folding shows."""
    torch.manual_seed(0)
    module = Registry().get(name).create("quick", settings).module()
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
        if isinstance(layer, nn.BatchNorm2d) and layer.affine:
            nn.init.normal_(layer.weight, 0.7, 0.6)
            nn.init.normal_(layer.bias, 0.2, 0.3)
    module(torch.randn(2, 1, 48, 48))
    return module.eval()


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def predictor(module, precision="fp32"):
    return Predictor(module, measure(module), logits=False, device="cpu", precision=precision)


@pytest.mark.parametrize(("name", "settings"), NETWORKS)
def test_tiled_folded_output_equals_the_plain_network_on_the_whole_image(name, settings):
    module, image = trained_looking(name, settings), noise(232, 200)
    padded = np.pad(image, measure(module).margin, "reflect")
    plain = module(torch.tensor(padded)[None, None])[0, 0].detach().numpy()
    assert plain.std() > 0
    for side in (40, None):
        assert np.abs(predictor(module)(image, side=side) - plain).max() < 1e-3 * plain.std()
    assert predictor(module)(image[:37, :5]).shape == (37, 5)


@pytest.mark.parametrize("name", ["baseline", "dahia", "su", "shen"])
def test_dense_prediction_equals_patch_by_patch(name):
    module, image = trained_looking(name, {}), noise(24, 27)
    patches = np.lib.stride_tricks.sliding_window_view(image, (17, 17)).reshape(-1, 1, 17, 17)
    each = module(torch.tensor(patches)).detach().numpy().reshape(8, 11)
    assert predictor(module)(image)[8:-8, 8:-8] == pytest.approx(each, abs=1e-3)


def test_paper_tiles_are_seen_alone():
    module, image = trained_looking("deeprespore", {}), noise(160, 200)
    alone = module(torch.tensor(image[80:, 80:160])[None, None])[0, 0].detach().numpy()
    assert predictor(module)(image, side=80, overlap=False)[80:, 80:160] == pytest.approx(alone, abs=1e-3)


def test_a_network_that_sees_the_whole_image_is_not_tiled():
    module = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.Conv2d(4, 1, 1))
    image = noise(90, 90) * np.linspace(0, 3, 90, dtype=np.float32)
    plain = module(torch.tensor(image)[None, None])[0, 0].detach().numpy()
    assert predictor(module)(image, side=30) == pytest.approx(plain, abs=1e-4)


def test_bf16_keeps_the_last_layer_in_fp32_so_that_peaks_do_not_tie():
    module, image = trained_looking("baseline", {"channels": 6}), noise(40, 40)
    half, full = predictor(module, "bf16")(image), predictor(module)(image)
    assert 0 < np.abs(half - full).max() < 0.3 * full.std()
    assert len(np.unique(half)) > 0.99 * half.size


def test_measuring_leaves_frozen_layers_frozen():
    module = nn.Sequential(nn.Conv2d(1, 1, 3), nn.BatchNorm2d(1).eval())
    measure(module)
    assert [layer.training for layer in module] == [True, False]


def test_a_network_of_the_wrong_shape_is_explained():
    with pytest.raises(PorebenchError, match="one channel at the input's resolution"):
        measure(nn.Conv2d(1, 2, 3))
