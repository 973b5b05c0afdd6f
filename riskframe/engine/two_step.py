"""The two-step procedure, on the refit dates of one block. This is the task that workers run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from riskframe.core.linalg import reciprocal
from riskframe.engine.factors import Factors, Fits
from riskframe.engine.settings import ModelSettings
from riskframe.engine.windows import SideColumns, Windows, time_weights

#: Specific variance is at least this share of the total, as it must be in a singular market.
LEAST_SPECIFIC = 1e-5


class CleanedHistory(NamedTuple):
    """Cleaned returns, reaching a window back from a block of dates."""

    returns: np.ndarray  #: (row, asset); 0 where not observed
    observed: np.ndarray  #: (row, asset)
    weights: np.ndarray  #: (row)


class Leftover(NamedTuple):
    """What the earlier blocks of factors leave of the returns."""

    returns: np.ndarray  #: (row, asset); 0 where not observed
    factors: np.ndarray  #: (refit) how many factors they took out


@dataclass(frozen=True)
class Refits:
    """The refits of one block of dates."""

    factors: Factors
    history: CleanedHistory
    dates: np.ndarray  #: (row)
    assets: np.ndarray  #: (asset)
    by_label: np.ndarray  #: the columns in the order of their labels
    ends: np.ndarray  #: (refit) rows
    eligible: np.ndarray  #: (refit, asset)
    fields: Mapping[str, np.ndarray]  #: each (row, asset)
    groups: Mapping[str, tuple[np.ndarray, list[str]]]  #: each (row, asset) codes, and its labels
    leftover: Leftover | None


def two_step(
    windows: Windows, by_row: np.ndarray, factors: Factors, leftover: Leftover | None = None
) -> Fits:
    """Loadings B = σ · discover(W_s R / σ), where σ is what the proxy factors leave of W_f R.

    After other blocks of factors, the discovery sees their ``leftover`` in place of R.
    """
    settings, by_row = factors.settings, factors.day_weights(by_row)
    fast = time_weights(windows.ends, by_row, settings.window, settings.tau_f)
    slow = time_weights(windows.ends, by_row, settings.window, settings.tau_s)

    sigma = specific_volatility(replace(windows, weights=fast), settings)
    scaled = replace(windows, weights=slow, inverse_scale=reciprocal(sigma))
    if leftover is None:
        return factors.fit(scaled, sigma, None)
    fits = factors.fit(replace(scaled, rows=leftover.returns), sigma, leftover.factors)
    if factors.components is None:
        return fits
    whole = factors.components.fit(scaled, sigma, None)
    return Fits(np.concatenate([fits.loadings, whole.loadings], axis=1), sigma)


def specific_volatility(recent: Windows, settings: ModelSettings) -> np.ndarray:
    """(window, asset): the root mean square of what the proxy factors leave.

    A robust model finds them among columns of equal size, or the wildest asset would be one.
    """
    left = total = recent.sums_of_squares()
    if settings.proxy_factors and settings.robust:
        alike = replace(recent, inverse_scale=reciprocal(np.sqrt(total)))
        values, vectors = alike.leading(settings.proxy_factors)
        # Even a factor of pure noise takes an asset's leverage from it. The 0.02 bounds the ratio.
        share = (1.02 - (values[:, None] @ vectors**2)[:, 0]) / (1.02 - (vectors**2).sum(axis=1))
        left = total * share.clip(max=1)
    elif settings.proxy_factors:
        values, vectors = recent.leading(settings.proxy_factors)
        left = np.maximum(total - (values[:, None] @ vectors**2)[:, 0], LEAST_SPECIFIC * total)
    if not recent.complete:
        squares = recent.weights**2
        left = left * reciprocal(squares @ recent.observed / squares.sum(axis=1)[:, None])
    return np.sqrt(left / recent.sizes[:, None])


def refit(task: Refits) -> Fits:
    """Run the procedure on each of a task's refit dates, over the assets that take part."""
    count, size = task.eligible.shape
    fits = Fits(np.zeros((count, task.factors.rows, size)), np.zeros((count, size)))
    rows = slice(max(0, task.ends[0] + 1 - task.factors.settings.window), task.ends[-1] + 1)
    columns = task.by_label[task.eligible[:, task.by_label].any(axis=0)]
    windows = _windows(task, rows, columns)
    if len(filled := np.flatnonzero(windows.members.any(axis=1))):
        if (leftover := task.leftover) is not None:
            left = leftover.returns[rows].take(columns, axis=1)
            left.flags.writeable = False
            leftover = Leftover(left, leftover.factors[filled])
        found = two_step(windows.select(filled), task.history.weights[rows], task.factors, leftover)
        fits.loadings.mT[filled[:, None], columns] = found.loadings.mT
        fits.scale[filled[:, None], columns] = found.scale
    return fits


def _windows(task: Refits, rows: slice, columns: np.ndarray) -> Windows:
    """Equally weighted windows of the eligible assets that have enough returns, not all zero."""
    settings = task.factors.settings
    returns, observed = (values[rows].take(columns, axis=1) for values in task.history[:2])
    returns.flags.writeable = observed.flags.writeable = False
    ends = task.ends - rows.start
    weights = time_weights(ends, np.ones(len(returns)), settings.window, np.inf)
    starts = (ends + 1 - settings.window).clip(0)
    needed = np.minimum(settings.min_history, (ends + 1 - starts) // 2)
    members = task.eligible[:, columns] & _at_least(needed, observed, starts, ends)
    members &= _at_least(np.ones_like(needed), returns != 0, starts, ends)
    labels = task.dates[rows].copy(), task.assets[columns]
    side = (SideColumns(tables, rows, columns) for tables in (task.fields, task.groups))
    return Windows(
        returns, observed, weights, 1.0 * members, *labels, settings.window, settings.seed, *side
    )


def _at_least(
    needed: np.ndarray, marks: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """(window, asset): whether so many of the (row, asset) marks lie from each start to its end."""
    enough = np.ones((len(ends), marks.shape[1]), bool)
    # Most assets have enough on the rows that all the windows share.
    shared = marks[starts[-1] : ends[0] + 1].sum(axis=0, dtype=np.int32)
    unsure = np.flatnonzero(shared < needed.max())
    before = np.zeros((1 + len(marks), len(unsure)), np.int32)
    marks[:, unsure].cumsum(axis=0, out=before[1:])
    enough[:, unsure] = before[ends + 1] - before[starts] >= needed[:, None]
    return enough
