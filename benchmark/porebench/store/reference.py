"""Freezing runs into the compact form that is kept in the repository."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..core.console import note, track
from ..core.files import write_whole
from ..core.pores import Array
from .diagnoses import MEMBER, Examiner
from .runfile import Run, curve_array, pack
from .stores import FROZEN_MARK, Store

CURVE_POINTS = 128


def freeze(runs: Iterable[Run], folder: Path) -> None:
    """Keep counts per image, curves, kinds of error and provenance: no image, annotation, detection, weight or path."""
    write_whole(folder / FROZEN_MARK, "Reference runs. porebench reads this store and never runs into it.\n")
    examiner = Examiner()
    for run in track(runs, "freezing"):
        curves: dict[str, Array] = {}
        for number, test in enumerate(run.record.tests):
            for index in range(len(test.points)):
                curves |= curve_array(number, index, run.curve(number, index).thinned(CURVE_POINTS), np.float32)
        members = pack(curves)
        if diagnoses := examiner.diagnoses(run):
            members[MEMBER] = diagnoses.model_dump_json().encode()
            if not all(each.saw_images for each in diagnoses.tests.values()):
                note(f"run {run.record.id} is frozen without the kinds of error that need its images, which have gone")
        frozen_record = run.record.model_copy(update={"frozen": True, "weights": None, "parent_weights": ()})
        Store(folder).write(frozen_record, members)
