import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import riskframe as rf
from riskframe.backtesting import events, summary
from tests.backtesting.books import complete_model, ragged_model, table, traded
from tests.markets import planted

DATES = planted(120).index


def small_model(**columns):
    """A market whose assets A, B, ... have the given returns from row 100, and none after them."""
    returns = planted(120, 8)
    for name, values in columns.items():
        returns[name] = planted(120, 1, 1, seed=ord(name)).iloc[:, 0]
        returns.loc[DATES[100] :, name] = [*values, *[np.nan] * (20 - len(values))]
    return rf.fit(returns)


def orders(rows):
    return pd.DataFrame({DATES[row]: weights for row, weights in rows.items()}).T


def test_matches_bt_without_costs():
    import bt

    model, weights = complete_model(), table() * 1.2 - 0.01
    result = rf.backtest(model, weights, lag=0)
    prices = (1 + model["returns"].to_pandas()).cumprod()
    strategy = bt.Strategy("s", [bt.algos.WeighTarget(weights), bt.algos.Rebalance()])
    peer = bt.Backtest(strategy, prices, integer_positions=False)
    peer.run()
    dates = result.get_index("date")
    assert_allclose(result["nav"], peer.strategy.prices[dates] / 100, rtol=1e-10)
    assert_allclose(result["weights"], peer.security_weights.loc[dates, prices.columns], atol=1e-10)


def test_a_case_worked_by_hand_with_costs_a_halt_and_a_delisting():
    nan = np.nan
    model = small_model(A=[0, 0.1, 0, 0, *[0] * 16], B=[0, 0, nan, 0.2, *[0] * 16], C=[0, -0.5])
    weights = orders({100: {"A": 0.4, "B": 0.4, "C": 0.2}, 102: {"A": 0.2, "B": 0.1}})
    result = rf.backtest(model, weights, lag=0, cost_bps=100, delisting_return=-0.3)
    nav = result["nav"].to_series()

    # One unit of cash buys 1/1.01 of stock and pays 1% of that.
    unit = 1 / 1.01
    a, b, c = 0.44 * unit, 0.4 * unit, 0.1 * unit
    # B and C have no price on row 102, so only A is sold: v = a + b + c - 0.01 (a - 0.2 v).
    value = (a + b + c - 0.01 * a) / (1 - 0.01 * 0.2)
    # B then comes back 20% higher. C never does, and is written down on its eleventh silent date.
    expected = [1, unit, a + b + c, value, *[value + 0.2 * b] * 9, *[value + 0.2 * b - 0.3 * c] * 8]
    assert nav.index[0] == DATES[99]
    assert_allclose(nav, expected, rtol=1e-14)
    held = result["weights"].to_pandas()[["A", "B", "C"]].mul(nav, axis=0)
    assert_allclose(held.loc[DATES[102]], [0.2 * value, b, c], rtol=1e-14)
    assert_allclose(held.loc[DATES[111] : DATES[112], "C"], [c, 0], rtol=1e-14)
    assert result["unfilled"].sel(date=DATES[102]) == pytest.approx(0.5 / 0.94 - 0.1)
    assert result["costs"].sel(date=DATES[112]) == 0
    assert events(result)[["date", "event", "asset"]].values.tolist() == [
        [DATES[102], "order lapsed", "B"],
        [DATES[102], "order lapsed", "C"],
        [DATES[112], "delisted", "C"],
    ]


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_a_ledger_kept_in_money(seed):
    rng, model = np.random.default_rng(seed), complete_model()
    returns, lag = model["returns"].to_pandas(), seed % 3
    targets = table() + rng.normal(0, 0.05, table().shape)
    bps, borrow = (pd.Series(rng.uniform(0, 80, 30), returns.columns) for _ in range(2))
    volumes = returns * 0 + rng.uniform(1e6, 1e7, 30)
    impact = {"volumes": volumes, "capital": 2e6, "impact": 0.7}
    result = rf.backtest(
        model, targets, lag=lag, cost_bps=bps, borrow_bps=borrow, cash_rate=0.04, **impact
    )

    stock, cash, values = np.zeros(30), 2e6, [2e6]
    for date in result.get_index("date")[1:]:
        row = returns.index.get_loc(date)
        cash += cash * 0.04 / 252 + np.minimum(stock, 0) @ borrow / 1e4 / 252
        stock = stock * (1 + returns.values[row])
        if returns.index[row - lag] in targets.index:
            wanted, before = targets.loc[returns.index[row - lag]].values, cash + stock.sum()
            sigma = np.sqrt((returns.values[: row + 1][-63:] ** 2).mean(axis=0))

            def left_over(value, wanted=wanted, stock=stock, sigma=sigma, before=before):
                trade = np.abs(value * wanted - stock)
                rate = bps.values / 1e4 + 0.7 * sigma * np.sqrt(trade / volumes.values[0])
                return before - trade @ rate - value

            value = brentq(left_over, 0, before)
            stock, cash = value * wanted, value * (1 - wanted.sum())
        values.append(cash + stock.sum())
    assert_allclose(result["nav"] * 2e6, values, rtol=1e-11)
    assert all(result[f"{kind}_cost"].sum() > 0 for kind in ("trading", "impact", "borrow"))


