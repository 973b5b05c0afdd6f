"""The cost of rf.evaluate against the classic fit, and the soundness of the factor count.

python -m tests.benchmarks.evaluation PRICES
"""

import sys
import time

import numpy as np
import pandas as pd

import riskframe as rf
from riskframe.evaluation import count_factors
from tests.evaluation.markets import KINDS, market


def seconds(function, *args, **options):
    """The best of two runs, and the result."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        result = function(*args, **options)
        times.append(time.perf_counter() - start)
    return min(times), result


def cost(returns):
    table = {}
    for size in 20, 100, 450:
        panel = returns.isel(date=slice(-1500, None), asset=slice(size))
        fit, classic = seconds(rf.fit, panel, preset="classic")
        table[panel.sizes["asset"]] = {
            "classic fit, s": fit,
            "evaluating it / fit": seconds(rf.evaluate, classic)[0] / fit,
            "evaluating the default / fit": seconds(rf.evaluate, rf.fit(panel))[0] / fit,
        }
    return pd.DataFrame(table).T.rename_axis("assets").round(2)


def soundness(markets=100):
    def right(assets, factors, kind):
        windows = [market(assets, factors, kind, seed) for seed in range(markets)]
        return (count_factors(np.array(windows)) == factors).mean()

    cases = [(assets, factors) for assets in (30, 100, 500) for factors in (0, 5)]
    table = {
        f"{n} assets, {k} factors": {kind: right(n, k, kind) for kind in KINDS} for n, k in cases
    }
    return pd.DataFrame(table).T


if __name__ == "__main__":
    print(cost(rf.load(sys.argv[1])).to_string(), end="\n\n", flush=True)
    print("The share of markets counted right", soundness().to_string(), sep="\n")
