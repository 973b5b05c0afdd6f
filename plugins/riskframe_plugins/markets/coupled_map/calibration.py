"""Fitting the local map to one series of returns, as in section II.2 of the paper."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import riskframe as rf
from riskframe.simulation import check_count, generators
from riskframe_plugins.markets.coupled_map.network import Network

if TYPE_CHECKING:
    import xarray as xr

#: The paper's grid.
R0_GRID = np.round(np.arange(-20, 21) * 0.001, 3)
GAMMA_GRID = np.arange(5.0, 101.0)
DELTA_GRID = np.append(np.round(np.arange(5, 21) * 0.001, 3), [0.03, 0.04, 0.05, 0.1, 0.25, 0.75])

#: The paths behind each δ's distribution and median statistics.
_PATHS = 100


def uncoupled(delta: float, days: int, paths: int, seed: int) -> np.ndarray:
    """(path, day) orbits of the local map alone, as γ(r − r0)."""
    network = Network(np.ones((1, 1, 1)), delta)
    return network.run(np.zeros((days, 1)), generators(seed, range(paths)))[:, 0, :, 0]


def autocorrelation_tests(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Durbin-Watson statistic and the Ljung-Box p-value at lag 1, of (..., day) series."""
    from scipy.special import chdtrc

    days = series.shape[-1]
    centred = series - series.mean(axis=-1, keepdims=True)
    squares = np.vecdot(centred, centred)
    lagged = np.vecdot(centred[..., 1:], centred[..., :-1]) / squares
    durbin_watson = (np.diff(centred) ** 2).sum(axis=-1) / squares
    return durbin_watson, chdtrc(1, days * (days + 2) / (days - 1) * lagged**2)


def calibrate(
    returns: Any,
    criterion: str = "distribution",
    *,
    r0: Sequence[float] | None = None,
    gamma: Sequence[float] | None = None,
    delta: Sequence[float] | None = None,
    seed: int = 0,
) -> "xr.Dataset":
    """Score a grid of local maps against one asset's returns. ``attrs["best"]`` is the winner.

    ``criterion="mse"`` is the paper's: the mean squared error against one chaotic path, day by
    day. It rewards a flat path. The default takes the δ whose Durbin-Watson statistic is nearest
    the series', and the r0 and γ whose quantiles are nearest, off the grid unless one is given.
    """
    import xarray as xr

    if criterion not in ("distribution", "mse"):
        raise rf.OptionError(f"criterion must be 'distribution' or 'mse', not {criterion!r}.")
    check_count("seed", seed, least=0)
    series = one_series(returns)
    means = _grid("r0", r0, R0_GRID, -0.5, 0.5)
    gammas, deltas = (
        _grid("gamma", gamma, GAMMA_GRID, 1, 1e6),
        _grid("delta", delta, DELTA_GRID, 1e-4, 0.99),
    )
    if len(means) * len(gammas) * len(deltas) > 20_000_000 or len(deltas) > 1000:
        raise rf.LimitError("The grid has at most 20,000,000 points and 1,000 values of delta.")
    orbits = np.stack([uncoupled(float(value), len(series), _PATHS, seed) for value in deltas])
    ordered = np.sort(series)
    quantiles = np.sort(orbits.reshape(len(deltas), -1)).reshape(len(deltas), -1, _PATHS).mean(-1)
    durbin_watson, ljung_box = autocorrelation_tests(orbits)
    own_durbin_watson, own_ljung_box = map(float, autocorrelation_tests(series))
    axes = ("r0", "gamma", "delta")
    grid = xr.Dataset(
        {
            "mse": (axes, _squared_error(series, orbits[:, 0], means, gammas)),
            "distance": (axes, np.sqrt(_squared_error(ordered, quantiles, means, gammas))),
            "durbin_watson": ("delta", np.median(durbin_watson, axis=1)),
            "ljung_box": ("delta", np.median(ljung_box, axis=1)),
            "uncorrelated": (
                "delta",
                ((ljung_box >= 0.05) & (abs(durbin_watson - 2) < 0.25)).mean(axis=1),
            ),
        },
        coords={"r0": means, "gamma": gammas, "delta": deltas},
    )
    if criterion == "mse":
        best = _lowest(grid["mse"])
    else:
        nearest = abs(grid["durbin_watson"].values - own_durbin_watson).argmin()
        best = _lowest(grid["distance"].isel(delta=[nearest]))
        if r0 is None and gamma is None:
            slope, intercept = np.polyfit(quantiles[nearest], ordered, 1)
            best |= {"r0": float(intercept), "gamma": float(1 / slope)}
    return grid.assign_attrs(
        best=best, criterion=criterion, durbin_watson=own_durbin_watson, ljung_box=own_ljung_box
    )


def _squared_error(
    target: np.ndarray, orbits: np.ndarray, means: np.ndarray, gammas: np.ndarray
) -> np.ndarray:
    """mean((r0 + z/γ − R)²) over the grid. An orbit z depends on δ alone, so moments suffice."""
    misses = [orbits / gamma - target for gamma in gammas]
    bias, variance = np.array([(miss.mean(axis=1), miss.var(axis=1)) for miss in misses]).swapaxes(
        0, 1
    )
    return variance + (bias + means[:, None, None]) ** 2


def _lowest(scores: "xr.DataArray") -> dict[str, float]:
    place = np.unravel_index(scores.values.argmin(), scores.shape)
    return {str(dim): float(scores[dim][i]) for dim, i in zip(scores.dims, place, strict=True)}


def one_series(returns: Any) -> np.ndarray:
    """One asset's checked returns, without its gaps."""
    try:
        values = np.asarray(returns, dtype=float).squeeze()
    except (TypeError, ValueError):
        raise rf.DataError("Calibration needs returns as numbers, such as from rf.load.") from None
    if values.ndim != 1:
        raise rf.DataError(f"Calibration needs one asset's returns, not the shape {values.shape}.")
    values = values[~np.isnan(values)]
    if len(values) < 20 or not np.isfinite(values).all() or not np.ptp(values):
        raise rf.DataError("Calibration needs at least 20 finite returns that are not all equal.")
    if values.min() > 0 or values.min() < -1:
        raise rf.DataError("These look like prices or percentages. Calibration needs returns.")
    return values


def _grid(name: str, given: Any, default: np.ndarray, low: float, high: float) -> np.ndarray:
    try:
        values = np.unique(np.asarray(default if given is None else given, dtype=float))
    except (TypeError, ValueError):
        values = np.empty(0)
    if not (len(values) and low <= values[0] and values[-1] <= high):
        raise rf.OptionError(f"{name} must be numbers from {low:g} to {high:g}, not {given!r:.60}.")
    return values
