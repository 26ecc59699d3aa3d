"""Cutting an axis into overlapping pieces of one size."""

from typing import NamedTuple

_BAND_PIXELS = 4_000_000


class Span(NamedTuple):
    seen: slice  # what is processed
    kept: slice  # the part of it whose result is used

    @classmethod
    def whole(cls, length: int) -> Span:
        return cls(slice(0, length), slice(0, length))

    @property
    def local(self) -> slice:
        """`kept`, counted from the start of `seen`."""
        return slice(self.kept.start - self.seen.start, self.kept.stop - self.seen.start)

    def widened(self, extra: int) -> slice:
        return slice(self.seen.start, self.seen.stop + extra)


def spans(length: int, side: int, halo: int, unit: int = 1) -> list[Span]:
    """Pieces that keep about `side` or less each, and see `halo` further. All start on multiples of `unit`."""
    pieces = -(-length // side)
    core = -(-length // (pieces * unit)) * unit
    size = min(core + 2 * halo, length)
    starts = ((first, min(max(first - halo, 0), length - size)) for first in range(0, length, core))
    return [Span(slice(start, start + size), slice(first, min(first + core, length))) for first, start in starts]


def bands(shape: tuple[int, ...], halo: int) -> list[Span]:
    """An image's rows in pieces of a few megapixels, each seeing `halo` further. This bounds a step's memory."""
    return spans(shape[0], max(_BAND_PIXELS // shape[1], 4 * halo, 1), halo)
