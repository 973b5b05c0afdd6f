import numpy as np
import pandas as pd
import pytest

import riskframe as rf
from riskframe.data.holdings_history import read_history
from riskframe.forecast import book_tails
from riskframe.monitoring.var_backtest import _tests
from tests.monitoring.books import PRICES, RETURNS

DAYS = RETURNS.index[200:-1]
WEIGHTS = pd.DataFrame(
    np.random.default_rng(0).dirichlet([1] * 8, len(DAYS)), DAYS, RETURNS.columns
)


@pytest.mark.parametrize("memory", [book_tails.MEMORY, 150])
def test_there_is_no_lag_and_each_var_is_the_one_reported(model, monkeypatch, memory):
    monkeypatch.setattr(book_tails, "MEMORY", memory)
    result = rf.var_backtest(model, WEIGHTS)
    earned = (WEIGHTS.to_numpy() * RETURNS[201:].to_numpy()).sum(axis=1)
    np.testing.assert_allclose(result.daily["returns"], earned, atol=1e-12)
    assert result.total_return == pytest.approx(np.prod(1 + earned) - 1)
    assert result.attribution["contribution"].drop("total").sum() == pytest.approx(
        result.total_return
    )
    for at in 0, 77, len(DAYS) - 1:
        reported = rf.portfolio_risk(model, WEIGHTS.iloc[at], DAYS[at]).value_at_risk
        assert result.daily["value_at_risk"].iloc[at] == pytest.approx(reported, rel=1e-10)
    assert result.exceptions == (earned < -result.daily["value_at_risk"]).sum()


def test_holdings_drift_between_statements_in_any_form(model, tmp_path):
    shares = pd.Series({"A001": 100, "A002": 300})
    value = PRICES[shares.index] @ shares + 5000
    tables = {
        day: pd.DataFrame(
            {
                "Symbol": [*shares.index, "Cash"],
                "Quantity": [*shares, 5000],
                "Price": [*PRICES.loc[day, shares.index], 1],
            }
        )
        for day in DAYS[[0, 50]]
    }
    for day, table in tables.items():
        table.to_csv(tmp_path / f"positions_{day:%Y%m%d}.csv", index=False)
    long = pd.concat(tables, names=["Date"]).reset_index(0).reset_index(drop=True)
    for history in tmp_path, tables, long:
        found = rf.var_backtest(model, history).total_return
        assert found == pytest.approx(value.iloc[-1] / value[DAYS[0]] - 1)


@pytest.mark.parametrize(
    "name", ["%Y.%m.%d", "20987654_%Y-%m-%d", "120345_1_ira_%Y%m%d", "Positions %d-%m-%Y", "%d%b%Y"]
)
def test_statements_are_dated_by_their_names_as_prices_are(tmp_path, name):
    days = list(pd.to_datetime(["2024-03-01", "2024-03-28"]))
    for day in days:
        (tmp_path / f"{day:{name}}.csv").write_text("asset,weight\nA001,1\n")
    assert list(read_history(tmp_path, {})) == days


def test_a_statements_name_is_never_guessed_at(tmp_path):
    (tmp_path / "01-03-2024.csv").write_text("asset,weight\nA001,1\n")
    with pytest.raises(rf.DataError, match="dayfirst"):
        read_history(tmp_path, {})
    assert list(read_history(tmp_path, {"dayfirst": True})) == [pd.Timestamp("2024-03-01")]
    (tmp_path / "latest.csv").write_text("asset,weight\nA001,1\n")
    with pytest.raises(rf.DataError, match=r"latest\.csv has no date"):
        read_history(tmp_path, {"dayfirst": True})


def test_an_asset_with_no_returns_is_not_given_any(model):
    with pytest.raises(rf.DataError, match="no returns for NEW"):
        rf.var_backtest(model, {DAYS[0]: {"A001": 0.5, "NEW": 0.5}}, uncovered="proxy")


@pytest.mark.parametrize(
    ("count", "zone"), [(4, "green"), (5, "yellow"), (9, "yellow"), (10, "red")]
)
def test_the_traffic_light_has_basels_bounds(count, zone):
    assert _tests(np.arange(250) < count, 0.99)["zone"] == zone
