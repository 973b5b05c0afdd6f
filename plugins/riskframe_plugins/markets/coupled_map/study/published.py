"""The paper's results beside ours, as rows of quantity, published, measured and agreement."""

from typing import Any

import numpy as np
import xarray as xr

from riskframe_plugins.markets.coupled_map.calibration import autocorrelation_tests
from riskframe_plugins.markets.coupled_map.network import DELTA, GAMMA, R0
from riskframe_plugins.markets.coupled_map.study.local import moments, samples

Row = list[str]


def _row(quantity: str, published: str, measured: str, agrees: Any) -> Row:
    return [quantity, published, measured, "yes" if agrees else "no"]


def _listed(values: Any, digits: int = 3) -> str:
    return ", ".join(f"{float(value):.{digits}f}" for value in values)


def local_rows(grid: xr.Dataset | None, seed: int) -> list[Row]:
    """Section II.2. ``grid`` is the calibration to a real series, which in the paper is NFLX."""
    mean, spread, _, kurtosis = moments(samples(seed).ravel())
    rows = [
        _row(
            "Uncoupled mean, spread and excess kurtosis",
            "0.001, 0.026, 2",
            f"{mean:.4f}, {spread:.4f}, {kurtosis:.2f}",
            np.allclose([mean, spread, kurtosis], [0.001, 0.026, 2], 0, [5e-4, 5e-4, 0.3]),
        )
    ]
    for delta, published in [(0.1, 2.01), (0.5, 0.05)]:
        values = autocorrelation_tests(samples(seed, delta))[0]
        low, middle, high = np.quantile(values, [0.025, 0.5, 0.975])
        measured = f"median {middle:.2f}; 95% of paths from {low:.2f} to {high:.2f}"
        quantity = f"Durbin-Watson at δ = {delta}"
        rows.append(_row(quantity, f"{published}, one path", measured, low <= published <= high))
    if grid is None:
        return rows
    error = float(grid["mse"].sel(r0=R0, gamma=GAMMA, delta=DELTA))
    close, uncorrelated = float((grid["mse"] <= 0.0042).mean()), float(grid["uncorrelated"].mean())
    return [
        *rows,
        _row("MSE of the chosen map", "0.0016 on NFLX", f"{error:.4f}", abs(error - 0.0016) < 3e-4),
        _row("Grid with MSE ≤ 0.0042", "75% on NFLX", f"{close:.0%}", abs(close - 0.75) < 0.05),
        _row(
            "Grid with no autocorrelation",
            "86%",
            f"{uncorrelated:.0%}",
            abs(uncorrelated - 0.86) < 0.05,
        ),
    ]


def network_rows(sweep: xr.Dataset) -> list[Row]:
    """Section III, for as much of it as the sweep covers."""
    stable = sweep.sel(
        coupling=(sweep["coupling"] > 0.36 + 1e-9) & (sweep["coupling"] < 0.58 + 1e-9)
    )
    several, rows = stable.sel(clusters=sweep["clusters"] > 1), []
    if several["count_exact"].size:
        exact = several["count_exact"]
        sizes = f"M = {_listed(several['clusters'], 0)}"
        measured = (
            f"{float(exact.mean()):.2%} of runs; {float(exact.min()):.1%} at the worst setting"
        )
        rows.append(
            _row(f"M̂ = M for 0.36 < ε ≤ 0.58, {sizes}", "every run", measured, exact.min() >= 0.99)
        )
        rows += _entropy_rows(several, sizes)
    if 1 in sweep["clusters"] and stable["coupling"].size:
        single = stable.sel(clusters=1).max()
        usual, other = float(single["count_spread"]), float(single["count_spread_by_correlation"])
        measured = f"spread up to {usual:.2f}, or {other:.2f} from the correlation matrix"
        rows.append(
            _row("M̂ is erratic there for M = 1", "spread up to 0.5", measured, usual > 0.25)
        )
    if 0.5 in sweep["coupling"]:
        explained = float(sweep["explained"].sel(coupling=0.5).min())
        rows.append(
            _row("Explained variance at ε = 0.5", "1", f"{explained:.4f}", explained > 0.9999)
        )
    return rows


def _entropy_rows(several: xr.Dataset, sizes: str) -> list[Row]:
    """A trend needs two values of M, and the paper gives a level only at the ends of its range."""
    mean, spread = (several[f"entropy_{name}"].mean("coupling") for name in ("mean", "spread"))
    ends = {m: level for m, level in {2: 0.25, 6: 0.075}.items() if m in several["clusters"]}
    rows = []
    if len(mean) > 1:
        rises = all(np.diff(mean) > 0)
        rows.append(_row(f"Mean entropy there, {sizes}", "rises with M", _listed(mean), rises))
    if len(spread) > 1 or ends:
        near = all(abs(spread.sel(clusters=m) - level) < 0.02 for m, level in ends.items())
        published = "about 0.25 at M = 2, falling to 0.075 at M = 6"
        agrees = near and all(np.diff(spread) < 0)
        rows.append(_row(f"Spread of entropy there, {sizes}", published, _listed(spread), agrees))
    return rows
