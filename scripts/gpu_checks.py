"""Checks of the CUDA path, which the test suite cannot run."""

import gc
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import click
import numpy as np
import torch
from torch import Tensor, nn

from porebench import Array, Batch, Network, Sample, train
from porebench.data.generator.looks import SCANNERS
from porebench.data.generator.prints import fingerprint
from porebench.learning import trainer
from porebench.learning.devices import choose_device
from porebench.plugins.registry import Registry

MAX_MEMORY_GROWTH_BYTES = 64 * 2**20


class Checks:
    """Each check returns a difference that should be about 0, and its tolerance."""

    def __init__(self, device: str, steps: int) -> None:
        self.device, self.steps = device, steps
        self.detector = cast(Network, Registry().get("unet").create("quick", {"precision": "fp32", "width": 0.125}))
        self.recipe = self.detector.recipe("quick").but(steps=steps, batch=2, crop=32)
        prints = [fingerprint(seed, (128, 128), SCANNERS[1200]) for seed in range(4)]
        self.image = prints[0].image
        self.samples = [Sample(self.detector.view(each.image).pixels, each.pores) for each in prints]

    def train_module(self, *, eager: bool = False, **options: Any) -> nn.Module:
        torch.manual_seed(0)
        module: nn.Module = self.detector.module()

        def compute_loss(batch: Batch) -> Tensor:  # a custom step is never captured
            loss: Tensor = self.recipe.loss.compute(module(batch.images), batch.labels)
            return loss

        recipe = self.recipe.but(validate_every=self.steps // 2) if "validate" in options else self.recipe
        step = compute_loss if eager else None
        train(module, recipe, self.samples, device=self.device, precision="fp32", step=step, **options)
        return module

    def compute_map(self, module: nn.Module, device: str) -> Array:
        self.detector.use(module.cpu())
        self.detector.device = device
        return self.detector.pore_map(self.image)

    def compare_maps(self, first: nn.Module, second: nn.Module, devices: Sequence[str] = ("cpu", "cpu")) -> float:
        return float(np.abs(self.compute_map(first, devices[0]) - self.compute_map(second, devices[1])).max())

    def compare_inference_with_cpu(self) -> tuple[float, float]:
        module = self.train_module()
        return self.compare_maps(module, module, ("cpu", self.device)), 1e-3

    def compare_graphs_with_eager(self) -> tuple[float, float]:
        return self.compare_maps(self.train_module(), self.train_module(eager=True)), 0.02

    def compare_resumed_with_uninterrupted(self) -> tuple[float, float]:
        def interrupt_training() -> float:
            raise KeyboardInterrupt

        interval, trainer.CHECKPOINT_SECONDS = trainer.CHECKPOINT_SECONDS, 0
        with tempfile.TemporaryDirectory() as directory:
            checkpoint = Path(directory, "checkpoint")
            with suppress(KeyboardInterrupt):
                self.train_module(validate=interrupt_training, checkpoint=checkpoint)
            trainer.CHECKPOINT_SECONDS = interval
            return self.compare_maps(self.train_module(checkpoint=checkpoint), self.train_module()), 1e-4

    def measure_memory_growth(self) -> tuple[float, float]:
        reserved_bytes = []
        for _ in range(6):
            self.train_module()
            gc.collect()
            reserved_bytes.append(torch.cuda.memory_reserved(self.device))
        return reserved_bytes[-1] - reserved_bytes[0], MAX_MEMORY_GROWTH_BYTES

    def __iter__(self) -> Iterator[Callable[[], tuple[float, float]]]:
        yield self.compare_inference_with_cpu
        yield self.compare_graphs_with_eager
        yield self.compare_resumed_with_uninterrupted
        if self.device.startswith("cuda"):
            yield self.measure_memory_growth


@click.command(help=__doc__)
@click.option("--device", default="cuda", show_default=True)
@click.option("--steps", default=500, show_default=True, help="Fewer than 500 use no CUDA graphs.")
def main(device: str, steps: int) -> None:
    for check in Checks(choose_device(device), steps):
        difference, tolerance = check()
        click.echo(f"{check.__name__}: {difference:g} (tolerance {tolerance:g})")
        if not difference <= tolerance:
            raise click.ClickException(f"{check.__name__} failed on {device}")


if __name__ == "__main__":
    main()
