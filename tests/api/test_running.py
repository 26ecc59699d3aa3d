import re
from pathlib import Path

import numpy as np
import pytest

from porebench import read_points
from porebench.store.roles import Role
from porebench.store.stores import read_runs
from tests.conftest import CROSS_SENSOR_PROTOCOL

NETWORK = "--method dahia --set steps=20 --set precision=fp32"


def halve(file):
    np.savetxt(file, read_points(file).xy[::2], "%d", ",", header="x,y", comments="")


def to_run(outcome):
    return int(re.search(r"(\d+) to run", outcome.err)[1])


def weight_files():
    return {path.name: path.stat().st_mtime_ns for path in Path("results/runs/weights").iterdir()}


def test_run_prints_the_table_writes_it_and_then_has_nothing_to_do(cli, small):
    first = cli(f"{small} {NETWORK} --method dpf")
    table, plot = re.search(r"Wrote (.*) and (.*)", first.err).groups()
    assert "dahia" in Path(table).read_text() and Path(plot).read_bytes().startswith(b"\x89PNG")
    trained, again = weight_files(), cli(f"{small} {NETWORK} --method dpf")
    assert (to_run(first), to_run(again), again.out, weight_files()) == (2, 0, first.out, trained)
    forced = cli(f"{small} {NETWORK} --method dpf --force")
    assert to_run(forced) == 2 and forced.out == first.out and weight_files() != trained


@pytest.mark.parametrize("budget", ["quick", "standard"])
def test_test_labels_change_no_weight_threshold_or_detection(cli, small, mine, budget):
    command = f"{small} {NETWORK} --budget {budget} --set width=0.25 --set batch=2"
    before = cli.rows(f"{command} --results a")
    for file in mine.glob("f[56]_*.csv"):
        halve(file)
    after = cli.rows(f"{command} --results b")
    [a], [b] = read_runs("a"), read_runs("b")
    assert all(np.array_equal(a.load_states()[0][name], array) for name, array in b.load_states()[0].items())
    assert [(row["threshold"], row["tuned"]) for row in before] == [(row["threshold"], row["tuned"]) for row in after]
    for one, other in zip(*(run.detections(Role.test("held-out")).found for run in (a, b)), strict=True):
        assert len(one) and np.array_equal(one.xy, other.xy) and np.array_equal(one.scores, other.scores)
    assert before[1]["f"] != after[1]["f"]


def test_post_processing_retrains_nothing_and_makes_its_own_row(cli, small):
    cli(f"{small} {NETWORK}")
    trained = weight_files()
    cli(f"{small} {NETWORK} --set dahia.readout=maxima")
    assert to_run(cli(f"{small} {NETWORK} --set width=0.375")) == 0
    assert weight_files() == trained
    settings = {row["settings"] for row in cli.rows("table")}
    assert settings == {f"width=0.375 precision=fp32 {own}steps=20" for own in ("", "readout=maxima ")}


def test_seeds_are_averaged_and_only_for_methods_that_learn(cli, small):
    single = [cli.rows(f"{small} {NETWORK} --seed {seed}")[1]["f"] for seed in (0, 1)]
    rows = {row["method"]: row for row in cli.rows(f"{small} {NETWORK} --method dpf --repeats 2")}
    assert (rows["dahia"]["f"], rows["dahia"]["f_sd"]) == pytest.approx((np.mean(single), np.std(single, ddof=1)))
    assert (rows["dahia"]["seeds"], rows["dpf"]["seeds"], single[0] != single[1]) == (2, 1, True)


def test_an_annotation_redoes_exactly_the_runs_that_it_affects(cli, small, mine):
    command = f"{small} --method chance,dpf"
    cli(command)
    halve(mine / "f1_1.csv")  # a training image, which dpf does not use
    assert {row["method"] for row in cli.rows("table")} == {"dpf"}
    assert [row["outdated"] for row in cli.rows("table --outdated --method chance")] == [True] * 2
    assert to_run(cli(command)) == 1
    assert len({row["data_id"] for row in cli.rows("table")}) == 1

    trained = weight_files()
    halve(mine / "f6_1.csv")
    assert cli.rows("table") == []
    assert to_run(cli(command)) == 2 and weight_files() == trained

    (mine / "f6_1.csv").write_bytes((mine / "f6_1.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert to_run(cli(command)) == 0 and len(cli.rows("table")) == 4


def test_a_plugin_or_its_helper_redoes_exactly_its_runs(cli, small, plugin):
    Path("spot.py").write_text("X = 10\n")
    plugin("one", "def detect(self, image):\n    return Pores([[X, 9]])", "from spot import X")
    plugin("two", "def detect(self, image):\n    return Pores([[20, 9]])")
    command = f"{small} --plugin . --method one,two"
    cli(command)
    Path("spot.py").write_text("X = 11\n")
    assert "outdated" in cli("table").err and {row["method"] for row in cli.rows("table")} == {"two"}
    assert to_run(cli(command)) == 1
    assert read_runs()[-1].detections(Role.test("held-out")).found[0].xy.tolist() == [[11, 9]]
    assert len(cli.rows("table")) == 4


@pytest.mark.parametrize("line", ["from porebench_methods.dpf import ring", "from porebench_methods import dpf"])
def test_a_plugin_depends_on_the_built_in_files_that_it_imports(cli, small, plugin, line):
    cli(f"{small} --method one --plugin", plugin("one", "def detect(self, image):\n    return Pores([])", line))
    [run] = read_runs()
    assert [Path(stamp.path).name for stamp in run.sources() if stamp.path.endswith(".py")] == ["one.py"]
    assert [name for name in run.record.components if name.startswith("methods/")] == ["methods/dpf.py"]


def test_tables_outlive_the_images(cli, small, mine):
    rows = cli.rows(f"{small} --method dog")
    mine.rename("elsewhere")
    assert cli.rows("table") == rows
    assert cli.rows("table --criterion ridge-width:0.5")[0]["f"] > 80
    assert to_run(cli("run --protocol small.toml --data mine=elsewhere --method dog")) == 0


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("raise RuntimeError('boom')", "bad.py, line 8"),
        ("raise SystemExit(3)", "SystemExit"),
        ("return [[1, 2]]", "must return Pores"),
        ("return Pores([[1, 2, 3]])", "shape"),
        ("return Pores([[1, 2]], [np.nan])", "NaN"),
        ("return Pores([[5, 150]])", "outside"),
    ],
)
def test_a_plugin_that_raises_or_returns_nonsense_fails_alone(cli, small, plugin, line, said):
    command = f"{small} --plugin {plugin('bad', f'def detect(self, image):{chr(10)}    {line}')} --method bad,chance"
    first = cli(command, status=1)
    assert re.search(f"bad .*FAILED.*FAILED: .*{said}", " ".join(first.out.split())) and "chance" in first.out
    assert to_run(cli(command, status=1)) == 1


