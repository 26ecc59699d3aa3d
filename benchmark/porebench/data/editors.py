"""The files that ImageJ, LabelMe and CVAT save, told by their suffix and content."""

from collections.abc import Sequence
from pathlib import Path

from ..core.pores import Array
from . import cvat, imagej, labelme

SUFFIXES = frozenset({".roi", ".zip", ".json", ".xml"})
_HEAD = 65_536  # bytes within which a file shows its kind


def is_unrelated(path: Path) -> bool:
    """Whether a file only shares a suffix with these, as a scanner's notes or an archive of images do."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return not imagej.is_roi_set(path)
    if suffix not in (".json", ".xml"):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD).replace(b"\0", b"")  # so that a UTF-16 file is not passed over
    except OSError:
        return True
    return not (labelme.is_labelme(head) if suffix == ".json" else cvat.is_cvat(head))


def read_marks(path: Path, shape: Sequence[int] | None, frame: str | None) -> tuple[Array, float]:
    """The points (n, 2) as the file has them, and the coordinate that it gives to the first pixel's centre."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return labelme.read_labelme(path, shape), labelme.ORIGIN
    if suffix == ".xml":
        return cvat.read_cvat(path, shape, frame), cvat.ORIGIN
    return imagej.read_rois(path), imagej.ORIGIN
