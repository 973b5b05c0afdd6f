import numpy as np
import pandas as pd
import pytest

import riskframe as rf
from riskframe import Paths, Truth
from riskframe.simulation import paths
from tests.markets import ragged

MARKETS = ["bootstrap", "coupled_map", "factor", "regime"]


@pytest.fixture(scope="module")
def model():
    return rf.fit(ragged())


class Giving:
    name = "giving"

    def __init__(self, make):
        self.make = make

    def simulate(self, days, generators):
        return self.make(len(generators), days)


def test_the_layout():
    market = rf.simulate("coupled_map", clusters=3, cluster_size=10, days=251, paths=4, seed=0)
    assert market["returns"].dims == ("path", "date", "asset")
    assert market["returns"].shape == (4, 251, 30)
    assert market.get_index("date").equals(pd.bdate_range("2000-01-03", periods=251))
    assert market["loadings"].dims == ("path", "date", "asset", "factor")
    assert market["covariance"].dims == ("path", "asset", "other_asset")
    assert (market["factor_count"] == 3).all()


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("name", MARKETS)
def test_a_path_depends_on_the_seed_and_its_number_alone(name, fitted, model, monkeypatch):
    options = {"days": 80, "seed": 3, "model": model if fitted else None}
    whole = rf.simulate(name, paths=9, workers=1, **options)
    monkeypatch.setattr(paths, "BLOCK_VALUES", 9000)
    assert rf.simulate(name, paths=9, workers=2, **options).identical(whole)
    one = rf.simulate(name, first_path=6, **options)
    assert one["returns"].equals(whole["returns"].sel(path=[6]))
    other = rf.simulate(name, **options | {"seed": 4})
    assert (other["returns"] != whole["returns"]).mean() > 0.8


@pytest.mark.parametrize("name", MARKETS)
def test_a_path_of_any_market_can_be_fitted(name):
    returns = rf.simulate(name, days=100)["returns"].isel(path=0)
    assert np.isfinite(rf.covariance(rf.fit(returns))).all()


def test_a_fitted_market_carries_on_with_the_assets_that_are_covered(model):
    market = rf.simulate("factor", model=model, days=3)
    assert list(market["asset"]) == list(rf.covariance(model)["asset"])
    assert "A001" not in market["asset"]
    assert market.get_index("date")[0] == model.get_index("date")[-1] + pd.offsets.BDay()


def test_a_bare_array_is_enough_and_no_price_goes_below_zero():
    market = rf.simulate(Giving(lambda n, days: np.full((n, days, 2), -3.0)), days=4, paths=3)
    assert list(market) == ["returns"]
    assert (market["returns"] == -0.99).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda n, days: np.zeros((days, 2)), "must return the shape"),
        (lambda n, days: np.full((n, days, 2), np.inf), "not finite on day 0 of path 0"),
        (lambda n, days: 1 / 0, "'giving' failed: ZeroDivisionError"),
        (lambda n, days: Paths(np.zeros((n, days, 2)), Truth(*[np.ones(7)] * 4)), "truth"),
    ],
)
def test_a_faulty_market_is_named(make, message):
    with pytest.raises(rf.PluginError, match=message):
        rf.simulate(Giving(make), days=5)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"days": 0}, rf.OptionError, "days must be a whole number"),
        ({"paths": 2.5}, rf.OptionError, "paths must be"),
        ({"seed": -1}, rf.OptionError, "seed must be"),
        ({"asets": 4}, rf.OptionError, "Did you mean 'assets'"),
        ({"assets": 2}, rf.OptionError, "cannot have 3 factors"),
        ({"tails": 2}, rf.OptionError, "tails"),
        ({"break_day": 300}, rf.OptionError, "a path has 252 days"),
        ({"start": "01/02/2020"}, rf.OptionError, "not a date"),
        ({"paths": 10**9}, rf.LimitError, "first_path"),
        ({"days": 10**9}, rf.LimitError, "days"),
        ({"days": 50_000, "assets": 50_000}, rf.LimitError, "one path"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        rf.simulate("factor", **options)


def test_options_that_a_model_would_override_are_refused(model):
    with pytest.raises(rf.OptionError, match="'assets' shapes a made-up market"):
        rf.simulate("factor", model=model, assets=10)
    with pytest.raises(rf.OptionError, match="no fit method"):
        rf.simulate(Giving(None), model=model)
