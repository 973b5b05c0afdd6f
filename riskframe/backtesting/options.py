"""A backtest's options, checked."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import xarray as xr

from riskframe.backtesting.calendars import as_calendar
from riskframe.backtesting.constraints import Constraints
from riskframe.backtesting.costs import Costs
from riskframe.backtesting.inputs import Data, dated_returns
from riskframe.core.dates import as_date
from riskframe.core.errors import OptionError, concerning
from riskframe.core.options import check_count, check_range


@dataclass
class BacktestOptions:
    """The options of a backtest that concern its calendar and what it is measured against."""

    rebalance: Any = None
    lag: int = 1
    start: Any = None
    end: Any = None
    benchmark: Any = None
    benchmark_returns: Data = None
    confidence: float = 0.99
    risk_horizon: int | None = None
    calibrate_risk: bool = True
    follow_universe: bool = True

    def __post_init__(self) -> None:
        check_range("lag", self.lag, 0, hint="A trade cannot come before its decision.")
        check_range("confidence", self.confidence, 0.9, 0.9999)
        if self.risk_horizon is not None:
            check_count("risk_horizon", self.risk_horizon)
        if self.rebalance is not None:
            with concerning("rebalance"):
                self.rebalance = as_calendar(self.rebalance)
        if self.start is not None:
            self.start = as_date(self.start, "start")
        if self.end is not None:
            self.end = as_date(self.end, "end", last=True)
            if self.start is not None and self.end <= self.start:
                raise OptionError(
                    f"end ({self.end:%Y-%m-%d}) must be later than start.", option="end"
                )
        if self.benchmark is not None and self.benchmark_returns is not None:
            raise OptionError("Give benchmark or benchmark_returns, not both.", option="benchmark")
        if _is_dated_series(self.benchmark):
            self.benchmark, self.benchmark_returns = None, self.benchmark
        self.benchmark_returns = dated_returns("benchmark_returns", self.benchmark_returns)


@dataclass(frozen=True)
class CheckedBacktest:
    """A strategy with all of its options, checked and with their files read."""

    #: Gives the strategy, anew where it was built here, so that no run learns from another.
    strategy: Callable[[], Any]
    settings: BacktestOptions
    costs: Costs
    constraints: Constraints
    benchmark: "CheckedBacktest | None"
    #: The options as given.
    options: Mapping[str, Any]
    #: The files that were read.
    files: list[Path]

    def with_settings(self, **changes: Any) -> Self:
        """The same plan with another start, end or lag, which its benchmark follows."""
        settings = copy(self.settings)
        vars(settings).update(changes)
        benchmark = self.benchmark and self.benchmark.with_settings(**changes)
        return replace(self, settings=settings, benchmark=benchmark)


def _is_dated_series(value: Any) -> bool:
    if isinstance(value, xr.DataArray):
        return value.dims == ("date",)
    return isinstance(value, pd.Series) and isinstance(value.index, pd.DatetimeIndex)
