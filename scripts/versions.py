"""Record the current source of the harness and the built-in methods in the version manifest.

Name each COMPONENT whose output has changed, such as `learning` or `methods/dog.py`: its version is raised, and the
golden outputs that depend on it are recorded again. Any other change of output fails tests/core/test_code_version.py.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import click
import numpy as np

from porebench import Array, Budget, Network, Pores, Sample, Sensor, Training, random_sensor
from porebench.core import code_version
from porebench.data.generator.looks import SCANNERS
from porebench.data.generator.prints import fingerprint
from porebench.plugins.registry import Registry
from porebench.runs.fitting import fit_lineage

GOLDEN_PATH = Path(__file__).resolve().parents[1] / "tests" / "core" / "golden_outputs.json"
DATA_COMPONENTS = ("sensors", "generator")
# At the default learning rate, Muon amplifies the rounding differences between processors to several percent.
SHORT_TRAINING = {"steps": 6, "learning_rate": 1e-5, "precision": "fp32", "batch": 4, "crop": 32}


def list_components() -> list[str]:
    paths = code_version.METHODS_DIRECTORY.iterdir()
    names = [path.name for path in paths if path.suffix in (".py", ".onnx", ".safetensors") and path.stem != "__init__"]
    return [*code_version.HARNESS_COMPONENTS, *(code_version.METHOD_PREFIX + name for name in sorted(names))]


def list_golden_subjects() -> list[str]:
    return [*DATA_COMPONENTS, *Registry().names()]


def get_subject_versions(subject: str) -> dict[str, str]:
    if subject in DATA_COMPONENTS:
        return code_version.get_versions({subject, "imaging", "sensors"})
    return dict(Registry().get(subject).components)


def make_sample() -> Sample:
    """Curved ridges with a bright spot on each pore. It uses no component."""
    rng, (y, x) = np.random.default_rng(0), np.indices((160, 160))
    ridges = np.cos(np.hypot(x + 60, y + 90) * 2 * np.pi / 20)
    pores = rng.permutation(np.argwhere((ridges < -0.98) & (x % 14 == 7))[:, ::-1])[:60].astype(float)
    squared_distances = (x - pores[:, :1, None]) ** 2 + (y - pores[:, 1:, None]) ** 2
    spots = (np.exp(-squared_distances / 6) * rng.uniform(0.4, 1, (len(pores), 1, 1))).max(axis=0)
    image = 0.5 + 0.3 * ridges + 0.55 * spots + rng.normal(0, 0.01, x.shape)
    return Sample(image.clip(0, 1).astype(np.float32), pores)


def summarise_points(pores: Pores) -> list[float]:
    """Moments weighted by the squared score, which a weak candidate that depends on rounding barely changes."""
    weights = np.ones(len(pores)) if pores.scores is None else np.square(pores.scores)
    return [weights.sum(), *(weights @ pores.xy)]


def summarise_image(image: Array) -> list[float]:
    return [image.mean(), image.std(), np.abs(np.diff(image)).mean()]


def compute_golden_output(subject: str) -> list[float]:
    """A few values that summarise a method's or a data component's output on fixed inputs."""
    sample = make_sample()
    if subject in DATA_COMPONENTS:
        sensors = [Sensor(scale=0.7, blur=1, gamma=2, noise=0.02), random_sensor(np.random.default_rng(0))]
        captures = (sensor.capture(sample, 0) for sensor in sensors)
        prints = (fingerprint(0, (96, 128), style) for style in SCANNERS.values())
        samples: list[Any] = list(captures if subject == "sensors" else prints)
        return [
            value for each in samples for value in summarise_image(each.image) + summarise_points(Pores(each.pores))
        ]

    method, training = Registry().get(subject), Training([sample], unlabelled=[sample.image / 2], target=[sample])
    settings = [{k: v for k, v in SHORT_TRAINING.items() if k in stage.cls.parameters()} for stage in method.lineage()]
    detector = fit_lineage(method, settings, lambda _, stage: stage.fit(training), budget="quick", seed=0, device="cpu")
    if not isinstance(detector, Network):
        return summarise_points(detector.detect(sample.image))
    # The peaks of a barely trained network's map depend on rounding, so its read-out gets a fixed map.
    state_magnitude = sum(
        np.abs(array).mean() for name, array in detector.state().items() if name.startswith("net.") and array.ndim
    )
    pore_map, fixed_map = detector.pore_map(sample.image), np.random.default_rng(0).random((64, 64), np.float32) ** 20
    recipes = [detector.recipe(budget) for budget in get_args(Budget)]
    recipe_values = [
        value for each in recipes for value in (each.learning_rate, each.batch, each.crop, each.steps or 0)
    ]
    return [
        *recipe_values,
        state_magnitude,
        *summarise_image(pore_map),
        *summarise_points(detector.read_out(fixed_map)),
    ]


def write_json_lines(path: Path, entries: dict[str, Any]) -> None:
    """Write a JSON object with one line for each entry, so that a diff shows which have changed."""
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


@click.command(help=__doc__)
@click.argument("components", nargs=-1, metavar="[COMPONENT]...", type=click.Choice(list_components()))
def main(components: Sequence[str]) -> None:
    manifest = code_version.load_manifest()  # the cached object, so that the versions below are the new ones
    for component in list_components():
        entry = manifest.setdefault(component, {"version": 1, "source": ""})
        entry["version"] += component in components
        entry["source"] = code_version.digest_component(component)
    write_json_lines(code_version.MANIFEST_PATH, manifest)

    recorded, golden = json.loads(GOLDEN_PATH.read_text("utf-8")), {}
    for subject in list_golden_subjects():
        versions, golden[subject] = get_subject_versions(subject), recorded.get(subject, {})
        if golden[subject].get("versions") != versions:
            output = [float(f"{value:.6g}") for value in compute_golden_output(subject)]
            golden[subject] = {"versions": versions, "output": output}
            click.echo(f"Recorded the golden output of {subject}")
    write_json_lines(GOLDEN_PATH, golden)


if __name__ == "__main__":
    main()
