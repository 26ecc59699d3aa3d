"""Why a detector loses points: its kinds of error, and how near its true detections come.

All of it is judged under `one-to-one:4`, on the detections that the threshold keeps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..core.pores import Array, inside
from .criteria import ONE_TO_ONE, SLACK, Criterion, Matching

RADIUS = Criterion.parse(ONE_TO_ONE).distance
RADII = tuple(step / 2 for step in range(1, 17))  # px
NEAR = 2 * RADIUS  # px: a false detection this near to a pore was meant for it
EDGE = 8  # px
TOUCHING = 0.5  # ridge widths between two pores' centres


class Missed(StrEnum):
    """A missed pore is of the first kind that fits."""

    TOUCHING = "touching"
    EDGE = "edge"
    FAINT = "faint"
    OTHER = "other"


class Spurious(StrEnum):
    """A false detection is of the first kind that fits."""

    TWIN = "twin"
    NEAR_MISS = "near_miss"
    OFF_FINGER = "off_finger"
    VALLEY = "valley"
    OTHER = "other"


@dataclass(frozen=True, eq=False)
class Appearance:
    """What only the image can tell."""

    faint: Array  # for each pore
    off_finger: Array  # for each detection
    in_valley: Array  # for each detection


def missed_kinds(
    pores: Array, matching: Matching, shape: Sequence[int], ridge_width: float, appearance: Appearance | None
) -> dict[Missed, int]:
    """How many of `pores`, (m, 2), were missed in each way. Without `appearance`, faint ones count as other."""
    from scipy.spatial import KDTree

    missed = ~matching.is_found
    to_neighbour = np.asarray(KDTree(pores, balanced_tree=False).query(pores[missed], k=2)[0])[:, 1]
    fits = {Missed.TOUCHING: to_neighbour <= TOUCHING * ridge_width, Missed.EDGE: ~inside(pores[missed], shape, EDGE)}
    if appearance:
        fits[Missed.FAINT] = appearance.faint[missed]
    fits[Missed.OTHER] = np.ones(missed.sum(), bool)
    return dict(zip(fits, _first_fits(list(fits.values())), strict=True))


def false_kinds(pores: Array, found: Array, matching: Matching, appearance: Appearance | None) -> dict[Spurious, int]:
    """How many of `found`, (n, 2), are false in each way. Without `appearance`, its two kinds count as other."""
    from scipy.spatial import KDTree

    false = ~matching.is_true
    distance, nearest = KDTree(pores, balanced_tree=False).query(found[false])
    near = np.asarray(distance) <= NEAR + SLACK
    taken = np.append(matching.is_found, False)[nearest]  # with no pores, the nearest is the one past the end
    fits = {Spurious.TWIN: near & taken, Spurious.NEAR_MISS: near}
    if appearance:
        fits |= {Spurious.OFF_FINGER: appearance.off_finger[false], Spurious.VALLEY: appearance.in_valley[false]}
    fits[Spurious.OTHER] = np.ones(false.sum(), bool)
    return dict(zip(fits, _first_fits(list(fits.values())), strict=True))


def _first_fits(fits: Sequence[Array]) -> list[int]:
    return [int(count) for count in np.bincount(np.argmax(fits, axis=0), minlength=len(fits))]


def counts_by_radius(pores: Sequence[Array], found: Sequence[Array]) -> Array:
    """One-to-one counts, (radii, images, 4), for each of `RADII` and each image's pores and detections.

    Only a matching's size is needed here, so all the images are matched at once, as one graph.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching
    from scipy.spatial import KDTree

    def stacked(points: Sequence[Array]) -> tuple[KDTree, Array]:
        """Each image on a plane of its own, out of the others' reach."""
        image = np.repeat(np.arange(len(points)), [len(each) for each in points])
        return KDTree(np.column_stack([np.concatenate(points), image * 1e4]), balanced_tree=False), image

    (detections, image_of), (truth, _) = stacked(found), stacked(pores)
    pairs = detections.sparse_distance_matrix(truth, RADII[-1] + SLACK, output_type="ndarray")
    counts = np.empty((len(RADII), len(pores), 4), int)
    counts[..., 2], counts[..., 3] = [len(each) for each in found], [len(each) for each in pores]
    for at_radius, radius in zip(counts, RADII, strict=True):
        near = pairs[pairs["v"] <= radius + SLACK]
        ends = near["i"].astype(np.int32), near["j"].astype(np.int32)
        graph = csr_array((np.ones(len(near), bool), ends), shape=(detections.n, truth.n))
        is_true = maximum_bipartite_matching(graph, perm_type="column") >= 0
        at_radius[:, :2] = np.bincount(image_of[is_true], minlength=len(pores))[:, None]
    return counts
