"""Training batches, cut, labelled and augmented on the device."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..core.errors import PorebenchError
from ..core.pores import Array, Sample
from .recipe import Recipe

_FIXED_POINT = 2**20  # labels are added up as integers, whose sum does not depend on the order


class Batch(NamedTuple):
    """Each is (batch, channels, rows, columns)."""

    images: Tensor
    labels: Tensor
    unlabelled: Tensor | None = None


def grid_corners(shapes: Sequence[Sequence[int]], size: int, stride: int) -> Array:
    """(image, top, left) of every whole patch of `size` at `stride`."""
    return np.concatenate(
        [
            np.mgrid[i : i + 1, : rows - size + 1 : stride, : columns - size + 1 : stride].reshape(3, -1).T
            for i, (rows, columns) in enumerate(shapes)
        ]
    )


class Crops:
    """A set of images on the device. A step's batch depends on the seed and the step alone."""

    def __init__(self, samples: Iterable[Sample], recipe: Recipe, margin: int, device: str, seed: int) -> None:
        images, pores = [], []
        for sample in samples:
            image = torch.tensor(np.ascontiguousarray(np.atleast_3d(sample.image)), dtype=torch.float16)
            short_rows, short_columns = (max(0, recipe.crop + margin - side) for side in image.shape[:2])
            images.append(torch.nn.functional.pad(image, (0, 0, 0, short_columns, 0, short_rows)))
            pores.append(torch.tensor(np.ascontiguousarray(sample.pores), dtype=torch.float32).reshape(-1, 2))
        self.shapes = np.array([image.shape[:2] for image in images])
        self.areas = self.shapes.prod(axis=1)
        self.pixels = torch.empty(int(self.areas.sum()), images[0].shape[2], dtype=torch.float16, device=device)
        self.starts = np.cumsum(self.areas) - self.areas
        for start, area in zip(self.starts[::-1], self.areas[::-1], strict=True):
            self.pixels[start : start + area] = images.pop().flatten(0, 1)
        self.pores = torch.nn.utils.rnn.pad_sequence(pores, True, -1e6).to(device)
        self.sites = np.concatenate(
            [np.column_stack([np.full(len(p), i), p.flip(1).round()]) for i, p in enumerate(pores)]
        ).astype(int)
        self.recipe, self.margin, self.device, self.seed = recipe, margin, device, seed
        if recipe.sampler == "grid":
            self.grid = grid_corners(self.shapes.tolist(), recipe.crop, recipe.stride)
        # Several steps' batches are made at once: the cost is in the number of operations, not their size.
        self.steps_per_block = int(np.clip(2**20 // (recipe.batch * (recipe.crop + 2 * margin) ** 2), 1, 32))
        self._block: tuple[int, Tensor, Tensor] | None = None
        self._epoch: tuple[int, Array] | None = None

    def batch(self, step: int) -> Batch:
        block, within = divmod(step, self.steps_per_block)
        if self._block is None or self._block[0] != block:
            random = np.random.default_rng([self.seed, block])
            corners = self._corners(random, block)
            self._block = block, *self._augmented(random, self.images(corners), self.labels(corners))
        chosen = slice(within * self.recipe.batch, (within + 1) * self.recipe.batch)
        return Batch(self._block[1][chosen].contiguous(memory_format=torch.channels_last), self._block[2][chosen])

    def images(self, corners: Array) -> Tensor:
        """The network's input for the crops at (image, top, left), mirrored beyond the image's edge."""
        span = np.arange(-self.margin, self.recipe.crop + self.margin)
        last = self.shapes[corners[:, 0]].T[..., None] - 1
        rows, columns = np.abs(last - np.abs(last - np.abs(corners[:, 1:].T[..., None] + span)))
        row_starts = self._tensor(self.starts[corners[:, :1]] + rows * (last[1] + 1))
        return self.pixels[row_starts[:, :, None] + self._tensor(columns)[:, None]].permute(0, 3, 1, 2).float()

    def labels(self, corners: Array) -> Tensor:
        side, labels = self.recipe.crop, self.recipe.labels
        reach = math.ceil(labels.reach)
        pores = self.pores[self._tensor(corners[:, 0])] - self._tensor(corners[:, [2, 1]])[:, None]
        crop, index = ((pores > -reach - 1) & (pores < side + reach)).all(2).nonzero(as_tuple=True)
        x, y = pores[crop, index].T[..., None, None]
        span = torch.arange(-reach, reach + 1, device=self.device)
        columns, rows = x.round().long() + span, y.round().long() + span[:, None]
        within = (columns >= 0) & (columns < side) & (rows >= 0) & (rows < side)
        values = (labels.profile(columns - x, rows - y) * within * _FIXED_POINT).round().int()
        cells = (crop[:, None, None] * side + rows) * side + columns
        maps = torch.zeros(len(corners) * side**2, dtype=torch.int32, device=self.device)
        maps.scatter_reduce_(0, (cells * within).flatten(), values.flatten(), labels.overlap)
        return (maps / _FIXED_POINT).clamp(max=1).view(-1, 1, side, side)

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array), device=self.device)

    def _corners(self, random: np.random.Generator, block: int) -> Array:
        count = self.steps_per_block * self.recipe.batch
        if self.recipe.sampler == "grid":
            epochs, places = np.divmod(block * count + np.arange(count), len(self.grid))
            return np.concatenate([self._shuffled(int(e))[places[epochs == e]] for e in np.unique(epochs)])
        if self.recipe.sampler == "balanced":
            corners = np.empty((count, 3), int)
            corners[::2] = self._of_class(random, len(corners[::2]), pore=True)
            corners[1::2] = self._of_class(random, len(corners[1::2]), pore=False)
            return corners
        return self.anywhere(random, count, self.recipe.crop // 4 if self.recipe.sampler == "dense" else 0)

    def _shuffled(self, epoch: int) -> Array:
        if self._epoch is None or self._epoch[0] != epoch:
            self._epoch = epoch, np.random.default_rng([self.seed, epoch, 1]).permutation(self.grid)
        return self._epoch[1]

    def anywhere(self, random: np.random.Generator, count: int, overhang: int = 0) -> Array:
        """(image, top, left) of random crops. Those up to `overhang` beyond an edge are moved onto it."""
        image = random.choice(len(self.areas), count, p=self.areas / self.areas.sum())
        room = self.shapes[image] - self.recipe.crop
        corners = random.integers(-overhang, room + overhang + 1).clip(0, room)
        return np.column_stack([image, corners // self.recipe.align * self.recipe.align])

    def _of_class(self, random: np.random.Generator, count: int, *, pore: bool) -> Array:
        """Crops whose centre has a label above 0, or of 0."""
        centre, reach = self.recipe.crop // 2, math.ceil(self.recipe.labels.reach)
        found = np.empty((0, 3), int)
        for _ in range(100):
            if pore:
                corners = random.choice(self.sites, 2 * count)
                corners[:, 1:] += random.integers(-reach, reach + 1, (2 * count, 2)) - centre
                corners[:, 1:] = corners[:, 1:].clip(0, self.shapes[corners[:, 0]] - self.recipe.crop)
            else:
                corners = self.anywhere(random, 2 * count)
            labelled = self.labels(corners)[:, 0, centre, centre].cpu().numpy() > 0
            found = np.concatenate([found, corners[labelled == pore]])
            if len(found) >= count:
                return found[:count]
        raise PorebenchError("the labels cover the training images entirely; use a smaller radius")

    def _augmented(self, random: np.random.Generator, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        each = (len(images), 1, 1, 1)
        for axis in (2, 3) if self.recipe.flips else ():
            flip = self._tensor(random.random(each) < 0.5)
            images, labels = (torch.where(flip, maps.flip(axis), maps) for maps in (images, labels))
        return self.jittered(random, images), labels

    def jittered(self, random: np.random.Generator, images: Tensor) -> Tensor:
        """Each of `images` with its own brightness and contrast."""
        if not self.recipe.jitter:
            return images
        change = random.uniform(-self.recipe.jitter, self.recipe.jitter, (2, len(images), 1, 1, 1))
        brightness, contrast = self._tensor(change.astype(np.float32))
        mean = images.mean((2, 3), keepdim=True)
        changed: Tensor = (images - mean) * (1 + contrast) + mean + 2 * brightness  # mid-grey lies 2 above black
        return changed
