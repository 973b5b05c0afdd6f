"""Instrumented PCA: loadings that are linear in the assets' characteristics."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt

import riskframe as rf
from riskframe.fields import meaning_of


@dataclass(frozen=True)
class InstrumentedPCA:
    """The loadings Z Γ, where Z holds a constant and the ranks of the panel's fields.

    Γ and the factor returns minimise the weighted sum of squares of r[t] - Z[t-1] Γ f[t] over the
    window, by alternating least squares. An asset counts by 1 over its specific variance. There
    are at most as many factors as columns of Z.

    References
    ----------
    B. Kelly, S. Pruitt and Y. Su, "Characteristics are covariances: a unified model of risk and
    return", Journal of Financial Economics 134, 2019.
    """

    name = "instrumented_pca"
    market_first = True
    from_fields = True
    chooses_factors = True
    #: The fields to use. The default is all but prices, volumes and exchange rates.
    fields: list[str] | None = None
    #: The groupings whose groups are instruments too.
    groupings: tuple[str, ...] = ()
    #: The iteration stops when no element of the projector Γ Γᵀ moves by more than this.
    tolerance: Annotated[float, Gt(0)] = 1e-7
    max_iterations: Annotated[int, Ge(1)] = 300

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        instruments = self.instruments(window)
        returns = window.returns[1:]
        weights = ~np.isnan(returns) * (window.weights[1:, None] / window.scale) ** 2
        weighted = instruments[:-1] * weights[:, None]
        grams = weighted @ instruments[:-1].mT
        managed = (weighted @ np.nan_to_num(returns)[..., None])[..., 0]

        # Instruments that are blank or repeat others are dropped by a change of basis.
        values, vectors = np.linalg.eigh(grams.sum(axis=0))
        kept = values > 1e-10 * values[-1]
        basis = vectors[:, kept] / np.sqrt(values[kept])
        count = min(factors, basis.shape[1])
        gamma = self.solve(basis.T @ grams @ basis, managed @ basis, count)
        return instruments[-1].T @ basis @ gamma

    def instruments(self, window: rf.Window) -> np.ndarray:
        """Z, as (day, instrument, asset)."""
        others = ("price", "volume", "exchange_rate")
        names = self.fields or [name for name in window.fields if meaning_of(name) not in others]
        lacking = [name for name in names if name not in window.fields]
        lacking += [name for name in self.groupings if name not in window.groups]
        if lacking or not (names or self.groupings):
            what = f"has no {lacking[0]!r}" if lacking else "has none"
            raise rf.DataError(f"It needs fields, and the data {what}. Load it with rf.load_panel.")
        columns = [np.ones(window.returns.shape), *(ranks(window.fields[name]) for name in names)]
        for groups in (window.groups[name] for name in self.groupings):
            columns += [groups == label for label in sorted(set(groups[-1]) - {None})]
        return np.stack(columns, axis=1)

    def solve(self, grams: np.ndarray, managed: np.ndarray, count: int) -> np.ndarray:
        """Γ, from each day's ZᵀWZ and ZᵀWr. Its factors are uncorrelated, the strongest first."""
        days, size = managed.shape
        gamma = np.linalg.eigh(managed.T @ managed)[1][:, ::-1][:, :count]
        for _ in range(self.max_iterations if count < size else 0):
            returns = _factor_returns(gamma, grams, managed)
            products = (returns[..., None] * returns[:, None]).reshape(days, -1)
            normal = (grams.reshape(days, -1).T @ products).reshape(size, size, count, count)
            normal = normal.transpose(0, 2, 1, 3).reshape(size * count, -1)
            solved = np.linalg.solve(_invertible(normal), (managed.T @ returns).ravel())
            before, gamma = gamma, np.linalg.qr(solved.reshape(size, count))[0]
            if np.abs(gamma @ gamma.T - before @ before.T).max() < self.tolerance:
                break
        returns = _factor_returns(gamma, grams, managed)
        # A day counts by its weight, which is in the size of its Gram matrix.
        weighted = returns * np.trace(grams, axis1=1, axis2=2)[:, None]
        return gamma @ np.linalg.eigh(weighted.T @ returns)[1][:, ::-1]


def ranks(values: np.ndarray) -> np.ndarray:
    """Each day's ranks from -0.5 to 0.5, with ties sharing theirs, and 0 where there is none."""
    from scipy.stats import rankdata

    known = ~np.isnan(values)
    order = rankdata(np.where(known, values, np.inf), axis=1)
    return np.where(known, (order - 0.5) / known.sum(axis=1, keepdims=True).clip(1) - 0.5, 0)


def _factor_returns(gamma: np.ndarray, grams: np.ndarray, managed: np.ndarray) -> np.ndarray:
    moments = (managed @ gamma)[..., None]
    return np.linalg.solve(_invertible(gamma.T @ grams @ gamma), moments)[..., 0]


def _invertible(matrices: np.ndarray) -> np.ndarray:
    """Invertible even on a day with few returns or none, or before a field begins.

    The ridge is the same in every direction, unlike that of `with_ridge`. A day with fewer returns
    than factors then gets the smallest factor returns that fit, and does not sway their order.
    """
    size = np.trace(matrices, axis1=-2, axis2=-1)[..., None, None]
    return matrices + (1e-12 * size + (size == 0)) * np.eye(matrices.shape[-1])
