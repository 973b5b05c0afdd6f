"""How each feature's time grows with assets and days, on complete and ragged made-up panels.

python -m tests.benchmarks.scale [ASSETSxDAYS ...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import riskframe as rf
from tests.markets import planted


def made_up(assets, days, ragged):
    """In a ragged panel a fifth of the assets list late, a fifth leave and 1% of prices lack."""
    prices = 100 * (1 + planted(days, assets, min(10, assets // 4))).cumprod()
    if not ragged:
        return prices
    rng, rows = np.random.default_rng(1), np.arange(days)[:, None]
    kind, when = np.arange(assets) % 5, rng.integers(1, days - 1, assets)
    absent = (kind == 1) & (rows < when) | (kind == 2) & (rows > when)
    return prices.mask(absent | (rng.random(prices.shape) < 0.01))


def seconds(folder, assets, days, ragged):
    file, holdings, found = folder / "prices.csv", folder / "holdings.csv", {}
    prices = made_up(assets, days, ragged)
    prices.to_csv(file, float_format="%.8g")
    pd.Series(5 / assets, prices.columns[::5].rename("asset"), name="weight").to_csv(holdings)

    signal = prices.pct_change(60, fill_method=None).rename_axis("date")
    signal.to_parquet(folder / "signal.parquet")
    groups = {"sector": {asset: f"S{at % 4}" for at, asset in enumerate(prices)}}

    def timed(name, function, *args, **kwargs):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        found[name] = time.perf_counter() - start
        return result

    def command(name, *words):
        line = [sys.executable, "-m", "riskframe", name, *words]
        timed(f"riskframe {name}", subprocess.run, line, check=True, capture_output=True)

    returns = timed("load", rf.load, file)
    timed("data quality", rf.data_quality, returns)
    timed("classic fit", rf.fit, returns, preset="classic")
    model = timed("default fit", rf.fit, returns)
    timed("evaluate", rf.evaluate, model)
    timed("portfolio risk", rf.portfolio_risk, model, holdings, horizon=10)
    timed("daily equal weight", rf.backtest, model, "equal_weight", rebalance="daily", cost_bps=5)
    timed("monthly minimum variance", rf.backtest, model, "min_variance", cost_bps=5)
    timed("stress, 2,000 paths", rf.stress, model, holdings, [{"volatility": 2}], paths=2000)
    timed("risk report", rf.risk_report, model, holdings, benchmark="equal_weight")
    timed("signal analysis", rf.analyse_signal, model, signal)
    timed("today's trades", rf.optimise, model, "min_variance")
    del model
    panel = timed("load a panel", rf.load_panel, file, fields={"market_cap": prices}, groups=groups)
    timed("hybrid fit", rf.fit, panel, preset="hybrid")

    run, earlier = folder / "run", folder / "earlier.parquet"
    timed("scenario and report", rf.run, file, run, overwrite=True)
    returns.to_pandas()[:-1].to_parquet(earlier)
    command("run", earlier, "--out", run, "--overwrite")
    returns.to_pandas().to_parquet(earlier)
    command("update", run)
    command("report", run)
    command("risk", holdings, run)
    command("stress", holdings, run, "--volatility", "2", "--paths", "2000")
    command("signal", folder / "signal.parquet", run)
    return found


if __name__ == "__main__":
    sizes = sys.argv[1:] or ["20x1260", "500x1260", "5000x1260"]
    with tempfile.TemporaryDirectory() as scratch:
        seconds(Path(scratch), 20, 300, True)  # imports
        table = {
            (size, kind): seconds(Path(scratch), *map(int, size.split("x")), kind == "ragged")
            for size in sizes
            for kind in ("complete", "ragged")
        }
    print(pd.DataFrame(table).round(3).to_string(na_rep=""))
