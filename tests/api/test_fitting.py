import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import porebench
from porebench import Pores, Sensor, load_arrays
from porebench.core.tensorfile import save_arrays
from porebench.data.images import write_image
from porebench.data.points import write_points
from porebench.plugins.model_file import ModelFile
from porebench.scoring.criteria import Criterion
from porebench.scoring.curves import Truth, rates, sweep

BRIEF = "--set steps=2 --set crop=32"
LEARNER = """
tune = {"gain": (1.0, 2.0)}
gain: float = 1.0

def fit(self, training):
    print('epoch 1')
    self.counts = np.array([len(training.train), len(training.validation), len(training.unlabelled), self.gain])
    self.last = training.validation[-1].pores if training.validation else np.zeros((1, 2))

def detect(self, image):
    return Pores(self.last if self.counts[3] == 2 else [[1, 1]])
"""


def annotated(folder, samples):
    for number, sample in enumerate(samples):
        write_image(Path(folder, f"{number}.png"), sample.image)
        write_points(Path(folder, f"{number}.csv"), Pores(sample.pores), "truth")


def f_of(model, sample):
    found = porebench.detect(sample.image, model)
    return rates(sweep(found, Truth(sample.pores), Criterion("one-to-one", 4)).at(None))[2]


@pytest.fixture
def three(finger):
    annotated("three", map(finger, range(3)))


def test_fine_tuning_wins_back_what_a_sensor_costs(cli, finger):
    *few, unseen = (Sensor(blur=3.5).capture(finger(n, (192, 192)), n) for n in range(4))
    annotated("soft", few)
    before, _, after = cli.rows("fit --start shipped --data soft --out soft.model --set steps=80 --set crop=64")
    assert after["kept"] and after["held_out"] and after["images"] == 1 and after["f"] > before["f"] + 5
    model = porebench.load_model("soft.model")
    assert f_of(model, few[2]) == pytest.approx(after["f"])
    assert f_of(model, unseen) > f_of(None, unseen) + 5
    assert "CC BY-NC-SA" in model.licence


def test_the_start_is_kept_if_fine_tuning_harms_it(cli, three, finger):
    rows = cli.rows("fit --start shipped --data three --out m.model --set steps=8 --set crop=32 --set learning_rate=1")
    assert [row["kept"] for row in rows] == [False, True, False]
    cli("detect three/0.png --out shipped --threshold 0.5 --set precision=fp32")
    cli("detect three/0.png --out kept --threshold 0.5 --set precision=fp32 --model m.model")
    kept, shipped = (np.loadtxt(f"{out}/0.csv", delimiter=",", skiprows=1) for out in ("kept", "shipped"))
    assert kept == pytest.approx(shipped, abs=0.002)


def test_one_image_is_enough_and_a_model_can_be_the_next_start(cli, finger):
    annotated("one", [finger()])
    outcome = cli(f"fit --start shipped --method fastpore --data one --out m.model {BRIEF} --format json")
    assert "nothing is held out" in outcome.err
    assert [(row["held_out"], row["kept"]) for row in json.loads(outcome.out)][-1] == (False, True)
    first = load_arrays(Path("m.model"))[0]
    cli(f"fit --start m.model --data one --out m.model {BRIEF}")
    second = load_arrays(Path("m.model"))[0]
    moved = [np.abs(second[name] - first[name]).max() for name in first if name.endswith("bias")]
    assert 0 < max(moved) < 0.02  # trained on, and with no bias reset
    assert f_of(porebench.load_model(model="m.model"), finger(1)) > 85


@pytest.mark.parametrize("method", ["dog", "dpf", "chance", f"dahia {BRIEF}", f"deeprespore-ft {BRIEF}"])
def test_any_method_detects_from_its_file_as_it_was_judged(cli, finger, method):
    annotated("two", [finger(0), finger(1)])
    [row] = cli.rows(f"fit --data two --out models/m.model --method {method}")
    shutil.move("models/m.model", "moved")
    cli("detect two --model moved --out found")
    scored = cli.rows("score found/1.csv two/1.csv" if row["held_out"] else "score found two")[1]
    assert scored["f"] == pytest.approx(row["f"], abs=0.01)


