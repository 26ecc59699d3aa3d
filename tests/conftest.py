import json
import os
import shutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest

from porebench import Pores, Sample
from porebench.cli import main
from porebench.data.generator.looks import SCANNERS
from porebench.data.generator.prints import fingerprint
from porebench.data.images import write_image
from porebench.data.points import write_points

# Plain pores on whole skin, which a few steps of training can learn.
EASY = replace(
    SCANNERS[1200],
    pore_depth=(0.85, 1),
    pore_variety=(0.15, 0.2),
    pore_spacing=(0.6, 0.8),
    poreless=(0, 0),
    grain=(0.04, 0.07),
    specks=(0, 0),
    wet=(0, 0),
    dry=(0, 0),
)
SMALL_PROTOCOL = """
name = "small"

[train]
data = "mine"
first = 6

[validation]
data = "mine"
skip = 6
first = 2

[test.held-out]
data = "mine"
last = 4
"""
CROSS_SENSOR_PROTOCOL = """
[sensors.other]
scale = 0.75
[train]
data = "mine"
first = 6
[unlabelled]
data = "mine"
skip = 6
first = 2
sensor = "other"
[target]
data = "mine"
skip = 8
first = 2
sensor = "other"
[test.new]
data = "mine"
last = 2
sensor = "other"
threshold_from = "target"
published_fdr = 20
[test.all]
data = "mine"
last = 4
sensor = "other"
threshold_from = "target"
overlaps = "target"
"""


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def isolated(tmp_path, shared_cache, monkeypatch):
    """Each test has its own folder and register. The stand-ins are generated once for all, and jobs stay in-process."""
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "cache").symlink_to(shared_cache)
    monkeypatch.setenv("POREBENCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("POREBENCH_JOBS", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def settled(monkeypatch):
    """Files count as old enough to be remembered as soon as they are written."""
    monkeypatch.setattr("porebench.core.memos.SETTLING_SECONDS", 0)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    class Cli:
        """The command line, in this process. Words are split on spaces; further arguments are taken whole."""

        def __call__(self, words, *more, status=0):
            capsys.readouterr()
            outcome = Outcome(main([*words.split(), *map(str, more)]), *capsys.readouterr())
            assert outcome.status == status, outcome.err
            return outcome

        def rows(self, words, *more, status=0):
            return json.loads(self(words, *more, "--format", "json", status=status).out)

        def refused(self, words, *more):
            """The one line that a user's mistake gets."""
            outcome = self(words, *more, status=2)
            *notes, line = outcome.err.splitlines()
            assert outcome.out == ""
            assert all(each.startswith(("Using synthetic", "L3-SF is by")) or "skipped" in each for each in notes)
            return line

    return Cli()


@pytest.fixture(scope="session")
def finger():
    @cache
    def sample(seed=0, shape=(128, 160)):
        made = fingerprint(100 + seed, shape, EASY)
        return Sample(made.image, made.pores.round() + 0.0)

    return sample


@pytest.fixture(scope="session")
def own_files(tmp_path_factory, finger):
    folder = tmp_path_factory.mktemp("own")
    for number in range(12):
        name = f"f{number // 2 + 1}_{number % 2 + 1}"
        write_image(folder / f"{name}.png", finger(number).image)
        write_points(folder / f"{name}.csv", Pores(finger(number).pores), "truth")
    return folder


@pytest.fixture
def mine(own_files):
    """Twelve annotated images of six fingers in ./mine, named f1_1 to f6_2, and ./small.toml over them."""
    Path("small.toml").write_text(SMALL_PROTOCOL)
    return Path(shutil.copytree(own_files, "mine"))


@pytest.fixture
def small(mine):
    return "run --protocol small.toml --data mine=mine"


@pytest.fixture
def plugin():
    def write(name, body, header=""):
        """A plugin file for a class with this body."""
        lines = "".join(f"    {line}\n" for line in dedent(body).strip().splitlines())
        top = f"import numpy as np\nfrom porebench import Detector, Pores, register\n{header}\n"
        Path(f"{name}.py").write_text(f'{top}\n@register("{name}")\nclass Plugin(Detector):\n{lines}')
        return Path(f"{name}.py")

    return write


@pytest.fixture(scope="session")
def l3sf():
    if not (path := os.environ.get("POREBENCH_L3SF")):
        pytest.skip("set POREBENCH_L3SF to the L3SF_V2 folder to run the tests on real L3-SF images")
    return Path(path)


@pytest.fixture(scope="session")
def real():
    if not (path := os.environ.get("POREBENCH_REAL")):
        pytest.skip("set POREBENCH_REAL to the folder of real prints to run the tests on them")
    return Path(path)
