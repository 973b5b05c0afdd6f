"""Each asset's currency, exchange rates, and returns in a base currency."""

import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.core import fields
from riskframe.core.calendar import DAILY
from riskframe.core.currencies import MINOR_UNITS
from riskframe.core.errors import DataError, OptionError, listed
from riskframe.core.labels import match_labels
from riskframe.core.options import spell
from riskframe.data.load_groups import load_groups
from riskframe.data.load_table import load_table
from riskframe.data.panels.sheets import SideTable

#: The days for which an exchange rate holds, which is enough for the longest public holidays.
MAX_RATE_AGE = 10

_CODE = re.compile(r"[A-Za-z]{3}")
_PAIR = re.compile(r"([A-Z]{3})[ /_.-]?([A-Z]{3})(?:=X| CURNCY|=)?")


def read_currencies(given: Any, assets: list[str]) -> tuple[list[str], np.ndarray]:
    """Each asset's currency, and the value in it of the unit in which its price is quoted."""
    table = SideTable.of(given)
    if isinstance(given, str) and _CODE.fullmatch(given):
        entries: Mapping[str, Any] = {"*": given}
    elif isinstance(table.source, Mapping | pd.Series):
        entries = {str(key): code for key, code in table.source.items() if pd.notna(code)}
    else:
        entries = _from_table(table)
    codes: dict[int, str] = {}
    for at, code in zip(match_labels(entries, assets).positions, entries.values(), strict=True):
        codes.setdefault(int(at), str(code).strip())
    patterns = sorted((key for key in entries if "*" in key), key=len, reverse=True)
    for at, asset in enumerate(assets):
        fitting = (key for key in patterns if fnmatchcase(asset.upper(), key.upper()))
        if at not in codes and (pattern := next(fitting, None)):
            codes[at] = str(entries[pattern]).strip()
    if lacking := [asset for at, asset in enumerate(assets) if at not in codes]:
        raise DataError(
            f"These assets have no currency: {listed(lacking)}. Add them, or a pattern such as "
            '"*.L" or, for all the rest, "*".'
        )
    for at, asset in enumerate(assets):
        if not _CODE.fullmatch(codes[at]):
            raise DataError(f"{asset} has the currency {codes[at]!r}. Give a code, like 'USD'.")
    units = [MINOR_UNITS.get(codes[at], (codes[at].upper(), 1.0)) for at in range(len(assets))]
    return [code for code, _ in units], np.array([size for _, size in units])


def _from_table(table: SideTable) -> dict[str, str]:
    """Read as typed, because GBp is not GBP."""
    sheet = table.sheet()
    if sheet is None or sheet.asset is None:
        return load_groups(table.source, **table.options).to_dict()
    column = sheet.group_column("currency")
    cells = [np.array(t, object)[c] for c, t in sheet.texts([sheet.asset, column]).values()]
    entries: dict[str, str] = {}
    for asset, code in zip(*cells, strict=True):
        if asset and code and entries.setdefault(asset, code) != code:
            raise DataError(f"{asset} has two currencies, {entries[asset]} and {code}. Keep one.")
    return entries


def read_rates(given: Any, dates: np.ndarray, base: str) -> dict[str, np.ndarray]:
    """The value of one unit of each currency in the base currency, as known on the dates.

    A column such as EURUSD holds the dollars that one euro is worth. Rates are inverted and
    crossed as needed. A column such as EUR needs the option ``value_in`` or ``units_per``.
    """
    table = SideTable.of(given)
    options = dict(table.options)
    value_in, units_per = options.pop("value_in", None), options.pop("units_per", None)
    frame = load_table(table.source, **options)
    if (frame <= 0).any(axis=None):
        date, name = (frame <= 0).stack().idxmax()
        raise DataError(
            f"{name} is {frame.at[date, name]:g} on {date:%Y-%m-%d}. A rate is above 0."
        )
    known = fields.as_of(frame.index.to_numpy(), frame.to_numpy(), dates, MAX_RATE_AGE)
    pairs = []
    for name, rates in zip(frame.columns.str.upper(), known.T, strict=True):
        if pair := _PAIR.fullmatch(name):
            pairs.append((pair[1], pair[2], rates))
        elif _CODE.fullmatch(name) and bool(value_in) != bool(units_per):
            ends = (name, value_in.upper()) if value_in else (units_per.upper(), name)
            pairs.append((*ends, rates))
        elif _CODE.fullmatch(name):
            raise OptionError(
                f"The column {name} does not say which way its rate is quoted. Name it like "
                f"{name}{base}, for the {base} that one {name} is worth. Or give the rates as "
                f'{{"path": ..., "value_in": "{base}"}} or {{"path": ..., "units_per": "{base}"}}.'
            )
    worth = {base: np.ones(len(dates))}
    while True:  # each round reaches the currencies that are one more quote from the base
        reached = {one: r * worth[other] for one, other, r in pairs if other in worth}
        reached = {other: worth[one] / r for one, other, r in pairs if one in worth} | reached
        if reached.keys() <= worth.keys():
            return worth
        worth = reached | worth


