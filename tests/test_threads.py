import signal
import threading
import time

import pytest

from rankfill.backends.cpu import kernels
from rankfill.core import threads


@pytest.fixture(autouse=True)
def _with_spinning():
    assert kernels.waiting


def test_results_come_in_order_from_distinct_threads():
    def task(part):
        time.sleep(0.002 * (3 - part))
        return part, threading.get_ident()

    parts, owners = zip(*threads.run(task, 4), strict=True)
    assert parts == (0, 1, 2, 3)
    assert len(set(owners)) == 4


@pytest.mark.parametrize("failing", [0, 2])
def test_an_error_waits_for_the_other_parts_and_leaves_the_pool_sound(failing):
    done = []

    def task(part):
        if part == failing:
            raise KeyError(part)
        time.sleep(0.01)
        done.append(part)

    with pytest.raises(KeyError):
        threads.run(task, 3)
    assert len(done) == 2
    assert threads.run(lambda part: part, 3) == [0, 1, 2]


def test_a_task_starts_no_more_threads():
    with threads.using(3):
        assert threads.run(lambda _: threads.parts_for(1e12), 3) == [1, 1, 1]
        assert threads.parts_for(1e12) == 3


def test_many_quick_tasks_are_not_mixed_up():
    for turn in range(2000):
        assert threads.run(lambda part, turn=turn: turn + part, 2) == [turn, turn + 1]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_while_waiting_loses_no_worker():
    def interrupt(part):
        if part:
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.05)
        return "stale"

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threads.run(int, 2)
        before = set(threading.enumerate())
        for _ in range(len(threads._shared.idle) + 1):
            with pytest.raises(KeyboardInterrupt):
                threads.run(interrupt, 2)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert threads.run(int, 2) == [0, 1]
    assert set(threading.enumerate()) <= before
