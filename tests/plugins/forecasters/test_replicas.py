"""New listings that older assets replicate, and hedges whose assets have no price."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riskframe as rf
from riskframe_plugins.forecasters.adaptive.replicas import Replicas, _sparse_regression
from riskframe_plugins.forecasters.adaptive.sample import SampleEstimate
from tests.markets import planted
from tests.plugins.forecasters.test_adaptive import noise, volatility

BOOK = {"FUND": 1, "A003": -0.6, "A007": -0.4}
WITHOUT = {"replicas": {"threshold": 0}}


def with_fund(age, error=0.0):
    returns = planted(300 + age, 30)
    returns["FUND"] = (0.6 * returns["A003"] + 0.4 * returns["A007"] + noise(returns, error))[300:]
    return returns


@pytest.mark.parametrize("age", [31, 200])
def test_a_new_fund_is_hedged_by_its_legs_though_some_of_their_returns_are_missing(age):
    returns = with_fund(age)
    returns.iloc[[310, -3], 3] = np.nan
    assert volatility(rf.fit(returns), BOOK) < 0.001 / 16
    assert volatility(rf.fit(returns, **WITHOUT), BOOK) > 0.01 / 16


def test_its_tracking_error_is_not_understated_and_older_assets_keep_their_risk():
    returns = with_fund(120, error=0.001)
    model, other = (rf.fit(returns, calibrate=False, **each) for each in ({}, WITHOUT))
    assert 0.001 < volatility(model, BOOK) < 0.0018 < volatility(other, BOOK)
    older = list(returns)[:-1]
    assert_allclose(*(rf.covariance(each, assets=older) for each in (model, other)), rtol=1e-6)


def test_unrelated_listings_get_no_replica():
    returns = planted(400, 40)
    for column in range(10):
        returns.iloc[:, column] = noise(returns, 0.01, seed=column + 5)
        returns.iloc[: 300 + 9 * column, column] = np.nan
    one, other = (rf.forecasts(rf.fit(returns, **each), slice(300, None)) for each in ({}, WITHOUT))
    assert_allclose(one.dense(), other.dense(), rtol=1e-9)


@pytest.mark.parametrize(("quoted", "hedged"), [(True, True), (False, False)])
def test_returns_that_were_filled_in_from_a_new_asset_do_not_replicate_it(quoted, hedged):
    returns = np.random.default_rng(0).standard_normal((300, 4))
    returns[:, 1] = returns[:, 0] / 2
    known = np.ones(returns.shape, bool)
    known[:200, 0] = False
    seen = known.copy()
    seen[205:, 1] = quoted
    replicas, sample = Replicas(), SampleEstimate(None, None, returns, known, seen)
    state = rf.StateArrays(replicas.state, np.array([*"ABCD"]))
    book = np.array([1, -2, 0, 0])
    variance = book @ replicas(np.eye(4)[None], sample, True, state)[0] @ book
    assert variance == pytest.approx(0 if hedged else 5, abs=1e-4)


def test_the_regression_finds_the_legs_and_leaves_each_day_out():
    rng = np.random.default_rng(0)
    legs, weights = rng.standard_normal((60, 25)), rng.uniform(0.5, 1, 60)
    target = legs[:, [4, 9]] @ [2, -1] + 0.1 * rng.standard_normal(60)
    slopes, squares = _sparse_regression(target, legs, weights)

    def fitted(days):
        roots = np.sqrt(weights[days])
        return np.linalg.lstsq(legs[days][:, [4, 9]] * roots[:, None], target[days] * roots)[0]

    assert np.flatnonzero(slopes).tolist() == [4, 9]
    assert_allclose(slopes[[4, 9]], fitted(np.arange(60)))
    errors = [target[day] - legs[day, [4, 9]] @ fitted(np.arange(60) != day) for day in range(60)]
    assert_allclose(squares, np.square(errors) * 25 ** (4 / 58))


@pytest.mark.parametrize("listed", [0, 300])
def test_days_with_no_price_do_not_loosen_an_exact_hedge(listed):
    returns = planted(418, 30)
    returns["FUND"] = (0.6 * returns["A003"] + 0.4 * returns["A007"])[listed:]
    returns.iloc[-8:-3, 3] = np.nan
    assert volatility(rf.fit(returns), BOOK) < 0.001 / 16
