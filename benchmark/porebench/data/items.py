"""One image of a data set: where it is, how to load it, and what identifies its content."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from ..core.console import track
from ..core.errors import PorebenchError
from ..core.files import PathLike, Stamp, digest, digest_bytes
from ..core.memos import Memo
from ..core.pores import Array, Pores, Sample, distinct, inside
from .generator.looks import SCANNERS
from .generator.prints import VERSION, fingerprint
from .images import find_images, image_turn, read_image, write_image
from .points import Convention, check_inside, read_points, write_points
from .sensors import Sensor
from .turns import Turn


@dataclass(frozen=True)
class Generated:
    """How to make a stand-in image."""

    seed: int
    shape: tuple[int, int]
    dpi: int
    version: int = 1  # the generator's

    def sample(self) -> Sample:
        if self.version != VERSION:
            raise PorebenchError("this run's images came from an earlier generator and are gone; run it again")
        made = fingerprint(self.seed, self.shape, SCANNERS[self.dpi])
        return Sample(
            made.image, made.pores.round().clip(0, np.array(self.shape[::-1]) - 1)
        )  # as the real sets have them


@dataclass(frozen=True)
class Item:
    data: str
    name: str  # the image's path within the data set, without its extension
    image: Path
    points: Path | None
    convention: Convention = Convention()  # noqa: RUF009 (frozen)
    subset: str = ""
    finger: str | None = None
    generated: Generated | None = None  # the files are then a cache
    sensor: Sensor | None = None
    invert: bool = False  # the file's ridges are white
    frame: str | None = None  # the image's name in a point file that holds several

    def __str__(self) -> str:
        return f"{self.data}/{self.name}"

    def load(self) -> Sample:
        """The image and its pores, without duplicates. There are none if it is not annotated."""
        self.generate()
        image = self.pixels()
        sample = Sample(image, self.pores(image.shape))
        if self.sensor:  # the noise follows from the image, so it is the same in every run
            return self.sensor.capture(sample, int(pixel_digest(image), 16))
        return sample

    def is_ungenerated(self) -> bool:
        """Whether it is a stand-in whose files are yet to be made."""
        return bool(self.generated) and not (self.image.exists() and (not self.points or self.points.exists()))

    def generate(self) -> None:
        if self.generated and self.is_ungenerated():
            made = self.generated.sample()
            write_image(self.image, made.image)
            if self.points:
                write_points(self.points, Pores(made.pores), "truth")

    def pixels(self) -> Array:
        image = read_image(self.image)
        return 1 - image if self.invert else image

    def pores(self, shape: tuple[int, ...]) -> Array:
        if self.points is None:
            return np.empty((0, 2))
        option = "`data add`'s --axes"
        pores = read_points(self.points, self.convention, scored=False, shape=shape, option=option, frame=self.frame).xy
        if not inside(pores, shape).all():
            turn = image_turn(self.image)
            if turn.swap and inside(turn.points(pores, shape), shape).all():
                raise self.ignored_turn(turn)
            check_inside(self.points, pores, shape)
        return distinct(pores)

    def ignored_turn(self, turn: Turn) -> PorebenchError:
        """The error for points that were marked on the stored pixels, not on the image as it is shown."""
        return PorebenchError(
            f"{self.points}: the points ignore the EXIF orientation tag ({turn.tag}) of {self.image.name}, by which "
            f"its pixels are {turn.words}; remove the tag, as with `exiftool -Orientation= FILE`, or turn the points"
        )


def files_of(items: Iterable[Item]) -> list[Path]:
    """The files that decide what these items hold. A stand-in's are only a cache."""
    return [file for item in items if not item.generated for file in (item.image, item.points) if file]


def pixel_digest(image: Array) -> str:
    """The same for one picture in any lossless file format."""
    return digest(image.shape, digest_bytes(image.tobytes()))


@dataclass(frozen=True)
class Content:
    """Digests of an item's pixels and pores, before any simulated sensor, and the files that they came from."""

    pixels: str
    pores: str
    files: tuple[Stamp, ...] = ()
    area: int = 0  # in pixels

    def marks(self) -> set[str]:
        """What tells its image again. The file counts too, since decoders may differ in the last bit."""
        return {self.pixels, *(file.digest for file in self.files[:1])}


def content(item: Item) -> Content:
    """Read an item whole, which also finds whatever is wrong with its files."""
    if item.generated:
        recipe = digest(item.generated)
        return Content(recipe, recipe, area=math.prod(item.generated.shape))
    files = tuple(Stamp.of(path) for path in (item.image, item.points) if path and path.exists())
    image = item.pixels()
    return Content(pixel_digest(image), digest_bytes((item.pores(image.shape) + 0.0).tobytes()), files, image.size)


def _remembered_content(item: Item, memo: Memo) -> Content:
    if item.generated:
        return content(item)
    how_read = repr(replace(item, sensor=None))
    pixels, pores, files, area = memo.answer(
        item.image.name, files_of([item]), how_read, lambda: astuple(content(item))
    )
    return Content(pixels, pores, tuple(Stamp(*stamp) for stamp in files), area)


def digests_under(places: PathLike | Sequence[PathLike]) -> frozenset[str]:
    """The `Content.marks` of these image files, and of all images in these folders."""
    marks: set[str] = set()
    for place in (Path(each).expanduser() for each in ([places] if isinstance(places, str | Path) else places)):  # type: ignore[union-attr]
        files = find_images(place) if place.is_dir() else [place] if place.exists() else []
        if not files:
            raise PorebenchError(f"there is no image at {place}, which a plugin lists as `seen`; mend that path")
        for file in files:
            marks |= _marks(file, file.stat().st_mtime_ns)
    return frozenset(marks)


@cache
def _marks(image: Path, modified: int) -> set[str]:
    return content(Item("", "", image, None)).marks()


class Contents(dict[Path, Content]):
    """Each item's content by its image's path. A file is decoded once, and not again until it is written to."""

    def read(self, items: Iterable[Item]) -> None:
        missing = {item.image: item for item in items if item.image not in self}
        if not missing:
            return
        with ExitStack() as stack:
            folders = {image.parent for image in missing}
            memos = {folder: stack.enter_context(Memo("contents", folder.absolute())) for folder in folders}
            pool = stack.enter_context(ThreadPoolExecutor(4))
            contents = pool.map(lambda item: _remembered_content(item, memos[item.image.parent]), missing.values())
            read = track(contents, "reading the data", len(missing))
            self.update(zip(missing, read, strict=True))

    def key(self, items: Iterable[Item], *, labels: bool = True) -> str:
        """A digest of what these items hold, in this order, wherever they lie and whatever they are named."""
        items = list(items)
        self.read(items)
        return digest([(self[i.image].pixels, labels and self[i.image].pores, i.sensor) for i in items])
