"""`rf.optimise`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.backtesting.attribution import mostly_covered
from riskframe.backtesting.benchmarks import Benchmark
from riskframe.backtesting.book_risk import is_relative
from riskframe.backtesting.inputs import check_assets
from riskframe.backtesting.past import ModelArrays
from riskframe.backtesting.preparing import prepare_backtest
from riskframe.backtesting.running import BoundBacktest
from riskframe.backtesting.targets import Rebalancer
from riskframe.core import fields
from riskframe.core.errors import DataError, concerning
from riskframe.core.model import row_of
from riskframe.core.options import check_range
from riskframe.core.text import printable
from riskframe.risk.holdings import as_portfolio


@dataclass(frozen=True, repr=False)
class Rebalancing:
    """A target portfolio and the trades that reach it. Figures are fractions of the capital."""

    date: pd.Timestamp
    #: The weight of each asset that is held afterwards. The rest is ``cash``.
    weights: pd.Series
    cash: float
    #: By asset, the largest first: the ``current`` and ``target`` weights, and the ``trade``. With
    #: a capital there is its ``value``, and where prices are known its ``shares``.
    trades: pd.DataFrame
    #: Purchases plus sales, and what they cost.
    turnover: float
    cost: float
    #: The forecast yearly volatility, outright and against the benchmark.
    volatility: float
    tracking_error: float | None
    #: What the model's variance of this book was multiplied by, given the strategy's record.
    variance_ratio: float
    exposures: pd.Series
    #: Orders that could not be filled, and constraints that gave way.
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        active = (
            "" if self.tracking_error is None else f", tracking error {self.tracking_error:.2%}"
        )
        return "\n".join(
            [
                f"Rebalancing at the close of {self.date:%Y-%m-%d}: {len(self.weights)} assets, "
                f"volatility {self.volatility:.2%}{active}",
                f"{len(self.trades)} trades, turnover {self.turnover:.1%}, cost {self.cost:.3%}",
                *self.notes,
                *(
                    [self.trades.head(10).round(4).rename(index=printable).to_string()]
                    if len(self.trades)
                    else []
                ),
            ]
        )


def optimise(
    model: xr.Dataset,
    strategy: Any = "min_variance",
    *,
    holdings: Any = None,
    date: Any = None,
    **options: Any,
) -> Rebalancing:
    """The portfolio that a strategy would hold now, and the trades to it from current holdings.

    It is the trade that `rf.backtest` would make at that close.

    Parameters
    ----------
    model
        The result of `rf.fit`.
    strategy, **options
        As for `rf.backtest`. ``rebalance`` sets the horizon of the risk, and ``capital`` sizes the
        trades where the holdings do not. ``start``, ``end`` and ``lag`` have no effect.
    holdings
        What is held now, in any form that `rf.portfolio_risk` takes. The default is all cash.
    date
        The close at which to trade. The default is the model's last.

    Returns
    -------
    Rebalancing
        ``weights``, ``trades``, their cost, and the forecast risk.

    Examples
    --------
    >>> rf.optimise(model, holdings="book.csv", max_turnover=0.1).trades  # doctest: +SKIP
    """
    row, capital = row_of(model, date), options.pop("capital", None)
    assets, day = model.get_index("asset"), model.get_index("date")[row]
    check_range("capital", capital, 1)
    held = np.zeros(len(assets))
    if holdings is not None:
        with concerning("holdings"):
            portfolio = as_portfolio(holdings, model, row)
            weights, capital = portfolio.weights, capital or portfolio.value
            check_assets("holdings", weights.index[weights != 0], assets)
        held = weights.reindex(assets, fill_value=0).to_numpy(float)
    if options.get("volumes") is not None:
        options["capital"] = capital
    plan = prepare_backtest(strategy, options).with_settings(start=None, end=day, lag=0)
    bound, history = BoundBacktest(plan, model), ModelArrays(model, plan.costs.grace)
    bound.check(np.array([row]))
    today = BoundBacktest(plan, model)
    today.calendar = pd.DatetimeIndex([day])
    rebalancer = bound.rebalancer(history, today.benchmark(history, 0))
    if bound.signal is not None:
        bound.signal.check_age(np.array([row]))
    if (order := rebalancer.decider.decide(row, held)) is None:
        raise DataError(
            f"The strategy {rebalancer.decider.name!r} gave no weights on {day:%Y-%m-%d}."
        )
    ratio = 1.0
    if rebalancer.risk and (rebalancer.on_signal or order.expects_returns):
        rebalancer.risk.start_from(bound.earlier_ratio(history, row))
        ratio = rebalancer.risk.ratio(row).value
    rebalancer.invested = bool(held.any())
    wanted = rebalancer.target(order, row, held)[0]
    target, *costs = rebalancer.broker.settle(row, 1.0, held, wanted)
    volatility, tracking_error = _risk(history, rebalancer.benchmark, row, target, ratio)
    exposures = target @ np.nan_to_num(history.loadings(row))
    return Rebalancing(
        date=day,
        weights=pd.Series(target, assets, name="weight")[target != 0],
        cash=float(1 - target.sum()),
        trades=_trades(model, row, held, target, 1 - sum(costs), capital),
        turnover=float(np.abs(wanted - held).sum()),
        cost=sum(costs),
        volatility=volatility,
        tracking_error=tracking_error,
        variance_ratio=ratio,
        exposures=pd.Series(exposures, history.factors, name="exposure"),
        notes=_notes(rebalancer, row, held),
    )


def _trades(
    model: xr.Dataset,
    row: int,
    held: np.ndarray,
    target: np.ndarray,
    left: float,
    capital: float | None,
) -> pd.DataFrame:
    """``left`` is the share of the capital that remains after costs, which the target is of."""
    trade = target * left - held
    table = pd.DataFrame(
        {"current": held, "target": target, "trade": trade}, model.get_index("asset")
    )
    if capital:
        table["value"] = trade * capital
        if not np.isnan(prices := fields.prices_on(model, row)).all():
            table["shares"] = table["value"] / prices
    return table[np.abs(trade) > 1e-10].sort_values("trade", key=abs, ascending=False)


def _risk(
    history: ModelArrays, benchmark: Benchmark | None, row: int, target: np.ndarray, ratio: float
) -> tuple[float, float | None]:
    """The yearly volatility and tracking error, or NaN if the model covers too little."""
    index = np.zeros(len(target)) if benchmark is None else benchmark.weights(row)
    whole, active = history.forecast(row).variance(np.column_stack([target, target - index]))
    if not mostly_covered(np.abs(target), history.covered[row]):
        whole = active = np.nan
    extra, year = (
        (ratio - 1) * (active if is_relative(target, index) else whole),
        history.periods_per_year,
    )
    volatility = float(np.sqrt((whole + extra) * year))
    if benchmark is None:
        return volatility, None
    unexplained = 0 if benchmark.unexplained is None else benchmark.unexplained[row]
    return volatility, float(np.sqrt((active + extra + unexplained) * year))


def _notes(rebalancer: Rebalancer, row: int, held: np.ndarray) -> tuple[str, ...]:
    stuck = np.flatnonzero((held != 0) & ~rebalancer.broker.tradable[row])
    events = [("cannot be traded", rebalancer.history.labels[at], held[at]) for at in stuck]
    events += [event[1:] for event in rebalancer.events]
    return tuple(
        f"{asset}{': ' * bool(asset)}{event} ({size:.1%})." for event, asset, size in events
    )
