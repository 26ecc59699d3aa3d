import inspect
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import porebench
from porebench.plugins.detector import REGISTERED

CORNER = "def detect(self, image):\n    return Pores([[9, 9]])"
BLOBS = """
def detect(self, image):
    blobs = ndimage.gaussian_filter(image, 1.5) - ndimage.gaussian_filter(image, 2)
    found = peaks.local_maxima(blobs, 5, 0.005)
"""
IMPORTS = "import os\nfrom scipy import ndimage\nfrom porebench import peaks"


@pytest.mark.parametrize("kind", ["", "--network"])
def test_a_new_method_works_as_written(cli, small, kind):
    assert cli(f"new-method my-idea {kind}").out == "my_idea.py\n"
    assert {row["passed"] for row in cli.rows("check-method my-idea --plugin my_idea.py")} == {True}
    brief = ["--set", "steps=60", "--set", "precision=fp32"] if kind else []
    assert cli.rows(f"{small} --method my-idea --plugin .", *brief)[1]["f"] > 70
    assert "already exists" in cli.refused("new-method my-idea")


@pytest.mark.parametrize("name", ["../up", "dpf", "all", "a,b"])
def test_a_name_that_cannot_be_used(cli, name):
    assert name in cli.refused(f"new-method {name}")
    assert not list(Path().glob("*.py"))


@pytest.mark.parametrize(
    ("ending", "check"),
    [
        ("    return Pores(found.xy[:, ::-1], found.scores)", "axis order"),
        ("    return Pores(found.xy + 30, found.scores)", "wide image"),
        ("    return Pores(found.xy, found.scores * np.nan)", "finite scores"),
        ("    return Pores(found.xy, found.scores * found.scores.max())", "blank"),
        ("    image *= 0.5\n    return found", "unchanged"),
        ("    return Pores(found.xy, np.random.default_rng().random(len(found)))", "same seed"),
        ("    return found\ndef fit(self, training):\n    self.table = {}", "saves and loads"),
    ],
)
def test_each_check_catches_its_fault(cli, plugin, ending, check):
    rows = cli.rows(f"check-method bad --plugin {plugin('bad', BLOBS + ending, IMPORTS)}", status=1)
    assert any(check in row["check"] and row["problem"] for row in rows if not row["passed"])


def test_a_broken_plugin_is_listed_and_the_rest_run(cli, small, plugin):
    plugin("broken", CORNER, "import a_missing_library")
    plugin("fine", CORNER)
    listed = {row["name"]: row for row in cli.rows("list methods --plugin .")}
    assert listed["fine"]["available"] and "a_missing_library" in listed["broken"]["summary"]
    rows = cli.rows(f"{small} --plugin . --method broken,fine", status=1)
    assert {row["method"]: row["f"] is None for row in rows} == {"fine": False, "broken": True}
    assert "a_missing_library" in cli.refused(f"{small} --plugin . --method broken")


def test_a_duplicate_name_is_an_error(cli, plugin):
    assert "two methods are named 'dpf'" in cli.refused(f"list methods --plugin {plugin('dpf', CORNER)}")


def test_groups(cli, plugin):
    def planned(words):
        return {row["job"] for row in cli.rows(f"run --dry-run --plugin {plugin('own', CORNER)} {words}")}

    named = {"dpf", "su", "dahia", "baseline", "deeppore", "deeprespore", "deepdomainpore"}
    filters = {"dpf", "skeleton", "mexican-hat", "gaussian", "dog", "log", "dapm", "watershed", "toggle", "own"}
    assert planned("--protocol VIII --method all") == named | {"fastpore", "chance", "own"}
    assert planned("--protocol IITI --method all") == named | {"fastpore", "chance", "own", "deeprespore-ft"}
    assert planned("--protocol VIII --method handcrafted") == filters
    assert planned("--protocol II --method all") == filters | {"chance"}
    learned = planned("--protocol VIII --method learned")
    assert {"shen", "ali", "unet", "labati", "hybrid"} < learned
    assert planned("--protocol VIII --method everything") == learned | filters | {"chance"}


def test_a_class_registered_in_this_process_runs(mine, monkeypatch):
    monkeypatch.setattr("porebench.plugins.detector.REGISTERED", fresh := list(REGISTERED))
    monkeypatch.setattr("porebench.plugins.registry.REGISTERED", fresh)
    porebench.list_methods()
    REGISTERED[:] = fresh  # the built-in methods register only once

    @porebench.register("typed-in")
    class TypedIn(porebench.Detector):
        threshold: float = 0.5

        def detect(self, image):
            return porebench.Pores([[9, 9]], [self.threshold])

    table = porebench.run("small.toml", "typed-in", data={"mine": mine}, settings={"threshold": 0.7})
    assert table["settings"].tolist() == ["threshold=0.7"] * 2


def test_an_installed_entry_point(small, plugin):
    """pip installs a real wheel, and a new process finds the method with no --plugin."""
    with zipfile.ZipFile("their-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("their_method.py", plugin("theirs", CORNER).read_text())
        Path("theirs.py").unlink()
        wheel.writestr("their-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: their\nVersion: 1.0\n")
        wheel.writestr("their-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("their-1.0.dist-info/entry_points.txt", "[porebench.methods]\ntheirs = their_method\n")
        wheel.writestr("their-1.0.dist-info/RECORD", "")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--target", "site", wheel.filename], check=True
    )
    command = [sys.executable, "-m", "porebench", *small.split(), "--method", "theirs"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": "site"}, capture_output=True, text=True, check=True)
    assert "theirs" in done.stdout


def test_the_scaffolds_imports_work_first_thing_in_a_new_process():
    code = "from porebench import peaks; import porebench; [getattr(porebench, name) for name in porebench.__all__]"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_signature_of_every_public_function_can_be_read():
    functions = [each for name in porebench.__all__ if inspect.isfunction(each := getattr(porebench, name))]
    assert porebench.table in functions
    assert all(inspect.signature(function).return_annotation is not inspect.Signature.empty for function in functions)


def test_a_method_typed_into_a_notebook_has_the_same_version_until_its_code_changes():
    cell = """
from typing import Annotated
from pydantic import AfterValidator
from porebench import Detector, Pores, register
from porebench.plugins.registry import Registry

@register("typed")
class Typed(Detector):
    x: Annotated[int, AfterValidator(lambda x: abs(x))] = 3

    def detect(self, image):
        return Pores([[self.x, 5]])

print(Registry().get("typed").version)
"""
    first, again, edited = (
        subprocess.check_output([sys.executable, "-c", code]) for code in (cell, cell, cell.replace("5]]", "6]]"))
    )
    assert first == again != edited


def test_weights_from_elsewhere_are_never_a_row_of_the_budget_asked_for(cli, small, plugin):
    plugin("ready", "pretrained = True\ndef detect(self, image):\n    return Pores([[5, 5]])")
    rows = cli.rows(f"{small} --plugin . --method ready,dpf --budget quick")
    assert {(row["method"], row["budget"], row["preview"]) for row in rows} == {
        ("ready", "pretrained", False),
        ("dpf", "quick", True),
    }
