"""Named arrays in a safetensors file that carries its own checksum."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from .errors import PorebenchError
from .files import write_whole
from .pores import Array


class Damaged(PorebenchError):
    """A stored file that cannot be trusted."""


def save_arrays(path: Path, arrays: Mapping[str, Array], notes: Mapping[str, str] | None = None) -> None:
    packed = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    metadata = {**(notes or {}), "sha256": _checksum(packed, notes or {})}
    write_whole(path, safetensors.numpy.save(packed, metadata), durable=True)


def load_arrays(path: Path) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the text metadata of a safetensors file that porebench wrote, checked against its checksum."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            notes = dict(file.metadata() or {})
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (OSError, safetensors.SafetensorError) as error:
        raise Damaged(f"{path} is missing or damaged ({error})") from None
    if notes.pop("sha256", None) != _checksum(arrays, notes):
        raise Damaged(f"{path} is damaged (its checksum does not match)")
    return arrays, notes


def _checksum(arrays: Mapping[str, Array], notes: Mapping[str, str]) -> str:
    total = hashlib.sha256(repr(sorted(notes.items())).encode())
    for name, array in sorted(arrays.items()):
        total.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return total.hexdigest()
