"""A factor market with Student-t tails and clustered volatility."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated

import numpy as np
from annotated_types import Gt, Interval

from riskframe.simulation import Anchor, Paths
from riskframe_plugins.markets.history import LEAST_DAYS, market_returns, recent
from riskframe_plugins.markets.planting import Planted, Structure, chosen_options, structure_of

Fraction = Annotated[float, Interval(ge=0, lt=1)]


@dataclass(frozen=True)
class Dynamics:
    """Student-t shocks z whose variance follows a GJR-GARCH process around 1:

    h' = 1 + persistence (h − 1) + reaction h (z² (1 − asymmetry sign z) − 1).
    """

    tails: float = 5.0
    reaction: float = 0.06
    persistence: float = 0.97
    asymmetry: float = 0.0

    def paths(
        self,
        structure: Structure,
        days: int,
        generators: Sequence[np.random.Generator],
        independent: bool = False,
    ) -> Paths:
        """Factors share their tails and the first one's volatility, unless ``independent``."""
        assets, factors = structure.loadings.shape[-2:]
        shocks = np.stack([rng.standard_normal((days, factors)) for rng in generators])
        scale, variance = self.scales(shocks if independent else shocks[..., :1], generators)
        noise = student_noise(self.tails, (days, assets), generators)
        own = np.ones((1, 1, 1)) if independent else variance
        return structure.paths(shocks * scale, noise, variance, own)

    def scales(
        self, drivers: np.ndarray, generators: Sequence[np.random.Generator]
    ) -> tuple[np.ndarray, np.ndarray]:
        """What turns (path, day, driver) Gaussian shocks into these, and the variance h."""
        mixing = np.ones_like(drivers)
        if np.isfinite(self.tails):
            draws = np.stack([rng.chisquare(self.tails, drivers.shape[1:]) for rng in generators])
            mixing = np.sqrt((self.tails - 2) / draws)
        variance = self._variance(drivers * mixing)
        return mixing * np.sqrt(variance), variance

    @property
    def details(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if np.isfinite(value)}

    def _variance(self, shocks: np.ndarray) -> np.ndarray:
        news = shocks**2 * (1 - self.asymmetry * np.sign(shocks)) - 1
        growth = self.persistence + min(self.reaction, self.persistence) * news
        variance = np.ones_like(shocks)
        for day in range(1, shocks.shape[1]):
            variance[:, day] = 1 - self.persistence + growth[:, day - 1] * variance[:, day - 1]
        return variance


def student_noise(
    tails: float, shape: tuple[int, int], generators: Sequence[np.random.Generator]
) -> np.ndarray:
    """Unit-variance Student-t draws, (path, *shape), by Bailey's (1994) polar formula:

    √((ν − 2)(U^(−2/ν) − 1)) cos(2πV). It is much faster than `standard_t`.
    """
    uniform = np.empty((len(generators), 2, *shape), dtype=np.float32)
    for rng, out in zip(generators, uniform, strict=True):
        rng.random(out=out, dtype=np.float32)
    squared = -2 * np.log(1 - uniform[:, 0])
    if np.isfinite(tails):
        squared = (tails - 2) * np.expm1(squared / tails)
    return np.sqrt(squared) * np.cos(2 * np.pi * uniform[:, 1])


def estimate_dynamics(returns: np.ndarray) -> Dynamics:
    """The dynamics of one series, by maximum likelihood.

    Persistence is capped: nearer to 1, a few wild paths would carry the variance of all the rest.
    """
    returns = returns[~np.isnan(returns)]
    if len(returns) < LEAST_DAYS or not returns.std():
        return Dynamics()
    from arch.univariate import GARCH, ConstantMean, StudentsT

    garch = ConstantMean(returns / returns.std(), volatility=GARCH(o=1), distribution=StudentsT())
    with warnings.catch_warnings(action="ignore"):
        fitted = garch.fit(disp="off", show_warning=False)
    if fitted.convergence_flag:
        return Dynamics()
    _, _, alpha, gamma, beta, tails = map(float, fitted.params)
    reaction = max(alpha + gamma / 2, 0)
    return Dynamics(
        tails=max(tails, 4.0),
        reaction=reaction,
        persistence=min(reaction + beta, Dynamics.persistence),
        asymmetry=float(np.clip(gamma / 2 / max(reaction, 1e-9), -1, 1)),
    )


@dataclass(frozen=True)
class FactorMarket(Planted):
    """Planted or fitted factors, with Student-t tails and clustered volatility."""

    name = "factor"
    tails: Annotated[float, Gt(2)] | None = None
    reaction: Fraction | None = None
    persistence: Fraction | None = None
    asymmetry: Annotated[float, Interval(ge=-1, le=1)] | None = None

    def simulate(self, days: int, generators: Sequence[np.random.Generator]) -> Paths:
        dynamics = replace(Dynamics(), **chosen_options(self, Dynamics))
        structure = self.plant(days, generators)
        return dynamics.paths(structure, days, generators, self.truth == "independent")

    def fit(self, anchor: Anchor) -> "FittedFactorMarket":
        """Take the forecast's covariance, and estimate the dynamics that are not given."""
        chosen = chosen_options(self, Dynamics)
        if len(chosen) < len(asdict(Dynamics())):
            chosen = asdict(estimate_dynamics(market_returns(recent(anchor)))) | chosen
        labels = anchor.assets[anchor.wanted]
        return FittedFactorMarket(labels, structure_of(anchor), Dynamics(**chosen))


@dataclass(frozen=True)
class FittedFactorMarket:
    """The factor market on the user's assets."""

    name = "factor"
    labels: np.ndarray
    structure: Structure
    dynamics: Dynamics

    @property
    def details(self) -> dict[str, float]:
        return self.dynamics.details

    def simulate(self, days: int, generators: Sequence[np.random.Generator]) -> Paths:
        return self.dynamics.paths(self.structure, days, generators)
