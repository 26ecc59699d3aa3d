"""Working with other programs: images out, detections in, and a stored run's detections out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pandas as pd

from ..core.console import track
from ..core.errors import PorebenchError, first_few, unknown
from ..core.files import DEFAULT_STORE, PathLike, Stamp, digest, name_key, require_empty, slug, write_whole
from ..core.pores import Pores, check_threshold
from ..data.images import find_files, write_image
from ..data.items import Item
from ..data.points import SUFFIXES, Axes, Convention, check_inside, read_points, write_points
from ..data.units import Unit
from ..plugins.detector import verified
from ..report.frames import frame_of
from ..report.results import rows_of
from ..runs.evaluate import store_run, truth_of
from ..runs.jobs import make_job
from ..runs.splits import DataPaths, ResolvedProtocol
from ..scoring.criteria import ONE_TO_ONE, Criterion
from ..store.records import Cost
from ..store.roles import TARGET, TRAIN, UNLABELLED, VALIDATION, Role, ThresholdSource
from ..store.runfile import Detections, Run
from ..store.stores import Folders, find_run, writable_store
from .scoring import check_axes


def export_images(protocol: PathLike, out: PathLike, *, data: DataPaths | None = None, synthetic: bool = False) -> Path:
    """Write a protocol's images as PNG, a list for each role, and the annotations that a method may learn from."""
    root = Path(out)
    require_empty(root)
    resolved = ResolvedProtocol(protocol, data, synthetic)
    items: dict[Item, bool] = {}  # and whether its labels go too
    for split in resolved.splits:
        pool = resolved.with_unlabelled(split, "standard").unlabelled if resolved.protocol.unlabelled else ()
        for role, members in (split.roles() | ({UNLABELLED: pool} if pool else {})).items():
            name = "test" if role == Role.test("test") else slug(str(role))
            if len(resolved.splits) > 1:
                name = f"fold-{split.fold}-{name}"
            write_whole(root / "lists" / f"{name}.txt", "".join(f"{item}\n" for item in members))
            for item in members:
                items[item] = items.get(item, False) or role in (TRAIN, VALIDATION, TARGET)
    for item, labelled in track(items.items(), "exporting"):
        sample = item.load()
        write_image(root / "images" / f"{item}.png", sample.image)
        if labelled:
            write_points(root / "annotations" / f"{item}.csv", Pores(sample.pores), "truth")
    return root


def import_detections(
    name: str,
    folder: PathLike,
    protocol: PathLike,
    *,
    axes: Axes | None = None,
    origin: float | None = None,
    dpi: float | None = None,
    unit: Unit | None = None,
    threshold: float | None = None,
    budget: str = "external",
    fold: int | Sequence[int] | None = None,
    data: DataPaths | None = None,
    synthetic: bool = False,
    results: PathLike = DEFAULT_STORE,
) -> pd.DataFrame:
    """Score another program's point files under a protocol, store them as the method `name`, and return its table.

    Files are named after the images, under `fold-K/` where they differ by fold. Scores get their threshold
    on the validation images' files, unless `threshold` fixes it. `axes`, `origin`, `dpi` and `unit` are as in
    `Convention`.
    """
    root, store = Path(folder).resolve(), writable_store(results)
    if not name.strip() or not root.is_dir():
        raise PorebenchError(f"{folder} is not a folder of point files" if name.strip() else "the row needs a name")
    check_threshold(threshold)
    convention = Convention(axes, origin, dpi, unit)
    resolved = ResolvedProtocol(protocol, data, synthetic)
    files = find_files(root, SUFFIXES)
    stamps = {file: Stamp.of(file) for file in files}
    contents = [(file.relative_to(root).as_posix(), stamp.digest) for file, stamp in stamps.items()]
    lengths = (dpi, unit) if dpi or unit else ()  # files in pixels keep the version that their stored runs have
    version = digest(contents, axes, origin or 0, *lengths)
    planned = []
    for full in resolved.chosen(fold):
        own = root / f"fold-{full.fold}"
        if not own.is_dir() and any(root.glob("fold-[0-9]*")):
            raise PorebenchError(f"{own} is missing; add it, or name the folds that are there with --fold")
        base = own if own.is_dir() else root
        reader = _Reader(base, [file for file in files if file.is_relative_to(base)], convention)
        split = replace(full, train=())
        sets = {role: reader.read(items) for role, items in split.roles().items() if role.is_test}
        scores = {score for each in sets.values() for p in each.found if p.scores is not None for score in p.scores}
        if threshold is None and len(scores) == 1:  # one score for all is no score
            sets = {role: replace(each, found=[Pores(p.xy) for p in each.found]) for role, each in sets.items()}
        elif threshold is None and scores:
            choosers = {ThresholdSource(test.threshold_from).role for test, _ in split.tests.values()}
            for role in filter(choosers.__contains__, split.roles()):
                why = f"the threshold is picked on the {role} images, so add theirs or fix it with --threshold"
                sets[role] = reader.read(split.roles()[role], why)
        split = replace(
            split,
            validation=split.validation if VALIDATION in sets else (),
            target=split.target if TARGET in sets else (),
        )
        settings = {} if threshold is None else {"threshold": threshold}
        job = make_job(
            resolved, split, method=name, version=version, files=list(stamps.values()), settings=settings, budget=budget
        )
        planned.append((job, sets))
    for job, sets in planned:
        fields = {"changed": job.settings, "tuned": {}, "weights": None, "target_labels": False, "cost": Cost()}
        store_run(store, job, sets, parameters={}, default_threshold=threshold, **fields)
    return frame_of(rows_of([Run.open(store.run_path(job.key)) for job, _ in planned]))


