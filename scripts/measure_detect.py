"""Measure `detect` on real scans and on unseen generated images, into results/reference/detect.csv.

REAL is a folder with `live/iiti-1` to `-5` (PNG, with CSV labels for 1 and 3) and `ink/rolled-1000ppi.jp2`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import porebench
from porebench import Array, Sample, Sensor, find_finger, read_image
from porebench.api.models import Model
from porebench.core.pores import inside
from porebench.data.generator.prints import background, fingerprint
from porebench.scoring.criteria import one_to_one

OUT = Path(__file__).resolve().parents[1] / "results" / "reference" / "detect.csv"
CHANGES: dict[str, dict[str, Any]] = {
    "enlarged 1.2 times": {"scale": 1.2},
    "enlarged 2 times": {"scale": 2},
    "turned by 30 degrees": {"rotation": 30},
    "turned by 90 degrees": {"rotation": 90},
    "dimmed": {"contrast": 0.4, "gamma": 1.5},
    "inverted": {"invert": True},
}
FILTERS = ("dog", "dapm", "log", "gaussian", "mexican-hat", "watershed", "skeleton", "toggle", "dpf")
UNSEEN = 200_000  # the first seed; no image from here on took part in training or in any choice


def f_on_live_scans(real: Path, model: Model | None = None, *, invert: bool = False, **sensor: Any) -> float:
    """One-to-one F within 4 px. A clear pore must be found, a doubtful spot excuses one detection, and the outer
    5 px are not judged."""
    hits = false = clear = 0
    for labels_file in sorted((real / "live").glob("*.csv")):
        labels = pd.read_csv(labels_file).sort_values("clear", ascending=False, kind="stable")
        image, xy = read_image(labels_file.with_suffix(".png")), labels[["x", "y"]].to_numpy(float)
        seen = Sensor(**sensor).capture(Sample(image, xy), 0)
        found = porebench.detect(1 - seen.image if invert else seen.image, model).xy
        found = _affine(found) @ np.linalg.lstsq(_affine(seen.pores), xy)[0]  # back to the scan's own pixels
        matching, count = one_to_one(found, xy, 4), int(labels["clear"].sum())  # the labels choose, clear ones first
        hits += int(matching.is_true[:count].sum())
        false += int(np.count_nonzero(~matching.is_found & inside(found, image.shape, 5)))
        clear += count
    return 200 * hits / (hits + false + clear)


def _affine(xy: Array) -> Array:
    return np.column_stack([xy, np.ones(len(xy))])


def percent_with_a_twin(real: Path) -> float:
    found = [porebench.detect(file).xy for file in (real / "live").glob("*.png")]
    return 100 * float(np.concatenate([np.asarray(KDTree(xy).query(xy, 2)[0])[:, 1] <= 3 for xy in found]).mean())


def pores_on_bare_card(real: Path) -> int:
    """In three corners of the inked card, one of which has printed letters."""
    x, y = porebench.detect(real / "ink" / "rolled-1000ppi.jp2").xy.T
    return int(np.count_nonzero(((x > 790) & (y < 300)) | ((x < 90) & (y < 170)) | ((x < 110) & (y > 780))))


def measurements(real: Path) -> Iterator[tuple[str, str, str]]:
    yield "real", "F on the two labelled live scans", f"{f_on_live_scans(real):.1f}"
    for name, change in CHANGES.items():
        yield "real", f"The same, {name}", f"{f_on_live_scans(real, **change):.1f}"
    yield "real", "Detections with a twin within 3 px, on four live scans", f"{percent_with_a_twin(real):.1f}%"
    yield "real", "Pores on the bare paper and printed letters of an inked card", str(pores_on_bare_card(real))
    for name in FILTERS:
        yield "filters", f"`{name}`", f"{f_on_live_scans(real, porebench.load_model(name)):.1f}"

    right, called_white, missed_white = [], [], []
    for made in (fingerprint(UNSEEN + number, (240, 320)) for number in range(500)):
        finger, inverted = find_finger(made.image), find_finger(1 - made.image)
        right.append(finger is not None and abs(finger.period / made.period - 1) <= 0.15)
        called_white.append(finger is not None and finger.white_ridges)
        missed_white.append(inverted is None or not inverted.white_ridges)
    yield "finger", "Period within 15%, on 500 prints of all looks", f"{np.mean(right):.1%}"
    yield "finger", "Dark ridges called white, of those 500", str(sum(called_white))
    yield "finger", "White ridges not recognised, of their negatives", str(sum(missed_white))
    fingers = [find_finger(background(UNSEEN + number, (240, 320))) for number in range(200)]
    yield "finger", "Taken for a finger, of 200 backgrounds", str(sum(finger is not None for finger in fingers))


@click.command(help=__doc__)
@click.argument("real", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(real: Path) -> None:
    table = pd.DataFrame(list(measurements(real)), columns=["section", "What", "Figure"])
    table.to_csv(OUT, index=False)
    click.echo(table.to_string(index=False))


if __name__ == "__main__":
    main()
