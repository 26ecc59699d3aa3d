"""What every plot shares: panels, line styles that survive greyscale, and saving."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import PorebenchError
from ..core.files import PathLike, write_whole
from .sheets import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")
PANEL = (4.3, 3.5)  # inches
_COLOURS = ("#000000", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")  # Okabe and Ito's
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (3, 1, 1, 1, 1, 1)))
_MARKERS = "osD^vPX<>*ph"
_SLIGHT_MARKERS = {"*": 1.7, "P": 1.2, "X": 1.2}  # at one size these have less ink than the others


def style(number: int) -> dict[str, Any]:
    marker = _MARKERS[number % len(_MARKERS)]
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "linestyle": _DASHES[number % len(_DASHES)],
        "marker": marker,
        "markersize": 6 * _SLIGHT_MARKERS.get(marker, 1),
        "markeredgecolor": "white",
        "markeredgewidth": 0.5,
        "linewidth": 1.2,
    }


def literal(text: str) -> str:
    """A user's text as a label: a pair of dollar signs would start a formula."""
    return printable(text).replace("$", r"\$")


def panels(rows: int, columns: int, size: tuple[float, float] = PANEL, below: float = 0) -> tuple[Figure, Any]:
    """A figure and its (rows, columns) array of axes, with `below` inches to spare for a legend."""
    from matplotlib.figure import Figure

    if rows * columns > 120:
        raise PorebenchError(f"this plot would have {rows * columns} panels; choose fewer with --protocol or --method")
    figure = Figure(figsize=(size[0] * columns, size[1] * rows + below), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False)
    for each in axes.flat:
        each.grid(color="0.9", linewidth=0.6)
        each.set_axisbelow(True)
        each.tick_params(labelsize=8)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def label(axes: Any, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=9)
    axes.set_xlabel(x, fontsize=9)
    axes.set_ylabel(y, fontsize=9)


def check_suffix(path: PathLike, suffixes: Sequence[str] = SUFFIXES) -> Path:
    if Path(path).suffix.lower() not in suffixes:
        raise PorebenchError(f"--out {path} must end in {' or '.join(suffixes)}")
    return Path(path)


def rendered(figure: Figure, format: str, dpi: int = 150) -> bytes:
    import matplotlib

    # Journals refuse Type 3 fonts.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "porebench"}):
        figure.savefig(buffer := io.BytesIO(), format=format, dpi=dpi, bbox_inches="tight")
    return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    file = check_suffix(path)
    write_whole(file, rendered(figure, file.suffix[1:].lower()))
