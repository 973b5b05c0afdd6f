"""What trading, shorting and leaving cost, and what cash earns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.backtesting.inputs import (
    Data,
    dated_returns,
    file_and_column,
    held_returns,
)
from riskframe.backtesting.past import ModelArrays
from riskframe.backtesting.varying import OverAssets, numbers_in, read_varying
from riskframe.core.errors import DataError, OptionError, SolverError, listed
from riskframe.core.listing import GRACE
from riskframe.core.options import check_range

#: Market impact uses the mean volume, and the volatility, of this many latest dates.
VOLUME_DAYS, VOLATILITY_DAYS = 21, 63


@dataclass
class Costs:
    """The options of a backtest that concern money paid and earned."""

    cost_bps: Data = 0.0
    borrow_bps: Data = 0.0
    volumes: Data = None
    capital: float | None = None
    impact: float | None = None
    delisting_return: float = 0.0
    grace: int = GRACE
    cash_rate: Data = 0.0
    cash_returns: Data = None

    def __post_init__(self) -> None:
        self.cost_bps = read_varying("cost_bps", 0 if self.cost_bps is None else self.cost_bps)
        self.borrow_bps = read_varying(
            "borrow_bps", 0 if self.borrow_bps is None else self.borrow_bps
        )
        check_range("cost_bps", numbers_in(self.cost_bps), 0, 2000)
        check_range("borrow_bps", numbers_in(self.borrow_bps), 0)
        check_range("capital", self.capital, 1)
        check_range("impact", self.impact, 0)
        check_range("delisting_return", self.delisting_return, -1, 10, "Write -30% as -0.3.")
        check_range("grace", self.grace, 0)
        self.cash_rate = 0.0 if self.cash_rate is None else self.cash_rate
        if not isinstance(self.cash_rate, int | float | np.number):
            raise OptionError(
                "cash_rate is one yearly rate. Give a series as cash_returns, "
                "which holds each period's return."
            )
        check_range("cash_rate", self.cash_rate, -0.2, 0.99, "Write 3% as 0.03.")
        if self.cash_rate and self.cash_returns is not None:
            raise OptionError("Give cash_rate or cash_returns, not both.")
        self.cash_returns = dated_returns("cash_returns", self.cash_returns)
        if self.volumes is None and (self.capital, self.impact) != (None, None):
            raise OptionError("capital and impact only set market impact, which needs volumes.")
        if self.volumes is not None:
            if self.capital is None:
                raise OptionError("volumes needs capital: the starting value, in their currency.")
            source, column = file_and_column("volumes", self.volumes)
            from riskframe.data.load_table import load_table

            self.volumes = load_table(source, column=column)
            check_range("Each of volumes", self.volumes.min().dropna(), 0)
            self.impact = 1.0 if self.impact is None else self.impact

    def on(self, model: xr.Dataset) -> tuple[OverAssets, OverAssets]:
        """The proportional costs and yearly borrow fees of a model's assets, in basis points."""
        return (
            OverAssets("cost_bps", self.cost_bps, model, None),
            OverAssets("borrow_bps", self.borrow_bps, model, None),
        )

    def interest(self, dates: pd.DatetimeIndex, periods_per_year: int) -> np.ndarray:
        """What a unit of cash earns up to each date from the one before. NaN where unknown."""
        if self.cash_returns is None:
            return np.full(len(dates), self.cash_rate / periods_per_year)
        earned = held_returns(self.cash_returns, dates)
        known = earned[~np.isnan(earned)]
        if len(known) and (yearly := known.mean() * periods_per_year) > 1:
            raise DataError(
                f"cash_returns would earn {yearly:.0%} a year. It must hold each period's "
                "decimal return, not a yearly rate or a percent."
            )
        return earned


