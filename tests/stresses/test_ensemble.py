import json
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskframe as rf
from riskframe import stresses
from riskframe.engine.prepare import prepare
from riskframe.simulation import anchor_at, paths
from riskframe.stresses.conditions import Conditions, mean_correlation
from riskframe.stresses.histogram import Losses
from tests.markets import planted, ragged

BOOK = {"A005": 0.6, "A003": 0.5, "A010": -0.2}
GAUSSIAN = {"tails": np.inf, "reaction": 0}


@dataclass(frozen=True)
class Falling:
    """Every asset loses its own number, in tenths of a percent, each day."""

    name = "falling"
    labels: tuple = ()

    def fit(self, anchor):
        return Falling(tuple(anchor.assets[::-1]))

    def simulate(self, days, generators):
        falls = [-int(label[1:]) / 1000 for label in self.labels]
        return np.broadcast_to(falls, (len(generators), days, len(falls)))


def test_one_gaussian_day_matches_the_closed_forms(model):
    weights = pd.Series(BOOK)
    covariance = rf.covariance(model, assets=weights.index).values
    spread, z = np.sqrt(weights @ covariance @ weights), stats.norm.ppf(0.975)
    limits = {"loss": spread}
    result = rf.stress(model, BOOK, GAUSSIAN, days=1, paths=20_000, limits=limits).squeeze()
    shortfall = spread * stats.norm.pdf(z) / 0.025
    for name, exact in [("value_at_risk", z * spread), ("expected_shortfall", shortfall)]:
        assert abs(result[name] - exact) < 3 * result[f"{name}_error"] < 0.04 * exact
    assert abs(result["breach_probability"] - stats.norm.cdf(-1)) < 3 * result["breach_error"]
    euler = weights * (covariance @ weights) / spread**2 * shortfall
    found = result["position_loss"].sel(asset=list(BOOK)).values
    assert found == pytest.approx(euler.values, abs=0.04 * shortfall)
    shares = rf.portfolio_risk(model, BOOK).factors["share"]
    by_factor = (result["factor_loss"] / result["loss"]).to_series()
    assert by_factor[shares.index].values == pytest.approx(shares.values, abs=0.02)


def test_the_summaries_are_those_of_the_paths_themselves(model):
    limits = {"loss": 0.05, "drawdown": [0.05, 0.1], "daily_loss": 0.02}
    result = rf.stress(model, BOOK, {}, paths=4000, limits=limits, keep_paths=True).isel(stress=0)
    gains = result["path_return"].values
    losses, value = np.sort(-gains[-1]), 1 + gains
    drawdowns = (1 - value / np.maximum.accumulate(value)).max(axis=0)
    assert float(result["loss"]) == pytest.approx(losses[-100:].mean(), rel=1e-4)
    assert float(result["expected_shortfall"]) == pytest.approx(float(result["loss"]))
    assert float(result["value_at_risk"]) == pytest.approx(losses[-101], rel=0.006)
    assert float(result["drawdown"]) == pytest.approx(np.quantile(drawdowns, 0.975), rel=0.006)
    assert float(result["tail_drawdown"]) == pytest.approx(
        np.sort(drawdowns)[-100:].mean(), rel=1e-3
    )
    assert result["tail_drawdown"] >= result["loss"]
    assert float(result["volatility"]) == pytest.approx(losses.std())
    fan = np.quantile(gains, result["quantile"].values, axis=1, method="inverted_cdf").T
    assert result["fan"].values == pytest.approx(fan, rel=0.007, abs=1e-4)
    passed = [gains.min(axis=0) < -0.05, drawdowns > 0.05, drawdowns > 0.1]
    passed.append((value[1:] / value[:-1]).min(axis=0) < 0.98)
    assert result["breach_probability"].values == pytest.approx(np.mean(passed, axis=1))


def test_the_monte_carlo_errors_are_the_spread_over_samples():
    rng, figures = np.random.default_rng(0), []
    for _ in range(200):
        losses = Losses(0, 1.0)
        losses.add(rng.standard_t(8, 2000), np.empty((2000, 0)), np.ones(2000))
        figures.append(losses.figures(0.975))
    table = pd.DataFrame(figures)
    for name in ("value_at_risk", "expected_shortfall"):
        assert table[f"{name}_error"].mean() == pytest.approx(table[name].std(), rel=0.15)


