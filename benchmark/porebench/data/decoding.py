"""Image file formats: tifffile decodes TIFF, libpng the PNGs that are deep or transparent, and Pillow the rest."""

from __future__ import annotations

import logging
import re
import struct
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from ..core.errors import PorebenchError
from ..core.files import PathLike
from ..core.pores import Array

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

MAX_PIXELS = 100_000_000
FORMAT_NAMES = "BMP, PNG, JPEG, TIFF, PGM, JPEG 2000, WebP or GIF"
_PILLOW_FORMATS = ("BMP", "PNG", "JPEG", "PPM", "GIF", "JPEG2000", "WEBP")  # to try the last two, it loads all others
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

for _library in ("tifffile", "imagecodecs"):  # they log odd metadata, which would reach standard error
    logging.getLogger(_library).addHandler(logging.NullHandler())


class ForeignFormat(NamedTuple):
    """A format that is recognised but not read."""

    kind: str
    signature: bytes  # a regular expression for the file's first bytes
    suffixes: tuple[str, ...]
    remedy: str = "convert it to PNG, as with ImageMagick's `magick FILE FILE.png`"


FOREIGN_FORMATS = (
    ForeignFormat(
        "a WSQ image",
        rb"\xff\xa0\xff[\xa2-\xa8]",
        (".wsq",),
        "decode it with `dwsq` from NIST's NBIS, and save it as PNG",
    ),
    ForeignFormat(
        "an ANSI/NIST record",
        rb"1\.0+1:\d+\x1d",
        (".an2", ".an2k", ".eft", ".ebts", ".nist", ".nst"),
        "extract its images with `an2k2txt` from NIST's NBIS, and save them as PNG",
    ),
    ForeignFormat("a HEIF or AVIF image", rb".{4}ftyp(hei[cx]|mif1|avif)", (".heic", ".heif", ".avif")),
    ForeignFormat("a JPEG XL image", rb"\xff\x0a|.{4}JXL ", (".jxl",)),
    ForeignFormat("a DICOM image", rb".{128}DICM", (".dcm",)),
)


@dataclass(frozen=True)
class Stored:
    """The image in an open file, before its orientation tag is applied."""

    shape: tuple[int, int]  # (rows, columns)
    orientation: Callable[[], int]  # as in EXIF and TIFF, from 1 (upright) to 8; a PNG's can follow its pixels
    decode: Callable[[], Array]  # (rows, columns), or with channels last: grey or RGB, and perhaps alpha
    white_is_zero: bool = False


def check_size(shape: tuple[int, ...], name: PathLike) -> None:
    if shape[0] * shape[1] > MAX_PIXELS:
        raise _too_large(name)


def _too_large(name: PathLike) -> PorebenchError:
    return PorebenchError(f"{name} has more than {MAX_PIXELS // 10**6} megapixels; crop it")


class _NoWarnings:
    """Silences the decoders while any thread is inside. Threads that each restored the filters would mix them up."""

    def __init__(self) -> None:
        self._lock, self._inside, self._restore = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._restore.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=rf"PIL|tifffile|imagecodecs|{re.escape(__name__)}")
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._restore.close()


_NO_WARNINGS = _NoWarnings()


@contextmanager
def opened(path: PathLike) -> Iterator[Stored]:
    """Open a file by its content, whatever its suffix. Whatever goes wrong while it is open becomes one line."""
    try:
        with _NO_WARNINGS, _open(path) as stored:  # Pillow warns of sizes under our limit, and of odd metadata
            yield stored
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    except UnidentifiedImageError:
        raise PorebenchError(f"{path} is damaged, or is not a {FORMAT_NAMES} image; replace it") from None
    except (OSError, SyntaxError, ValueError, RuntimeError, LookupError, struct.error) as error:
        if reason := getattr(error, "strerror", None):
            raise PorebenchError(f"cannot read {path}: {reason}") from None
        raise PorebenchError(f"{path} is truncated or damaged ({error}); replace it") from None


def _open(path: PathLike) -> AbstractContextManager[Stored]:
    with Path(path).open("rb") as file:
        start = file.read(132)
    if start.startswith(_TIFF_SIGNATURES):
        return _open_tiff(path)
    for foreign in FOREIGN_FORMATS:
        if re.match(foreign.signature, start, re.DOTALL):
            raise PorebenchError(f"{path} is {foreign.kind}, which porebench does not read; {foreign.remedy}")
    return _open_with_pillow(path)


def _several(path: PathLike, parts: str) -> PorebenchError:
    return PorebenchError(f"{path} holds several {parts}; save each image in a file of its own")


