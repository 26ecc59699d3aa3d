"""A repeated command plans, decodes and draws nothing, and still notices every change."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image

import porebench
import porebench_methods
from porebench.plugins.registry import Registry
from porebench.runs import command
from porebench.runs.named_files import possible_paths

RUN = "run --protocol small.toml --method dog,chance"
NOTHING = "def detect(self, image):\n    return Pores([])"


@pytest.fixture
def planning(monkeypatch):
    monkeypatch.setattr(command, "plan_job", spy := Mock(wraps=command.plan_job))
    return spy


@pytest.fixture
def stored(cli, mine, settled, planning):
    """The outcome of `RUN`, whose repeat is then answered without a plan."""
    cli("data add mine mine")
    first = cli(RUN)
    planning.reset_mock()
    assert cli(RUN).out == first.out and not planning.called
    return first


def test_a_repeat_decodes_and_draws_nothing(cli, stored, monkeypatch):
    monkeypatch.setattr("porebench.data.items.read_image", Mock(side_effect=AssertionError))
    monkeypatch.setattr("porebench.api.running.roc_chart", Mock(side_effect=AssertionError))
    again = cli(RUN)
    assert again.out == stored.out and "0 to run, 2 stored" in again.err and "small-roc.png" in again.err


def test_the_plot_is_drawn_again_when_it_or_its_runs_change(cli, stored):
    plot = Path("results/runs/summaries/small-roc.png")
    drawn = plot.read_bytes()
    for spoil in (plot.unlink, lambda: plot.write_text("spoilt")):
        spoil()
        assert cli(RUN) and plot.read_bytes() == drawn
    assert cli(RUN.replace("dog,", "")) and plot.read_bytes() != drawn


def darken(file):
    image = Image.open(file).copy()
    image.putpixel((0, 0), 255 - image.getpixel((0, 0)))
    image.save(file)


def drop_last_line(file):
    file.write_text("".join(file.read_text().splitlines(True)[:-1]))


def rewrite(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        (lambda: darken(Path("mine/f6_1.png")), 2),
        (lambda: drop_last_line(Path("mine/f1_1.csv")), 1),  # only chance sees the training images
        (lambda: [shutil.copy(f"mine/f6_2{end}", f"mine/f7_1{end}") for end in (".png", ".csv")], 2),
        (lambda: rewrite(Path("small.toml"), "last = 4", "last = 3"), 2),
        (lambda: porebench.add_data("mine", "mine", origin=0.5), 2),
        (lambda: next(Path("results/runs/scored").iterdir()).unlink(), 1),
        (lambda: next(Path("results/runs/weights").iterdir()).write_text("damaged"), 1),
    ],
    ids=["image", "annotation", "new image", "protocol", "registration", "deleted run", "damaged weights"],
)
def test_a_change_is_noticed(cli, stored, change, missing):
    change()
    assert f"{missing} to run" in cli(RUN).err


@pytest.mark.parametrize(
    ("option", "missing"),
    [("--seed 1", 1), ("--set size=0.07", 1), ("--budget paper", 2), ("--train-images 2", 1), ("--force", 2)],
)
def test_other_options_are_another_command(cli, stored, option, missing):
    assert f"{missing} to run" in cli(f"{RUN} {option}").err


def test_a_set_is_checked_again_when_its_annotations_go_wrong(cli, stored):
    rewrite(Path("mine/f1_1.csv"), "x,y", "y,x")
    assert "f1_1.csv" in cli.refused(RUN)


def test_a_run_that_was_last_asked_for_elsewhere_gets_its_provenance_back(cli, stored, mine):
    cli(f"{RUN} --data mine={shutil.copytree(mine, 'copy')}")
    cli(RUN)
    darken(Path("copy/f6_1.png"))
    assert len(cli.rows("table")) == 4


def test_a_plugin_and_the_file_that_it_names_are_never_taken_on_trust(cli, stored, plugin):
    own = f"{RUN},own --plugin own.py"
    plugin("own", f"checkpoint: str = 'best.pt'\n{NOTHING}")
    assert "1 to run" in cli(own).err and "0 to run" in cli(own).err
    Path("best.pt").write_text("weights")
    assert "1 to run" in cli(own).err
    plugin("own", NOTHING)
    assert "1 to run" in cli(own).err
    plugin("dog", NOTHING)
    assert "two methods are named 'dog'" in cli.refused(f"{RUN} --plugin dog.py")


def test_a_group_means_built_in_methods_only_without_plugins(plugin):
    Path("broken.py").write_text("import not_installed")
    for plugins in ([plugin("own", NOTHING)], ["broken.py"]):
        assert Registry(plugins).means_built_in("dog,dpf") and not Registry(plugins).means_built_in("dog,all")


def test_a_command_whose_parameter_could_name_a_file_is_planned_each_time(cli, mine, settled, monkeypatch):
    monkeypatch.setattr(Registry().get("dog").cls, "parameters", lambda budget="": {"mask": "mask.png"})
    monkeypatch.setattr(Registry().get("dog").cls, "mask", "mask.png", raising=False)
    dog = "run --protocol small.toml --data mine=mine --method dog"
    cli(dog)
    Path("mask.png").write_text("new")
    assert "1 to run" in cli(dog).err


def test_no_built_in_method_is_planned_each_time():
    registry = Registry()
    built_in = [name for name in registry.names() if registry.means_built_in(name)]
    assert len(built_in) > 20 and not [n for n in built_in if possible_paths(registry.get(n).cls, "quick", {})]


def test_a_repeated_grid_is_not_planned_but_another_one_is(cli, stored, planning):
    grid = "grid --protocol small.toml --method dog --over size="
    first = cli(f"{grid}.05,.06").out
    planning.reset_mock()
    assert cli(f"{grid}.05,.06").out == first and not planning.called
    assert "1 to run, 1 stored" in cli(f"{grid}.05,.07").err


def test_an_edit_to_a_built_in_method_or_to_the_harness_is_noticed(small):
    for package in (porebench, porebench_methods):
        shutil.copytree(package.__path__[0], f"copy/{package.__name__}", ignore=shutil.ignore_patterns("__pycache__"))
    start = "import porebench.cli, porebench.core.memos as m; m.SETTLING_SECONDS = 0; porebench.cli.main()"

    def f_of_dog():
        words = [sys.executable, "-c", start, *f"{small} --method dog --device cpu --format json".split()]
        done = subprocess.run(words, env=os.environ | {"PYTHONPATH": "copy"}, capture_output=True, check=True)
        return json.loads(done.stdout)[0]["f"]

    def append(file, text):
        Path(file).write_text(f"{Path(file).read_text()}\n{text}\n")

    before = f_of_dog()
    append(
        "copy/porebench/plugins/filtering.py",
        "BlobFilter.kept, BlobFilter.find = BlobFilter.find, lambda *_: Pores([], [])",
    )
    assert before > 0 == f_of_dog()
    append("copy/porebench_methods/dog.py", "BlobFilter.find = BlobFilter.kept")
    assert f_of_dog() == before
