"""Reading a model a block at a time, and the view of it that a strategy gets."""

from collections.abc import Callable, Generator, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.core import fields
from riskframe.core.covariance import FactorForm
from riskframe.core.errors import OptionError, listed
from riskframe.core.listing import GRACE, State, listing_states
from riskframe.core.model import coverage, forecast_names, forecasts
from riskframe.core.state import BLOCK
from riskframe.executors import run_tasks
from riskframe.signals.placing import PlacedSignal

#: The variables of a stored model that are kept in memory, since each forecast looks back on them.
READ_OFTEN = {
    *("returns", "residuals", "factor_returns", "state", "span"),
    *("specific_variance", "factor_covariance"),
}
#: Fewer dates by assets than this do not repay starting threads.
WORTH_THREADS = 200_000


def side_by_side(function: Callable, tasks: Iterable, count: int, size: int) -> Generator:
    """``count`` tasks' results, from threads if the ``size`` of the dates by assets repays them."""
    if size < WORTH_THREADS:
        return (function(task) for task in tasks)
    return run_tasks(function, tasks, count=count, threads=True)


class ModelArrays:
    """A model's (date, asset) arrays in memory, and its cubes on demand."""

    def __init__(self, model: xr.Dataset, grace: int = GRACE) -> None:
        if model["loadings"].dims[:2] != ("date", "asset"):
            model = model.transpose("date", "asset", ...)
        self.model = model = model.copy()
        often = [model.variables[name] for name in READ_OFTEN & set(model.variables)]
        list(side_by_side(xr.Variable.load, often, len(often), model["returns"].size))
        self.dates = pd.DatetimeIndex(model.get_index("date"))
        self.assets = model.get_index("asset")
        self.labels = np.asarray(self.assets, object)
        self.factors = model.get_index("factor")
        self.periods_per_year = model.attrs["periods_per_year"]
        self._arrays: dict[str, np.ndarray] = {}
        self._block: tuple[int, xr.Dataset] | None = None
        state = model["state"].to_numpy()
        if grace != GRACE:
            state = listing_states(self.array("returns"), grace)
        self.tradable = state == np.int8(State.TRADING)
        self.halted = state == np.int8(State.HALTED)
        self.gone = state == np.int8(State.GONE)
        self.covered = coverage(model)
        self.members = fields.universe(model)
        self.investable = self.tradable & self.covered & self.members
        changes = (self.investable[1:] != self.investable[:-1]).any(axis=1)
        self._spells = [0, *changes.cumsum().tolist()]
        self._universe = -1, np.empty(0, int), self.labels

    def universe(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions and labels of the investable assets, which seldom change."""
        if self._universe[0] != self._spells[row]:
            columns = self.investable[row].nonzero()[0]
            self._universe = self._spells[row], columns, self.labels[columns]
        return self._universe[1:]

    def array(self, name: str) -> np.ndarray:
        """The whole of a two-dimensional variable."""
        return self.model.variables[name].values

    def field(self, name: str) -> np.ndarray:
        """(date, asset): the whole of one of the panel's fields."""
        if (key := f"field {name}") not in self._arrays:
            self._arrays[key] = fields.field(self.model, name)
        return self._arrays[key]

    def loadings(self, row: int) -> np.ndarray:
        """(asset, factor): the loadings of one date."""
        return self._around(row).variables["loadings"].data[row % BLOCK]

    def forecast(self, row: int) -> FactorForm:
        """The forecast made on one date for the next period, over all assets."""
        return forecasts(self._around(row), row % BLOCK)

    def _around(self, row: int) -> xr.Dataset:
        start = row - row % BLOCK
        if self._block is None or self._block[0] != start:
            variables, rows = self.model.variables, slice(start, start + BLOCK)
            block = {name: variables[name][rows].load() for name in forecast_names(self.model)}
            self._block = start, xr.Dataset(block)
        return self._block[1]


class PastView:
    """The `rf.Past` of one date.

    It keeps no model and no date to count from, only a function that copies out what was known.
    """

    def __init__(
        self, history: ModelArrays, row: int, held: np.ndarray, signal: PlacedSignal | None = None
    ) -> None:
        columns, assets = history.universe(row)

        def read(name: str, days: int | None = None) -> Any:
            match name:
                case "date":
                    return history.dates[row]
                case "held":
                    return held[columns]
                case "signal":
                    if signal is None:
                        raise OptionError("past.signal needs a strategy whose signal is a Signal.")
                    return signal.at(row)[columns]
                case "loadings":
                    return history.loadings(row)[columns]
                case "specific_variance":
                    return history.forecast(row).residual_variance()[columns]
                case "forecast":
                    return history.forecast(row).take(columns)
            if days is not None and days < 1:
                raise OptionError(f"past.{name} needs at least 1 day, not {days}.")
            labels, chosen = history.assets, columns
            if name == "factor_returns":
                labels, chosen = history.factors, np.arange(len(history.factors))
            rows = slice(max(0, row + 1 - days) if days else 0, row + 1)
            values = history.array(name)[rows].take(chosen, axis=1)
            dates = history.dates[rows].copy(deep=True)
            return pd.DataFrame(values, dates, labels.take(chosen), copy=False)

        def read_field(name: str, days: int | None) -> Any:
            if days is None:
                return history.field(name)[row, columns]
            if days < 1:
                raise OptionError(f"past.field needs at least 1 day, not {days}.")
            rows = slice(max(0, row + 1 - days), row + 1)
            values = history.field(name)[rows].take(columns, axis=1)
            return pd.DataFrame(
                values, history.dates[rows].copy(deep=True), history.assets[columns]
            )

        def read_groups(name: str) -> np.ndarray:
            return fields.groups_on(history.model, name, row).to_numpy()[columns]

        self._read, self._read_field, self._read_groups = read, read_field, read_groups
        self.assets = assets.copy()
        self.periods_per_year = history.periods_per_year

    date = cached_property(lambda self: self._read("date"))
    held = cached_property(lambda self: self._read("held"))
    signal = cached_property(lambda self: self._read("signal"))
    loadings = cached_property(lambda self: self._read("loadings"))
    specific_variance = cached_property(lambda self: self._read("specific_variance"))
    forecast = cached_property(lambda self: self._read("forecast"))

    def __repr__(self) -> str:
        return (
            f"Past at the close of {self.date:%Y-%m-%d}: {len(self.assets)} assets "
            f"({listed(self.assets, 4)}), {self.loadings.shape[1]} factors, "
            f"{self.held.sum():.1%} net invested\n"
            "  by asset: assets, held, loadings, specific_variance, forecast, field(name), "
            "groups(name)\n"
            "  by date: returns(days), residuals(days), factor_returns(days)"
        )

    def field(self, name: str, days: int | None = None) -> Any:
        return self._read_field(name, days)

    def groups(self, name: str) -> np.ndarray:
        return self._read_groups(name)

    def returns(self, days: int | None = None) -> pd.DataFrame:
        return self._read("returns", days)

    def residuals(self, days: int | None = None) -> pd.DataFrame:
        return self._read("residuals", days)

    def factor_returns(self, days: int | None = None) -> pd.DataFrame:
        return self._read("factor_returns", days)
