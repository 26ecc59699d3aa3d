"""Finding a data set's images and annotations in a folder."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from ..core.console import note
from ..core.errors import PorebenchError, first_few
from ..core.files import name_key
from . import cvat, editors, images, points
from .items import Item
from .points import POLYU, Axes, Convention
from .units import Unit

POLYU_SUBSETS = {(240, 320): "DBI", (480, 640): "DBII"}
SYNTHETIC_MARK = "SYNTHETIC.md"
_L3SF_ANNOTATED = "Pore ground truth"


class Registration(BaseModel):
    """What the user says of a data set. This is also the stored form of a registered one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    name: str
    path: Path
    axes: Axes | None = None
    origin: int | float | None = None
    dpi: int | float | None = None
    unit: Unit | None = None
    group: str | None = None  # a regular expression that finds the finger in an image's name
    unlabelled: bool = False  # images without annotations may lie among the annotated ones
    invert: bool | None = None  # whether the ridges are white; None leaves it to the annotations

    def statements(self) -> dict[str, Any]:
        """What the user has stated, by field. It holds wherever the files lie."""
        return self.model_dump(include=set(STATEMENTS), exclude_defaults=True)

    def convention(self) -> Convention:
        usual = POLYU if self.name == "polyu" else Convention()
        origin = usual.origin if self.origin is None else self.origin
        return Convention(self.axes or usual.axes, origin, self.dpi, self.unit)


STATEMENTS = tuple(field for field in Registration.model_fields if field not in ("format", "name", "path"))


@dataclass(frozen=True)
class Dataset:
    name: str
    annotated: Sequence[Item]
    unlabelled: Sequence[Item] = ()
    synthetic: bool = False

    def inverted(self) -> Dataset:
        annotated, unlabelled = (
            [replace(i, invert=True) for i in items] for items in (self.annotated, self.unlabelled)
        )
        return replace(self, annotated=annotated, unlabelled=unlabelled)


def scan(registration: Registration) -> Dataset:
    """Pair the images under a folder with their annotations by name."""
    root = registration.path
    if not root.is_dir():
        raise PorebenchError(
            f"data set {registration.name}: {root} is not a folder; give its place with "
            f"`porebench data add {registration.name} PATH`"
        )
    files = images.find_files(root, images.SUFFIXES | points.SUFFIXES | {".md"})
    synthetic = any(file.name == SYNTHETIC_MARK for file in files)
    if registration.name == "l3sf":  # the full archive also has thousands of images of another size
        files = [file for file in files if _L3SF_ANNOTATED in file.parts] or files
    pictures = [file for file in files if file.suffix.lower() in images.READ_SUFFIXES]
    sources, paired, spare = _annotations(pictures, [file for file in files if file.suffix.lower() in points.SUFFIXES])
    pairs = {picture: sources[name] for picture, name in paired.items() if not sources[name].untouched}
    _report_foreign(images.unconverted(files), spare)
    if not pictures:
        raise PorebenchError(f"{root} has no image; check the path")
    if not pairs and registration.name in ("polyu", "l3sf"):
        raise PorebenchError(f"{root} has no image with an annotation file of the same name; check the path")
    if orphans := [name for name in spare if sources[name].holds_points()]:
        raise PorebenchError(
            f"unpaired annotations, with no image of the same name: {first_few(orphans)}; add or remove"
        )
    bare = [picture for picture in pictures if picture not in pairs]
    folders = {picture.parent for picture in pairs}
    if not (registration.unlabelled or registration.name == "iiti") and (
        odd := [p for p in bare if p.parent in folders and p not in paired]
    ):
        raise PorebenchError(
            f"unpaired images, with no annotation of the same name: {first_few(odd)}; add one (empty for no pores), "
            "or register the set with `data add --unlabelled`"
        )

    def item(picture: Path, base: Path) -> Item:
        relative = picture.relative_to(base).with_suffix("")
        subset = relative.parts[0] if len(relative.parts) > 1 else ""
        if registration.name == "polyu" and picture in pairs:
            subset = POLYU_SUBSETS.get(images.image_shape(picture), "")
        elif registration.name == "l3sf":
            subset = picture.parent.name
        name = relative.as_posix()
        source = pairs.get(picture)
        return Item(
            registration.name,
            name,
            picture,
            source.file if source else None,
            registration.convention(),
            subset,
            _finger(registration, name),
            frame=source.frame if source else None,
        )

    base = Path(os.path.commonpath(list(folders or [root])))
    return Dataset(registration.name, [item(p, base) for p in pairs], [item(p, root) for p in bare], synthetic)


