"""The default forecast: the factor forecast, and what the data shows beyond it."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le

import riskframe as rf
from riskframe.forecast import DenseForm, Residuals, with_ridge
from riskframe_plugins.forecasters.adaptive.blend import Blend
from riskframe_plugins.forecasters.adaptive.hedges import Hedges
from riskframe_plugins.forecasters.adaptive.jumps import StaleJumps
from riskframe_plugins.forecasters.adaptive.links import ResidualLinks
from riskframe_plugins.forecasters.adaptive.replicas import Replicas
from riskframe_plugins.forecasters.adaptive.sample import OwnVariance, SampleCorrelation
from riskframe_plugins.forecasters.factor import FactorForecaster

#: The least variance that the sample gives a portfolio, as a share of the factor forecast's.
LEAST = 1e-4
#: The share by which every variance is raised, so that an exact hedge leaves a matrix invertible.
RIDGE = 1e-6
#: Directions are found anew once one variance has grown by this multiple more than another.
DRIFT = 12.0


@dataclass(frozen=True)
class AdaptiveForecaster(FactorForecaster):
    """The "factor" forecast with linked residuals, blended with the sample in a small universe.

    It has that forecaster's options too. A step's option takes a table of the step's fields, such
    as ``links={"largest_group": 4}``.
    """

    name = "adaptive"
    #: The rare jumps of prices that seldom move.
    stale_jumps: StaleJumps = field(default_factory=StaleJumps)
    #: The correlations of close relatives' residuals.
    links: ResidualLinks = field(default_factory=ResidualLinks)
    #: The sample covariance's variances and correlations.
    own_variance: OwnVariance = field(default_factory=OwnVariance)
    sample: SampleCorrelation = field(default_factory=SampleCorrelation)
    #: How far the forecast moves towards the sample.
    blend: Blend = field(default_factory=Blend)
    #: The variances of portfolios whose assets all but cancel.
    hedges: Hedges = field(default_factory=Hedges)
    #: The same for a new listing against the older assets that replicate it.
    replicas: Replicas = field(default_factory=Replicas)
    #: The sample is used on dates with up to this many assets listed. Its cost is their cube.
    most_dense: Annotated[int, Ge(0), Le(1000)] = 200
    #: The dates between searches for links, directions and hedges.
    refresh_every: Annotated[int, Ge(1)] = 21

    def layout(self, factors: int) -> rf.ForecastLayout:
        layout = super().layout(factors)
        steps: dict[str, Any] = {
            "jumps": self.stale_jumps.state,
            "links": self.links.state,
            "own": self.own_variance.state,
            "sample": self.sample.state,
            "blend": self.blend.state,
            "hedges": self.hedges.state,
            "replicas": self.replicas.state,
            "variances": rf.StateArray("asset"),
        }
        sizes = {"largest_group": self.links.largest_group, "most_dense": self.most_dense}
        return replace(layout, state={**layout.state, **steps}, **sizes)  # type: ignore[arg-type]

    def forecast_block(  # type: ignore[override]
        self, block: rf.ForecastBlock, state: rf.StateArrays
    ) -> list[rf.FactorForm | DenseForm]:
        due = block.elapsed % self.refresh_every == 0
        form = super().forecast_block(block, state)
        residuals = self.links(due, form.residual_variance(), block, state.part("links"))
        jumps = self.stale_jumps(block, state.part("jumps"))
        residuals = Residuals(residuals.variance * jumps, residuals.links)
        form = rf.FactorForm(form.loadings, form.factor_covariance, residuals)

        # The sample is taken of runs of dates that have the same assets and directions.
        dense = block.covered[1:] & (block.listed <= self.most_dense)[:, None]
        total = form.diagonal() * dense if dense.any() else np.zeros(dense.shape)
        refresh = _refreshes(total, due, state)
        forms: list[rf.FactorForm | DenseForm] = []
        for start, stop in pairwise(sorted({0, *np.flatnonzero(refresh).tolist(), len(due)})):
            dates, part = slice(start, stop), block.part(start, stop)
            if dense[start].any():
                own = self.own_variance(total[dates], part, state.part("own"))
                forms.append(self._blended(form[dates], *own, refresh[start], part, state))
            else:
                self.own_variance.forget(state.part("own"))
                self.sample.forget(state.part("sample"))
                self.blend.forget(state.part("blend"))
                forms.append(form[dates])
        return forms

    def _blended(
        self,
        form: rf.FactorForm,
        variance: np.ndarray,
        volatility: np.ndarray,
        refresh: bool,
        block: rf.ForecastBlock,
        state: rf.StateArrays,
    ) -> DenseForm:
        by_label = np.argsort(block.assets)
        columns = by_label[block.covered[1, by_label]]
        factor, prior = with_ridge(form.take(columns).dense(), RIDGE), None
        if refresh:
            sizes = factor[0].diagonal() ** -0.5
            prior = factor[0] * np.outer(sizes, sizes)
        sample = self.sample(columns, volatility, prior, block, state.part("sample"))
        own = np.sqrt(variance[:, columns])
        matrices = sample.correlations * (own[:, None] * own[..., None])
        # While there are too few days for the sample to have full rank, the factors fill it.
        days = len(sample.returns) - np.arange(len(own))[::-1]
        matrices += (LEAST + len(columns) / 2 / days * 0.5 ** (days / 63))[:, None, None] * factor
        matrices = self.blend(
            factor, matrices, sample.noise, refresh, columns, block, state.part("blend")
        )
        matrices = self.hedges(with_ridge(matrices, RIDGE), sample, refresh, state.part("hedges"))
        matrices = self.replicas(matrices, sample, refresh, state.part("replicas"))
        return DenseForm(with_ridge(matrices, RIDGE), columns, len(block.assets))


def _refreshes(variances: np.ndarray, due: np.ndarray, state: rf.StateArrays) -> np.ndarray:
    """The dates that need new directions, from (date, asset) variances that are 0 unless dense.

    They are those that are ``due``, and those on which the assets or their scales have changed.
    """
    refresh = np.zeros(len(due), bool)
    for date, now in enumerate(variances):
        then, dense = state["variances"], now > 0
        if (dense != (then > 0)).any():
            refresh[date] = True
        elif dense.any():
            growth = now[dense] / then[dense]
            refresh[date] = due[date] or growth.max() > DRIFT * growth.min()
        if refresh[date]:
            state["variances"] = now
    return refresh