def test_a_plugin_gets_the_unlabelled_images_and_is_fitted_for_each_tuned_value(cli, mine, plugin, finger):
    cli("data add mine mine --group", r"^(f\d+)_")
    for number in range(3):
        write_image(Path(f"bare/{number}.png"), finger(number).image)
    file = plugin("learner", LEARNER)
    cli.rows(f"fit --method learner --plugin {file} --data mine --unlabelled bare --out m.model")
    assert porebench.load_model("m.model", plugins=[file]).detector.counts.tolist() == [8, 4, 3, 2]
    assert "give its file with --plugin" in cli.refused("detect bare --model m.model --out out")


def test_files_that_nobody_has_corrected_are_left_out(cli, finger):
    for number in range(3):
        write_image(Path(f"scans/{number}.png"), finger(number).image)
    cli("detect scans --out scans")
    assert "every point file" in cli("fit --method dog --data scans --out m.model").err
    write_points(Path("scans/1.csv"), Pores(finger(1).pores))
    outcome = cli("fit --method dog --data scans --out m.model --format json")
    assert "0.csv" in outcome.err and json.loads(outcome.out)[0]["images"] == 1


def test_a_model_file_is_a_pretrained_row_except_on_its_own_images(cli, small, mine, three):
    cli("fit --method dog --data three --out dog.model")
    rows = cli.rows(f"{small} --method dog.model,dog")
    assert {(row["method"], row["budget"]) for row in rows} == {("dog.model", "pretrained"), ("dog", "quick")}
    assert min(row["f"] for row in rows) > 60
    assert "0 to run" in cli(f"{small} --method dog.model --plugin dog.model").err
    assert cli.rows(f"{small} --method dog.model,dog --jobs 2 --results apart")[0]["f"] == rows[0]["f"]
    cli("fit --method dog --data mine --out dog.model")
    assert "trained or tuned on it" in cli(f"{small} --method dog.model,dog").err


def test_mistakes_are_refused_before_any_training(cli, three, finger):
    write_image(Path("bare/0.png"), finger().image)
    cli("fit --method dog --data three --out dog.model")
    kept = Path("three/0.csv").read_bytes()
    for words, cause in {
        "--data three --out three/0.csv": "is not a model file",
        "--data three --out three": "is not a model file",
        "--data three --out three/0.csv/m": "can be written to",
        "--data nowhere --out m": "neither a folder nor",
        "--data bare --out m": "no annotated image",
        "--data three --out m --start three/0.png": "not a model file",
        "--data three --out m --start dog.model": "no network",
        "--data three --out m --start shipped --method unet": "not of unet",
        "--data three --out m --unlabelled bare": "does not use --unlabelled",
        "--data three --out m --start shipped --set stpes=3": "did you mean 'steps'",
        "--data three --out m --start shipped --set channels=8": "its size",
    }.items():
        assert cause in cli.refused(f"fit {words}"), words
    assert Path("three/0.csv").read_bytes() == kept and not Path("m").exists()


def test_a_damaged_or_newer_file_is_named(cli, three):
    cli("fit --method chance --data three --out m.model")
    Path("cut.model").write_bytes(Path("m.model").read_bytes()[:-4])
    assert "is damaged" in cli.refused("detect three --out out --model cut.model")
    file = ModelFile.read(Path("m.model"))
    save_arrays(file.path, file.arrays, {"porebench-model": json.dumps({"format": 2})})
    assert "newer porebench" in cli.refused("detect three --out out --model m.model")
    assert "no model file at" in cli.refused("detect three --out out --model gone.model")


def test_an_interrupted_fit_goes_on(cli, three, monkeypatch):
    from porebench.learning import trainer

    command = "fit --method unet --data three --set steps=6 --out"
    cli(command, "whole.model")
    save = trainer._Run.save

    def save_and_stop(run, path):
        save(run, path)
        if run.history.steps == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(trainer._Run, "save", save_and_stop)
    cli(command, "resumed.model", status=130)
    assert "going on from step 3" in cli(command, "resumed.model").err
    whole, resumed = (load_arrays(Path(name))[0] for name in ("whole.model", "resumed.model"))
    assert all(np.array_equal(whole[name], resumed[name]) for name in whole)
