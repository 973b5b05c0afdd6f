"""Correcting any forecast along the portfolios where an optimiser gathers its errors."""

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from riskframe.contracts.forecaster import ForecastBlock
from riskframe.core.covariance import FactorForm
from riskframe.core.dense import DenseForm
from riskframe.core.linalg import with_ridge
from riskframe.core.state import Declaration, StateArray, StateArrays
from riskframe.forecast.low_rank import plus_low_rank
from riskframe.forecast.signals import Signals

#: In a correction, a squared return counts as at most this many variances. Its log has a floor.
MOST_SURPRISE, LEAST_CORRECTION = 36.0, -2.5


@dataclass(frozen=True)
class Calibration:
    """Turns Σ into Σ + ΣW (S − I) WᵀΣ.

    The probes W are portfolios with WᵀΣW = I, and S is a moving average of the outer products of
    their own next-day returns.
    """

    #: The signals whose mean-variance books are probes.
    signals: Signals
    #: Whether the long-only minimum-variance book is one.
    long_only: bool
    #: The half-lives in days of S, quick and slow.
    half_lives: tuple[float, float] = (10.0, 200.0)
    #: How far one day's error moves the log of a probe's correction: a plain probe's, a signal's.
    gains: tuple[float, float] = (0.01, 0.003)
    #: The days' worth of belief that the forecast is right as it is.
    prior_days: float = 10.0
    #: A day's probe returns count as at most this long a vector, in standard deviations.
    outlier: float = 8.0
    #: Added variance for books on past returns, which are held for days and only near a probe.
    signal_margin: float = 1.12
    #: The long-only book is found anew on every date with up to ``few_assets`` listed. With more,
    #: where that is slow and gains less, it is held for this many dates.
    long_only_held: int = 5
    few_assets: int = 400

    @property
    def terms(self) -> list[str]:
        """The terms that it adds. Every asset has the same exposure to "uniform"."""
        return ["uniform", *self.signals.names]

    @property
    def state(self) -> Declaration:
        probes = self._plain_probes + len(self.signals.names)
        return {
            "signals": self.signals.state,
            "probes": StateArray(probes, "asset"),
            "long_only": StateArray("asset"),
            "days": StateArray(2, probes),
            "moments": StateArray(2, probes, probes),
            "correction": StateArray(probes),
        }

    def __call__(
        self, form: FactorForm | DenseForm, block: ForecastBlock, state: StateArrays
    ) -> FactorForm | DenseForm:
        """A block's forecasts, calibrated."""
        signals = self.signals(block, state.part("signals"))
        targets = np.concatenate([form.covered[:, None], signals], axis=1)
        books, covariances = self._probes(form, targets, block, state)
        moments = self._moments(*self._probe_returns(books, block, state), state)
        change = moments - np.eye(books.shape[1])
        if isinstance(form, DenseForm):
            return form.plus(covariances.mT, change)
        return plus_low_rank(form, covariances, change, targets)

    @property
    def _plain_probes(self) -> int:
        return 2 + self.long_only

    def _probes(
        self,
        form: FactorForm | DenseForm,
        targets: np.ndarray,
        block: ForecastBlock,
        state: StateArrays,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (date, probe, asset) books W, uncorrelated so that WᵀΣW = I, and ΣW.

        They span the minimum-variance book, the inverse-volatility book, nearly the long-only
        minimum-variance book, and the mean-variance book of each signal. The (date, target, asset)
        ``targets`` are a vector of ones and then the signals.
        """
        optimal, ones = form.solve(targets.mT).mT, targets[:, :1]
        plain = [form.covered * block.inverse_scale[1:]]
        if self.long_only:
            plain.append(self._long_only_books(form, optimal[:, 0], block, state))
        held = np.stack(plain, axis=1)
        books = np.concatenate([optimal[:, :1], held, optimal[:, 1:]], axis=1)
        covariances = np.concatenate([ones, form.times(held.mT).mT, targets[:, 1:]], axis=1)
        gram = books @ covariances.mT
        whiten = np.linalg.inv(np.linalg.cholesky(with_ridge(gram + gram.mT, 1e-6) / 2))
        # A probe that the earlier ones all but hold is left out.
        whiten *= (np.vecdot(whiten @ gram, whiten) > 0.9)[..., None]
        return whiten @ books, whiten @ covariances

    def _long_only_books(
        self,
        form: FactorForm | DenseForm,
        weights: np.ndarray,
        block: ForecastBlock,
        state: StateArrays,
    ) -> np.ndarray:
        """(date, asset): nearly the long-only minimum-variance book, from the unconstrained one."""
        due = (block.elapsed % self.long_only_held == 0) | (block.listed <= self.few_assets)
        weights, on_due = weights[due], form if due.all() else form[due]
        for _ in range(2 * due.any()):  # each round drops the assets that the last one sold short
            weights = _solved_among(on_due, weights > 0)
        books = np.vstack([state["long_only"], weights.clip(0)])
        state["long_only"] = books[-1]
        return books[due.cumsum()] * form.covered

    def _probe_returns(
        self, books: np.ndarray, block: ForecastBlock, state: StateArrays
    ) -> tuple[np.ndarray, np.ndarray]:
        """What yesterday's probes earned on each date, and whether that counts: (date, probe)."""
        held = np.concatenate([state["probes"][None], books[:-1]])
        state["probes"] = books[-1].copy()
        earned = np.matvec(held, np.where(block.seen, block.uncapped, 0))
        if block.seen.all():
            return earned, np.asarray(held.any(axis=2))
        # A day says little about a probe if much of it has no return, or a leg of a close hedge.
        sizes = np.abs(held) * block.scale[:-1, None]
        valid = np.matvec(sizes, block.seen - 0.75) > 0
        valid &= np.matvec(sizes**2, 1.0 - block.seen) < 0.5
        return earned * valid, valid

    def _moments(self, earned: np.ndarray, valid: np.ndarray, state: StateArrays) -> np.ndarray:
        """S on each date, from (date, probe) returns that the forecast gave a variance of 1."""
        plain, prior = self._plain_probes, self.prior_days
        lengths = np.sqrt(np.vecdot(earned, earned)).clip(1)
        capped = earned * np.minimum(1, self.outlier / lengths)[:, None]
        days = state.decayed_sums("days", valid, self.half_lives)
        products = capped[..., None] * capped[:, None]
        sums = state.decayed_sums("moments", products, self.half_lives)
        root = (days + prior) ** -0.5
        identity = np.eye(earned.shape[1])
        quick, moments = (sums + prior * identity) * root[..., None] * root[..., None, :]
        # The plain probes follow the market's volatility. The signals' form a slow block.
        quick *= (1 + identity) / 2  # a few days say little about a correlation
        moments[:, :plain, :plain] = (moments + quick)[:, :plain, :plain] / 2
        moments[:, :plain, plain:] = moments[:, plain:, :plain] = 0

        surprises = earned**2 / np.einsum("dpp->dp", moments[:-1])
        correction = self._corrections(surprises, valid, state)
        correction[:, plain:] *= self.signal_margin
        return moments[1:] * np.sqrt(correction[..., None] * correction[:, None])

    def _corrections(
        self, surprises: np.ndarray, valid: np.ndarray, state: StateArrays
    ) -> np.ndarray:
        """(date, probe): what S is multiplied by, so that the ``surprises`` come to a mean of 1.

        A moving average errs both ways, and it trails a risk that keeps falling or rising. So the
        log of the correction follows the score of the likelihood (Creal, Koopman and Lucas, 2013).
        """
        gains = np.where(np.arange(valid.shape[1]) < self._plain_probes, *self.gains) * valid
        logs = np.empty(surprises.shape)
        for probe, latest in enumerate(state["correction"].tolist()):
            days = zip(surprises[:, probe].tolist(), gains[:, probe].tolist(), strict=True)
            logs[:, probe] = list(accumulate(days, _scored, initial=latest))[1:]
        state["correction"] = logs[-1]
        return np.exp(logs)


def _scored(log: float, day: tuple[float, float]) -> float:
    """The log of a correction after one more day's surprise and gain."""
    surprise, gain = day
    return max(log + gain * (min(surprise * math.exp(-log), MOST_SURPRISE) - 1), LEAST_CORRECTION)


def _solved_among(form: FactorForm | DenseForm, assets: np.ndarray) -> np.ndarray:
    """Nearly Σ⁻¹ 1 over the assets of a (date, asset) mask, and 0 elsewhere.

    Links are left out, as they hardly move a long-only book.
    """
    # The chosen assets go first, so that the arrays can be cut to the most that a date has.
    order = np.argsort(~assets, axis=1, kind="stable")[:, : assets.sum(axis=1).max()]
    chosen = np.arange(len(order))[:, None], order
    ones, solved = assets[chosen][..., None], np.zeros(assets.shape)
    if isinstance(form, DenseForm):
        matrices = np.where(ones & ones.mT, form.among(order), np.eye(order.shape[1]))
        solved[chosen] = np.linalg.solve(matrices, 1.0 * ones)[..., 0]
    else:
        specific = form.residual_variance()[chosen] * ones[..., 0]
        some = FactorForm(form.loadings[chosen], form.factor_covariance, specific)
        solved[chosen] = some.solve(1.0 * ones)[..., 0]
    return solved
