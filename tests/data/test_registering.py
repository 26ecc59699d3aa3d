import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from porebench import read_points
from porebench.data.catalogue import open_data

GROUP = r"^(f\d+)_"


def rewrite(files, change, header="x,y"):
    for file in files:
        np.savetxt(file, change(read_points(file).xy), "%.6f", ",", header=header, comments="")


def statements(cli):
    [row] = cli.rows("data list")
    return {key: value for key, value in row.items() if value and key not in ("name", "path")}


def test_a_moved_set_keeps_its_fingers_together(cli, mine):
    cli("data add mine mine --group", GROUP)
    mine.rename("moved")
    items = open_data(["mine"], {"mine": "moved"}, False)["mine"].annotated
    assert [item.finger for item in items] == [f"f{n // 2 + 1}" for n in range(12)]
    again = cli("data add mine moved --format json")
    assert json.loads(again.out)[0]["fingers"] == 6 and f"keeps --group {GROUP}" in again.err


def test_every_statement_survives_a_move_until_it_is_replaced_or_forgotten(cli, mine):
    before = cli.rows("run --protocol small.toml --data mine=mine --method dog")
    rewrite(mine.glob("*.csv"), lambda xy: (xy[:, ::-1] + 0.5) * 0.0254, header="")
    shutil.copy(mine / "f1_1.png", mine / "f9_1.png")
    cli("data add mine mine --axes row-col --origin 0.5 --unit mm --dpi 1000 --unlabelled --group", GROUP)
    stated = {"axes": "row-col", "origin": 0.5, "unit": "mm", "dpi": 1000, "unlabelled": True, "group": GROUP}
    mine.rename("moved")
    after = cli.rows("run --protocol small.toml --data mine=moved --method dog")
    assert [row["f"] for row in after] == [row["f"] for row in before]
    cli("data add mine moved")
    assert statements(cli) == stated
    cli("data add mine moved --group ^f.")
    assert statements(cli) == stated | {"group": "^f."}
    cli("data add mine moved --forget group")
    assert statements(cli) | {"group": GROUP} == stated and "group" not in statements(cli)
    assert "did you mean 'group'" in cli.refused("data add mine moved --forget groups")


def test_a_kept_statement_that_no_longer_fits_says_how_to_drop_it(cli, mine):
    cli("data add mine mine --group", GROUP)
    for file in mine.iterdir():
        file.rename(file.with_name(f"x{file.name}"))
    assert "--forget group" in cli.refused("data add mine mine")
    cli("data add mine mine --forget all")
    assert statements(cli) == {}


def test_a_damaged_entry_is_mended_by_adding_the_set_again(cli, mine):
    cli("data add mine mine")
    Path("home/data/datasets/mine.json").write_text("{")
    cli("data add mine mine")
    assert cli.rows("data check")[0]["images"] == 12


def test_a_set_in_inches_is_refused_until_its_unit_is_known(cli, mine):
    [pixels] = cli.rows("data add mine mine")
    rewrite(mine.glob("*.csv"), lambda xy: xy / 1200)
    assert "inches" in cli.refused("data add mine mine")
    assert cli.rows("data add mine mine --unit inch --dpi 1200") == [pixels]


@pytest.mark.parametrize("tag", range(2, 9))
def test_labels_that_ignore_one_images_exif_turn_name_the_tag(cli, mine, tag):
    exif = Image.Exif()
    exif[274] = tag
    Image.open(mine / "f4_2.png").copy().save(mine / "f4_2.png", exif=exif)
    message = cli.refused("data add mine mine")
    assert "f4_2.csv" in message and f"EXIF orientation tag ({tag})" in message


def test_a_run_checks_every_turned_image_of_a_folder_that_was_never_added(cli, mine, small):
    for suffix in ("png", "csv"):
        shutil.copy(mine / f"f1_1.{suffix}", mine / f"f7_1.{suffix}")
    exif = Image.Exif()
    exif[274] = 3
    Image.open(mine / "f1_2.png").copy().save(mine / "f1_2.png", exif=exif)
    assert "EXIF orientation tag (3)" in cli.refused(f"{small} --method dpf")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda xy: xy * (1, -1) + (0, 127), "mirrored top to bottom"),
        (lambda xy: xy[(xy < (159, 127)).all(axis=1)] + 1, "one pixel"),
        (lambda xy: read_points("mine/f1_1.csv").xy, "by chance"),
    ],
)
def test_one_wrong_file_among_twelve_is_named(cli, mine, change, cause):
    rewrite([mine / "f4_2.csv"], change)
    message = cli.refused("data add mine mine")
    assert "f4_2.csv" in message and cause in message
