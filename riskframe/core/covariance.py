"""Covariances in factor form, Σ = B F Bᵀ + R, and their algebra."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from riskframe.core.links import Links
from riskframe.core.residuals import Residuals

if TYPE_CHECKING:
    from scipy import sparse


class FactorForm:
    """One covariance Σ = B F Bᵀ + R, or a stack of them along a leading date axis.

    The terms are the model's factors, in order, followed by the forecast's adjustments. R is the
    covariance of the residuals, which may be correlated within groups of assets. An asset that is
    not covered has zero loadings and zero variance. Books are columns: weights have the shape
    (..., asset, book).

    Parameters
    ----------
    loadings
        B, (..., asset, term).
    factor_covariance
        F, (..., term, term), positive semi-definite.
    specific
        The (..., asset) variances of uncorrelated residuals, or R as `Residuals`.
    """

    def __init__(
        self, loadings: np.ndarray, factor_covariance: np.ndarray, specific: np.ndarray | Residuals
    ) -> None:
        self.loadings, self.factor_covariance = loadings, factor_covariance
        self.residuals = specific if isinstance(specific, Residuals) else Residuals(specific)

    def __repr__(self) -> str:
        *dates, assets, terms = self.loadings.shape
        stack = f"{dates[0]} dates, " if dates else ""
        return f"FactorForm({stack}{assets} assets, {terms} terms)"

    def __getitem__(self, dates: Any) -> "FactorForm":
        return FactorForm(
            self.loadings[dates], self.factor_covariance[dates], self.residuals[dates]
        )

    @cached_property
    def covered(self) -> np.ndarray:
        """(..., asset): which assets have a forecast."""
        return self.residuals.variance > 0

    def only(self, assets: np.ndarray) -> "FactorForm":
        """The same covariances, covering only where the (..., asset) mask is set."""
        if not (self.covered & ~assets).any():
            return self
        return FactorForm(
            self.loadings * assets[..., None], self.factor_covariance, self.residuals.only(assets)
        )

    def take(self, assets: np.ndarray) -> "FactorForm":
        """The covariances of the assets at these different positions, in that order, as a copy.

        A position of -1 gives an asset that is not covered.
        """
        assets = np.asarray(assets)
        assets = np.flatnonzero(assets) if assets.dtype == bool else assets
        loadings = self.loadings[..., assets, :]
        loadings[..., assets < 0, :] = 0
        return FactorForm(loadings, self.factor_covariance.copy(), self.residuals.take(assets))

    def on_terms(self, terms: np.ndarray) -> "FactorForm":
        """The covariances without the terms that a (term) mask leaves out."""
        if terms.all():
            return self
        covariance = self.factor_covariance[..., terms, :][..., terms]
        return FactorForm(self.loadings.mT[..., terms, :].mT, covariance, self.residuals)

    def trimmed(self) -> "FactorForm":
        """The same covariances without the terms that have no variance, so that work is quicker."""
        variances = np.einsum("...tt->...t", self.factor_covariance)
        return self.on_terms(np.abs(np.atleast_2d(variances)).sum(axis=0) > 0)

    def with_assets(self, loadings: np.ndarray, specific: np.ndarray) -> "FactorForm":
        """One covariance with more assets at its end, whose residuals are uncorrelated."""
        residuals = Residuals(np.append(self.residuals.variance, specific), self.residuals.links)
        return FactorForm(np.vstack([self.loadings, loadings]), self.factor_covariance, residuals)

    def with_term(self, loadings: np.ndarray, variance: float) -> "FactorForm":
        """Σ + variance · b bᵀ for one covariance, with the (asset) loadings b as a last term."""
        covariance = np.pad(self.factor_covariance, (0, 1))
        covariance[-1, -1] = variance
        return FactorForm(np.column_stack([self.loadings, loadings]), covariance, self.residuals)

    def scaled(self, factors: float, specific: float | None = None) -> "FactorForm":
        """Σ times a number, or its factor part and its specific part each times their own."""
        specific = factors if specific is None else specific
        residuals = Residuals(specific * self.residuals.variance, self.residuals.links)
        return FactorForm(self.loadings, factors * self.factor_covariance, residuals)

    def plus_diagonal(self, variances: np.ndarray) -> "FactorForm":
        """Σ + diag(v), for (..., asset) variances v."""
        residuals = self.residuals.plus_diagonal(variances)
        return FactorForm(self.loadings, self.factor_covariance, residuals)

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Σ w."""
        common = self.loadings @ (self.factor_covariance @ (self.loadings.mT @ weights))
        return common + self.residuals.times(weights)

    def variance(self, weights: np.ndarray) -> np.ndarray:
        """wᵀ Σ w for each book, (..., book)."""
        exposures = self.loadings.mT @ weights
        common = (exposures * (self.factor_covariance @ exposures)).sum(axis=-2)
        return common + np.vecdot(weights.mT, self.residuals.times(weights).mT)

    def diagonal(self) -> np.ndarray:
        """Each asset's variance, (..., asset)."""
        common = np.vecdot(self.loadings @ self.factor_covariance, self.loadings)
        return common + self.residuals.variance

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """Σ⁻¹ v over the covered assets, and 0 elsewhere, by Woodbury's identity."""
        exposures = self.factor_covariance @ (self.weighted_loadings.mT @ vectors)
        common = self.weighted_loadings @ np.linalg.solve(self._core, exposures)
        return self.residuals.solve(vectors) - common

    def log_determinant(self) -> np.ndarray:
        """log det Σ over the covered assets."""
        return self.residuals.log_determinant() + np.linalg.slogdet(self._core)[1]

    def dense(self) -> np.ndarray:
        """Σ as a matrix, (..., asset, asset)."""
        root = self.loadings @ self.term_root()
        matrix = root @ root.mT
        self.residuals.add_to(matrix)
        return matrix

    def root(self) -> np.ndarray:
        """L, (..., asset, column), with Σ = L Lᵀ + diag(`specific`).

        It has a column for each term, and up to one more for each asset whose residual is linked.
        """
        links = self.residuals.separated[0]
        return np.concatenate([self.loadings @ self.term_root(), links], axis=-1)

    @property
    def specific(self) -> np.ndarray:
        """(..., asset): the variance that `root` leaves, which an asset shares with no other."""
        return self.residuals.separated[1] if self.residuals.links else self.residuals.variance

    def term_root(self) -> np.ndarray:
        """(..., term, term): a square root of F, so that B times it is a root of B F Bᵀ."""
        values, vectors = np.linalg.eigh(self.factor_covariance)
        return vectors * np.sqrt(values.clip(0))[..., None, :]

    def residual_variance(self) -> np.ndarray:
        """(..., asset): the diagonal of R."""
        return self.residuals.variance

    def residual_times(self, weights: np.ndarray) -> np.ndarray:
        """R w."""
        return self.residuals.times(weights)

    def residual_covariance(self) -> "sparse.csr_array":
        """R as a sparse (asset, asset) matrix, for one covariance."""
        sizes = self.residuals.volatility
        return (self._links.as_sparse(len(sizes)) * sizes * sizes[:, None]).tocsr()

    def residual_root(self) -> "sparse.csr_array":
        """A sparse (asset, asset) matrix S with S Sᵀ = R, for one covariance."""
        sizes = self.residuals.volatility
        root = (
            self._links.mapped(np.linalg.cholesky).as_sparse(len(sizes)) * sizes[:, None]
        ).tocsr()
        root.eliminate_zeros()
        return root

    @property
    def _links(self) -> Links:
        return self.residuals.links[0] if self.residuals.links else Links()

    @cached_property
    def weighted_loadings(self) -> np.ndarray:
        """R⁻¹ B, (..., asset, term)."""
        return self.residuals.solve(self.loadings)

    @cached_property
    def gram(self) -> np.ndarray:
        """Bᵀ R⁻¹ B, (..., term, term)."""
        return self.loadings.mT @ self.weighted_loadings

    @cached_property
    def _core(self) -> np.ndarray:
        return np.eye(self.gram.shape[-1]) + self.factor_covariance @ self.gram


def stacked(forms: Sequence[FactorForm]) -> FactorForm:
    """Covariances or stacks with the same assets and terms, one after another along the dates."""
    if len(forms) == 1 and forms[0].loadings.ndim == 3:
        return forms[0]
    join = np.concatenate if forms[0].loadings.ndim == 3 else np.stack
    links = None
    if any(form.residuals.links for form in forms):
        links = tuple(
            each
            for form in forms
            for each in form.residuals.links or [Links()] * len(np.atleast_2d(form.covered))
        )
    return FactorForm(
        join([form.loadings for form in forms]),
        join([form.factor_covariance for form in forms]),
        Residuals(join([form.residuals.variance for form in forms]), links),
    )
