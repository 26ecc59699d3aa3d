"""A stored run is reused only while it stands for today's code, files and settings, and says what it is."""

import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image

import porebench
from porebench.plugins.registry import Assigned, Registry
from porebench.runs import jobs
from porebench.runs.attempts import attempt
from porebench.runs.execute import JobContext
from porebench.runs.jobs import plan_job
from porebench.runs.splits import ResolvedProtocol
from porebench.store.reference import freeze
from porebench.store.roles import Role
from porebench.store.stores import Store, read_runs

HARNESS = Path(porebench.__file__).resolve().parent
NOTHING = "def detect(self, image):\n    return Pores([])"
FROM_FILE = """
checkpoint: {declaration}
def detect(self, image):
    path = Path(self.checkpoint)
    return Pores([[int((path / "best.pt" if path.is_dir() else path).read_text()), 9]])
"""
# Only the model that was fitted with k = 3 finds anything: every pore of the validation and test images.
FITS_K = """
k: int = 1
shift: int = 0
tune = {"k": (1, 3), "shift": (0, 50)}
postprocessing = ("shift",)
def fit(self, training):
    self.fitted_k, self.fitted_shift = self.k, self.shift
def detect(self, image):
    for file in Path("mine").glob("f[456]*.png"):
        if self.fitted_k == 3 and np.array_equal(read_image(file), image):
            return read_points(file.with_suffix(".csv"))
    return Pores([])
"""


def first_point():
    return read_runs()[-1].detections(Role.test("held-out")).found[0].xy.tolist()


def with_crlf(file):
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))


def as_the_first_release_stored(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if name != "readings.json"}
    record = {
        key: v for key, v in json.loads(members["record.json"]).items() if key not in ("recipe", "inputs", "components")
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"record.json": json.dumps(record)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("declaration", "option"),
    [
        ('str = ""', "--set checkpoint=model/best.pt"),
        ("Path | None = None", "--set checkpoint=model/best.pt"),
        ('str = ""', "--set checkpoint=model"),
        ('str = "model/best.pt"', ""),
    ],
)
def test_the_content_of_a_file_that_a_parameter_names_is_in_the_key(cli, small, plugin, declaration, option):
    plugin("loader", FROM_FILE.format(declaration=declaration), "from pathlib import Path")
    Path("model").mkdir()
    Path("model/best.pt").write_text("10")
    command = f"{small} --plugin . --method loader {option}"
    cli(command)
    assert "0 to run" in cli(command).err and first_point() == [[10, 9]]
    Path("model/best.pt").write_text("111")
    assert "best.pt has changed" in cli("table").err
    assert "1 to run" in cli(command).err and first_point() == [[111, 9]]
    assert len(cli.rows("table")) == 2


def test_a_named_file_retrains_only_if_fit_sees_it(mine, plugin):
    body = f'start: str = "a"\nmask: str = "b"\npostprocessing = ("mask",)\ndef fit(self, training): ...\n{NOTHING}'
    setting, method = ResolvedProtocol("small.toml", {"mine": mine}), Registry([plugin("own", body)]).get("own")
    plans = []
    for name in ("unnamed", "b", "a"):
        Path(name).write_text("weights")
        plans.append(plan_job(setting, setting.splits[0], method, Assigned(), "quick", 0))
    assert len({job.key for job in plans}) == 3 and plans[0].weights == plans[1].weights != plans[2].weights


def test_a_named_file_that_changes_under_a_job_fails_it_unless_the_method_writes_there(cli, small, plugin):
    body = "log: str = 'log'\ndef detect(self, image):\n    open(self.log, 'a').write('.')\n    return Pores([])"
    Path("log").touch()
    plugin("own", body)
    assert "has changed since the command began" in cli(f"{small} --plugin . --method own", status=1).err
    plugin("own", f"written_paths = ('log',)\n{body}")
    cli(f"{small} --plugin . --method own")
    assert "0 to run" in cli(f"{small} --plugin . --method own").err


def list_optional_components(method, setting, plugins=()):
    job = plan_job(setting, setting.splits[0], Registry(plugins).get(method), Assigned(), "quick", 0)
    assert "imaging" in job.components
    return job.components.keys() & {"filters", "learning", "sensors", "generator"}


