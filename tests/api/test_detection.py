import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import porebench
from porebench import read_image, read_points
from porebench.core.pores import inside
from porebench.core.tensorfile import save_arrays
from porebench.data.generator.looks import SCANNERS
from porebench.data.generator.prints import fingerprint
from porebench.data.images import to_bytes, write_image
from porebench.data.sensors import Sensor
from porebench.imaging import blocks, tiles
from porebench.imaging import finger as fingers
from porebench.imaging.finger import ridge_period
from porebench.imaging.measurement import measure_pores
from porebench.imaging.ridges import lookup, scaled
from porebench.scoring.criteria import Criterion
from porebench.scoring.curves import Truth, rates, sweep
from porebench.store.stores import Store, read_runs
from porebench_methods.fastpore_shipped import WEIGHTS

CASES = Path(__file__).parents[1] / "data" / "cases"


def f_of(found, pores, radius=4):
    return rates(sweep(found, Truth(pores), Criterion("one-to-one", radius)).at(None))[2]


def test_with_no_options_the_shipped_weights_find_the_pores(cli, mine, finger):
    (mine / "deep").mkdir()
    (mine / "f2_1.png").rename(mine / "deep" / "v1.2.png")
    cli("detect mine --out out --overlay")
    assert Path("out/deep/v1.2.csv").read_text().startswith("x,y,score\n")
    assert Image.open("out/deep/v1.2.overlay.png").size in ((480, 384), (640, 512))
    written = read_points("out/f1_1.csv")
    assert f_of(written, finger(0).pores) > 90
    for given in (mine / "f1_1.png", finger(0).image, np.asarray(Image.open(mine / "f1_1.png").convert("RGB"))):
        assert porebench.detect(given).xy == pytest.approx(written.xy, abs=1e-3)
    assert WEIGHTS.stat().st_size < 4e6


def test_invert_and_threshold(cli, finger):
    write_image(Path("white.png"), 1 - finger().image)
    cli("detect white.png --out out --invert --threshold 0.8")
    found, usual = read_points("out/white.csv"), porebench.detect(finger().image)
    assert 0 < len(found) < len(usual)
    assert f_of(found, usual.above(0.8).xy, 0.1) > 97


@pytest.mark.parametrize("sensor", [{"scale": 0.7}, {"scale": 2.5, "rotation": 40}, {"margin": 90, "contrast": 0.4}])
def test_other_sensors(finger, sensor):
    sample = Sensor(**sensor).capture(finger(1, (256, 256)), 0)
    assert f_of(porebench.detect(sample.image), sample.pores, 4 * sensor.get("scale", 1)) > 90


@pytest.mark.parametrize("scale", [1, 0.55, 2.2])
def test_a_large_image_in_blocks_gives_the_points_of_the_whole_image(finger, monkeypatch, scale):
    image, model = scaled(finger(2, (500, 620)).image, scale), porebench.load_model(settings={"precision": "fp32"})
    whole = porebench.detect(image, model)
    monkeypatch.setattr(blocks, "BLOCK", 320)
    assert len(whole) > 500 and f_of(porebench.detect(image, model), whole.xy, 0.2) > 99.5


@pytest.mark.parametrize(("method", "settings"), [("dog", {}), ("dpf", {}), ("dpf", {"width": "valley"})])
def test_a_filter_in_bands_gives_the_points_of_the_whole_image(finger, monkeypatch, method, settings):
    image = np.pad(finger(2, (500, 620)).image, 8, constant_values=1)
    detector = porebench.load_model(method, settings=settings).detector
    whole = detector.detect(image)
    monkeypatch.setattr(tiles, "_BAND_PIXELS", 1)
    assert len(whole) > 300 and sorted(detector.detect(image).xy.tolist()) == sorted(whole.xy.tolist())


def test_the_finger_is_found_once(finger, monkeypatch):
    calls, outputs = [], fingers._outputs
    monkeypatch.setattr(fingers, "_outputs", lambda image: calls.append(image) or outputs(image))
    porebench.detect(finger().image)
    assert len(calls) == 1


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (40, 40), (300, 200)])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_blank_image_has_no_pores(shape, noise, capsys):
    assert len(porebench.detect(np.random.default_rng(0).normal(0.8, noise, shape))) == 0
    assert "no ridges were found" in capsys.readouterr().err


def test_a_coarse_image_gets_a_message(cli, finger):
    image = finger(1, (256, 256)).image
    for period in (6, 9.5):
        write_image(Path(f"{period}.png"), scaled(image, period / ridge_period(image)).clip(0, 1))
    assert "too coarse" in cli.refused("detect 6.png --out out")
    assert "500 dpi" in cli("detect 9.5.png --out out").err


