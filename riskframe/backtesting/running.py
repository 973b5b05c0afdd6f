"""A backtest's plan on one model: its calendar, its benchmark, its ledger and its result."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.backtesting.benchmarks import Benchmark, replicate
from riskframe.backtesting.book_risk import BookRisk, VarianceRatio
from riskframe.backtesting.calendars import Calendar, as_calendar, decision_rows, holding_period
from riskframe.backtesting.costs import Broker
from riskframe.backtesting.given_weights import GivenWeights
from riskframe.backtesting.holding_forecasts import HoldingForecasts
from riskframe.backtesting.inputs import check_assets, held_returns
from riskframe.backtesting.ledger import Ledger, keep_ledger
from riskframe.backtesting.mandate import Mandate
from riskframe.backtesting.options import CheckedBacktest
from riskframe.backtesting.orders import Decider
from riskframe.backtesting.past import ModelArrays
from riskframe.backtesting.results import as_result, run_attributes
from riskframe.backtesting.targets import Rebalancer
from riskframe.contracts.strategy import ChecksAssets, HasCalendar, HasSignal, NamesAssets
from riskframe.core.errors import DataError, RiskframeError, concerning
from riskframe.core.resampling import rows_apart
from riskframe.registry import name_of
from riskframe.signals.placing import PlacedSignal
from riskframe.signals.signal import Signal


class BoundBacktest:
    """One run of a plan on a model. ``calendar`` is used if neither plan nor strategy has one."""

    def __init__(
        self, plan: CheckedBacktest, model: xr.Dataset, calendar: Calendar = "monthly"
    ) -> None:
        self.plan, self.model, self.settings = plan, model, plan.settings
        self.dates = pd.DatetimeIndex(model.get_index("date"))
        strategy = plan.strategy()
        self.strategy = (
            strategy.for_model(model) if isinstance(strategy, GivenWeights) else strategy
        )
        own = self.strategy.rebalance if isinstance(self.strategy, HasCalendar) else None
        self.calendar = self.settings.rebalance
        if self.calendar is None:
            self.calendar = calendar if own is None else as_calendar(own)
        given = strategy.signal if isinstance(strategy, HasSignal) else None
        self._signal = given if isinstance(given, Signal) else None

    @cached_property
    def signal(self) -> PlacedSignal | None:
        """The strategy's signal, if it has one."""
        return None if self._signal is None else self._signal.on(self.model)

    @cached_property
    def mandate(self) -> Mandate:
        """The constraints."""
        return Mandate(self.plan.constraints, self.model)

    def check(self, decisions: np.ndarray | None = None) -> None:
        """Refuse labels and dates that do not suit the model. Only its coordinates are read."""
        assets, strategy = self.model.get_index("asset"), self.strategy
        if isinstance(strategy, NamesAssets):
            check_assets(f"the strategy {name_of(strategy)!r}", strategy.named_assets, assets)
        if isinstance(strategy, ChecksAssets):
            strategy.check(assets)
        _ = self.mandate, self.plan.costs.on(self.model)
        decisions = self.schedule(0)[0] if decisions is None else decisions
        if self._signal is not None:
            with concerning("signal"):
                self._signal.check(self.model)
            if self._signal.table is not None and self.signal is not None:
                self.signal.check_age(decisions[-1:])
        if (given := self.settings.benchmark_returns) is not None:
            if np.isnan(held_returns(given, self.dates)).all():
                raise DataError("benchmark_returns shares no dates with the model.")
            if (apart := rows_apart(given.index, self.dates)) > 1:
                raise DataError(
                    f"benchmark_returns has one return for about every {apart:g} of the model's "
                    "dates, so the two cannot be compared. Give it at the model's frequency."
                )
        if self.plan.benchmark:
            BoundBacktest(self.plan.benchmark, self.model, self.calendar).check()

    def result(self, history: ModelArrays) -> xr.Dataset:
        """Run the backtest."""
        first = self.first_row(history)
        benchmark, seed = self.benchmark(history, first), VarianceRatio()
        decisions = self.schedule(first)[0]
        if self.signal is not None:
            self.signal.check_age(decisions)
            if np.isnan(self.signal.at(decisions)).all():
                raise DataError(
                    "The signal has no value on any date of a decision.", option="signal"
                )
            seed = self.earlier_ratio(history, decisions[0])
        rebalancer = self.rebalancer(history, benchmark)
        if rebalancer.risk:
            rebalancer.risk.start_from(seed)
        ledger = self.ledger(rebalancer, first)
        calibrated = rebalancer.risk is not None and rebalancer.on_signal
        result = as_result(self.plan, rebalancer, ledger, seed if calibrated else None)
        return result.assign_attrs(
            run_attributes(self.plan, self.strategy, self.calendar, rebalancer)
        )

    def first_row(self, history: ModelArrays) -> int:
        """Where the strategy can begin: at the first forecast, unless it names its own assets."""
        if isinstance(self.strategy, NamesAssets):
            return 0
        if not (ready := history.investable.any(axis=1)).any():
            raise DataError("The model has no forecast on any date. Fit it on more data.")
        return int(ready.argmax())

    def schedule(self, first: int) -> tuple[np.ndarray, int]:
        """The rows of the decisions whose trades fall in the run, and the row that ends it."""
        start, end, lag, dates = (
            self.settings.start,
            self.settings.end,
            self.settings.lag,
            self.dates,
        )
        stop = len(dates) if end is None else int(dates.searchsorted(end, side="right"))
        earliest = first if start is None else max(first, int(dates.searchsorted(start)))
        rows = decision_rows(self.calendar, dates, earliest)
        if not (rows + lag < stop).any():
            raise DataError(
                f"The strategy {name_of(self.strategy)!r} would never trade. The model can be used "
                f"from {dates[first]:%Y-%m-%d} to {dates[-1]:%Y-%m-%d}. Check start, end, lag and "
                "the dates on which it rebalances."
            )
        return rows[rows + lag < stop], stop

    def benchmark(self, history: ModelArrays, first: int) -> Benchmark | None:
        """The benchmark, traded from the row ``first`` on."""
        if self.settings.benchmark_returns is not None:
            return replicate(history, held_returns(self.settings.benchmark_returns, self.dates))
        if self.plan.benchmark is None:
            return None
        index = BoundBacktest(self.plan.benchmark, self.model, self.calendar)
        ledger = index.ledger(index.rebalancer(history), max(first, index.first_row(history)))
        returns, latest = np.full(len(self.dates), np.nan), np.zeros(len(self.dates), int)
        # A benchmark that has not listed yet, or has left, has no return.
        invested = np.append(False, ledger.weights[:-1].any(axis=1))
        returns[ledger.rows] = np.where(invested, ledger.returns, np.nan)
        latest[ledger.rows] = 1 + np.arange(len(invested))
        others = np.zeros((2, len(self.dates)))
        others[:, ledger.rows] = ledger.entries["interest"], ledger.entries["delisting"]
        return Benchmark(returns, np.pad(ledger.weights, ((1, 0), (0, 0))), latest, *others)

    def rebalancer(
        self,
        history: ModelArrays,
        benchmark: Benchmark | None = None,
    ) -> Rebalancer:
        """What turns the strategy's decisions into trades."""
        settings = self.settings
        horizon = settings.risk_horizon or holding_period(self.calendar, history.periods_per_year)
        return Rebalancer(
            history,
            self.mandate,
            Broker(self.plan.costs, history),
            Decider(self.strategy, history, self.signal),
            benchmark,
            BookRisk(history, benchmark) if settings.calibrate_risk else None,
            HoldingForecasts(history, horizon),
            settings.follow_universe,
        )

    def ledger(self, rebalancer: Rebalancer, first: int) -> Ledger:
        """Trade from the row ``first`` on."""
        costs, year = self.plan.costs, rebalancer.history.periods_per_year
        decisions, stop = self.schedule(first)
        interest = costs.interest(self.dates, year)
        with rebalancer.forecasts.on_schedule(decisions):
            return keep_ledger(
                rebalancer, decisions, stop, self.settings.lag, interest, costs.delisting_return
            )

    def earlier_ratio(self, history: ModelArrays, row: int) -> VarianceRatio:
        """The variance ratio of the books that the strategy would have held in the year to ``row``.

        Where it could not have traded then, nothing is known, and the ratio starts from 1.
        """
        year, first = history.periods_per_year, self.first_row(history)
        if self.signal is not None and len(self.signal.arrivals):
            first = max(first, self.signal.arrivals[0])
        if not self.settings.calibrate_risk or first + self.settings.lag >= row:
            return VarianceRatio()
        plan = self.plan.with_settings(
            start=self.dates[max(first, row - year)], end=self.dates[row]
        )
        with suppress(RiskframeError):
            earlier = BoundBacktest(plan, self.model)
            earlier.signal, earlier.mandate = self.signal, self.mandate
            if isinstance(earlier.calendar, pd.DatetimeIndex):
                earlier.calendar = holding_period(earlier.calendar, year)
            rebalancer = earlier.rebalancer(history, earlier.benchmark(history, first))
            ledger = earlier.ledger(rebalancer, first)
            assert rebalancer.risk is not None
            return rebalancer.risk.ratio(ledger.rows.stop - 1)
        return VarianceRatio()