def test_positions_compound_and_are_matched_by_label(model):
    result = rf.stress(model, BOOK, Falling(), days=10, paths=100).isel(stress=0)
    expected = {name: w * (1 - (1 - int(name[1:]) / 1000) ** 10) for name, w in BOOK.items()}
    assert result["position_loss"].to_series().to_dict() == pytest.approx(expected)
    assert float(result["value_at_risk"]) == pytest.approx(sum(expected.values()))


@pytest.mark.parametrize("target", [0.0, 0.1, 0.7, 1.0])
def test_a_correlation_shock_meets_its_target_and_scales_volatility_as_told(model, target):
    form = anchor_at(model, 399).forecast
    after = Conditions(3.0, target).applied(form, np.ones(1))
    assert mean_correlation(after) == pytest.approx(target, abs=1e-8)
    assert after.diagonal() == pytest.approx(9 * form.diagonal())


@pytest.mark.parametrize("market", ["factor", "regime", "bootstrap", "coupled_map"])
def test_shocks_reach_every_market(model, market):
    tables = [
        {"market": market, **shock} for shock in ({}, {"volatility": 2}, {"correlation": 0.9})
    ]
    spread = rf.stress(model, "equal_weight", tables, days=1, paths=3000)["volatility"].values
    form = anchor_at(model, 399).forecast
    ones = np.ones((len(form.covered), 1))
    correlated = np.sqrt(
        Conditions(1, 0.9).applied(form, ones).variance(ones) / form.variance(ones)
    )[0]
    assert spread[1:] / spread[0] == pytest.approx([2, correlated], rel=0.06)


def test_the_shortfall_of_a_long_book_rises_steadily_with_the_coupling(model):
    shocks = [{"market": "coupled_map", "coupling": n / 100} for n in range(46, 51)]
    losses = rf.stress(model, "equal_weight", [{}, *shocks], paths=2000)["loss"].values
    assert (np.diff(losses[1:]) > 0).all()
    assert losses[-1] > losses[0]


def test_numbers_do_not_depend_on_the_split_the_workers_or_the_order_of_holdings(
    model, monkeypatch
):
    tables = ["factor", "regime", "bootstrap", {"market": "coupled_map", "coupling": 0.48}]
    first = rf.stress(model, BOOK, tables, paths=300, limits={"loss": 0.05}, workers=1)
    monkeypatch.setattr(paths, "BLOCK_VALUES", 2000)
    book = dict(reversed(BOOK.items()))
    # The details hold sums over the holdings, whose last digit depends on their order.
    assert rf.stress(model, book, tables, paths=300, limits={"loss": 0.05}, workers=2).equals(first)


