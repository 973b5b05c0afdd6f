"""The time, memory and size of the report of stored runs.

python tests/benchmarks/report.py RUN [RUN ...]
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import riskframe as rf


def seconds(folder, file):
    """One report's CPU time, opening the run included."""
    start = time.process_time()
    rf.report.write_report(folder, file)
    return time.process_time() - start


def main(folders):
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "report.html"
        for folder in folders:
            best = min(seconds(folder, file) for _ in range(4))
            tracemalloc.start()
            seconds(folder, file)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            size = file.stat().st_size
            print(
                f"{folder}: {best:.2f} s, {peak / 1e6:.0f} MB of memory, {size / 1e6:.1f} MB page"
            )


if __name__ == "__main__":
    main(sys.argv[1:])
