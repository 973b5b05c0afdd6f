"""What a panel knows beside returns: fields, groups, a universe and currencies.

Each is a (date, asset) variable whose row t holds what was known at the close of t. A fitted model
keeps the same variables, so every function here that reads takes a panel or a model.
"""

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.core.calendar import DAY
from riskframe.core.errors import DataError, suggest
from riskframe.core.listing import last_true
from riskframe.core.model import Rows

#: The fields that have a meaning, each with the names that it may have, best first.
SYNONYMS = {
    "price": ("price", "close", "close_price", "last_price"),
    "volume": ("volume", "share_volume"),
    "market_cap": (
        *("market_cap", "float_market_cap", "marketcap", "mktcap", "mkt_cap", "mcap", "cap"),
        *("market_capitalisation", "market_capitalization", "market_value"),
    ),
}
#: The days for which a value holds if no other follows: a year and a quarter, unless it is here.
MAX_AGE, MAX_AGES = 460, {"price": 10, "volume": 45}
#: The attributes of a panel that a model keeps.
KEPT_ATTRIBUTES = ("base_currency", "last_prices")


def side_names(data: xr.Dataset) -> list[str]:
    """The variables that are fields, groups or the universe."""
    return [str(name) for name, values in data.variables.items() if "role" in values.attrs]


def field_names(data: xr.Dataset) -> list[str]:
    """The names of the fields."""
    return [name for name in side_names(data) if data.variables[name].attrs["role"] == "field"]


def group_names(data: xr.Dataset) -> list[str]:
    """The names of the groupings, such as "sector" and "currency"."""
    return [name for name in side_names(data) if data.variables[name].attrs["role"] == "group"]


def meaning_of(name: str) -> str:
    """The usual name of a field: "market_cap" for "float_market_cap", and any other as it is."""
    return next((usual for usual, names in SYNONYMS.items() if name.lower() in names), name)


def max_age_of(name: str) -> int:
    """The days for which a value of a field holds by default, if no other follows."""
    return MAX_AGES.get(meaning_of(name), MAX_AGE)


def find_field(names: Sequence[str], wanted: str) -> str | None:
    """Which of some fields is the wanted one, by that name or a synonym, if any is."""
    by_lower_case = {name.lower(): name for name in names}
    found = (by_lower_case[name] for name in SYNONYMS.get(wanted, ()) if name in by_lower_case)
    return wanted if wanted in names else next(found, by_lower_case.get(wanted.lower()))


def field(data: xr.Dataset, name: str, rows: Rows = slice(None)) -> np.ndarray:
    """Read a field as it was known.

    Parameters
    ----------
    data
        A panel or a fitted model.
    name
        The field. "price", "volume" and "market_cap" also find their usual synonyms.
    rows
        A position on the date axis, or a slice or an array of them. The default is every date.

    Returns
    -------
    numpy.ndarray
        (..., asset), and NaN where it was not known.
    """
    if (found := find_field(field_names(data), name)) is None:
        raise DataError(f"The data has no field {name!r}. {suggest(name, field_names(data))}")
    return data.variables[found][rows].values


def group_codes(
    data: xr.Dataset, name: str, rows: Rows = slice(None)
) -> tuple[np.ndarray, list[str]]:
    """(..., asset) positions in a grouping's labels, with -1 for no group; and those labels."""
    if name not in group_names(data):
        raise DataError(f"The data has no grouping {name!r}. {suggest(name, group_names(data))}")
    codes = data.variables[name]
    return codes[rows].values, json.loads(codes.attrs["labels"])


def groups_on(data: xr.Dataset, name: str, row: int = -1) -> pd.Series:
    """Read the group of each asset on one date.

    Parameters
    ----------
    data
        A panel or a fitted model.
    name
        The grouping, such as "sector".
    row
        A position on the date axis. The default is the last.

    Returns
    -------
    pandas.Series
        The group by asset, and None where it has none.
    """
    codes, labels = group_codes(data, name, row)
    return pd.Series(
        np.array([*labels, None], object)[codes], data.get_index("asset"), object, name
    )


def universe(data: xr.Dataset, rows: Rows = slice(None)) -> np.ndarray:
    """Read which assets may be traded and scored.

    Parameters
    ----------
    data
        A panel or a fitted model.
    rows
        A position on the date axis, or a slice or an array of them. The default is every date.

    Returns
    -------
    numpy.ndarray
        (..., asset) flags. With no universe, all are set.
    """
    if "universe" in data.variables:
        return data.variables["universe"][rows].values.astype(bool, copy=False)
    return np.ones((*np.arange(data.sizes["date"])[rows].shape, data.sizes["asset"]), bool)


def base_currency(data: xr.Dataset) -> str | None:
    """The currency that the returns and prices were converted into, if they were."""
    return data.attrs.get("base_currency")


