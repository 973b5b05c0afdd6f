"""Independent components that hold still where the data cannot tell them apart."""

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

#: E log cosh ν for a standard normal ν, and its standard deviation once ν² is regressed out.
NORMAL_MEAN, NORMAL_SPREAD = 0.3745672075, 0.0795478912
#: A window stops when no pair of its factors would turn by more than this, in radians.
TOLERANCE = 1e-4
MOST_STEPS = 300


class Slope(NamedTuple):
    """The objective at a rotation, and the angles (window, factor, factor) that should raise it."""

    value: np.ndarray
    angles: np.ndarray


@dataclass(frozen=True)
class ICA:
    """Independent components: the least Gaussian rotation of the centred principal components.

    The rotation R of K factors maximises Σₖ √(1 + zₖ²) + a (K − 1)^⅔ Σ R⁴. The zₖ is FastICA's
    log cosh contrast for factor k, in standard errors from that of a normal variable. Gaussian
    factors leave that term flat but for noise, and the second term then holds the factors near
    R = I: the first principal component, and the quartimax rotation of the others. Its weight
    grows with K about as the gain from fitting noise does.
    """

    name = "ica"
    #: a. At 0 the data alone decide, and near-Gaussian factors wander from day to day.
    anchor: Annotated[float, Ge(0), Lt(np.inf)] = 1.0

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        return self.discover_many(batch_of_one(window), factors)[0]

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        scores, loadings = principal_components(windows, factors)
        turn = quartimax(loadings[:, 1:])
        scores[:, 1:], loadings[:, 1:] = turn @ scores[:, 1:], turn @ loadings[:, 1:]
        # Time weights would give any factor fat tails, so they weight the mean and not the values.
        shares = windows.weights**2 / np.vecdot(windows.weights, windows.weights)[:, None]
        sources = scores / np.sqrt(np.where(shares > 0, shares, 1))[:, None]
        return largest_first(self._climb(sources, shares[:, None]) @ loadings)

    def _climb(self, sources: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Turn all pairs of factors at once, halving a window's step until it gains."""
        count, factors, _ = sources.shape
        rotation = np.tile(np.eye(factors), (count, 1, 1))
        value, angles = self._slope(rotation, sources, shares)
        for _ in range(MOST_STEPS):
            pending = np.flatnonzero(np.abs(angles).max(axis=(1, 2)) > TOLERANCE)
            if not len(pending):
                break
            half, one = angles[pending] / 2, np.eye(factors)
            trial = np.linalg.solve(one - half, (one + half) @ rotation[pending])  # Cayley's
            there = self._slope(trial, sources[pending], shares[pending])
            gains = there.value > value[pending]
            angles[pending] /= 2
            moved = pending[gains]
            rotation[moved] = trial[gains]
            value[moved], angles[moved] = there.value[gains], there.angles[gains]
        return rotation

    def _slope(self, rotation: np.ndarray, sources: np.ndarray, shares: np.ndarray) -> Slope:
        """Newton's step for each pair, shortened where the objective is flat or curves upwards."""
        y = rotation @ sources
        tanh = np.tanh(y)
        log_cosh = np.abs(y) - np.log1p(np.abs(tanh))
        error = NORMAL_SPREAD * np.sqrt(np.vecdot(shares, shares))[..., None]
        z = (np.vecdot(log_cosh, shares)[..., None] - NORMAL_MEAN) / error
        size = np.sqrt(1 + z**2)
        # Entry (k, l) of each is a derivative of factor k's term, as k turns towards l.
        z_first = (tanh * shares) @ y.mT / error
        z_second = ((1 - tanh * tanh) * shares) @ (y * y).mT / error - _diagonal(z_first)
        pull = self.anchor * (rotation.shape[1] - 1) ** (2 / 3)
        squares = rotation * rotation
        cubes = (squares * rotation) @ rotation.mT
        first = z / size * z_first + 4 * pull * cubes
        second = z / size * z_second + z_first**2 / size**3
        second += 4 * pull * (3 * squares @ squares.mT - _diagonal(cubes))
        first, second = first - first.mT, second + second.mT
        angles = first / np.sqrt(second**2 + 16 * first**2 + 1)
        real = sources.any(axis=2)  # the others are past the window's rank
        angles *= real[:, None] & real[..., None]
        return Slope((size[..., 0] + pull * np.vecdot(squares, squares)).sum(axis=1), angles)


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=1, axis2=2)[..., None]
