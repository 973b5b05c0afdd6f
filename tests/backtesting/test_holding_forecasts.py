import threading

import numpy as np
import pytest
import xarray as xr

import riskframe as rf
from riskframe.backtesting import past
from riskframe.backtesting.holding_forecasts import HoldingForecasts
from tests.backtesting.books import ragged_model


@pytest.fixture
def threads(monkeypatch):
    """Even a small model's forecasts are made ahead."""
    monkeypatch.setattr(past, "WORTH_THREADS", 0)


@pytest.mark.parametrize("asked", [[100, 110, 120, 130], [110, 110, 130, 135, 140, 200, 100]])
def test_each_date_gets_its_own_forecast_whether_or_not_it_was_expected(threads, asked):
    model = ragged_model()
    forecasts = HoldingForecasts(past.ModelArrays(model), 10)
    with forecasts.on_schedule(np.arange(100, 150, 10)):
        for row in asked:
            expected = rf.covariance(model, model["date"].values[row], horizon=10) / 10
            columns = model.get_index("asset").get_indexer(expected["asset"])
            np.testing.assert_allclose(forecasts(row).take(columns).dense(), expected, atol=1e-15)


def test_a_backtest_is_the_same_with_forecasts_made_ahead(request):
    def sometimes(past):
        return None if past.date.week % 3 == 0 else rf.Objective()

    in_turn = rf.backtest(ragged_model(), sometimes, rebalance="weekly")
    request.getfixturevalue("threads")
    xr.testing.assert_equal(rf.backtest(ragged_model(), sometimes, rebalance="weekly"), in_turn)


def test_a_failed_backtest_leaves_no_thread_behind(threads):
    calls = iter(range(3))

    def failing(past):
        return rf.Objective(risk_aversion=1 / (2 - next(calls)))

    before = set(threading.enumerate())
    with pytest.raises(rf.PluginError, match="ZeroDivisionError") as failure:
        rf.backtest(ragged_model(), failing, rebalance="weekly")
    left = {each for each in threading.enumerate() if "_serve" in each.name} - before
    assert not left, failure  # the traceback keeps the run's frames alive
