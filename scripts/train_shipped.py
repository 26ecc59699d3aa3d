"""Rebuild the shipped fastpore weights from the generator and L3-SF's R1 to R3. R4 picks; R5 is not used."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import click
import numpy as np
import torch

from porebench import Array, Sample, train
from porebench.api.models import Model
from porebench.core.tensorfile import save_arrays
from porebench.data.catalogue import open_data
from porebench.data.generator.prints import fingerprint
from porebench.data.items import Item, content
from porebench.data.sensors import random_sensor
from porebench.imaging.finger import ridge_period
from porebench.imaging.ridges import blur, evened, lookup
from porebench.learning.devices import choose_device
from porebench.scoring.criteria import ONE_TO_ONE, Criterion
from porebench.scoring.curves import Truth, Yardstick
from porebench_methods._shipped_network import AnySensor
from porebench_methods.fastpore_shipped import WEIGHTS

from quantise_shipped import quantise
from training_prints import FIRST_SEED, Kept, backgrounds, prints

SIZE = {"channels": 32, "deep_channels": 64, "blocks": 3}


def with_clear_pores(image: Array, pores: Array, period: float) -> Sample:
    """Without the pores that stand out less than half as much as the image's clearer ones.

    The generator knows of pores that nobody could tell from a ridge's grain. A network that is taught those marks
    the grain of real skin.
    """
    if not len(pores):
        return Sample(image, pores)
    smooth, angles = blur(evened(image), period / 18), np.linspace(0, 2 * np.pi, 12, endpoint=False)
    rings = pores[:, None] + 0.27 * period * np.column_stack([np.cos(angles), np.sin(angles)])
    around = lookup(smooth, rings.reshape(-1, 2).clip(0, np.array(image.shape[::-1]) - 1), image.shape)
    ridge = np.quantile(around.reshape(len(pores), -1), 0.25, axis=1)  # part of an open pore's ring is valley
    contrast = lookup(smooth, pores, image.shape) - ridge
    return Sample(image, pores[contrast >= np.quantile(contrast, 0.75) / 2])


def viewed(detector: AnySensor, sample: Sample, period: float | None) -> Sample:
    view = detector.view(sample.image, detector.scale_of(period))
    return Sample(view.pixels, view.forward(sample.pores))


def generated(detector: AnySensor, sources: Sequence[Kept]) -> Iterator[Sample]:
    """One print in four goes through a simulated sensor, as if resampled, turned or saved again."""
    for number, source in enumerate(sources):
        sample, period = with_clear_pores(source.image, source.pores, source.period), source.period
        random = np.random.default_rng([2, number])
        if random.random() < 0.25:
            scale = min(float(np.exp(random.uniform(-0.3, 1))), 37 / period)
            gentle = {"scale": scale, "blur": 0, "contrast": random.uniform(0.5, 1.2), "noise": 0}
            sample, period = random_sensor(random).model_copy(update=gentle).capture(sample, number), period * scale
        yield viewed(detector, sample, period)


def through_sensors(detector: AnySensor, items: Sequence[Item], copies: int) -> Iterator[Sample]:
    """Each image as it is, and through `copies` random sensors."""
    for number, item in enumerate(items):
        sample = item.load()
        period = ridge_period(sample.image)
        yield viewed(detector, sample, period)
        for copy in range(copies):
            sensor = random_sensor(np.random.default_rng([0, number, copy]))
            yield viewed(detector, sensor.capture(sample, number), period and period * sensor.scale)


def validation(held_out: Sequence[Item]) -> list[Sample]:
    """R4 with every second image through a sensor of its own, and about as many pores in unseen generated prints."""
    samples = [item.load() for item in held_out]
    samples[1::2] = [random_sensor(np.random.default_rng([1, n])).capture(s, n) for n, s in enumerate(samples[1::2])]
    unseen = (fingerprint(FIRST_SEED - 1 - number, (240, 320)) for number in range(2 * len(held_out)))
    return samples + [with_clear_pores(each.image, each.pores, each.period) for each in unseen]


@click.command(help=__doc__)
@click.option("--l3sf", type=Path, help="The data set's folder, if it is not registered.")
@click.option("--steps", default=60_000, show_default=True)
@click.option("--images", default=8400, show_default=True, help="Generated prints.")
@click.option("--l3sf-images", default=444, show_default=True)
@click.option("--sensors", default=7, show_default=True, help="Simulated sensors for each L3-SF image.")
@click.option("--out", type=Path, default=WEIGHTS, help="Their ONNX form is written beside them.")
def main(l3sf: Path | None, steps: int, images: int, l3sf_images: int, sensors: int, out: Path) -> None:
    items = open_data(["l3sf"], {"l3sf": l3sf}, synthetic=False)["l3sf"].annotated
    learned = [item for item in items if item.subset in ("R1", "R2", "R3")][:l3sf_images]
    held_out = [item for item in items if item.subset == "R4"][: l3sf_images // 3]
    torch.manual_seed(0)
    detector = AnySensor(**SIZE)
    detector.device = choose_device()
    detector.use(detector.module())
    recipe = detector.recipe("standard").but(steps=steps, batch=12, align=1, validate_every=None)
    samples = chain(
        generated(detector, prints(images) + backgrounds(images // 12)), through_sensors(detector, learned, sensors)
    )
    checkpoint = Path("results/shipped") / f"{steps}-{images}-{l3sf_images}-{sensors}.safetensors"
    train(detector.net, recipe, samples, device=detector.device, checkpoint=checkpoint)

    unseen = validation(held_out)
    found = [detector.detect(sample.image) for sample in unseen]
    threshold, f = Yardstick(Criterion.parse(ONE_TO_ONE)).best(found, [Truth(sample.pores) for sample in unseen])
    # Both digests, since JPEG decoders may differ in the last bit and a file may be saved again.
    seen = [mark for each in map(content, learned + held_out) for mark in (each.pixels, each.files[0].digest)]
    notes = {
        "settings": json.dumps(SIZE),
        "threshold": f"{threshold:.3f}",
        "seen": " ".join(seen),
        "licence": "Trained on L3-SF (Wyzykowski, Segundo and Lemes), CC BY-NC-SA 4.0",
    }
    save_arrays(out, detector.state(), notes)
    detector.device = "cpu"
    quantise(Model(detector, float(notes["threshold"]), licence=notes["licence"]), out.with_suffix(".onnx"))
    checkpoint.unlink(missing_ok=True)
    click.echo(f"{out}: threshold {threshold:.3f}, F {f:.2f} on the validation images")


if __name__ == "__main__":
    main()
