"""What a command imports, seen in a new process."""

import json
import subprocess
import sys

import pytest
import torch

from porebench.learning import devices
from porebench.store.stores import read_runs

# The machine is taken to have no GPU: where it has one, only torch can tell whether that is usable.
WATCHED = """
import json, sys
from porebench.cli import main
from porebench.core import memos
from porebench.learning import devices
devices.has_gpu_driver = lambda: False
memos.SETTLING_SECONDS = 0
status = main(sys.argv[1:])
print(json.dumps(list(sys.modules)))
sys.exit(status)
"""


def imported_by(words):
    done = subprocess.run([sys.executable, "-c", WATCHED, *words.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


def test_ridge_filters_import_their_own_files_and_no_torch(small):
    modules = imported_by(f"{small} --method dog,dpf")
    assert {name for name in modules if name.startswith("porebench_methods.")} == {
        "porebench_methods.dog",
        "porebench_methods.dpf",
    }
    assert "torch" not in modules | imported_by("detect mine/f1_1.png --method dog --out found")


def test_a_repeat_of_a_network_imports_no_method_and_draws_nothing(small):
    command = f"{small} --method dahia,dog --set steps=2 --set precision=fp32"
    assert {"torch", "matplotlib", "porebench_methods.dog"} <= imported_by(command)
    assert not {"torch", "matplotlib", "porebench_methods.dog"} & imported_by(command)


def test_a_plugin_that_imports_torch_late_is_seeded(small, plugin):
    fit = "def fit(self, training):\n    import torch\n    self.drawn = torch.rand(1).item()"
    plugin("late", f"{fit}\ndef detect(self, image):\n    return Pores([])")
    imported_by(f"{small} --plugin late.py --method late --seed 7")
    assert read_runs()[0].load_states()[0]["drawn"] == torch.rand(1, generator=torch.Generator().manual_seed(7)).item()


@pytest.mark.parametrize("present", [False, True])
def test_a_gpu_driver_is_known_by_its_device_file(tmp_path, monkeypatch, present):
    def no_library(name):
        raise OSError(name)

    monkeypatch.setattr("ctypes.CDLL", no_library)
    monkeypatch.setattr(devices, "_DRIVER_FILES", [tmp_path if present else tmp_path / "absent"])
    assert devices.has_gpu_driver() == present


@pytest.mark.parametrize("options", ["", "--method fastpore --device cpu --overlay"])
def test_the_shipped_model_detects_without_the_slow_imports(mine, options):
    modules = imported_by(f"detect mine/f1_1.png --out found {options}")
    assert "onnxruntime" in modules and not {"torch", "onnx", "pandas", "scipy", "porebench.store"} & modules
