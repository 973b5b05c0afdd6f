"""A discovery in a file, which scenarios/models.toml names."""

from dataclasses import dataclass

import numpy as np

import riskframe as rf


@dataclass(frozen=True)
class PlainSVD:
    """The leading right singular vectors."""

    name = "plain_svd"
    centre: bool = False

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        scaled = window.scaled - self.centre * window.scaled.mean(axis=0)
        return np.linalg.svd(scaled, full_matrices=False)[2][:factors].T


@rf.hookimpl
def riskframe_discoveries() -> list[type]:
    return [PlainSVD]
