"""The share of variance that the factors explain."""

from dataclasses import dataclass

import numpy as np

import riskframe as rf
from riskframe.evaluation import Block


@dataclass(frozen=True)
class ExplainedVariance:
    """The share of squared returns that the factors explain, in sample and out of sample.

    Both are over the last ``window`` dates, or the model's own window if that is shorter.
    """

    name = "explained_variance"
    window: int = 252

    def __post_init__(self) -> None:
        if self.window < 1:
            raise rf.OptionError(f"window must be 1 or more, not {self.window}.")

    def evaluate(self, block: Block) -> dict:
        window = min(self.window, block.model.attrs.get("window") or self.window)
        returns = block.daily_returns(window - 1)
        lag = np.arange(len(returns)) - np.arange(len(block))[:, None]
        within = ((lag >= 0) & (lag < window)).astype(float)  # (date, day)
        residuals = block.read("residuals", window - 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                "explained_variance": _in_sample(block, returns, within),
                "explained_variance_out_of_sample": _out_of_sample(returns, residuals, within),
            }


def _out_of_sample(returns: np.ndarray, residuals: np.ndarray, within: np.ndarray) -> np.ndarray:
    """1 - Σε² / Σr², where each ε is against the loadings of the date before."""
    both = ~np.isnan(returns + residuals)
    left, whole = (np.vecdot(part, part) for part in np.where(both, [residuals, returns], 0))
    return 1 - (within @ left) / (within @ whole)


def _in_sample(block: Block, returns: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Σ‖Qᵀr‖² / Σ‖r‖², where Q is an orthonormal basis of each date's loadings.

    On a day with gaps, ‖Qᵀr‖² is divided by the share of ‖Q‖² on the assets that have a return.
    """
    present = ~np.isnan(returns)
    returns = np.where(present, returns, 0)
    whole = block.covered @ (returns**2).T  # (date, day)
    explained, leverage = np.zeros_like(whole), np.zeros(block.covered.shape)
    for part in block.parts():
        covered = block.covered[part]
        if not covered.any():
            continue
        loadings = block.read("loadings")[part].copy()
        loadings[~covered] = 0
        basis = _orthonormal(loadings.mT)
        first, last = np.flatnonzero(within[part].any(axis=0))[[0, -1]]
        scores = basis.reshape(-1, basis.shape[-1]) @ returns[first : last + 1].T
        scores = scores.reshape(*basis.shape[:2], last + 1 - first)
        explained[part, first : last + 1] = np.einsum("dfs,dfs->ds", scores, scores)
        leverage[part] = np.einsum("dfa,dfa->da", basis, basis)
    seen = leverage @ present.T / leverage.sum(axis=1, keepdims=True)
    explained /= np.where(seen > 0, seen, 1)
    return np.vecdot(np.minimum(explained, whole), within) / np.vecdot(whole, within)


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis of (date, factor, asset) rows. One that adds nothing is zero or gone."""
    gram = rows @ rows.mT
    diagonal = np.einsum("...ii->...i", gram)
    used = diagonal.any(axis=0)
    diagonal += 1e-12 * diagonal + (diagonal == 0)
    return np.linalg.inv(np.linalg.cholesky(gram))[:, used] @ rows
