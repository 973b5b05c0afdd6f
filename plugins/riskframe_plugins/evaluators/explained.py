"""The share of variance that the factors explain."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import riskframe as rf
from riskframe.evaluation import Block
from riskframe.forecast import with_ridge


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
    has_gaps = bool((~present.all(axis=0) & block.covered.any(axis=0)).any())
    for dates, loadings, products in _products(block, returns):
        whiten = _whitening(loadings)
        scores = whiten @ products
        explained[dates] = np.einsum("dfs,dfs->ds", scores, scores)
        if has_gaps:
            basis = whiten @ loadings
            leverage[dates] = np.einsum("dfa,dfa->da", basis, basis)
    latest = np.maximum.accumulate(np.arange(len(block)) * block.reloaded.any(axis=1))
    explained, leverage = explained[latest], leverage[latest]
    if has_gaps:
        seen = leverage @ present.T / leverage.sum(axis=1, keepdims=True)
        explained /= np.where(seen > 0, seen, 1)
    return np.vecdot(np.minimum(explained, whole), within) / np.vecdot(whole, within)


def _products(block: Block, returns: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Dates with new loadings, those (date, factor, asset) B, and B r for (day, asset) returns.

    Between refits few assets' loadings change, so only their part of B r is worked out again.
    """
    counts = block.reloaded.sum(axis=1)
    everyone, before, products = 4 * counts > len(block.assets), np.zeros(0), np.zeros(0)
    for part in block.parts():
        changed = part.start + np.flatnonzero(counts[part])
        refits = np.flatnonzero(everyone[changed] & ~everyone[changed].all())
        for dates in filter(len, np.split(changed, refits)):
            loadings = block.read("loadings")[dates]
            loadings[~block.covered[dates]] = 0
            loadings = loadings.mT
            if everyone[dates].all():
                flat = loadings.reshape(-1, len(block.assets)) @ returns.T
                found = flat.reshape(*loadings.shape[:2], len(returns))
            else:
                if everyone[dates[0]]:
                    before, products = loadings[0], loadings[0] @ returns.T
                some = block.reloaded[dates][~everyone[dates]].any(axis=0)
                found = products + (loadings[..., some] - before[:, some]) @ returns[:, some].T
            before, products = loadings[-1], found[-1]
            yield dates, loadings, found


def _whitening(rows: np.ndarray) -> np.ndarray:
    """What makes (date, factor, asset) rows orthonormal. One that adds nothing becomes zero."""
    gram = rows @ rows.mT
    with_ridge(gram, 1e-12)
    return np.linalg.inv(np.linalg.cholesky(gram))
