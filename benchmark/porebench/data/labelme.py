"""LabelMe's JSON file, one for each image."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ..core.errors import PorebenchError
from ..core.pores import Array
from .shapes import LABEL, Shape, check_size, pores_among
from .tables import read_bytes

ORIGIN = 0.5  # it measures from the image's corner


class _Shape(BaseModel):
    label: str = ""
    shape_type: str = "polygon"
    points: Annotated[list[tuple[float, float]], Field(min_length=1)]

    def shape(self) -> Shape:
        # A circle is its centre and a point on its rim.
        centres = {"point": self.points, "points": self.points, "circle": self.points[:1]}
        return Shape(self.label, self.shape_type, centres.get(self.shape_type))


class _File(BaseModel):
    shapes: list[_Shape]
    imageHeight: int | None = None
    imageWidth: int | None = None


def is_labelme(head: bytes) -> bool:
    return b'"shapes"' in head or b'"imagePath"' in head or b'"imageData"' in head


def read_labelme(path: Path, shape: Sequence[int] | None) -> Array:
    """The points (n, 2), in LabelMe's coordinates. `shape` is the image's (rows, columns), where it is known."""
    try:
        file = _File.model_validate_json(read_bytes(path).decode("utf-8-sig", "replace"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "its text"
        raise PorebenchError(f"{path} is not LabelMe's JSON ({place}: {fault['msg']}); save it again there") from None
    check_size(path, (file.imageHeight, file.imageWidth), shape)
    return pores_among(path, [each.shape() for each in file.shapes])


def labelme_text(xy: Array, image: str, shape: Sequence[int]) -> str:
    """`image` is the image's path from the folder of this file, and `shape` its (rows, columns)."""
    shapes: list[dict[str, object]] = [
        {"label": LABEL, "points": [point], "group_id": None, "description": "", "shape_type": "point", "flags": {}}
        for point in (xy + ORIGIN).round(3).tolist()
    ]
    about_image = {"imagePath": image, "imageData": None, "imageHeight": shape[0], "imageWidth": shape[1]}
    return json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes} | about_image, indent=2) + "\n"
