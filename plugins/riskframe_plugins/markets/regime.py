"""A market that switches between calm and crisis."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from riskframe import Anchor, Paths
from riskframe_plugins.markets.dynamics import student_noise
from riskframe_plugins.markets.history import LEAST_DAYS, market_returns, one_day, recent, row_means
from riskframe_plugins.markets.planting import Planted, Structure, chosen_options, structure_of

Duration = Annotated[float, Interval(ge=1, le=1e6)]
Ratio = Annotated[float, Interval(ge=1, le=100)]


@dataclass(frozen=True)
class Regimes:
    """A Markov chain of two states, with Gaussian returns in each (Hamilton, 1989)."""

    calm_days: float = 120.0  #: the mean length of a calm spell
    crisis_days: float = 25.0
    crisis_volatility: float = 2.5  #: the factors' volatility, as a multiple of the calm one
    crisis_specific: float = 1.5  #: the same for specific volatility
    crisis_drift: float = -0.1  #: the first factor's daily mean, in its crisis standard deviations
    crisis_today: float | None = None  #: the chance of a crisis on the first day

    @property
    def crisis_share(self) -> float:
        """The share of all days that are in crisis."""
        return self.crisis_days / (self.calm_days + self.crisis_days)

    def paths(
        self, structure: Structure, begin: str, days: int, generators: Sequence[np.random.Generator]
    ) -> Paths:
        """Scale the states so that today's mix of them has the structure's covariance."""
        today = self.crisis_share if self.crisis_today is None else self.crisis_today
        crisis = self._states({"today": today, "calm": 0, "crisis": 1}[begin], days, generators)
        levels = np.array([[1, 1], [self.crisis_volatility, self.crisis_specific]]) ** 2
        levels /= [1 - today, today] @ levels
        common, own = levels[crisis, :1], levels[crisis, 1:]
        assets, factors = structure.loadings.shape[-2:]
        shocks = np.stack([rng.standard_normal((days, factors)) for rng in generators])
        shocks *= np.sqrt(common)
        # Calm days make up for the crises, so that the mean return over all days is zero.
        drifts = np.array([-self.crisis_days / self.calm_days, 1]) * self.crisis_drift
        shocks[..., 0] += drifts[crisis] * np.sqrt(levels[1, 0])
        return structure.paths(
            shocks, student_noise(np.inf, (days, assets), generators), common, own
        )

    def _states(
        self, first: float, days: int, generators: Sequence[np.random.Generator]
    ) -> np.ndarray:
        draws = np.stack([rng.random(days) for rng in generators])
        to_crisis = np.array([1 / self.calm_days, 1 - 1 / self.crisis_days])
        states = (draws < first).astype(int)
        for day in range(1, days):
            states[:, day] = draws[:, day] < to_crisis[states[:, day - 1]]
        return states


def estimate_regimes(market: np.ndarray, specific: np.ndarray) -> Regimes:
    """Fit the chain to the market's returns. ``specific`` is each day's mean squared residual."""
    present = ~np.isnan(market)
    market, specific = market[present], specific[present]
    if len(market) < LEAST_DAYS or not market.std():
        return Regimes()
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    chain = MarkovRegression((market - market.mean()) / market.std(), 2, switching_variance=True)
    with warnings.catch_warnings(action="ignore"):
        fitted = chain.fit([0.98, 0.05, 0, 0, 0.5, 2.5], cov_type="none")
    means, variances = fitted.params[2:4], fitted.params[4:]
    calm, crisis = np.argsort(variances)
    if not variances[calm] > 1e-3 * variances[crisis]:  # one state has latched on to stale quotes
        return Regimes()
    moves = fitted.regime_transition[..., 0]
    lengths = 1 / (1 - moves.diagonal()).clip(1 / len(market))
    scored = ~np.isnan(specific)
    chances = fitted.smoothed_marginal_probabilities[scored] + 1e-9
    own = specific[scored] @ chances / chances.sum(axis=0) if specific[scored].any() else np.ones(2)
    gap = (means[crisis] - means[calm]) * lengths[calm] / lengths.sum()
    return Regimes(
        calm_days=float(lengths[calm]),
        crisis_days=float(lengths[crisis]),
        crisis_volatility=float(np.sqrt(variances[crisis] / variances[calm])),
        crisis_specific=float(np.sqrt(max(own[crisis] / own[calm], 1))),
        crisis_drift=float(gap / np.sqrt(variances[crisis])),
        crisis_today=float(moves[crisis] @ fitted.filtered_marginal_probabilities[-1]),
    )


@dataclass(frozen=True)
class RegimeMarket(Planted):
    """Planted or fitted factors, switching between a calm and a crisis state."""

    name = "regime"
    truth: Literal["dense", "sparse"] = "dense"
    begin: Literal["today", "calm", "crisis"] = "today"
    calm_days: Duration | None = None
    crisis_days: Duration | None = None
    crisis_volatility: Ratio | None = None
    crisis_specific: Ratio | None = None
    crisis_drift: Annotated[float, Interval(ge=-5, le=5)] | None = None

    def simulate(self, days: int, generators: Sequence[np.random.Generator]) -> Paths:
        regimes = Regimes(**chosen_options(self, Regimes))
        return regimes.paths(self.plant(days, generators), self.begin, days, generators)

    def fit(self, anchor: Anchor) -> "FittedRegimeMarket":
        """Take the forecast's covariance, and estimate the regimes where they are not given."""
        history = recent(anchor)
        specific = row_means(one_day(history, "residuals").clip(-0.2, 0.2) ** 2)
        estimated = estimate_regimes(market_returns(history), specific)
        regimes = replace(estimated, **chosen_options(self, Regimes))
        labels = anchor.assets[anchor.wanted]
        return FittedRegimeMarket(labels, structure_of(anchor), regimes, self.begin)


@dataclass(frozen=True)
class FittedRegimeMarket:
    """The regime market on the user's assets."""

    name = "regime"
    labels: np.ndarray
    structure: Structure
    regimes: Regimes
    begin: str

    @property
    def details(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self.regimes).items() if value is not None}

    def simulate(self, days: int, generators: Sequence[np.random.Generator]) -> Paths:
        return self.regimes.paths(self.structure, self.begin, days, generators)
