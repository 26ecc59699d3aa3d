"""Measure fine-tuning, the manual's ONNX program and the pore measures, and write the figures as a CSV file.

Fine-tuning and ONNX use L3-SF's R5, which the shipped weights have not seen. It must be registered.
"""

import re
import runpy
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import onnxruntime
import pandas as pd
import torch
from scipy.spatial import KDTree

import porebench
from porebench import Array, Pores, Sample, Sensor
from porebench.api.fitting import YARDSTICK
from porebench.api.measuring import measures_of, summary_of
from porebench.api.models import Model
from porebench.data.catalogue import open_one
from porebench.data.generator.prints import fingerprint
from porebench.data.images import write_image
from porebench.data.points import write_points
from porebench.imaging.finger import ridge_period
from porebench.scoring.curves import Truth, rates

ROOT = Path(__file__).parents[1]
PARTS = ("fine-tuning", "onnx", "measures")
SENSORS = {
    "blur 3": Sensor(blur=3),
    "scale 0.6, blur 2": Sensor(scale=0.6, blur=2),
    "noise 0.12": Sensor(noise=0.12),
    "2 bits": Sensor(bits=2),
}
FIRST_SEED = 700_000  # of generated prints that no bundled network has learned from
Figures = Iterator[tuple[str, dict[str, float]]]  # each case's


def r5(count: int) -> list[Sample]:
    items = [item for item in open_one("l3sf").annotated if item.subset == "R5"]
    return [items[number * len(items) // count].load() for number in range(count)]


def f_of(model: Model, samples: Sequence[Sample]) -> float:
    found = [model.detect(sample.image) for sample in samples]
    sweeps = YARDSTICK.sweeps(found, [Truth(sample.pores) for sample in samples])
    return float(rates(np.sum([each.at(None) for each in sweeps], axis=0))[2])


def fine_tuning(folder: Path, sensors: Sequence[str]) -> Figures:
    """`fit` on three images through a sensor, and one-to-one F on thirty others."""
    samples, shipped, out = r5(33), porebench.load_model(), folder / "fitted.model"
    clean = f_of(shipped, samples[3:])
    for name in sensors:
        captured = [SENSORS[name].capture(sample, number) for number, sample in enumerate(samples)]
        for number, sample in enumerate(captured[:3]):
            write_image(folder / name / f"{number}.png", sample.image)
            write_points(folder / name / f"{number}.csv", Pores(sample.pores), "truth")
        figures = {"F without the sensor": clean, "F of the shipped weights": f_of(shipped, captured[3:])}
        started = time.process_time()
        porebench.fit(folder / name, out, start="shipped", device="cpu")
        figures["processor seconds of fine-tuning"] = time.process_time() - started
        figures["F fine-tuned"] = f_of(porebench.load_model(model=out), captured[3:])
        porebench.fit(folder / name, out, method="fastpore", device="cpu")
        figures["F from nothing"] = f_of(porebench.load_model(model=out), captured[3:])
        before = figures["F of the shipped weights"]
        yield name, figures | {"percent won back": 100 * (figures["F fine-tuned"] - before) / (clean - before)}


def onnx(folder: Path, scans: Path | None) -> Figures:
    """The program in docs/onnx.md against `detect` with its default options."""
    [code] = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "onnx.md").read_text(), re.DOTALL | re.MULTILINE)
    (folder / "program.py").write_text(code)
    find_pores = runpy.run_path(str(folder / "program.py"))["find_pores"]
    session = onnxruntime.InferenceSession(porebench.export_onnx(folder / "shipped.onnx"))
    sets: dict[str, list[Array]] = {"L3-SF R5": [sample.image for sample in r5(20)]}
    if scans:
        sets["real scans"] = [porebench.read_image(file) for file in sorted(scans.glob("*.png"))]
    for name, images in sets.items():
        counts = np.zeros(3)
        for image in images:
            own, found = porebench.detect(image).xy, find_pores(session, image, ridge_period(image))[:, :2]
            counts += np.array([len(own), len(found), np.sum(KDTree(found).query(own)[0] <= 0.5)])
        yield name, {"points of detect": counts[0], "points of the program": counts[1]}
        yield name, {"percent of detect's found within 0.5 px": 100 * counts[2] / counts[0]}


def measures() -> Figures:
    """At the shipped weights' own detections that lie within 4 px of a true pore, in prints of every look."""
    shipped, pores, areas = porebench.load_model(), [], []
    for made in (fingerprint(FIRST_SEED + number, (240, 320)) for number in range(120)):
        finding = shipped.examine(made.image, "a print")
        if not len(made.pores):
            continue
        found = measures_of(finding)
        distances, nearest = map(np.asarray, KDTree(made.pores).query(finding.pores.xy))
        both = [found.diameters, made.diameters[nearest], found.is_open, made.is_open[nearest]]
        pores.append(np.column_stack(both)[distances <= 4])
        if made.finger.mean() < 0.95:
            areas.append(summary_of(finding, found, None)["finger_area_px2"] / made.finger.sum() - 1)
    diameter, true_diameter, is_open, truly_open = np.concatenate(pores).T
    smallest = true_diameter <= np.quantile(true_diameter, 0.1)
    percentages = {
        "median error in diameter": np.median(np.abs(diameter / true_diameter - 1)),
        "median excess in the smallest tenth's diameter": np.median(diameter[smallest] / true_diameter[smallest] - 1),
        "open or closed right": np.mean(is_open == truly_open),
        "open pores called open": np.mean(is_open[truly_open == 1]),
        "closed pores called closed": 1 - np.mean(is_open[truly_open == 0]),
        "truly open": np.mean(truly_open),
        "median error in the area of a partial finger": np.median(np.abs(areas)),
    }
    yield "generated", {"pores": len(diameter)} | {f"percent {name}": 100 * v for name, v in percentages.items()}


@click.command(help=__doc__)
@click.option("--part", "parts", multiple=True, type=click.Choice(PARTS), default=PARTS, help="Other rows are kept.")
@click.option("--sensor", "sensors", multiple=True, type=click.Choice(list(SENSORS)), default=list(SENSORS))
@click.option("--scans", type=Path, help="A folder of real PNG scans, for the ONNX program.")
@click.option("--out", type=Path, default=ROOT / "results" / "reference" / "own-scanner.csv")
def main(parts: Sequence[str], sensors: Sequence[str], scans: Path | None, out: Path) -> None:
    torch.set_num_threads(1)
    rows: list[Any] = list(pd.read_csv(out).itertuples(index=False, name=None)) if out.exists() else []
    with tempfile.TemporaryDirectory() as scratch:
        figures = fine_tuning(Path(scratch), sensors), onnx(Path(scratch), scans), measures()
        for part, cases in zip(PARTS, figures, strict=True):
            for case, values in cases if part in parts else ():
                rows += [(part, case, name, round(float(value), 2)) for name, value in values.items()]
    table = pd.DataFrame(rows, columns=["part", "case", "figure", "value"])
    table = table.drop_duplicates(["part", "case", "figure"], keep="last")
    table.to_csv(out, index=False)
    click.echo(table.to_string(index=False))


if __name__ == "__main__":
    main()
