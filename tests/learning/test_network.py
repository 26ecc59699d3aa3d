import numpy as np
import pytest
import torch
from torch import nn

from porebench import Network, Recipe, Training
from porebench.core.tensorfile import load_arrays, save_arrays
from porebench.learning.recipe import CROSS_ENTROPY, SQUARED_ERROR, cone
from porebench.plugins.registry import Registry


class TwoLosses(Network):
    precision = "fp32"

    def module(self):
        return nn.Sequential(nn.Conv2d(1, 1, 1))

    def recipe(self, budget):
        return Recipe(cone(4), CROSS_ENTROPY if budget == "quick" else SQUARED_ERROR, steps=2, crop=16)


def raw_output(detector, image):
    return detector.net(torch.tensor(detector.view(image).pixels)[None, None])[0, 0].detach()


@pytest.mark.parametrize(("budget", "ending"), [("quick", torch.sigmoid), ("paper", torch.clone)])
def test_the_sigmoid_follows_the_loss_trained_with_and_travels_with_the_weights(finger, tmp_path, budget, ending):
    trained, loaded, image = TwoLosses(), TwoLosses(), finger().image
    trained.fit(Training([finger()], budget=budget))
    save_arrays(tmp_path / "weights", trained.state())
    loaded.load_state(load_arrays(tmp_path / "weights")[0])
    expected = ending(raw_output(trained, image)).numpy()
    assert np.allclose(trained.pore_map(image), expected, atol=1e-5)
    assert np.allclose(loaded.pore_map(image), expected, atol=1e-5)


def test_weights_that_do_not_say_follow_the_quick_recipe(finger):
    detector, image = TwoLosses(), finger().image
    detector.load_state({"net.0.weight": np.ones((1, 1, 1, 1)), "net.0.bias": np.zeros(1), "period": np.array(0)})
    assert np.allclose(detector.pore_map(image), raw_output(detector, image).sigmoid().numpy(), atol=1e-5)


@pytest.mark.parametrize(("name", "variant"), [("dahia", {"iou": 0.7}), ("dog", {"size": 0.04})])
def test_tuning_leaves_a_detector_as_it_is(finger, name, variant):
    detector, image = Registry().get(name).create("quick", {"steps": 5} if name == "dahia" else {}), finger().image
    detector.fit(Training([finger()]))
    before = detector.detect(image)
    [tried] = detector.detect_under(image, [variant])
    assert len(tried) != len(before) and np.array_equal(detector.detect(image).xy, before.xy)
