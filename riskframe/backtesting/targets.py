"""From an order to the weights to trade to, given the constraints and what cannot be traded.

Forecasts come from the date of the decision. Holdings and halts are those of the date of the
trade, so the constraints hold for the portfolio as traded, and not only as planned.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from riskframe.backtesting.benchmarks import Benchmark
from riskframe.backtesting.book_risk import BookRisk
from riskframe.backtesting.construction import nearest, optimum, scaling, without_factors
from riskframe.backtesting.costs import Broker
from riskframe.backtesting.holding_forecasts import HoldingForecasts
from riskframe.backtesting.mandate import Mandate
from riskframe.backtesting.orders import Decider, Order
from riskframe.backtesting.past import ModelArrays
from riskframe.backtesting.trade import Infeasible, Trade
from riskframe.core.errors import DataError, SolverError, listed
from riskframe.core.options import spell
from riskframe.core.portfolio import MOST_LEVERAGE

#: An order for this share of the portfolio is recorded as an event if it lapses.
LARGE_ORDER = 0.01
#: A book with more than `MOST_LEVERAGE` and this yearly volatility is a mistake of units.
MOST_VOLATILITY = 1.0


@dataclass
class Rebalancer:
    """Finds each trade's target."""

    history: ModelArrays
    mandate: Mandate
    broker: Broker
    decider: Decider
    benchmark: Benchmark | None
    #: None if the model's forecast is to be taken as it is.
    risk: BookRisk | None
    forecasts: HoldingForecasts
    follow_universe: bool

    def __post_init__(self) -> None:
        constraints = self.mandate.constraints
        self._active, self._use_model = constraints.active, constraints.use_model
        sized = constraints.max_leverage is not None or constraints.target_volatility is not None
        self._guarded = not (sized or self.decider.names_assets)
        #: Where a constraint had to give way, as the ledger records events.
        self.events: list[tuple[int, str, str, float]] = []
        #: Whether anything has been bought, and whether the book is built on a signal.
        self.invested = False
        self.on_signal = bool(
            self.decider.signal or self.decider.factor_neutral or constraints.factor_neutral
        )
        self._scale = 1.0
        self._open = self.broker.tradable.all(axis=1).tolist()
        self._all_members = not self.follow_universe or self.history.members.all()

    def target(self, order: Order, row: int, held: np.ndarray) -> tuple[np.ndarray, float]:
        """The weights to trade to, and the size of the orders that cannot be filled."""
        refused = 0.0
        if order.objective is not None:
            self.on_signal = self.on_signal or order.expects_returns
        elif not self._all_members:
            order, refused = self._in_universe(order, row)
        if order.objective is not None or self._active:
            target, unfilled = self._constrained(order, row, held)
        elif self._open[order.row] and self._open[row]:
            target, unfilled = order.values, 0.0
        else:
            stays = order.unseen | ~self.broker.tradable[row]
            target, unfilled = _funded(order.values, stays, held), self._lapse(order, row, held)
        if self._guarded and target.dot(target) * len(target) > MOST_LEVERAGE**2:
            self._check_size(order, target)
        return target, unfilled + refused

    def _constrained(self, order: Order, row: int, held: np.ndarray) -> tuple[np.ndarray, float]:
        trade, tradable, conflict = self._trade(order, row, held), self.broker.tradable[row], None
        for attempt in self._attempts(trade, order.unseen | ~tradable):
            try:
                desired = self._solution(attempt)
            except Infeasible as infeasible:
                conflict = infeasible.args[0]
                continue
            self.invested = self.invested or bool(desired.any())
            if attempt.gradual:
                self.events.append((row, "slowed by max_turnover", "", desired.sum()))
            if attempt.fixed is trade.fixed:
                return desired, 0.0 if order.objective else self._lapse(order, row, held)
            target = _funded(desired, ~tradable, held)
            if (unfilled := float(np.abs(desired - held) @ ~tradable)) > 1e-9:
                self.events.append((row, "constraints unmet in a halt", "", unfilled))
            return target, unfilled
        assert conflict is not None
        raise SolverError(
            f"{trade} has no portfolio of its {np.count_nonzero(trade.open)} assets "
            f"that meets these together: {'; '.join(conflict.conflict())}."
        )

    def _trade(self, order: Order, row: int, held: np.ndarray) -> Trade:
        history, tradable, benchmark = self.history, self.broker.tradable[row], self.benchmark
        limits = self.mandate.on(row, None if benchmark is None else benchmark.weights(row))
        staying = np.where(tradable, held.clip(limits.lower, limits.upper) * (held != 0), held)
        constraints, neutral = limits.constraints, self.decider.factor_neutral
        ratio = 1.0
        measured = constraints.max_tracking_error or constraints.target_volatility
        if self.risk and self.on_signal and (order.objective or measured):
            ratio = self.risk.ratio(order.row).value
        errors = None if benchmark is None else benchmark.unexplained
        trade = Trade(
            history=history,
            strategy=self.decider.name,
            order=order,
            row=row,
            held=held,
            limits=limits,
            form=history.forecast(order.row) if self._use_model or neutral else None,
            ratio=ratio,
            calibrated=self.risk is not None,
            unexplained=None if errors is None else errors[row],
            open=history.investable[order.row] & tradable & history.members[row],
            fixed=np.where(order.unseen | ~tradable, staying, np.nan),
            neutral=neutral,
            invested=self.invested,
        )
        if constraints.against_benchmark:
            trade.benchmark()
        error = np.sqrt((trade.unexplained or 0) * history.periods_per_year)
        if error > (constraints.max_tracking_error or np.inf):
            self.events.append((row, "index not replicated within max_tracking_error", "", error))
        return trade

    def _attempts(self, trade: Trade, stays: np.ndarray) -> Iterator[Trade]:
        """The trade, then easier ones that set aside obstacles which are not the user's doing.

        Halted holdings may break a constraint, so the rest is traded as though they could move.
        And one trade's turnover may be too little to invest the cash of a delisting, or to come
        down to a volatility target.
        """
        history, row = self.history, trade.row
        trades = [trade]
        yield trade
        if (waiting := stays & (history.halted[row] | history.tradable[row])).any():
            bought = waiting & history.covered[trade.order.row] & history.members[row]
            fixed = np.where(waiting, np.nan, trade.fixed)
            trades.append(replace(trade, open=trade.open | bought, fixed=fixed))
            yield trades[-1]
        if trade.limits.constraints.max_turnover is not None and self.invested:
            yield from (replace(each, gradual=True) for each in trades)

    def _solution(self, trade: Trade) -> np.ndarray:
        order, free = trade.order, np.isnan(trade.fixed)
        if trade.limits.constraints.target_volatility is None:
            if order.objective:
                return optimum(trade, self.broker, self.forecasts)
            desired = _funded(order.values, ~free, trade.fixed)
            return nearest(trade, desired, trade.net(desired.sum()))
        shape = order.values
        if order.objective:
            unscaled = replace(
                trade, held=trade.held / self._scale, fixed=np.where(free, np.nan, 0), gradual=False
            )
            shape = optimum(unscaled, self.broker, self.forecasts, distances=False)
        elif trade.limits.constraints.factor_neutral and not trade.stands_in(shape.sum()):
            shape = without_factors(trade, shape * free)
        shape, rest = shape * free, np.where(free, 0, trade.fixed)
        self._scale = scaling(trade, shape, rest)
        neutral = trade.net(0) if abs(shape.sum()) < 1e-9 and not rest.any() else []
        return nearest(trade, self._scale * shape + rest, neutral)

    def _in_universe(self, order: Order, row: int) -> tuple[Order, float]:
        """The order without the assets that are outside the universe, and their size."""
        history, sizes = self.history, np.abs(order.values)
        members = history.members[order.row]
        if sizes @ ~members > sizes.sum() / 2:
            raise DataError(
                f"On {history.dates[order.row]:%Y-%m-%d} most of the weights of "
                f"{self.decider.name!r} are outside the model's universe: "
                f"{listed(history.assets[~members & (sizes > 0)])}. To hold them all the same, set "
                f"{spell('follow_universe', False)}."
            )
        outside = np.flatnonzero(~(members & history.members[row]) & history.tradable[row])
        values = order.values.copy()
        values[outside] = 0
        total = self._record(row, "outside the universe", outside, order.values[outside])
        return replace(order, values=values), total

    def _lapse(self, order: Order, row: int, held: np.ndarray) -> float:
        """The size of the orders for assets that cannot be traded."""
        blocked = (~(self.broker.tradable[row] | order.unseen)).nonzero()[0]
        return self._record(row, "order lapsed", blocked, (order.values - held)[blocked])

    def _record(self, row: int, event: str, assets: np.ndarray, orders: np.ndarray) -> float:
        """The total size of some orders that are not filled. Large ones become events."""
        total = float(np.add.reduce(np.abs(orders)))
        if total >= LARGE_ORDER:
            self.events += [
                (row, event, self.history.labels[asset], weight)
                for asset, weight in zip(assets.tolist(), orders.tolist(), strict=True)
                if abs(weight) >= LARGE_ORDER
            ]
        return total

    def _check_size(self, order: Order, target: np.ndarray) -> None:
        history = self.history
        if (gross := np.abs(target).sum()) <= MOST_LEVERAGE:
            return
        variance = history.forecast(order.row).variance(target[:, None])[0]
        if (volatility := np.sqrt(variance * history.periods_per_year)) > MOST_VOLATILITY:
            cause = "Weights are fractions of the portfolio's value, so scale scores down."
            if order.objective:
                cause = (
                    "Expected returns are decimals a year, so scale scores down, as "
                    "rf.signals.expected_returns does, or raise risk_aversion."
                )
            raise DataError(
                f"On {history.dates[order.row]:%Y-%m-%d} the strategy {self.decider.name!r} asks "
                f"for a leverage of {gross:,.0f} and a volatility of {volatility:,.0%} a year. "
                f"{cause} If that size is meant, set max_leverage or target_volatility."
            )


def _funded(desired: np.ndarray, stays: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The desired weights, but for holdings that stay. Longs shrink if cash would be borrowed."""
    target = np.where(stays, held, desired)
    total = np.add.reduce(target)
    if total > 1 + 1e-14 and (excess := total - max(np.add.reduce(desired), 1)) > 1e-14:
        longs = np.maximum(desired, 0)
        longs[stays] = 0
        target -= longs * (excess / max(np.add.reduce(longs), excess))
    return target
