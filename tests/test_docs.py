import importlib
import os
import re
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest

from porebench import grid_table, list_methods, plot_grid, table
from porebench.cli import porebench
from porebench.plugins.registry import Registry
from porebench.store.stores import read_runs

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "results" / "reference"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, info):
    return re.findall(rf"^```{info}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_generated_parts_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts" / "docs")
    for path, text in importlib.import_module("pages").current().items():
        assert path.read_text() == text, f"{path.name} is stale; run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    lines = [line for block in blocks(page, "sh(?: run)?") for line in block.splitlines()]
    for line in [*lines, *re.findall(r"`(porebench [a-z]+ [^`]*--[^`]*)`", page.read_text())]:
        if line.startswith("porebench "):
            command, words = porebench, shlex.split(line.partition(" > ")[0], comments=True)[1:]
            while isinstance(command, click.Group):
                command = command.commands[words.pop(0)]
            command.make_parser(click.Context(command)).parse_args(words)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, r"\w+ run")], ids=lambda page: page.name)
def test_examples_run(page):
    """A page's blocks that are marked `run` work in order. One that starts with `# NAME` is saved as that file."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code in blocks(page, r"(\w+) run"):
        if named := re.match(r"# (\w+\.\w+)\n", code):
            Path(named[1]).write_text(code)
            continue
        shell = [sys.executable, "-c"] if language == "python" else ["bash", "-ec"]
        done = subprocess.run([*shell, code], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    if page.name == "add-your-method.md":
        assert all(name in Path("table.tex").read_text() for name in ("my-idea", "dpf", r"\toprule"))


def test_the_reference_is_small_and_holds_no_data():
    files = [path for path in REFERENCE.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 5e6
    members = {
        name.split("/")[0] for path in files if path.suffix == ".zip" for name in zipfile.ZipFile(path).namelist()
    }
    assert members == {"record.json", "curves", "errors.json"}


def test_the_reference_holds_the_runs_that_the_report_lists():
    rows = table(results=REFERENCE, criteria="one-to-one").query("not grid_winner")
    methods = set(list_methods()["name"]) - {"deeprespore-ft"}
    assert set(rows.query("protocol == 'L3SF'")["method"]) == methods, "run scripts/reference.py --method NAME"
    complete = rows.query("protocol == 'L3SF' and complete")
    assert set(complete["method"]) == methods - {"fastpore-shipped"}  # it has seen four of the folds
    flops = rows.query("protocol == 'L3SF' and budget == 'quick'")["train_flops"].dropna()
    assert len(flops) > 10 and flops.max() < 1.2 * flops.min()
    assert set(rows.query("protocol == 'L3SF-cross' and method != 'fastpore-shipped'")["seeds"]) == {5}
    assert set(rows.query("synthetic")["protocol"]) == {"VIII", "IITI"}
    assert len(grid_table(results=REFERENCE, budget="quick", criteria="one-to-one")) == 49


def test_no_reference_network_is_held_back_by_its_floor():
    """A threshold at the weakest stored candidate means that weaker ones might have raised F."""
    registry = Registry()
    for record in (run.record for run in read_runs(REFERENCE) if run.record.cost.train_flops):
        lowest = min(point.threshold for test in record.tests for point in test.points.values())
        floor = registry.get(record.method).cls.parameters()["floor"]
        assert lowest > 1.2 * floor, f"{record.method} under {record.origin.protocol}"


def test_the_grid_plot_sets_the_hard_label_against_its_own_twin():
    """Its radius is the default, 5, and the twin's is a given 5.0. The figures are those of the report's table."""
    soft = plot_grid(results=REFERENCE, criteria="bidirectional").axes[-1]
    assert list(soft.lines[-1].get_ydata()) == pytest.approx([91.64, 92.63], abs=0.005)
