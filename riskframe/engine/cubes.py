"""From the refits of a block of dates to its daily loadings, factor returns and residuals."""

from typing import Any, NamedTuple

import numpy as np

from riskframe.engine.alignment import align
from riskframe.engine.discoveries import checked_call, given_names
from riskframe.engine.two_step import Fits
from riskframe.errors import DataError
from riskframe.memory import Memory, recall

#: In a robust model, an asset with no return still has this weight in the factor returns' Gram
#: matrix. A factor that only absent assets load on is then near 0 and not wild.
ABSENT_WEIGHT = 0.02


class Daily(NamedTuple):
    """The model on the date before a block and on each of its dates. Uncovered assets hold 0."""

    loadings: np.ndarray  #: (1 + date, factor, asset)
    scale: np.ndarray  #: (1 + date, asset) specific volatility
    members: np.ndarray  #: (1 + date, asset) covered assets that took part in the discovery
    active: np.ndarray  #: (1 + date, factor) factors in use
    refits: np.ndarray  #: the positions in the block of the dates with new loadings

    def reaching_back(self, days: int) -> "Daily":
        """As if the block's first fit had held since ``days`` dates before the block."""
        first = int(self.members.any(axis=1).argmax())
        rows = np.arange(-days, len(self.members)).clip(first)
        loadings, scale, members, active = (values[rows] for values in self[:-1])
        return Daily(loadings, scale, members, active, self.refits[self.refits >= first] + days)


def daily_loadings(
    fits: Fits, refits: np.ndarray, listed: np.ndarray, memory: Memory, discovery: Any, unit: bool
) -> Daily:
    """Size and align each refit, and carry it forward to the next.

    A listed asset that took no part in the discovery gets the mean loadings of those that did,
    unless the factors are given. With ``unit`` a factor's loadings have a length of 1, and
    otherwise a root mean square of 1, so that a market factor's are close to betas.
    """
    found, width, size = fits.loadings, *fits.loadings.shape[1:]
    previous = recall(memory, "asset_found", width, size)
    given = bool(given_names(discovery))
    if len(refits) and not given:
        market_first = getattr(discovery, "market_first", False)
        found = align(_unit(found), previous, market_first)
    found = np.concatenate([previous[None], found])
    scale = np.concatenate([recall(memory, "asset_scale", size)[None], fits.scale])
    listed = np.concatenate([recall(memory, "asset_listed", size)[None] > 0, listed])
    memory.update(
        asset_found=found[-1].copy(), asset_scale=scale[-1].copy(), asset_listed=listed[-1]
    )

    members = scale > 0
    if not given:
        count = members.sum(axis=1).clip(1)
        if not members.all():
            found += found.sum(axis=2, keepdims=True) / count[:, None, None] * ~members[:, None]
            scale += scale.sum(axis=1, keepdims=True) / count[:, None] * ~members
        if not unit:
            found *= np.sqrt(count)[:, None, None]
    latest = np.searchsorted(refits, np.arange(-1, len(listed) - 1), side="right")
    loadings = found[latest]
    if not listed.all():
        loadings *= listed[:, None]
    if unit and not given:
        loadings = _unit(loadings)
    active = np.vecdot(loadings, loadings) > 0
    return Daily(loadings, scale[latest] * listed, members[latest] & listed, active, refits)


def regress(
    loadings: np.ndarray, weights: np.ndarray, returns: np.ndarray, absent_weight: float
) -> np.ndarray:
    """(date, factor) weighted least squares, (BᵀWB)⁻¹ BᵀW r, over the assets with a return."""
    absent = np.isnan(returns)
    weighted = loadings * np.where(absent, absent_weight * weights, weights)[:, None]
    gram = with_ridge(weighted @ loadings.mT, 1e-13)
    return np.linalg.solve(gram, weighted @ np.where(absent, 0, returns)[..., None])[..., 0]


def with_ridge(gram: np.ndarray, share: float) -> np.ndarray:
    """Make Gram matrices invertible, in place, where factors are unused or collinear."""
    diagonal = np.einsum("dff->df", gram)
    diagonal += share * diagonal + (diagonal == 0)
    return gram


def factor_returns(
    daily: Daily, returns: np.ndarray, dates: np.ndarray, discovery: Any, robust: bool
) -> np.ndarray:
    """(date, factor): regressed on yesterday's loadings with weights 1/σ², unless they are given.

    They are NaN on a date when no asset that took part has a return.
    """
    members = daily.members[:-1]
    if not (given_names(discovery) and hasattr(discovery, "factor_returns")):
        weights = members / np.where(members, daily.scale[:-1], 1) ** 2
        found = regress(daily.loadings[:-1], weights, returns, ABSENT_WEIGHT * robust)
        found[~(members & ~np.isnan(returns)).any(axis=1)] = np.nan
        return found
    found = np.full((len(dates), daily.loadings.shape[1]), np.nan)
    if (fitted := members.any(axis=1)).any():
        days = dates[fitted].astype("datetime64[D]")
        shape, when = found[fitted].shape, f"{days[0]} to {days[-1]}"
        found[fitted] = checked_call(discovery, "factor_returns", (dates[fitted],), shape, when)
        if np.isinf(found).any():
            raise DataError(f"A given factor return is infinite on a date from {when}.")
    return found


def residuals(daily: Daily, returns: np.ndarray, factor_returns: np.ndarray) -> np.ndarray:
    """(date, asset): ε_t = r_t - B_{t-1} f_t, and NaN where yesterday did not cover the asset."""
    explained = (factor_returns[:, None] @ daily.loadings[:-1])[:, 0]
    return np.where(daily.scale[:-1] > 0, returns - explained, np.nan)


def turnover(daily: Daily) -> np.ndarray:
    """(date, factor): ‖B_t - B_{t-1}‖ / ‖B_{t-1}‖, over the assets covered on both dates."""
    result = np.where(daily.active[:-1], 0.0, np.nan)
    rows = daily.refits
    both = ((daily.scale[rows] > 0) & (daily.scale[rows + 1] > 0))[:, None]
    before = daily.loadings[rows] * both
    change, size = daily.loadings[rows + 1] * both - before, np.vecdot(before, before)
    result[rows] = np.sqrt(np.vecdot(change, change) / np.where(size > 0, size, np.nan))
    return result


def _unit(loadings: np.ndarray) -> np.ndarray:
    squares = np.vecdot(loadings, loadings)
    return loadings * np.where(squares > 0, squares, 1)[..., None] ** -0.5
