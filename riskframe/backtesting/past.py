"""Reading a model a block at a time, and the view of it that a strategy gets."""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.data.states import State
from riskframe.errors import DataError, OptionError
from riskframe.risk.form import FactorForm, forecasts

#: Cubes are read this many dates at a time, which is how they are stored.
BLOCK = 64
FORECAST = ["loadings", "adjustment_loadings", "factor_covariance", "specific_variance"]


def check_model(model: object) -> None:
    """Refuse anything but a fitted model."""
    if not isinstance(model, xr.Dataset) or not {"state", "residuals", *FORECAST} <= set(model):
        raise DataError("A backtest needs a fitted model. Call rf.fit on the returns first.")


class History:
    """A model's (date, asset) arrays in memory, and its cubes on demand."""

    def __init__(self, model: xr.Dataset) -> None:
        self.model = model
        self.dates = pd.DatetimeIndex(model.get_index("date"))
        self.assets = model.get_index("asset")
        self.factors = model.get_index("factor")
        self.periods_per_year = model.attrs["periods_per_year"]
        self._arrays: dict[str, np.ndarray] = {}
        self._block: tuple[int, xr.Dataset] | None = None
        state = model["state"].to_numpy()
        self.tradable = state == np.int8(State.TRADING)
        self.halted = state == np.int8(State.HALTED)
        self.gone = state == np.int8(State.GONE)
        self.covered = ~np.isnan(model["specific_variance"].to_numpy())
        self.investable = self.tradable & self.covered

    def array(self, name: str) -> np.ndarray:
        """The whole of a two-dimensional variable."""
        if name not in self._arrays:
            self._arrays[name] = self.model[name].to_numpy()
        return self._arrays[name]

    def row(self, name: str, row: int) -> np.ndarray:
        """One date of a variable of the forecast."""
        return self._around(row).variables[name].data[row % BLOCK]

    def forecast(self, row: int) -> FactorForm:
        """The forecast made on one date, over all assets."""
        return forecasts(self._around(row), row % BLOCK)

    def _around(self, row: int) -> xr.Dataset:
        start = row - row % BLOCK
        if self._block is None or self._block[0] != start:
            self._block = start, self.model[FORECAST].isel(date=slice(start, start + BLOCK)).load()
        return self._block[1]


class Snapshot:
    """The `rf.Past` of one date. Selecting its assets copies each array, so none is a view."""

    def __init__(self, history: History, row: int, held: np.ndarray) -> None:
        self.periods_per_year = history.periods_per_year
        self._history, self._row, self._held = history, row, held
        self._columns = history.investable[row].nonzero()[0]

    @property
    def date(self) -> pd.Timestamp:
        return self._history.dates[self._row]

    @cached_property
    def assets(self) -> np.ndarray:
        return self._history.assets.values[self._columns]

    @cached_property
    def held(self) -> np.ndarray:
        return self._held[self._columns]

    @cached_property
    def loadings(self) -> np.ndarray:
        return self._history.row("loadings", self._row)[self._columns]

    @cached_property
    def specific_variance(self) -> np.ndarray:
        return self._history.row("specific_variance", self._row)[self._columns]

    @cached_property
    def forecast(self) -> FactorForm:
        whole, columns = self._history.forecast(self._row), self._columns
        return FactorForm(
            whole.loadings[columns], whole.factor_covariance.copy(), whole.specific[columns]
        )

    def returns(self, days: int | None = None) -> pd.DataFrame:
        return self._latest("returns", days, self._history.assets, self._columns)

    def residuals(self, days: int | None = None) -> pd.DataFrame:
        return self._latest("residuals", days, self._history.assets, self._columns)

    def factor_returns(self, days: int | None = None) -> pd.DataFrame:
        factors = self._history.factors
        return self._latest("factor_returns", days, factors, np.arange(len(factors)))

    def _latest(
        self, name: str, days: int | None, labels: pd.Index, columns: np.ndarray
    ) -> pd.DataFrame:
        if days is not None and days < 1:
            raise OptionError(f"past.{name} needs at least 1 day, not {days}.")
        rows = slice(max(0, self._row + 1 - days) if days else 0, self._row + 1)
        values = self._history.array(name)[rows].take(columns, axis=1)
        dates = self._history.dates[rows].copy(deep=True)
        return pd.DataFrame(values, dates, labels.take(columns), copy=False)