def test_holding_the_drifted_weights_costs_nothing():
    def hold(past):
        return past.held if past.held.any() else np.full(30, 1 / 30)

    result = rf.backtest(complete_model(), hold, rebalance="daily", lag=0, cost_bps=50)
    assert result["nav"][0] == 1
    assert result["costs"][1] == pytest.approx(0.005 / 1.005)
    assert result["costs"][2:].max() < 1e-16


@pytest.mark.parametrize("strategy", ["equal_weight", "min_variance", table()])
def test_halted_holdings_keep_their_value_and_no_cash_is_borrowed(strategy):
    model = ragged_model()
    result = rf.backtest(model, strategy, rebalance="daily", cost_bps=30)
    money = (result["weights"] * result["nav"]).values
    state = model["state"].sel(date=result["date"]).values
    halted = state[1:] == rf.State.HALTED
    assert money[1:][halted].any()
    assert_allclose(money[1:][halted], money[:-1][halted], rtol=1e-12)
    assert not money[(state == rf.State.GONE) | (state == rf.State.UNLISTED)].any()
    assert result["cash"].min() > -1e-9


def test_a_name_that_leaves_is_held_to_the_end():
    model = ragged_model()
    result = rf.backtest(model, "equal_weight", rebalance="daily")
    last = model["returns"].sel(asset="A001").to_series().last_valid_index()
    held = result["weights"].sel(asset="A001").to_series()[last:]
    assert (held.iloc[:11] > 0.02).all()
    assert not held.iloc[11:].any()


def test_a_longer_grace_sits_out_a_long_halt():
    model = small_model(A=[0, *[np.nan] * 15, 0.5, 0, 0, 0])
    book = orders({100: {"A": 1.0}})
    assert rf.backtest(model, book, lag=0)["nav"][-1] == 1
    patient = rf.backtest(model, book, lag=0, grace=15)
    assert patient["nav"][-1] == 1.5
    assert_allclose(patient["attribution"].sum("part"), patient["returns"], atol=1e-12)


def test_ruin_ends_the_run():
    model = small_model(A=[0, 0.1, 1.5, *[0] * 17])
    result = rf.backtest(model, orders({100: {"A": -1.0}}), lag=0, borrow_bps=100)
    assert result.attrs["ruined"] == f"{DATES[102]:%Y-%m-%d}"
    assert (result["nav"][-1], result["returns"][-1]) == (0, -1)
    assert not result["weights"][-1].any()
    assert_allclose(result["attribution"].sum("part"), result["returns"], atol=1e-12)
    assert events(result)["event"].tolist() == ["ruin"]
    assert summary(result)[["net_return", "max_drawdown"]].values.tolist() == [[-1, -1]]


