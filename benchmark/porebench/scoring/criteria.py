"""The rules that decide whether a detection is true.

Each rule takes truth (m, 2) and detections (n, 2) ranked best first. `Criterion.match` says who matched whom.
`Criterion.gains` says what each detection adds to the count as the threshold falls past it, so that a cumulative sum
gives the count at every threshold.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ..core.errors import PorebenchError, unknown
from ..core.pores import Array

BIDIRECTIONAL, ONE_TO_ONE = "bidirectional", "one-to-one:4"
STANDARD = (BIDIRECTIONAL, ONE_TO_ONE)
KINDS = (BIDIRECTIONAL, "one-to-one", "euclidean", "manhattan", "ridge-width")
Criteria = str | Sequence[str] | None  # as users name them
MAX_PAIRS = 20_000_000
SLACK = 1e-9  # keeps a point exactly on the radius inside it, whatever the rounding


@dataclass(frozen=True, eq=False)
class Matching:
    """Who matched whom, when every detection is kept."""

    pore_of: Array  # for each detection, the index of its pore, or -1 if it is false
    is_found: Array  # for each pore

    @classmethod
    def of(cls, pore_of: Array, pores: int) -> Matching:
        return cls(pore_of, np.bincount(pore_of[pore_of >= 0], minlength=pores) > 0)

    @property
    def is_true(self) -> Array:
        """For each detection."""
        return self.pore_of >= 0


@dataclass(frozen=True)
class Criterion:
    kind: str
    distance: float = math.inf  # in pixels; in ridge widths for `ridge-width`

    @classmethod
    def parse(cls, text: str) -> Criterion:
        kind, colon, number = text.strip().lower().partition(":")
        if kind not in KINDS:
            raise unknown("criterion", kind, KINDS)
        if kind == BIDIRECTIONAL:
            if colon:
                raise PorebenchError("the bidirectional criterion takes no distance; write 'bidirectional'")
            return cls(kind)
        try:
            distance = float(number if colon or kind != "one-to-one" else 4)
        except ValueError:
            distance = math.nan
        if not 0 <= distance < math.inf:
            raise PorebenchError(f"criterion {text!r} needs a distance of 0 or more, as in {kind}:4")
        return cls(kind, distance)

    def __str__(self) -> str:
        return self.kind if self.kind == BIDIRECTIONAL else f"{self.kind}:{self.distance:g}"

    def match(self, truth: Array, ranked: Array, ridge_width: float | None = None) -> Matching:
        """Who matches whom. `ridge_width` is in pixels, and only `ridge-width` needs it."""
        radius = self._radius(ridge_width)
        if not len(truth) or not len(ranked):
            return Matching.of(np.full(len(ranked), -1), len(truth))
        if self.kind == BIDIRECTIONAL:
            pore = _nearest(truth, ranked)
            mutual = _nearest(ranked, truth)[pore] == np.arange(len(ranked))
            return Matching.of(np.where(mutual, pore, -1), len(truth))
        if self.kind == "one-to-one":
            return one_to_one(truth, ranked, radius)
        return many_to_one(truth, ranked, radius, 1 if self.kind == "manhattan" else 2)

    def gains(self, truth: Array, ranked: Array, ridge_width: float | None = None) -> tuple[Array, Array]:
        """Per detection, the change in true detections and in pores found. They differ under many to one."""
        if self.kind == BIDIRECTIONAL and len(truth) and len(ranked):  # a later detection can undo an earlier pair
            changes = bidirectional(truth, ranked)
            return changes, changes
        matching = self.match(truth, ranked, ridge_width)
        true = np.flatnonzero(matching.is_true)
        first_of_its_pore = np.zeros(len(ranked), int)
        first_of_its_pore[true[np.unique(matching.pore_of[true], return_index=True)[1]]] = 1
        return matching.is_true.astype(int), first_of_its_pore

    def _radius(self, ridge_width: float | None) -> float:
        if self.kind != "ridge-width":
            return self.distance
        if ridge_width is None:
            raise PorebenchError(f"{self} needs the ridge width in pixels; give --ridge-width")
        return self.distance * ridge_width


def parsed(criteria: str | Sequence[str]) -> list[Criterion]:
    """Each criterion once, in the order given. One text may name several, with commas between."""
    texts = [criteria] if isinstance(criteria, str) else criteria
    return list(dict.fromkeys(Criterion.parse(name) for text in texts for name in text.strip(", ").split(",")))


def bidirectional(truth: Array, ranked: Array) -> Array:
    """Mutual nearest neighbours at any distance. A tie goes to the point first in row-then-column order.

    A detection can only pair with its nearest pore, and does so from its own rank until the rank of the
    first detection that lies nearer to that pore.
    """
    count = len(ranked)
    pore = _nearest(truth, ranked)
    place = _reading_order(ranked)
    squared = _squared(truth[pore], ranked)

    # Keep the detections that are nearer than every earlier one with the same pore: the others never pair.
    by_nearness = np.lexsort((place, squared, pore))
    falling = by_nearness - pore[by_nearness] * count
    rivals = by_nearness[falling == np.minimum.accumulate(falling)]

    rival, other = _within(ranked, truth[pore[rivals]], np.sqrt(squared[rivals]))
    own = rivals[rival]
    theirs = _squared(truth[pore[own]], ranked[other])
    nearer = (theirs < squared[own]) | ((theirs == squared[own]) & (place[other] < place[own]))
    ends = np.full(len(rivals), count)
    np.minimum.at(ends, rival[nearer], other[nearer])
    paired = rivals < ends
    changes = np.bincount(rivals[paired], minlength=count + 1) - np.bincount(ends[paired], minlength=count + 1)
    return np.asarray(changes[:count])


def one_to_one(truth: Array, ranked: Array, radius: float) -> Matching:
    """Maximum matching within `radius`, inclusive, grown by one augmenting path per detection.

    A detection that is matched at its own rank stays matched, so `is_true` is also each one's gain.
    """
    if not len(truth) or not len(ranked):
        return Matching.of(np.full(len(ranked), -1), len(truth))
    detection, pore = _within(truth, ranked, np.full(len(ranked), radius))
    nearby = pore[np.lexsort((_squared(truth[pore], ranked[detection]), detection))].tolist()
    starts = np.searchsorted(detection, np.arange(len(ranked) + 1)).tolist()
    holder, held = [-1] * len(truth), [-1] * len(ranked)
    exhausted: set[int] = set()  # no path through a failed search's pores can ever end at a free pore

    def augment(new: int) -> None:
        reached_from: dict[int, int] = {}
        queue = deque([new])
        while queue:
            current = queue.popleft()
            for option in nearby[starts[current] : starts[current + 1]]:
                if option in reached_from or option in exhausted:
                    continue
                reached_from[option] = current
                if holder[option] < 0:
                    while option >= 0:
                        taker = holder[option] = reached_from[option]
                        held[taker], option = option, held[taker]
                    return
                queue.append(holder[option])
        exhausted.update(reached_from)

    for new in np.unique(detection).tolist():
        augment(new)
    return Matching.of(np.array(held, int), len(truth))


def many_to_one(truth: Array, ranked: Array, radius: float, norm: int) -> Matching:
    """Any detection within `radius` of a pore is true, and finds the pore nearest to it."""
    pore = _nearest(truth, ranked, norm)
    true = np.linalg.norm(truth[pore] - ranked, norm, axis=1) <= radius + SLACK
    return Matching.of(np.where(true, pore, -1), len(truth))


def _squared(a: Array, b: Array) -> Array:
    return np.asarray(np.square(a - b).sum(axis=1))


def _reading_order(points: Array) -> Array:
    place = np.empty(len(points), int)
    place[np.lexsort(points.T)] = np.arange(len(points))
    return place


def _nearest(points: Array, queries: Array, norm: int = 2) -> Array:
    """For each query, the index of the nearest point, the first in reading order among equals."""
    from scipy.spatial import KDTree

    distances, indices = map(np.asarray, KDTree(points, balanced_tree=False).query(queries, k=2, p=norm))
    nearest = indices[:, 0]
    tied = np.flatnonzero(distances[:, 1] <= distances[:, 0] + SLACK)
    if len(tied):
        query, point = _within(points, queries[tied], distances[tied, 0], norm)
        exact = (np.abs(points[point] - queries[tied[query]]) ** norm).sum(axis=1)
        order = np.lexsort((_reading_order(points)[point], exact, query))
        nearest[tied] = point[order[np.unique(query[order], return_index=True)[1]]]
    return np.asarray(nearest)


def _within(points: Array, centres: Array, radii: Array, norm: int = 2) -> tuple[Array, Array]:
    """Every (centre, point) pair of indices that is no further apart than the centre's radius, by centre."""
    from scipy.spatial import KDTree

    tree, reach = KDTree(points, balanced_tree=False), radii + SLACK
    # Nearly every centre has under three points in reach, and a search for the nearest few makes no lists.
    distances, indices = map(np.asarray, tree.query(centres, 3, p=norm, distance_upper_bound=reach.max() + SLACK))
    near = distances <= reach[:, None]
    crowded = np.flatnonzero(near[:, -1])
    near[crowded] = False
    if len(points) * len(crowded) > MAX_PAIRS and (
        np.sum(tree.query_ball_point(centres[crowded], reach[crowded], norm, return_length=True)) > MAX_PAIRS
    ):
        raise PorebenchError(
            f"more than {MAX_PAIRS:,} pairs of points could match; use a smaller radius or fewer detections"
        )
    groups = np.asarray(tree.query_ball_point(centres[crowded], reach[crowded], norm, return_sorted=False))
    owners = np.r_[np.nonzero(near)[0], np.repeat(crowded, np.fromiter(map(len, groups), int))]
    order = np.argsort(owners, kind="stable")
    return owners[order], np.r_[indices[near], np.fromiter(chain.from_iterable(groups), int)][order]