def test_memory_does_not_grow_with_the_paths(model):
    def peak(count):
        tracemalloc.start()
        rf.stress(model, "equal_weight", GAUSSIAN, days=60, paths=count, workers=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    small = peak(1000)
    assert peak(10_000) < small + 300_000


def test_nothing_after_the_date_is_used(model):
    date, tables = model.get_index("date")[350], ["factor", "regime", "bootstrap", {"reverse": 0.1}]
    cut = rf.stress(model.sel(date=slice(date)), BOOK, tables, paths=100)
    assert rf.stress(model, BOOK, tables, paths=100, date=date).identical(cut)


def test_the_standard_set_and_its_tables(tmp_path):
    returns = planted(300).set_axis(pd.bdate_range("2019-06-03", periods=300))
    result = rf.stress(rf.fit(returns), BOOK, paths=400, limits={"drawdown": 0.1})
    assert set(result["kind"].values) == {"simulated", "shock", "reverse", "episode"}
    for name in ("position_loss", "factor_loss"):
        assert result[name].values.sum(axis=1) == pytest.approx(result["loss"].values)
    table = stresses.ranking(result)
    assert table["loss"].is_monotonic_decreasing
    assert table.index[0] == "Volatility ×2"
    assert "drawdown > 10%" in table
    assert list(stresses.contributors(result, "Today").index)[-1] == "A010"
    assert stresses.contributors(result, "Today", "factor", None)["share"].sum() == pytest.approx(1)
    assert json.loads(json.dumps(result.attrs, allow_nan=False)) == result.attrs


def test_holdings_that_are_not_covered_are_never_dropped_silently(model):
    book, tables = (
        BOOK | {"A001": 0.3, "NEW": 0.3, "cash": 0.1},
        ["factor", "bootstrap", {"average": -0.1}],
    )
    with pytest.raises(rf.DataError, match=r"A001 \(has left\), NEW \(not in the data\)"):
        rf.stress(model, book)
    dropped, proxied = (
        rf.stress(model, book, tables, paths=400, uncovered=rule) for rule in ("drop", "proxy")
    )
    assert dropped.attrs["uncovered"] == proxied.attrs["uncovered"] == {"A001": 0.3, "NEW": 0.3}
    assert dropped["loss"].equals(rf.stress(model, BOOK, tables, paths=400)["loss"])
    assert (proxied["loss"] > 1.2 * dropped["loss"]).all()
    with pytest.raises(rf.DataError, match="nothing to stress"):
        rf.stress(model, {"cash": 1})


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        ({"assets": pd.Series({"A003": -0.1})}, ["A003 -10%"]),
        ({"a": {"volatility": 2}, "b": "regime"}, ["a", "b"]),
        ({"volatility": {"volatility": 2}}, ["volatility"]),
        ([{}, "factor", {"name": 7}], ["Today", "Today (2)", "7"]),
    ],
)
def test_each_way_of_giving_stresses(tables, names):
    assert list(stresses.prepare_stress(tables).stresses) == names


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"volatilty": 2}, {}, "Did you mean 'volatility'"),
        ({"market": "coupled_map", "couplng": 0.5}, {}, "Did you mean 'coupling'"),
        ({"market": "coupled_map", "gamma": 10}, {}, "made-up market"),
        ([{}, {"volatility": -1}], {}, "Stress 2: .*volatility"),
        ({"correlation": 70}, {}, "correlation"),
        ({"assets": {"A003": -20}}, {}, "assets"),
        ({"assets": {}}, {}, "at least one"),
        ({"reverse": 15}, {}, "reverse"),
        ({"reverse": 0.1, "unwind": 2}, {}, "different kinds"),
        ({"episode": "2008", "volatility": 2}, {}, "different kinds"),
        ({"assets": {"A003": -0.1}, "confind": True}, {}, "Did you mean 'confined'"),
        ({"factors": {"F1": -1}, "spread": True}, {}, "assets or groups can spread"),
        ({"series": {"10y": "lots"}}, {}, "Cannot read the change"),
        ({"views": {"market": -0.1}}, {}, "tables by subject"),
        ({"views": {"market": {"men": -0.1}}}, {}, "Did you mean 'mean'"),
        ({"views": {"market": {"below": -0.1}}}, {}, "together"),
        ({"episode": "march2020"}, {}, "Did you mean 'march_2020'"),
        ({"start": "2020-01-01"}, {}, "a start and an end"),
        ([{"name": "a"}, {"name": "a"}], {}, "Two stresses"),
        ([], {}, "empty"),
        ([3], {}, "table of options or a market"),
        (None, {"limits": {"loss": 10}}, "0.1 for 10%"),
        (None, {"limits": {"drawdwn": 0.1}}, "Did you mean 'drawdown'"),
        (None, {"paths": 20}, "at least 80 paths"),
        (None, {"confidence": 99}, "confidence"),
        (None, {"path": 100}, "Did you mean 'paths'"),
    ],
)
def test_mistakes_are_found_without_a_model(tables, options, message):
    with pytest.raises(rf.OptionError, match=message):
        stresses.prepare_stress(tables, **options)


def test_labels_and_dates_are_checked_before_the_fit():
    template = prepare(ragged()).template()
    stresses.prepare_stress({"crash": {"assets": {"A004": -0.2}}}).check(template, BOOK)
    with pytest.raises(rf.OptionError, match="no asset 'A04'"):
        stresses.prepare_stress({"assets": {"A04": -0.2}}).check(template, BOOK)
    with pytest.raises(rf.DataError, match="needs returns from 2008-09-15"):
        stresses.prepare_stress({"episode": "2008"}).check(template, BOOK)
    with pytest.raises(rf.DataError, match="NEW"):
        stresses.prepare_stress().check(template, BOOK | {"NEW": 0.1})


def test_too_large_a_job_is_refused():
    with pytest.raises(rf.LimitError):
        stresses.prepare_stress(days=10_000)
