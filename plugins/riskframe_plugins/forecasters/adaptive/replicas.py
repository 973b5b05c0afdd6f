"""New listings that are all but a mix of older assets, such as a fund of funds or a cross rate."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge

import riskframe as rf
from riskframe_plugins.forecasters.adaptive.hedges import LEAST, NEARLY_ALL, Hedges
from riskframe_plugins.forecasters.adaptive.windows import decay
from riskframe_plugins.forecasters.options import Share

#: A replica has at most one asset to this many days.
DAYS_PER_ASSET = 3
#: The search for a replica ends after this many assets in a row that did not improve it.
PATIENCE = 2


class _Replica(NamedTuple):
    book: np.ndarray  #: (asset): the new asset less its replica, over that asset's volatility
    direction: np.ndarray  #: (asset): that volatility, and 0 for the others
    sums: np.ndarray  #: the decayed sums of the book's squared returns, and of the days
    share: np.ndarray  #: the share of the asset's variance that is left


@dataclass(frozen=True)
class Replicas(Hedges):
    """The hedge of each asset whose history is too short for `Hedges`, by a few older assets.

    The sample fills the dates before a listing from the factors, which hides such a hedge. So the
    asset is regressed on older ones over its own dates, and its variance about that replica moves
    towards what it has been. Only the new asset's row of the covariance changes.

    References
    ----------
    R. Stambaugh, "Analyzing investments whose histories differ in length", 1997. J. Chen and
    Z. Chen, "Extended Bayesian information criteria for model selection with large model
    spaces", 2008.
    """

    #: A replica leaves at most this share of the asset's variance. With 0 there are none.
    threshold: Share = 0.3
    #: The returns that an asset needs.
    fewest_days: Annotated[int, Ge(5)] = 8

    @property
    def state(self) -> dict[str, rf.StateArray]:
        return super().state | {"directions": rf.StateArray("any", "any")}

    def _directions(
        self, covariances: np.ndarray, gram: np.ndarray, state: rf.StateArrays
    ) -> np.ndarray:
        return state["directions"]

    def _refresh(
        self, returns: np.ndarray, known: np.ndarray, seen: np.ndarray, state: rf.StateArrays
    ) -> None:
        """Find the replicas, oldest asset first. An asset that has one is in no other's."""
        state["books"] = np.zeros((0, 0))
        if len(returns) < self.fewest_days or not self.threshold:
            return
        weights, ages = decay(len(returns), self.half_life), known.sum(axis=0)
        young = np.flatnonzero(weights @ known <= NEARLY_ALL)
        free, found = np.ones(len(ages), bool), []
        for asset in young[np.argsort(-ages[young], kind="stable")]:
            days = seen[:, asset]
            legs = free & (ages >= ages[asset])
            legs &= 2 * seen[days].sum(axis=0, dtype=np.int32) > days.sum()
            legs[asset] = False
            replica = self._replica(asset, legs, returns[days], weights[days])
            # A leg's gaps were filled from the others, this asset among them, so they are left out.
            if replica and (whole := seen[:, replica.book != 0].all(axis=1)).sum() < days.sum():
                replica = self._replica(asset, legs, returns[whole], weights[whole])
            if replica and replica.share < self.threshold:
                free[asset] = False
                found.append(replica)
        if found:
            each = _Replica(*(np.stack(field, axis=-1) for field in zip(*found, strict=True)))
            state["books"], state["directions"], state["sums"] = each[:3]
            state["strengths"] = self._strengths(each.share)

    def _replica(
        self, asset: int, legs: np.ndarray, returns: np.ndarray, weights: np.ndarray
    ) -> _Replica | None:
        """An asset's replica by some of the ``legs`` on these days, if they are enough."""
        if len(returns) < self.fewest_days:
            return None
        spread = np.sqrt(weights @ returns**2 / weights.sum())
        if not spread[asset] or not (legs := legs & (spread > 0)).any():
            return None
        target = returns[:, asset] / spread[asset]
        weights = weights / (target**2 / 4).clip(1)
        slopes, squares = _sparse_regression(target, returns.compress(legs, axis=1), weights)
        share = weights @ squares / (weights @ target**2)
        book, direction = np.zeros((2, len(legs)))
        book[legs], book[asset], direction[asset] = -slopes, 1 / spread[asset], spread[asset]
        return _Replica(book, direction, self._sums(squares), share)


def _sparse_regression(
    target: np.ndarray, legs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes of a (day) target on a few of the (day, asset) legs, and its squared errors.

    Legs are added one at a time. Each day's error is that of a fit which leaves the day out, and is
    raised by what choosing k legs among n gains by chance in T days: n to the power 2k / (T − k).
    """
    (days, count), roots = legs.shape, np.sqrt(weights)
    legs, left = legs * roots[:, None], target * roots
    whole = np.vecdot(legs.T, legs.T)
    unused, basis, chosen = whole.copy(), np.zeros((0, days)), list[int]()
    size, squares = 0, left**2
    while len(chosen) < min(count, days // DAYS_PER_ASSET, size + PATIENCE):
        new = unused > LEAST * whole
        if not new.any() or squares.sum() < LEAST**2 * weights.sum():
            break
        chosen.append(int(np.where(new, (left @ legs) ** 2 / unused.clip(1e-300), -1).argmax()))
        fresh = legs[:, chosen[-1]] - basis @ legs[:, chosen[-1]] @ basis
        fresh /= np.linalg.norm(fresh)
        basis, left = np.vstack([basis, fresh]), left - fresh * (fresh @ left)
        unused -= (fresh @ legs) ** 2
        chance = count ** (2 * len(chosen) / (days - len(chosen)))
        errors = chance * (left / (1 - np.vecdot(basis.T, basis.T)).clip(LEAST)) ** 2
        if errors.sum() < squares.sum():
            size, squares = len(chosen), errors
    slopes = np.zeros(count)
    slopes[chosen[:size]] = np.linalg.solve(
        basis[:size] @ legs[:, chosen[:size]], basis[:size] @ (target * roots)
    )
    return slopes, squares / weights
