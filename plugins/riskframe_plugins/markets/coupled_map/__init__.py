"""The coupled-map Laplacian network of Negrete and Ramos (arXiv:2604.12197)."""

from riskframe_plugins.markets.coupled_map.calibration import calibrate
from riskframe_plugins.markets.coupled_map.market import CoupledMap
from riskframe_plugins.markets.coupled_map.network import explained_variance

__all__ = ["CoupledMap", "calibrate", "explained_variance"]
