import shutil
from pathlib import Path

import numpy as np
import pytest

from porebench import plot_roc, read_image, read_points

SMALL = "--protocol small.toml --data mine=mine"


def figures(rows):
    return [(row["tdr"], row["fdr"]) for row in rows]


def test_images_go_out_without_test_labels_and_detections_come_back_as_a_row(cli, mine):
    cli(f"export images {SMALL} --out given")
    assert Path("given/lists/test-held-out.txt").read_text().split() == [
        f"mine/f{n}" for n in ("5_1", "5_2", "6_1", "6_2")
    ]
    assert np.array_equal(read_image("given/images/mine/f6_2.png"), read_image(mine / "f6_2.png"))
    assert len(list(Path("given/annotations/mine").iterdir())) == 8
    cli("detect given/images --method dpf --out theirs")
    imported = cli.rows(f"import matlab theirs {SMALL}")
    assert figures(imported) == figures(cli.rows(f"run {SMALL} --method dpf"))
    assert {(row["method"], row["budget"]) for row in cli.rows("table")} == {("matlab", "external"), ("dpf", "quick")}
    Path("theirs/mine/f6_2.csv").unlink()
    assert "no point file for mine/f6_2" in cli.refused(f"import matlab theirs {SMALL}")


def test_scored_detections_get_their_threshold_on_validation(cli, mine):
    own = cli.rows(f"run {SMALL} --method dog")
    run = cli.rows("list runs")[0]["name"]
    cli(f"export detections {run} --candidates --out all")
    assert figures(cli.rows(f"import again all {SMALL}")) == figures(own)
    Path("all/mine/f4_1.csv").unlink()
    assert "--threshold" in cli.refused(f"import again all {SMALL}")
    fixed = cli.rows(f"import again all {SMALL} --threshold {own[1]['threshold']}")
    assert figures(fixed)[1] == figures(own)[1]


def test_scores_make_a_curve_where_the_protocol_picks_no_threshold(cli, mine):
    cli(f"run {SMALL} --method dog")
    cli(f"export detections {cli.rows('list runs')[0]['name']} --candidates --out all")
    Path("bare.toml").write_text('[test.held-out]\ndata = "mine"\nlast = 4\n')
    cli("import again all --protocol bare.toml --data mine=mine")
    own, imported = (plot_roc(methods=name).axes[1].lines[0].get_xydata() for name in ("dog", "again"))
    assert len(own) > 20 and imported.tolist() == own.tolist()


@pytest.mark.parametrize("threshold", ["nan", "inf"])
@pytest.mark.parametrize("command", [f"import again mine {SMALL}", "score mine mine", "detect mine --out out"])
def test_a_threshold_must_be_finite(cli, mine, command, threshold):
    assert "finite number" in cli.refused(f"{command} --threshold {threshold}")


def test_polyus_format_goes_out_and_in(cli, mine):
    own = cli.rows(f"run {SMALL} --method dog")
    run = cli.rows("list runs")[0]["name"]
    cli(f"export detections {run} --out csv")
    cli(f"export detections {run} --out polyu --format polyu")
    assert np.loadtxt("polyu/mine/f5_1.txt") == pytest.approx(read_points("csv/mine/f5_1.csv").xy[:, ::-1] + 1)
    assert "--axes" in cli.refused(f"import back polyu {SMALL}")
    assert figures(cli.rows(f"import back polyu {SMALL} --axes row-col --origin 1"))[1] == figures(own)[1]
    assert "already exists" in cli.refused(f"export detections {run} --out csv")


def rewrite(folder, change, header="x,y"):
    for file in Path(folder).glob("*.csv"):
        np.savetxt(file, change(read_points(file).xy), "%.6f", ",", header=header, comments="")


def test_detections_in_millimetres_need_the_resolution(cli, mine):
    cli("detect mine --method dpf --out theirs")
    in_pixels = cli.rows(f"import theirs theirs {SMALL}")
    rewrite("theirs", lambda xy: xy * 0.0254, "x (mm),y (mm)")
    assert "--dpi" in cli.refused(f"import theirs theirs {SMALL}")
    assert figures(cli.rows(f"import theirs theirs {SMALL} --dpi 1000")) == figures(in_pixels)


def test_swapped_detections_are_refused_though_they_lie_within_the_image(cli, mine):
    shutil.copytree(mine, "theirs")
    rewrite("theirs", lambda xy: xy[xy[:, 0] < 127, ::-1])
    assert "axes look swapped" in cli.refused(f"import theirs theirs {SMALL}")
