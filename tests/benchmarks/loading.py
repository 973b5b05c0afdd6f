"""Time `rf.load` against a bare polars read of the same file, and measure its peak memory.

python tests/benchmarks/loading.py FOLDER [--assets 3000] [--days 5000] [--only long]

The made-up files are written to FOLDER once, and kept for later runs.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

import riskframe as rf

# A new process reports its own high-water mark, which is not inherited as ru_maxrss is.
PEAK = """
import sys, riskframe
riskframe.load(sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


def prices(assets, days, ragged=False):
    rng = np.random.default_rng(0)
    values = (50 * np.exp(rng.normal(0, 0.015, (days, assets)).cumsum(axis=0))).round(4)
    if ragged:
        rows = np.arange(days)[:, None]
        first, last = (
            rng.integers(-days, days // 2, assets),
            rng.integers(days // 2, 2 * days, assets),
        )
        values[(rows < first) | (rows > last) | (rng.random(values.shape) < 0.002)] = np.nan
    frame = pl.DataFrame(values, [f"S{at:04}" for at in range(assets)], nan_to_null=True)
    dates = np.busday_offset("2004-01-02", np.arange(days))
    return frame.insert_column(0, pl.Series("date", dates))


def long_form(frame):
    return frame.unpivot(index="date", variable_name="ticker", value_name="close")


def write_folder(frame, path):
    path.mkdir()
    for name in frame.columns[1:]:
        frame.select("date", close=name).write_csv(path / f"{name}.csv")


def read_folder(path):
    return [pl.read_csv(file) for file in path.iterdir()]


def read_european(path):
    return pl.read_csv(path, separator=";", decimal_comma=True)


def write_european(frame, path):
    frame.write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y")


def read_marked(path):
    return pl.read_csv(path, null_values="NA")


#: File name: whether it is ragged, how it is written, and the bare read.
CASES = {
    "wide.csv": (False, pl.DataFrame.write_csv, pl.read_csv),
    "ragged.csv": (True, pl.DataFrame.write_csv, pl.read_csv),
    "marked.csv": (True, lambda frame, path: frame.write_csv(path, null_value="NA"), read_marked),
    "european.csv": (False, write_european, read_european),
    "wide.parquet": (False, pl.DataFrame.write_parquet, pl.read_parquet),
    "long.csv": (False, lambda frame, path: long_form(frame).write_csv(path), pl.read_csv),
    "folder": (False, write_folder, read_folder),
}


def seconds(job, path):
    start = time.perf_counter()
    job(path)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--assets", type=int, default=3000)
    parser.add_argument("--days", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="*", default=list(CASES), choices=list(CASES))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"{args.assets} assets by {args.days} days, best of {args.repeats}")
    for name in args.only:
        ragged, write, bare = CASES[name]
        path = args.folder / f"{args.assets}x{args.days}-{name}"
        if not path.exists():
            write(prices(args.assets, args.days, ragged), path)
        if not args.repeats:
            continue
        times = [(seconds(bare, path), seconds(rf.load, path)) for _ in range(args.repeats)]
        theirs, ours = np.min(times, axis=0)
        line = f"{name:14} polars {theirs:7.3f} s   rf.load {ours:7.3f} s   {ours / theirs:5.2f}x"
        if name in ("wide.csv", "long.csv") and sys.platform == "linux":
            peak = subprocess.check_output([sys.executable, "-c", PEAK, path])
            line += f"   peak {int(peak) / 2**20:.2f} GiB"
        print(line, flush=True)


if __name__ == "__main__":
    main()
