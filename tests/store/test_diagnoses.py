import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from porebench import read_image
from porebench.data.images import write_image
from porebench.store.diagnoses import Examiner
from porebench.store.reference import freeze
from porebench.store.scenes import Scene
from porebench.store.stores import read_runs


@pytest.fixture
def runs(cli, small):
    cli(f"{small} --method dog,chance")
    return read_runs()


def diagnosis(run):
    return Examiner().diagnoses(run).tests["held-out"]


def test_kinds_add_up_to_the_stored_counts_and_a_blind_grid_lands_in_valleys(runs):
    for run in runs:
        true, _, detections, truth = np.sum(run.record.tests[0].points["one-to-one:4"].counts, axis=0)
        found = diagnosis(run)
        assert (found.true, sum(found.false.values()), sum(found.missed.values())) == (
            true,
            detections - true,
            truth - true,
        )
        assert found.f_by_radius[7] == pytest.approx(200 * true / (detections + truth), abs=0.001)
    dog, chance = map(diagnosis, runs)
    assert dog.distance / dog.true < 1 < chance.distance / chance.true
    assert chance.false["valley"] > chance.false["other"]


def test_images_through_a_sensor_are_recognised(cli, mine):
    sensor = '[sensors.dim]\ncontrast = 0.8\nblur = 0\n[test.held-out]\ndata = "mine"\nlast = 2\nsensor = "dim"\n'
    Path("dim.toml").write_text(sensor)
    cli("run --protocol dim.toml --data mine=mine --method dog")
    assert diagnosis(read_runs()[0]).saw_images


def test_freezing_looks_at_each_image_once_and_keeps_counts_alone(runs, monkeypatch):
    looked_at, look = [], Scene.of
    monkeypatch.setattr(Scene, "of", lambda item, *more: looked_at.append(item) or look(item, *more))
    freeze(runs, Path("reference"))
    assert len(looked_at) == 4
    for own, frozen in zip(runs, read_runs("reference"), strict=True):
        assert diagnosis(frozen) == diagnosis(own)
        assert {name.split("/")[0] for name in zipfile.ZipFile(frozen.path).namelist()} == {
            "record.json",
            "curves",
            "errors.json",
        }
    assert len(looked_at) == 4  # the working store has kept them too


@pytest.mark.parametrize("change", ["gone", "repainted"])
def test_without_the_very_images_their_kinds_are_absent_until_they_return(runs, own_files, change):
    if change == "gone":
        Path("mine/f6_1.png").unlink()
    else:
        write_image(Path("mine/f6_1.png"), 1 - read_image("mine/f6_1.png"))
    blind = diagnosis(runs[1])
    shutil.copy(own_files / "f6_1.png", "mine")
    seeing = diagnosis(runs[1])
    assert not blind.saw_images and "valley" not in blind.false and seeing.saw_images
    assert sum(blind.false.values()) == sum(seeing.false.values())
