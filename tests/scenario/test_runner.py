import json
import shutil
import tomllib

import pandas as pd
import pytest
import xarray as xr

import riskframe as rf
from tests.scenario.support import (
    SMALL,
    TRADED,
    assert_same_results,
    assert_unchanged,
    contents,
    prices,
    returns,
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    prices(returns()).to_csv(folder / "prices.csv")
    scenario = TRADED | {"seed": 3, "data": {"path": folder / "prices.csv"}}
    return rf.run(scenario, folder / "run", report=False)


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "run")


def test_a_run_holds_what_the_functions_give(original):
    model = rf.fit(rf.load(original.scenario["data"]["path"]), seed=3, **SMALL["models"]["m"])
    xr.testing.assert_identical(original.models["m"], model)
    xr.testing.assert_allclose(original.metrics["m"], rf.evaluate(model, SMALL["evaluators"]))
    backtest = rf.backtest(model, "inverse_volatility", cost_bps=5)
    xr.testing.assert_allclose(original.backtests["b"], backtest)
    board = rf.leaderboard({"m": model})
    pd.testing.assert_frame_equal(original.tables["leaderboard"], board, check_index_type=False)
    xr.testing.assert_equal(xr.open_zarr(original.path / "models/m.zarr", chunks=None), model)


def test_the_stored_scenario_repeats_the_run(original, tmp_path):
    info = original.info
    assert (info["format"], info["seed"], info["dates"], info["assets"]) == (2, 3, 210, 10)
    assert {"riskframe", "python", "numpy"} <= info["versions"].keys()
    assert tomllib.loads((original.path / "scenario.toml").read_text()) == original.scenario
    again = rf.run(original.path / "scenario.toml", tmp_path / "again", report=False)
    assert again.info["data_hash"] == info["data_hash"]
    assert_same_results(again, original)


def test_nothing_is_overwritten_unasked(copy, tmp_path):
    before = contents(copy)
    with pytest.raises(rf.StoreError, match="already holds a run"):
        rf.run(SMALL, copy, data=returns())
    for other in copy / "tables", copy / "run.json":
        with pytest.raises(rf.StoreError, match="in the way"):
            rf.run(SMALL, other, data=returns(), overwrite=True)
    assert_unchanged(copy, before)


def test_replacing_a_run_keeps_the_users_files_and_stops_old_readers(copy):
    mine = ["notes.txt", "tables/mine.csv", "charts/one.png"]
    for name in mine:
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text(name)
    old = rf.open_run(copy)
    loadings = old.models["m"]["loadings"]
    new = rf.run(SMALL, copy, data=returns(150), overwrite=True, report=False)
    assert [(copy / name).read_text() for name in mine] == mine
    assert not new.backtests and not list(copy.rglob("backtests*"))
    for read in loadings.load, lambda: old.tables, lambda: old.metrics:
        with pytest.raises(rf.StoreError, match="Open it again"):
            read()


def test_names_never_become_paths(tmp_path):
    names = ["../../up", "M", "m", "=1+1"]
    scenario = SMALL | {"models": dict.fromkeys(names, SMALL["models"]["m"])}
    run = rf.run(scenario, tmp_path / "run", data=returns(100), report=False)
    assert list(run.models) == names
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert len({path.name.lower() for path in run.path.glob("models/*.zarr")}) == 4
    assert "\n'=1+1," in (run.path / "tables/leaderboard.csv").read_text()


def test_mending_a_failed_backtest_does_not_fit_the_model_again(tmp_path, fitted):
    impossible = {"strategy": "min_variance", "max_weight": 0.01}
    with pytest.raises(rf.SolverError, match="The backtest 'cap' failed"):
        rf.run(SMALL | {"backtests": {"cap": impossible}}, tmp_path / "run", data=returns())
    with pytest.raises(rf.StoreError, match="started but not finished"):
        rf.open_run(tmp_path / "run")
    run = rf.run(TRADED, tmp_path / "run", data=returns(), report=False)
    assert fitted == [0, 64, 128, 192]
    assert list(run.backtests) == ["b"]


def test_a_grid_fits_each_model_once_and_counts_its_trials(tmp_path, fitted):
    scenario = SMALL | {
        "models": {"m": {"window": 80, "grid": {"factors": [1, 2]}}},
        "backtests": {"b": {"strategy": "equal_weight", "grid": {"cost_bps": [0, 50]}}},
    }
    run = rf.run(scenario, tmp_path / "run", data=returns(128), report=False)
    assert fitted == [0, 64, 0, 64]
    table = run.tables["backtests"]
    assert list(table["trials"]) == [4] * 4
    for name, backtest in run.backtests.items():
        costly = json.loads(backtest.attrs["grid"])["cost_bps"] > 0
        assert (table.loc[name, "costs"] > 0) == costly
        assert backtest.sizes["factor"] == run.models[backtest.attrs["model"]].sizes["factor"]


def test_periods_that_do_not_overlap_are_each_reported(tmp_path):
    periods = {"early": {"end": "2015-06-01"}, "late": {"start": "2015-07-01"}}
    backtests = {name: {"strategy": "equal_weight"} | period for name, period in periods.items()}
    run = rf.run(SMALL | {"backtests": backtests}, tmp_path / "r", data=returns(), report=False)
    table = run.tables["backtests"]
    assert table.loc["early", "end"] < table.loc["late", "start"]
    assert table["volatility"].gt(0).all()


def test_a_market_fitted_to_a_file_stands_in_for_it(original, tmp_path):
    data = {"market": "bootstrap", "fitted_to": original.scenario["data"]["path"], "days": 100}
    run = rf.run(SMALL | {"data": data}, tmp_path / "run", report=False)
    assert set(run.returns["asset"].values) == set(returns().columns) - {"A001"}
    assert run.info["first_date"] > original.info["last_date"]


def test_factors_are_named_after_the_series_that_they_resemble(tmp_path):
    table = returns()
    pd.DataFrame({"MKT": table.mean(axis=1), "ONE": table["A005"]}).to_csv(tmp_path / "f.csv")
    (tmp_path / "s.csv").write_text("asset,sector\nX,Energy\nY,Finance\n")
    scenario = SMALL | {"factor_returns": tmp_path / "f.csv"}
    with pytest.raises(rf.DataError, match="sectors: The assets must fall in two groups"):
        rf.run(scenario | {"sectors": tmp_path / "s.csv"}, tmp_path / "run", data=table)
    run = rf.run(scenario, tmp_path / "run", data=table, report=False)
    assert run.tables["factors"].loc[("m", "F1"), "resembles"] == "MKT"


def test_a_newer_format_is_refused(copy):
    (copy / "run.json").write_text(json.dumps({"format": 99}))
    for use in rf.open_run, rf.update:
        with pytest.raises(rf.StoreError, match=r"format 99.*upgrade"):
            use(copy)


@pytest.mark.parametrize("file", ["run.json", "tables/leaderboard.parquet"])
def test_a_damaged_manifest_or_table_is_an_error(copy, file):
    (copy / file).write_bytes((copy / file).read_bytes()[:-20])
    with pytest.raises(rf.StoreError, match=f"{file} is damaged"):
        rf.open_run(copy).tables.keys()


def test_a_writer_that_died_between_two_renames_loses_nothing(copy, original):
    (copy.parent / ".run.work").mkdir()
    copy.rename(copy.parent / ".run.work/previous")
    assert_same_results(rf.open_run(copy), original)
    assert rf.update(copy).path == copy
    assert [path.name for path in copy.parent.iterdir()] == ["run"]