def rate_growth(returns: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """(date, asset): how each asset's exchange rate grew since the asset's previous price.

    ``rates`` has one more row than ``returns``, for the date of the prices before their first.
    """
    priced = ~np.isnan(returns)
    before = last_true(np.vstack([np.zeros_like(priced[:1]), priced]))[:-1]
    before = np.where(before < 0, np.arange(len(returns))[:, None], before)
    return rates[1:] / np.take_along_axis(rates, before, axis=0)


def local_returns(data: xr.Dataset) -> np.ndarray:
    """(date, asset): converted returns in each asset's own currency again, after the first row."""
    returns, rates = data.variables["returns"].values, field(data, "exchange_rate")
    growth = np.nan_to_num(rate_growth(returns, np.vstack([rates[:1], rates])), nan=1)
    return np.where(growth == 1, returns, (1 + returns) / growth - 1)


def prices_on(data: xr.Dataset, row: int = -1) -> np.ndarray:
    """Read the price of one share of each asset, in the base currency.

    It is the field "price" or else, from its own date on, the last price of the table that gave the
    returns. That table's earlier prices are not used: an adjusted close is not what a share cost.

    Parameters
    ----------
    data
        A panel or a fitted model.
    row
        A position on the date axis. The default is the last.

    Returns
    -------
    numpy.ndarray
        (asset), and NaN where the price was not known.
    """
    assets, day = data.get_index("asset"), data.get_index("date")[row]
    prices = np.full(len(assets), np.nan)
    if find_field(field_names(data), "price"):
        prices[:] = field(data, "price", row)
    last = json.loads(data.attrs.get("last_prices", "{}"))
    # A weekend's price, which a model of weekdays has no row for, counts as the Friday's.
    until = str(np.busday_offset(day.date(), 1, roll="backward") - DAY)
    until = until if row in (-1, data.sizes["date"] - 1) else str(day.date())
    for at in np.flatnonzero(np.isnan(prices)):
        date, price = last.get(assets[at], ("", np.nan))
        if date <= until:
            prices[at] = price
    return prices


def last_prices_attribute(dates: np.ndarray, assets: Sequence[str], prices: np.ndarray) -> str:
    """The attribute ``last_prices`` of a (date, asset) table: each asset's last date and price."""
    rows = np.full(len(assets), len(dates) - 1)
    ended = np.flatnonzero(np.isnan(prices[-1]))
    rows[ended] -= np.isnan(prices[::-1]).T[ended].argmin(axis=1) if len(ended) else 0
    days, last = dates[rows].astype("datetime64[D]"), prices[rows, np.arange(len(assets))]
    entries = zip(assets, days.astype(str).tolist(), last.tolist(), strict=True)
    return json.dumps({asset: [day, price] for asset, day, price in entries if price > 0})


def as_of(
    table_dates: np.ndarray, values: np.ndarray, dates: np.ndarray, max_age: int | None
) -> np.ndarray:
    """(date, column): the latest number of a table on each date, unless it is too old.

    Parameters
    ----------
    table_dates
        The rising dates on which the table's rows became known.
    values
        (row, column) numbers. NaN stands for no news.
    dates
        The dates to look them up on.
    max_age
        The most days for which a number holds, or None for no limit.
    """
    table_days, days = (
        each.astype("datetime64[D]").view(np.int64) for each in (table_dates, dates)
    )
    latest = table_days.searchsorted(days, side="right") - 1
    rows = last_true(~np.isnan(values))[latest]
    known = (rows >= 0) & (latest >= 0)[:, None]
    if max_age is not None:
        known &= rows >= table_days.searchsorted(days - max_age)[:, None]
    return np.where(known, np.take_along_axis(values, rows, axis=0), np.nan)


def from_listing(panel: xr.Dataset) -> xr.Dataset:
    """The panel with nothing known of an asset before its first return, but its exchange rate.

    So the past of a model does not change when a new asset joins it with a fixed group.
    """
    names = [name for name in side_names(panel) if name != "exchange_rate"]
    if not names:
        return panel
    listed = np.logical_or.accumulate(~np.isnan(panel.variables["returns"].values))
    known = {}
    for name in names:
        values = panel.variables[name].values
        if name in group_names(panel):
            labels = group_codes(panel, name, 0)[1]
            known[name] = group_variable(np.where(listed, values, -1), labels)
        elif name == "universe":
            known[name] = universe_variable(values & listed)
        elif not listed[0].all():
            known[name] = field_variable(np.where(listed, values, np.nan))
    return panel.assign(known)


def field_variable(values: np.ndarray) -> xr.Variable:
    """A field, from (date, asset) numbers as they were known."""
    return xr.Variable(("date", "asset"), values.astype(float, copy=False), {"role": "field"})


def universe_variable(members: np.ndarray) -> xr.Variable:
    """The universe, from (date, asset) flags."""
    return xr.Variable(("date", "asset"), members.astype(bool, copy=False), {"role": "universe"})


def group_variable(codes: np.ndarray, labels: Sequence[str]) -> xr.Variable:
    """A grouping, from (date, asset) positions in ``labels``, with NaN or -1 for no group.

    Groups are numbered by their first date and then by name, so later rows renumber none.
    """
    whole = np.nan_to_num(codes, nan=-1).astype(np.int32)
    changes = np.vstack([np.ones_like(whole[:1], bool), whole[1:] != whole[:-1]])
    used, firsts = np.unique(whole[changes], return_index=True)
    first_rows = np.nonzero(changes)[0][firsts]
    order = sorted((row, labels[c], c) for row, c in zip(first_rows, used, strict=True) if c >= 0)
    if len(order) > np.iinfo(np.int16).max:
        raise DataError(f"There are {len(order):,} groups, and the limit is 32,767.")
    renumbered = np.full(len(labels) + 1, -1, np.int16)
    renumbered[[code for *_, code in order]] = np.arange(len(order))
    attrs = {"role": "group", "labels": json.dumps([label for _, label, _ in order])}
    return xr.Variable(("date", "asset"), renumbered[whole], attrs, {"fill_value": -1})
