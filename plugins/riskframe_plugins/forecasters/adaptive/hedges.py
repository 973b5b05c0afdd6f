"""Portfolios whose assets all but cancel, such as an index against its members."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

import riskframe as rf
from riskframe_plugins.forecasters.adaptive.sample import SampleEstimate
from riskframe_plugins.forecasters.adaptive.windows import decay
from riskframe_plugins.forecasters.options import Positive, Share, StepOptions, check_blend

#: The least variance of a hedge over its assets' own, which keeps the forecast invertible.
LEAST = 1e-6
#: With more assets than this to an independent day, a hedge could be chance.
MOST_NOISE = 0.7
#: An asset needs over this share of the window, and a hedge this share of its assets on a day.
NEARLY_ALL = 0.9


@dataclass(frozen=True)
class Hedges(StepOptions):
    """Moves the variance of each close hedge towards that of its own recent returns.

    The hedges are the eigenvectors of the returns' correlation matrix with the least variance.
    Scaling each asset by its own volatility would blur them, and their risk has spells of its own.
    """

    #: The dates in which they are sought, and the half-life of their weights.
    window: Annotated[int, Ge(20)] = 600
    half_life: Positive = 200.0
    #: A hedge has at most this share of its assets' variance. With 0 there are none.
    threshold: Share = 0.02
    #: The half-lives of the averages of its squared returns, and their weights.
    half_lives: tuple[Positive, ...] = (5.0, 20.0, 80.0)
    weights: tuple[Share, ...] = (0.3, 0.4, 0.3)
    #: The log of its variance moves by the share 1 − (its share / threshold) to this power.
    power: Positive = 0.4

    def __post_init__(self) -> None:
        check_blend(self.half_lives, self.weights)

    @property
    def state(self) -> dict[str, rf.StateArray]:
        return {
            "books": rf.StateArray("any", "any"),
            "strengths": rf.StateArray("any"),
            "sums": rf.StateArray(len(self.half_lives), 2, "any"),
        }

    def __call__(
        self, matrices: np.ndarray, sample: SampleEstimate, refresh: bool, state: rf.StateArrays
    ) -> np.ndarray:
        """A (date, asset, asset) stack, changed along the hedges and in nothing that they leave."""
        days = len(matrices)
        if refresh:
            past = slice(max(0, len(sample.returns) - days - self.window), -days)
            self._refresh(sample.returns[past], sample.known[past], sample.seen[past], state)
        if not (books := state["books"]).size:
            return matrices
        # A gap is filled from the other assets, so it says nothing of how well they hedge it.
        sizes = np.einsum("daa->da", matrices)
        counted = (sizes * sample.seen[-days:]) @ books**2 > NEARLY_ALL * (sizes @ books**2)
        daily = np.stack([(sample.returns[-days:] @ books) ** 2 * counted, counted], axis=1)
        sums = state.decayed_sums("sums", daily, self.half_lives)[:, 1:]
        recent = np.tensordot(self.weights, sums[:, :, 0] / sums[:, :, 1], 1).clip(LEAST)

        covariances = matrices @ books
        gram = books.T @ covariances
        scale = (recent / np.einsum("dhh->dh", gram)) ** (state["strengths"] / 2)
        # (I + U Wᵀ) Σ (I + U Wᵀ)ᵀ for the books W, written out so that it costs their number.
        moves = self._directions(covariances, gram, state) * (scale - 1)[:, None]
        half = moves @ (covariances + moves @ gram / 2).mT
        return matrices + (half + half.mT)

    def _directions(
        self, covariances: np.ndarray, gram: np.ndarray, state: rf.StateArrays
    ) -> np.ndarray:
        """(..., asset, hedge): the assets' betas to the hedges, by which they share each change."""
        return np.linalg.solve(gram, covariances.mT).mT

    def _sums(self, squares: np.ndarray) -> np.ndarray:
        """(half-life, 2, ...): the decayed sums of (day, ...) squared returns, and of the days."""
        by_age = 0.5 ** (np.arange(len(squares))[::-1] / np.array(self.half_lives)[:, None])
        return np.stack([by_age @ squares, by_age @ np.ones_like(squares)], axis=1)

    def _strengths(self, shares: np.ndarray) -> np.ndarray:
        return 1 - (shares / (self.threshold or 1)) ** self.power

    def _refresh(
        self, returns: np.ndarray, known: np.ndarray, seen: np.ndarray, state: rf.StateArrays
    ) -> None:
        """Find the hedges among the assets that have nearly all the window."""
        state["books"] = np.zeros((0, 0))
        if len(returns) < 20:
            return
        weights = decay(len(returns), self.half_life)
        spread = np.sqrt(weights @ returns**2)
        assets = np.flatnonzero((weights @ known > NEARLY_ALL) & (spread > 0))
        days = known[:, assets].all(axis=1)
        if len(assets) < 2 or not days.any():
            return
        returns, weights = returns[days], weights[days]
        noise = len(assets) * (weights @ weights) / weights.sum() ** 2
        if noise > MOST_NOISE:
            return
        weights /= (((returns[:, assets] / spread[assets]) ** 2).mean(axis=1) / 4).clip(1)
        weights /= weights.sum()
        spread = np.sqrt(weights @ returns**2).clip(1e-150)
        shocks = returns[:, assets] / spread[assets]
        weighted = shocks * np.sqrt(weights)[:, None]
        values, vectors = np.linalg.eigh(weighted.T @ weighted)
        close = (shares := values.clip(0) / (1 - noise)) < self.threshold

        books = np.zeros((returns.shape[1], close.sum()))
        books[assets] = vectors[:, close] / spread[assets, None]
        # On the days that it was fitted to, a hedge does better than it will.
        state["sums"] = self._sums((shocks @ vectors[:, close] / (1 - noise)) ** 2)
        state["books"], state["strengths"] = books, self._strengths(shares[close])
