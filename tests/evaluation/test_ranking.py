import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import multivariate_normal
from sklearn.covariance import EmpiricalCovariance, LedoitWolf

import riskframe as rf
from riskframe.evaluation import common_scores
from tests.markets import planted


def test_the_right_model_wins_significantly():
    returns = planted(500, 30)
    right, blind = (rf.fit(returns, preset="classic", factors=count) for count in (3, 1))
    table = rf.leaderboard({"blind": blind, "right": right, "twin": right})
    assert table["rank"].to_dict() == {"right": 1, "twin": 1, "blind": 3}
    assert table["in_confidence_set"].tolist() == [True, True, False]
    assert table.loc["blind", "p_value"] < 0.01
    assert table.loc["twin", "p_value"] == 1


def test_entries_are_scored_on_the_same_dates_and_assets(returns, default, classic):
    fewer = rf.fit(returns.iloc[:400, :2:-1])
    scores = common_scores({"a": default, "b": classic, "c": fewer, "d": LedoitWolf()})
    earned = scores["book_return"].drop_sel(book="min_variance").dropna("date", how="all")
    assert earned.sizes["date"] == 400 - 252
    np.testing.assert_allclose(earned.std("model", skipna=False), 0, atol=1e-15)
    assert 10 < scores["scored_assets"].max() <= 21


def test_a_baseline_forecasts_from_its_window_alone():
    returns = planted(150, 8)
    baseline = rf.Baseline(LedoitWolf(), window=100, refit_every=7)
    scores = common_scores({"ours": rf.fit(returns), "wolf": baseline}).sel(model="wolf")
    matrix = LedoitWolf().fit(returns.iloc[28:128]).covariance_
    expected = multivariate_normal(cov=matrix).logpdf(returns.iloc[128:135]) / 8
    np.testing.assert_allclose(scores["log_likelihood"][128:135], expected)
    assert scores["log_likelihood"].notnull().argmax("date") == 100


def test_scores_can_be_extended_and_ranked_later(default, classic):
    entries = {"a": default, "b": classic, "c": rf.Baseline(LedoitWolf(), refit_every=30)}
    whole = common_scores(entries)
    joined = xr.concat([whole.isel(date=slice(390)), common_scores(entries, start=390)], "date")
    xr.testing.assert_equal(joined, whole)
    pd.testing.assert_frame_equal(rf.leaderboard(joined), rf.leaderboard(entries))


def test_a_skfolio_estimator_can_enter(default):
    moments = pytest.importorskip("skfolio.moments")
    rival = rf.Baseline(moments.DenoiseCovariance(), refit_every=100)
    table = rf.leaderboard({"ours": default, "skfolio": rival})
    assert table["log_likelihood"].between(2, 4).all()


def test_bad_entries_are_explained(returns, default):
    with pytest.raises(rf.OptionError, match="dict"):
        rf.leaderboard(default)
    with pytest.raises(rf.OptionError, match="At least one"):
        rf.leaderboard({"wolf": LedoitWolf()})
    with pytest.raises(rf.OptionError, match="covariance estimators"):
        rf.leaderboard({"ours": default, "wolf": "LedoitWolf"})
    with pytest.raises(rf.DataError, match="different returns"):
        rf.leaderboard({"ours": default, "other": rf.fit(returns * 2)})
    with pytest.raises(rf.DataError, match="fewer than two dates"):
        rf.leaderboard({"ours": default, "long": rf.Baseline(LedoitWolf(), window=1000)})
    with pytest.raises(rf.PluginError, match="EmpiricalCovariance gave no positive definite"):
        rf.leaderboard({"ours": default, "short": rf.Baseline(EmpiricalCovariance(), window=10)})
