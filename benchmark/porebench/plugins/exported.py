"""A network that `export onnx` has written, as a detector that needs no torch."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ..core.pores import Array
from ..core.threads import thread_count
from ..imaging.runtime import session_of
from ..imaging.tiles import spans
from .maps import MapDetector

_TILE = 1280  # px: a whole finger at 1200 dpi, and larger images with little overlap


class Exported(MapDetector):
    """Runs an ONNX file on the CPU, with the read-out that the file names.

    A subclass defines `view`, which prepares the file's input as its metadata says, and `scale_of` if it resamples.
    """

    def __init__(self, file: Path) -> None:
        facts = session_of(file).metadata
        super().__init__(**{name: facts[name] for name in ("readout", "window", "box", "iou", "level", "floor")})
        self.file = file
        self.period, self.default_threshold = float(facts["period"]), float(facts["threshold"])
        self.normalise = self.period > 0
        self._margin, self._stride = int(facts["margin"]), int(facts["stride"])
        self._halo = int(facts["halo"]) if facts["halo"] else None

    def respond(self, pixels: Array) -> Array:
        session, margin, halo = session_of(self.file), self._margin, self._halo
        rows, columns = pixels.shape
        spare = (-rows % self._stride, -columns % self._stride)
        if margin or any(spare):
            pixels = np.pad(pixels, [(margin, margin + extra) for extra in spare], "reflect")
        pore_map = np.empty((rows + spare[0], columns + spare[1]), np.float32)
        for y, x in product(*(spans(n, n if halo is None else _TILE, halo or 0, self._stride) for n in pore_map.shape)):
            tile = pixels[y.widened(2 * margin), x.widened(2 * margin)]
            pore_map[y.kept, x.kept] = session(tile[None])[0, 0, y.local, x.local]
        return np.ascontiguousarray(pore_map[:rows, :columns])

    def describe(self) -> dict[str, Any]:
        return {"precision": "fp32", "threads": thread_count()}

    @classmethod
    def family(cls) -> str:
        return "learned"
