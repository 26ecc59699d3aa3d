"""Several pictures side by side, each under a few lines of text."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..core.pores import Array

_SMALLEST_TYPE, _TYPES_ACROSS = 14, 40  # px, and how many times its size goes into a picture's width


def side_by_side(pictures: Sequence[Array], captions: Sequence[Sequence[str]]) -> Array:
    """RGB pictures of one size, in a row."""
    rows, columns = pictures[0].shape[:2]
    size = max(_SMALLEST_TYPE, columns // _TYPES_ACROSS)
    font, gap, leading = ImageFont.load_default(size), size // 2, size * 4 // 3
    width = max(columns, *(int(font.getlength(line)) for lines in captions for line in lines)) + gap
    top = 2 * gap + leading * max(map(len, captions))
    sheet = Image.new("RGB", (gap + width * len(pictures), top + rows + gap), "white")
    draw = ImageDraw.Draw(sheet)
    for number, (picture, lines) in enumerate(zip(pictures, captions, strict=True)):
        left = gap + number * width
        sheet.paste(Image.fromarray(picture), (left, top))
        for index, line in enumerate(lines):
            draw.text((left, gap + index * leading), line, "black", font)
    return np.asarray(sheet)
