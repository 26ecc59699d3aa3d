from pathlib import Path

import numpy as np
import pytest

import porebench
from porebench import Convention, PorebenchError, read_points

CASES = Path(__file__).parent / "cases" / "points"
CLEAN = np.loadtxt(CASES / "clean.csv", delimiter=",", skiprows=1)
IMAGEJ = " ,Area,Mean,Min,Max,X,Y\n"


def read(text, **stated):
    Path("points.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_points("points.csv", Convention(**stated)).xy.tolist()


def save(name, xy):
    np.savetxt(name, xy, "%.6f", ",", header="x,y", comments="")
    return name


@pytest.mark.parametrize("name", ["napari", "imagej-px", "mm", "trackmate"])
def test_other_programs_files_hold_the_clean_points(name):
    assert read_points(CASES / f"{name}.csv", Convention(dpi=1000)).xy.tolist() == CLEAN.tolist()


def test_imagejs_inches_are_right_to_their_three_decimals(cli):
    assert read_points(CASES / "imagej-inch.csv", Convention(dpi=1000)).xy == pytest.approx(CLEAN, abs=0.5)
    [row] = cli.rows("score --dpi 1000 --criterion one-to-one:0.71", CASES / "imagej-inch.csv", CASES / "clean.csv")
    assert row["f"] == 100


@pytest.mark.parametrize(
    ("name", "unit"), [("mm", "mm"), ("mm-random", "mm"), ("trackmate", "micron"), ("imagej-inch", "inches")]
)
def test_lengths_are_refused_by_name_without_a_resolution(cli, name, unit):
    finding, remedy = cli.refused("score", CASES / f"{name}.csv", CASES / "mm.csv").split(f"{name}.csv")[1].split(";")
    assert unit in finding and "--dpi" in remedy


def test_random_points_in_millimetres_score_as_chance(cli):
    [row] = cli.rows("score --dpi 1000 --criterion one-to-one", CASES / "mm-random.csv", CASES / "mm.csv")
    assert row["f"] < 25


@pytest.mark.parametrize(
    "text",
    [
        "x_mm,y_mm\n2.54,5.08\n",
        "X in mm;Y in mm\n2,54;5,08\n",
        "x (mm) y (mm)\n2.54 5.08\n",
        "x/cm\ty/cm\n0.254\t0.508\n",
        "X (in),Y (in)\n0.1,0.2\n",
        "x,y\nmm,mm\n2.54,5.08\n",
        "x [\N{MICRO SIGN}m],y [\N{GREEK SMALL LETTER MU}m]\n2540,5080\n",
        "x [\N{MICRO SIGN}m],y [\N{MICRO SIGN}m]\n2540,5080\n".encode("cp1252"),
        "x_mm,y_mm,x,y\n1,1,100,200\n",
        "x (in pixels),y (in pixels),score (%)\n100,200,50\n",
        "POSITION_X,POSITION_Y\nX,Y\nX,Y\n(pixel),(pixel)\n100,200\n",
        "label,centroid-0,centroid-1,area\n1,200,100,9\n",
        ",centroid_weighted-0,centroid_weighted-1\n0,200,100\n",
        "index,axis-0,axis-1,axis-2\n0,0,200,100\n",
    ],
)
def test_a_header_gives_the_axes_and_the_unit(text):
    assert read(text, dpi=1000) == [[100, 200]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x (mm),y (cm)\n1,2\n", "one unit"),
        ("x (%),y (%)\n10,20\n", "in percent"),
        ("index,axis-0,axis-1,axis-2\n0,0,200,100\n1,1,200,100\n", "several slices"),
        ("index,shape-type,vertex-index,axis-0,axis-1\n0,ellipse,0,200,100\n", "napari shapes"),
        ("x,y\nleft,top\n1,2\n", "line 2"),
    ],
)
def test_what_a_resolution_cannot_mend_is_refused(text, cause):
    with pytest.raises(PorebenchError, match=cause):
        read(text, dpi=1000)


