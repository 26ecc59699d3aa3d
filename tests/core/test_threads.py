import threading
from contextlib import closing

import pytest

from porebench.core import threads
from porebench.core.console import note
from porebench.core.threads import in_parallel, thread_count


@pytest.fixture(autouse=True)
def four_cores_and_a_hundred_bytes(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "available_cores", lambda: 4)
    monkeypatch.setattr(threads, "available_memory", lambda: 100)


@pytest.mark.parametrize(("limit", "count"), [("", 4), ("1", 1), ("2,1", 2), ("64", 4), ("0", 4), ("many", 4)])
def test_omp_num_threads_limits_the_threads(monkeypatch, limit, count):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert thread_count() == count


def test_results_and_notes_keep_their_order_though_the_last_finishes_first(capsys):
    finished = [threading.Event() for _ in range(4)]

    def work(number):
        assert number == 3 or finished[number + 1].wait(30)
        note(f"note {number}")
        finished[number].set()
        return number, thread_count()

    assert list(in_parallel(work, range(4), lambda _: 1)) == [(0, 1), (1, 1), (2, 1), (3, 1)]
    assert capsys.readouterr().err == "note 0\nnote 1\nnote 2\nnote 3\n"


def test_an_error_comes_after_the_results_before_it():
    results = in_parallel(lambda number: 6 // number, [3, 2, 0, 1], lambda _: 1)
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_what_is_in_progress_fits_the_memory_and_a_large_item_gets_every_thread():
    sizes, held = [40, 40, 40, 40, 500, 40, 40], {}

    def work(number):
        held[number] = sizes[number]
        return number, list(held.copy().values()), thread_count()

    for number, together, count in in_parallel(work, range(len(sizes)), sizes.__getitem__):
        assert (together, count) == ([500], 4) if number == 4 else sum(together) <= 100
        del held[number]
    assert not held


def test_closing_drops_the_rest_and_leaves_no_thread():
    begun, before = [], set(threading.enumerate())
    with closing(in_parallel(begun.append, range(1000), lambda _: 0)) as results:
        next(results)
    assert 1 <= len(begun) <= 12 and set(threading.enumerate()) <= before
