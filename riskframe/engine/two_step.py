"""The two-step procedure, on the refit dates of one block. This is the task that workers run."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskframe.contracts.discovery import Discovery
from riskframe.engine.discoveries import discover, given_names
from riskframe.engine.settings import Settings
from riskframe.engine.windows import Windows, time_weights

#: Specific variance is at least this share of the total, as it must be in a singular market.
LEAST_SPECIFIC = 1e-5
#: An asset that lacks days is shrunk to the typical asset as if that had this many days.
PRIOR_DAYS = 30
#: How far past the Marchenko-Pastur edge a factor must be, since fat tails blur that edge.
EDGE = 1.1


class History(NamedTuple):
    """Cleaned returns, reaching a window back from a block of dates."""

    returns: np.ndarray  #: (row, asset); 0 where not observed
    observed: np.ndarray  #: (row, asset)
    weights: np.ndarray  #: (row)


class Fits(NamedTuple):
    """What the discoveries of some refit dates found."""

    loadings: np.ndarray  #: (refit, factor, asset); 0 for unused factors
    scale: np.ndarray  #: (refit, asset) specific volatility; 0 where the asset took no part


@dataclass(frozen=True)
class Task:
    """The refits of one block of dates."""

    discovery: Discovery
    settings: Settings
    width: int  #: the most factors
    history: History
    dates: np.ndarray  #: (row)
    assets: np.ndarray  #: (asset)
    by_label: np.ndarray  #: the columns in the order of their labels
    ends: np.ndarray  #: (refit) rows
    eligible: np.ndarray  #: (refit, asset)


def two_step(windows: Windows, by_row: np.ndarray, task: Task) -> Fits:
    """Loadings B = σ · discover(W_s R / σ), where σ is what the proxy factors leave of W_f R."""
    discovery, settings = task.discovery, task.settings
    if hasattr(discovery, "factor_returns"):
        by_row = np.ones_like(by_row)  # weights that depend on the returns would bias a regression
    fast = time_weights(windows.ends, by_row, settings.window, settings.tau_f)
    slow = time_weights(windows.ends, by_row, settings.window, settings.tau_s)

    sigma = specific_volatility(replace(windows, weights=fast), settings)
    scaled = replace(windows, weights=slow, inverse_scale=_inverse(sigma))

    if given_names(discovery):
        loadings = discover(discovery, scaled, task.width)
        return Fits(np.nan_to_num(loadings), np.where(np.isnan(loadings[:, 0]), 0, sigma))
    counts = factor_counts(scaled, settings, task.width)
    loadings = np.zeros((len(scaled), task.width, len(scaled.assets)))
    for count in set(counts.tolist()):
        alike = counts == count
        loadings[alike, :count] = discover(discovery, scaled.select(alike), count)
    if getattr(discovery, "unscaled", False):
        return Fits(with_missing_days(scaled.unscaled(), loadings), sigma)
    return Fits(with_missing_days(scaled, loadings * sigma[:, None]), sigma)


def specific_volatility(recent: Windows, settings: Settings) -> np.ndarray:
    """(window, asset): the root mean square of what the proxy factors leave.

    A robust model finds them among columns of equal size, or the wildest asset would be one.
    """
    left = total = recent.sums_of_squares()
    if settings.proxy_factors and settings.robust:
        alike = replace(recent, inverse_scale=_inverse(np.sqrt(total)))
        values, vectors = alike.leading(settings.proxy_factors)
        # Even a factor of pure noise takes an asset's leverage from it. The 0.02 bounds the ratio.
        share = (1.02 - (values[:, None] @ vectors**2)[:, 0]) / (1.02 - (vectors**2).sum(axis=1))
        left = total * share.clip(max=1)
    elif settings.proxy_factors:
        values, vectors = recent.leading(settings.proxy_factors)
        left = np.maximum(total - (values[:, None] @ vectors**2)[:, 0], LEAST_SPECIFIC * total)
    if not recent.complete:
        squares = recent.weights**2
        left = left * _inverse(squares @ recent.observed / squares.sum(axis=1)[:, None])
    return np.sqrt(left / recent.sizes[:, None])


def factor_counts(scaled: Windows, settings: Settings, width: int) -> np.ndarray:
    """(window): how many factors to ask for. It is never more than a window has room for.

    "auto" keeps the eigenvalues down to the last that passes the Marchenko-Pastur edge of those
    after it, mean(λ) (1 + √(assets / days))².
    """
    assets = scaled.members.sum(axis=1)
    if settings.factors != "auto":
        return np.minimum(assets, scaled.sizes).clip(max=width)
    most = np.minimum(most_factors(assets), scaled.sizes // 8).clip(1)
    values = scaled.leading(int(most.max()))[0]
    ranks = np.arange(1, values.shape[1] + 1)
    squares = scaled.weights**2
    days = squares.sum(axis=1) ** 2 / np.vecdot(squares, squares)
    rest = (assets[:, None] - ranks).clip(1)
    noise = (scaled.sums_of_squares().sum(axis=1)[:, None] - values.cumsum(axis=1)) / rest
    clear = values > EDGE * noise * (1 + np.sqrt(rest / days[:, None])) ** 2
    clear &= values > 1e-9 * values[:, :1]
    return (ranks * (clear & (ranks <= most[:, None]))).max(axis=1).clip(1)


def most_factors(assets: np.ndarray | int) -> np.ndarray:
    """The most factors that "auto" chooses for a universe of this size."""
    return np.minimum(np.floor_divide(assets, 3), 1.6 * np.sqrt(assets)).astype(int).clip(1, 40)


def with_missing_days(windows: Windows, loadings: np.ndarray) -> np.ndarray:
    """Make up for the days that an asset lacks, and shrink it to the typical asset in proportion.

    An asset that saw a share c of a factor's variance shows c times its loading. So its loading
    is (found + k · typical) / (c + k), where k = (1 - c) · PRIOR_DAYS / days.
    """
    if windows.complete:
        return loadings
    power = windows.times(loadings * windows.inverse_scale[:, None]) ** 2
    power *= _inverse(power.sum(axis=2, keepdims=True))
    lacking = (power.reshape(-1, power.shape[2]) @ ~windows.observed).reshape(loadings.shape)
    members, seen = windows.members[:, None], 1 - lacking
    typical = loadings.sum(axis=2) * _inverse(np.vecdot(seen, members))
    prior = lacking * (PRIOR_DAYS / windows.sizes[:, None, None])
    return (loadings + prior * typical[..., None]) / (seen + prior) * members


def refit(task: Task) -> Fits:
    """Run the procedure on each of a task's refit dates, over the assets that take part."""
    count, size = task.eligible.shape
    fits = Fits(np.zeros((count, task.width, size)), np.zeros((count, size)))
    rows = slice(max(0, task.ends[0] + 1 - task.settings.window), task.ends[-1] + 1)
    columns = task.by_label[task.eligible[:, task.by_label].any(axis=0)]
    windows = _windows(task, rows, columns)
    if len(filled := np.flatnonzero(windows.members.any(axis=1))):
        found = two_step(windows.select(filled), task.history.weights[rows], task)
        fits.loadings.mT[filled[:, None], columns] = found.loadings.mT
        fits.scale[filled[:, None], columns] = found.scale
    return fits


def _windows(task: Task, rows: slice, columns: np.ndarray) -> Windows:
    """Equally weighted windows of the eligible assets that have enough returns, not all zero."""
    settings = task.settings
    returns, observed = (values[rows].take(columns, axis=1) for values in task.history[:2])
    returns.flags.writeable = observed.flags.writeable = False
    ends = task.ends - rows.start
    weights = time_weights(ends, np.ones(len(returns)), settings.window, np.inf)
    inside = weights.astype(np.float32)
    needed = np.minimum(settings.min_history, inside.sum(axis=1, keepdims=True) // 2)
    members = task.eligible[:, columns] & (inside @ observed >= needed)
    members &= inside @ (returns != 0) > 0
    labels = task.dates[rows].copy(), task.assets[columns]
    return Windows(
        returns, observed, weights, 1.0 * members, *labels, settings.window, settings.seed
    )


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
