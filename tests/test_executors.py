import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import riskframe as rf
from riskframe.executors import processes, tasks
from tests.markets import planted


@pytest.mark.parametrize(("workers", "threads"), [(1, False), (2, True), (2, False), (None, False)])
def test_results_come_in_order_with_one_blas_thread(workers, threads):
    def task(number):
        np.ones(2) @ np.ones(2)
        return number, max(pool["num_threads"] for pool in threadpool_info())

    results = rf.run_tasks(task, range(9), workers, count=9, threads=threads)
    assert list(results) == [(number, 1) for number in range(9)]


def test_tasks_are_drawn_only_a_little_ahead():
    numbers = iter(range(1000))
    results = rf.run_tasks(abs, numbers, 2, count=1000, threads=True)
    assert next(results) == 0
    assert next(numbers) < 10
    results.close()


def test_long_work_moves_to_processes_and_short_work_stays(monkeypatch):
    def process(_):
        time.sleep(0.02)
        return os.getpid()

    monkeypatch.setattr(processes, "cores", lambda: 2)
    for worth, elsewhere in (1e6, False), (0, True):
        monkeypatch.setattr(tasks, "WORTH_PROCESSES", worth)
        assert (set(rf.run_tasks(process, range(4), count=4)) != {os.getpid()}) == elsewhere


def test_a_quick_first_task_does_not_keep_slow_ones_at_home(monkeypatch):
    monkeypatch.setattr(processes, "cores", lambda: 2)
    monkeypatch.setattr(tasks, "WORTH_PROCESSES", 0.2)
    pauses = [0, 0.3, 0, 0]
    used = list(rf.run_tasks(lambda s: time.sleep(s) or os.getpid(), pauses, count=4))
    assert used[-1] != os.getpid()


def test_tasks_inside_a_task_start_no_more_workers():
    def outer(_):
        return set(rf.run_tasks(lambda _: os.getpid(), range(3), 2, count=3)) == {os.getpid()}

    assert all(rf.run_tasks(outer, range(2), 2, count=2))


@pytest.mark.parametrize(("workers", "threads"), [(None, 2), (1, 1)])
def test_a_lone_task_may_use_the_other_cores_unless_workers_is_given(workers, threads):
    both = threading.Barrier(threads, timeout=10)

    def inner(_):
        both.wait()
        return threading.get_ident()

    def outer(_):
        return set(rf.run_tasks(inner, range(2), 2, count=2, threads=True))

    (used,) = rf.run_tasks(outer, [0], workers, count=1)
    assert len(used) == threads


def test_a_task_that_cannot_travel_or_kills_its_worker_is_explained():
    lock = threading.Lock()
    with pytest.raises(rf.PluginError, match="cannot be sent to a worker"):
        list(rf.run_tasks(lambda _: lock.locked(), range(2), 2, count=2))
    with pytest.raises(rf.RiskframeError, match="A worker process died"):
        list(rf.run_tasks(os._exit, [1, 1], 2, count=2))


@pytest.mark.parametrize("workers", [0, -1, 1.5, True])
def test_a_bad_number_of_workers_is_refused(workers):
    with pytest.raises(rf.OptionError, match="workers must be"):
        list(rf.run_tasks(abs, [1], workers, count=1))


@pytest.mark.parametrize(("workers", "threads"), [(1, False), (2, True), (2, False), (None, False)])
def test_a_task_that_exits_does_not_end_its_caller(workers, threads):
    with pytest.raises(rf.PluginError, match=r"sys.exit\(0\)"):
        list(rf.run_tasks(sys.exit, [0, 0], workers, count=2, threads=threads))


def test_no_more_workers_start_than_a_container_allows(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 1)
    used = rf.run_tasks(
        lambda _: time.sleep(0.01) or threading.get_ident(), range(6), count=6, threads=True
    )
    assert set(used) == {threading.get_ident()}


HANGING = """
import os, signal, time
from riskframe import run_tasks

def hang(_):
    os.write(1, b"hanging\\n")
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
list(run_tasks(hang, range(4), count=4, {}))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("where", "stop"),
    [
        ("workers=2", "SIGKILL"),
        ("workers=2", "SIGINT"),
        ("workers=2, threads=True", "SIGINT"),
        ("workers=None", "SIGINT"),
    ],
)
def test_hung_tasks_end_with_their_caller(where, stop):
    command = [sys.executable, "-c", HANGING.format(where)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0}
    with subprocess.Popen(command, start_new_session=True, **pipes) as caller:
        try:
            for _ in range(1 if where == "workers=None" else 2):
                assert caller.stdout.readline() == b"hanging\n"
            caller.send_signal(getattr(signal, stop))
            # The workers share the pipe, so it closes only when the last of them has ended.
            while True:
                assert select.select([caller.stdout], [], [], 60)[0], "a process is still there"
                if not caller.stdout.readline():
                    break
        finally:
            with suppress(ProcessLookupError):
                os.killpg(caller.pid, signal.SIGKILL)


class Leaves:
    """A plugin of every kind."""

    name = "leaves"

    def leave(self, *_):
        sys.exit(0)

    load = discover = forecast = evaluate = weights = simulate = leave


def test_no_kind_of_plugin_can_end_its_caller():
    returns = planted(70, 6)
    model = rf.fit(returns, factors=1)
    for call in (
        lambda: rf.load(Leaves()),
        lambda: rf.fit(returns, discovery=Leaves()),
        lambda: rf.fit(returns, forecaster=Leaves()),
        lambda: rf.evaluate(model, [Leaves()]),
        lambda: rf.backtest(model, Leaves()),
        lambda: rf.simulate(Leaves()),
    ):
        with pytest.raises(rf.PluginError, match=r"'leaves'.*SystemExit"):
            call()
