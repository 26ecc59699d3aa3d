"""Rebuild one of the two small networks that analyse an image. Both learn from generated images alone."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from porebench.core.console import track
from porebench.core.pores import Array
from porebench.data.generator.chance import Chance
from porebench.imaging import finger, measurement
from porebench.imaging.ridges import evened, resized, scaled
from porebench.learning.devices import autocast, choose_precision
from porebench.learning.layers import conv_norm
from porebench.learning.optimisers import optimisers
from porebench.learning.recipe import CROSS_ENTROPY, Recipe, disc
from porebench.learning.schedules import Schedule

from convnet import ConvNet, Convolution
from training_prints import Kept, backgrounds, prints

Layers = Sequence[tuple[int, int, int]]  # each one's channels, kernel and stride
FINGER_LAYERS: Layers = ((24, 8, 4), (32, 4, 2), (32, 3, 1), (48, 4, 2), (48, 3, 1), (48, 3, 1), (48, 3, 1))
MEASUREMENT_LAYERS: Layers = ((24, 4, 2), (32, 4, 2), (32, 3, 1), (48, 4, 2), (96, 4, 4))
CROP, CROPS, PATCHES = 128, 12, 96


def network(layers: Layers, outputs: int) -> nn.Sequential:
    module, inputs = nn.Sequential(), 1
    for channels, kernel, stride in layers:
        module.extend([*conv_norm(inputs, channels, kernel, stride), nn.ReLU()])
        inputs = channels
    return module.append(nn.Conv2d(inputs, outputs, 1))


def fit(module: nn.Sequential, loss_of_step: Callable[[int], Tensor], steps: int) -> ConvNet:
    """Train, and fold the batch norms away. `porebench.train` does not serve, since these are no pore maps."""
    recipe = Recipe(disc(1), CROSS_ENTROPY, learning_rate=0.01, weight_decay=0.005)
    module.to(memory_format=torch.channels_last)
    made = optimisers(module, recipe, module[-1])
    groups = [(group, group["lr"]) for optimiser in made for group in optimiser.param_groups]
    for step in track(range(steps), "training"):
        with autocast("cpu", choose_precision("auto", "cpu")):
            loss = loss_of_step(step)
        module.zero_grad()
        loss.backward()
        for group, full_rate in groups:
            group["lr"] = full_rate * Schedule(recipe, steps).rate(step)
        for optimiser in made:
            optimiser.step()
    layers: list[Any] = list(module.eval().requires_grad_(False))
    *hidden, head = layers
    folded = [fuse_conv_bn_eval(*pair) for pair in zip(hidden[::3], hidden[1::3], strict=True)]
    return ConvNet(
        tuple(Convolution(c.weight.permute(2, 3, 1, 0).numpy(), c.bias.numpy(), c.stride[0]) for c in [*folded, head])
    )


def turned(random: np.random.Generator, maps: Array) -> Array:
    """One of the eight mirror images and quarter turns, over the last two axes."""
    return np.rot90(maps[..., :: random.choice([-1, 1])], int(random.integers(4)), (-2, -1))


def finger_crop(random: np.random.Generator, source: Kept, white_share: float) -> tuple[Array, Array]:
    """A crop at a random scale, and for each cell: on the finger, log period, white ridges, and how far it counts."""
    chance = Chance(random, (CROP, CROP))
    low, high = finger.PERIODS
    period = source.period if chance.happens(0.4) else chance.ratio(low / 2, high * 2.2)
    period = period if source.finger.any() else source.period * chance.ratio(0.5, 2)
    scale = period / source.period
    side = min(len(source.pixels), round((CROP + 32) / scale))
    top, left = random.integers(len(source.pixels) - side + 1, size=2)
    window = np.s_[top : top + side, left : left + side]
    image = scaled(source.pixels[window] / np.float32(255), scale)
    mask = resized(source.finger[window].astype(np.float32), image.shape)
    if chance.happens(0.15):  # a margin, as turning or padding an image leaves
        turn = cv2.getRotationMatrix2D(chance.point().tolist(), chance.between(-60, 60), 1)
        image = cv2.warpAffine(image, turn, image.shape, flags=cv2.INTER_CUBIC, borderValue=(chance.amount((-1, 2)),))
        mask = cv2.warpAffine(mask, turn, mask.shape)
    if chance.happens(0.25):
        image = image * chance.between(0.3, 1) + chance.amount((0, 0.025)) * random.standard_normal(image.shape, "f")
    white = chance.happens(white_share)
    maps = np.stack([evened(image.clip(0, 1)) * (-1 if white else 1), mask, np.ones_like(mask)])
    maps = np.pad(turned(random, maps)[:, :CROP, :CROP], [(0, 0), *[(0, max(0, CROP - len(image)))] * 2])
    covered, present = (resized(part, (CROP // finger.CELL,) * 2) for part in maps[1:])
    covered = covered / present.clip(1e-3)
    # Ridges well outside the range are no finger at this scale. Those just outside it may be taken either way.
    within, far = low <= period <= high, not low / 1.3 <= period <= high * 1.35
    constants = [np.full_like(covered, value) for value in (np.log(period / finger.USUAL_PERIOD), white)]
    judged = present * np.where(within or far, 1, 1 - covered)
    return maps[0], np.stack([covered * within, *constants, judged, covered * present * (not far)])


def train_finger(sources: Sequence[Kept], steps: int) -> ConvNet:
    module, random = network(FINGER_LAYERS, 3), np.random.default_rng(0)

    def loss_of_step(step: int) -> Tensor:
        # With both polarities from the start, the network learns to ignore the sign, and never recovers it.
        white_share = float(np.interp(step, (300, 1300), (0, 0.35)))
        chosen = random.integers(len(sources), size=CROPS).tolist()
        crops = [finger_crop(random, sources[index], white_share) for index in chosen]
        images, targets = (torch.tensor(np.array(part, np.float32)) for part in zip(*crops, strict=True))
        on_finger, log_period, white, judged, ridged = targets.unbind(1)
        outputs = module(images[:, None].contiguous(memory_format=torch.channels_last)).float().unbind(1)
        period_error = functional.smooth_l1_loss(outputs[1], log_period, reduction="none", beta=0.05)
        return (
            functional.binary_cross_entropy_with_logits(outputs[0], on_finger, judged)
            + 2 * (ridged * period_error).mean()
            + 0.5 * functional.binary_cross_entropy_with_logits(outputs[2], white, ridged)
        )

    return fit(module, loss_of_step, steps)


def train_measurement(sources: Sequence[Kept], steps: int) -> ConvNet:
    module, random = network(MEASUREMENT_LAYERS, 2), np.random.default_rng(0)
    cut, truths = [], []
    for source in track(sources, "cutting"):
        chosen = random.permutation(len(source.pores))[:40]
        period = source.period * np.exp(random.normal(0, 0.06))  # both are known only roughly in use
        xy = source.pores[chosen] + random.normal(0, 0.5, (len(chosen), 2))
        cut.append(measurement.patches(source.image, xy, period).astype(np.float16))
        truths.append(np.c_[np.log(source.diameters * measurement.PERIOD / period), source.is_open][chosen])
    patches, targets = np.concatenate(cut), torch.tensor(np.concatenate(truths)).float()

    def loss_of_step(_: int) -> Tensor:
        chosen = random.integers(len(patches), size=PATCHES)
        images = torch.tensor(turned(random, patches[chosen]).astype(np.float32, order="C"))
        log_diameter, open_logit = module(images[:, None]).float().flatten(1).T
        true_log_diameter, is_open = targets[torch.tensor(chosen)].T
        size_error = functional.smooth_l1_loss(log_diameter, true_log_diameter, beta=0.05)
        return 2 * size_error + functional.binary_cross_entropy_with_logits(open_logit, is_open)

    return fit(module, loss_of_step, steps)


@click.command(help=__doc__)
@click.argument("which", type=click.Choice(["finger", "measurement"]))
@click.option("--steps", type=int, help="[default: 30,000 for finger, and 6,000 for measurement]")
@click.option("--images", type=int, help="[default: 8,400 for finger, and 3,000 for measurement]")
@click.option("--out", type=Path, help="[default: in place of the bundled file]")
def main(which: str, steps: int | None, images: int | None, out: Path | None) -> None:
    torch.manual_seed(0)
    if which == "finger":
        images = images or 8400
        train_finger(prints(images) + backgrounds(images // 3), steps or 30_000).save(out or finger.WEIGHTS)
    else:
        train_measurement(prints(images or 3000), steps or 6000).save(out or measurement.WEIGHTS)


if __name__ == "__main__":
    main()
