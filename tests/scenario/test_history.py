"""No update loses history, or takes in dates that do not carry on from it."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import riskframe as rf
from riskframe.cli import main
from riskframe.scenario.history import extended
from tests.markets import planted
from tests.scenario.support import (
    SMALL,
    assert_same_results,
    assert_unchanged,
    contents,
    prices,
    returns,
)

PRICES = prices(returns())
DAILY = prices(planted(400, 8))
WEEKLY, MONTHLY = (DAILY.resample(rule).last().iloc[:-1] for rule in ("W-FRI", "BME"))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    PRICES.iloc[:200].to_csv(folder / "prices.csv")
    rf.run(SMALL, folder / "run", data=folder / "prices.csv", report=False)
    return folder


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    """The folder of a run on the first 200 prices, with its source beside it."""
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "project"))
    return tmp_path / "project/run"


def joined(old, new, **options):
    return extended(rf.load(old), rf.load(new, values="prices"), **options)


def assert_loaded(result, table):
    xr.testing.assert_allclose(result, rf.load(table), atol=1e-12)


SHORTER = {
    "ends earlier": PRICES.iloc[:190],
    "starts later": PRICES.iloc[20:205],
    "lacks an asset": PRICES.iloc[:205].drop(columns="A005"),
    "has an empty column": PRICES.iloc[:205].assign(A005=np.nan),
    "lacks a date": PRICES.iloc[:205].drop(PRICES.index[50]),
    "renames an asset that has left": PRICES.iloc[:205].rename(columns={"A001": "OLD"}),
}


@pytest.mark.parametrize("case", SHORTER)
def test_a_refit_gives_up_nothing_unasked(run, case, capsys):
    before = contents(run)
    SHORTER[case].to_csv("other.csv")
    assert main(["update", "run", "--data", "other.csv", "--refit"]) == 1
    assert "--refit and --missing drop" in capsys.readouterr().err
    SHORTER[case].to_csv("prices.csv")
    with pytest.raises(rf.DataError, match="refit=True and missing='drop'"):
        rf.update(run, refit=True)
    assert_unchanged(run, before)


def test_history_is_given_up_when_that_is_asked_for(run):
    shorter = PRICES.iloc[:150, 3:]
    with pytest.raises(rf.OptionError, match="needs refit=True"):
        rf.update(run, shorter, missing="drop")
    assert_loaded(rf.update(run, shorter, refit=True, missing="drop").returns, shorter)


def test_a_refit_keeps_the_dates_that_came_from_other_data(run):
    rf.update(run, PRICES.iloc[199:205])
    before = contents(run)
    rf.update(run)
    assert_unchanged(run, before)
    corrected = PRICES.iloc[:205].copy()
    corrected.iloc[30, 4] *= 1.01
    corrected.iloc[:200].to_csv("prices.csv")
    assert_loaded(rf.update(run, refit=True).returns, corrected)
    assert rf.update(run).info["dates"] == 204


def test_a_refit_can_correct_the_end_alone():
    corrected = PRICES.copy()
    corrected.iloc[198, 4] *= 1.01
    tail = corrected.iloc[195:].dropna(axis=1, how="all")
    assert_loaded(joined(PRICES.iloc[:200], tail, refit=True, keep=True), corrected)


@pytest.mark.parametrize("refit", [False, True])
def test_an_asset_that_has_left_stays_when_the_vendor_drops_it(refit):
    result = joined(PRICES.iloc[:200], PRICES.drop(columns="A001"), refit=refit)
    assert_loaded(result.sel(asset=list(PRICES)), PRICES)
    assert "A001" in result.attrs["last_prices"]


def test_an_asset_that_is_kept_without_data_gets_no_returns():
    result = joined(PRICES.iloc[:200], PRICES.drop(columns="A005"), keep=True)
    expected = PRICES.assign(A005=PRICES["A005"].iloc[:200])
    assert_loaded(result.sel(asset=list(PRICES)), expected)


TAILS = {
    "renamed": lambda table: table.add_suffix(" US Equity"),
    "half absent": lambda table: table.iloc[:, :5],
}


@pytest.mark.parametrize("table", [PRICES.iloc[199:203], returns().iloc[199:202]], ids=["p", "r"])
@pytest.mark.parametrize("change", TAILS)
def test_a_tail_of_other_assets_is_refused(run, table, change):
    with pytest.raises(rf.DataError, match=r"lacks \d+ of the \d+ assets"):
        rf.update(run, TAILS[change](table))


def test_a_tail_in_which_half_have_no_price_at_all_is_refused():
    tail = DAILY.iloc[299:303].copy()
    tail.iloc[:, 4:] = np.nan
    with pytest.raises(rf.DataError, match="lacks 4 of the 8"):
        joined(DAILY.iloc[:300], tail)


def test_a_tail_may_lack_one_asset_and_spell_the_rest_differently():
    tail = DAILY.iloc[299:, 1:].rename(columns=str.lower)
    expected = DAILY.assign(A000=DAILY["A000"].iloc[:300])
    result = joined(DAILY.iloc[:300], tail)
    assert_loaded(result, expected)
    assert "a001" not in result.attrs["last_prices"]


@pytest.mark.parametrize("table", [WEEKLY, MONTHLY], ids=["weekly", "monthly"])
def test_the_next_period_of_a_slower_run_is_accepted(table):
    assert_loaded(joined(table.iloc[:-1], table.iloc[-2:]), table)
    whole = rf.load(table)
    assert_loaded(extended(whole[:-1], whole[-1:].drop_attrs()), table)
    with pytest.raises(rf.DataError, match="overlap"):
        extended(whole[:-2], whole[-1:].drop_attrs())


def test_a_weekly_run_takes_its_next_week_and_no_daily_prices(tmp_path):
    scenario = SMALL | {"models": {"m": {"factors": 2}}}
    run = rf.run(scenario, tmp_path / "run", data=WEEKLY.iloc[:-1], report=False)
    for rows in 2, 3, 6:
        with pytest.raises(rf.DataError, match="7 days apart, but the data's are"):
            rf.update(run, DAILY.loc[WEEKLY.index[-2] :].iloc[:rows])
    assert rf.update(run, WEEKLY.iloc[-2:]).info["periods_per_year"] == 52


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (DAILY.loc[: WEEKLY.index[-4]], WEEKLY.iloc[-4:]),
        (DAILY.loc[: WEEKLY.index[-4]], WEEKLY.iloc[-4:-2]),
        (WEEKLY.iloc[:-3], DAILY),
        (WEEKLY.iloc[:-3], pd.concat([WEEKLY.iloc[:-4], DAILY.loc[WEEKLY.index[-4] :]])),
        (MONTHLY.iloc[:-2], WEEKLY.loc[MONTHLY.index[-3] :]),
    ],
    ids=range(5),
)
def test_any_other_frequency_is_refused(old, new):
    with pytest.raises(rf.DataError, match="own frequency"):
        joined(old, new)


@pytest.mark.parametrize(("closed", "overlap"), [(1, 1), (2, 1), (6, 4)])
def test_prices_carry_on_across_a_holiday(closed, overlap):
    table = DAILY.drop(DAILY.index[300 : 300 + closed]).iloc[:301]
    assert_loaded(joined(table.iloc[:300], table.iloc[300 - overlap :]), table)


def test_prices_that_skip_the_last_stored_date_would_count_its_move_twice():
    with pytest.raises(rf.DataError, match="counted twice"):
        joined(DAILY.iloc[:300], DAILY.iloc[[298, 300, 301]])


@pytest.mark.parametrize(("rows", "more", "kept"), [(193, 0, 128), (200, 1, 192)])
def test_a_partly_filled_last_row_is_completed_without_a_refit(tmp_path, rows, more, kept):
    partial = PRICES.iloc[:rows].copy()
    partial.iloc[-1, 5:] = np.nan
    run = rf.run(SMALL, tmp_path / "run", data=partial, report=False)
    updated = rf.update(run, PRICES.iloc[rows - 4 : rows + more])
    assert updated.info["dates_kept"] == {"m": kept}
    assert updated.info["revised_from"] == f"{partial.index[-1]:%Y-%m-%d}"
    refit = rf.run(SMALL, tmp_path / "refit", data=PRICES.iloc[: rows + more], report=False)
    assert_same_results(updated, refit)


def test_late_prices_from_before_the_checkpoint_still_give_the_numbers_of_a_refit(tmp_path):
    partial = PRICES.iloc[:195].copy()
    partial.iloc[-4:, 5] = np.nan
    run = rf.run(SMALL, tmp_path / "run", data=partial, report=False)
    refit = rf.run(SMALL, tmp_path / "refit", data=PRICES, report=False)
    assert_same_results(rf.update(run, PRICES), refit)


@pytest.mark.parametrize("start", [0, 290, 299, 302])
def test_a_change_of_unit_is_repaired_when_it_reverses_in_a_later_update(start):
    quoted = DAILY.copy()
    quoted.iloc[295:305, 2] /= 100
    result = joined(quoted.iloc[:303], quoted.iloc[start:306])
    assert_loaded(result, DAILY.iloc[:306])
    # The next day's data repeats the reversal, without the jump that it reverses.
    assert_loaded(extended(result, rf.load(quoted.iloc[300:])), DAILY)


def test_a_first_price_after_a_holiday_is_not_taken_without_its_move():
    table = DAILY.iloc[:301].copy()
    table.iloc[299, 2] = np.nan
    with pytest.raises(rf.DataError, match="A002 trades again"):
        joined(table.iloc[:300], table.iloc[299:])
    assert_loaded(joined(table.iloc[:300], table.iloc[298:]), table)


def test_a_mistyped_year_is_not_a_new_date():
    table = DAILY.iloc[:301].rename({DAILY.index[300]: pd.Timestamp("2061-02-25")})
    with pytest.raises(rf.DataError, match="days before 2061-02-25"):
        joined(DAILY.iloc[:300], table)


def test_percents_are_not_added_to_returns():
    whole = rf.load(DAILY)
    with pytest.raises(rf.DataError, match="values='percent'"):
        extended(whole[:-1], (100 * whole[-1:]).clip(-1, 1).drop_attrs())