def _orientation(tag: object) -> int:
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1


@contextmanager
def _open_with_pillow(path: PathLike) -> Iterator[Stored]:
    Image.preinit()  # the common formats
    with Image.open(path, formats=_PILLOW_FORMATS) as image:
        shape = image.height, image.width
        check_size(shape, path)
        if image.format != "MPO" and getattr(image, "is_animated", False):  # an MPO is a JPEG with its previews
            raise _several(path, "frames")
        # Pillow keeps only the top byte of a 16-bit channel, and matches a transparent colour at 8 bits.
        needs_libpng = image.format == "PNG" and (
            "transparency" in image.info or any(";16" in str(tile.args) for tile in image.tile)
        )
        yield Stored(
            shape,
            lambda: _orientation(image.getexif().get(ExifTags.Base.Orientation)),
            lambda: _png_pixels(path) if needs_libpng else _pillow_pixels(image),
        )


def _pillow_pixels(image: ImageFile.ImageFile) -> Array:
    plain = image.mode.startswith(("I", "F")) or (image.mode in ("L", "RGB") and not image.has_transparency_data)
    return np.asarray(image if plain else image.convert("RGBA"))


def _png_pixels(path: PathLike) -> Array:
    from imagecodecs import png_decode

    return np.asarray(png_decode(Path(path).read_bytes()))


@contextmanager
def _open_tiff(path: PathLike) -> Iterator[Stored]:
    from tifffile import PHOTOMETRIC, TiffFile

    with TiffFile(path) as file:
        page = _main_page(file, path)
        shape = page.imagelength, page.imagewidth
        check_size(shape, path)
        orientation = _orientation(page.tags.valueof("Orientation"))
        white_is_zero = page.photometric == PHOTOMETRIC.MINISWHITE
        yield Stored(shape, lambda: orientation, lambda: _tiff_pixels(page, path), white_is_zero)


def _main_page(file: TiffFile, path: PathLike) -> TiffPage:
    """The one page that is not a thumbnail, a level of a pyramid or a mask."""
    pages = [each.aspage() for page in file.pages for each in (page, *(page.aspage().pages or ()))]
    if not pages:
        raise ValueError("it has no page")
    main, *others = sorted(pages, key=lambda page: (page.is_mask, -page.imagewidth * page.imagelength))
    for page in others:
        unmarked_thumbnail = 4 * page.imagewidth <= main.imagewidth and 4 * page.imagelength <= main.imagelength
        if not (page.is_reduced or page.is_mask or unmarked_thumbnail):
            raise _several(path, "pages")
    if main.imagedepth > 1:
        raise _several(path, "pages")
    return main


def _tiff_pixels(page: TiffPage, path: PathLike) -> Array:
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

    samples = page.asarray(squeeze=False)[:, 0]  # (planes, rows, columns, interleaved samples)
    samples = np.moveaxis(samples, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
    model, extras = page.photometric, tuple(page.extrasamples)
    count = samples.shape[2] - len(extras)
    colours = samples[..., :count]
    if model == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T
        colours = palette.astype(np.uint8)[colours[..., 0].astype(np.intp)]
    elif model == PHOTOMETRIC.SEPARATED and count == 4 and samples.dtype.kind == "u":
        top = np.iinfo(samples.dtype).max
        colours = np.round((top - colours[..., :3]) * (1 - colours[..., 3:] / top)).astype(samples.dtype)
    elif model == PHOTOMETRIC.CIELAB or (model == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG):
        colours = colours[..., :1]  # lightness; the JPEG decoder gives RGB
    elif model in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        if count > 1 or EXTRASAMPLE.UNSPECIFIED in extras[1:]:
            raise _several(path, "channels")
        if page.bitspersample < 8:
            colours = np.round(colours * (255 / (2**page.bitspersample - 1))).astype(np.uint8)
    elif model not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise PorebenchError(f"{path} has an unusual colour model (photometric {int(model)}); save it as grey or RGB")
    if not extras or extras[0] == EXTRASAMPLE.UNSPECIFIED:
        return colours
    alpha = samples[..., count : count + 1]
    if extras[0] == EXTRASAMPLE.ASSOCALPHA:  # the colours are stored multiplied by the opacity
        opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else 1
        plain = np.minimum(colours * (opaque / np.where(alpha > 0, alpha, opaque)), opaque)
        colours = (plain if opaque == 1 else plain.round()).astype(colours.dtype)
    return np.concatenate([colours, alpha], axis=2)
