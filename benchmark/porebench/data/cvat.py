"""The XML file that CVAT calls "CVAT for images 1.1". One file holds a whole task's images."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException, ElementTree

from ..core.errors import PorebenchError, first_few
from ..core.files import name_key
from ..core.pores import Array
from .shapes import LABEL, Shape, check_size, pores_among
from .tables import read_bytes

ORIGIN = 0.5  # it measures from the image's corner
FILE_NAME = "annotations.xml"


class Frame(NamedTuple):
    """One image of a task."""

    name: str
    shape: tuple[int, ...]  # (rows, columns)
    shapes: Sequence[Shape]

    def path(self) -> Path:
        return Path(PureWindowsPath(self.name).as_posix())


def is_cvat(head: bytes) -> bool:
    return re.search(rb"<annotations[\s>]", head) is not None


def read_cvat(path: Path, shape: Sequence[int] | None, frame: str | None) -> Array:
    """The points (n, 2) of the image named `frame`, or of the only one, in CVAT's coordinates."""
    frames = read_frames(path)
    if frame is None and len(frames) > 1:
        raise PorebenchError(
            f"{path} holds {len(frames)} images, so it is no point file of one; "
            "put it into their folder, and register that with `porebench data add NAME PATH`"
        )
    chosen = next(iter(frames.values())) if frame is None else frames.get(name_key(frame))
    if chosen is None:
        names = [each.name for each in frames.values()]
        raise PorebenchError(f"{path} has no image named {frame}; it has {first_few(names)}")
    check_size(path, chosen.shape, shape)
    return pores_among(path, chosen.shapes)


def read_frames(path: Path) -> Mapping[str, Frame]:
    """By the `name_key` of their names."""
    return _frames(path, read_bytes(path))


@lru_cache(maxsize=2)  # a data set asks once for each image
def _frames(path: Path, content: bytes) -> dict[str, Frame]:
    remedy = "export the task as 'CVAT for images 1.1'"
    try:
        root = ElementTree.fromstring(content, forbid_dtd=True)
        frames = [_frame(image) for image in root.findall("image")]
    except DefusedXmlException:
        raise PorebenchError(f"{path} has a DOCTYPE, which CVAT never writes; {remedy}") from None
    except (ParseError, LookupError, ValueError) as error:
        raise PorebenchError(f"{path} is damaged, or not CVAT's XML ({str(error)[:80]}); {remedy}") from None
    if root.tag != "annotations" or not frames or root.find("track") is not None:
        raise PorebenchError(f"{path} does not list CVAT's shapes image by image; {remedy}")
    by_name = {name_key(frame.name): frame for frame in frames}
    if len(by_name) < len(frames):
        raise PorebenchError(f"{path} has two images of one name; export each task by itself")
    return by_name


def _frame(image: Element) -> Frame:
    size = int(image.get("height", 0)), int(image.get("width", 0))
    shapes = [Shape(each.get("label", ""), each.tag, _centres(each)) for each in image if each.tag != "tag"]
    return Frame(image.attrib["name"], size, shapes)


def _centres(element: Element) -> list[tuple[float, float]] | None:
    if element.tag == "ellipse":
        return [(float(element.attrib["cx"]), float(element.attrib["cy"]))]
    if element.tag == "points":
        return [(float(x), float(y)) for x, y in (pair.split(",") for pair in element.attrib["points"].split(";"))]
    return None


def cvat_text(images: Iterable[tuple[str, Sequence[int], Array]]) -> str:
    """A task's file, from each image's name, (rows, columns) and points. Each point is a shape, to be moved alone."""
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    label = SubElement(SubElement(SubElement(SubElement(root, "meta"), "task"), "labels"), "label")
    SubElement(label, "name").text = LABEL
    SubElement(label, "type").text = "points"
    for number, (name, shape, xy) in enumerate(sorted(images, key=lambda image: image[0])):  # as CVAT does
        image = SubElement(root, "image", id=str(number), name=name, width=str(shape[1]), height=str(shape[0]))
        for x, y in (xy + ORIGIN).tolist():
            point = f"{x:.3f},{y:.3f}"
            SubElement(image, "points", label=LABEL, source="auto", occluded="0", points=point, z_order="0")
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def check_name(name: str) -> None:
    if re.search("[\0-\x1f\ud800-\udfff\ufffe\uffff]", name):
        raise PorebenchError(f"the name {name!r} has a character that XML cannot hold; rename that image")
