"""The files of napari, ImageJ, LabelMe and CVAT. Those in cases/editors were written by the programs' own code."""

import json
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

import porebench
from porebench import PorebenchError, read_points
from porebench.data.catalogue import open_one
from porebench.data.imagej import roi_bytes
from porebench.data.images import write_image

CASES = Path(__file__).parent / "cases" / "editors"
POINTS = np.array([[3, 7], [40.25, 30.75], [150, 100]])
# As CVAT's manual lays out "CVAT for images 1.1".
TASK = """<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta><task><id>4</id><name>pores</name><size>2</size><mode>annotation</mode></task></meta>
  <image id="0" name="scans/a.png" width="160" height="128">
    <polygon label="finger" occluded="0" points="0.00,0.00;160.00,0.00;80.00,128.00" z_order="0"></polygon>
    <points label="pore" source="manual" occluded="0" points="3.50,7.50;40.75,31.25" z_order="0">
      <attribute name="sure">true</attribute>
    </points>
    <ellipse label="open pore" occluded="0" cx="150.50" cy="100.50" rx="2.00" ry="3.00" z_order="0"></ellipse>
  </image>
  <image id="1" name="scans/b.png" width="160" height="128"></image>
</annotations>
"""


def labelme(*shapes, **rest):
    listed = [{"label": label, "shape_type": kind, "points": points} for label, kind, points in shapes]
    Path("a.json").write_text(json.dumps({"shapes": listed, "imagePath": "a.png"} | rest))
    return "a.json"


@pytest.mark.parametrize("name", ["napari-0.10.csv", "imagej-1.53.roi", "labelme-6.3.json"])
def test_what_each_program_saves_is_read(name):
    assert read_points(CASES / name).xy == pytest.approx(POINTS, abs=0.01)


def test_imagej_sets_of_whole_points_and_ovals():
    with zipfile.ZipFile("RoiSet.zip", "w") as archive:
        for name in ("imagej-1.53-whole.roi", "imagej-1.53-oval.roi"):
            archive.write(CASES / name, name)
    # The oval covers columns 10 to 14 and rows 20 to 24.
    assert read_points("RoiSet.zip").xy.tolist() == [[3, 7], [40, 31], [150, 100], [12, 22]]


def test_a_written_selection_has_imagejs_layout():
    ours, theirs = roi_bytes(POINTS), (CASES / "imagej-1.53.roi").read_bytes()
    assert ours[:4] == theirs[:4] and ours[6] == theirs[6] and ours[16:18] == theirs[16:18]
    assert struct.unpack_from(">6f", ours, 76) == struct.unpack_from(">6f", theirs, 76)


@pytest.mark.parametrize("count", [0, 70_000])
def test_selections_of_any_length(count):
    xy = np.random.default_rng(0).uniform(0, 9000, (count, 2))
    Path("a.roi").write_bytes(roi_bytes(xy))
    assert np.allclose(read_points("a.roi").xy, xy, rtol=0, atol=0.01)


def test_a_cvat_task_annotates_only_the_images_that_were_marked(finger):
    for name in "ab":
        write_image(Path(f"set/{name}.png"), finger().image)
    Path("set/annotations.xml").write_text(TASK)
    dataset = open_one("set")
    assert [item.name for item in dataset.unlabelled] == ["b"]
    assert dataset.annotated[0].load().pores == pytest.approx(POINTS, abs=0.01)
    with pytest.raises(PorebenchError, match="holds 2 images"):
        read_points("set/annotations.xml")


@pytest.mark.parametrize("others", [0, 1])
def test_a_table_comes_before_the_file_that_it_was_converted_from(finger, capsys, others):
    for name in "ab"[: 1 + others]:
        write_image(Path(f"set/{name}.png"), finger().image)
        shutil.copy(CASES / "labelme-6.3.json", f"set/{name}.json")
    Path("set/a.csv").write_text("x,y\n9,9\n")
    assert [len(item.load().pores) for item in open_one("set").annotated] == [1, 3][: 1 + others]
    assert "a.json skipped" in capsys.readouterr().err


