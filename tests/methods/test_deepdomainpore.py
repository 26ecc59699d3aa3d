"""DeepDomainPore's per-domain batch-norm statistics, from training to stored and exported models."""

from pathlib import Path

import numpy as np
import pytest

import porebench
from porebench import Sensor, Training, read_points
from porebench.data.images import write_image
from porebench.imaging.runtime import Session
from porebench.plugins.registry import Registry
from porebench.store.stores import read_runs
from porebench_methods._domains import fit_domain_boundary, is_source_image
from tests.conftest import CROSS_SENSOR_PROTOCOL

RELEASED = Path(__file__).with_name("release-0.2.0")  # written by that release; never regenerate these files
DARK_SENSOR = Sensor(contrast=0.3, gamma=2.5)
SETTINGS = {"steps": 60, "precision": "fp32"}


def create_detector(**settings):
    return Registry().get("deepdomainpore").create("quick", SETTINGS | settings)


@pytest.fixture(scope="module")
def source_samples(finger):
    return [finger(seed) for seed in range(5)]


@pytest.fixture(scope="module")
def target_samples(finger):
    return [DARK_SENSOR.capture(finger(seed), seed) for seed in range(5, 10)]


@pytest.fixture(scope="module")
def trained_detector(source_samples, target_samples):
    detector = create_detector()
    detector.fit(Training(source_samples[1:], unlabelled=[sample.image for sample in target_samples[1:]]))
    return detector


def compute_map(detector, image, statistics):
    return detector.under({"statistics": statistics}).pore_map(image)


def test_each_domain_has_its_own_running_statistics(trained_detector, source_samples, target_samples):
    state = trained_detector.state()
    for buffer, samples in (("source_mean", source_samples), ("running_mean", target_samples)):
        expected_mean = np.mean([4 * (sample.image - 0.5) for sample in samples[1:]])
        assert state[f"net.input_norm.{buffer}"] == pytest.approx(expected_mean, abs=0.15)
    assert state["net.input_norm.source_mean"] - state["net.input_norm.running_mean"] > 0.8


def test_target_images_reach_weights_only_through_reversed_gradient(source_samples, target_samples):
    maps = []
    for unlabelled in (source_samples, target_samples):
        detector = create_detector(steps=30, adaptation=0)
        detector.fit(Training(source_samples, unlabelled=[sample.image for sample in unlabelled]))
        maps.append(compute_map(detector, source_samples[0].image, "source"))
    assert maps[0].any() and np.array_equal(*maps)


def test_image_gets_its_own_domains_statistics_after_reloading(trained_detector, source_samples, target_samples):
    reloaded = create_detector()
    reloaded.load_state(trained_detector.state())
    for domain, sample in (("source", source_samples[0]), ("target", target_samples[0])):
        matches = {
            statistics
            for statistics in ("source", "target", "shared")
            if np.array_equal(reloaded.pore_map(sample.image), compute_map(trained_detector, sample.image, statistics))
        }
        assert matches == {domain}


def test_shared_statistics_are_mean_of_both_domains(trained_detector, source_samples):
    state, expected = trained_detector.state(), create_detector()
    for key in [key for key in state if ".source_" in key]:
        target_key = key.replace(".source_", ".running_")
        state[target_key] = (state[target_key] + state[key]) / 2
    expected.load_state(state)
    image = source_samples[0].image
    assert compute_map(trained_detector, image, "shared") == pytest.approx(
        compute_map(expected, image, "target"), abs=1e-4
    )


@pytest.mark.parametrize("sensor", [DARK_SENSOR, Sensor(scale=0.6), Sensor(noise=0.05), Sensor(blur=1)])
def test_domain_classifier_separates_sensors_with_any_platen_margin(finger, sensor):
    source = [finger(seed, (480, 480)).image for seed in range(4)]
    target = [sensor.capture(finger(seed, (480, 480)), seed).image for seed in range(4, 8)]
    boundary = fit_domain_boundary(source[:2], target[:2])
    for margin in (0, 300):
        padded = [np.pad(image, margin, constant_values=1) for image in source[2:] + target[2:]]
        assert [is_source_image(image, boundary) for image in padded] == [True, True, False, False]


def test_fine_tuned_weights_use_one_set_of_statistics(trained_detector, source_samples):
    detector = create_detector(steps=3)
    detector.load_state(trained_detector.state())
    detector.fit_further(Training(source_samples))
    reloaded, image = create_detector(), source_samples[0].image
    reloaded.load_state(detector.state())
    assert np.array_equal(reloaded.pore_map(image), compute_map(detector, image, "target"))


def test_model_file_selects_domain_and_onnx_export_uses_target(cli, mine, source_samples, target_samples):
    for index, sample in enumerate(target_samples[1:]):
        write_image(Path(f"target/{index}.png"), sample.image)
    cli("fit --method deepdomainpore --data mine --unlabelled target --set steps=20 --set precision=fp32 --out a.model")
    model = porebench.load_model(model="a.model")
    for domain, sample in (("source", source_samples[0]), ("target", target_samples[0])):
        assert np.array_equal(model.detector.pore_map(sample.image), compute_map(model.detector, sample.image, domain))

    cli("export onnx a.model --out a.onnx")
    image = source_samples[0].image
    exported_map = Session(Path("a.onnx").read_bytes(), threads=1)(image[None])[0, 0]
    assert exported_map == pytest.approx(compute_map(model.detector, image, "target"), abs=1e-3)
    assert exported_map != pytest.approx(model.detector.pore_map(image), abs=1e-2)


@pytest.mark.parametrize(
    ("model", "points_file"),
    [("41626b1fa299c9384c3c", "run-points.csv"), (RELEASED / "deepdomainpore.model", "model-points.csv")],
    ids=["run", "model file"],
)
def test_released_weights_give_released_points(cli, finger, model, points_file):
    write_image(Path("image.png"), finger(0).image)
    cli("detect image.png --out found --set precision=fp32 --results", RELEASED, "--model", model)
    actual, expected = read_points("found/image.csv"), read_points(RELEASED / points_file)
    assert len(expected) > 50 and np.array_equal(actual.xy, expected.xy)
    assert actual.scores == pytest.approx(expected.scores, abs=1e-3)


@pytest.mark.parametrize(
    ("budget", "protocol", "expected_width"),
    [("paper", "cross", 120), ("quick", "cross", 160), ("paper", "small", 160)],
)
def test_paper_budget_selects_epoch_on_target_and_marks_row(cli, mine, monkeypatch, budget, protocol, expected_width):
    Path("cross.toml").write_text(CROSS_SENSOR_PROTOCOL)
    cls, validation_widths = Registry().get("deepdomainpore").cls, set()
    learn = cls.learn

    def record_validation(detector, training):
        validation_widths.update(sample.image.shape[1] for sample in training.validation)
        learn(detector, training)

    monkeypatch.setattr(cls, "learn", record_validation)
    options = "--method deepdomainpore --set steps=2 --set width=0.02 --set batch=2 --set precision=fp32"
    output = cli(f"run --protocol {protocol}.toml --data mine=mine --budget {budget} {options}").out
    is_marked = expected_width == 120  # the target sensor has a scale of 0.75
    assert validation_widths == {expected_width}
    assert ("epoch chosen on target labels" in " ".join(output.split())) == is_marked
    assert {row["target_validation"] for row in cli.rows("table")} == {is_marked}
    assert len(read_runs()[0].record.tests) == (2 if protocol == "cross" else 1)