def test_a_stated_resolution_overrules_the_ridges_and_a_tag_does_not(cli, finger):
    image = finger(1, (256, 256)).image
    write_image(Path("child.png"), scaled(image, 10.5 / ridge_period(image)).clip(0, 1))
    assert "too coarse" in cli("detect child.png --out guessed").err
    assert "too coarse" not in cli("detect child.png --dpi 1000 --out stated").err
    assert Path("stated/child.csv").read_text() != Path("guessed/child.csv").read_text()  # it is not resampled
    Image.fromarray(to_bytes(image)).save("tagged.png", dpi=(72, 72))
    assert "too coarse" not in cli("detect tagged.png --out out").err
    assert "too coarse" in cli("detect tagged.png --dpi 500 --out out").err
    assert "--dpi must be" in cli.refused("detect tagged.png --dpi 0 --out out")


def test_wide_ridges_are_not_taken_for_their_harmonic(capsys):
    image = CASES / "images" / "wide-ridges.png"
    assert ridge_period(read_image(image)) == pytest.approx(15.5, rel=0.1)
    assert f_of(porebench.detect(image), read_points(CASES / "points" / "wide-ridges.csv").xy) > 98
    assert capsys.readouterr().err == ""


def test_white_ridges_give_the_same_pores_unless_the_user_says_otherwise(cli):
    clean, white = (CASES / "images" / name for name in ("clean.png", "white-ridges.png"))
    usual = porebench.detect(clean)
    assert f_of(usual, read_points(CASES / "points" / "clean.csv").xy) > 92
    assert "look white" in cli("detect --out out", white).err
    assert f_of(read_points("out/white-ridges.csv"), usual.xy, 0.1) > 99.5
    assert "look white" not in cli("detect --out out --no-invert", white).err
    assert f_of(read_points("out/white-ridges.csv"), usual.xy) < 50


@pytest.mark.parametrize(("method", "most"), [(None, 10), ("dog", 60), ("dpf", 60)])
def test_bare_paper_has_no_pores(method, most):
    found = porebench.detect(CASES / "images" / "print-on-grainy-paper.png", porebench.load_model(method))
    on_print = inside(found.xy - 150, (240, 320))
    assert on_print.sum() > 100 and (~on_print).sum() <= most


def test_an_overlay_leaves_the_pores_visible(cli, mine, finger):
    cli("detect mine/f1_1.png --out out --overlay")
    picture = np.asarray(Image.open("out/f1_1.overlay.png")).astype(int)
    coloured = picture[..., 0] - picture[..., 2] > 40
    assert 0.02 < coloured.mean() < 0.2
    assert lookup(coloured, read_points("out/f1_1.csv").xy, finger().image.shape).mean() < 0.03


def test_a_bad_image_in_a_folder_is_reported_and_the_rest_are_done(cli, mine):
    (mine / "f3_1.png").write_bytes(b"not an image")
    assert "f3_1.png is damaged" in cli("detect mine --method dpf --out out", status=1).err
    assert len(list(Path("out").glob("*.csv"))) == 11


def test_outputs_never_collide_or_replace_annotations(cli, mine):
    assert "was not written by `detect`" in cli.refused("detect mine --method dpf --out mine")
    shutil.copy(mine / "f1_1.png", mine / "F1_1.bmp")
    assert "would both be written to" in cli.refused("detect mine --method dpf --out out")
    assert not Path("out").exists()


@pytest.mark.parametrize("edited", ["f1_1.csv", "f1_1.overlay.png"])
def test_only_unchanged_outputs_are_replaced(cli, mine, edited):
    cli("detect mine/f1_1.png --method dpf --out out --overlay")
    first = Path("out/f1_1.csv").read_text()
    Path("out").rename("moved")
    cli("detect mine/f1_1.png --method dog --out moved --overlay")
    assert Path("moved/f1_1.csv").read_text() != first
    corrected = Path("moved", edited).read_bytes() + b"7,7,1\n"
    Path("moved", edited).write_bytes(corrected)
    assert "has been changed since" in cli.refused("detect mine --method dpf --out moved --overlay")
    assert Path("moved", edited).read_bytes() == corrected and len(list(Path("moved").glob("*.csv"))) == 1


def test_an_earlier_result_never_passes_for_a_new_one(cli, mine):
    cli("detect mine --method dpf --out out --overlay")
    (mine / "f3_1.png").write_bytes(b"not an image")
    cli("detect mine --method dog --out out", status=1)
    assert len(list(Path("out").glob("*.csv"))) == 11 and not Path("out/f3_1.csv").exists()
    assert not list(Path("out").glob("*.png"))


def test_weights_of_the_first_release_keep_their_polarity_and_scale(cli, small, finger):
    """It never inverted a data set, and measured half the period of real ridges."""
    cli(f"{small} --method fastpore --set steps=2")
    [run] = read_runs()
    store = Store(run.path.parent.parent)
    save_arrays(store.weights(run.record.weights), run.load_states()[0] | {"period": np.array(10.0)}, {"seconds": "1"})
    store.write(run.record.model_copy(update={"recipe": 1}), run.members())
    model, seen = porebench.load_model(model=run.path), []
    view = model.detector.view
    model.detector.view = lambda image, scale: seen.append((image, scale)) or view(image, scale)
    porebench.detect(white := 1 - finger().image, model)
    assert np.array_equal(seen[0][0], white) and seen[0][1] == 1


