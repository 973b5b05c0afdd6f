"""Forecasts for the assets that a forecaster leaves out, such as new listings."""

from dataclasses import dataclass

import numpy as np

from riskframe.contracts.forecaster import ForecastBlock
from riskframe.core.covariance import FactorForm
from riskframe.core.linalg import regress, weighted_gram, with_ridge
from riskframe.core.state import Declaration, StateArray, StateArrays


@dataclass(frozen=True)
class Newcomers:
    """Covers such an asset as β times its proxy, plus a specific return.

    Its proxy is the portfolio of forecast assets that has its loadings on the model's factors.
    β starts at 1 and the specific volatility at the model's, and both give way to its own returns.
    """

    #: The half-life in days of the regression on the proxy.
    half_life: float = 63.0
    #: The variance of β before any return is seen.
    beta_variance: float = 0.25
    #: How far a factor that the forecast assets hardly load on is shrunk to 0 in a proxy.
    shrinkage: float = 0.02

    @property
    def state(self) -> Declaration:
        return {
            "forecast": StateArray("asset", dtype=bool),
            "left_out": StateArray("asset", dtype=bool),
            "sums": StateArray(1, 4, "asset"),
        }

    def __call__(
        self, form: FactorForm, on_factors: bool, block: ForecastBlock, state: StateArrays
    ) -> FactorForm:
        """A block's forecasts, over every covered asset.

        Where they are ``on_factors``, each asset keeps the model's loadings, so β stays 1.
        """
        started = (block.elapsed >= 0) | form.covered.any(axis=1)
        forecast = np.vstack([state["forecast"], form.covered])
        left_out = block.covered[1:] & ~form.covered & started[:, None]
        left_out = np.vstack([state["left_out"], left_out])
        state["forecast"], state["left_out"] = forecast[-1], left_out[-1]
        if not (left_out.any() or state["sums"].any()):
            return form

        weights = block.inverse_scale**2
        known = np.where(forecast[:-1], block.returns, np.nan)
        factor_returns = regress(block.loadings[:-1], weights[:-1], known, self.shrinkage)
        proxy_returns = (factor_returns[:, None] @ block.loadings[:-1])[:, 0]
        beta, specific = self._regression(proxy_returns, left_out[:-1], on_factors, block, state)

        loadings = block.loadings[1:]
        mimicking = self._mimicking(loadings, weights[1:], form.covered)
        exposures = loadings.mT * (beta * left_out[1:])[..., None]
        terms = exposures @ (mimicking @ form.loadings)
        if on_factors:
            terms[..., : loadings.shape[1]] = exposures
        specific += np.vecdot(
            exposures @ (mimicking @ form.residual_times(mimicking.mT)), exposures
        )
        widened = FactorForm(form.loadings + terms, form.factor_covariance, form.residuals)
        return widened.plus_diagonal(specific * left_out[1:])

    def _mimicking(
        self, loadings: np.ndarray, weights: np.ndarray, forecast: np.ndarray
    ) -> np.ndarray:
        """(date, factor, asset): the portfolios of forecast assets that track each factor."""
        share = forecast.sum(axis=1) / np.count_nonzero(weights, axis=1).clip(1)
        counted = weights * (forecast + self.shrinkage * (share[:, None] - forecast))
        gram = with_ridge(weighted_gram(loadings, counted), 1e-10)
        return np.linalg.solve(gram, loadings * (weights * forecast)[:, None])

    def _regression(
        self,
        proxy_returns: np.ndarray,
        left_out: np.ndarray,
        fixed: bool,
        block: ForecastBlock,
        state: StateArrays,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (date, asset) β and specific variance, from the days on which each was left out.

        Returns are standardised, because a newcomer's loadings change in size with its scale.
        """
        seen = block.seen & left_out
        own, proxy = block.standardised * seen, proxy_returns * block.inverse_scale[:-1] * seen
        moments = np.stack([seen, own**2, own * proxy, proxy**2], axis=1)
        sums = state.decayed_sums("sums", moments, (self.half_life,))[0, 1:]
        days, own_squares, products, proxy_squares = sums.swapaxes(0, 1)
        prior_days = 3 / (1 + days) ** 2
        belief = (own_squares + prior_days) / (days + prior_days) / self.beta_variance
        beta = np.ones_like(days) if fixed else (products + belief) / (proxy_squares + belief)
        residual = (own_squares - 2 * beta * products + beta**2 * proxy_squares).clip(0)
        return beta, (residual + prior_days) / (days + prior_days) * block.scale[1:] ** 2
