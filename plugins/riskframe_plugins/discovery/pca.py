"""Principal components: the second stage of the two-step procedure, and the one-step SVD."""

from dataclasses import dataclass

import numpy as np

import riskframe as rf


@dataclass(frozen=True)
class PCA:
    """The leading right singular vectors of the scaled window."""

    name = "pca"
    market_first = True
    long_batches = True

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        return np.linalg.svd(window.scaled, full_matrices=False)[2][:factors].T

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        return windows.leading(factors)[1].mT


@dataclass(frozen=True)
class OneStepSVD:
    """The leading right singular vectors of the returns, with no time or volatility weights."""

    name = "svd"
    market_first = True
    long_batches = True
    unscaled = True

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        # A missing return has no weight; the engine makes up for the days that an asset lacks.
        return np.linalg.svd(np.nan_to_num(window.returns), full_matrices=False)[2][:factors].T

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        return windows.unscaled().leading(factors)[1].mT