def test_cash_earns_a_series_compounded_onto_the_models_dates(tmp_path):
    model = complete_model()
    rates = pd.DataFrame({"MKT": 0.01, "RF": 1e-4}, pd.date_range("2014-12-01", "2016-06-01"))
    rates.to_csv(tmp_path / "rates.csv", index_label="date")
    given = {"file": tmp_path / "rates.csv", "column": "RF"}
    result = rf.backtest(model, {"A000": 0.0}, cash_returns=given)
    dates = result.get_index("date")
    assert_allclose(result["nav"], 1.0001 ** (dates - dates[0]).days, rtol=1e-12)
    with pytest.raises(rf.DataError, match="does not reach 2015-07-01"):
        rf.backtest(model, "equal_weight", cash_returns=rates["RF"][:"2015-06"])
    with pytest.raises(rf.DataError, match="not a yearly rate"):
        rf.backtest(model, "equal_weight", cash_returns=rates["MKT"])


def test_volumes_that_are_zero_stop_a_trade_and_missing_ones_are_an_error():
    model = complete_model()
    volumes = model["returns"].to_pandas() * 0 + 1e7
    result = rf.backtest(model, "equal_weight", volumes=volumes.assign(A003=0), capital=1e6)
    assert not result["weights"].sel(asset="A003").any()
    assert result["unfilled"].max() == pytest.approx(1 / 30)
    with pytest.raises(rf.DataError, match="no recent value for A003 on 2015"):
        rf.backtest(model, "equal_weight", volumes=volumes.drop(columns="A003"), capital=1e6)
    with pytest.raises(rf.SolverError, match="as much as the portfolio"):
        rf.backtest(model, "equal_weight", volumes=volumes, capital=1e15)


@pytest.mark.parametrize(
    ("rebalance", "expected"),
    [
        ("monthly", ["2015-06-10", "2015-07-01", "2015-08-03", "2015-09-01", "2015-10-01"]),
        (50, ["2015-06-10", "2015-08-19", "2015-10-28"]),
        ("quarterly", ["2015-06-10", "2015-07-01", "2015-10-01"]),
        (["2015-07-04", "2015-07-05", "2015-09-09", "2030-01-01"], ["2015-07-06", "2015-09-09"]),
    ],
)
def test_calendars(rebalance, expected):
    period = {"start": "2015-06-10", "end": "2015-10"}
    result = rf.backtest(complete_model(), "equal_weight", rebalance=rebalance, lag=0, **period)
    assert traded(result).index.strftime("%Y-%m-%d").tolist() == expected
    assert result["date"][-1] == np.datetime64("2015-10-30")


def test_weekly_decisions_are_traded_after_the_lag():
    result = rf.backtest(complete_model(), "equal_weight", rebalance="weekly", lag=2)
    assert set(traded(result).index[1:].day_name()) == {"Wednesday"}


def test_a_table_trades_on_its_own_dates_even_before_the_first_forecast():
    weights = pd.DataFrame({"A000": [1, np.nan], "A001": [0, 1]}, ["2015-01-03", "2015-02-01"])
    result = rf.backtest(complete_model(), weights.set_axis(pd.to_datetime(weights.index)), lag=0)
    assert traded(result).index.strftime("%m-%d").tolist() == ["01-05", "02-02"]
    early = result.sel(date=slice(None, "2015-02-10"))
    assert_allclose(early["attribution"].sel(part="uncovered"), early["returns"])
    assert early["predicted_volatility"].isnull().all()


def test_the_cost_of_a_trade_on_the_very_first_date_is_counted():
    result = rf.backtest(complete_model(), {"A000": 1}, lag=0, cost_bps=100)
    row = summary(result).iloc[0]
    years = (result.sizes["date"] - 1) / 252
    assert (1 + row["net_return"]) ** years == pytest.approx(float(result["nav"][-1]))
    assert row["turnover"] * years == pytest.approx(1)
