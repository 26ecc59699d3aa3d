import os
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from porebench.core import memos
from porebench.core.console import note
from porebench.core.memos import Memo


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("POREBENCH_HOME", str(tmp_path / "own"))
    Path("input").write_text("one")
    return Path("input")


def ask(file, work, facts=None):
    with Memo("topic") as memo:
        return memo.answer("name", [file], facts, work)


def test_an_answer_and_its_notes_are_kept_while_the_facts_hold(file, settled, capsys):
    work = Mock(side_effect=lambda: note("careful") or False)
    assert [ask(file, work), ask(file, work)] == [False, False]
    assert work.call_count == 1 and capsys.readouterr().err == "careful\ncareful\n"
    assert ask(file, lambda: "other", facts="changed") == "other"


def test_an_edit_that_keeps_the_size_and_the_time_is_noticed(file, settled):
    before = file.stat()
    assert ask(file, file.read_text) == "one"
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text("two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ask(file, file.read_text) == "two"


@pytest.mark.parametrize(("age", "reads"), [(1.9, 2), (60, 1)])
def test_a_file_that_could_change_within_its_clock_tick_is_read_again(file, monkeypatch, age, reads):
    monkeypatch.setattr(time, "time_ns", lambda: file.stat().st_ctime_ns + age * 1e9)
    work = Mock(return_value=1)
    assert ask(file, work) == ask(file, work) and work.call_count == reads


def test_an_answer_is_not_kept_if_its_file_changed_meanwhile(file, settled):
    ask(file, lambda: file.write_text("longer"))
    assert not list(Path("own").rglob("*.json"))


@pytest.mark.parametrize("damage", [lambda b: b[:-3], lambda b: b.replace(b"one", b"owe"), lambda b: b"\xff"])
def test_a_damaged_memo_is_an_empty_one(file, settled, damage):
    ask(file, file.read_text)
    [kept] = Path("own").rglob("*.json")
    kept.write_bytes(damage(kept.read_bytes()))
    assert ask(file, lambda: "afresh") == "afresh" == ask(file, lambda: "again")


def test_a_cache_that_cannot_be_written_costs_only_time(file, settled):
    Path("own").write_text("a file where the folder should be")
    assert [ask(file, lambda: 1), ask(file, lambda: 2)] == [1, 2]


def test_another_porebench_trusts_no_memo(file, settled, monkeypatch):
    ask(file, lambda: "old")
    monkeypatch.setattr(memos, "_installation", lambda: "another")
    assert ask(file, lambda: "new") == "new"


def test_commands_that_overlap_keep_each_others_answers(file):
    with Memo("topic") as first, Memo("topic") as second:
        first.keep("a", "state", 1)
        second.keep("b", "state", 2)
    assert [Memo("topic").recall(name, "state") for name in "ab"] == [1, 2]
