"""From the refits of a block of dates to its daily loadings, factor returns and residuals."""

from typing import Any, NamedTuple

import numpy as np

from riskframe.engine.alignment import align
from riskframe.engine.discoveries import checked_call, given_names
from riskframe.engine.two_step import Fits
from riskframe.errors import DataError


class Yesterday(NamedTuple):
    """What the next block needs of the last date. All zeros is the time before any fit."""

    found: np.ndarray  #: (asset, factor) the latest refit's loadings, aligned
    found_scale: np.ndarray  #: (asset) and its specific volatility
    loadings: np.ndarray  #: (asset, factor)
    scale: np.ndarray  #: (asset)


class Daily(NamedTuple):
    """Loadings on the date before a block and on each of its dates. Uncovered assets hold 0."""

    loadings: np.ndarray  #: (1 + date, asset, factor)
    scale: np.ndarray  #: (1 + date, asset) the specific volatility that weights the regression


def before_any_fit(assets: int, width: int) -> Yesterday:
    """The state that the first block starts from."""
    loadings, scale = np.zeros((assets, width)), np.zeros(assets)
    return Yesterday(loadings, scale, loadings, scale)


def daily_loadings(
    fits: Fits,
    refits: np.ndarray,
    units: np.ndarray,
    yesterday: Yesterday,
    discovery: Any,
    unit_length: bool,
) -> tuple[Daily, Yesterday]:
    """Carry each refit forward to the next, in return units.

    ``refits`` are the fits' positions in the block. ``units`` (date, asset) is what the returns
    were divided by, and 0 for an asset that is not listed. A listed asset that took no part in
    the discovery gets the mean loadings of those that did, unless the factors are given.
    """
    given = bool(given_names(discovery))
    found = fits.loadings
    if not given and len(refits):
        market_first = getattr(discovery, "market_first", False)
        found = align(found, yesterday.found, market_first, units[refits])
    found = np.concatenate([yesterday.found[None], found])
    found_scale = np.concatenate([yesterday.found_scale[None], fits.scale])
    last = found[-1].copy(), found_scale[-1].copy()
    if not given:
        absent = found_scale == 0
        fit, asset = np.nonzero(absent)
        share = ~absent / np.maximum((~absent).sum(axis=1, keepdims=True), 1)
        found[fit, asset] = (share[:, None] @ found)[fit, 0]
        found_scale[fit, asset] = np.vecdot(share, found_scale)[fit]

    latest = np.searchsorted(refits, np.arange(-1, len(units)), side="right")
    loadings, scale = found[latest], found_scale[latest]
    loadings[0], scale[0] = yesterday.loadings, yesterday.scale
    scale[1:] *= units
    today = loadings[1:]
    today *= units[..., None]
    if not given:
        squares = np.einsum("daf,daf->df", today, today)
        if not unit_length:
            squares /= np.count_nonzero(scale[1:], axis=1).clip(1)[:, None]
        today *= np.where(squares > 0, squares, 1)[:, None] ** -0.5
    return Daily(loadings, scale), Yesterday(*last, loadings[-1].copy(), scale[-1].copy())


def regress(daily: Daily, returns: np.ndarray) -> np.ndarray:
    """(date, factor) weighted least squares on yesterday's loadings: (BᵀWB)⁻¹ BᵀW r, W = 1/σ².

    Only the assets with a return count. On a date with none, the factor returns are NaN.
    """
    loadings, scale = daily.loadings[:-1], daily.scale[:-1]
    used = (scale > 0) & ~np.isnan(returns)
    weighted = (loadings * (used / np.where(used, scale, 1) ** 2)[..., None]).mT
    gram = weighted @ loadings
    # A trace of ridge picks the smallest answer where factors are unused or collinear.
    diagonal = np.einsum("dff->df", gram)
    diagonal += 1e-13 * diagonal + (diagonal == 0)
    found = np.linalg.solve(gram, weighted @ np.where(used, returns, 0)[..., None])[..., 0]
    found[~used.any(axis=1)] = np.nan
    return found


def factor_returns(
    daily: Daily, returns: np.ndarray, dates: np.ndarray, discovery: Any
) -> np.ndarray:
    """(date, factor): estimated from the returns, or the discovery's own where it is given them."""
    if not (given_names(discovery) and hasattr(discovery, "factor_returns")):
        return regress(daily, returns)
    found = np.full((len(dates), daily.loadings.shape[2]), np.nan)
    if (fitted := daily.scale[:-1].any(axis=1)).any():
        days = dates[fitted].astype("datetime64[D]")
        shape, when = found[fitted].shape, f"{days[0]} to {days[-1]}"
        found[fitted] = checked_call(discovery, "factor_returns", (dates[fitted],), shape, when)
        if np.isinf(found).any():
            raise DataError(f"A given factor return is infinite on a date from {when}.")
    return found


def residuals(daily: Daily, returns: np.ndarray, factor_returns: np.ndarray) -> np.ndarray:
    """(date, asset): ε_t = r_t - B_{t-1} f_t, and NaN where yesterday did not cover the asset."""
    explained = (daily.loadings[:-1] @ factor_returns[..., None])[..., 0]
    return np.where(daily.scale[:-1] > 0, returns - explained, np.nan)


def turnover(daily: Daily) -> np.ndarray:
    """(date, factor): ‖B_t - B_{t-1}‖ / ‖B_{t-1}‖, over the assets covered on both dates."""
    before = daily.loadings[:-1]
    both = 1.0 * ((daily.scale[:-1] > 0) & (daily.scale[1:] > 0))[:, None]
    change, size = both @ (daily.loadings[1:] - before) ** 2, both @ before**2
    return np.sqrt(change / np.where(size > 0, size, np.nan))[:, 0]
