"""The two pages that a user follows word for word."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.spatial import KDTree

import porebench
from porebench import Pores, read_points
from porebench.data.images import write_image
from porebench.data.points import write_points
from porebench.imaging.finger import ridge_period
from porebench.imaging.ridges import scaled

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def program():
    Path("onnx_pores.py").write_text(blocks("onnx.md", "python")[0])
    return "onnx_pores.py"


def assert_same_points(found, expected):
    assert len(expected) > 30 and abs(len(found) - len(expected)) <= len(expected) / 100
    assert np.mean(KDTree(found[:, :2]).query(expected.xy)[0] < 0.05) >= 0.99


def test_the_guide(cli, finger):
    for number in range(4):
        write_image(Path(f"scans/{number}.png"), finger(number).image)
    for line in "".join(blocks("your-scanner.md", "sh")).splitlines():
        if not line.startswith("porebench"):
            subprocess.run(["bash", "-ec", line], check=True)
            continue
        if is_fit := line.startswith("porebench fit"):
            for file in Path("corrected").glob("*.csv"):  # the user's corrections
                write_points(file, Pores(finger(int(file.stem)).pores), "napari")
        cli("", *shlex.split(line)[1:], *(["--set", "steps=4"] if is_fit else []))
    assert len(pd.read_csv("found/summary.csv")) == 4 and Path("compared/3.overlay.png").exists()
    assert np.mean(KDTree(read_points("found/3.csv").xy).query(finger(3).pores)[0] < 4) > 0.8
    assert Path("scanner.onnx").exists() and cli.rows("data check mine")[0]["unlabelled"] == 4


def test_the_manuals_program_finds_the_shipped_models_points(cli, program, finger):
    assert set(re.findall(r"^(?:import|from) (\w+)", Path(program).read_text(), re.M)) == {
        *("sys", "cv2", "numpy", "onnxruntime")
    }
    write_image(Path("odd.png"), finger(1, (256, 256)).image[:251, :237])
    cli("export onnx --out pores.onnx")
    with Path("found.csv").open("w") as file:
        subprocess.run([sys.executable, program, "pores.onnx", "odd.png"], stdout=file, check=True)
    model = porebench.load_model(settings={"precision": "fp32"})
    assert_same_points(read_points("found.csv").xy, porebench.detect("odd.png", model))

    session, large = onnxruntime.InferenceSession("pores.onnx"), scaled(finger(1).image, 2.5).clip(0, 1)
    found = runpy.run_path(program)["find_pores"](session, large, ridge_period(large))
    assert_same_points(found, porebench.detect(large, model))
    pixels = np.random.default_rng(0).normal(size=(1, 1, 40, 56)).astype(np.float32)
    network = cv2.dnn.readNetFromONNX("pores.onnx")
    network.setInput(pixels)
    assert network.forward() == pytest.approx(session.run(None, {"pixels": pixels})[0], abs=1e-4)


@pytest.mark.parametrize(
    "method", ["fastpore --set crop=64", "dahia", "baseline --set readout=components", "deeprespore"]
)
def test_the_manuals_program_finds_a_runs_points(cli, small, program, finger, method):
    cli(f"{small} --set steps=50 --method {method}")
    [run] = cli.rows("list runs")
    cli(f"export onnx {run['name']} --out run.onnx" + " --set level=0.2" * ("components" in method))
    settings = {"precision": "fp32"} | ({"level": 0.2} if "components" in method else {})
    image = finger(1, (256, 256)).image[:251, :237]
    found = runpy.run_path(program)["find_pores"](onnxruntime.InferenceSession("run.onnx"), image, ridge_period(image))
    assert_same_points(found, porebench.detect(image, porebench.load_model(model=run["name"], settings=settings)))


def test_what_has_no_onnx_form_is_refused_and_no_other_file_is_replaced(cli, mine):
    cli("new-method squared --network")
    with Path("squared.py").open("a") as plugin:
        plugin.write("\n    def view(self, image, scale=1):\n        return super().view(image**2)\n")
    causes = {"dog": "no network", "ali --set steps=1": "own detect_under", "squared --set steps=1": "its input"}
    for method, cause in causes.items():
        cli(f"fit --data mine --out m.model --plugin squared.py --method {method}")
        assert cause in cli.refused("export onnx m.model --out m.onnx --plugin squared.py")
    assert "must end in .onnx" in cli.refused("export onnx --out m.model")
    Path("theirs.onnx").write_text("another program's")
    assert "not an ONNX file that porebench wrote" in cli.refused("export onnx --out theirs.onnx")
    assert not Path("m.onnx").exists()
