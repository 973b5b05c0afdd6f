import shutil

import numpy as np
import pytest

import riskframe as rf
from riskframe.scenario.history import extended
from tests.markets import planted
from tests.scenario.support import (
    SMALL,
    TRADED,
    assert_same_results,
    assert_unchanged,
    contents,
    prices,
    returns,
)

COMPARED = TRADED | {
    "evaluators": None,
    "models": {"default": {}, "classic": {"preset": "classic", "window": 70, "refit_every": 3}},
    "baselines": {
        "shrunk": {"estimator": "sklearn.covariance.OAS", "window": 60, "refit_every": 30}
    },
    "stresses": {"s": {"holdings": "equal_weight", "cases": {"fall": {"average": -0.1}}}},
    "studies": {
        "r": {
            "kind": "recovery",
            "discoveries": ["pca"],
            "markets": ["dense"],
            "days": 100,
            "paths": 1,
        }
    },
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return rf.run(SMALL, tmp_path_factory.mktemp("run"), data=returns(140), report=False)


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "run")


def test_updates_give_the_numbers_of_a_refit(tmp_path, fitted):
    file, scenario = tmp_path / "prices.csv", COMPARED | {"data": {"path": tmp_path / "prices.csv"}}
    prices(returns(128)).to_csv(file)
    rf.run(scenario, tmp_path / "run", report=False)
    for days in 160, 210:  # into a halt, with a listing before the old assets; then past an exit
        prices(returns(days)).to_csv(file)
        fitted.clear()
        updated = rf.update(tmp_path / "run")
    assert fitted == [128, 192] * 2  # and the study, which needs no data, is not run again
    refit = rf.run(scenario, tmp_path / "refit", report=False)
    assert_same_results(updated, refit)
    assert updated.info["data_hash"] == refit.info["data_hash"]


def test_so_many_listings_that_the_factors_grow_cause_a_refit(tmp_path):
    table = planted(150, 60)
    table.iloc[:140, 8:] = np.nan
    scenario = {"evaluators": ["forecast"]}
    before = rf.run(scenario, tmp_path / "run", data=table.iloc[:140, :8], report=False)
    factors = before.models["default"].sizes["factor"]
    updated = rf.update(before, table)
    assert updated.models["default"].sizes["factor"] > factors
    assert_same_results(updated, rf.run(scenario, tmp_path / "refit", data=table, report=False))


def test_history_is_shared_and_the_old_report_is_withdrawn(copy):
    chunk = copy / "models/m.zarr/loadings/c.1.0.0"
    inode = chunk.stat().st_ino
    (copy / "report.html").write_text("yesterday's page")
    updated = rf.update(copy, returns(141).iloc[-1:])
    assert chunk.stat().st_ino == inode
    assert updated.info["dates_kept"] == {"m": 128}
    page = (copy / "report.html").read_text()
    assert "yesterday" not in page and updated.info["last_date"] in page


def test_no_new_dates_change_nothing(copy):
    before = contents(copy)
    rf.update(copy, returns(140))
    assert_unchanged(copy, before)


def test_restated_history_is_refused_until_a_refit_accepts_it(copy, tmp_path):
    before, table = contents(copy), returns(145).copy()
    table.loc["2015-02-02", "A004"] += 0.001
    with pytest.raises(rf.DataError, match=r"restated for A004.*2015-02-02.*refit=True"):
        rf.update(copy, table)
    with pytest.raises(rf.DataError, match="needs the whole history"):
        rf.update(copy, table.iloc[10:], refit=True)
    assert_unchanged(copy, before)
    refit = rf.run(SMALL, tmp_path / "refit", data=table, report=False)
    assert_same_results(rf.update(copy, table, refit=True), refit)


@pytest.mark.parametrize("file", ["models/m.zarr/loadings/c.0.0.0", "models/m.npz"])
def test_a_missing_part_stops_an_update_and_a_refit_mends_it(copy, file):
    (copy / file).unlink()
    with pytest.raises(rf.StoreError, match=f"{file} is missing"):
        rf.update(copy, returns(141))
    assert rf.update(copy, returns(141), refit=True).models["m"].load().sizes["date"] == 141


