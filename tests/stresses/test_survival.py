from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import riskframe as rf
from riskframe import stresses

SMALL = {"assets": 10, "days": 60, "history": 80, "paths": 3}


def test_each_path_is_an_ordinary_fit_and_backtest():
    strategies = {"safe": {"strategy": "min_variance", "cost_bps": 10}, "equal_weight": {}}
    result = rf.survival("factor", strategies, seed=2, limits={"drawdown": 0.05}, **SMALL)
    returns = rf.simulate("factor", assets=10, days=140, seed=2, first_path=1)["returns"][0]
    start = returns.get_index("date")[78]
    nav = rf.backtest(rf.fit(returns), "min_variance", cost_bps=10, start=start)["nav"]
    assert float(result["total_return"].sel(strategy="safe", path=1)) == pytest.approx(nav[-1] - 1)
    table = stresses.survival_table(result)
    assert table["median_return"].values == pytest.approx(result["fan"].sel(day=60, quantile=0.5))
    assert list(table["drawdown > 5%"]) == list((result["max_drawdown"] > 0.05).mean("path"))


def test_a_fitted_market_is_traded_from_its_first_day(model):
    result = rf.survival("regime", "equal_weight", model=model, days=20, paths=1, begin="crisis")
    market = rf.simulate("regime", model=model, days=20, begin="crisis")
    first = float(market["returns"][0, 0].mean())
    assert result["fan"].sel(day=1).values == pytest.approx(first)
    assert result.attrs["anchored"]


def test_ruin_is_counted_and_final():
    result = rf.survival("factor", {"levered": {"strategy": {"A000": 200.0}}}, **SMALL)
    assert result["total_return"].values == pytest.approx(-1)
    assert stresses.survival_table(result)["ruin_probability"].item() == 1
    assert np.isfinite(result["fan"]).all()


class Cluster(ThreadPoolExecutor):
    """Stands in for a Dask client, to which tasks travel pickled."""

    def nthreads(self):
        return {"worker": 2}

    def submit(self, function, task, pure):
        return super().submit(function, task)


def test_the_workers_change_nothing():
    with Cluster(2) as cluster:
        here, there = (
            rf.survival("factor", "min_variance", workers=w, **SMALL) for w in (1, cluster)
        )
    assert here.identical(there)


@pytest.mark.parametrize(
    ("strategies", "options", "message"),
    [
        ("min_varance", {}, "Did you mean 'min_variance'"),
        ({"min_variance": {"cost": 1}}, {}, "no option 'cost'"),
        (["equal_weight", "equal_weight"], {}, "given twice"),
        ("equal_weight", {"fit": {"factor": 2}}, "Did you mean 'factors'"),
        ("equal_weight", {"asets": 2}, "Did you mean 'assets'"),
        ("equal_weight", {"paths": 0}, "paths must be"),
    ],
)
def test_mistakes_are_found_before_any_path(strategies, options, message):
    with pytest.raises(rf.OptionError, match=message):
        stresses.prepare_survival("factor", strategies, **options)


def test_too_short_a_history_is_named():
    with pytest.raises(rf.OptionError, match="Raise history"):
        rf.survival("factor", "equal_weight", **SMALL | {"history": 20})
