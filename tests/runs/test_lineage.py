"""A method's parents count in its key, seeds, training images and stored weights."""

from pathlib import Path

import numpy as np
import pytest

import porebench
from porebench import read_points
from porebench.store.stores import Store, read_runs

PLUGIN = """
import numpy as np
from porebench import Detector, Pores, register
from porebench.data.items import digests_under

@register("root")
class Root(Detector):
    budgets = {"quick": {"y": 5}}
    y: int = 1

    def fit(self, training):
        self.x = sum(len(sample.pores) for sample in training.train) % 100 + training.seed

    def detect(self, image):
        return Pores([[self.x % 60, self.y]])

@register("middle")
class Middle(Detector):
    parent = "root"
    shift: int = 0

    def detect(self, image):
        return Pores(self.source.detect(image).xy + self.shift)

@register("leaf")
class Leaf(Middle):
    parent = "middle"

@register("memoriser")
class Memoriser(Detector):
    parent = "middle"

    def fit(self, training):
        self.xy = self.source.detect(training.train[0].image).xy

    def detect(self, image):
        return Pores(self.xy)

@register("pretrained")
class Pretrained(Detector):
    pretrained = True

    @classmethod
    def seen_images(cls):
        return digests_under(["mine/f6_1.png"])

    def detect(self, image):
        return Pores([[1, 1]])

@register("wrapper")
class Wrapper(Middle):
    parent = "pretrained"
"""
PLUGIN_OPTION = "--plugin lineage.py"


@pytest.fixture
def run_command(small):
    Path("lineage.py").write_text(PLUGIN)
    return f"{small} {PLUGIN_OPTION} --method"


def get_stored_point(run):
    return run.detections(run.record.sets[-1]).found[0].xy[0].tolist()


def compute_expected_point(seed=0, shift=0):
    training_files = sorted(Path("mine").glob("f[1-3]_*.csv"))
    pore_count = sum(len(np.unique(read_points(path).xy, axis=0)) for path in training_files)
    return [(pore_count % 100 + seed) % 60 + shift, 5 + shift]


def truncate_training_labels():
    path = Path("mine/f1_1.csv")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-7]))


@pytest.mark.parametrize("method", ["middle", "leaf", "memoriser"])
def test_changed_training_labels_and_seed_reach_every_descendant(cli, run_command, method):
    cli(f"{run_command} {method}")
    truncate_training_labels()
    assert "2 to run" in cli(f"{run_command} {method} --repeats 2").err
    points = {run.record.seed: get_stored_point(run) for run in read_runs() if not run.outdated}
    assert points == {seed: compute_expected_point(seed) for seed in (0, 1)}
    assert cli.rows("table")[0]["training_images"] == 6


def test_setting_of_parent_without_fit_retrains_child(cli, run_command):
    cli(f"{run_command} memoriser")
    cli(f"{run_command} memoriser --set middle.shift=9")
    assert list(map(get_stored_point, read_runs())) == [compute_expected_point(shift=shift) for shift in (0, 9)]


def test_stored_run_and_model_file_restore_every_stage(cli, run_command, finger):
    cli(f"{run_command} leaf --set middle.shift=2")
    [run] = read_runs()
    detector = porebench.load_model(model=run.record.id, plugins=["lineage.py"]).detector
    assert detector.detect(finger().image).xy.tolist() == [compute_expected_point(shift=2)]
    cli(f"fit --method leaf --data mine {PLUGIN_OPTION} --out leaf.model --set middle.shift=2")
    assert porebench.load_model("leaf.model", plugins=["lineage.py"]).detector.detect(finger().image).xy[0, 1] == 7


def test_missing_parent_weights_are_never_replaced_by_untrained_parent(cli, run_command):
    cli(f"{run_command} leaf")
    [weights_path] = Path("results/runs/weights").iterdir()
    weights_path.unlink()
    assert "1 to run" in cli(f"{run_command} leaf").err
    [run] = read_runs()
    released_record = run.record.model_copy(update={"parent_weights": (), "training_images": 0})  # as in 0.2.0
    Store(Path("results/runs")).write(released_record, run.members())
    detect = f"detect mine/f1_1.png --out found {PLUGIN_OPTION}"
    assert "holds no weights" in cli.refused(f"{detect} --model {run.record.id}")
    assert "must be trained first" in cli.refused(f"{detect} --method leaf")


def test_check_method_reloads_parents(run_command):
    assert porebench.check_method("leaf", ["lineage.py"])["passed"].all()


def test_wrapper_of_pretrained_parent_is_pretrained_and_skips_its_images(cli, run_command):
    assert "wrapper: held-out of fold 1 is skipped" in cli(f"{run_command} wrapper,chance").err
    assert [run.record.method for run in read_runs()] == ["chance"]
    cli(f"run --protocol cv5 --data mine=mine {PLUGIN_OPTION} --method wrapper --results folds")
    assert [run.record.budget for run in read_runs("folds")] == ["pretrained"] * 4  # one fold tests on that image
