"""Options that may vary by asset, by date or by both, such as bounds, costs and borrow fees.

A value dated t applies to the trade at the close of t, and holds until the next.
"""

import datetime
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.backtesting.inputs import check_assets
from riskframe.core import fields
from riskframe.core.dates import as_date
from riskframe.core.errors import DataError, OptionError, concerning, listed
from riskframe.core.labels import match_labels
from riskframe.core.options import check_range
from riskframe.signals.reading import read_asset_values

#: One number, numbers by asset, a table by date with a column for each asset or one for all, or
#: the name of a field.
Varying: TypeAlias = float | pd.Series | pd.DataFrame | str

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read_varying(name: str, value: Any) -> Varying | None:
    """Read an option that may differ between assets and between dates."""
    if value is None:
        return None
    if isinstance(value, int | float | np.number) and not isinstance(value, bool):
        return float(value)
    column = None
    with concerning(name):
        if isinstance(value, Mapping) and isinstance(value.get("field"), str):
            return value["field"]
        if isinstance(value, Mapping) and isinstance(value.get("file"), str | Path):
            value, column = value["file"], value.get("column")
        if isinstance(value, xr.DataArray) and value.ndim == 1:
            value = value.to_series()
        if isinstance(value, Path | str) or len(getattr(value, "shape", ())) == 2:
            from riskframe.data.load_holdings import load_holdings

            fixed = None if column else partial(load_holdings, values="weights")
            return read_asset_values(value, column, fixed)
        if isinstance(value, pd.Series) and value.index.nlevels == 2:
            return read_asset_values(value)
        try:
            series = pd.Series(value).astype(float) if hasattr(value, "keys") else None
        except (TypeError, ValueError):
            series = None
        if series is None:
            raise OptionError(
                f"{name} must be a number, numbers by asset or by date, or a file, not "
                f"{value!r:.80}."
            )
        if len(series) and all(map(_is_day, series.index)):
            days = pd.DatetimeIndex([as_date(day) for day in series.index])
            return series.set_axis(days).sort_index().to_frame("")
        return series.rename(index=str)


def read_limit(name: str, value: Any) -> float | pd.DataFrame | None:
    """Read an option of the whole portfolio: one number, or one for each of some dates."""
    limit = read_varying(name, value)
    if isinstance(limit, pd.DataFrame) and limit.shape[1] == 1:
        return limit.dropna()
    if not (limit is None or isinstance(limit, float)):
        raise OptionError(f"{name} must be a number, or numbers by date.", option=name)
    return limit


def limit_on(name: str, limit: float | pd.DataFrame | None, date: pd.Timestamp) -> float | None:
    """The value of a `read_limit` on a date."""
    if not isinstance(limit, pd.DataFrame):
        return limit
    return float(limit.iloc[_begun(name, limit.index, date), 0])


def numbers_in(value: Varying | None) -> np.ndarray:
    """The numbers that an option holds, leaving out a table's blanks."""
    if value is None or isinstance(value, str):
        return np.empty(0)
    numbers = np.ravel(np.asarray(value, float))
    return numbers[~np.isnan(numbers)] if isinstance(value, pd.DataFrame) else numbers


class OverAssets:
    """A `read_varying` option on a model. With no default, a value that is not given is NaN."""

    def __init__(
        self, name: str, value: Varying | None, model: xr.Dataset, default: float | None
    ) -> None:
        self._name, self._dates, assets = name, model.get_index("date"), model.get_index("asset")
        self._model, self._default = model, np.nan if default is None else default
        self._field = value if isinstance(value, str) else None
        self._own = value.index if isinstance(value, pd.DataFrame) else None
        #: Whether it changes with the date.
        self.dated = isinstance(value, str | pd.DataFrame)
        if isinstance(value, str):
            with concerning(name):
                fields.field(model, value, slice(0))
        elif not isinstance(value, pd.Series | pd.DataFrame):
            self._table = np.full((1, len(assets)), self._default if value is None else value)
        else:
            table = value.ffill() if value.ndim == 2 else value.to_frame().T
            columns = match_labels(table.columns, assets).positions
            if self.dated and columns.tolist() == [-1]:
                self._table = np.broadcast_to(
                    table.fillna(self._default), (len(table), len(assets))
                )
                return
            if default is not None:
                check_assets(name, table.columns[columns < 0], assets)
            elif len(missing := assets.delete(columns[columns >= 0])) and not self.dated:
                raise DataError(f"{name} gives no value for {listed(missing)}.", option=name)
            self._table = np.full((len(table), len(assets)), self._default)
            known = table.fillna(self._default).to_numpy(float)
            self._table[:, columns[columns >= 0]] = known[:, columns >= 0]

    def on(self, row: int) -> np.ndarray:
        """(asset): the values at one position on the date axis."""
        if self._field is not None:
            values = fields.field(self._model, self._field, row)
            if np.isnan(self._default):
                check_range(self._name, values[~np.isnan(values)], 0)
            return np.where(np.isnan(values), self._default, values)
        return self._table[
            0 if self._own is None else _begun(self._name, self._own, self._dates[row])
        ]


def _begun(name: str, own: pd.Index, date: pd.Timestamp) -> int:
    if (row := int(own.searchsorted(date, side="right")) - 1) < 0:
        raise DataError(
            f"{name} begins on {own[0]:%Y-%m-%d}, but is needed on {date:%Y-%m-%d}. Give it an "
            "earlier value, or set a later start.",
            option=name,
        )
    return row


def _is_day(label: object) -> bool:
    if isinstance(label, str):
        return bool(_DAY.fullmatch(label))
    return isinstance(label, datetime.date | np.datetime64)
