"""One stored run: a zip file of JSON and arrays."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ..core.errors import PorebenchError
from ..core.files import Stamp, digest
from ..core.pores import Array, Pores
from ..core.tensorfile import Damaged, load_arrays
from ..scoring.curves import Curve, Truth
from .migrations import add_finger_indices
from .records import FORMAT, Reading, Record
from .roles import Role

if TYPE_CHECKING:
    from ..data.items import Item


@dataclass(frozen=True, eq=False)
class Detections:
    """One role's images: what was found in each, and what scoring it needs."""

    found: Sequence[Pores]
    truths: Sequence[Truth]

    def arrays(self) -> dict[str, Array]:
        scores = [pores.scores for pores in self.found if pores.scores is not None]
        return {
            "xy": np.concatenate([pores.xy for pores in self.found]),
            "truth": np.concatenate([truth.pores for truth in self.truths]),
            "lengths": np.array([(len(f), len(t.pores)) for f, t in zip(self.found, self.truths, strict=True)]),
            "shapes": np.array([truth.shape for truth in self.truths]),
            "ridge_widths": np.array([truth.ridge_width for truth in self.truths], float),
        } | ({"scores": np.concatenate(scores)} if scores else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Detections:
        found_ends, truth_ends = np.cumsum(arrays["lengths"], axis=0)[:-1].T
        points = np.split(arrays["xy"], found_ends)
        scores = np.split(arrays["scores"], found_ends) if "scores" in arrays else [None] * len(points)
        pores = np.split(arrays["truth"], truth_ends)
        truths = map(Truth, pores, arrays["shapes"], arrays["ridge_widths"], strict=True)
        return cls(list(map(Pores, points, scores, strict=True)), list(truths))


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, OSError, RuntimeError:
        raise Damaged(f"the run {path} is damaged") from None


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    return np.asarray(np.load(io.BytesIO(archive.read(name)), allow_pickle=False))


def pack(arrays: Mapping[str, Array]) -> dict[str, bytes]:
    members = {}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    return members


def curve_array(test: int, criterion: int, curve: Curve, dtype: type = np.float64) -> dict[str, Array]:
    """A curve as `Run.curve` reads it."""
    return {f"curves/{test}-{criterion}": np.column_stack([curve.thresholds, curve.rates]).astype(dtype)}


def weights_path(store: Path, key: str) -> Path:
    return store / "weights" / f"{Path(key).name}.safetensors"


def sources_digest(stamps: Iterable[Stamp]) -> str:
    return digest(sorted(stamp[:2] for stamp in stamps))


@dataclass(frozen=True)
class Run:
    path: Path
    record: Record
    why_outdated: str | None = None
    release: str | None = None  # the release that made it, if this one would give other output

    @property
    def is_current(self) -> bool:
        return not (self.outdated or self.release)

    @property
    def outdated(self) -> bool:
        return self.why_outdated is not None

    @classmethod
    def open(cls, path: Path) -> Run:
        with _opened(path) as archive:
            text = archive.read("record.json")
            try:
                record = Record.model_validate_json(text)
            except ValidationError:
                if json.loads(text)["format"] > FORMAT:
                    raise PorebenchError(f"{path} was stored by a newer porebench; upgrade to read it") from None
                raise
            return cls(path, add_finger_indices(record, archive))

    def members(self) -> dict[str, bytes]:
        """Everything in the file, checked against its checksums."""
        with _opened(self.path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def curve(self, test: int, criterion: int) -> Curve:
        """Some points of the exact curve."""
        with _opened(self.path) as archive:
            table = _array(archive, f"curves/{test}-{criterion}.npy")
        return Curve(table[:, 0], table[:, 1:])

    def detections(self, role: Role) -> Detections:
        with _opened(self.path) as archive:
            names = [Path(name) for name in archive.namelist() if name.startswith(f"{self._folder(role)}/")]
            return Detections.from_arrays({n.stem: _array(archive, n.as_posix()) for n in names if n.suffix == ".npy"})

    def items(self, role: Role) -> list[Item]:
        from ..data.items import Item

        with _opened(self.path) as archive:
            return TypeAdapter(list[Item]).validate_json(archive.read(f"{self._folder(role)}/images.json"))

    def sources(self) -> list[Stamp]:
        with _opened(self.path) as archive:
            return [Stamp(*stamp) for stamp in json.loads(archive.read("sources.json"))]

    def readings(self) -> dict[str, Reading]:
        """What it read from some of its sources, by their paths."""
        with _opened(self.path) as archive:
            if "readings.json" not in archive.namelist():
                return {}
            return TypeAdapter(dict[str, Reading]).validate_json(archive.read("readings.json"))

    def load_states(self) -> list[dict[str, Array] | None]:
        """The weights of the method and then of each recorded parent, with None for a stage that has none."""
        keys = self.record.weights, *self.record.parent_weights
        return [load_arrays(weights_path(self.path.parent.parent, key))[0] if key else None for key in keys]

    def _folder(self, role: Role) -> str:
        if self.record.frozen:
            raise PorebenchError(
                f"the reference run of {self.record.method} holds no detections; run that method yourself for this"
            )
        return f"sets/{self.record.sets.index(role)}"
