"""The built-in strategies."""

import riskframe as rf
from riskframe_plugins.strategies.factors import Eigenportfolio, ResidualReversion
from riskframe_plugins.strategies.risk_based import (
    EqualWeight,
    InverseVolatility,
    MinVariance,
    RiskParity,
)
from riskframe_plugins.strategies.tables import MeanVariance, TargetWeights


@rf.hookimpl
def riskframe_strategies() -> list[type]:
    return [
        EqualWeight,
        InverseVolatility,
        MinVariance,
        RiskParity,
        MeanVariance,
        Eigenportfolio,
        ResidualReversion,
        TargetWeights,
    ]
