"""The network anchored to a fitted market.

As published, more coupling means less volatility and no more correlation, so it is no stress.
Anchored, the network has the forecast's covariance at today's coupling ε₀. A higher ε then moves
each asset's variance into the leading factors, and leaves its volatility as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import riskframe as rf
from riskframe import Anchor, Paths, Truth
from riskframe_plugins.markets.coupled_map.network import (
    SPREAD,
    Network,
    fresh_digits,
    matching_coupling,
    schedule,
    to_return,
)
from riskframe_plugins.markets.dynamics import Dynamics, estimate_dynamics
from riskframe_plugins.markets.history import market_returns, recent


def anchored(
    anchor: Anchor,
    clusters: int | None,
    coupling: Any,
    delta: float,
    feedback: bool,
    clustered: bool,
) -> "AnchoredNetwork":
    """Write the forecast as D^½ (I + U (Λ − I) Uᵀ) D^½, and take U's leading columns as C's null
    space: by default, those that a year of returns would tell from noise.
    """
    form, assets = anchor.forecast, len(anchor.assets)
    spread = np.sqrt(form.specific)
    directions, sizes, _ = np.linalg.svd(form.root() / spread[:, None], full_matrices=False)
    rank = max(1, int((sizes > 1e-8 * sizes[0]).sum()))
    directions, strengths = directions[:, :rank], 1 + sizes[:rank] ** 2
    directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
    most = max(1, min(rank, assets - 1))
    if clusters is None:
        strong = int((strengths > (1 + np.sqrt(assets / 252)) ** 2).sum())
        clusters = max(1, min(strong, assets // 2))
    elif clusters > most:
        raise rf.OptionError(f"clusters is {clusters}, but this model allows at most {most}.")
    variance = form.diagonal()
    explained = (directions[:, :clusters] ** 2 @ strengths[:clusters]) * form.specific / variance
    explained = explained.clip(0, 1)
    today = matching_coupling(explained.mean(), clusters, assets)
    market = np.sqrt(strengths) * (spread @ directions)
    return AnchoredNetwork(
        labels=anchor.assets[anchor.wanted],
        network=Network(np.ascontiguousarray(directions[None, :, :clusters]), delta),
        directions=directions,
        strengths=strengths,
        wanted=anchor.wanted,
        spread=spread[anchor.wanted],
        explained=explained,
        today=today,
        coupling=today if coupling is None else coupling,
        feedback=feedback,
        dynamics=estimate_dynamics(market_returns(recent(anchor))) if clustered else None,
        market=market / (np.linalg.norm(market) or 1),
    )


@dataclass(frozen=True)
class AnchoredNetwork:
    """r = S D^½ (I + U (Λ^½ − I) Uᵀ) [a P + b (I − P)] g, for the local maps' output g.

    The bracket is Eq. 2 relative to today, with a = (1 − ε)/(1 − ε₀) and b = (1 − 2ε)/(1 − 2ε₀).
    Λ keeps the factors' strengths, and the diagonal S restores each asset's volatility.
    """

    name = "coupled_map"
    labels: np.ndarray
    network: Network
    directions: np.ndarray  #: U, (asset, term)
    strengths: np.ndarray  #: Λ, (term)
    wanted: np.ndarray
    spread: np.ndarray  #: D^½ of the wanted assets
    explained: np.ndarray  #: (asset): the share of variance that is in the null space today
    today: float
    coupling: Any
    #: Whether the maps see the shocked coupling. If not, all shocks share today's orbit.
    feedback: bool
    #: The tails and clustered volatility that scale each day, as in the factor market.
    dynamics: Dynamics | None
    market: np.ndarray  #: (term): the direction of the average asset, which drives them

    @property
    def details(self) -> dict[str, float]:
        return {
            "coupling_today": self.today,
            "clusters": self.network.basis.shape[-1],
            "explained_today": float(self.explained.mean()),
        } | (self.dynamics.details if self.dynamics else {})

    def simulate(self, days: int, generators: Sequence[np.random.Generator]) -> Paths:
        couplings = schedule(self.coupling, days)[:, None]
        shocks = self._shocks(couplings if self.feedback else self.today, days, generators)
        a = np.maximum((1 - couplings) / (1 - self.today), 1e-9)
        b = (1 - 2 * couplings) / (1 - 2 * self.today)
        b[b == 0] = 1e-9  # so that an asset outside the null space keeps its volatility
        explained = self.explained[self.wanted]
        scale = self.spread / np.sqrt(a**2 * explained + b**2 * (1 - explained))
        in_null_space = np.arange(len(self.strengths)) < self.network.basis.shape[-1]
        sizes = np.sqrt(self.strengths) * np.where(in_null_space, a, b)
        scores, held = shocks @ self.directions, self.directions[self.wanted]
        returns = (scores * (sizes - b)) @ held.T
        returns += b * shocks.take(self.wanted, axis=-1)
        returns *= scale
        factors, variance = scores * sizes, np.ones(1)
        if self.dynamics:
            daily, variance = self.dynamics.scales(scores @ self.market[:, None], generators)
            returns *= daily
            factors *= daily
        common, own = (sizes**2 - b**2) * variance, (b * scale) ** 2 * variance
        return Paths(returns, Truth(scale[..., None] * held, factors, common, own))

    def _shocks(
        self, couplings: Any, days: int, generators: Sequence[np.random.Generator]
    ) -> np.ndarray:
        """The maps' (path, day, asset) output along Eq. 2, at unit variance.

        Each map sees its asset at the map's own volatility and has a phase of its own. Otherwise
        assets with like loadings would lock in step, and the covariance would not be the forecast.
        """
        basis, delta = self.network.basis[0], self.network.delta
        couplings = np.broadcast_to(couplings, (days, 1))
        inside = np.vecdot(basis, basis)
        variance = (1 - couplings) ** 2 * inside + (1 - 2 * couplings) ** 2 * (1 - inside)
        draws = np.stack([rng.random((3, 1, len(basis))) for rng in generators], axis=1)
        start, phases = to_return(draws[0]), draws[1]
        offsets = (phases + digits for digits in fresh_digits(draws[2], delta, days))
        gains = 1 / np.sqrt(variance.clip(1e-18))
        shocks = np.empty((len(generators), days, len(basis)))
        for day, (mapped, _) in enumerate(self.network.orbit(start, couplings, offsets, gains)):
            np.divide(mapped[:, 0], SPREAD, out=shocks[:, day])
        return shocks
