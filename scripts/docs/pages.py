"""Rewrite what the docs generate: catalogues from the code, and tables and plots from results/reference.

In a page, such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

import pandas as pd
from PIL import Image

import porebench
from porebench.data.generator.looks import SCANNERS
from porebench.data.generator.prints import fingerprint
from porebench.imaging.finger import period_or_typical
from porebench.report.figures import save_figure
from porebench.report.marks import marked
from porebench.report.plots import roc_of

import catalogues
import measurements
from measurements import REFERENCE, ROOT, headline_rows, list_main_runs, stored

PART = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
PARTS = catalogues.PARTS | measurements.PARTS


def markdown(part: str | pd.DataFrame) -> str:
    """Text as it is, or a table of cells that are already Markdown."""
    if isinstance(part, str):
        return part
    lines: list[list[object]] = [list(part), ["---"] * part.shape[1], *part.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def protocols() -> list[str]:
    return sorted({run.record.origin.protocol for run in stored()})


def current() -> dict[Path, str]:
    """Every generated text, as it should stand."""
    texts = {
        path: PART.sub(lambda match: f"{match[1]}{markdown(PARTS[match[2]]())}\n{match[3]}", path.read_text("utf-8"))
        for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    }
    tables = {name: porebench.table(results=REFERENCE, protocol=name, published=name == "L3SF") for name in protocols()}
    tables["grid"] = porebench.grid_table(results=REFERENCE)
    for name, table in tables.items():
        texts[REFERENCE / f"{name}.md"] = porebench.format_table(table, "markdown") + "\n"
    return texts


def draw_example() -> None:
    """The README's picture: `detect` on a generated print that the weights never saw."""
    image = fingerprint(300_003, (160, 300), SCANNERS[1000]).image
    picture = marked(image, porebench.detect(image).xy, period_or_typical(image))
    Image.fromarray(picture).save(ROOT / "docs" / "pores.jpg", quality=85, subsampling=0)


def main() -> None:
    draw_example()
    for path, text in current().items():
        path.write_text(text, "utf-8")
    at_their_best = [run for quick, longer in headline_rows() for run in longer or quick]
    for name in protocols():
        shown = at_their_best if name == "L3SF" else list_main_runs(name)
        save_figure(roc_of(shown), REFERENCE / f"{name}-roc.png")
    save_figure(porebench.plot_grid(results=REFERENCE, criteria="bidirectional"), REFERENCE / "grid.png")
    for path in REFERENCE.glob("*.png"):  # a palette makes a plot a third of the size
        Image.open(path).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main()
