"""How far detectors agree on images that have no annotations, and the picture that shows it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ..core.pores import Array, Pores
from ..report.marks import marked
from ..report.panels import side_by_side
from ..scoring.criteria import one_to_one
from .models import Finding

_RADIUS = 4  # px, as in the one-to-one criterion


class Agreement(NamedTuple):
    """Between two detectors."""

    paired: int = 0  # the pores of both that have a partner among the other's
    pores: int = 0  # of both

    @classmethod
    def of(cls, first: Pores, second: Pores) -> Agreement:
        matching = one_to_one(first.xy, second.xy, _RADIUS)
        return cls(2 * int(matching.is_true.sum()), len(first) + len(second))

    def plus(self, other: Agreement) -> Agreement:
        return Agreement(self.paired + other.paired, self.pores + other.pores)

    def percent(self) -> float:
        return 100 * self.paired / self.pores if self.pores else math.nan


def agreements_among(findings: Mapping[str, Finding]) -> dict[str, dict[str, Agreement]]:
    """Each detector's with each other one."""
    return {
        name: {other: Agreement.of(own.pores, each.pores) for other, each in findings.items() if other != name}
        for name, own in findings.items()
    }


def overlay_of(findings: Mapping[str, Finding], agreements: Mapping[str, Mapping[str, Agreement]]) -> Array:
    """Each detector's pores on the image, under its name and figures. A lone detector without a name has neither."""
    period = next(iter(findings.values())).period  # one for all, so that they have one size
    pictures = [marked(each.image, each.pores.xy, period) for each in findings.values()]
    if list(findings) == [""]:
        return pictures[0]
    captions = [
        [f"{name}: {len(finding.pores):,} pores"]
        + [f"agrees {each.percent():.0f}% with {other}" for other, each in agreements[name].items() if each.pores]
        for name, finding in findings.items()
    ]
    return side_by_side(pictures, captions)
