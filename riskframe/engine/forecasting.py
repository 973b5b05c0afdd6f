"""Setting up the forecast of a panel, and feeding it the model's blocks of dates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from riskframe.contracts.discovery import Window
from riskframe.contracts.forecaster import (
    BlockForecaster,
    ForecastBlock,
    Forecaster,
    ForecastLayout,
    ScheduledForecaster,
    WideForecaster,
)
from riskframe.core.covariance import FactorForm
from riskframe.core.errors import PluginError, blamed_on
from riskframe.core.options import check_count
from riskframe.core.state import Declaration, StateArray, StateArrays
from riskframe.engine.cubes import Daily
from riskframe.engine.rolling import CleanedBlock, Roll
from riskframe.executors import Later
from riskframe.forecast.adapters import RollingForecaster, called, checking
from riskframe.forecast.calibration import Calibration
from riskframe.forecast.dense import dense_terms, numbered_terms
from riskframe.forecast.hybrid import Hybrid
from riskframe.forecast.pipeline import ForecastPipeline, standardise
from riskframe.forecast.results import is_dense, window_form
from riskframe.forecast.samples import ReturnHistory, complete_window
from riskframe.forecast.signals import PastReturns, Signals
from riskframe.registry import name_of

#: The most dates up to the first fit that the first forecast learns from, unless it has a window.
WARM_UP = 252
#: The most loadings that are worked on at once.
CACHED_VALUES = 1_500_000
#: Room is made for a multiple of this many assets, so that few updates outgrow it.
STEP = 8


@dataclass(frozen=True)
class Forecasting:
    """The stage that turns daily loadings and cleaned returns into forecasts."""

    roll: Roll
    pipeline: ForecastPipeline
    periods_per_year: int

    @property
    def terms(self) -> int:
        """The number of factors and adjustments."""
        hybrid = self.pipeline.hybrid
        return (hybrid.factors if hybrid else self.roll.width) + len(self.pipeline.adjustments)

    @cached_property
    def links(self) -> int:
        """The room that a date's correlations of residuals may need. It grows in steps."""
        layout, counts = self.pipeline.layout, self.roll.listed_counts
        dense = counts[counts <= layout.most_dense].max(initial=0)
        dense = min(dense + -dense % STEP, layout.most_dense + -layout.most_dense % STEP)
        most = counts.max() + -counts.max() % STEP
        return int(max(dense * (dense - 1), most * (layout.largest_group - 1))) // 2

    @property
    def dates_at_once(self) -> int:
        """A large universe goes a few dates at a time, so that its arrays stay in the cache."""
        cached = CACHED_VALUES // (len(self.roll.assets) * self.terms)
        return min(self.roll.block_length, max(4, cached))

    @property
    def state(self) -> Declaration:
        """What it keeps. "elapsed" counts the dates that have had a forecast."""
        return {"elapsed": StateArray(dtype=np.int64), **self.pipeline.state}

    def started(
        self, block: CleanedBlock, daily: Daily, state: StateArrays, later: Later
    ) -> Callable[[], FactorForm]:
        """Run the forecaster, and give what finishes the forecasts of the block's dates.

        That must be passed to ``later`` before the next block is started.
        """
        (days, size), elapsed = block.returns.shape, int(state["elapsed"])
        listed = block.listed.sum(axis=1)
        if not elapsed:
            if not daily.members.any():
                shapes = (days, size, self.terms), (days, self.terms, self.terms), (days, size)
                return partial(FactorForm, *map(np.zeros, shapes))
            first = int(daily.members.any(axis=1).argmax())
            self._warm_up(block, daily, first, state, later)
            daily = daily.on_rows(
                np.arange(days + 1).clip(first), daily.refits[daily.refits >= first]
            )
            elapsed, listed = 1 - first, listed[np.arange(days).clip(first - 1)]
        state["elapsed"] = elapsed + days
        moves = block.returns, block.uncapped, block.stale
        return self._forecast(block.rows.start, elapsed, listed, *moves, daily, state)

    def _warm_up(
        self, block: CleanedBlock, daily: Daily, first: int, state: StateArrays, later: Later
    ) -> None:
        """Go through the dates before the block, as if its ``first`` fit had held on them."""
        days = len(block.returns)
        rows = slice(min(first - self.pipeline.warm_up, 0) - days, -days)
        earlier = np.where(block.history.observed[rows], block.history.returns[rows], np.nan)
        for start in range(0, len(earlier), self.dates_at_once):
            returns, back = earlier[start : start + self.dates_at_once], len(earlier) - start
            listed = np.full(len(returns), block.listed[first - 1].sum())
            held = daily.on_rows(np.full(len(returns) + 1, first), daily.refits[:0])
            moves = returns, returns, np.zeros(returns.shape, bool)
            row, elapsed = block.rows.start - back, 1 - first - back
            later(self._forecast(row, elapsed, listed, *moves, held, state))

    def _forecast(
        self,
        row: int,
        elapsed: int,
        listed: np.ndarray,
        returns: np.ndarray,
        uncapped: np.ndarray,
        stale: np.ndarray,
        daily: Daily,
        state: StateArrays,
    ) -> Callable[[], FactorForm]:
        scale, standardised, seen = standardise(returns, daily.scale, state)
        block = ForecastBlock(
            dates=self.roll.dates[row : row + len(returns)],
            assets=self.roll.assets,
            elapsed=elapsed + np.arange(len(returns)),
            listed=listed,
            returns=returns,
            uncapped=uncapped,
            stale=stale,
            loadings=daily.loadings,
            members=daily.members,
            scale=scale,
            standardised=standardised,
            seen=seen,
            refits=daily.refits,
            periods_per_year=self.periods_per_year,
            seed=self.roll.settings.seed,
        )
        forms = self.pipeline.started(block, state)
        shown = None if daily.shown is None else daily.shown[1:]
        return partial(self.pipeline.finished, forms, block, state, shown)


