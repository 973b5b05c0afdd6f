"""Varimax-rotated principal components for riskframe."""

from dataclasses import dataclass

import numpy as np

import riskframe as rf

TOLERANCE = 1e-9
MOST_STEPS = 1000


@dataclass(frozen=True)
class Varimax:
    """Principal components, rotated to maximise the variance of each factor's squared loadings."""

    name = "varimax"
    #: Give every asset an equal say in the rotation (Kaiser's normalisation).
    normalise: bool = True

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        _, sizes, vectors = np.linalg.svd(window.scaled, full_matrices=False)
        return self.rotated(vectors[:factors].T * sizes[:factors])

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        values, vectors = windows.leading(factors)
        loadings = vectors.mT * np.sqrt(values)[:, None]
        for one, members in zip(loadings, windows.members, strict=True):
            one[members] = self.rotated(one[members])
        return loadings

    def rotated(self, loadings: np.ndarray) -> np.ndarray:
        """(asset, factor) loadings times the orthogonal matrix that varimax chooses."""
        sizes = np.linalg.norm(loadings, axis=0)
        if not (real := sizes >= 1e-7 * sizes.max()).all():  # the rest are past the window's rank
            found = np.zeros_like(loadings)
            found[:, real] = self.rotated(loadings[:, real])
            return found
        lengths = np.linalg.norm(loadings, axis=1, keepdims=True).clip(1e-150)
        start = turned = loadings / (lengths if self.normalise else lengths.max())
        rotation = np.eye(loadings.shape[1])
        for _step in range(MOST_STEPS):
            slope = start.T @ (turned * (turned**2 - (turned**2).mean(axis=0)))
            # Leaning towards the last rotation keeps the steps from swinging to and fro.
            left, _, right = np.linalg.svd(slope + (turned**4).sum(axis=0).mean() / 2 * rotation)
            rotation, before = left @ right, rotation
            turned = start @ rotation
            if np.abs(rotation - before).max() < TOLERANCE:
                break
        return loadings @ rotation


@rf.hookimpl
def riskframe_discoveries() -> list[type]:
    return [Varimax]
