"""The scores of the covariance forecast."""

from dataclasses import dataclass

from riskframe.evaluation import Block, forecast_scores


@dataclass(frozen=True)
class Forecast:
    """Log-likelihood, QLIKE, and test books' returns beside the volatility forecast for them."""

    name = "forecast"

    def evaluate(self, block: Block) -> dict:
        return forecast_scores(block)
