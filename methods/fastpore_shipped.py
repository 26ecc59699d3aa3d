"""The ready-made weights that `porebench detect` uses."""

from __future__ import annotations

import json
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from porebench import Array, Detector, Exported, Precision, Pretrained, load_arrays, register

from ._any_sensor import AnySensorView

if TYPE_CHECKING:
    from ._shipped_network import AnySensor

WEIGHTS = Path(__file__).with_name("fastpore.safetensors")
QUANTISED = WEIGHTS.with_suffix(".onnx")  # the same weights in 8 bits, from scripts/quantise_shipped.py


class AnySensorQuantised(AnySensorView, Exported):
    name = "fastpore-shipped"

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"precision": "int8"}


@cache
def _stored() -> tuple[dict[str, Array], dict[str, str]]:
    return load_arrays(WEIGHTS)


@register("fastpore-shipped", in_all=False)
class FastPoreShipped(Pretrained):
    """`fastpore`, trained for unknown sensors on generated images and on L3-SF's R1 to R3."""

    citation = "porebench"
    assets = (WEIGHTS, QUANTISED)

    precision: Precision = "auto"  # 8-bit integers on a CPU

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.default_threshold = float(_stored()[1]["threshold"])

    @cached_property
    def inner(self) -> Detector:
        state, notes = _stored()
        network = self.inner_class()(**json.loads(notes["settings"]))
        network.load_state(state)
        return network

    @cached_property
    def _quantised(self) -> Exported:
        return AnySensorQuantised(QUANTISED)

    def runner(self) -> Detector:
        return self._quantised if self.device == "cpu" and self.precision == "auto" else self.unwrapped()

    def pore_map(self, image: Array) -> Array:
        return cast("AnySensor | Exported", self.runner()).pore_map(image)

    @classmethod
    def inner_class(cls) -> type[AnySensor]:
        from ._shipped_network import AnySensor

        return AnySensor

    @classmethod
    def licence(cls) -> str:
        return _stored()[1]["licence"]

    @classmethod
    def seen_images(cls) -> frozenset[str]:
        return frozenset(_stored()[1]["seen"].split())
