"""Sparse principal components, by alternating minimisation with momentum."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Lt

import riskframe as rf
from riskframe_plugins.discovery.batches import batch_of_one
from riskframe_plugins.discovery.rotation import largest_first, quartimax

#: A descent stops when a sweep moves its loadings by less than this share of a factor's length.
#: With a looser one, some stop on a plateau, 0.1% or more above their minimum. Beyond `FEW` factors
#: it grows with their number, since a pair that has yet to turn is then less of the objective.
TOLERANCE = 3e-4
#: The rotation that a descent starts from need only be this close to its best, in radians.
START_TOLERANCE = 2e-2
MOST_SWEEPS = 500
MOST_MOMENTUM = 0.95
#: Many factors take long to turn. So the rotated start begins with up to this many times the
#: penalty, which falls to α in one sweep for each factor beyond `FEW`.
FIRST_PENALTY, FEW = 2.5, 8
#: After this many sweeps, only the lower of a window's descents goes on.
TRIAL_SWEEPS = 100
#: More factors than this start from their rotation alone. The other start seldom gains 0.1% there.
MANY = 20
#: The most numbers that the Gram matrices of a batch may hold.
GRAM_VALUES = 8_000_000


@dataclass(frozen=True)
class SparsePCA:
    """Sparse principal components, with scikit-learn's objective.

    Minimises ½‖X − UᵀV‖² + α‖V‖₁, where X is the centred scaled window and no row of U is longer
    than 1. The problem has local minima, so each window is started twice, from its principal
    components and from their quartimax rotation, and the lower descent is kept.
    """

    name = "sparse_pca"
    #: α. X has entries of about 1, so a loading that is only noise is about 1 too.
    alpha: Annotated[float, Ge(0), Lt(np.inf)] = 1.0

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        return self.discover_many(batch_of_one(window), factors)[0]

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        values, vectors = windows.leading(factors, centre=True)
        plain = vectors * np.sqrt(values)[..., None]
        if not self.alpha:
            return plain.mT
        starts = [quartimax(plain, START_TOLERANCE) @ plain, plain][: 1 if factors > MANY else 2]
        return largest_first(self._descend(windows, np.concatenate(starts)))

    def _descend(self, windows: rf.Windows, starts: np.ndarray) -> np.ndarray:
        """Sweep with Nesterov's momentum, which a descent drops whenever its cost rises.

        The ``starts`` are each window's rotated loadings, and then any plain ones.
        """
        count, factors, now, before = len(windows), starts.shape[1], starts, starts
        found, costs = np.empty_like(now), np.full(2 * count, np.inf)
        pending, streak = np.arange(len(now)), np.zeros(len(now))
        tolerance = TOLERANCE * max(1, factors / FEW)
        gram = Gram.of(windows).select(pending % count)
        for sweep in range(1, MOST_SWEEPS + 1):
            raised = (pending < count) * max(0, 1 - sweep / max(1, factors - FEW))
            penalty = self.alpha * (1 + (FIRST_PENALTY - 1) * raised)
            push = np.minimum(streak / (streak + 3), MOST_MOMENTUM)[:, None, None]
            before, (now, cost) = now, _sweep(gram, now + push * (now - before), penalty)
            streak = np.where(_above(cost, costs[pending]), 0, streak + 1)
            costs[pending], move = cost, now - before
            lengths = np.vecdot(now, now).clip(1e-300)
            done = (np.vecdot(move, move) / lengths).mean(axis=1) < tolerance**2
            done = (done & (streak > 2) & (raised == 0)) | (sweep == MOST_SWEEPS)
            if sweep == max(TRIAL_SWEEPS, factors + FEW):
                done |= _above(cost, costs[pending - count])
            if done.any():
                found[pending[done]] = now[done]
                if done.all():
                    break
                now, before, pending, streak = (x[~done] for x in (now, before, pending, streak))
                gram = gram.select(~done)
        lower = _above(costs[count:], costs[:count])
        return np.where(lower[:, None, None], found[:count], found[-count:])


class Gram(NamedTuple):
    """XᵀX for each centred window X, as matrices where that is quicker and they are small."""

    windows: rf.Windows
    matrices: np.ndarray | None

    @classmethod
    def of(cls, windows: rf.Windows) -> Self:
        days, assets = windows.rows.shape
        if assets > 2 * days or len(windows) * assets**2 > GRAM_VALUES:
            return cls(windows, None)
        return cls(windows, np.stack(list(windows.grams(centre=True))))

    def select(self, positions: np.ndarray) -> "Gram":
        matrices = None if self.matrices is None else self.matrices[positions]
        return Gram(self.windows.select(positions), matrices)

    def times(self, loadings: np.ndarray) -> np.ndarray:
        """V XᵀX, (window, factor, asset)."""
        if self.matrices is not None:
            return loadings @ self.matrices
        return self.windows.transposed_times(self.windows.times(loadings, centre=True))


def _sweep(gram: Gram, loadings: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Better (window, factor, asset) loadings V, in place, and their objective less ½‖X‖².

    All of U is found at once, as (V Vᵀ + Λ)⁻¹ V Xᵀ. At a minimum the multiplier of each row's
    length is Λₖ = α‖vₖ‖₁. Then each row of V is a lasso in turn, which needs only U X and U Uᵀ.
    """
    _revive(gram.windows, loadings, penalty)
    system = loadings @ loadings.mT
    diagonal = np.einsum("wff->wf", system)
    diagonal += penalty[:, None] * np.abs(loadings).sum(axis=2)
    diagonal += 1e-12 * diagonal.max(axis=1, keepdims=True)
    mix, product = np.linalg.inv(system), gram.times(loadings)
    fit = mix @ product
    overlap = fit @ loadings.mT @ mix
    lengths = np.sqrt(np.einsum("wff->wf", overlap).clip(1e-6))[..., None]
    overlap /= lengths * lengths.mT
    fit /= lengths
    loadings *= lengths

    np.einsum("wff->wf", overlap)[:] = 0
    upper, lower = penalty[:, None], -penalty[:, None]
    for k in range(loadings.shape[1]):
        left = fit[:, k] - np.vecmat(overlap[:, k], loadings)
        np.subtract(left, np.minimum(np.maximum(left, lower), upper), out=loadings[:, k])

    np.einsum("wff->wf", overlap)[:] = 1
    cost = np.vecdot(overlap, loadings @ loadings.mT) / 2 - np.vecdot(fit, loadings)
    return loadings, cost.sum(axis=1) + penalty * np.abs(loadings).sum(axis=(1, 2))


def _above(cost: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Where a cost is the higher by more than rounding, which must decide nothing."""
    return cost > other + 1e-10 * np.abs(other)


def _revive(windows: rf.Windows, loadings: np.ndarray, penalty: np.ndarray) -> None:
    """Give a factor that has lost all its loadings a small one, on a poorly explained asset."""
    dead = np.vecdot(loadings, loadings) == 0
    if dead.any():
        worst = np.argsort((loadings**2).sum(axis=1) - windows.sums_of_squares(), axis=1)
        window, factor = np.nonzero(dead)
        assets = worst[window, dead.cumsum(axis=1)[dead] - 1]
        loadings[window, factor, assets] = 1e-3 * penalty[window]
