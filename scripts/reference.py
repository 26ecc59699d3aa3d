"""Make the reference runs that the working store lacks, and freeze them into results/reference."""

import shlex
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import numpy as np

from porebench import Pores, import_detections, peaks
from porebench.cli import main as porebench
from porebench.core.pores import Array
from porebench.data.points import write_points
from porebench.runs.splits import ResolvedProtocol
from porebench.store.records import as_text
from porebench.store.reference import freeze
from porebench.store.runfile import Run
from porebench.store.stores import read_runs

REFERENCE = Path("results/reference")
FOLD = "--protocol L3SF --fold 5"
DEEPDOMAINPORE_VARIANTS = (
    "deepdomainpore --set statistics=shared",
    "deepdomainpore --set adaptation=0",
    "deepdomainpore --set adaptation=0 --set statistics=source",
)
SIMULATED_SENSOR_METHODS = (
    "deeprespore,deeprespore-ft,deepdomainpore,fastpore,fastpore-shipped,chance",
    "deeprespore --set normalise=true",
)
CROSS_SENSOR_METHODS = {
    "L3SF-cross": SIMULATED_SENSOR_METHODS,
    "L3SF-severe": SIMULATED_SENSOR_METHODS,
    "IITI --synthetic": ("deeprespore,deepdomainpore",),
}
QUICK = [
    "run --protocol L3SF --method everything",
    "run --protocol L3SF --method fastpore --set aligned=false",
    *(
        f"run --protocol {protocol} --repeats 5 --method {methods}"
        for protocol, own_methods in CROSS_SENSOR_METHODS.items()
        for methods in (*own_methods, *DEEPDOMAINPORE_VARIANTS)
    ),
    "run --protocol VIII --synthetic --method all",
    "run --protocol IITI --synthetic --method all",
    f"grid {FOLD} --set channels=40 --set steps=500",
]


def with_both_windows(*methods: str) -> list[str]:
    """The DeepPore family reads its map with a window of 5. The same weights validate better with one of 3."""
    return [method + window for method in methods for window in ("", " --set window=3")]


STANDARD = f"run {FOLD} --budget standard --method"
# Each of these takes one core up to about two hours.
FOR_A_CPU = (
    "fastpore --set aligned=false",
    "unet --set window=3",
    "baseline",
    "su --set width=0.0625 --set hidden=64",
    *with_both_windows("deeppore --set width=0.25", "deeprespore --set width=0.078125"),
)
FOR_A_GPU = (
    "fastpore-large",
    "unet",
    "dahia",
    *with_both_windows("deeppore", "deeprespore", "deepdomainpore --set width=0.125"),
)
PAPER = f"run {FOLD} --budget paper"

