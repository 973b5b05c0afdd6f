"""Covariances as low rank plus diagonal, Σ = B F Bᵀ + diag(d), and their algebra."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr


@dataclass(frozen=True)
class FactorForm:
    """One covariance, or a stack of them along a leading date axis.

    The terms are the model's factors, in order, followed by the forecast's adjustments. An asset
    that is not covered has zero loadings and zero specific variance. Books are columns: weights
    have the shape (..., asset, book).
    """

    loadings: np.ndarray  #: B, (..., asset, term)
    factor_covariance: np.ndarray  #: F, (..., term, term), positive semi-definite
    specific: np.ndarray  #: d, (..., asset)

    def __getitem__(self, dates: Any) -> "FactorForm":
        return FactorForm(self.loadings[dates], self.factor_covariance[dates], self.specific[dates])

    @cached_property
    def covered(self) -> np.ndarray:
        """(..., asset): which assets have a forecast."""
        return self.specific > 0

    def only(self, assets: np.ndarray) -> "FactorForm":
        """The same covariances, covering only where the (..., asset) mask is set."""
        if not (self.covered & ~assets).any():
            return self
        return FactorForm(
            self.loadings * assets[..., None], self.factor_covariance, self.specific * assets
        )

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Σ w."""
        common = self.loadings @ (self.factor_covariance @ (self.loadings.mT @ weights))
        return common + self.specific[..., None] * weights

    def variance(self, weights: np.ndarray) -> np.ndarray:
        """wᵀ Σ w for each book, (..., book)."""
        exposures = self.loadings.mT @ weights
        common = (exposures * (self.factor_covariance @ exposures)).sum(axis=-2)
        return common + (self.specific[..., None, :] @ weights**2)[..., 0, :]

    def diagonal(self) -> np.ndarray:
        """Each asset's variance, (..., asset)."""
        return np.vecdot(self.loadings @ self.factor_covariance, self.loadings) + self.specific

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """Σ⁻¹ v over the covered assets, and 0 elsewhere, by Woodbury's identity."""
        exposures = self.factor_covariance @ (self._weighted.mT @ vectors)
        common = self._weighted @ np.linalg.solve(self._core, exposures)
        return self._precision[..., None] * vectors - common

    def log_determinant(self) -> np.ndarray:
        """log det Σ over the covered assets."""
        own = np.log(np.where(self.covered, self.specific, 1)).sum(axis=-1)
        return own + np.linalg.slogdet(self._core)[1]

    def root(self) -> np.ndarray:
        """L, (..., asset, term), with L Lᵀ = B F Bᵀ."""
        values, vectors = np.linalg.eigh(self.factor_covariance)
        return self.loadings @ (vectors * np.sqrt(values.clip(0))[..., None, :])

    @cached_property
    def _precision(self) -> np.ndarray:
        return self.covered / np.where(self.covered, self.specific, 1)

    @cached_property
    def _weighted(self) -> np.ndarray:
        return self.loadings * self._precision[..., None]

    @cached_property
    def _core(self) -> np.ndarray:
        gram = self.loadings.mT @ self._weighted
        return np.eye(gram.shape[-1]) + self.factor_covariance @ gram


def forecasts(model: xr.Dataset, rows: int | slice | np.ndarray) -> FactorForm:
    """The forecasts made at the given positions on a model's date axis, over all its assets.

    Only those dates are read, so a stored model is best worked through a block at a time.
    """

    def read(name: str) -> np.ndarray:
        return model.variables[name][rows].values

    specific = read("specific_variance")
    uncovered = np.isnan(specific)
    loadings = np.concatenate([read("loadings"), read("adjustment_loadings")], axis=-1)
    loadings[uncovered] = 0
    return FactorForm(
        loadings, np.nan_to_num(read("factor_covariance")), np.where(uncovered, 0, specific)
    )
