"""The forecast on the model's own factors."""

from dataclasses import dataclass, field

import numpy as np

import riskframe as rf
from riskframe.forecast import block_diagonal, root_mean_square, weighted_gram
from riskframe_plugins.forecasters.factor.basis import (
    basis_state,
    factor_basis,
    leverages,
    project,
    transports,
)
from riskframe_plugins.forecasters.factor.common import FactorMoments, LeverageEffect
from riskframe_plugins.forecasters.factor.drift import BetaDrift
from riskframe_plugins.forecasters.factor.specific import (
    SpecificVariance,
    VolatilityLevel,
)


@dataclass(frozen=True)
class FactorForecaster:
    """B F Bᵀ + diag(d) on the model's loadings, from how yesterday's met today's returns.

    Every average is of out-of-sample results, so overfitted loadings earn nothing. Each option is
    one step, and takes a table of that step's fields, such as ``leverage_effect={"strength": 0}``.
    """

    name = "factor"
    #: One more factor, for the recent change in each asset's market beta.
    beta_drift: BetaDrift = field(default_factory=BetaDrift)
    #: Each asset's own averages of its squared residuals.
    specific_variance: SpecificVariance = field(default_factory=SpecificVariance)
    #: The latest residuals of all assets together, which scale both d and F.
    volatility_level: VolatilityLevel = field(default_factory=VolatilityLevel)
    #: The averages and the shrinkage of F.
    factor_covariance: FactorMoments = field(default_factory=FactorMoments)
    #: The rise in the market's variance after falls.
    leverage_effect: LeverageEffect = field(default_factory=LeverageEffect)

    def layout(self, factors: int) -> rf.ForecastLayout:
        state = {
            "basis": basis_state(factors),
            "drift": self.beta_drift.state,
            "specific": self.specific_variance.state,
            "level": self.volatility_level.state,
            "factors": self.factor_covariance.state(factors + 1),
            "leverage": self.leverage_effect.state,
        }
        return rf.ForecastLayout(state, terms=["beta_drift"], on_factors=True)

    def forecast_block(self, block: rf.ForecastBlock, state: rf.StateArrays) -> rf.FactorForm:
        # Regress each day's standardised returns on yesterday's factors, and then on the drift.
        used = block.members[:-1] & block.seen
        market = np.vecdot(block.standardised, used) / used.sum(axis=1).clip(1)
        factors, transform, kept, steps = factor_basis(block, state.part("basis"))
        scores, residuals = project(factors, block.standardised, block)
        drift = self.beta_drift(market, residuals * used, factors, block, state.part("drift"))
        drift_scores, residuals = project(drift, residuals, block)
        basis = np.concatenate([factors, drift], axis=1)
        scores = np.concatenate([scores, drift_scores], axis=1)

        specific, level = self._specific_variances(residuals, used, basis, block, state)

        # The factors' returns hold some of the specific returns, whose variance is taken out.
        weights = specific * block.inverse_scale**2 * block.members
        products = scores[..., None] * scores[:, None] - weighted_gram(basis[:-1], weights[:-1])
        # The averages have room for the factors that are not in use too.
        terms = np.delete(np.eye(len(steps[0]) + 1), slice(factors.shape[1], -1), axis=1)
        products = terms @ products @ terms.T
        share = kept[:-1] * used.sum(axis=1) / block.members[:-1].sum(axis=1).clip(1)
        maps = transports(steps, len(terms))
        moments = self.factor_covariance(products, level, share, maps, block, state.part("factors"))
        common = self.factor_covariance.shrunk(
            moments,
            market=terms @ (basis[1:] @ (1.0 * block.members[1:, :, None])),
            multiple=self.leverage_effect(market, state.part("leverage")),
        )
        return _in_return_units(block, transform[1:], drift[1:], common, specific[1:])

    def _specific_variances(
        self,
        residuals: np.ndarray,
        used: np.ndarray,
        basis: np.ndarray,
        block: rf.ForecastBlock,
        state: rf.StateArrays,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (1 + date, asset) specific variances, and the (1 + date) level that is in them."""
        freedom = (1 - leverages(basis, block)).clip(0.02)
        squares = (residuals * block.scale[:-1]) ** 2 / freedom * used
        variances, turbulence = self.specific_variance(squares, used, block, state.part("specific"))
        level, long_run = self.volatility_level(
            squares / variances[:-1], freedom * used, turbulence, state.part("level")
        )
        variances *= (level * long_run)[:, None]
        return self.specific_variance.floored(variances, block), level


def _in_return_units(
    block: rf.ForecastBlock,
    transform: np.ndarray,
    drift: np.ndarray,
    common: np.ndarray,
    specific: np.ndarray,
) -> rf.FactorForm:
    """The forecast on the model's own loadings, and the drift with a root mean square of 1."""
    drift = drift * block.scale[1:, None]
    size = root_mean_square(drift, block.covered[1:])
    loadings = np.concatenate([block.loadings[1:], drift / size[..., None]], axis=1)
    back = block_diagonal(transform, size)
    return rf.FactorForm(loadings.mT, back.mT @ common @ back, specific)
