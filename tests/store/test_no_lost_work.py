import errno
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import torch

from porebench.data.images import write_image

# A network that checkpoints at every step, and waits at its tenth for as long as the file `hold` exists.
PAUSING = """
import time
from pathlib import Path
from porebench import register
from porebench.learning import trainer
from porebench.learning.recipe import Loss
from porebench_methods.dahia import Dahia

@register("pausing")
class Pausing(Dahia):
    def recipe(self, budget):
        recipe, calls = super().recipe(budget).but(steps=20), []
        def compute(output, labels):
            calls.append(1)
            while len(calls) == 11 and Path("hold").exists():  # one to count FLOPs, and nine steps
                Path("holding").touch()
                time.sleep(0.02)
            return recipe.loss.compute(output, labels)
        return recipe.but(loss=Loss(compute))

if Path("hold").exists():
    trainer.CHECKPOINT_SECONDS = 0
"""


def start(command):
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    return subprocess.Popen(
        [sys.executable, "-m", "porebench", *command.split()],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    )


@pytest.fixture
def held(small):
    """A command in another process, stopped in the middle of its second job's training."""
    Path("pausing.py").write_text(PAUSING)
    Path("hold").touch()
    command = f"{small} --plugin pausing.py --method chance,pausing --set precision=fp32"
    with start(command) as process:
        while not Path("holding").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        yield command, process
        process.kill()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_command_goes_on_to_the_same_numbers(cli, held, how):
    command, process = held
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    Path("hold").unlink()
    assert {row["method"] for row in cli.rows("table")} == {"chance"}
    [clock] = Path("results/runs/checkpoints").glob("*/clock")
    os.utime(clock, (clock.stat().st_mtime - 5000,) * 2)  # as if the first stretch had begun that much earlier
    resumed = cli(command)
    assert cli.rows("table --method pausing")[0]["train_seconds"] > 5000
    assert "1 to run, 1 stored" in resumed.err and "going on from step 9" in resumed.err
    assert resumed.out == cli(f"{command} --results unbroken").out
    assert not list(Path("results/runs/checkpoints").iterdir())


def test_two_commands_share_a_store_and_do_the_work_once(held):
    command, first = held
    with start(command) as second:
        assert any("waiting for another process" in line for line in second.stderr)
        Path("hold").unlink()
        assert first.communicate()[0] == second.stdout.read() != ""
    assert (first.returncode, second.returncode, len(list(Path("results/runs/scored").iterdir()))) == (0, 0, 2)


@pytest.mark.parametrize("writes", [0, 1, 2, 3])
def test_a_full_disk_at_any_write_loses_nothing(cli, small, monkeypatch, writes):
    command, room = f"{small} --method dpf,chance", iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in cli(command, status=1).err
    assert not list(Path("results").rglob("*.partial"))
    assert len(cli.rows("list runs")) == min(writes, 1)
    assert cli(command).out == cli(f"{command} --results roomy").out


@pytest.mark.parametrize("folder", ["scored", "weights"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "emptied"])
def test_a_damaged_run_is_reported_and_redone(cli, small, folder, damage):
    command = f"{small} --method chance"
    sound = cli(command).out
    [file] = Path("results/runs", folder).iterdir()
    content = bytearray(file.read_bytes())
    content[-3 if folder == "weights" else 80] ^= 0xFF
    file.write_bytes({"cut": content[:-40], "flipped": content, "emptied": b""}[damage])
    again = cli(command)
    assert f"{file.name} is" in again.err and "damaged" in again.err and again.out == sound
    assert again.err.count("the run will be redone") == 1
    assert "0 to run" in cli(command).err


def test_table_reports_a_damaged_run_and_shows_the_rest(cli, small):
    cli(f"{small} --method chance,dpf")
    Path("results/runs/scored", cli.rows("list runs")[0]["name"] + ".zip").write_bytes(b"PK")
    outcome = cli("table")
    assert "damaged" in outcome.err and "dpf" in outcome.out


def test_a_read_only_store_with_everything_stored_prints_its_table(cli, small, mine, monkeypatch):
    """Permissions do not hold for root, so the writes themselves are refused."""
    before = cli(f"{small} --method dpf").out

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    def unless_in_store(function):
        return lambda path, *a, **k: (refuse if "results" in path.parts else function)(path, *a, **k)

    monkeypatch.setattr(Path, "replace", unless_in_store(Path.replace))
    monkeypatch.setattr(Path, "mkdir", unless_in_store(Path.mkdir))
    assert cli(f"{small} --method dpf").out == before
    mine.rename("moved")
    moved = "run --protocol small.toml --data mine=moved --method"
    outcome = cli(f"{moved} dpf")
    assert outcome.out == before and "Wrote" not in outcome.err
    assert "read-only; give --results" in cli.rows(f"{moved} dpf,chance", status=1)[-1]["error"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_on_standard_output_is_named():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "porebench", "list", "protocols", "--format", "csv"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    message = "Error: the disk is full where standard output goes; make room and repeat the command\n"
    assert (done.returncode, done.stderr) == (1, message)


def test_a_run_of_a_later_format_is_never_overwritten(cli, small):
    cli(f"{small} --method dpf")
    [file] = Path("results/runs/scored").iterdir()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("record.json", '{"format": 2}')
    assert "newer porebench" in cli.refused(f"{small} --method dpf")


def test_a_store_of_format_1_opens_whole(cli, finger):
    """The files in format-1/ were stored by the first release, and are never made again."""
    store = Path(__file__).with_name("format-1")
    for criterion, f in (("one-to-one:4", 92.398), ("euclidean:2", 86.55)):
        [row] = cli.rows(f"table --criterion {criterion} --results", store)
        assert row["f"] == pytest.approx(f, abs=1e-3)
    write_image(Path("new.png"), finger().image)
    [run] = cli.rows("list runs --results", store)
    assert (run["outdated"], run["release"]) == (False, "0.1.0")
    cli(f"export detections {run['name']} --out exported --results", store)
    assert len(list(Path("exported").rglob("*.csv"))) == 4
    cli(f"detect new.png --out out --model {run['name']} --results", store)
    assert len(Path("out/new.csv").read_text().splitlines()) > 20
