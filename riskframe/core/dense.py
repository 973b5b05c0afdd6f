"""Covariances as whole matrices, and their exact split into factors and residuals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskframe.core.covariance import FactorForm
from riskframe.core.linalg import reciprocal
from riskframe.core.links import Groups, Links
from riskframe.core.residuals import Residuals

#: An asset's specific variance counts as at least this share of its variance in the split.
LEAST_SPECIFIC = 1e-3
#: The number of terms that the split adds to the factors.
RESIDUAL_BETAS = 8


@dataclass(frozen=True)
class DenseForm:
    """The covariance matrices of consecutive dates, which all cover the same assets.

    Its methods take and give arrays over all of a panel's assets, as `rf.FactorForm`'s do.

    Attributes
    ----------
    matrices
        (date, covered asset, covered asset), positive definite.
    columns
        The positions of the covered assets in the panel.
    assets
        The number of the panel's assets.
    """

    matrices: np.ndarray
    columns: np.ndarray
    assets: int

    def __getitem__(self, dates: slice | np.ndarray) -> "DenseForm":
        return DenseForm(self.matrices[dates], self.columns, self.assets)

    @cached_property
    def covered(self) -> np.ndarray:
        """(date, asset): which assets have a forecast."""
        return self._spread(np.ones((*self.matrices.shape[:2], 1)))[..., 0] > 0

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Σ w, for (date, asset, book) weights."""
        return self._spread(self.matrices @ weights[:, self.columns])

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """Σ⁻¹ v over the covered assets, and 0 elsewhere."""
        return self._spread(np.linalg.solve(self.matrices, vectors[:, self.columns]))

    def among(self, assets: np.ndarray) -> np.ndarray:
        """Each date's matrix of the covered assets at its own (date, k) positions in the panel."""
        places = np.zeros(self.assets, int)
        places[self.columns] = np.arange(len(self.columns))
        rows = places[assets]
        dates = np.arange(len(rows))[:, None]
        return np.take_along_axis(self.matrices[dates, rows], rows[:, None], axis=2)

    def plus(self, vectors: np.ndarray, core: np.ndarray) -> "DenseForm":
        """Σ + V C Vᵀ, for (date, asset, k) vectors V and a symmetric (date, k, k) core C."""
        vectors = vectors[:, self.columns]
        return DenseForm(self.matrices + vectors @ core @ vectors.mT, self.columns, self.assets)

    def on_factors(self, loadings: np.ndarray, weights: np.ndarray, terms: int) -> FactorForm:
        """The same covariances in factor form, on given factors and on `RESIDUAL_BETAS` more terms.

        Under Σ the residuals of a regression on B may move with the factors. The extra terms Δ
        hold those betas for the strongest mixes of factors, so that their variance is the factors'
        and not the residuals'. With L = B + Δ, G = (LᵀΣ⁻¹L)⁺ is the most that F can be. It includes
        the regression's noise N, so F = G (G + N)⁻¹ G, which leaves R positive definite.

        Parameters
        ----------
        loadings
            B, (date, asset, factor).
        weights
            The (date, asset) weights of the regression.
        terms
            How many terms the result has. The factors are the first, and Δ the last.
        """
        given, weights = loadings[:, self.columns], weights[:, self.columns]
        mixes, betas = self._residual_betas(given, weights)
        (days, factors, _), last = mixes.shape, slice(terms - RESIDUAL_BETAS, None)
        columns, to_terms = np.zeros((*given.shape[:2], terms)), np.zeros((days, terms, factors))
        columns[..., :factors], columns[..., last] = given, betas
        to_terms[:, :factors], to_terms[:, last] = mixes, np.eye(RESIDUAL_BETAS, factors)
        common = columns @ to_terms
        root = _inverse_root(common.mT @ np.linalg.solve(self.matrices, common))
        common, root = common @ root, to_terms @ root
        total = np.einsum("daa->da", self.matrices)
        size, rank = len(self.columns), root.any(axis=1).sum(axis=1, keepdims=True)
        specific = (total - np.vecdot(common, common)) * size / (size - rank).clip(1)
        clarity = common.mT @ (common / np.maximum(specific, LEAST_SPECIFIC * total)[..., None])
        signal = np.linalg.solve(clarity + np.eye(clarity.shape[1]), clarity)

        residual = self.matrices - common @ signal @ common.mT
        variance = np.einsum("daa->da", residual).copy()
        inverse = variance**-0.5
        residual *= inverse[:, None] * inverse[..., None]
        links = tuple(Links((Groups(self.columns[None], each[None]),)) for each in residual)
        residuals = Residuals(
            self._spread(variance[..., None])[..., 0], links if size > 1 else None
        )
        return FactorForm(self._spread(columns), root @ signal @ root.mT, residuals)

    def _residual_betas(
        self, loadings: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Uncorrelated (date, factor, mix) mixes, strongest first; the residuals' betas to some."""
        whiten = _inverse_root(loadings.mT @ (loadings * weights[..., None]))
        books = loadings @ whiten * weights[..., None]
        covariances = self.matrices @ books
        values, vectors = (each[..., ::-1] for each in np.linalg.eigh(books.mT @ covariances))
        used = values > 1e-12 * values[:, :1]
        # Each mix has a length of 1 and a positive sum, so that its betas are in the units of B.
        mixes = whiten @ vectors
        sizes = np.copysign(used * reciprocal(np.linalg.norm(mixes, axis=1)), mixes.sum(axis=1))
        mixes = mixes * sizes[:, None]
        betas = covariances @ vectors * (sizes * reciprocal(values))[:, None] - loadings @ mixes
        padding = np.zeros((*betas.shape[:2], RESIDUAL_BETAS))
        return mixes, np.concatenate([betas, padding], axis=2)[..., :RESIDUAL_BETAS]

    def _spread(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(values), self.assets, values.shape[2]))
        whole[:, self.columns] = values
        return whole


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """T with T Tᵀ = the pseudo-inverse of each positive semi-definite matrix."""
    values, vectors = np.linalg.eigh(gram)
    return vectors * np.sqrt(reciprocal(values * (values > 1e-12 * values[:, -1:])))[:, None]
