"""Batch-norm running statistics for two domains, and the classifier that assigns an image to one of them.

A layer's own `running_mean` and `running_var` are the target domain's. The source domain's are two more buffers.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from scipy.ndimage import minimum_filter
from torch import nn

from porebench import Array, blur, resized

SOURCE_BUFFERS = {"running_mean": "source_mean", "running_var": "source_var"}
_BAND_SIGMAS = (0, 1, 2, 4, 8)  # px
_TILE_SIDE = 48  # px
# Added to each feature's variance, so that a few images, or a feature that barely varies, give a stable boundary.
_VARIANCE_FLOOR = 0.02**2


def _find_batch_norms(module: nn.Module) -> list[nn.BatchNorm2d]:
    return [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]


def add_source_statistics(module: nn.Module) -> None:
    for layer in _find_batch_norms(module):
        for target_name, source_name in SOURCE_BUFFERS.items():
            layer.register_buffer(source_name, getattr(layer, target_name).clone())


def swap_statistics(module: nn.Module) -> None:
    """Exchange the source and target statistics of every batch norm in `module`."""
    for layer in _find_batch_norms(module):
        for target_name, source_name in SOURCE_BUFFERS.items():
            target_buffer, source_buffer = getattr(layer, target_name), getattr(layer, source_name)
            setattr(layer, target_name, source_buffer)
            setattr(layer, source_name, target_buffer)


@contextmanager
def use_source_statistics(module: nn.Module) -> Iterator[None]:
    swap_statistics(module)
    try:
        yield
    finally:
        swap_statistics(module)


@torch.no_grad()
def average_statistics(module: nn.Module) -> None:
    """Set the running statistics to the mean of both domains', to which one set converges if both passes update it."""
    for layer in _find_batch_norms(module):
        for target_name, source_name in SOURCE_BUFFERS.items():
            getattr(layer, target_name).lerp_(getattr(layer, source_name), 0.5)


def compute_sensor_features(pixels: Array) -> Array:
    """The mean intensity and the log amplitude of four frequency bands: shape (5,).

    Each is the median over the tiles that have ridges, so blank platen and the image size do not change it.
    """
    grid_shape = tuple(max(1, side // _TILE_SIDE) for side in pixels.shape)
    blurred = (blur(pixels, sigma) for sigma in _BAND_SIGMAS)
    amplitudes = np.sqrt([resized(np.square(fine - coarse), grid_shape) for fine, coarse in pairwise(blurred)])
    ridge_amplitude = minimum_filter(amplitudes[-2:].sum(axis=0), 3)  # which excludes tiles on the finger's outline
    has_ridges = ridge_amplitude >= ridge_amplitude.max() / 3
    features = np.stack([resized(pixels, grid_shape) / 2, *np.log(amplitudes + 1e-3)])
    return np.asarray(np.median(features[:, has_ridges], axis=1), np.float64)


def fit_domain_boundary(source_images: Iterable[Array], target_images: Iterable[Array]) -> Array:
    """Fisher's linear discriminant on the sensor features: their weights, followed by a threshold."""
    domains = [np.array(list(map(compute_sensor_features, images))) for images in (source_images, target_images)]
    covariance = sum(np.cov(features.T, bias=True) for features in domains) / 2
    source_mean, target_mean = (features.mean(axis=0) for features in domains)
    weights = np.linalg.solve(covariance + _VARIANCE_FLOOR * np.eye(len(source_mean)), target_mean - source_mean)
    return np.append(weights, weights @ (source_mean + target_mean) / 2)


def is_source_image(pixels: Array, boundary: Array) -> bool:
    """`boundary` is a result of `fit_domain_boundary`."""
    return bool(compute_sensor_features(pixels) @ boundary[:-1] < boundary[-1])
