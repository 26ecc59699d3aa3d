"""What `detect --measure` says of each pore, and of each image."""

import math

import cv2
import numpy as np

from ..core.pores import Array
from ..imaging.finger import Finger
from ..imaging.measurement import Measures, measure_pores
from .models import Finding

SUMMARY = "summary.csv"
_MM_PER_INCH = 25.4
_RIM = 3  # how far `Finger.cells` reach beyond the outline of a generated finger, in those cells


def measures_of(finding: Finding) -> Measures:
    return measure_pores(finding.image, finding.pores.xy, finding.period)


def columns_of(measures: Measures) -> dict[str, Array]:
    """The columns that a table of points gains."""
    return {"diameter": measures.diameters.round(2), "open": measures.is_open.astype(int)}


def summary_of(finding: Finding, measures: Measures, dpi: float | None) -> dict[str, float]:
    """An image's figures, in millimetres if `dpi` is given. Each name ends in its unit, and NaN stands for none."""
    from scipy.spatial import KDTree

    unit, pixel = ("mm", _MM_PER_INCH / dpi) if dpi else ("px", 1.0)
    xy, finger = finding.pores.xy, finding.finger
    share = _finger_share(finger) if finger else float(len(xy) > 0)  # an image too small to judge is all finger
    area = share * finding.image.size * pixel**2
    nearest = KDTree(xy).query(xy, 2)[0][:, 1] if len(xy) > 1 else np.empty(0)
    figures = {
        f"finger_area_{unit}2": area,
        f"density_per_{unit}2": len(xy) / area if area else math.nan,
        f"spacing_{unit}": _median(nearest) * pixel,
        f"diameter_{unit}": _median(measures.diameters) * pixel,
        "open_share": float(measures.is_open.mean()) if len(xy) else math.nan,
        f"ridge_period_{unit}": finger.period * pixel if finger else math.nan,
    }
    return {name: float(f"{value:.5g}") for name, value in figures.items()}


def _finger_share(finger: Finger) -> float:
    """Its cells reach beyond the outline, so that no pore is lost. That rim is no part of its area."""
    return float(cv2.erode(finger.cells.astype(np.uint8), np.ones((2 * _RIM + 1,) * 2, np.uint8)).mean())


def _median(values: Array) -> float:
    return float(np.median(values)) if len(values) else math.nan