class Broker:
    """Prices trades. One of size q, as a fraction of the portfolio's value, costs

        c |q| + impact × σ |q| √(|q| × value / V)

    where σ is the asset's recent volatility and V its recent mean volume, in money.
    """

    def __init__(self, costs: Costs, history: ModelArrays) -> None:
        self._costs, self._history = costs, history
        cost, borrow = costs.on(history.model)
        self._cost, self._borrow = (
            _Rate("cost_bps", cost, history),
            _Rate("borrow_bps", borrow, history),
        )
        self._free = costs.volumes is None and self._cost.is_zero
        #: Whether shorts pay a fee.
        self.lends_for_fees = not self._borrow.is_zero
        self._volumes = None
        #: (date, asset): whether it has a price, and has lately had some volume.
        self.tradable = history.tradable
        if costs.volumes is not None:
            volumes = costs.volumes.reindex(columns=history.assets)
            means = volumes.rolling(VOLUME_DAYS, min_periods=1).mean()
            means = means.reindex(history.dates, method="ffill", limit=VOLUME_DAYS)
            self._volumes = means.to_numpy()
            self.tradable = history.tradable & ~(self._volumes < 1e-9)

    def rates(self, row: int, needed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each asset's proportional cost and yearly borrow fee. Those ``needed`` must have both."""
        return self._cost.on(row, needed), self._borrow.on(row, needed)

    def borrow_fee(self, row: int, held: np.ndarray) -> float:
        """What the shorts that are held at a close pay over the next period."""
        shorts = np.minimum(held, 0)
        return -shorts.dot(self._borrow.on(row, shorts)) / self._history.periods_per_year

    def settle(
        self, row: int, nav: float, held: np.ndarray, target: np.ndarray
    ) -> tuple[np.ndarray, float, float]:
        """The weights after a trade, and its proportional and impact costs.

        The trade pays for itself: it leaves the value v that solves v = 1 − cost(v w − held),
        so the weights are the target's exactly. Holdings that cannot be traded do not change.
        """
        if self._free:
            return target, 0.0, 0.0
        slope, start, kept = target, held, held * ~self.tradable[row]
        if stuck := np.count_nonzero(kept):
            if (frozen := np.add.reduce(kept)) > 0 and np.add.reduce(target) > 1 - 1e-9:
                # With no cash to pay their share of the costs, the other longs pay it.
                longs = np.maximum(target - kept, 0)
                kept -= longs * (frozen / (np.add.reduce(longs) or 1))
            slope, start = target - kept, held - kept
        steepness = None if self._volumes is None else self._steepness(row, nav, target != held)
        value, impact, rates = 1.0, 0.0, self._cost.on(row, slope, start)
        for _ in range(200):
            traded = np.abs(slope * value - start)
            proportional = float(rates.dot(traded))
            if steepness is not None:
                impact = float(steepness @ (traded * np.sqrt(traded)))
            value, before = 1 - proportional - impact, value
            if value <= 0:
                break
            if abs(value - before) < 1e-13:
                if stuck:
                    target = slope + kept / value
                return target, proportional, impact
        raise SolverError(
            f"The trades of {self._history.dates[row]:%Y-%m-%d} would cost as much as the "
            "portfolio is worth. Check the size of the weights, and that volumes are in money."
        )

    def _steepness(self, row: int, nav: float, traded: np.ndarray) -> np.ndarray:
        """Each asset's impact cost over |q|^1.5."""
        assert self._volumes is not None
        history, costs, volumes = self._history, self._costs, self._volumes[row]
        if (unknown := traded & np.isnan(volumes)).any():
            raise DataError(
                f"volumes has no recent value for {listed(history.assets[unknown])} on "
                f"{history.dates[row]:%Y-%m-%d}, so the trade's impact is unknown."
            )
        recent = history.array("returns")[max(0, row + 1 - VOLATILITY_DAYS) : row + 1, traded]
        variance = np.nanmean(recent**2, axis=0)
        steepness = np.zeros(len(traded))
        steepness[traded] = np.sqrt(variance * (nav * (costs.capital or 0) / volumes[traded]))
        return steepness * (costs.impact or 0)


class _Rate:
    """A rate in basis points, as fractions. One that is needed and not known is an error."""

    def __init__(self, name: str, given: OverAssets, history: ModelArrays) -> None:
        self._name, self._given, self._history = name, given, history
        self._fixed = None if given.dated else given.on(0) / 1e4
        self.is_zero = self._fixed is not None and not self._fixed.any()

    def on(self, row: int, *positions: np.ndarray) -> np.ndarray:
        """(asset): the rates on a date. They are needed wherever a position is not zero."""
        if self._fixed is not None:
            return self._fixed
        if not (needed := np.any(positions, axis=0)).any():
            return np.zeros(len(needed))
        rates = self._given.on(row) / 1e4
        if (unknown := np.isnan(rates) & needed).any():
            raise DataError(
                f"{self._name} has no value for {listed(self._history.assets[unknown])} on "
                f"{self._history.dates[row]:%Y-%m-%d}.",
                option=self._name,
            )
        return np.nan_to_num(rates)
