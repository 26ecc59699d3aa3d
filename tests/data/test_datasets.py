import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from porebench import read_points
from porebench.core.pores import Sample
from porebench.data.datasets import Registration, scan
from porebench.data.sensors import Sensor
from porebench.data.standins import stand_in


def rewrite(folder, change, header="x,y"):
    for file in folder.glob("*.csv"):
        np.savetxt(file, change(read_points(file).xy), "%d", ",", header=header, comments="")


def test_add_list_and_check_report_counts(cli, mine, finger):
    (mine / "README.txt").write_text("Scanned in the lab.\n")
    [row] = cli.rows("data add Mine mine --group", r"^(f\d+)_")
    assert (row["images"], row["fingers"]) == (12, 6)
    assert row["pores"] == sum(len(np.unique(finger(n).pores, axis=0)) for n in range(12))
    assert cli.rows("data check") == [row]
    assert [(each["name"], each["path"]) for each in cli.rows("data list")] == [("mine", str(mine.resolve()))]


def test_a_set_registered_in_format_1_opens(cli, mine):
    Path("home/data/datasets").mkdir(parents=True)
    stored = {"format": 1, "name": "old", "path": str(mine.resolve()), "axes": "xy", "origin": 0, "group": None}
    Path("home/data/datasets/old.json").write_text(json.dumps(stored | {"unlabelled": False}))
    assert cli.rows("data check old")[0]["images"] == 12


def test_swapped_axes_are_caught_by_the_bounds(cli, mine):
    rewrite(mine, lambda xy: xy[:, ::-1])
    assert "swapped" in cli.refused("data add mine mine")
    assert cli.rows("data list") == []


def test_swapped_axes_are_caught_within_the_bounds_too(cli, mine, small):
    rewrite(mine, lambda xy: xy[xy[:, 0] < 128, ::-1])
    assert "lie on pores only when" in cli.refused("data add mine mine")
    assert "swapped" in cli.refused(f"{small} --method dpf")


def test_a_convention_is_stated_once(cli, mine):
    rewrite(mine, lambda xy: xy[(xy < (159, 127)).all(axis=1), ::-1] + 1, header="")
    assert "--axes" in cli.refused("data add mine mine")
    assert "--origin 1" in cli.refused("data add mine mine --axes row-col")
    cli("data add mine mine --axes row-col --origin 1")
    assert cli.rows("run --protocol small.toml --method dog")[1]["f"] > 80


def test_a_point_outside_the_image(cli, mine):
    with (mine / "f2_1.csv").open("a") as file:
        file.write("500,3\n")
    message = cli.refused("data add mine mine")
    assert "f2_1.csv" in message and "outside the 160 x 128 image" in message


@pytest.mark.parametrize(("lost", "named"), [("f3_1.png", "f3_1.csv"), ("f3_1.csv", "f3_1.png")])
def test_an_unpaired_file(cli, mine, lost, named):
    (mine / lost).unlink()
    message = cli.refused("data add mine mine")
    assert "unpaired" in message and named in message


def test_two_annotations_for_one_image_are_ambiguous(cli, mine):
    shutil.copy(mine / "f1_1.csv", mine / "f1_1.txt")
    assert "cannot tell" in cli.refused("data add mine mine")


def test_a_name_that_recurs_pairs_within_its_folder(mine):
    for part, name in (("R1", "f1_1"), ("R2", "f2_1")):
        for kind, suffix in (("images", "png"), ("truth", "csv")):
            Path("set", kind, part).mkdir(parents=True)
            shutil.copy(mine / f"{name}.{suffix}", Path("set", kind, part, f"1.{suffix}"))
    items = scan(Registration(name="set", path=Path("set"))).annotated
    assert [(item.name, item.points.parent.name) for item in items] == [("R1/1", "R1"), ("R2/1", "R2")]


def test_a_data_set_name_cannot_leave_the_register(cli, mine):
    assert "cannot name a data set" in cli.refused("data add ../../evil mine")


