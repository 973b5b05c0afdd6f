"""The coupling that a forecast implies: a gauge of how far the market has locked together."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from riskframe import FactorForm
from riskframe.evaluation import Block
from riskframe_plugins.markets.coupled_map.network import matching_coupling


def principal_portfolios(
    form: FactorForm, count: int, steps: int = 8
) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues of a forecast's correlation matrix, by subspace iteration.

    Returns
    -------
    eigenvalues
        (..., count), the largest first.
    portfolios
        (..., asset, count): the uncorrelated portfolios of unit variance that go with them.
    """
    inverse = (form.covered / np.sqrt(np.where(form.covered, form.diagonal(), 1)))[..., None]
    start = np.random.default_rng(0).standard_normal((inverse.shape[-2], count))
    start[:, 0] = 1
    images = start * form.covered[..., None]
    for _ in range(steps):
        vectors = np.linalg.qr(images).Q
        images = inverse * form.times(inverse * vectors)
    values, rotation = np.linalg.eigh(vectors.mT @ images)
    values, vectors = values[..., ::-1].clip(1e-300), vectors @ rotation[..., ::-1]
    return values, inverse * vectors / np.sqrt(values[..., None, :])


@dataclass(frozen=True)
class ImpliedCoupling:
    """The coupling at which a network of ``clusters`` clusters is as correlated as the forecast."""

    name = "implied_coupling"
    clusters: Annotated[int, Interval(ge=1, le=50)] = 1

    def evaluate(self, block: Block) -> dict:
        couplings = np.full(len(block), np.nan)
        if len(block.assets) <= self.clusters:
            return {"implied_coupling": couplings}
        for part in block.parts():
            forms = block.forecasts(part).trimmed()
            assets = forms.covered.sum(axis=-1)
            leading = principal_portfolios(forms, self.clusters, 2 + self.clusters)[0].sum(axis=-1)
            found = matching_coupling(leading / assets.clip(1), self.clusters, assets)
            couplings[part] = np.where(assets > self.clusters, found, np.nan)
        return {"implied_coupling": couplings}
