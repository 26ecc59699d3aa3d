"""A stored run's kinds of error and localisation: worked out when first asked for, and then kept beside the run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from pydantic import ValidationError

from ..core.errors import PorebenchError
from ..core.files import digest, write_whole
from ..core.pores import Array, distinct
from ..scoring import kinds
from ..scoring.criteria import ONE_TO_ONE, one_to_one
from ..scoring.curves import Truth, combine, terms
from ..scoring.kinds import Missed, Spurious
from .records import Strict, Tested
from .roles import Role
from .runfile import Run

if TYPE_CHECKING:
    from ..data.items import Item
    from .scenes import Scene

MEMBER = "errors.json"  # in a reference run's file
RULES = 1  # raise this when a kind's definition changes, so that what a store has kept is worked out again


class Diagnosis(Strict):
    """One run on one test set, under `one-to-one:4` at the table's threshold."""

    true: int
    missed: dict[Missed, int]  # without the images, the kinds that need them are absent, and count as other
    false: dict[Spurious, int]
    f_by_radius: tuple[float, ...]  # at each of `kinds.RADII`
    distance: float  # px: the sum of the true detections' distances from their pores
    offset: tuple[float, float]  # px: the sum of their (x, y) less their pores'

    @property
    def saw_images(self) -> bool:
        return Missed.FAINT in self.missed


class Diagnoses(Strict):
    made_from: str  # a digest of the run and the rules
    tests: dict[str, Diagnosis]


class Examiner:
    """Diagnoses many runs, and looks at each image once."""

    def __init__(self) -> None:
        self._scenes: dict[object, Scene] = {}
        self._done: dict[tuple[str, bool], Diagnoses | None] = {}

    def diagnoses(self, run: Run) -> Diagnoses | None:
        """None for a reference run that was frozen without them."""
        key = run.record.id, run.record.frozen
        if key not in self._done:
            self._done[key] = _frozen(run) if run.record.frozen else self._kept_or_new(run)
        return self._done[key]

    def _kept_or_new(self, run: Run) -> Diagnoses:
        record = run.record
        path, made_from = run.path.parent.parent / "errors" / run.path.with_suffix(".json").name, _stamp(run)
        with suppress(OSError, ValidationError):
            if (kept := Diagnoses.model_validate_json(path.read_bytes())).made_from == made_from:
                return kept
        new = Diagnoses(made_from=made_from, tests={test.name: self._diagnose(run, test) for test in record.tests})
        if all(each.saw_images for each in new.tests.values()):
            with suppress(OSError):  # in a read-only store it is worked out each time
                write_whole(path, new.model_dump_json())
        return new

    def _diagnose(self, run: Run, test: Tested) -> Diagnosis:
        stored = run.detections(Role.test(test.name))
        pores = [distinct(truth.pores) for truth in stored.truths]
        found = [each.above(test.points[ONE_TO_ONE].threshold) for each in stored.found]
        ranked = [each.best_first() for each in found]
        scenes = self._scenes_of(run, test, stored.truths)
        missed, false, offsets = Counter[Missed](), Counter[Spurious](), []
        for number, (truth, known, xy) in enumerate(zip(stored.truths, pores, ranked, strict=True)):
            assert truth.shape is not None and truth.ridge_width is not None
            matching = one_to_one(known, xy, kinds.RADIUS)
            appearance = scenes[number].appearance(xy) if scenes else None
            missed.update(kinds.missed_kinds(known, matching, truth.shape, truth.ridge_width, appearance))
            false.update(kinds.false_kinds(known, xy, matching, appearance))
            offsets.append(xy[matching.is_true] - known[matching.pore_of[matching.is_true]])
        offset, averaging = np.concatenate(offsets), run.record.averaging
        f = [
            combine(terms(each, averaging).sum(axis=0), averaging)[2] for each in kinds.counts_by_radius(pores, ranked)
        ]
        return Diagnosis(
            true=len(offset),
            missed=missed,
            false=false,
            f_by_radius=np.round(f, 3).tolist(),
            distance=round(float(np.hypot(*offset.T).sum()), 2),
            offset=offset.sum(axis=0).round(2).tolist(),
        )

    def _scenes_of(self, run: Run, test: Tested, truths: Sequence[Truth]) -> list[Scene] | None:
        """None if any of the images has gone or changed."""
        items = run.items(Role.test(test.name))
        try:
            scenes = [
                self._scene(item, distinct(t.pores), t.ridge_width) for item, t in zip(items, truths, strict=True)
            ]
        except PorebenchError, OSError:
            return None
        same = digest([(scene.pixels, item.sensor) for scene, item in zip(scenes, items, strict=True)]) == test.images
        return scenes if same else None

    def _scene(self, item: Item, pores: Array, ridge_width: float | None) -> Scene:
        from .scenes import Scene  # it loads OpenCV, which tables do without

        assert ridge_width is not None
        key = item, pores.tobytes(), ridge_width
        if key not in self._scenes:
            self._scenes[key] = Scene.of(item, pores, ridge_width)
        return self._scenes[key]


def _stamp(run: Run) -> str:
    return digest(run.record.id, run.record.created, RULES)


def _frozen(run: Run) -> Diagnoses | None:
    text = run.members().get(MEMBER)
    return None if text is None else Diagnoses.model_validate_json(text)