def price_dates(panel: xr.Dataset) -> np.ndarray:
    """The dates of the returns, after that of the prices before them, which may be a guess."""
    dates = panel["date"].values
    opening = np.array([panel.attrs.get("opening_date", "NaT")], dates.dtype)
    if dates[0] - np.timedelta64(MAX_RATE_AGE, "D") <= opening[0] < dates[0]:
        return np.concatenate([opening, dates])
    step = np.diff(dates[:12]).astype("timedelta64[D]").astype(int)
    usual = int(np.median(step)) if len(step) else 1
    return np.concatenate([dates[:1] - np.timedelta64(1 if usual <= DAILY else usual, "D"), dates])


def in_base_currency(
    panel: xr.Dataset, codes: list[str], units: np.ndarray, worth: dict[str, np.ndarray], base: str
) -> xr.Dataset:
    """The panel with its returns, prices and market caps converted, and each asset's currency.

    A return becomes (1 + r) x[t] / x[s] - 1, where x is the rate and s is the date of the asset's
    previous price. ``worth`` holds the rates on the `price_dates`.
    """
    if lacking := sorted(set(codes) - set(worth)):
        raise DataError(
            f"No rate leads from {listed(lacking)} to {base}. Add a column such as "
            f"{lacking[0]}{base} to {spell('exchange_rates')}.",
            option="exchange_rates",
        )
    rates, local = np.column_stack([worth[code] for code in codes]), panel["returns"].values
    _check_rates(panel, codes, ~np.isnan(local) & np.isnan(rates[1:]))
    growth = fields.rate_growth(local, rates)
    converted = np.where(growth == 1, local, (1 + local) * growth - 1)

    attrs = panel.attrs | {"base_currency": base}
    if "last_prices" in attrs:
        attrs["last_prices"] = _last_prices(panel, rates[1:] * units)
    result = panel.assign(returns=(("date", "asset"), converted, attrs)).assign_attrs(attrs)
    for name in fields.field_names(panel):
        if (meaning := fields.meaning_of(name)) in ("price", "market_cap"):
            value = rates[1:] * (units if meaning == "price" else 1)
            result[name] = fields.field_variable(panel[name].values * value)
    positions, labels = pd.factorize(np.array(codes, object))
    result["currency"] = fields.group_variable(
        np.broadcast_to(positions, local.shape), list(labels)
    )
    result["exchange_rate"] = fields.field_variable(rates[1:])
    return result


def _check_rates(panel: xr.Dataset, codes: list[str], lacking: np.ndarray) -> None:
    if lacking.any():
        column = np.argwhere(lacking)[0, 1]
        days = panel.get_index("date")[lacking[:, column]]
        raise DataError(
            f"{panel['asset'].values[column]} has a return on {days[0]:%Y-%m-%d}, but there is no "
            f"rate for {codes[column]} in the {MAX_RATE_AGE} days up to it ({len(days):,} such "
            f"dates, up to {days[-1]:%Y-%m-%d}). Give rates for them, or set start or end.",
            option="exchange_rates",
        )


def _last_prices(panel: xr.Dataset, value: np.ndarray) -> str:
    dates, columns = panel.get_index("date"), panel.get_index("asset")
    converted = {}
    for asset, (date, price) in json.loads(panel.attrs["last_prices"]).items():
        row = dates.searchsorted(date, side="right") - 1
        if asset in columns and row >= 0 and (rate := value[row, columns.get_loc(asset)]) > 0:
            converted[asset] = [date, price * rate]
    return json.dumps(converted)