def test_a_run_depends_on_the_parts_of_the_harness_that_it_uses(mine):
    plain = ResolvedProtocol("small.toml", {"mine": mine})
    assert list_optional_components("dpf", plain) == set()
    assert list_optional_components("dog", plain) == {"filters"}
    assert list_optional_components("dahia", plain) == {"learning"}
    assert list_optional_components("ali", plain) == {"learning", "filters"}
    assert list_optional_components("fastpore-shipped", plain) == {"learning", "sensors"}
    assert list_optional_components("dpf", ResolvedProtocol("I")) == {"generator", "sensors"}
    Path("small.toml").write_text(Path("small.toml").read_text() + 'sensor = "other"\n[sensors.other]\nscale = 0.75\n')
    assert list_optional_components("dpf", ResolvedProtocol("small.toml", {"mine": mine})) == {"sensors"}


@pytest.mark.parametrize(
    "line",
    [
        "from porebench import train as fit",
        "import porebench\nfit = porebench.train",
        "import porebench as pb\nfit = pb.train",
        "from porebench.learning import trainer",
    ],
)
def test_a_plugin_that_borrows_the_trainer_depends_on_it(mine, plugin, line):
    assert list_optional_components(
        "own", ResolvedProtocol("small.toml", {"mine": mine}), [plugin("own", NOTHING, line)]
    ) == {"learning"}


def test_other_sensor_code_changes_the_key_and_is_refused_on_a_worker(mine, monkeypatch):
    def planned():
        setting = ResolvedProtocol("small.toml", {"mine": mine})
        return plan_job(setting, setting.splits[0], Registry().get("chance"), Assigned(), "quick", 0)

    Path("small.toml").write_text(Path("small.toml").read_text() + 'sensor = "other"\n[sensors.other]\nscale = 0.75\n')
    before = planned()
    monkeypatch.setattr(jobs, "get_versions", lambda components: dict.fromkeys(components, "edited"))
    assert planned().key != before.key and planned().weights == before.weights  # only test images pass through it
    assert "differs between this worker" in attempt(before, JobContext(Store(Path("store")), Registry(), "cpu"))


def test_earlier_output_version_labels_method_run_but_no_imported_or_reference_run(cli, small, mine):
    cli(f"{small} --method dpf")
    cli("import theirs mine --protocol small.toml --data mine=mine --budget quick")
    freeze(read_runs(), Path("reference"))
    assert not any(Path(stamp.path).is_relative_to(HARNESS) for stamp in read_runs()[1].sources())
    for path in Path().rglob("*.zip"):
        as_the_first_release_stored(path)
    with_crlf(mine / "f6_1.csv")
    assert {run.record.method: run.is_current for run in read_runs()} == {"dpf": False, "theirs": True}
    assert [run.is_current for run in read_runs("reference")] == [True, True]


def test_raising_output_version_labels_current_runs(cli, small, monkeypatch):
    cli(f"{small} --method dpf")
    [run] = read_runs()
    monkeypatch.setattr("porebench.store.outdated.OUTPUT_VERSION", run.record.recipe + 1)
    assert run.is_current and read_runs()[0].release and not read_runs()[0].outdated


def test_saving_the_same_points_pixels_or_protocol_again_outdates_nothing(cli, small, mine):
    rows = cli.rows(f"{small} --method chance,dpf")
    for file in (mine / "f1_1.csv", mine / "f6_1.csv", Path("small.toml")):
        with_crlf(file)
    Image.open(mine / "f5_1.png").copy().save(mine / "f5_1.png", compress_level=0)
    assert cli.rows("table") == rows
    Image.open(mine / "f5_1.png").rotate(180).save(mine / "f5_1.png")
    assert cli.rows("table") == []


@pytest.mark.parametrize(
    ("option", "settings", "tuned"), [("--set k=3", "k=3", "shift=0"), ("--set shift=7", "shift=7", "k=3")]
)
def test_fit_sees_the_value_that_the_row_names(cli, small, plugin, option, settings, tuned):
    plugin("own", FITS_K, "from pathlib import Path\nfrom porebench import read_image, read_points")
    row = cli.rows(f"{small} --plugin . --method own {option}")[1]
    assert (row["settings"], row["tuned"], row["f"]) == (settings, tuned, 100)
    assert read_runs()[0].load_states()[0] == {"fitted_k": 3, "fitted_shift": 0}


def test_a_parents_post_processing_reaches_the_parent(cli, small, plugin):
    plugin("base", "x: int = 1\npostprocessing = ('x',)\ndef detect(self, image):\n    return Pores([[self.x, 9]])")
    plugin("child", "parent = 'base'\ndef detect(self, image):\n    return self.source.detect(image)")
    assert cli.rows(f"{small} --plugin . --method child --set x=7")[0]["settings"] == "base.x=7"
    assert first_point() == [[7, 9]]