class _Source(NamedTuple):
    """Where one image's points are."""

    file: Path
    frame: str | None = None  # as in `Item`
    untouched: bool = False  # CVAT lists every image of a task, whether or not anyone has marked it

    def holds_points(self) -> bool:
        return not self.untouched if self.frame else holds_points(self.file)


def _annotations(
    pictures: Sequence[Path], files: Sequence[Path]
) -> tuple[dict[Path, _Source], dict[Path, Path], list[Path]]:
    """`_point_sources`, and what `pair` makes of them.

    People convert an annotation program's files to tables and keep both, so an image's table comes first.
    """
    saved = [file for file in files if file.suffix.lower() in editors.SUFFIXES]
    sources = _point_sources([file for file in files if file.suffix.lower() not in editors.SUFFIXES])
    paired, spare = pair(pictures, list(sources))
    passed_over = saved
    if len(paired) < len(pictures):
        marks = _point_sources(saved)
        marked, spare_marks = pair(pictures, list(marks))
        passed_over = list({marks[name].file: None for picture, name in marked.items() if picture in paired})
        both = marked | paired
        sources, paired, spare = sources | marks, {p: both[p] for p in pictures if p in both}, spare + spare_marks
    if passed_over:
        note(f"{first_few(passed_over)} skipped for images that also have a table of points; keep only one")
    return sources, paired, spare


def _point_sources(files: Sequence[Path]) -> dict[Path, _Source]:
    """By the path that is paired with an image's: a file's own, or `FILE/IMAGE` for each image in a CVAT file."""
    sources = {}
    for file in files:
        if file.suffix.lower() != ".xml":
            sources[file] = _Source(file)
            continue
        for frame in cvat.read_frames(file).values():
            sources[file / frame.path()] = _Source(file, frame.name, untouched=not frame.shapes)
    return sources


def _report_foreign(foreign: Sequence[Path], unpaired: Sequence[Path]) -> None:
    """Refuse an annotated image in a format that is not read, and say that the others are left out."""
    annotated = {name_key(file.stem) for file in unpaired}
    needed = [file for file in foreign if name_key(file.stem) in annotated]
    for file in (needed or foreign)[:1]:
        try:
            images.image_shape(file)
        except PorebenchError as error:
            if needed:
                raise
            note(f"{first_few(foreign)} skipped: {error}")


def pair(firsts: Sequence[Path], seconds: Sequence[Path]) -> tuple[dict[Path, Path], list[Path]]:
    """Pair files by name, and by the folder names that they share where a name recurs.

    Returns the pairs, and those of `seconds` that are left over.
    """
    by_name: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((firsts, seconds)):
        for file in files:
            by_name[name_key(file.stem)][side].append(file)
    pairs = {}
    for ones, others in by_name.values():
        for other in others if ones else ():
            closest = _closest(other, ones)
            for one in closest:
                rivals = _closest(one, others)
                if other in rivals and len(closest) + len(rivals) > 2:
                    raise PorebenchError(
                        f"cannot tell which of these belong together: {first_few([*closest, *rivals], 4)}; "
                        "rename or remove one"
                    )
                if other in rivals:
                    pairs[one] = other
    paired = set(pairs.values())
    return {one: pairs[one] for one in firsts if one in pairs}, [file for file in seconds if file not in paired]


def _closest(file: Path, options: list[Path]) -> list[Path]:
    if len(options) == 1:
        return options
    own = set(file.parent.parts)
    apart = [(-len(own & set(o.parent.parts)), len(o.parts), o.stem != file.stem) for o in options]
    nearest = min(apart)
    return [option for option, distance in zip(options, apart, strict=True) if distance == nearest]


def holds_points(file: Path) -> bool:
    """Tells a point file from a README or a list of names."""
    if file.suffix.lower() in editors.SUFFIXES:
        return not editors.is_unrelated(file)
    try:
        points.read_points(file, Convention("xy", dpi=1000, unit="px"), scored=False)
    except PorebenchError:
        return False
    return True


def _finger(registration: Registration, name: str) -> str | None:
    if registration.group is None:
        return None
    try:
        match = re.search(registration.group, name.rpartition("/")[2]) or re.search(registration.group, name)
    except re.error as error:
        raise PorebenchError(f"--group {registration.group!r} is not a regular expression: {error}") from None
    if not match:
        raise PorebenchError(f"--group {registration.group!r} finds no finger in {name!r}; it must match every name")
    return "/".join(map(str, match.groups())) or match.group()
