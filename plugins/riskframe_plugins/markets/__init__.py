"""The built-in synthetic markets."""

import riskframe as rf
from riskframe_plugins.markets.factor import FactorMarket


@rf.hookimpl
def riskframe_markets() -> list[type]:
    return [FactorMarket]
