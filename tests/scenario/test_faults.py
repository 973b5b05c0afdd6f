"""Runs and updates that are killed, run out of disk or meet another writer, in real processes."""

import errno
import multiprocessing
import os
import shutil
import signal
import sys

import numpy as np
import pytest

import riskframe as rf
from tests.scenario.support import SMALL, assert_same_results, assert_unchanged, contents, returns

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]

OLD, NEW = rf.as_returns(returns(100)), rf.as_returns(returns())
CHANGES = {"os.rename", "os.link", "os.remove", "os.rmdir", "ctypes.dlsym"}


def first_run(folder):
    return rf.run(SMALL, folder, data=NEW, overwrite=True, report=False, workers=1)


def next_update(folder):
    return rf.update(folder, NEW, workers=1)


def start(work, folder, moment=None, fault=None):
    """Fork ``work``, with ``fault`` before its ``moment``-th change to the disk."""
    context = multiprocessing.get_context("fork")
    count = context.RawValue("i", 0)

    def hook(event, args):
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        # Zarr's own writes are many, and alike: one moment stands for each of its files.
        if (writes or event in CHANGES) and not (writes and str(args[0]).endswith(".partial")):
            count.value += 1
            if count.value == moment:
                fault()

    def child():
        sys.addaudithook(hook)
        try:
            work(folder)
        except rf.StoreError as error:
            os._exit(3 if "No space left" in str(error) else 4)

    process = context.Process(target=child, daemon=True)
    process.start()
    return process, count


def finish(process, count):
    process.join(120)
    process.kill()
    return process.exitcode, count.value


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The run before and after its new dates. Making them also imports all that children need."""
    folder = tmp_path_factory.mktemp("runs")
    return rf.run(SMALL, folder / "old", data=OLD, report=False), first_run(folder / "new")


def place(folder, runs, previous):
    folder.mkdir()
    if previous:
        shutil.copytree(runs[0].path, folder / "run")
    return folder / "run"


@pytest.mark.parametrize("work", [first_run, next_update])
def test_a_kill_at_any_of_20_moments_loses_nothing(work, runs, tmp_path, fitted, monkeypatch):
    monkeypatch.setattr("riskframe.scenario.fits.CHECKPOINT_SHARE", np.inf)  # after every block
    status, total = finish(*start(work, place(tmp_path / "dry", runs, work is next_update)))
    assert status == 0
    # One seeded moment in each twentieth of the work.
    moments = 1 + ((np.arange(20) + np.random.default_rng(0).random(20)) * total / 20).astype(int)
    before, resumed = contents(runs[0].path), set()
    for number, moment in enumerate(moments):
        previous = work is next_update or number % 2
        folder = place(tmp_path / str(number), runs, previous)
        assert finish(*start(work, folder, moment, kill))[0] == -signal.SIGKILL
        if folder.exists() and contents(folder) != before:
            assert_same_results(rf.open_run(folder), runs[1])
        else:
            assert folder.exists() == bool(previous)
        fitted.clear()
        assert_same_results(work(folder), runs[1])
        assert [path.name for path in folder.parent.iterdir()] == ["run"]
        resumed.add(len(fitted))
    assert 0 in resumed and resumed & {1, 2}, "finished blocks were fitted again"


@pytest.mark.parametrize("work", [first_run, next_update])
def test_a_full_disk_leaves_the_previous_results_whole(work, runs, tmp_path):
    total = finish(*start(work, place(tmp_path / "dry", runs, True)))[1]
    for moment in total // 8, total // 3, total // 2:
        folder = place(tmp_path / str(moment), runs, True)
        assert finish(*start(work, folder, moment, fill_disk))[0] == 3
        assert_unchanged(folder, contents(runs[0].path))
    assert_same_results(work(folder), runs[1])


def test_two_writers_cannot_share_a_run(runs, tmp_path):
    folder = place(tmp_path / "both", runs, True)
    context = multiprocessing.get_context("fork")
    paused, go = context.Event(), context.Event()
    first = start(next_update, folder, 40, lambda: (paused.set(), go.wait(120)))
    assert paused.wait(120)
    for work in first_run, next_update:
        with pytest.raises(rf.StoreError, match="Another process is writing"):
            work(folder)
    assert_same_results(rf.open_run(folder), runs[0])
    go.set()
    assert finish(*first)[0] == 0
    assert_same_results(rf.open_run(folder), runs[1])
