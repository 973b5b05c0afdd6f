"""Models and portfolios that the tests of backtests share."""

from functools import cache

import numpy as np
import pandas as pd

import riskframe as rf
from tests.markets import planted, ragged

DAYS = 260


@cache
def complete_model():
    return rf.fit(planted(DAYS))


@cache
def ragged_model():
    return rf.fit(ragged(DAYS))


def signal():
    return planted(DAYS).rolling(20).mean() * 20


def table():
    weights = np.random.default_rng(3).dirichlet(np.ones(30), DAYS)
    return pd.DataFrame(weights, signal().index, signal().columns).iloc[5::17]


def options_of(name):
    """What each built-in strategy must be given."""
    needs = {"mean_variance": {"signal": signal()}, "target_weights": {"weights": table()}}
    return needs.get(name, {})


STRATEGIES = rf.Registry().names("strategy")


def traded(result):
    """The weights on the dates with a trade."""
    return result["weights"].to_pandas()[result["turnover"].values > 0]


def yearly_covariance(model, date):
    return rf.covariance(model, date).values * model.attrs["periods_per_year"]
