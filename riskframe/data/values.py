"""Telling prices from returns, and turning either into the returns panel."""

import json
import warnings
from dataclasses import replace

import numpy as np
import xarray as xr

from riskframe.data.calendar import infer_periods_per_year
from riskframe.data.panel import as_returns
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.table import Table, finding
from riskframe.data.tables.words import plain, role
from riskframe.errors import DataError, listed

#: A typical daily move above this is too large to be taken as a decimal without asking.
LARGEST_DAILY_MOVE = 0.055
_CHOICES = 'Set values to "prices", "returns" (0.01 is 1%), "percent", "log" or "gross".'


def to_returns(table: Table, reading: Reading) -> xr.DataArray:
    """The returns panel of a table of prices or returns."""
    table = table.of_assets(reading.assets).with_numbers()
    if not len(table.dates):
        raise DataError("Every number is missing.")
    if plain(table.field_name) in ("prc", "dlyprc"):  # CRSP's minus marks a midpoint of quotes
        table = replace(table, values=np.abs(table.values))
    match _kind(table, reading.values):
        case "prices":
            table = _from_prices(table)
        case "percent" if not table.percent:
            table = replace(table, values=table.values / 100)
        case "log":
            table = replace(table, values=np.expm1(table.values))
        case "gross":
            table = replace(table, values=table.values - 1)
    table = table.in_period(reading)
    empty = np.flatnonzero(np.isnan(table.values).all(axis=0))
    findings = table.findings + [
        finding(table.assets[at], "no returns", "kept, and not covered", table.dates)
        for at in empty
    ]
    frame = table.frame()
    if reading.periods_per_year:
        frame.attrs["periods_per_year"] = reading.periods_per_year
    return as_returns(frame).assign_attrs(findings=json.dumps(findings))


def _from_prices(table: Table) -> Table:
    """r[t] = p[t] / p[s] - 1, where s is the asset's last date before t with a price."""
    table = table.without(table.values <= 0, "price of zero or less").with_numbers()
    prices = table.values
    if len(prices) < 2:
        raise DataError("A return needs prices on two dates.")
    returns = prices[1:] / prices[:-1]
    missing = np.isnan(prices)
    for column in np.flatnonzero((missing[:-1] & ~missing[1:]).sum(axis=0) > missing[0]):
        rows = np.flatnonzero(~missing[:, column])
        after = np.flatnonzero(np.diff(rows) > 1) + 1
        returns[rows[after] - 1, column] = (
            prices[rows[after], column] / prices[rows[after - 1], column]
        )
    returns -= 1
    return replace(table, dates=table.dates[1:], values=returns)


def _kind(table: Table, stated: str | None) -> str:
    """What the numbers are. What was stated or named is checked against how they behave."""
    sample = table.values[:: max(1, len(table.dates) // 128)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # assets with no numbers in the sample
        level = _median(np.abs(sample))
        losses = (sample < 0).sum(axis=0) / (np.abs(sample) > 0).sum(axis=0)
        # Returns change sign again and again; prices that went negative stay there.
        turns = np.diff(np.sign(np.where(sample == 0, np.nan, sample)), axis=0)
        flips = (np.abs(turns) == 2).sum(axis=0) / np.isfinite(turns).sum(axis=0)
    flipping = (losses > 0.15) & ~(flips < 0.1)
    counted = level >= 0
    priced = ~flipping & (level > 0.2)
    names = np.array(table.assets, object)
    named = role(table.field_name)
    if stated == "prices" or (stated is None and named in ("adjusted", "close", "price")):
        if table.percent or flipping.sum() > counted.sum() / 2:
            raise DataError(
                f"These look like returns, not prices: {listed(names[counted])}. {_CHOICES}"
            )
        return "prices"
    if (
        stated in ("percent", "log")
        and len(sample) >= 10
        and priced.sum() > counted.sum() / 2
        and np.median(level[priced]) > 2
    ):
        raise DataError(f"These look like prices, not returns: {listed(names[priced])}. {_CHOICES}")
    if stated:
        return stated
    if "log" in table.field_name.lower():
        return "log"
    if table.percent or "%" in table.field_name:
        return "percent"
    high = priced & (level > 2)
    if (
        flipping.any()
        and high.any()
        and flipping.sum() > 0.05 * counted.sum()
        and len(sample) >= 10
    ):
        raise DataError(
            f"{listed(names[high], 4)} look like prices, but {listed(names[flipping], 4)} look "
            f"like returns. Choose with assets=[...] or column. {_CHOICES}"
        )
    if named in ("return", "total return") or flipping.sum() > 0.05 * counted.sum():
        return _unit(table, sample[:, flipping] if flipping.any() else sample)
    _check_prices(sample[:, counted], level[counted])
    return "prices"


def _median(values: np.ndarray) -> np.ndarray:
    """The lower median of each column's numbers. It is many times quicker than ``nanmedian``."""
    middle = (np.isfinite(values).sum(axis=0) - 1).clip(0) // 2
    return np.sort(values, axis=0)[middle, np.arange(values.shape[1])]


def _unit(table: Table, sample: np.ndarray) -> str:
    """Whether returns are decimals or percents, where only one of them is plausible."""
    moves = np.abs(sample[np.abs(sample) > 0])
    move = float(np.median(moves)) if len(moves) else 0.0
    periods = infer_periods_per_year(table.dates, table.values)
    daily = move * np.sqrt(min(periods, 252) / 252)
    if daily < LARGEST_DAILY_MOVE and move < 0.15:
        return "returns"
    if (sample < -1).sum() >= max(3, 0.01 * len(moves)) and daily < 100 * LARGEST_DAILY_MOVE:
        return "percent"  # as decimals, these would often lose more than everything
    raise DataError(
        f"A typical return is {move:.3g}, which may be in percent. "
        'Set values="percent" if 1 is 1%, or values="returns" if 0.01 is.'
    )


def _check_prices(sample: np.ndarray, level: np.ndarray) -> None:
    """Positive numbers may also be rates, a few gains, or 1 plus the return."""
    if not len(level) or level.max() < 0.1:
        raise DataError(f"The numbers are small and positive: prices or returns. {_CHOICES}")
    if len(sample) >= 10 and (np.abs(level - 1) < 0.03).all():
        crossings = np.abs(np.diff(np.sign(sample - 1), axis=0)) == 2
        if crossings.sum() > 0.3 * np.isfinite(sample).sum():
            raise DataError(f"The numbers hover around 1, as gross returns do. {_CHOICES}")
