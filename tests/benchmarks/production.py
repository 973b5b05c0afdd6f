"""Updates against refits, sizes on disk, two workers against one, and a cluster's tasks.

python tests/benchmarks/production.py update PRICES
python tests/benchmarks/production.py size PRICES
python tests/benchmarks/production.py workers PRICES
python tests/benchmarks/production.py tasks PRICES
python tests/benchmarks/production.py large [ASSETS DAYS]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import cloudpickle
import numpy as np
import pandas as pd
import xarray as xr

import riskframe as rf
from riskframe.executors import running

#: What the estimate for a cluster assumes: bytes a second through the client, and its workers.
LINK, WORKERS = 1.25e9, 100


def timed(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def plain_svd(window, factors):
    """A slow discovery, as an author would first write it."""
    return np.linalg.svd(window.scaled, full_matrices=False)[2][:factors].T


def riskframe(*arguments):
    """The seconds that a command takes, with Python's start."""
    command = [sys.executable, "-m", "riskframe", *arguments]
    return timed(subprocess.run, command, check=True, capture_output=True)


def gigabytes(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e9


def update(folder, path):
    """One more day, read from a file of the whole history, against running it all again."""
    table, file, run = rf.load(path).to_pandas(), folder / "returns.parquet", folder / "run"
    table.iloc[:-6].to_parquet(file)
    refit = riskframe("run", file, "--out", run)

    def days(stops, step):
        return [table.iloc[:stop].to_parquet(file) or step() for stop in stops]

    command = np.median(days([-5, -4, -3], lambda: riskframe("update", run)))
    python = np.median(days([-2, -1, None], lambda: timed(rf.update, run)))
    print(f"{table.shape[1]} assets, {len(table)} dates, {len(table) % 64} in the last block")
    print(f"riskframe run {refit:.1f} s; riskframe update {command:.2f} s ({refit / command:.1f}x)")
    print(f"rf.update {python:.2f} s ({refit / python:.0f}x)")


def size(folder, path):
    """The default run of a file, on the disk and as it would be in memory."""
    run = rf.run(path, folder / "run", report=False)
    model = run.models["default"]
    print(f"{run.info['assets']} assets, {run.info['dates']} dates: {gigabytes(run.path):.3f} GB")
    for name, array in model.items():
        stored = gigabytes(run.path / "models/default.zarr" / name)
        print(f"{name:24}{stored:7.3f} GB of {array.nbytes / 1e9:.3f}")


def workers(folder, path):
    returns = rf.load(path)[-2560:]
    options = {"preset": "classic", "discovery": plain_svd}
    one, two, warm = (timed(rf.fit, returns, workers=count, **options) for count in (1, 2, 2))
    print(f"a plain SVD on {returns.shape}: one worker {one:.1f} s, two {two:.1f} s")
    print(f"{one / two:.2f}x, starting the processes included; {one / warm:.2f}x once they run")


def tasks(folder, path):
    """Time and weigh each task of three studies, and estimate them on a cluster.

    The estimate is the client's own work, plus packing and sending every task and result, plus
    the tasks' time in rounds of 100, with no overlap between the three.
    """
    returns = rf.load(path)[-1280:]
    model = rf.fit(returns, store=folder / "model.zarr")
    grid = {"max_weight": [0.02, 0.05], "cost_bps": [1, 2, 5, 10, 20]}
    scenario = {"backtests": {"b": {"strategy": "min_variance", "grid": grid}}}
    studies = {
        # Each is a small study, and how many times larger the one that is named is.
        "slow discovery, 20 years": (
            lambda: rf.fit(returns, preset="classic", discovery=plain_svd, workers=1),
            4,
        ),
        "stress, 1,000,000 paths": (
            lambda: rf.stress(model, "equal_weight", [{}], paths=20_000, workers=1),
            50,
        ),
        "grid, 1,000 backtests of 5 years": (
            lambda: rf.run(scenario, folder / "grid", data=returns, workers=1, report=False),
            100,
        ),
    }
    print("study | tasks | s a task | MB out | MB back | one worker s | 100 workers s (estimate)")
    for name, (study, scale) in studies.items():
        log = []

        def spy(function, task, alone, log=log, run=running.run):
            start = time.perf_counter()
            result = run(function, task, alone)
            middle = time.perf_counter()
            out, back = (len(cloudpickle.dumps(x)) for x in ((function, task), result))
            kind = getattr(function, "func", function).__name__
            log.append((kind, start, middle - start, time.perf_counter() - middle, out, back))
            return result

        with mock.patch("riskframe.executors.tasks.run", spy):
            start, total = time.perf_counter(), timed(study)
        frame = pd.DataFrame(log, columns=["kind", "start", "work", "packing", "out", "back"])
        last = frame[frame["kind"] == frame["kind"].iloc[-1]]
        # What comes before the first task, such as the grid's fit, is done once at any scale.
        once = last["start"].iloc[0] - start
        own = total - once - last["work"].sum() - last["packing"].sum()
        count, work = len(last) * scale, last["work"].mean()
        sending = scale * (last["packing"].sum() + (last["out"] + last["back"]).sum() / LINK)
        alone = once + scale * own + count * work
        cluster = once + scale * own + sending + np.ceil(count / WORKERS) * work
        sizes = f"{last['out'].mean() / 1e6:.2f} | {last['back'].mean() / 1e6:.2f}"
        print(f"{name} | {count} | {work:.2f} | {sizes} | {alone:.0f} | {cluster:.0f}")


def large(folder, assets="5000", days="5000"):
    """The default fit, metrics, a monthly backtest and the report, and their peak memory."""
    rng, assets, days = np.random.default_rng(0), int(assets), int(days)
    values = rng.standard_normal((days, assets))
    values += rng.standard_normal((days, 10)) @ rng.normal(0.2, 0.3, (10, assets))
    coords = {"date": pd.bdate_range("2004", periods=days), "asset": range(assets)}
    xr.DataArray(0.01 * values, coords).to_pandas().add_prefix("A").to_parquet(folder / "r.parquet")
    del values
    text = 'data.path = "r.parquet"\nbacktests.b = { strategy = "min_variance", cost_bps = 10 }'
    (folder / "s.toml").write_text(text)
    seconds = riskframe("run", folder / "s.toml", "--out", folder / "run")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    disk = gigabytes(folder / "run")
    print(f"{assets} assets, {days} days: {seconds:.0f} s, {peak:.2f} GiB, {disk:.2f} GB on disk")


if __name__ == "__main__":
    benchmark = {one.__name__: one for one in (update, size, workers, tasks, large)}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch), *sys.argv[2:])
