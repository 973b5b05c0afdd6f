"""The sample covariance: each asset's own variance, and the correlations of its shocks."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge

import riskframe as rf
from riskframe.forecast import decay_kernel, reciprocal, row_medians
from riskframe_plugins.forecasters.adaptive.windows import extended
from riskframe_plugins.forecasters.options import Positive, Share, StepOptions, check_blend


@dataclass(frozen=True)
class OwnVariance(StepOptions):
    """A blend of moving averages of each asset's squared returns."""

    #: The half-lives of the averages in days, and their weights.
    half_lives: tuple[Positive, ...] = (3.0, 12.0, 50.0, 400.0)
    weights: tuple[Share, ...] = (0.22, 0.3, 0.25, 0.23)
    #: The averages start from the factor forecast, as if that had this many days.
    prior_days: Positive = 5.0
    #: The power to which the last days' surprise, across all assets, scales every variance.
    contagion: Share = 0.3

    def __post_init__(self) -> None:
        check_blend(self.half_lives, self.weights)

    @property
    def state(self) -> dict[str, rf.StateArray]:
        return {
            "sums": rf.StateArray(len(self.half_lives), 2, "asset"),
            "latest": rf.StateArray("asset"),
            "surprise": rf.StateArray(2, 2),
        }

    def __call__(
        self, prior: np.ndarray, block: rf.ForecastBlock, state: rf.StateArrays
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (date, asset) variances, and each return's volatility as of the date before."""
        squares = np.where(block.seen, block.returns, 0) ** 2
        daily = np.stack([squares, block.seen], axis=1)
        sums = state.decayed_sums("sums", daily, block.in_periods(self.half_lives))
        total, days = np.moveaxis(sums[:, 1:], 2, 0)
        belief = self.prior_days**3 / (self.prior_days + days[-1]) ** 2
        own = np.tensordot(self.weights, (total + belief * prior) / (days + belief), 1)
        own = np.vstack([state["latest"], own])
        state["latest"] = own[-1]

        ratios = (squares * reciprocal(own[:-1])).clip(max=20).sum(axis=1)
        daily = np.array([ratios / block.seen.sum(axis=1).clip(1), block.seen.any(axis=1)]).T
        total, days = state.decayed_sums("surprise", daily, (2.0, 100.0)).transpose(2, 0, 1)
        quick, slow = (total + 0.1 * days + 0.01) / (days + 0.01)
        own *= (quick / slow)[:, None] ** self.contagion
        return own[1:], np.sqrt(own[:-1])

    def forget(self, state: rf.StateArrays) -> None:
        """Start again, as after dates that it has not seen."""
        for name in self.state:
            state[name] = np.zeros_like(state[name])


class SampleEstimate(NamedTuple):
    """The sample of some consecutive dates with the same assets."""

    correlations: np.ndarray  #: (date, asset, asset)
    noise: np.ndarray  #: (date): the ratio of assets to independent days
    returns: np.ndarray  #: (day, asset) up to the last date, uncapped; gaps hold expected returns
    known: np.ndarray  #: (day, asset): where the asset was covered
    seen: np.ndarray  #: (day, asset): where its return is a real one


@dataclass(frozen=True)
class SampleCorrelation(StepOptions):
    """Moving averages of the outer products of returns, each over its volatility the day before.

    A missing return counts as what the factor forecast expects of it given the day's other returns,
    with the variance that is left (the E step of Dempster, Laird and Rubin, 1977).
    """

    #: The dates that it looks back over, and the half-lives of the averages, which count alike.
    window: Annotated[int, Ge(20)] = 1250
    half_lives: tuple[Positive, ...] = (50.0, 400.0)
    #: A return counts as at most this many volatilities, and more on a turbulent day.
    cap: Positive = 4.5
    #: A day's weight is 1 + its mean squared shock, to minus this power.
    damping: Share = 0.3

    @property
    def state(self) -> dict[str, rf.StateArray]:
        by_date = {name: rf.StateArray("date", "asset") for name in ("shocks", "returns")}
        return by_date | {
            "known": rf.StateArray("date", "asset", dtype=bool),
            "seen": rf.StateArray("date", "asset", dtype=bool),
            "weights": rf.StateArray("date"),
            "unexplained": rf.StateArray(len(self.half_lives), "asset"),
            "precision": rf.StateArray("any", "any"),
            "sums": rf.StateArray(len(self.half_lives), "any", "any"),
            "days": rf.StateArray(len(self.half_lives)),
        }

    def __call__(
        self,
        columns: np.ndarray,
        volatility: np.ndarray,
        prior: np.ndarray | None,
        block: rf.ForecastBlock,
        state: rf.StateArrays,
    ) -> SampleEstimate:
        """The sample of the assets at ``columns``.

        ``prior`` is the factor forecast's correlation matrix on the first date, if the sums are to
        be made anew from the window, as they must be when the assets have changed.
        """
        if prior is not None:
            state["precision"] = np.linalg.inv(prior)
        days = len(block.dates)
        shocks, returns, known, seen, weights = self._history(columns, volatility, block, state)
        if prior is not None:
            past = slice(max(0, len(shocks) - days + 1 - self.window), len(shocks) - days)
            state["sums"], state["days"] = self._sums(
                shocks[past], known[past], weights[past], state["precision"]
            )
        latest = shocks[-days:] * np.sqrt(weights[-days:, None])
        counts = state.decayed_sums("days", weights[-days:], self.half_lives)[:, 1:].clip(1e-9)
        moments = self._averages(latest, counts, state)

        missing = np.zeros(block.returns.shape)
        missing[:, columns] = known[-days:] & ~block.seen[:, columns]
        missing[:, columns] *= weights[-days:, None] / state["precision"].diagonal()
        left = state.decayed_sums("unexplained", missing, self.half_lives)[:, 1:, columns]
        diagonal = np.einsum("daa->da", moments)
        diagonal += (left / counts[..., None]).sum(axis=0) + 1e-12
        sizes = diagonal**-0.5
        moments *= sizes[:, None] * sizes[..., None]

        rows = (len(shocks) - np.arange(days)[::-1]).clip(max=self.window)
        rates = 0.5 ** (1 / np.array(self.half_lives))[:, None]
        effective = (1 + rates) / (1 - rates) * (1 - rates**rows) / (1 + rates**rows)
        noise = len(columns) / np.exp(np.log(effective).mean(axis=0))
        return SampleEstimate(moments, noise, returns, known, seen)

    def forget(self, state: rf.StateArrays) -> None:
        """Drop the window, whose dates would no longer be consecutive."""
        for name in "shocks", "returns", "known", "seen", "weights":
            state[name] = state[name][:0]
        state["unexplained"] = np.zeros_like(state["unexplained"])

    def _history(
        self,
        columns: np.ndarray,
        volatility: np.ndarray,
        block: rf.ForecastBlock,
        state: rf.StateArrays,
    ) -> tuple[np.ndarray, ...]:
        """The window with the block's dates: shocks, returns, known, seen and the days' weights."""
        seen, known = block.seen[:, columns], block.covered[:-1, columns]
        volatility = volatility[:, columns]
        returns = np.where(seen, block.uncapped[:, columns], np.nan)
        shocks = returns * reciprocal(volatility)
        limit = self.cap * np.fmax(1, row_medians(np.abs(shocks)))[:, None]
        shocks = _expected(shocks.clip(-limit, limit), ~seen, state["precision"])[0]
        weights = (1 + (shocks**2).mean(axis=1)) ** -self.damping
        weights *= seen.sum(axis=1) / known.sum(axis=1).clip(1)

        def window(name: str, values: np.ndarray) -> np.ndarray:
            rows = np.zeros(block.returns.shape, values.dtype)
            rows[:, columns] = values
            return extended(state, name, rows, self.window).take(columns, axis=1)

        return (
            window("shocks", shocks),
            window("returns", np.where(seen, returns, shocks * volatility)),
            window("known", known),
            window("seen", seen),
            extended(state, "weights", weights, self.window),
        )

    def _sums(
        self, shocks: np.ndarray, known: np.ndarray, weights: np.ndarray, precision: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each half-life's sum of outer products over a window, and of its weights."""
        ages = np.arange(len(shocks))[::-1]
        weights = weights * 0.5 ** (ages / np.array(self.half_lives)[:, None])
        shocks, left = _expected(shocks, ~known, precision, weights)
        weighted = np.sqrt(weights)[..., None] * shocks
        return np.array([each.T @ each for each in weighted]) + left, weights.sum(axis=1)

    def _averages(
        self, shocks: np.ndarray, counts: np.ndarray, state: rf.StateArrays
    ) -> np.ndarray:
        """(date, asset, asset): the sum of the averages, after each of some weighted shocks."""
        kernel = decay_kernel(tuple(self.half_lives), len(shocks))
        terms = np.concatenate([state["sums"], shocks[:, None] * shocks[..., None]])
        state["sums"] = np.tensordot(kernel[:, -1], terms, 1)
        return np.tensordot((kernel / counts[..., None]).sum(axis=0), terms, 1)


def _expected(
    shocks: np.ndarray,
    missing: np.ndarray,
    precision: np.ndarray,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """(day, asset) shocks with the missing ones at their conditional means, −P_mm⁻¹ P_mo z_o.

    Also gives the sums of their conditional covariances P_mm⁻¹, under each row of ``weights``.
    """
    weights = np.zeros((0, len(shocks))) if weights is None else weights
    shocks, left = np.where(missing, 0, shocks), np.zeros((len(weights), *precision.shape))
    if not missing.any():
        return shocks, left
    cuts = np.flatnonzero((missing[1:] != missing[:-1]).any(axis=1)) + 1
    for days in np.split(np.arange(len(shocks)), cuts):
        if len(absent := np.flatnonzero(missing[days[0]])):
            rows, covariance = precision[absent], np.linalg.inv(precision[absent[:, None], absent])
            shocks[days[:, None], absent] = -shocks[days] @ rows.T @ covariance
            left[:, absent[:, None], absent] += weights[:, days].sum(1)[:, None, None] * covariance
    return shocks, left
