"""`make bench`: time every command and public function, beside its baseline where it has one.

Run it on a quiet machine. Inputs are generated, except that POREBENCH_L3SF adds the rows on real images.
Naming sections (`bench.py scoring commands`) runs only those. `headline` takes longer than all the others together,
and `bench.py --without headline` leaves it out.
"""

import os
import platform
import tempfile
from contextlib import chdir
from pathlib import Path

import click
import commands
import detection
import learning
import pandas as pd
import running
import scoring
import torch
import validation
from timing import ROWS

from porebench.learning.devices import choose_precision

OUT = Path(__file__).resolve().parents[2] / "results" / "reference" / "bench.csv"
MODULES = (detection, learning, validation, scoring, commands, running)
SECTIONS = {section.__name__.removeprefix("time_"): section for module in MODULES for section in module.SECTIONS}


def save(out, *, partial):
    """Write the rows, each with its machine. After only some sections, those of the others stay as they were."""
    processor = torch.cpu.get_capabilities().get("cpu_name", platform.machine())
    precision = choose_precision("auto", "cpu")
    machine = f"{processor}, {torch.get_num_threads()} threads, {precision}, torch {torch.__version__}"
    earlier = pd.read_csv(out, dtype=str).to_dict("records") if partial and out.exists() else []
    rows = [*earlier, *(row | {"machine": machine} for row in ROWS)]
    pd.DataFrame({(row["section"], row["what"]): row for row in rows}.values(), dtype=object).to_csv(out, index=False)
    print(f"Wrote {out}")


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--without", multiple=True, type=click.Choice(list(SECTIONS)), help="Leave this section out.")
@click.option("--out", type=Path, default=OUT, help="The CSV file to write.")
def main(sections, without, out):
    chosen = [name for name in sections or SECTIONS if name not in without]
    os.environ.pop("POREBENCH_JOBS", None)
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            os.environ["POREBENCH_HOME"] = str(Path(scratch, "home"))
            SECTIONS[name]()
    save(out, partial=set(chosen) != set(SECTIONS))


if __name__ == "__main__":
    main()
