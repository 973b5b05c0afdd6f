"""What the fitted markets learn from the past of the user's model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from riskframe import Anchor

if TYPE_CHECKING:
    import xarray as xr

#: Ten years of days: more adds time, and little else.
MEMORY = 2520

#: Dynamics estimated from fewer days are mostly noise, so the usual values stand in.
LEAST_DAYS = 250


def recent(anchor: Anchor, days: int = MEMORY) -> xr.Dataset:
    """The last days of the anchor's history."""
    return anchor.history.isel(date=slice(-days, None))


def one_day(history: xr.Dataset, name: str) -> np.ndarray:
    """A (date, asset) variable, with NaN for the moves across a gap."""
    return np.where(history["span"].values == 1, history[name].values, np.nan)


def row_means(values: np.ndarray) -> np.ndarray:
    """The mean of what is present in each row, or NaN."""
    count = np.count_nonzero(~np.isnan(values), axis=1)
    return np.nansum(values, axis=1) / np.where(count, count, np.nan)


def market_returns(history: xr.Dataset) -> np.ndarray:
    """The average asset's return on each date. A bad quote counts for no more than ±50%."""
    return row_means(one_day(history, "returns").clip(-0.5, 0.5))
