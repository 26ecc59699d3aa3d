"""Simulated sensors: what another device would have made of the same finger."""

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from ..core.pores import Array, Sample
from ..imaging.ridges import blur, moved, resized, scaled
from .images import to_bytes


class Sensor(BaseModel):
    """The steps apply in this order. Lengths are in the new sensor's pixels, grey levels in [0, 1]."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    scale: float = Field(default=1, ge=0.1, le=4)
    mirror: bool = False  # left to right
    rotation: float = 0  # degrees, anticlockwise; the frame grows to hold the image
    margin: int = Field(default=0, ge=0, le=2000)  # blank platen on each side
    platen: float = Field(default=1, ge=0, le=1)  # its grey level
    blur: float = Field(default=0, ge=0, le=20)  # a Gaussian's sigma
    contrast: float = Field(default=1, gt=0)  # about mid-grey
    gamma: float = Field(default=1, gt=0)
    light: float = Field(default=0, ge=0, lt=1)  # the share of the light that the darkest part loses
    noise: float = Field(default=0, ge=0)  # a Gaussian's sigma
    jpeg: int | None = Field(default=None, ge=1, le=100)  # quality
    bits: int = Field(default=8, ge=1, le=16)

    def capture(self, sample: Sample, seed: int) -> Sample:
        """`sample` through this sensor, with its pores moved along."""
        random = np.random.default_rng(seed)
        image = scaled(sample.image, self.scale)
        pores = moved(sample.pores, sample.image.shape, image.shape)
        if self.mirror:
            image, pores = cv2.flip(image, 1), pores * (-1, 1) + (image.shape[1] - 1, 0)
        if self.rotation or self.margin:
            image, pores = self._placed(image, pores)
        image = ((blur(image, self.blur) - 0.5) * self.contrast + 0.5).clip(0, 1) ** self.gamma
        if self.light:
            shade = resized(random.random((3, 3), np.float32), image.shape, cv2.INTER_CUBIC)
            image *= 1 - self.light * (shade - shade.min()) / max(np.ptp(shade), 1e-6)
        if self.noise:
            image += self.noise * random.standard_normal(image.shape, np.float32)
        if self.jpeg:
            _, encoded = cv2.imencode(".jpg", to_bytes(image), (cv2.IMWRITE_JPEG_QUALITY, self.jpeg))
            image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.float32) / 255
        levels = 2**self.bits - 1
        return Sample((np.round(image.clip(0, 1) * levels) / levels).astype(np.float32), pores)

    def _placed(self, image: Array, pores: Array) -> tuple[Array, Array]:
        size = np.array(image.shape[::-1])
        matrix = np.array(cv2.getRotationMatrix2D((0, 0), self.rotation, 1))
        frame = np.ceil(np.abs(matrix[:, :2]) @ size - 1e-6).astype(int) + 2 * self.margin
        matrix[:, 2] = (frame - 1) / 2 - matrix[:, :2] @ ((size - 1) / 2)
        placed = cv2.warpAffine(image, matrix, frame.tolist(), flags=cv2.INTER_CUBIC, borderValue=(self.platen,))
        return placed, pores @ matrix[:, :2].T + matrix[:, 2]


def random_sensor(random: np.random.Generator) -> Sensor:
    """One of a wide range of sensors, to train on. Each fault is present in only some of them."""

    def sometimes(chance: float, low: float, high: float, otherwise: float = 0) -> float:
        return float(random.uniform(low, high)) if random.random() < chance else otherwise

    scale = float(np.exp(sometimes(0.7, np.log(0.36), np.log(1.5))))
    contrast = sometimes(0.6, 0.3, 2.6, 1)
    return Sensor(
        scale=scale,
        mirror=random.random() < 0.25,
        rotation=90 * int(sometimes(0.6, 0, 4)) + sometimes(0.2, -45, 45),
        margin=int(sometimes(0.12, 20, 60) * scale),
        platen=random.uniform(0.65, 1),
        blur=sometimes(0.4, 0.3, 1.9) * scale,
        contrast=contrast,
        gamma=float(np.exp(sometimes(0.5, -0.8, 0.8))),
        light=sometimes(0.3, 0.1, 0.6),
        noise=sometimes(0.5, 0.03, 0.25) ** 2 * min(scale, 1.2) * min(contrast, 1.5),
        jpeg=int(sometimes(0.25, 25, 90)) or None,
    )
