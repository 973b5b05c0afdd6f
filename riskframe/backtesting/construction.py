"""The weights that a trade should reach: an objective's optimum, or the nearest that is allowed."""

from dataclasses import replace

import numpy as np

from riskframe.backtesting.costs import Broker
from riskframe.backtesting.feasible import Box, Constraint
from riskframe.backtesting.holding_forecasts import HoldingForecasts
from riskframe.backtesting.optimiser import Problem
from riskframe.backtesting.trade import Trade

#: Each round of the search for a book of few assets keeps this share of them.
KEPT = 0.6
#: Against expected returns, this share of an asset's residual variance, and at least the second of
#: its whole variance, counts as correlated with nothing. Otherwise two share classes with
#: different scores would look like an arbitrage, and take over the book.
LOOSENING, LEAST_OWN = 0.25, 0.05


def optimum(
    trade: Trade, broker: Broker, forecasts: HoldingForecasts, distances: bool = True
) -> np.ndarray:
    """The solution of the order's objective, with the covariance of its holding period."""
    objective, history, limits = trade.order.objective, trade.history, trade.limits
    assert objective is not None
    if not trade.open.any():
        return np.where(np.isnan(trade.fixed), trade.held, trade.fixed)
    net, centre, active = objective.net, np.zeros(len(trade.held)), objective.active
    if active is None:
        active = trade.order.expects_returns and net > 0 and limits.benchmark is not None
    if active:
        centre = trade.benchmark()
        net *= centre.sum() if trade.unexplained is None else 1
    long_only = limits.constraints.long_only
    if long_only is None:
        long_only = net > 0 and not limits.asks_for_shorts and centre.min() >= 0
    # An asset with no forecast gets no active weight, since its risk is not known.
    passive = history.members[trade.row] & ~history.covered[trade.order.row]
    outside = np.where(passive & (centre != 0), centre.clip(limits.lower, limits.upper), 0)
    fixed = np.where(np.isnan(trade.fixed) & ~trade.open, outside, trade.fixed)
    rules = [*trade.net(net), *limits.positions(long_only, trade.open)]
    rules += [*trade.exposures(trade.open, net), *trade.own_neutrality()]
    rules += trade.distances(net) if distances else []
    year = history.periods_per_year
    unit = objective.risk_aversion * year * trade.ratio
    reward, fees = trade.order.values / unit, []
    if objective.holding_days is not None:
        trading, borrow = broker.rates(trade.row, trade.open)
        half = borrow / (2 * unit)  # a short's fee is half of b (|w| − w)
        trading = trading * year / (objective.holding_days * unit)
        reward = reward + half
        fees = [fee for fee in [(trading, trade.held), (half, 0 * half)] if fee[0].any()]
    start = trade.held if trade.invested else None
    form = forecasts(trade.order.row).trimmed()
    if trade.order.expects_returns and trade.calibrated:
        loose = np.maximum(LOOSENING * form.residual_variance(), LEAST_OWN * form.diagonal())
        form = form.scaled(1, 1 - LOOSENING).plus_diagonal(loose)
    problem = Problem(form, reward, rules, fixed, fees, centre if active else None, start)
    return _few(trade, problem, objective.max_assets or len(fixed))


def _few(trade: Trade, problem: Problem, most: int) -> np.ndarray:
    """Solve, drop the smallest positions and solve again, until no more than ``most`` are left.

    What is already held counts as larger, so that the choice of assets does not churn.
    """
    while np.count_nonzero(weights := trade.solve(problem)) > most:
        free = np.isnan(problem.fixed)
        room = most - np.count_nonzero(weights[~free])
        if room < 1:
            break
        sizes = (np.abs(weights) + np.abs(trade.held)) * (free & (weights != 0))
        keep = max(room, int(KEPT * np.count_nonzero(sizes)))
        free[np.argsort(-sizes, kind="stable")[:keep]] = False
        problem = replace(problem, fixed=np.where(free, 0, problem.fixed))
    return weights


def nearest(trade: Trade, desired: np.ndarray, net: list[Constraint]) -> np.ndarray:
    """The desired weights if they meet the constraints, and otherwise the closest that does."""
    limits, free = trade.limits, np.isnan(trade.fixed)
    trade.check_covered(desired, "its weights")
    bought, total = trade.open | (desired != 0), desired.sum()
    others = [*trade.exposures(bought, total), *trade.distances(total)]
    rules = [*limits.positions(bool(limits.constraints.long_only), bought), *others]
    if all(
        _holds_where(rule, desired, free) if isinstance(rule, Box) else rule.holds(desired)
        for rule in rules
    ):
        return desired
    rules = [*net, *rules, *trade.own_neutrality(), _same_sides(trade, desired)]
    return trade.solve(Problem(None, desired, rules, trade.fixed))


def without_factors(trade: Trade, desired: np.ndarray) -> np.ndarray:
    """The nearest weights with no factor exposure, which stay so when they are scaled."""
    assert trade.form is not None
    factors = trade.limits.constraints.factor_neutral
    rules = trade.limits.neutrality(trade.form.loadings, factors, active=False)
    rules += [*trade.net(desired.sum()), _same_sides(trade, desired)]
    return trade.solve(Problem(None, desired, rules, np.where(np.isnan(trade.fixed), np.nan, 0)))


def _holds_where(box: Box, weights: np.ndarray, free: np.ndarray) -> bool:
    return box.holds(np.where(free, weights, weights.clip(box.lower, box.upper)))


def _same_sides(trade: Trade, desired: np.ndarray) -> Box:
    """Keeps a constrained portfolio to the sides, and the assets, that the strategy chose.

    Other assets come in only to meet a bound on exposures, on active risk or on least weights.
    """
    constraints, history = trade.limits.constraints, trade.history
    bands = constraints.factor_bounds, constraints.group_bounds, constraints.field_bounds
    spreads = any(bands) or constraints.factor_neutral or constraints.against_benchmark
    opened = trade.open & (bool(spreads) | (trade.limits.lower > 0))
    opened |= trade.open & (trade.order.unseen | ~history.tradable[trade.row])
    lower = np.where((desired < 0) | (opened & (desired < 0).any()), -np.inf, 0)
    upper = np.where((desired > 0) | opened, np.inf, 0)
    if constraints.use_model:  # an asset with no forecast must not pass for a safe one
        blind = ~history.covered[trade.order.row]
        lower[blind], upper[blind] = np.minimum(desired, 0)[blind], np.maximum(desired, 0)[blind]
    if constraints.max_turnover is not None:
        lower, upper = np.minimum(lower, trade.held), np.maximum(upper, trade.held)
    return Box("only the assets and sides that the strategy chose", lower, upper)


def scaling(trade: Trade, shape: np.ndarray, rest: np.ndarray) -> float:
    """The k that gives k × shape + rest the target volatility, within the leverage allowed."""
    assert trade.form is not None
    trade.check_covered(shape, "its weights")
    books = np.column_stack([shape, rest])
    (own, shared), (_, given) = books.T @ trade.form.times(books)
    if own <= 0:
        return 1.0
    wanted = trade.most_volatility(books.sum()) ** 2
    scale = (np.sqrt(max(shared**2 + own * (wanted - given), 0)) - shared) / own
    room = (trade.limits.constraints.max_leverage or np.inf) - np.abs(rest).sum()
    return max(min(scale, room / np.abs(shape).sum()), 1e-12)
