import shutil
from pathlib import Path

import pytest

import porebench
from porebench.store.stores import Store, read_runs
from tests.conftest import SMALL_PROTOCOL

LUCKY = '''
import numpy as np
from scipy import ndimage
from porebench import Detector, Pores, register

@register("lucky")
class Lucky(Detector):
    """Bright spots, of which it keeps a share that depends on the luck of its start."""

    citation = "A. Author, 2025"
    keep: float = 0.9
    start: int = 0

    def fit(self, training):
        self.luck = np.random.default_rng([training.seed, self.start]).normal(0, 0.04) - 0.2 / len(training.train)

    def detect(self, image):
        spots = ndimage.gaussian_filter(image, 1.4) - ndimage.gaussian_filter(image, 1.7)
        y, x = np.nonzero((spots == ndimage.maximum_filter(spots, 5)) & (spots > 0))
        kept = np.random.default_rng(0).random(len(x)) < self.keep + self.luck
        return Pores(np.column_stack([x, y])[kept], spots[y, x][kept])
'''


@pytest.fixture(scope="session")
def lucky_runs(tmp_path_factory, own_files):
    """A function that runs methods under the small protocol, and a store with three seeds of two variants and dpf."""
    folder = tmp_path_factory.mktemp("lucky")
    (folder / "small.toml").write_text(SMALL_PROTOCOL)
    (folder / "lucky.py").write_text(LUCKY)

    def run(methods="lucky", protocol=folder / "small.toml", **options):
        return porebench.run(protocol, methods, data={"mine": own_files}, plugins=[folder / "lucky.py"], **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POREBENCH_HOME", str(folder))
        run("lucky,dpf", repeats=3, results=folder / "runs", budget="quick")
        run(settings={"keep": 0.4}, repeats=3, results=folder / "runs", budget="quick")
    return run, folder / "runs"


@pytest.fixture
def run(lucky_runs):
    return lucky_runs[0]


@pytest.fixture
def variants(lucky_runs):
    """The rows lucky, lucky:keep=0.4 and dpf, in the default store."""
    shutil.copytree(lucky_runs[1], "results/runs")


@pytest.fixture
def rewrite():
    def apply(change):
        """Store each run again, with the fields that `change` returns for its record."""
        for run in read_runs():
            Store(Path("results/runs")).write(run.record.model_copy(update=change(run.record)), run.members())

    return apply
