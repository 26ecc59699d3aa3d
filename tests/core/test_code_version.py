"""A component's version changes with its output, and with nothing else."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import porebench
import porebench_methods
from porebench.core import code_version
from porebench.store.stores import Store, read_runs

TESTS = Path(__file__).parents[1]
SCRIPT = runpy.run_path(str(TESTS.parent / "scripts" / "versions.py"))
GOLDEN = json.loads(SCRIPT["GOLDEN_PATH"].read_text())
# The ids that release 0.2.0 gives these methods' runs in `test_unchanged_methods_keep_released_run_ids`.
RELEASED_RUN_IDS = {
    "chance": "ca1fbe34dfcc2081f2d8",
    "dog": "b6685163f288157fa2a2",
    "dpf": "a0c1f3531642a21a5d66",
    "dahia": "0811cf9680190cf830d8",
}
INTEGER_PROTOCOL = """
sensors.other = { scale = 0.75 }
train = { data = "grid", first = 2 }
validation = { data = "grid", skip = 2, first = 1 }
test.last = { data = "grid", last = 1, sensor = "other" }
"""


def test_manifest_matches_source():
    versions = {component: code_version.get_version(component) for component in SCRIPT["list_components"]()}
    unrecorded = [component for component, version in versions.items() if not (version or "").isdecimal()]
    assert not unrecorded, "run `make versions`, with BUMP=COMPONENT for each whose output has changed"
    assert list(GOLDEN) == SCRIPT["list_golden_subjects"]()


@pytest.mark.parametrize("subject", GOLDEN)
def test_output_matches_golden_output_of_its_versions(subject):
    assert SCRIPT["get_subject_versions"](subject) == GOLDEN[subject]["versions"], "run `make versions`"
    assert SCRIPT["compute_golden_output"](subject) == pytest.approx(GOLDEN[subject]["output"], rel=5e-3, abs=1e-6)


def write_integer_data():
    """Images that are the same under every library version."""
    Path("grid").mkdir()
    Path("grid.toml").write_text(INTEGER_PROTOCOL)
    for index in range(4):
        Image.fromarray((np.arange(64 * 64).reshape(64, 64) * (index + 3) % 251).astype(np.uint8)).save(
            f"grid/{index}.png"
        )
        Path(f"grid/{index}.csv").write_text(f"x,y\n{index + 10},20\n")


def test_unchanged_methods_keep_released_run_ids(cli):
    write_integer_data()
    rows = cli.rows("run --protocol grid.toml --data grid=grid --budget quick --dry-run --method chance,dog,dpf,dahia")
    assert {row["job"] for row in rows if row["name"] == RELEASED_RUN_IDS[row["job"]]} == {"chance", "dog", "dpf"}


@pytest.mark.parametrize(("store", "release"), [("store/format-1", "0.1.0"), ("methods/release-0.2.0", "0.2.0")])
def test_runs_of_changed_methods_stay_in_table_with_their_release(cli, store, release):
    assert {(row["release"], row["outdated"]) for row in cli.rows("table --results", TESTS / store)} == {
        (release, False)
    }
    assert f"release {release}" in " ".join(cli("table --results", TESTS / store).out.split())


def test_released_run_is_not_outdated_by_upgraded_files_but_by_user_files(cli):
    store = Store(Path(shutil.copytree(TESTS / "methods/release-0.2.0", "store")))
    [run] = read_runs(store.folder)
    Path("changed").write_text("new content")

    def point_at_changed_file(suffix):
        sources = [s._replace(path=str(Path("changed").resolve())) if s.path.endswith(suffix) else s for s in stamps]
        store.write(run.record, run.members() | {"sources.json": json.dumps(sources).encode()})
        return read_runs(store.folder)[0]

    stamps = run.sources()
    assert point_at_changed_file(".py").release == "0.2.0"
    assert point_at_changed_file("f1_1.csv").outdated


class Installation:
    """A copy of porebench that can be edited or upgraded, and that runs in its own process."""

    def __init__(self):
        for package in (porebench, porebench_methods):
            shutil.copytree(package.__path__[0], f"copy/{package.__name__}", ignore=shutil.ignore_patterns("*.pyc"))

    def run_python(self, *arguments):
        environment = os.environ | {"PYTHONPATH": str(Path("copy").resolve())}
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True)

    def run_command(self, words):
        result = self.run_python("-m", "porebench", *words.split(), "--format", "json")
        return result.stderr, [row for row in json.loads(result.stdout) if row["criterion"] == "bidirectional"]

    def append_code(self, path, code):
        Path("copy", path).write_bytes(Path("copy", path).read_bytes() + f"\n{code}\n".encode())

    def release(self, component, version_step):
        """Record the component's source in the manifest, as `make versions` does."""
        code = f"from porebench.core.code_version import *; print(digest_component({component!r}))"
        path = Path("copy/porebench/core/code_versions.json")
        manifest = json.loads(path.read_text())
        manifest[component]["source"] = self.run_python("-c", code).stdout.strip()
        manifest[component]["version"] += version_step
        path.write_text(json.dumps(manifest))


def test_line_ends_and_release_without_new_output_keep_runs_current(cli, small, plugin):
    command = f"{small} --method dog,own --plugin {plugin('own', 'def detect(self, image):\n    return Pores([])')}"
    cli(command)
    installation = Installation()
    installation.append_code("porebench_methods/dog.py", "# a comment")
    installation.release("methods/dog.py", 0)
    for path in [*Path("copy").rglob("*.py"), Path("own.py")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert [(row["outdated"], row["release"]) for row in installation.run_command("table")[1]] == [(False, None)] * 2
    assert "0 to run, 2 stored" in installation.run_command(command)[0]


def test_local_edit_outdates_dependent_runs_and_release_labels_them(cli, small):
    cli(f"{small} --method dog,dpf")
    installation = Installation()
    installation.append_code("porebench/plugins/filtering.py", "BlobFilter.find = lambda self, ridges: Pores([], [])")
    messages, rows = installation.run_command("table")
    assert "own filters has been edited" in messages and [row["method"] for row in rows] == ["dpf"]
    assert "1 to run, 1 stored" in installation.run_command(f"{small} --method dog,dpf --results results/runs")[0]
    assert [run.outdated for run in read_runs() if run.record.method == "dog"] == [False, True]  # without the edit

    installation.release("filters", 1)
    assert "1 to run, 1 stored" in installation.run_command(f"{small} --method dog,dpf")[0]
    rows = installation.run_command("table --method dog")[1]
    release = read_runs()[0].record.versions["porebench"]
    assert [(row["f"] > 0, row["release"], row["tag"], row["runs"]) for row in rows] == [
        (True, release, release, 1),
        (False, None, "", 1),
    ]
