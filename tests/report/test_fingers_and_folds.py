"""Which test images and which trainings count as independent, from the command line to the p-value."""

from pathlib import Path

import pytest
from scipy import stats

from porebench.store.reference import freeze
from porebench.store.stores import read_runs

SEED_RECORDER = """
    def fit(self, training):
        self.training_seed, self.global_draw = training.seed, np.random.random()
    def detect(self, image):
        return Pores([[3, 3]], [1])
"""
ALL_IMAGES_PROTOCOL = '[test.all]\ndata = "mine"\n'
COMPARE = "compare dog dpf --criterion one-to-one:4"


def register_and_run(cli, *group_option):
    Path("all.toml").write_text(ALL_IMAGES_PROTOCOL)
    cli("data add mine mine", *group_option)
    return cli("run --protocol all.toml --method dog,dpf")


def get_degrees_of_freedom(row):
    """The degrees of freedom under which a `compare` row's interval and p agree."""

    def compute_p_value(degrees):
        standard_error = (row["high"] - row["difference"]) / stats.t.ppf(0.975, degrees)
        return 2 * stats.t.sf(abs(row["difference"]) / standard_error, degrees)

    [degrees] = [n for n in range(1, 20) if compute_p_value(n) == pytest.approx(row["p_value"], rel=1e-3, abs=0)]
    return degrees


def test_registering_fingers_regroups_stored_runs(cli, mine):
    register_and_run(cli)
    assert get_degrees_of_freedom(cli.rows(COMPARE)[0]) == 11
    assert "0 to run" in register_and_run(cli, "--group", r"^f\d+").err
    assert get_degrees_of_freedom(cli.rows(COMPARE)[0]) == 5


def test_runs_without_finger_indices_are_migrated_and_frozen_with_them(cli, mine, rewrite):
    register_and_run(cli, "--group", r"^f\d+")
    rewrite(lambda record: {"tests": tuple(test.model_copy(update={"fingers": None}) for test in record.tests)})
    freeze(read_runs(), Path("frozen"))
    assert {run.record.tests[0].fingers for run in read_runs("frozen")} == {(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5)}


def test_one_finger_gives_no_interval_and_no_p_value(cli, mine):
    register_and_run(cli, "--group", "^f")
    [row] = cli.rows(COMPARE)
    assert (row["p_value"], row["untested"]) == (None, "one image")
    assert {row["f_low"] for row in cli.rows("table")} == {None}


def test_each_fold_and_seed_has_its_own_reproducible_initialisation(cli, mine, plugin):
    command = f"run --protocol cv5 --data mine=mine --method seeds --plugin {plugin('seeds', SEED_RECORDER)} --seed 7"
    cli(f"{command} --repeats 2")
    weights = {(run.record.fold, run.record.seed): run.load_states()[0] for run in read_runs()}
    for name in ("training_seed", "global_draw"):
        assert len({float(arrays[name]) for arrays in weights.values()}) == 10
    assert weights[1, 7]["training_seed"] == 7
    cli(f"{command} --fold 3 --results other")
    assert read_runs("other")[0].load_states()[0] == weights[3, 7]


def test_folds_that_share_an_initialisation_give_no_p_value(cli, run, rewrite):
    run("lucky,dpf", "cv5")
    assert cli.rows("compare lucky dpf")[0]["p_value"] is not None
    rewrite(lambda record: {"training_seed": None})  # as 0.2.0 stored them
    assert cli.rows("compare lucky dpf")[0]["untested"] == "too few trainings"
