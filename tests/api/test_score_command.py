from pathlib import Path

import pytest

TRUTH = "x,y\n10,10\n30,10\n3,40\n10,10\n"
FOUND = "x,y,score\n11,10,0.9\n60,10,0.4\n3,41,0.2\n"


@pytest.fixture(autouse=True)
def pair(isolated):
    Path("truth.csv").write_text(TRUTH)
    Path("found.csv").write_text(FOUND)


def counts(rows):
    return [(row["criterion"], row["true"], row["detections"], row["truth"]) for row in rows]


def test_no_border_and_no_threshold_unless_asked(cli):
    assert counts(cli.rows("score found.csv truth.csv")) == [("bidirectional", 2, 3, 3), ("one-to-one:4", 2, 3, 3)]
    asked = cli.rows("score found.csv truth.csv --criterion euclidean:1 --threshold 0.4 --border 8 --size 99 99")
    assert counts(asked) == [("euclidean:1", 1, 1, 2)]
    assert asked[0]["f"] == pytest.approx(200 / 3)


def test_folders_pair_by_name_and_an_empty_file_misses_every_pore(cli):
    for name, text in {
        "t/R1/a.tsv": TRUTH,
        "t/R2/a.tsv": "x,y\n60,10\n",
        "d/R1/a.csv": FOUND,
        "d/R2/a.csv": "",
    }.items():
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(text)
    assert counts(cli.rows("score d t"))[1] == ("one-to-one:4", 2, 3, 4)
    Path("d/R2/a.csv").unlink()
    assert "R2/a.tsv" in cli.refused("score d t")


def test_the_truth_can_have_its_own_convention(cli):
    Path("polyu.txt").write_text("11 12\n11 61\n")
    assert "--axes" in cli.refused("score found.csv polyu.txt")
    rows = cli.rows("score found.csv polyu.txt --truth-axes row-col --truth-origin 1 --criterion one-to-one:0")
    assert counts(rows) == [("one-to-one:0", 2, 3, 2)]


@pytest.mark.parametrize(
    ("options", "remedy"), [("--border 8", "--size"), ("--criterion ridge-width:1", "--ridge-width")]
)
def test_what_files_cannot_say_is_asked_for(cli, options, remedy):
    assert remedy in cli.refused(f"score found.csv truth.csv {options}")
