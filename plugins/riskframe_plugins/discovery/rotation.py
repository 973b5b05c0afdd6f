"""Rotations of principal components, from which sparse PCA and ICA start.

Arrays hold a batch of windows, and a rotation acts on the left of (factor, ...) matrices.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

#: A window stops when no pair of its factors would turn by more than this, in radians.
TOLERANCE = 1e-4
MOST_STEPS = 300


class Slope(NamedTuple):
    """An objective that is a sum of positive terms, one for each factor, at some rotations."""

    terms: np.ndarray  #: (window, factor)
    first: np.ndarray  #: (window, factor, other) the term's derivative as it turns to the other
    second: np.ndarray  #: and its second derivative

    def angles(self) -> np.ndarray:
        """Newton's step for each pair, shortened where the objective is flat or curves upwards."""
        first, second = self.first - self.first.mT, self.second + self.second.mT
        least = 0.05 * (self.terms[:, None] + self.terms[..., None])
        return first / np.sqrt(second**2 + 16 * first**2 + least**2).clip(1e-300)


def climb(
    slope: Callable[[np.ndarray, np.ndarray], Slope],
    loadings: np.ndarray,
    tolerance: float = TOLERANCE,
) -> np.ndarray:
    """The rotations at which an objective peaks, starting from the identity.

    ``slope(rotations, positions)`` gives the objective for some of the windows. All pairs of
    factors that have ``loadings`` turn at once, and a step is halved until it gains. Each
    window stops by itself, so its answer does not depend on the others.
    """
    real = np.count_nonzero(loadings, axis=2) > 0
    one, free = np.eye(real.shape[1]), real[:, None] & real[..., None]
    rotation = np.tile(one, (len(real), 1, 1))
    start = slope(rotation, np.arange(len(real)))
    value, angles = start.terms.sum(axis=1), start.angles() * free
    for _ in range(MOST_STEPS):
        pending = np.flatnonzero((np.abs(angles) > tolerance).any(axis=(1, 2)))
        if not len(pending):
            break
        angles /= 2
        half = angles[pending]
        trial = np.linalg.solve(one - half, (one + half) @ rotation[pending])  # Cayley's transform
        there = slope(trial, pending)
        gains = there.terms.sum(axis=1) > value[pending]
        moved = pending[gains]
        rotation[moved], value[moved] = trial[gains], there.terms[gains].sum(axis=1)
        angles[moved] = there.angles()[gains] * free[moved]
    return rotation


def fourth_powers(rows: np.ndarray) -> Slope:
    """Σ x⁴ along each row, which is large where a few entries hold all of a row's length."""
    squares = rows * rows
    first = 4 * (squares * rows) @ rows.mT
    terms = np.vecdot(squares, squares)
    return Slope(terms, first, 12 * squares @ squares.mT - 4 * terms[..., None])


def quartimax(loadings: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
    """The rotation R that maximises Σ (R V)⁴, so that each asset loads on few factors."""
    return climb(lambda turn, some: fourth_powers(turn @ loadings[some]), loadings, tolerance)


def largest_first(loadings: np.ndarray) -> np.ndarray:
    """(window, factor, asset) to (window, asset, factor), in falling order of Σ V²."""
    order = np.argsort(-np.vecdot(loadings, loadings), axis=1, kind="stable")
    return np.take_along_axis(loadings, order[..., None], axis=1).mT
