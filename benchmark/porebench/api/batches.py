"""One `detect` command: its images are worked on side by side, and their files are written in order."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from ..core.console import note, track
from ..core.errors import PorebenchError, first_few, one_line
from ..core.files import PathLike, name_key
from ..core.pores import Array
from ..core.threads import in_parallel
from ..data import images
from ..data.decoding import FORMAT_NAMES
from .agreement import Agreement, agreements_among, overlay_of
from .findings import Entry, Findings, Format
from .models import Finding, Model, check_dpi
from .outputs import Outputs

Inputs = PathLike | Sequence[PathLike]  # image files and folders
_BYTES_PER_PIXEL = 200  # generous: the hungriest filter with an overlay


class Result(NamedTuple):
    """Of one detector on one image."""

    detector: str
    row: dict[str, Any]
    agreements: dict[str, Agreement]  # with each other detector


class _Outcome(NamedTuple):
    """All that is written for one image. Each detector has an entry or an error."""

    entries: dict[str, Entry]
    errors: dict[str, str]
    agreements: dict[str, dict[str, Agreement]]
    overlay: bytes | None


class Batch:
    """One command's images and output files. Whatever is wrong with them is found before any is written."""

    def __init__(
        self,
        inputs: Inputs,
        out: Path,
        format: Format,
        overlay: bool,
        measure: bool,
        invert: bool | None,
        dpi: float | None,
        detectors: Sequence[str] = ("",),
    ) -> None:
        """Each of `detectors` gets a folder of its name in `out`."""
        check_dpi(dpi)
        names = _names([inputs] if isinstance(inputs, str | os.PathLike) else inputs, out)
        self.outputs, self.overlay, self.invert, self.dpi = Outputs(), overlay, invert, dpi
        self.pictures = {image: (out / name).with_suffix(images.OVERLAY_SUFFIX) for image, name in names.items()}
        self.folders = {each: Findings(out / each, names, self.outputs, format, measure, dpi) for each in detectors}
        self.outputs.require_replaceable(self.pictures.values() if overlay else [])

    def rows(self, model: Model) -> list[dict[str, Any]]:
        """Run a lone detector, and return a row for each image."""
        return [result.row for result in self.run({"": model})]

    def run(self, models: Mapping[str, Model]) -> Iterator[Result]:
        """Write each image's files, in order."""
        with closing(self._outcomes(models)) as outcomes:
            for image in track(self.pictures, "detecting"):
                yield from self._write(image, next(outcomes))
        for folder in self.folders.values():
            folder.finish()

    def _write(self, image: Path, outcome: _Outcome) -> Iterator[Result]:
        changed = bool(outcome.errors)
        for name, folder in self.folders.items():
            row = {"image": str(image), "output": None, "pores": None, "error": outcome.errors.get(name)}
            if name in outcome.errors:
                folder.withdraw(image)
                yield Result(name, row, {})
                continue
            entry = outcome.entries[name]
            changed |= folder.add(image, entry)
            written = {"output": str(folder.files[image]), "pores": len(entry.xy)}
            yield Result(name, row | written | entry.figures, outcome.agreements[name])
        if outcome.overlay:
            self.outputs.write(self.pictures[image], outcome.overlay)
        elif changed:
            self.outputs.withdraw(self.pictures[image])

    def _outcomes(self, models: Mapping[str, Model]) -> Generator[_Outcome]:
        """Any detector that may not be thread-safe stays on the caller's thread, and the others only decode."""
        paths = list(self.pictures)

        def bytes_for(image: Path) -> int:
            return _BYTES_PER_PIXEL * len(models) * images.pixel_count(image)

        if all(model.is_thread_safe() for model in models.values()):
            yield from in_parallel(lambda image: self._outcome(image, _read(image), models), paths, bytes_for)
            return
        with closing(in_parallel(_read, paths, bytes_for)) as decoded:
            for image in paths:
                yield self._outcome(image, next(decoded), models)

    def _outcome(self, image: Path, pixels: Array | str, models: Mapping[str, Model]) -> _Outcome:
        """`pixels` is what `_read` gave. Nothing is written here."""
        findings: dict[str, Finding] = {}
        errors: dict[str, str] = {}
        for name, model in models.items():
            if isinstance(pixels, str):
                errors[name] = pixels
                continue
            try:
                findings[name] = model.examine(pixels, str(image), invert=self.invert, dpi=self.dpi)
            except Exception as error:
                errors[name] = one_line(error)
        for message in dict.fromkeys(errors.values()):
            note(message if str(image) in message else f"{image}: {message}")
        agreements = agreements_among(findings)
        entries = {name: self.folders[name].entry_of(image, finding) for name, finding in findings.items()}
        overlay = images.encoded(overlay_of(findings, agreements), ".png") if self.overlay and findings else None
        return _Outcome(entries, errors, agreements, overlay)


def _read(image: Path) -> Array | str:
    """The pixels, or why there are none."""
    try:
        return images.read_image(image)
    except Exception as error:
        return one_line(error)


def _names(inputs: Sequence[PathLike], out: Path) -> dict[Path, Path]:
    """Each image's path within the folder that was given. It is an error if two would share an output file."""
    names: dict[Path, Path] = {}
    owners: dict[str, Path] = {}
    for given in map(Path, inputs):
        if not given.exists():
            raise PorebenchError(f"{given} does not exist; give image files or folders")
        for source in images.find_images(given) if given.is_dir() else [given]:
            name = source.relative_to(given if given.is_dir() else given.parent)
            owner = owners.setdefault(name_key(str(name.with_suffix(""))), source)
            if owner is not source and owner.resolve() != source.resolve():
                target = out / name.with_suffix("")
                raise PorebenchError(f"{owner} and {source} would both be written to {target}.*; rename one")
            names[owner] = name
    if not names:
        raise PorebenchError(f"there are no images in {first_few(inputs)}; {FORMAT_NAMES} files are read")
    return names