class _Reader:
    def __init__(self, base: Path, files: Sequence[Path], convention: Convention) -> None:
        self.base, self.convention = base, convention
        self.files: dict[str, list[Path]] = {}
        for file in files:
            self.files.setdefault(name_key(file.relative_to(base).with_suffix("").as_posix()), []).append(file)

    def read(self, items: Sequence[Item], remedy: str = "write one for each image, empty for no pores") -> Detections:
        matches = {i: self.files.get(name_key(str(i))) or self.files.get(name_key(i.name), []) for i in items}
        if missing := [item for item, files in matches.items() if not files]:
            raise PorebenchError(f"{self.base} has no point file for {first_few(missing)}; {remedy}")
        found, truths = [], []
        for item, files in track(matches.items(), "reading detections"):
            if len(files) > 1:
                raise PorebenchError(f"{first_few(files)} are all for {item}; keep one")
            sample = item.load()
            pores = read_points(files[0], self.convention, shape=sample.image.shape)
            check_inside(files[0], pores.xy, sample.image.shape)
            check_axes(files[0], pores, sample.pores)
            try:
                found.append(verified(pores, sample.image))
            except PorebenchError as error:
                problem = str(error).replace("detect() returned", "has")
                raise PorebenchError(f"{files[0]} {problem}; keep the best of them") from None
            truths.append(truth_of(sample))
        return Detections(found, truths)


def export_detections(
    run: PathLike,
    out: PathLike,
    *,
    format: Literal["csv", "polyu"] = "csv",
    criterion: str = ONE_TO_ONE,
    candidates: bool = False,
    results: Folders = DEFAULT_STORE,
) -> Path:
    """Write a run's test detections at its threshold for `criterion`, a file for each image.

    With `candidates`, write every scored candidate, of the validation images too.
    """
    stored, root = find_run(run, results), Path(out)
    name = str(Criterion.parse(criterion))
    if name not in stored.record.tests[0].points:
        raise unknown("criterion of this run", name, stored.record.tests[0].points)
    if candidates and format == "polyu":
        raise PorebenchError("PolyU's format has no scores, so it cannot hold --candidates; use --format csv")
    require_empty(root)
    thresholds = {Role.test(test.name): test.points[name].threshold for test in stored.record.tests}
    for role in stored.record.sets if candidates else thresholds:
        for item, found in zip(stored.items(role), stored.detections(role).found, strict=True):
            path = root / f"{item}.{'txt' if format == 'polyu' else 'csv'}"
            if not path.resolve().is_relative_to(root.resolve()):
                raise PorebenchError(f"run {stored.record.id} names an image outside its data set: {item}")
            write_points(path, found if candidates else found.above(thresholds[role]), format)
    return root
