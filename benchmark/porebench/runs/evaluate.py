"""From a job's detections to its stored run."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from ..core.code_version import OUTPUT_VERSION
from ..core.errors import PorebenchError
from ..core.files import digest, is_read_only
from ..core.pores import Pores, Sample
from ..imaging.finger import period_or_typical
from ..plugins.detector import Settings
from ..scoring.curves import Truth, curve
from ..store.records import Point, Record, Tested, index_fingers
from ..store.roles import TARGET, VALIDATION, Role, ThresholdSource
from ..store.runfile import Detections, Run, curve_array, pack
from ..store.stores import Store
from .jobs import Job

CURVE_POINTS = 256


def truth_of(sample: Sample) -> Truth:
    return Truth(sample.pores, sample.image.shape, period_or_typical(sample.image) / 2)


def store_run(
    store: Store,
    job: Job,
    sets: Mapping[Role, Detections],
    *,
    parameters: Settings,
    default_threshold: float | None,
    **fields: Any,
) -> None:
    """Pick each threshold on the set that the protocol names, score the test sets, and write the run."""
    kinds = {pores.scores is not None for each in sets.values() for pores in each.found if len(pores)}
    if len(kinds) > 1:
        raise PorebenchError("some images' detections have scores and others' have none; give all or none")
    scored = True in kinds
    sets = {
        role: Detections([p if len(p) else Pores([], [] if scored else None) for p in each.found], each.truths)
        for role, each in sets.items()
    }
    yardsticks = job.protocol.yardsticks()
    best = {
        role: [yardstick.best(sets[role].found, sets[role].truths) for yardstick in yardsticks]
        for role in (VALIDATION, TARGET)
        if role in sets
    }
    arrays = {
        f"sets/{number}/{name}": array
        for number, role in enumerate(job.scored_roles())
        for name, array in sets[role].arrays().items()
    }
    tests = []
    for number, (name, (test, items)) in enumerate(job.split.tests.items()):
        source, found = ThresholdSource(test.threshold_from), sets[Role.test(name)]
        if not scored or (source.role not in best and default_threshold is None):
            source = ThresholdSource.NONE
        elif source.role not in best:
            source = ThresholdSource.DEFAULT
        points = {}
        for index, yardstick in enumerate(yardsticks):
            threshold = default_threshold if source is ThresholdSource.DEFAULT else None
            if source.role:
                threshold, _ = best[source.role][index]
            sweeps = yardstick.sweeps(found.found, found.truths)
            counts = [each.at(threshold).tolist() for each in sweeps]
            points[str(yardstick.criterion)] = Point(threshold=threshold, counts=counts)
            arrays |= curve_array(number, index, curve(sweeps, yardstick.averaging).thinned(CURVE_POINTS))
        tests.append(
            Tested(
                name=name,
                images=digest([(job.contents[item.image].pixels, item.sensor) for item in items]),
                fingers=index_fingers(item.finger for item in items),
                sensor=test.sensor or test.data,
                threshold_from=source,
                overlaps=test.overlaps,
                published_fdr=test.published_fdr,
                published=job.published(name, parameters),
                points=points,
            )
        )
    record = Record(
        id=job.key,
        origin=job.origin,
        fold=job.split.fold,
        seed=job.seed,
        training_seed=job.training_seed,
        target_validation=any(stage.target_validation for stage in job.list_lineage()),
        method=job.method,
        version=job.version,
        recipe=OUTPUT_VERSION,
        components=dict(job.components),
        inputs=job.inputs,
        budget=job.budget,
        settings=job.recorded_settings(),
        searched=job.searched,
        training_images=len(job.split.train),
        train_limit=job.split.train_limit if job.split.train else None,
        border=job.protocol.border,
        averaging=job.protocol.averaging,
        validation_f=best[VALIDATION][0][1] if VALIDATION in best else None,
        default_threshold=default_threshold,
        sets=tuple(job.scored_roles()),
        tests=tuple(tests),
        versions=_versions(),
        created=datetime.now(UTC).isoformat(timespec="milliseconds"),
        **fields,
    )
    store.write(record, pack(arrays) | job.provenance())


def restamp(store: Store, run: Run, job: Job, parameters: Settings) -> Run:
    """The run with today's provenance, when its inputs have moved or changed in ways that do not touch it.

    The store is brought up to date too, unless it is read-only.
    """
    fingers = {name: index_fingers(item.finger for item in items) for name, (_, items) in job.split.tests.items()}
    if run.record.origin == job.origin and all(test.fingers == fingers[test.name] for test in run.record.tests):
        return run
    tests = tuple(
        test.model_copy(update={"published": job.published(test.name, parameters), "fingers": fingers[test.name]})
        for test in run.record.tests
    )
    record = run.record.model_copy(update={"origin": job.origin, "tests": tests, "components": dict(job.components)})
    try:
        store.write(record, run.members() | job.provenance())
    except OSError as error:
        if not is_read_only(error):
            raise
    return Run(run.path, record)


@cache
def _versions() -> dict[str, str]:
    libraries = ("porebench", "torch", "numpy", "scipy", "pillow")
    return {"python": platform.python_version(), "machine": platform.machine()} | {n: version(n) for n in libraries}
