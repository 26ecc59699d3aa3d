import shutil
import zipfile
from pathlib import Path

import pytest

import porebench
from porebench.store.reference import freeze
from porebench.store.stores import Store, read_runs

STRICT = "--criterion one-to-one:4"


def words(outcome):
    return " ".join(outcome.out.split())


def test_compare_gives_the_tables_difference_with_an_interval_either_way_round(cli, variants):
    f = {row["tag"]: row["f"] for row in cli.rows(f"table --method lucky {STRICT}")}
    [row], [back] = (cli.rows(f"compare {pair} {STRICT}") for pair in ("lucky lucky:keep=0.4", "lucky:keep=0.4 lucky"))
    assert (row["a"], row["b"], row["test_set"]) == ("lucky", "lucky:keep=0.4", "held-out")
    assert 0 < row["low"] < row["difference"] == pytest.approx(f[""] - f["keep=0.4"]) and row["p_value"] < 0.05
    assert (back["low"], back["high"], back["p_value"]) == pytest.approx((-row["high"], -row["low"], row["p_value"]))
    assert f"{row['difference']:+.2f}" in cli("compare lucky lucky:keep=0.4").out


def test_copies_that_differ_in_their_start_get_no_win(cli, run):
    for start in range(1, 5):
        run(settings={"start": start})
    rows = cli.rows(f"table {STRICT}")
    assert max(row["behind_best"] or 0 for row in rows) > 2 and {row["p_value"] for row in rows} == {None}
    assert "--repeats 3 would give one" in words(cli("table"))
    [row] = cli.rows(f"compare lucky:start=1 lucky:start=2 {STRICT}")
    assert (row["low"], row["p_value"], row["untested"]) == (None, None, "too few trainings")
    for start in range(1, 5):
        run(settings={"start": start}, repeats=3)
    assert all(row["best"] or row["p_value"] > 0.05 for row in cli.rows("table"))


def test_the_tables_p_is_corrected_for_its_rows(cli, variants):
    best, *others = cli.rows(f"table {STRICT}")
    least = min(others, key=lambda row: row["p_value"])
    names = (":".join(filter(None, (row["method"], row["tag"]))) for row in (best, least))
    assert least["p_value"] == pytest.approx(3 * cli.rows(f"compare {STRICT}", *names)[0]["p_value"])


def test_compare_takes_the_folds_that_both_have_and_fold_filters(cli, run):
    run("dog", "cv5", fold=[1, 2])
    freeze(read_runs(), Path("reference"))
    shutil.rmtree("results")
    run("dpf", "cv5", fold=[2, 3])
    [row] = cli.rows(f"compare dog dpf --results reference {STRICT}")
    dog, dpf = cli.rows(f"table --fold 2 --results reference {STRICT}")
    assert row["folds"] == "2" and row["difference"] == pytest.approx(dog["f"] - dpf["f"]) and row["p_value"]
    assert row["a_missed_faint"] is not None
    assert "those stored are of 2, 3" in cli.refused("plot roc --fold 5 --out roc.png")
    assert "share no protocol, data and fold" in cli.refused("compare dog dpf --results reference --fold 1 --fold 3")


def test_rows_of_far_apart_costs_or_other_budgets_are_not_paired(cli, variants, rewrite, run):
    def costing(flops):
        def change(record):
            cost = record.training_images and (flops if record.settings else 1e12)
            return {"cost": record.cost.model_copy(update={"train_flops": cost or None})}

        rewrite(change)
        return next(row for row in cli.rows(f"table {STRICT}") if row["tag"])

    assert costing(1.5e12)["p_value"] < 0.05
    far = costing(9e12)
    assert (far["best"], far["behind_best"], far["p_value"], far["untested"]) == (False, None, None, "other cost")
    assert "9.0" in cli("table").out.split() and "TFLOP" in cli("table").out
    assert cli.rows("compare lucky lucky:keep=0.4")[0]["untested"] == "other cost"
    assert cli.rows("compare lucky lucky:keep=0.4 --any-cost")[0]["p_value"] < 0.05
    run("dpf", budget="standard")
    assert cli.rows("compare lucky dpf")[0]["b_budget"] == "quick"
    [row] = cli.rows(f"compare lucky dpf:standard {STRICT}")
    assert row["difference"] and (row["p_value"], row["untested"]) == (None, "other budget")


@pytest.mark.parametrize(("weak_flops", "marked"), [(1e11, {"", "keep=0.4"}), (1e13, {""})], ids=["cheaper", "dearer"])
def test_a_leader_that_a_cheaper_one_beats_is_not_marked_best(cli, run, rewrite, weak_flops, marked):
    for keep in (0.9, 0.6, 0.4, 0.2):
        run(settings={"keep": keep})

    def costed(record):
        flops = weak_flops if record.settings.get("keep") in (0.4, 0.2) else 1e12
        return {"cost": record.cost.model_copy(update={"train_flops": flops})}

    rewrite(costed)
    assert {row["tag"] for row in cli.rows(f"table {STRICT}") if row["best"]} == marked
    assert ("their own best" in words(cli("table"))) == (len(marked) > 1)


def test_names_that_mean_no_row_or_several_are_refused(cli, variants, run):
    assert "did you mean 'lucky:keep=0.4'" in cli.refused("compare lucky lucky:keep=0.5")
    assert "the same row" in cli.refused("compare dpf dpf")
    run(settings={"keep": 0.6})
    for stored in read_runs():
        if stored.record.method == "lucky" and not stored.record.settings:
            stored.path.unlink()
    assert "write one of lucky:keep=0.4, lucky:keep=0.6" in cli.refused("compare dpf lucky")


def test_kinds_of_error_add_up_to_the_tables_counts(cli, variants):
    for row, errors in zip(cli.rows(f"table {STRICT}"), cli.rows("table --errors"), strict=True):
        missed, false = (sum(v for k, v in errors.items() if k.startswith(side)) for side in ("missed_", "false_"))
        assert (missed, false) == (row["truth"] - row["true"], row["detections"] - row["true"])
        assert 100 * (1 - missed / row["truth"]) == pytest.approx(row["tdr"])
    assert all(kind in cli("compare lucky dpf").out for kind in ("missed: faint", "false: a twin", "localisation"))


def test_what_a_reference_row_cannot_give_is_a_marked_hole(cli, variants, run):
    freeze(read_runs(), Path("reference"))
    shutil.rmtree("results")
    for old in read_runs("reference"):  # as release 0.1.0 froze them
        members = {name: zipfile.ZipFile(old.path).read(name) for name in old.members() if name.startswith("curves")}
        Store(Path("reference")).write(old.record, members)
    run("dog")
    given = "--results reference --criterion euclidean:2"
    rows = {row["method"]: (row["f"] is None, row["unavailable"]) for row in cli.rows(f"table {given}")}
    assert rows == {"dog": (False, False), "lucky": (True, True), "dpf": (True, True)}
    assert "cannot give euclidean:2" in words(cli(f"table {given}"))
    assert cli.rows(f"compare dog dpf {given}")[0]["untested"] == "criterion unavailable"
    assert "frozen without its kinds of error" in words(cli("table --errors --results reference"))
    stores = ["reference", "results/runs"]
    for figure in (porebench.plot_roc(results=stores, criteria="euclidean:2"), porebench.plot_radius(results=stores)):
        assert "dpf" in figure.axes[0].texts[0].get_text()
        assert [text.get_text() for text in figure.legends[0].texts] == ["dog"]
