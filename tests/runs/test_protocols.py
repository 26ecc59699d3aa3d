import shutil
from pathlib import Path

import pytest
from PIL import Image

from porebench.runs.splits import ResolvedProtocol


def names(items):
    return [item.name for item in items]


@pytest.mark.parametrize(
    ("protocol", "counts"),
    [
        ("I", [0, 0, 24]),
        ("ii", [0, 0, 30]),
        ("3", [18, 2, 10]),
        ("IV", [18, 6, 6]),
        ("V", [22, 2, 6]),
        ("VI", [15, 5, 10]),
        ("VII", [66, 4, 30]),
        ("8", [85, 5, 30, 30]),
        ("viii-baseline", [90, 5, 30, 25]),
        ("IITI-source", [85, 5, 30, 10]),
    ],
)
def test_each_runs_on_the_marked_stand_in_with_the_published_counts(cli, protocol, counts):
    [split] = ResolvedProtocol(protocol).splits
    assert [len(split.train), len(split.validation), *(len(items) for _, items in split.tests.values())] == counts
    outcome = cli(f"run --protocol {protocol} --method chance")
    assert outcome.err.startswith("Using synthetic") and "porebench data add polyu PATH" in outcome.err
    assert "(synthetic polyu)" in outcome.out and "; synthetic" in outcome.out


def test_vi_is_in_lexicographic_order():
    [split] = ResolvedProtocol("VI").splits
    assert names(split.train)[:3] == ["1", "10", "11"]
    assert names(split.tests["DBI"][1]) == ["28", "29", "3", "30", "4", "5", "6", "7", "8", "9"]


def test_iiti_has_four_test_sets_and_the_other_fingers_as_its_pool():
    setting = ResolvedProtocol("IITI")
    split = setting.with_unlabelled(setting.splits[0], "paper")
    assert {name: len(items) for name, (_, items) in split.tests.items()} == {
        "IITI-15": 15,
        "IITI-20": 20,
        "DBI": 30,
        "DBI-10": 10,
    }
    assert (len(split.target), len(split.unlabelled), len({i.finger for i in split.unlabelled})) == (5, 6240, 780)


def test_l3sf_folds(l3sf):
    for k, split in enumerate(ResolvedProtocol("L3-SF", {"l3sf": l3sf}).splits, 1):
        parts = [{item.subset for item in items} for items in split.roles().values()]
        assert parts[1:] == [{f"R{k - 1 or 5}"}, {f"R{k}"}] and len(parts[0]) == 3


def test_cv5_needs_no_file_and_keeps_a_fingers_images_together(cli, mine):
    assert cli.rows("run --protocol cv5 --data mine=mine --method dpf")[0]["folds"] == 5
    cli("data add mine mine --group", r"^f(\d+)")
    splits = ResolvedProtocol("cv5").splits
    tested = sorted(name for split in splits for name in names(split.tests["test"][1]))
    assert tested == sorted(path.stem for path in mine.glob("*.png"))
    for split in splits:
        fingers = [{name.split("_")[0] for name in names(items)} for items in split.roles().values()]
        assert sum(map(len, fingers)) == len(set.union(*fingers)) == 6


def edit(old, new):
    Path("small.toml").write_text(Path("small.toml").read_text().replace(old, new))


def test_overlap_by_name_is_refused(cli, small):
    edit("last = 4", "last = 5")
    assert "validation and test held-out overlap" in cli.refused(f"{small} --method dpf")


def test_overlap_by_content_is_refused_across_file_formats(cli, small, mine):
    (mine / "f6_2.png").unlink()
    Image.open(mine / "f1_1.png").convert("RGB").save(mine / "f6_2.bmp")
    shutil.copy(mine / "f1_1.csv", mine / "f6_2.csv")
    assert "mine/f1_1 and mine/f6_2 are the same image" in cli.refused(f"{small} --method dpf")


def test_overlap_by_finger_is_refused(cli, small):
    cli("data add mine mine --group", r"_(\d)")
    assert "the same finger" in cli.refused(f"{small} --method dpf")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("first = 6", "frist = 6", "train: unknown key 'frist'; did you mean 'first'?"),
        ("[validation]", "[validaton]", "did you mean 'validation'?"),
        ("last = 4", 'last = "four"', "test.held-out.last"),
        ("last = 4", "last = ", "line 15"),
        ("last = 4", "last = 40", "needs 40 annotated images"),
        ('name = "small"', 'criteria = ["euclid:3"]', "did you mean 'euclidean'?"),
        ("last = 4", 'last = 4\nsensor = "x"', "unknown sensor"),
    ],
)
def test_a_fault_in_a_protocol_is_one_line(cli, small, old, new, message):
    edit(old, new)
    assert message in cli.refused(f"{small} --method dpf")


def test_both_standard_criteria_are_always_scored(cli, small):
    edit('name = "small"', 'criteria = ["manhattan:3"]')
    criteria = [row["criterion"] for row in cli.rows(f"{small} --method dpf")]
    assert criteria == ["manhattan:3", "bidirectional", "one-to-one:4"]


def test_many_criteria_on_many_test_sets_still_get_their_summary(cli, mine):
    criteria = [f"euclidean:{radius}" for radius in range(1, 61)]
    sets = "".join(f'[test.{name}]\ndata = "mine"\nlast = 1\n' for name in "ab")
    Path("many.toml").write_text(f"criteria = {criteria}\n{sets}")
    assert len(cli.rows("run --protocol many.toml --data mine=mine --method chance")) == 2 * 62
    assert Path("results/runs/summaries/many-roc.png").exists()


def test_without_training_learned_methods_are_skipped_and_defaults_are_used(cli):
    outcome = cli("run --protocol I --method baseline,log")
    assert "baseline is skipped: it learns" in outcome.err
    row = cli.rows("table")[1]
    assert (row["threshold"], row["threshold_rule"]) == (0.85, "method default") and row["f"] > 70
