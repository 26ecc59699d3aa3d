"""The folder into which `detect` writes one detector's findings."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from ..core.console import note
from ..core.errors import PorebenchError, unknown
from ..core.files import name_key
from ..core.pores import Array, Pores
from ..data import cvat
from ..data.imagej import roi_bytes
from ..data.labelme import labelme_text
from ..data.points import points_text
from .measuring import SUMMARY, columns_of, measures_of, summary_of
from .models import Finding
from .outputs import Outputs

Format = Literal["csv", "napari", "imagej", "labelme", "cvat", "polyu"]
_SUFFIXES = {"csv": ".csv", "napari": ".csv", "imagej": ".roi", "labelme": ".json", "polyu": ".txt"}
_WITH_COLUMNS = ("csv", "napari")


class Entry(NamedTuple):
    """One image's part of the folder."""

    xy: Array
    shape: tuple[int, ...]
    content: bytes  # of its point file, if it has one of its own
    figures: dict[str, float]  # for the summary


class Findings:
    """Call `add` or `withdraw` for each image, and then `finish`."""

    def __init__(
        self,
        folder: Path,
        names: Mapping[Path, Path],
        outputs: Outputs,
        format: Format,
        measure: bool,
        dpi: float | None,
    ) -> None:
        """`names` has each image's path within the folder that it was found in."""
        if format not in get_args(Format):
            raise unknown("format", format, get_args(Format))
        self.names, self.outputs, self.format, self.measure, self.dpi = names, outputs, format, measure, dpi
        self.summary, self.task = folder / SUMMARY, folder / cvat.FILE_NAME
        self.files = {
            image: self.task if format == "cvat" else (folder / name).with_suffix(_SUFFIXES[format])
            for image, name in names.items()
        }
        self._frames: list[tuple[str, tuple[int, ...], Array]] = []
        self._rows: list[dict[str, object]] = []
        self._changed = False
        for image, name in names.items():
            if measure and name_key(str(self.files[image])) == name_key(str(self.summary)):
                raise PorebenchError(f"{image}'s points would be written to {self.summary}, the summary; rename it")
            if format == "cvat":
                cvat.check_name(name.as_posix())
        outputs.require_replaceable([*dict.fromkeys(self.files.values()), *([self.summary] if measure else [])])

    def entry_of(self, image: Path, finding: Finding) -> Entry:
        """The work that `add` needs done. It changes nothing, so any thread may do it."""
        more, figures = {}, {}
        if self.measure:
            measures = measures_of(finding)
            more, figures = columns_of(measures), summary_of(finding, measures, self.dpi)
        content = b"" if self.format == "cvat" else self._content(image, finding, more)
        return Entry(finding.pores.xy, finding.image.shape, content, figures)

    def add(self, image: Path, entry: Entry) -> bool:
        """Write an image's points, and return whether they differ from what was there."""
        name = self.names[image].as_posix()
        if self.measure:
            self._rows.append({"image": name, "pores": len(entry.xy), **entry.figures})
        if self.format == "cvat":
            self._frames.append((name, entry.shape, entry.xy))
            changed = True
        else:
            changed = self.outputs.write(self.files[image], entry.content)
        self._changed |= changed
        return changed

    def withdraw(self, image: Path) -> None:
        if self.format != "cvat":
            self.outputs.withdraw(self.files[image])
        self._changed = True

    def finish(self) -> None:
        """Write the files that hold all images."""
        if self._frames:
            self.outputs.write(self.task, cvat.cvat_text(self._frames).encode())
        elif self.format == "cvat":
            self.outputs.withdraw(self.task)
        if self._rows:
            self.outputs.write(self.summary, self._summary_text().encode(errors="surrogateescape"))
            if self.format not in _WITH_COLUMNS:
                note(f"{self.format} files have no place for each pore's measures, which --format csv writes")
        elif self._changed and self.summary not in self.files.values():
            self.outputs.withdraw(self.summary)

    def _content(self, image: Path, finding: Finding, more: Mapping[str, Array]) -> bytes:
        found = finding.pores
        if self.format == "imagej":
            return roi_bytes(found.xy)
        if self.format == "labelme":
            return labelme_text(found.xy, _path_from(self.files[image].parent, image), finding.image.shape).encode()
        rounded = Pores(found.xy.round(3), None if found.scores is None else found.scores.round(6))
        assert self.format != "cvat"
        return points_text(rounded, self.format, more).encode()

    def _summary_text(self) -> str:
        import pandas as pd

        from ..report.formats import format_table

        return format_table(pd.DataFrame(self._rows), "csv") + "\n"


def _path_from(folder: Path, image: Path) -> str:
    with suppress(ValueError):  # Windows has no path from one drive to another
        return Path(os.path.relpath(image.parent.resolve() / image.name, folder.resolve())).as_posix()
    return image.resolve().as_posix()