BASELINE = f"{PAPER} --set channels=16 --method baseline"
FAULTY = f"{BASELINE}-faulty --plugin scripts/survey_faults.py"
SLOW, ONE_EPOCH, TEN_EPOCHS = "--set learning_rate=0.00003", "--set steps=1563", "--set steps=15630"
FAULTS = ("--set shifted=true", "--set overwritten=true", "--set negatives_from=50")
FADING = "--set fading=true"
SGD = f"{PAPER} --set steps=4000 --plugin scripts/survey_faults.py --method"
DAHIA, SU = f"{SGD} dahia-survey --set width=0.25", f"{SGD} su-survey --set width=0.0625 --set hidden=32"
ABLATED = f"run {FOLD} --plugin scripts/ablation.py --method fastpore-ablated"
SURVEY_SCRIPT = "--set patch=15 --set box=13"  # the geometry of the survey's only script for L3-SF
STUDIES = [
    f"run {FOLD} --method baseline --repeats 3",
    ABLATED,
    f"{ABLATED} --set aligned=false",
    f"{ABLATED} --set normalise=false",
    f"{ABLATED} --set readout=maxima --set window=3",
    f"{ABLATED} --set labels=cone --set readout=maxima",
    f"{ABLATED} --set network=unet",
    f"{BASELINE} {ONE_EPOCH}",
    f"{BASELINE} {ONE_EPOCH} {SLOW}",
    *(f"{FAULTY} {ONE_EPOCH} {fault}" for fault in (*FAULTS, FADING)),
    *(f"{BASELINE} {ONE_EPOCH} {SURVEY_SCRIPT} {rate}" for rate in ("", SLOW)),
    f"{FAULTY} {ONE_EPOCH} {SURVEY_SCRIPT} {FADING}",
    f"{BASELINE} {TEN_EPOCHS}",
    f"{FAULTY} {TEN_EPOCHS} {SLOW} {' '.join(FAULTS)}",
    f"{FAULTY} {TEN_EPOCHS} {SLOW} {' '.join(FAULTS)} {FADING}",
    *(f"{network} {faults}" for network in (DAHIA, SU) for faults in ("", f"{' '.join(FAULTS)} {FADING}")),
    f"{DAHIA} --set decay_every=2000",
    *(f"run {FOLD} --method dpf --set {change}" for change in ("ring=wider", "width=valley", "readout=components")),
    "run --protocol scripts/sensors.toml --method fastpore-shipped",
]
PARTS = {
    "quick": QUICK,
    "studies": STUDIES,
    "standard": [
        "run --protocol L3SF --budget standard --method fastpore",
        *(f"{STANDARD} {method}" for method in FOR_A_CPU),
    ],
    "gpu": [f"{STANDARD} {method} --device cuda" for method in FOR_A_GPU],
    "paper": [f"{PAPER} --method baseline,dahia"],
}
READ_OUTS: dict[str, Callable[[Array], Pores]] = {
    "box NMS, 17 px, IoU 0.2 (the survey's)": partial(peaks.box_nms, side=17, iou=0.2),
    "box NMS, 7 px, IoU 0 (Dahia and Segundo's)": partial(peaks.box_nms, side=7, iou=0),
    "3 x 3 maxima": partial(peaks.local_maxima, window=3),
}


def run_command(command: str, store: Path, jobs: int) -> None:
    verb, *words = shlex.split(command)
    if porebench([verb, "--budget", "quick", "--jobs", str(jobs), "--results", str(store), *words]):
        raise click.ClickException(f"porebench {command} failed")


def import_ceilings(store: Path) -> None:
    """Score R5's own ground truth after each read-out: the best that a network which uses it can do."""
    [split] = ResolvedProtocol("L3SF").chosen(5)
    samples = {item: item.load() for item in split.tests["test"][1]}
    for name, read_out in READ_OUTS.items():
        with tempfile.TemporaryDirectory() as folder:
            for item, sample in samples.items():
                marks = np.zeros(sample.image.shape, np.float32)
                marks[tuple(sample.pores.astype(int).T[::-1])] = 1
                write_points(Path(folder, f"{item}.csv"), read_out(marks))
            import_detections(f"ground truth through {name}", folder, "L3SF", fold=5, results=store)


def replace_rows(store: Path, reference: Path) -> None:
    """Replace the rows that were run again. A method's other budgets and settings, and its grid, stay as they are."""

    def row(run: Run) -> object:
        record = run.record
        settings = as_text(record.settings) if record.searched is None else None
        return record.origin.protocol, record.method, record.budget, settings

    runs = [run for run in read_runs(store) if run.is_current]
    redone, ids = set(map(row, runs)), {run.record.id for run in runs}
    frozen = read_runs(reference) if reference.exists() else []
    kept = {old.record.id for old in frozen}
    freeze([run for run in runs if run.record.id not in kept], reference)
    for old in frozen:
        if row(old) in redone and old.record.id not in ids:
            old.path.unlink()


@click.command(help=f"{__doc__} L3-SF must be registered. Without PARTS, it makes the first two.")
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--work", type=Path, default="results/reference-work", show_default=True, help="The working store.")
@click.option("--jobs", default=1, help="Run this many jobs at once.")
@click.option("--method", metavar="A,B", help="Only these methods' five folds of L3SF, at `quick`.")
def main(parts: Sequence[str], work: Path, jobs: int, method: str | None) -> None:
    chosen = {part: PARTS[part] for part in parts or ("quick", "studies")}
    if method:
        chosen = {"quick": [f"run --protocol L3SF --method {method}"]}
    for part, commands in chosen.items():
        store, reference = (work / part, REFERENCE / part) if part == "studies" else (work, REFERENCE)
        if part == "studies":
            import_ceilings(store)
        for command in commands:
            run_command(command, store, jobs)
            replace_rows(store, reference)


if __name__ == "__main__":
    main()
