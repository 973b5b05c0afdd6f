"""`fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xarray as xr

from riskframe.engine.prepare import prepare
from riskframe.engine.recipe import with_recipe
from riskframe.executors import Workers, check_workers
from riskframe.progress import progress
from riskframe.registry import Registry

#: A larger model is kept in a temporary folder and read lazily.
IN_MEMORY_BYTES = 2**30


def fit(
    returns: Any,
    *,
    preset: str = "default",
    discovery: Any = "pca",
    forecaster: Any = None,
    styles: Any = None,
    groups: Any = None,
    blocks: Sequence[Any] | None = None,
    signals: Any = None,
    factors: int | Literal["auto"] | None = None,
    window: int | None = None,
    warm_up: int | None = None,
    min_history: int | None = None,
    tau_f: float | None = None,
    tau_s: float | None = None,
    proxy_factors: int | None = None,
    refit_every: int | None = None,
    robust: bool | None = None,
    unit_length: bool | None = None,
    calibrate: bool | None = None,
    lookbacks: Sequence[int] | None = None,
    long_only_probe: bool | None = None,
    seed: int | None = None,
    periods_per_year: int | None = None,
    registry: Registry | None = None,
    workers: Workers = None,
    store: str | Path | None = None,
    **options: Any,
) -> xr.Dataset:
    """Roll a factor model through the returns, with a covariance forecast on every date.

    A setting that is None takes the preset's value. Times are counted in rows of the data.

    Parameters
    ----------
    returns
        Simple returns by date and asset: a DataArray, or a pandas or polars frame. Or a panel from
        `load_panel`, whose other variables the model then keeps.
    preset
        "default"; "classic" for the two-step procedure as it was published; or "hybrid" for a
        market, groups and styles, and then the factors that the discovery finds in what is left.
    discovery
        What finds the loadings: a name, a class, an instance, a function of (window, factors) or
        a scikit-learn decomposition.
    forecaster
        What forecasts the covariance: a name, a class, an instance, a function of a window, or an
        estimator with ``covariance_``, such as ``LedoitWolf()``. The default is "adaptive", or
        "factor" in the classic preset.
    styles
        The hybrid's styles. A list names them all. A dict adds to the built-in ones: each value is
        a field's name, a function of a `Lookback`, or False to leave that style out.
    groups
        The names of the hybrid's groupings. The default is all the panel's but "currency".
    blocks
        The model's blocks of factors in order, in place of ``discovery`` and the preset's. Each is
        "market", a discovery, or a dict with the key "groups", "styles", "loadings" (names of
        fields) or "discovery". The last kind also takes that block's own settings and options.
    signals
        Signals that portfolios will be optimised on, so that the forecast is calibrated for those
        books too: names of the panel's fields, a table by date and asset, or a dict of tables. The
        model keeps a table as a field.
    factors
        The number of found factors, or "auto" to choose it at every refit.
    window
        The most dates that a discovery, or a forecaster of one window, sees.
    warm_up
        The dates needed before the first fit.
    min_history
        The returns that an asset needs in the window to take part in the discovery.
    tau_f, tau_s
        The decay times of the weights in the first and the second step.
    proxy_factors
        The factors that the first step removes to find specific volatility.
    refit_every
        The dates between refits.
    robust
        Cap outliers, drop stale quotes and give turbulent days less weight.
    unit_length
        Give each factor's loadings a length of 1, and not a root mean square of 1.
    calibrate
        Correct the forecast by the past errors of its own optimised portfolios.
    lookbacks
        Books built on returns over so many past dates, or between two of them, are calibrated.
    long_only_probe
        Calibrate the long-only minimum-variance book too.
    seed
        The seed that the discovery and the forecaster are given.
    periods_per_year
        For annualised figures. By default it follows from the dates.
    registry
        Where to look up names, if not among the installed plugins alone.
    workers
        A number of local workers, or a Dask client or its address.
    store
        A new Zarr folder to which the model streams. It is then read lazily.
    **options
        The discovery's and the forecaster's own options.

    Returns
    -------
    xarray.Dataset
        The loadings, factor returns, residuals and forecast of every date. Whatever carries a
        date is known at its close.

    Examples
    --------
    >>> model = rf.fit(rf.load("prices.csv"), discovery="sparse_pca", factors=5, alpha=2)
    >>> rf.covariance(model, "2023-12-29")

    References
    ----------
    T. Cole, "Statistical factor models, and factor discovery", 2025.
    """
    settings = {
        "styles": styles,
        "groups": groups,
        "blocks": blocks,
        "signals": signals,
        "factors": factors,
        "window": window,
        "warm_up": warm_up,
        "min_history": min_history,
        "tau_f": tau_f,
        "tau_s": tau_s,
        "proxy_factors": proxy_factors,
        "refit_every": refit_every,
        "robust": robust,
        "unit_length": unit_length,
        "calibrate": calibrate,
        "lookbacks": lookbacks,
        "long_only_probe": long_only_probe,
        "seed": seed,
    }
    options |= {name: value for name, value in settings.items() if value is not None}
    options |= {"discovery": discovery, "forecaster": forecaster, "registry": registry}
    check_workers(workers)
    prepared = prepare(returns, preset=preset, periods_per_year=periods_per_year, **options)
    model, options = prepared.template(), options | {"preset": preset}
    count = len(prepared.roll.block_rows())
    if store is not None or model.nbytes > IN_MEMORY_BYTES:
        from riskframe.store import write_cubes

        fitted = progress(prepared.blocks(workers=workers), "fit", count)
        return with_recipe(write_cubes(store, model, fitted), options)
    arrays = {name: np.empty(array.shape, array.dtype) for name, array in model.items()}
    for _ in progress(prepared.blocks(workers=workers, out=arrays), "fit", count):
        pass
    return with_recipe(model.copy(deep=False, data=arrays), options)