def test_polyus_real_layout_scores_as_the_data_that_it_was_written_from(cli):
    root = Path("PolyU/GroundTruth/PoreGroundTruth")
    for folder in ("PoreGroundTruthSampleimage", "PoreGroundTruthMarked"):
        (root / folder).mkdir(parents=True)
    for item in stand_in("polyu").annotated[:30]:
        lines = "".join(f"{y + 1:.0f}\t{x + 1:.0f}\r\n" for x, y in item.load().pores)
        (root / "PoreGroundTruthMarked" / f"{item.name}.txt").write_text(lines)
        Image.open(item.image).save(root / "PoreGroundTruthSampleimage" / f"{item.name}.bmp")
    generated = cli.rows("run --protocol VI --method dpf,chance")
    cli("data add polyu PolyU")
    real = cli.rows("run --protocol VI --method dpf,chance")
    assert [(row["tdr"], row["fdr"]) for row in real] == [(row["tdr"], row["fdr"]) for row in generated]
    assert (generated[0]["synthetic"], real[0]["synthetic"]) == (True, False)

    cli("run --protocol II --method dpf")
    cli("run --protocol II --method dpf --synthetic")
    figures = {row["synthetic"]: row["published_f"] for row in cli.rows("table --protocol 2 --published")}
    assert figures == {False: 89.83, True: None}
    message = cli.refused("run --protocol VIII --method dpf")
    assert "DBII" in message and "--synthetic" in message
    assert "data add iiti" in cli.refused("run --protocol IITI --method dpf")


def test_written_stand_ins_stay_marked_when_registered(cli):
    cli("data synth fake --count 30")
    assert cli.rows("data add polyu fake")[0]["subsets"] == "DBI: 30"
    assert all(row["synthetic"] for row in cli.rows("run --protocol I --method chance"))
    assert "already exists" in cli.refused("data synth fake")


def test_missing_l3sf_names_the_download(cli):
    assert "data get l3sf" in cli.refused("run --protocol L3-SF --method dpf")
    assert "no synthetic stand-in" in cli.refused("run --protocol l3sf --method dpf --synthetic")


def test_stand_ins_are_made_only_as_far_as_needed(cli, monkeypatch):
    monkeypatch.setenv("POREBENCH_HOME", "bare")
    cli("run --protocol V --method dpf")
    assert len(list(Path("bare").rglob("*.png"))) == 2 + 6


@pytest.mark.parametrize("sensor", [{"scale": 0.5}, {"scale": 2, "rotation": 30}, {"mirror": True, "margin": 9}])
def test_a_sensor_moves_the_annotations_with_the_image(sensor):
    y, x = np.indices((60, 90))
    spot = np.exp(-((x - 61) ** 2 + (y - 20) ** 2) / 32).astype(np.float32)
    moved = Sensor(**sensor, platen=0, bits=16).capture(Sample(spot, np.array([[61.0, 20]])), 0)
    centre = [np.average(axis, weights=moved.image) for axis in np.indices(moved.image.shape)[::-1]]
    assert moved.pores[0] == pytest.approx(centre, abs=0.05)


def test_real_l3sf_has_its_published_counts(cli, l3sf):
    [row] = cli.rows("data add l3sf", l3sf)
    assert (row["images"], row["pores"]) == (740, 306_009 - 241)
    chance = cli.rows("run --protocol L3SF --fold 5 --method chance")
    assert [row["f"] for row in chance] == pytest.approx([71.9, 7.4], abs=1)
    assert [(row["folds"], row["complete"], row["training_images"]) for row in chance] == [(1, False, 444)] * 2


@pytest.mark.parametrize("option", ["", "--invert"])
def test_a_set_with_white_ridges_scores_as_its_negative(cli, small, option):
    dark = cli.rows(f"{small} --method dog")
    for file in Path("mine").glob("*.png"):
        Image.fromarray(255 - np.asarray(Image.open(file))).save(file)
    assert ("read inverted" in cli(f"data add mine mine {option}").err) == (not option)
    white = cli.rows("run --protocol small.toml --method dog")
    assert [row["f"] for row in white] == pytest.approx([row["f"] for row in dark], abs=0.01)
    assert "lie on dark spots" in cli.refused("data add mine mine --no-invert")


def test_one_image_of_the_other_polarity_is_named(cli, mine):
    Image.fromarray(255 - np.asarray(Image.open(mine / "f2_1.png"))).save(mine / "f2_1.png")
    assert "f2_1.png are read as white" in cli.refused("data add mine mine")