@pytest.mark.parametrize(("unit", "per_inch"), [("mm", 25.4), ("cm", 2.54), ("inch", 1)])
def test_lengths_without_a_unit_are_refused_until_it_is_stated(cli, unit, per_inch):
    save("clean.csv", CLEAN)
    save("lengths.csv", CLEAN * per_inch / 1000)
    assert "--unit" in cli.refused("score lengths.csv lengths.csv --dpi 1000")
    rows = cli.rows(f"score clean.csv lengths.csv --dpi 1000 --truth-unit {unit} --criterion one-to-one:0.01")
    assert rows[0]["f"] == 100


def test_a_few_points_in_the_corner_of_a_known_image_are_not_pixels(cli):
    save("few.csv", CLEAN[::70] * 0.0254)
    assert "millimetres" in cli.refused("score few.csv few.csv --size 320 240")
    assert cli.rows("score few.csv few.csv --size 320 240 --unit px")[0]["f"] == 100


def test_a_half_pixel_origin_can_be_stated(cli):
    save("clean.csv", CLEAN)
    save("half.csv", CLEAN + 0.5)
    assert cli.rows("score half.csv clean.csv --origin 0.5 --truth-origin 0 --criterion one-to-one:0")[0]["f"] == 100
    assert cli.rows("score clean.csv half.csv --truth-origin 0.5 --criterion one-to-one:0")[0]["f"] == 100


def test_imagejs_centroids_are_moved_and_its_pixel_indices_are_not():
    assert read(IMAGEJ + "1,12,9,9,9,10.75,20.25\n") == [[10.25, 19.75]]
    assert read(IMAGEJ + "1,0,9,9,9,10,20\n") == [[10, 20]]
    assert read(IMAGEJ + "1,0,9,9,9,10.5,20.5\n", origin=0) == [[10.5, 20.5]]


def test_summary_rows_are_not_points():
    assert read("index,axis-0,axis-1\n0,2,1\n1,4,3\nTotal,6,4\n") == [[1, 2], [3, 4]]
    summarized = " ,Label,Area,X,Y\n1,,9,1.5,2.5\n2,,9,3.5,4.5\n3,Mean,9,2.5,3.5\n4,SD,0,1.414,1.414\n"
    assert read(summarized) == [[1, 2], [3, 4]]
    assert read("x,y,kind\n1,2,max\n3,4,max\n") == [[1, 2], [3, 4]]


def test_imagejs_columns_may_come_in_any_order():
    assert read("Y,X,Max,Min,Mean,Area, \n20.5,10.5,9,9,9,0,1\n") == [[10, 20]]


@pytest.mark.parametrize("dpi", ["0", "-500", "nan", "inf"])
def test_a_resolution_is_a_positive_number(cli, dpi):
    assert "--dpi must be" in cli.refused(f"score --dpi {dpi}", CASES / "mm.csv", CASES / "mm.csv")


def test_score_refuses_swapped_axes(cli):
    for sides in (("swapped.csv", "clean.csv"), ("clean.csv", "swapped.csv")):
        message = cli.refused("score --size 320 240", *(CASES / side for side in sides))
        assert "swapped.csv" in message and "outside the 320 x 240 image; the axes look swapped" in message
    for size in ("", "--size 320 320"):
        assert "axes look swapped" in cli.refused(f"score {size}", CASES / "swapped.csv", CASES / "clean.csv")


def test_criteria_take_commas(cli):
    clean, names = CASES / "clean.csv", ["euclidean:2", "bidirectional", "one-to-one:4"]
    rows = cli.rows("score --criterion euclidean:2,bidirectional --criterion one-to-one,euclidean:2", clean, clean)
    assert [row["criterion"] for row in rows] == names
    assert porebench.score(clean, clean, ", ".join(names))["criterion"].tolist() == names
