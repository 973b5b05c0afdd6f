"""Sparse principal components, by block coordinate descent with momentum."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Lt

import riskframe as rf
from riskframe_plugins.discovery.rotation import (
    batch_of_one,
    largest_first,
    principal_components,
    quartimax,
)

#: A window stops when a sweep moves its loadings by less than this share of a factor's length.
#: With a looser one, some stop on a plateau, 0.1% or more above their minimum.
TOLERANCE = 3e-4
MOST_SWEEPS = 500
MOST_MOMENTUM = 0.95


class Point(NamedTuple):
    """A candidate solution for each window."""

    scores: np.ndarray  #: (window, factor, row) U
    loadings: np.ndarray  #: (window, factor, asset) V
    cost: np.ndarray  #: (window) the objective, less ½‖X‖²


@dataclass(frozen=True)
class SparsePCA:
    """Sparse principal components, with scikit-learn's objective.

    Minimises ½‖X − UᵀV‖² + α‖V‖₁, where X is the centred scaled window and no row of U is longer
    than 1. The problem has local minima, so each window is started twice, from its principal
    components and from their quartimax rotation, and the lower minimum is kept.
    """

    name = "sparse_pca"
    #: α. X has entries of about 1, so a loading that is only noise is about 1 too.
    alpha: Annotated[float, Ge(0), Lt(np.inf)] = 1.0

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        return self.discover_many(batch_of_one(window), factors)[0]

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        scores, loadings = principal_components(windows, factors)
        turn = quartimax(loadings)
        plain = self._descend(windows, scores, loadings)
        turned = self._descend(windows, turn @ scores, turn @ loadings)
        lower = turned.cost < plain.cost - 1e-12 * np.abs(plain.cost)
        return largest_first(np.where(lower[:, None, None], turned.loadings, plain.loadings))

    def _descend(self, windows: rf.Windows, scores: np.ndarray, loadings: np.ndarray) -> Point:
        """Sweep with Nesterov's momentum, which a window drops whenever its cost rises."""
        now = before = Point(scores, loadings, np.full(len(windows), np.inf))
        found = Point(*(np.empty_like(part) for part in now))
        pending, streak = np.arange(len(windows)), np.zeros(len(windows))
        for sweep in range(1, MOST_SWEEPS + 1):
            push = np.minimum(streak / (streak + 3), MOST_MOMENTUM)[:, None, None]
            scores = now.scores + push * (now.scores - before.scores)
            loadings = now.loadings + push * (now.loadings - before.loadings)
            before, now = now, self._sweep(windows, scores, loadings)
            streak = np.where(now.cost > before.cost, 0, streak + 1)
            move = now.loadings - before.loadings
            lengths = np.vecdot(now.loadings, now.loadings).clip(1e-300)
            done = (np.vecdot(move, move) / lengths).mean(axis=1) < TOLERANCE**2
            done = (done & (streak > 2)) | (sweep == MOST_SWEEPS)
            if done.any():
                for whole, part in zip(found, now, strict=True):
                    whole[pending[done]] = part[done]
                if done.all():
                    break
                now, before = (Point(*(part[~done] for part in point)) for point in (now, before))
                windows, pending, streak = windows.select(~done), pending[~done], streak[~done]
        return found

    def _sweep(self, windows: rf.Windows, scores: np.ndarray, loadings: np.ndarray) -> Point:
        """Minimise over each row of V and then of U in turn, overwriting the arguments."""
        factors = np.arange(scores.shape[1])
        fit, overlap = windows.transposed_times(scores, centre=True), scores @ scores.mT
        own = overlap[:, factors, factors, None].clip(1e-300)
        overlap[:, factors, factors] = 0
        for k in factors:
            left = fit[:, k] - (overlap[:, k, None] @ loadings)[:, 0]
            loadings[:, k] = (left - left.clip(-self.alpha, self.alpha)) / own[:, k]

        aims = _revived(windows, loadings, fit)
        fit, overlap = windows.times(aims, centre=True), aims @ loadings.mT
        overlap[:, factors, factors] = 0
        for k in factors:
            left = fit[:, k] - (overlap[:, k, None] @ scores)[:, 0]
            scores[:, k] = left / np.sqrt(np.vecdot(left, left)).clip(1e-150)[:, None]

        cost = 0.5 * np.vecdot(scores @ scores.mT, loadings @ loadings.mT).sum(axis=1)
        cost -= np.vecdot(np.vecdot(scores, fit), loadings.any(axis=2))
        return Point(scores, loadings, cost + self.alpha * np.abs(loadings).sum(axis=(1, 2)))


def _revived(windows: rf.Windows, loadings: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """The loadings, where a factor that has lost them all aims at a poorly explained asset."""
    dead = ~loadings.any(axis=2)
    if not dead.any():
        return loadings
    worst = np.argsort((loadings * fit).sum(axis=1) - windows.sums_of_squares(), axis=1)
    window, factor = np.nonzero(dead)
    aims = loadings.copy()
    aims[window, factor, worst[window, dead.cumsum(axis=1)[dead] - 1]] = 1
    return aims
