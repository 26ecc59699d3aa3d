"""ImageJ's selections: a `.roi` file, or the ROI Manager's zip file of them. Its tables are read as any other.

The layout is that of ImageJ's `RoiDecoder`. All numbers are big-endian.
"""

import io
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from ..core.errors import PorebenchError
from ..core.pores import Array
from .shapes import Shape, pores_among
from .tables import MAX_BYTES, read_bytes

ORIGIN = 0  # a point selection has pixel centres on integers. An area is measured from the image's corner.
_MAGIC, _VERSION = b"Iout", 228
# Magic, version, kind, top, left, bottom, right, count, four floats or a count past 65,535, and options.
_HEADER = struct.Struct(">4sHBx4hH16s16xH12x")
_OVAL, _POINT = 2, 10
_SUB_PIXEL = 128  # the option that says that floats follow the whole numbers


def is_roi_set(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(names := archive.namelist()) and all(name.endswith(".roi") for name in names)
    except zipfile.BadZipFile, OSError, ValueError, RuntimeError:
        return False


def read_rois(path: Path) -> Array:
    """The points (n, 2) of multi-point selections, and the centres of ovals."""
    content = read_bytes(path)
    try:
        rois = _unzipped(path, content) if path.suffix.lower() == ".zip" else [content]
        return pores_among(path, list(map(_shape, rois)))
    except struct.error, ValueError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise PorebenchError(
            f"{path} is damaged, or no selection of ImageJ's; save it again with File > Save As > Selection"
        ) from None


def _unzipped(path: Path, content: bytes) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise PorebenchError(f"{path} unpacks to more than {MAX_BYTES // 10**6} MB, too much for a point file")
        return [archive.read(member) for member in archive.infolist()]


def _shape(roi: bytes) -> Shape:
    magic, _, kind, top, left, bottom, right, count, extra, options = _HEADER.unpack_from(roi)
    if magic != _MAGIC:
        raise ValueError("not a selection")
    if kind == _OVAL:
        whole = (left, top, right - left, bottom - top)
        x, y, width, height = struct.unpack(">4f", extra) if options & _SUB_PIXEL else whole
        return Shape("", "oval", [(x + width / 2 - 0.5, y + height / 2 - 0.5)])
    if kind != _POINT:
        return Shape("", "line or an area", None)
    count = count or int.from_bytes(extra[:4])
    if options & _SUB_PIXEL:
        xy = np.frombuffer(roi, ">f4", 2 * count, _HEADER.size + 4 * count).reshape(2, -1).T
    else:
        xy = np.frombuffer(roi, ">u2", 2 * count, _HEADER.size).reshape(2, -1).T + np.array([left, top])
    return Shape("", "point", xy.tolist())


def roi_bytes(xy: Array) -> bytes:
    """One multi-point selection."""
    whole = np.round(xy).astype(int)
    first, last = (whole.min(axis=0), whole.max(axis=0) + 1) if len(xy) else np.zeros((2, 2), int)
    left, top, right, bottom = np.r_[first, last].astype(np.int16).tolist()
    count, extra = (len(xy), b"") if len(xy) < 2**16 else (0, len(xy).to_bytes(4))
    header = _HEADER.pack(_MAGIC, _VERSION, _POINT, top, left, bottom, right, count, extra, _SUB_PIXEL)
    return b"".join([header, (whole - first).T.astype(">u2").tobytes(), xy.T.astype(">f4").tobytes()])