def test_what_a_plugin_prints_stays_out_of_the_results(cli, small, plugin):
    talker = plugin("talker", "def detect(self, image):\n    print('hello')\n    return Pores([])", "print('hi')")
    assert cli.rows(f"{small} --plugin {talker} --method talker")[0]["tdr"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method basline", "did you mean 'baseline'?"),
        ("--method baseline --set pach=13", "did you mean 'patch'?"),
        ("--method baseline --set patch=14", "must be odd"),
        ("--method baseline --set radius=nan", "radius"),
        ("--method baseline --set readout=best", "'maxima'"),
        ("--method baseline --set su.width=1", "unknown method of this run"),
        ("--method dahia,dpf --set width=9", "less than or equal to 4"),
        ("--method dahia,dpf --set dpf.width=1", "'ridge'"),
        ("--method baseline --set patch", "KEY=VALUE"),
        ("--method baseline --fold 2", "folds 1 to 1"),
        ("--method baseline --device tpu", "--device"),
        ("--method baseline --budget long", "--budget"),
        ("--method baseline --data other=mine", "this protocol uses mine"),
    ],
)
def test_a_mistake_is_one_line_before_any_training(cli, small, options, message):
    assert message in cli.refused(f"{small} {options}")
    assert not Path("results").exists()


@pytest.mark.parametrize("file", ["f6_2.png", "f6_2.csv"])
def test_a_damaged_test_file_stops_the_run_before_any_training(cli, small, mine, file):
    (mine / file).write_bytes((mine / file).read_bytes()[:2000] if "png" in file else b"x,y\n1,NaN\n")
    assert file in cli.refused(f"{small} {NETWORK}")
    assert not Path("results").exists()


def test_a_setting_goes_to_the_methods_that_can_take_its_value(cli, small):
    def jobs(options):
        return {row["job"] for row in cli.rows(f"{small} --dry-run --budget quick {options}")}

    assert {"dpf", "dahia width=1", "su width=1"} < jobs("--method all --set width=1")
    assert jobs("--method dpf,su --set width=valley") == {"dpf width=valley", "su"}
    assert "width=1 is skipped for dpf" in cli(f"{small} --dry-run --method dpf,su --set width=1").err


def test_across_sensors_fit_sees_target_labels_only_if_it_says_so(cli, mine, plugin):
    Path("cross.toml").write_text(CROSS_SENSOR_PROTOCOL)
    body = """
        def fit(self, training):
            roles = (training.train, training.validation, training.target)
            self.widths = np.array([sum(s.image.shape[1] for s in role) for role in roles])
            self.pool = sum(image.shape[1] for image in training.unlabelled)
        def detect(self, image):
            return Pores([[3, 3]], [1])
    """
    plugin("blind", body)
    plugin("seeing", body + "    uses_target_labels = True")
    rows = cli.rows("run --protocol cross.toml --data mine=mine --plugin . --method blind,seeing")
    seen = {run.record.method: (*run.load_states()[0]["widths"], run.load_states()[0]["pool"]) for run in read_runs()}
    assert seen == {"blind": (4 * 160, 2 * 160, 0, 2 * 120), "seeing": (4 * 160, 2 * 160, 2 * 120, 2 * 120)}
    marks = {(row["method"], row["test_set"], row["target_labels"], row["overlaps"]) for row in rows}
    assert marks == {("blind", "new", False, False), ("blind", "all", False, True), ("seeing", "new", True, False)}
    rules = {row["test_set"]: row["threshold_rule"] for row in cli.rows("table --published")}
    assert rules["all"] == "target validation" and rules["new"].startswith("test curve at FDR 20")


def test_fine_tuning_reuses_the_stored_parent(cli, mine):
    Path("cross.toml").write_text(CROSS_SENSOR_PROTOCOL)
    command = "run --protocol cross.toml --data mine=mine --set steps=10 --method"
    cli(f"{command} deeprespore")
    parent = weight_files()
    cli(f"{command} deeprespore-ft")
    assert len(weight_files()) == 2 and parent.items() < weight_files().items()
    cli(f"detect mine/f1_1.png --out out --model {cli.rows('list runs')[-1]['name']}")