def test_an_edited_plugin_is_not_mixed_with_its_old_results(tmp_path):
    plugin = tmp_path / "plugin.py"
    code = """
import numpy as np, riskframe as rf
class Fixed:
    name = "fixed"
    def discover(self, window, factors):
        return np.arange(1.0, len(window.assets) + 1)[:, None] ** POWER
@rf.hookimpl
def riskframe_discoveries():
    return [Fixed]
"""
    scenario = SMALL | {"plugins": [plugin], "models": {"m": {"discovery": "fixed", "factors": 1}}}
    plugin.write_text(code.replace("POWER", "1"))
    rf.run(scenario, tmp_path / "run", data=returns(140), report=False)
    plugin.write_text(code.replace("POWER", "2"))
    refit = rf.run(scenario, tmp_path / "refit", data=returns(141), report=False)
    assert_same_results(rf.update(tmp_path / "run", returns(141)), refit)


def joined(old, new):
    return extended(rf.load(old), rf.load(new)).to_pandas()


@pytest.mark.parametrize("rounded", [lambda p: p.round(4), lambda p: p.astype("float32")])
def test_prices_adjusted_for_a_dividend_are_not_a_restatement(rounded):
    whole = prices(returns()) / 20
    old, new = rounded(whole.iloc[:-1]), whole.copy()
    new.iloc[:-1, 3:6] *= 0.9871
    result = joined(old, rounded(new))
    np.testing.assert_array_equal(result.iloc[:-1], rf.load(old))
    np.testing.assert_array_equal(result.iloc[-1], rf.load(rounded(new))[-1])


RESTATEMENTS = {
    "one small change": lambda t: t.assign(A005=t["A005"] + 2e-5 * (np.arange(len(t)) == 30)),
    "a steady drift": lambda t: t.assign(A005=t["A005"] + 5e-5),
    "a return withdrawn": lambda t: t.assign(A005=t["A005"].mask(np.arange(len(t)) == 30)),
    "a gap filled": lambda t: t.assign(A002=t["A002"].fillna(0.01)),
    "a live asset dropped": lambda t: t.drop(columns="A005"),
    "a live asset emptied": lambda t: t.assign(A005=np.nan),
    "a live asset renamed": lambda t: t.rename(columns={"A005": "META"}),
    "an asset backfilled": lambda t: t.assign(NEW=t["A005"]),
    "a date dropped": lambda t: t.drop(t.index[30]),
}


@pytest.mark.parametrize("change", RESTATEMENTS)
def test_every_kind_of_restatement_is_noticed(change):
    with pytest.raises(rf.DataError, match="restated"):
        joined(returns(200), RESTATEMENTS[change](returns()))


@pytest.mark.parametrize("start", [100, 150, 159, 165, 170])
def test_the_end_of_the_prices_is_enough(start):
    whole = prices(returns())
    result = joined(whole.iloc[:171], whole.iloc[start:].dropna(axis=1, how="all"))
    np.testing.assert_array_equal(result, rf.load(whole))


@pytest.mark.parametrize(
    ("stop", "rows", "message"),
    [
        (140, slice(141, None), "overlap"),
        (160, slice(158, None), "A002 trades again"),
        (140, slice(100), "already goes to"),
    ],
)
def test_data_that_could_lose_a_move_is_refused(stop, rows, message):
    whole = prices(returns())
    with pytest.raises(rf.DataError, match=message):
        joined(whole.iloc[:stop], whole.iloc[rows])


def test_a_users_file_is_kept_whatever_it_is_called(copy):
    mine = ["tables/backtests.csv", "tables/portfolio_notes.csv", "models/mine.zarr/x", "scores"]
    for place in mine:
        (copy / place).parent.mkdir(exist_ok=True)
        (copy / place).write_text("mine")
    rf.update(copy, returns(141))
    assert [(copy / place).read_text() for place in mine] == ["mine"] * 4


def test_an_update_of_a_wide_universe_with_a_new_listing_equals_a_refit(tmp_path, monkeypatch):
    monkeypatch.setattr("riskframe.scenario.fits.EXACT_ASSETS", 100)
    table = planted(140, 230, 6)
    table.iloc[:, 1:40:2] = 0.9 * table.iloc[:, :40:2].to_numpy() + 0.1 * table.iloc[:, 1:40:2]
    table.iloc[:134, 100] = np.nan
    scenario = {"models": {"m": {"factors": 3}}, "evaluators": ["forecast"]}
    run = rf.run(scenario, tmp_path / "run", data=table[:132].drop(columns="A100"), report=False)
    model = rf.update(run, table).models["m"]
    exact = rf.fit(table, factors=3)
    rounded = model["adjustment_loadings"].values
    np.testing.assert_array_equal(rounded, rounded.astype("f4"))
    np.testing.assert_allclose(rounded, exact["adjustment_loadings"], rtol=1e-7, atol=1e-9)
    for date in table.index[[100, -1]]:
        np.testing.assert_allclose(
            rf.covariance(model, date), rf.covariance(exact, date), atol=1e-10
        )
