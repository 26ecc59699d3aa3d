"""The one image reader."""

import io
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ..core.errors import PorebenchError
from ..core.files import PathLike, name_key, natural, write_whole
from ..core.pores import Array
from .decoding import FOREIGN_FORMATS, check_size, opened
from .editors import is_unrelated
from .greyscale import to_grey
from .turns import TURNS, Turn

READ_SUFFIXES = frozenset(
    {".bmp", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".pgm", ".ppm", ".pnm", ".webp", ".gif"}
    | {".jp2", ".j2k", ".jpx", ".jpf"}
)
FOREIGN_SUFFIXES = frozenset(suffix for foreign in FOREIGN_FORMATS for suffix in foreign.suffixes)
SUFFIXES = READ_SUFFIXES | FOREIGN_SUFFIXES  # `read_image` says of a foreign file what it is and how to convert it
OVERLAY_SUFFIX = ".overlay.png"  # of the pictures that `detect` draws, which are never taken for scans


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files with one of `suffixes` in any letter case, at any depth, apart from hidden and unrelated ones."""
    found, visited = [], set()
    pending = [folder]
    while pending:
        current = pending.pop()
        if (real := current.resolve()) in visited:
            continue
        visited.add(real)
        for path in sorted(current.iterdir(), reverse=True):
            if path.name.startswith(".") or path.name == "__MACOSX" or path.name.endswith(OVERLAY_SUFFIX):
                continue
            if path.is_dir():
                pending.append(path)
            elif path.suffix.lower() in suffixes and not is_unrelated(path):
                found.append(path)
    return sorted(found, key=lambda path: natural(path.as_posix()))


def find_images(folder: Path) -> list[Path]:
    """The images under a folder, with those in a foreign format unless a converted copy is there too."""
    files = find_files(folder, SUFFIXES)
    foreign = set(unconverted(files))
    return [file for file in files if file.suffix.lower() in READ_SUFFIXES or file in foreign]


def unconverted(files: Sequence[Path]) -> list[Path]:
    """Those of `files` that are in a foreign format, and share their name with no image that can be read."""
    converted = {name_key(file.stem) for file in files if file.suffix.lower() in READ_SUFFIXES}
    return [file for file in files if file.suffix.lower() in FOREIGN_SUFFIXES and name_key(file.stem) not in converted]


def image_shape(path: PathLike) -> tuple[int, int]:
    """The (rows, columns) that `read_image` gives."""
    with opened(path) as stored:
        return TURNS[stored.orientation()].shape(stored.shape)


def pixel_count(path: PathLike) -> int:
    """From the file's header alone. 0 if that cannot be read."""
    try:
        with opened(path) as stored:
            return stored.shape[0] * stored.shape[1]
    except Exception:  # `read_image` will say why
        return 0


def image_turn(path: PathLike) -> Turn:
    """What the file's orientation tag does to its stored pixels."""
    with opened(path) as stored:
        return TURNS[stored.orientation()]


def read_image(path: PathLike) -> Array:
    """An image file as 2-D float32 in [0, 1], the way up that a viewer shows it."""
    with opened(path) as stored:
        turn, pixels = TURNS[stored.orientation()], stored.decode()
    grey = to_grey(_with_channels(pixels, str(path)), str(path), white_is_zero=stored.white_is_zero)
    return np.ascontiguousarray(turn.pixels(grey))


def as_image(array: ArrayLike, name: str = "the image") -> Array:
    """An array of any usual depth, grey or with channels last, as 2-D float32 in [0, 1]."""
    pixels = np.asarray(array.convert("RGBA") if isinstance(array, Image.Image) and array.mode == "P" else array)
    return to_grey(_with_channels(pixels, name), name)


def _with_channels(array: Array, name: str) -> Array:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size or pixels.dtype.kind not in "biuf":
        raise PorebenchError(
            f"{name} must be numbers of shape (rows, columns) or (rows, columns, 1 to 4 channels), "
            f"not {array.dtype} of shape {array.shape}"
        )
    check_size(pixels.shape, name)
    return pixels


def to_bytes(image: Array) -> Array:
    return np.asarray(np.round(np.clip(image, 0, 1) * 255), np.uint8)


def write_image(path: Path, image: Array) -> None:
    write_whole(path, encoded(image, path.suffix))


def encoded(image: Array, suffix: str) -> bytes:
    """Bytes, or values in [0, 1], in the suffix's format: with 8 bits unless that would lose some."""
    pixels = image if image.dtype == np.uint8 else to_bytes(image)
    if pixels is not image and np.abs(pixels - image * 255).max() > 0.01 and suffix == ".png":
        pixels = np.round(image * 65535).astype(np.uint16)
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, suffix[1:], compress_level=1)
    return buffer.getvalue()