def test_a_circle_marks_its_centre_and_an_outline_is_passed_over():
    file = labelme(("pore", "circle", [[5.5, 6.5], [8, 6.5]]), ("finger", "polygon", [[0, 0], [9, 0], [9, 9]]))
    assert read_points(file).xy.tolist() == [[5, 6]]


@pytest.mark.parametrize(
    ("shapes", "rest", "cause"),
    [
        ([("pore", "point", [[1, 2]]), ("minutia", "point", [[3, 4]])], {}, "'minutia'"),
        ([("pore", "point", [[1, 2]]), ("pore", "rectangle", [[1, 2], [3, 4]])], {}, "a rectangle"),
        ([("pore", "point", [[1, 2]])], {"imageWidth": 640, "imageHeight": 480}, "640 x 480, not 160 x 128"),
        ([("pore", "point", [[1]])], {}, "not LabelMe's JSON"),
    ],
)
def test_doubtful_files_are_refused(shapes, rest, cause):
    with pytest.raises(PorebenchError, match=cause):
        read_points(labelme(*shapes, **rest), shape=(128, 160))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.roi", roi_bytes(POINTS)[:80], "damaged"),
        ("a.xml", TASK[:400].encode(), "damaged"),
        ("a.xml", TASK.replace("<annotations>", "<!DOCTYPE a><annotations>").encode(), "DOCTYPE"),
        ("a.xml", b'<annotations><track id="0" label="pore"/></annotations>', "CVAT for images"),
    ],
)
def test_broken_files_are_refused(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(PorebenchError, match=cause):
        read_points(name)


@pytest.mark.parametrize("format", ["csv", "napari", "imagej", "labelme", "cvat"])
def test_each_format_gives_its_points_back(cli, finger, format):
    images = {"a": finger(0).image, "deep/b & c": finger(1).image}
    for name, image in images.items():
        write_image(Path(f"scans/{name}.png"), image)
    cli(f"detect scans --out scans/found --overlay --measure --format {format}")
    items = open_one("scans").annotated
    assert [item.name for item in items] == list(images)
    for item in items:
        found = porebench.detect(item.image).xy
        apart = np.abs(found[:, None] - item.load().pores).max(axis=2)
        assert apart.shape[0] == apart.shape[1] > 30 and apart.min(axis=1).max() < 0.01


def test_labelme_finds_the_image_and_polyu_has_whole_rows_and_columns(cli, mine):
    cli("detect mine/f1_1.png --out far/away --format labelme")
    assert Path("far/away", json.loads(Path("far/away/f1_1.json").read_text())["imagePath"]).is_file()
    cli("detect mine/f1_1.png --out far/away --format polyu")
    assert np.loadtxt("far/away/f1_1.txt")[:, ::-1] - 1 == pytest.approx(
        porebench.detect("mine/f1_1.png").xy, abs=0.501
    )


def test_a_folder_without_annotations_is_an_unlabelled_pool(cli, mine, finger):
    for number in range(3):
        write_image(Path(f"bare/{number}.png"), 1 - finger(20 + number).image)
    Path("bare/0.json").write_text('{"exposure": 3}')
    shutil.make_archive("bare/old", "zip", mine)
    outcome = cli("data add bare bare --format json")
    assert json.loads(outcome.out)[0] | {"images": 0, "unlabelled": 3} == json.loads(outcome.out)[0]
    assert "read inverted" in outcome.err
    Path("small.toml").write_text(Path("small.toml").read_text() + '[unlabelled]\ndata = "bare"\nannotated = false\n')
    assert cli.rows("run --protocol small.toml --data mine=mine --method deepdomainpore --set steps=2")
    assert "annotated images of bare" in cli("run --protocol cv5 --data bare --method dog", status=2).err
