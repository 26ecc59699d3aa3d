"""A read-out: the rule that turns a network's pore map into points."""

from dataclasses import dataclass
from typing import Literal

from ..core.pores import Array, Pores
from . import peaks

ReadoutKind = Literal["maxima", "nms", "components", "mass"]


@dataclass(frozen=True)
class Readout:
    kind: ReadoutKind
    floor: float  # weaker candidates are dropped
    window: int  # for local maxima
    box: int  # for NMS
    iou: float  # for NMS
    level: float  # for connected components

    def __call__(self, pore_map: Array) -> Pores:
        if self.kind == "nms":
            return peaks.box_nms(pore_map, self.box, self.iou, self.floor)
        if self.kind == "components":
            return peaks.components(pore_map, self.level)
        if self.kind == "mass":
            return peaks.by_mass(pore_map, self.floor)
        return peaks.local_maxima(pore_map, self.window, self.floor)
