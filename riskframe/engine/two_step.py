"""The two-step procedure, on the refit dates of one block. This is the task that workers run."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskframe.contracts.discovery import Discovery
from riskframe.engine.discoveries import discover, given_names
from riskframe.engine.settings import Settings
from riskframe.engine.windows import Windows, time_weights

#: Specific variance is at least this share of the total, as it must be in a singular market.
LEAST_SPECIFIC = 1e-8
#: An asset that lacks days is shrunk to the typical asset as if that had this many days.
PRIOR_DAYS = 30
#: Windows are solved this many at a time, which keeps their vectors in the processor's cache.
BATCH = 32


class Fits(NamedTuple):
    """What the discoveries of some refit dates found, in the units of the returns they saw."""

    loadings: np.ndarray  #: (refit, asset, factor); 0 for unused factors
    scale: np.ndarray  #: (refit, asset) specific volatility; 0 where the asset took no part


@dataclass(frozen=True)
class Task:
    """The refits of one block of dates."""

    discovery: Discovery
    settings: Settings
    width: int  #: the most factors
    returns: np.ndarray  #: (row, asset), reaching a window back from the block
    observed: np.ndarray  #: (row, asset)
    dates: np.ndarray  #: (row)
    assets: np.ndarray  #: (asset)
    ends: np.ndarray  #: (refit) rows
    listed: np.ndarray  #: (refit, asset)


def refit(task: Task) -> Fits:
    """Find the loadings on each of a task's refit dates."""
    count, size = task.listed.shape
    fits = Fits(np.zeros((count, size, task.width)), np.zeros((count, size)))
    by_label = np.argsort(task.assets)
    for first in range(0, count, BATCH):
        some = np.arange(first, min(first + BATCH, count))
        windows, columns = _windows(task, some, by_label)
        if not (filled := windows.members.any(axis=1)).all():
            windows, some = windows.select(filled), some[filled]
        if len(some):
            found = two_step(windows, task.discovery, task.settings, task.width)
            fits.loadings[some[:, None], columns] = found.loadings
            fits.scale[some[:, None], columns] = found.scale
    return fits


def two_step(windows: Windows, discovery: Discovery, settings: Settings, width: int) -> Fits:
    """Loadings B = σ · discover(W_s R / σ), where σ is what p factors leave of W_f R."""

    def weighted(tau: float) -> np.ndarray:
        return time_weights(windows.ends, len(windows.rows), windows.length, tau)

    sigma = specific_volatility(replace(windows, weights=weighted(settings.tau_f)), settings)
    inverse = np.divide(1, sigma, out=np.zeros_like(sigma), where=windows.members)
    scaled = replace(windows, weights=weighted(settings.tau_s), inverse_scale=inverse)

    if given_names(discovery):
        loadings = discover(discovery, scaled, width)
        return Fits(np.nan_to_num(loadings), np.where(np.isnan(loadings[..., 0]), 0, sigma))
    counts = factor_counts(scaled, settings, width)
    loadings = np.zeros((*sigma.shape, width))
    for count in np.unique(counts):
        alike = counts == count
        loadings[alike, :, :count] = discover(discovery, scaled.select(alike), int(count))
    if getattr(discovery, "unscaled", False):
        return Fits(with_missing_days(scaled.unscaled(), loadings), sigma)
    return Fits(with_missing_days(scaled, loadings * sigma[..., None]), sigma)


def specific_volatility(recent: Windows, settings: Settings) -> np.ndarray:
    """(window, asset): the root mean square of what the proxy factors leave."""
    left = total = recent.sums_of_squares()
    if settings.proxy_factors:
        values, vectors = recent.leading(settings.proxy_factors)
        left = np.maximum(total - (values[:, None] @ vectors**2)[:, 0], LEAST_SPECIFIC * total)
    if not recent.complete:
        squares = recent.weights**2
        left = left / np.maximum(squares @ recent.observed / squares.sum(axis=1)[:, None], 1e-300)
    return np.sqrt(left / recent.sizes[:, None])


def factor_counts(scaled: Windows, settings: Settings, width: int) -> np.ndarray:
    """(window): how many factors to ask for. It is never more than a window has room for."""
    assets = scaled.members.sum(axis=1)
    room = np.minimum(assets, scaled.sizes)
    if settings.factors != "auto":
        return np.minimum(room, width)
    most = np.minimum(most_factors(assets), scaled.sizes // 8).clip(1, width)
    return most


def most_factors(assets: np.ndarray) -> np.ndarray:
    """The most factors that are chosen for a universe of this size."""
    return np.minimum(assets // 4, 25).clip(1)


def with_missing_days(windows: Windows, loadings: np.ndarray) -> np.ndarray:
    """Make up for the days that an asset lacks, and shrink it to the typical asset in proportion.

    An asset that saw a share c of a factor's variance shows c times its loading. So its loading
    is (found + k · typical) / (c + k), where k = (1 - c) · PRIOR_DAYS / days.
    """
    if windows.complete:
        return loadings
    power = windows.times(loadings.mT * windows.inverse_scale[:, None]) ** 2
    power /= np.maximum(power.sum(axis=2, keepdims=True), 1e-300)
    lacking = (power.reshape(-1, power.shape[2]) @ ~windows.observed).reshape(loadings.mT.shape)
    members = windows.members[:, None]
    seen = 1 - lacking
    typical = loadings.sum(axis=1) / np.maximum(np.vecdot(seen, members), 1e-300)
    prior = lacking * (PRIOR_DAYS / windows.sizes[:, None, None])
    return ((loadings.mT + prior * typical[..., None]) / (seen + prior) * members).mT


def _windows(task: Task, some: np.ndarray, by_label: np.ndarray) -> tuple[Windows, np.ndarray]:
    """Equally weighted windows of the assets that take part in any, and those assets' columns."""
    length, ends = task.settings.window, task.ends[some]
    span = slice(max(0, ends[0] + 1 - length), ends[-1] + 1)
    columns = by_label[task.listed[some].any(axis=0)[by_label]]
    rows, observed = (a[span].take(columns, axis=1) for a in (task.returns, task.observed))
    weights = time_weights(ends - span.start, len(rows), length, np.inf)
    inside = weights.astype(np.float32)
    needed = np.minimum(task.settings.min_history, inside.sum(axis=1, keepdims=True) // 2)
    members = task.listed[some][:, columns] & (inside @ observed >= needed)
    members &= inside @ (rows != 0) > 0
    rows.flags.writeable = observed.flags.writeable = False
    labels = task.dates[span].copy(), task.assets[columns]
    windows = Windows(rows, observed, weights, 1.0 * members, *labels, length, task.settings.seed)
    return windows, columns