def test_a_stored_run_detects_as_it_was_scored(cli, small):
    scored = cli.rows(f"{small} --method dahia --set steps=60")[1]
    [run] = cli.rows("list runs")
    Path("truth").mkdir()
    for name in ("f5_1", "f5_2", "f6_1", "f6_2"):
        cli(f"detect mine/{name}.png --model {run['name'][:8]} --out out")
        shutil.copy(f"mine/{name}.csv", "truth")
    assert cli.rows("score out truth")[1]["f"] == pytest.approx(scored["f"])
    assert "must be trained first" in cli.refused("detect mine --method dahia --out x")
    assert "list runs" in cli.refused("detect mine --model nothing --out x")


def test_the_shipped_weights_are_a_row_except_on_images_that_they_saw(cli, l3sf):
    outcome = cli(f"run --protocol L3SF --method fastpore-shipped --dry-run --data l3sf={l3sf}")
    assert "fold 5" in outcome.out and "fold 4" not in outcome.out
    assert outcome.err.count("trained or tuned on it") == 4
    images = l3sf / "Pore ground truth" / "Fingerprint Images" / "R5"
    truth = read_points(l3sf / "Pore ground truth" / "Ground truth" / "R5" / "10_right_loop.tsv")
    assert f_of(porebench.detect(images / "10_right_loop.jpg"), truth.xy) > 93


def test_several_detectors_are_shown_side_by_side(cli, mine, finger):
    out = cli("detect mine/f1_1.png mine/f1_2.png --method fastpore,dog --set precision=auto --overlay --out out").out
    scored = cli.rows("score out/fastpore out/dog")[1]
    counts = [line.split() for line in out.splitlines()[-2:]]
    assert [(row[0], int(row[3])) for row in counts] == [("fastpore", scored["detections"]), ("dog", scored["truth"])]
    assert f"{scored['f']:.2f}" in counts[0] and f"{scored['f']:.2f}" in counts[1]
    cli("detect mine/f1_1.png --overlay --out alone")
    assert Path("alone/f1_1.csv").read_text() == Path("out/fastpore/f1_1.csv").read_text()
    assert Image.open("out/f1_1.overlay.png").width > 2 * Image.open("alone/f1_1.overlay.png").width
    assert "one detector" in cli.refused("detect mine --method dog,log --threshold 1 --out other")
    assert "give each once" in cli.refused("detect mine --method dog,dog --out other")


def test_the_summary_has_each_images_figures_in_millimetres(cli):
    made = fingerprint(3, (200, 300), SCANNERS[1000])
    write_image(Path("scans/=1+1.png"), np.pad(made.image, 100, constant_values=1))
    write_image(Path("scans/blank.png"), np.ones((99, 99)))
    cli("detect scans --measure --dpi 1000 --out out")
    scan, blank = pd.read_csv("out/summary.csv").to_dict("records")
    pores = pd.read_csv("out/=1+1.csv")
    assert list(pores) == ["x", "y", "score", "diameter", "open"] and set(pores["open"]) == {0, 1}
    assert (scan["image"], scan["pores"]) == ("'=1+1.png", len(pores))  # a spreadsheet would run the name
    assert scan["finger_area_mm2"] == pytest.approx(200 * 300 * 0.0254**2, rel=0.15)
    assert scan["density_per_mm2"] == pytest.approx(len(pores) / scan["finger_area_mm2"], rel=1e-3)
    nearest = np.sort(cdist(pores[["x", "y"]], pores[["x", "y"]]), axis=1)[:, 1]
    assert scan["spacing_mm"] == pytest.approx(np.median(nearest) * 0.0254, rel=1e-3)
    assert scan["diameter_mm"] == pytest.approx(pores["diameter"].median() * 0.0254, rel=0.01)
    distances = cdist(pores[["x", "y"]], made.pores + 100)
    errors = np.abs(pores["diameter"] / made.diameters[distances.argmin(axis=1)] - 1)
    assert np.median(errors[distances.min(axis=1) < 2]) < 0.15
    assert (blank["pores"], blank["finger_area_mm2"]) == (0, 0) and np.isnan(blank["density_per_mm2"])
    cli("detect scans --measure --out out")
    assert pd.read_csv("out/summary.csv")["diameter_px"][0] == pytest.approx(pores["diameter"].median(), abs=0.01)
    cli("detect scans --method dog --out out")
    assert not Path("out/summary.csv").exists()


def test_diameters_and_openings_on_unseen_prints():
    errors, right = [], []
    for made in (fingerprint(500 + seed, (160, 160)) for seed in range(12)):
        measures = measure_pores(made.image, made.pores, ridge_period(made.image))
        errors += list(np.abs(measures.diameters / made.diameters - 1))
        right += list(measures.is_open == made.is_open)
    assert np.median(errors) < 0.15 and np.mean(right) > 0.85


def test_a_summary_replaces_neither_a_users_file_nor_an_images_points(cli, mine):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("my notes")
    assert "would be replaced" in cli.refused("detect mine --method dog --measure --out out")
    shutil.copy(mine / "f1_1.png", "Summary.png")
    assert "rename it" in cli.refused("detect Summary.png --method dog --measure --out other")
