"""A folder on several threads gives what it gives on one."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import porebench
from porebench.api.outputs import Outputs
from porebench.core import threads
from porebench.data import decoding
from porebench.data.images import write_image


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "available_cores", lambda: 3)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("options", ["--measure --overlay", "--format cvat", "--method fastpore,dog,dpf"])
def test_files_notes_and_errors_are_those_of_one_thread(cli, mine, finger, monkeypatch, options):
    (mine / "f2_1.png").write_bytes(b"not an image")
    write_image(mine / "f1_2.png", 1 - finger().image)
    write_image(mine / "f4_1.png", np.ones((99, 99)))
    several = cli(f"detect mine --out out {options}", status=1)
    Path("out").rename("several")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert cli(f"detect mine --out out {options}", status=1) == several
    assert several.err.index("look white") < several.err.index("damaged") < several.err.index("no ridges")
    assert files_in("several") == files_in("out") != {}


@pytest.mark.parametrize(("method", "shared"), [("fastpore", True), ("dog", True), ("child", False)])
def test_only_built_in_methods_leave_the_callers_thread(mine, monkeypatch, method, shared):
    Path("child.py").write_text(
        "from porebench import register\nfrom porebench_methods.dog import DifferenceOfGaussians\n"
        "@register('child')\nclass Child(DifferenceOfGaussians): pass\n"
    )
    model, seen = porebench.load_model(method, plugins=["child.py"]), []
    detect = model.detector.detect
    monkeypatch.setattr(model.detector, "detect", lambda image: seen.append(threading.get_ident()) or detect(image))
    assert porebench.detect_files(mine, "out", model)["pores"].min() > 10
    assert [each != threading.get_ident() for each in seen] == [shared] * 12


def test_an_interrupted_folder_keeps_whole_files_and_can_be_repeated(cli, mine, monkeypatch):
    write, before = Outputs.write, set(threading.enumerate())

    def interrupted(self, path, content):
        if path.name == "f2_2.csv":
            raise KeyboardInterrupt
        return write(self, path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Outputs, "write", interrupted)
        assert "Interrupted" in cli("detect mine --out out", status=130).err
    assert set(threading.enumerate()) <= before
    kept = {path: path.read_bytes() for path in Path("out").glob("*.csv")}
    assert {path.stem for path in kept} == {"f1_1", "f1_2", "f2_1"}
    cli("detect mine --out out")
    assert len(list(Path("out").glob("*.csv"))) == 12 and all(path.read_bytes() == kept[path] for path in kept)


def test_files_that_are_open_on_two_threads_leave_the_warning_filters_as_they_were(mine):
    filters, first, second = list(warnings.filters), *(decoding.opened(mine / "f1_1.png") for _ in range(2))
    with ThreadPoolExecutor(1) as other:
        with first:
            other.submit(second.__enter__).result()
        other.submit(second.__exit__, None, None, None).result()
    assert warnings.filters == filters
