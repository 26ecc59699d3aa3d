"""The two records that pass between the harness and a detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import PorebenchError

Array = NDArray[Any]


@dataclass(frozen=True, init=False, eq=False)
class Pores:
    """Detected pores.

    `xy` is (n, 2): (column, row), 0-based, with pixel centres on integers. `scores` is (n,), higher for
    surer pores, or None for a detector that has one operating point.
    """

    xy: Array
    scores: Array | None

    def __init__(self, xy: ArrayLike, scores: ArrayLike | None = None) -> None:
        points = np.array(xy, np.float64)
        values = None if scores is None else np.array(scores, np.float64)
        if not points.size:
            points = points.reshape(0, 2)
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"xy must have shape (n, 2), not {points.shape}")
        if values is not None and values.shape != (len(points),):
            raise ValueError(f"scores must have shape ({len(points)},), not {values.shape}")
        if not np.isfinite(points).all() or (values is not None and not np.isfinite(values).all()):
            raise ValueError("pore positions and scores must be finite, with no NaN")
        object.__setattr__(self, "xy", points)
        object.__setattr__(self, "scores", values)

    def __len__(self) -> int:
        return len(self.xy)

    def select(self, which: Array) -> Pores:
        return Pores(self.xy[which], None if self.scores is None else self.scores[which])

    def best_first(self) -> Array:
        """Their positions by falling score. Equal scores, or none, keep their order."""
        return self.xy if self.scores is None else self.xy[np.argsort(-self.scores, kind="stable")]

    def above(self, threshold: float | None) -> Pores:
        """Those that score more than `threshold`; all of them if there is no threshold or no score."""
        return self if threshold is None or self.scores is None else self.select(self.scores > threshold)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not np.isfinite(threshold):
        raise PorebenchError(f"--threshold must be a finite number, not {threshold}")


def distinct(xy: Array) -> Array:
    """The points without duplicates, sorted by x and then y. `np.unique` on rows takes several times longer."""
    ordered = xy[np.lexsort(xy.T[::-1])]
    return np.asarray(ordered[np.diff(ordered, axis=0, prepend=np.nan).any(axis=1)])


def inside(xy: Array, shape: Sequence[int], border: int = 0) -> Array:
    """Which points lie on an image of `shape` (rows, columns), less its outer `border` pixels."""
    far = np.array([shape[1], shape[0]]) - border - 0.5
    return np.asarray(((xy >= border - 0.5) & (xy <= far)).all(axis=1))


@dataclass(frozen=True, eq=False)
class Sample:
    """An image (2-D float32 in [0, 1], ridges dark) and its annotated pores, (n, 2) as in `Pores.xy`."""

    image: Array
    pores: Array


class Lazy[T](Sequence[T]):
    """`make` applied to each of `sources` when it is asked for, so that a set of images is never in memory."""

    def __init__(self, make: Callable[[Any], T], sources: Sequence[Any]) -> None:
        self._make, self._sources = make, sources

    def __len__(self) -> int:
        return len(self._sources)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Lazy[T]: ...
    def __getitem__(self, index: int | slice) -> T | Lazy[T]:
        if isinstance(index, slice):
            return Lazy(self._make, self._sources[index])
        return self._make(self._sources[index])