def forecast_pipeline(
    forecaster: Forecaster | BlockForecaster, roll: Roll, signals: Sequence[str] = ()
) -> ForecastPipeline:
    """What a forecaster needs on this panel. One that cannot serve it is refused here.

    ``signals`` names the fields whose optimised books are calibrated too.
    """
    settings, who, warm_up = roll.settings, f"The forecaster {name_of(forecaster)!r}", WARM_UP
    if not isinstance(forecaster, BlockForecaster):
        forecaster = _rolling(forecaster, roll, who)
        warm_up = max(WARM_UP, forecaster.history.window)
    with blamed_on(who):
        layout = forecaster.layout(roll.width)
        if not isinstance(layout, ForecastLayout) or (layout.on_factors and layout.terms is None):
            raise PluginError(
                f"{who} gave the layout {layout!r:.80}. It must be an rf.ForecastLayout, "
                "with a list of terms if it is on_factors."
            )
        StateArrays(layout.state, roll.assets[:0])
    if (terms := layout.terms) is None:
        terms = dense_terms(most := int(roll.listed_counts.max()), who)
        layout = replace(layout, most_dense=most)
    given = {name: roll.fields[name] for name in signals}
    probed = Signals(PastReturns(settings.lookbacks), given, roll.dates)
    hybrid = None
    if components := roll.factors.components:
        named = sum(len(stage.names) for stage in roll.stages)
        hybrid = Hybrid(
            named + len(roll.factors.names), named, components.names, settings.calibrate
        )
    calibration = Calibration(probed, settings.long_only_probe)
    return ForecastPipeline(
        forecaster,
        layout,
        list(map(str, terms)),
        calibration if settings.calibrate else None,
        warm_up,
        has_dense_dates=bool(layout.most_dense and roll.listed_counts.min() <= layout.most_dense),
        hybrid=hybrid,
    )


def _rolling(forecaster: Forecaster, roll: Roll, who: str) -> RollingForecaster:
    """A forecaster of one window on its schedule, with room for its terms."""
    schedule: Any = forecaster if isinstance(forecaster, ScheduledForecaster) else roll.settings
    check_count("window", schedule.window, least=3)
    check_count("refit_every", schedule.refit_every)
    history = ReturnHistory(schedule.window, schedule.refit_every)
    rolling = partial(RollingForecaster, name_of(forecaster), forecaster, history)
    if isinstance(forecaster, WideForecaster):
        check_count("max_terms", forecaster.max_terms)
        return rolling(numbered_terms(forecaster.max_terms))
    if terms := _terms_needed(forecaster, _first_window(roll, history.window)):
        return rolling(numbered_terms(terms))
    return rolling(dense_terms(int(roll.listed_counts.max()), who), dense=True)


def _terms_needed(forecaster: Forecaster, window: Window | None) -> int | None:
    """Try a forecaster on the first window, to see the form of its forecasts. None is dense."""
    if window is None:
        return None
    date, assets = window.dates[-1:].copy(), window.assets.copy()
    result = called(forecaster, "forecast", date, window)
    if is_dense(result):
        return None
    with checking(forecaster, date):
        return max(16, 2 * window_form(result, assets).loadings.shape[1])


def _first_window(roll: Roll, length: int) -> Window | None:
    stop = roll.refit_rows[0] + 1
    rows, columns = slice(max(0, stop - length), stop), np.argsort(roll.assets)
    returns = np.where(roll.span[rows] == 1, roll.returns[rows], np.nan)[:, columns]
    return complete_window(returns, roll.dates[rows], roll.assets[columns], roll.settings.seed)[1]
