"""The default forecast, which adds structure beyond the factors, and its steps."""

from riskframe_plugins.forecasters.adaptive.blend import Blend
from riskframe_plugins.forecasters.adaptive.forecaster import AdaptiveForecaster
from riskframe_plugins.forecasters.adaptive.hedges import Hedges
from riskframe_plugins.forecasters.adaptive.jumps import StaleJumps
from riskframe_plugins.forecasters.adaptive.links import ResidualLinks
from riskframe_plugins.forecasters.adaptive.replicas import Replicas
from riskframe_plugins.forecasters.adaptive.sample import OwnVariance, SampleCorrelation

__all__ = [
    "AdaptiveForecaster",
    "Blend",
    "Hedges",
    "OwnVariance",
    "Replicas",
    "ResidualLinks",
    "SampleCorrelation",
    "StaleJumps",
]
