"""Files that people really have, which load or name their true cause."""

import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import riskframe as rf
from riskframe.data.tables import Vendor, words

DATES = pd.bdate_range("2023-03-13", periods=12, name="date")
MOVES = np.random.default_rng(0).normal(0, 0.01, (12, 3))
PRICES = pd.DataFrame([50, 80, 20] * np.exp(MOVES.cumsum(axis=0)), DATES, ["QRA", "VEX", "ZUB"])
LONG = PRICES.rename_axis(columns="symbol").stack().rename("close").reset_index()
MILLISECONDS = DATES.as_unit("ms").astype("int64")


def check(returns, prices=PRICES):
    assert list(returns["asset"].values) == list(prices)
    np.testing.assert_array_equal(returns["date"], prices.index[1:])
    assert_allclose(returns, (prices / prices.ffill().shift() - 1)[1:], atol=1e-12)


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="p.csv", **options):
        frame.to_csv(tmp_path / name, **options)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    ("asset", "field"),
    [
        ("{} US Equity", "{} Dividend Yield"),
        ("{}", "{} Volume"),
        ("{}", "{}_high"),
        ("{}.L", "{}.L (Market Cap)"),
        ("{}", "Volume {}"),
        ("{} Corp", "{} - P/E"),
    ],
)
def test_another_field_of_an_asset_is_no_asset(asset, field):
    prices = PRICES.rename(columns=asset.format)
    frame = prices.join((120 / PRICES[["QRA", "ZUB"]]).rename(columns=field.format))
    check(returns := rf.load(frame), prices)
    assert len(json.loads(returns.attrs["findings"])) == 2
    assert rf.load(frame, layout="wide").sizes["asset"] == 5
    check(rf.load(pd.concat({"Prices": frame}, axis=1)), prices)


def test_a_yield_among_prices_is_asked_about_but_among_returns_is_a_factor():
    names = ["Value", "Volatility", "Dividend Yield"]
    with pytest.raises(rf.DataError, match="'Dividend Yield' may not be an asset's price"):
        rf.load(PRICES.rename(columns={"ZUB": names[-1]}))
    assert rf.load(pd.DataFrame(MOVES, DATES, names)).sizes["asset"] == 3


def test_any_currencys_code_may_stand_beside_a_price(saved):
    check(rf.load(saved(PRICES.map("SGD {}".format))))


def test_a_ticker_may_be_a_currencys_code(saved):
    prices = PRICES.set_axis(["COP", "SAR", "ZUB"], axis=1)
    check(rf.load(saved(prices.add_prefix("Close_"))), prices)


def test_unix_times_need_no_name(saved):
    check(rf.load(saved(PRICES.set_axis(MILLISECONDS.rename("window_start")))))


def test_a_field_of_unknown_name_is_asked_about():
    with pytest.raises(rf.DataError, match=r"'QRA Score' may be an asset, or another field of QRA"):
        rf.load(PRICES.join((120 / PRICES).add_suffix(" Score")))


@pytest.mark.parametrize(
    "names",
    [
        "High Yield,High Grade,Low Vol",
        "Low Vol,Low Beta,Value",
        "BAC,BAC-PE,BAC-PB",
        "US Dividend,US Growth,EU Growth",
        "BRK,BRK B,AAPL",
        "ME1 Low,ME1 Mid,ME1 High",
    ],
)
def test_assets_that_sound_like_fields(names):
    check(rf.load(prices := PRICES.set_axis(names.split(","), axis=1)), prices)


@pytest.mark.parametrize(
    "prices", [PRICES.tz_localize("+05:30"), PRICES.to_period("D")], ids=["zone", "periods"]
)
def test_parquet_from_pandas(prices, tmp_path):
    prices.to_parquet(tmp_path / "p.parquet")
    check(rf.load(tmp_path / "p.parquet"))


def workbook(path, change):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(
            [["Date", *PRICES], *([f"{d:%F}", *p] for d, *p in PRICES.itertuples())]
        ):
            sheet.write_row(at, 0, row)
        change(book, sheet)
    return path


def test_a_true_cell_is_not_the_price_one(tmp_path):
    with pytest.raises(rf.DataError, match="Row 6, column 'QRA', holds 'true'"):
        rf.load(workbook(tmp_path / "p.xlsx", lambda _, sheet: sheet.write(5, 1, True)))


def test_a_spilled_cell_is_missing(tmp_path):
    old = workbook(tmp_path / "old.xlsx", lambda _, s: s.write_formula(5, 1, "=Z:Z", None, "#N/A"))
    with zipfile.ZipFile(old) as book, zipfile.ZipFile(tmp_path / "p.xlsx", "w") as new:
        for name in book.namelist():
            new.writestr(name, book.read(name).replace(b"#N/A", b"#SPILL!"))
    prices = PRICES.copy()
    prices.iloc[4, 0] = np.nan
    check(rf.load(tmp_path / "p.xlsx"), prices)


@pytest.mark.parametrize("hide", ["hide", "very_hidden"])
def test_a_hidden_sheet_is_passed_over(tmp_path, hide):
    def add(book, _):
        sheet = book.add_worksheet("add-in")
        sheet.write_column(0, 0, ["a", 1])
        sheet.write_column(0, 1, ["b", 2])
        getattr(sheet, hide)()

    check(rf.load(workbook(tmp_path / "p.xlsx", add)))


@pytest.mark.parametrize(
    "name",
    [
        "%Y-%m-%d",
        "%Y%m%d",
        "cm%d%b%Ybhav",
        "EQ%d%m%y",
        "sec_bhavdata_full_%d%m%Y",
        "prices_%m_%d_%Y",
        "%d_%m_%Y_10_11_12",
        "feed_120345_%Y%m%d",
    ],
)
def test_files_dated_only_by_their_names(saved, name):
    for day, rows in LONG.groupby("date"):
        path = saved(rows.drop(columns="date").assign(volume=7), f"{day:{name}}.csv", index=False)
    check(rf.load(path.parent))


def test_names_that_fit_both_orders_are_asked_about(saved):
    for day, name in zip(DATES, ["01-02-2023", "02-02-2023", "03-02-2023"], strict=False):
        path = saved(LONG[LONG["date"] == day].drop(columns="date"), f"{name}.csv", index=False)
    with pytest.raises(rf.DataError, match="dayfirst"):
        rf.load(path.parent)
    assert rf.load(path.parent, dayfirst=True)["date"][-1] == np.datetime64("2023-02-03")


def test_a_symbols_other_series_are_left_out(saved):
    rows = LONG.assign(series="EQ")
    rows.loc[(rows["symbol"] == "VEX") & (rows["date"] > DATES[6]), "series"] = "BE"
    bond = rows[rows["symbol"] == "QRA"].assign(series="N2", close=1000.0)
    halt = (rows["symbol"] == "QRA") & (rows["date"] == DATES[4])
    for day, some in pd.concat([bond, rows[~halt]]).groupby("date"):
        path = saved(some, f"{day:%d%b%Y}.csv", index=False)
    prices = PRICES.copy()
    prices.iloc[4, 0] = np.nan
    check(returns := rf.load(path.parent), prices)
    assert json.loads(returns.attrs["findings"])[0]["finding"] == "other series (N2)"


@pytest.mark.parametrize(
    ("column", "cause"),
    [("series", "none of A, B is the main"), ("venue", "'venue' tells them apart")],
)
def test_rows_of_two_kinds_with_no_main_one_are_named(column, cause):
    rows = pd.concat([LONG.assign(**{column: "A"}), LONG.assign(**{column: "B"}, close=5.0)])
    with pytest.raises(rf.DataError, match=cause):
        rf.load(rows.replace({"A": "Aa", "B": "Bb"}) if column == "venue" else rows)


TIMES = {
    "ts": MILLISECONDS,
    "timestamp": MILLISECONDS - 9 * 3_600_000,
    "t": MILLISECONDS.astype(float),
    "Time (ms)": 57_600_000,
    "time": "16:00:00.000",
    "close_time": MILLISECONDS + 86_399_999,
}


@pytest.mark.parametrize("name", TIMES)
@pytest.mark.parametrize("place", [0, 1, 4])
def test_times_beside_a_date_column(saved, name, place):
    frame = PRICES.reset_index()
    frame.insert(place, name, TIMES[name])
    check(rf.load(saved(frame, index=False)))


def hourly(hours=(10, 12, 13, 16)):
    parts = {h: PRICES * (1 + (hours[-1] - h) / 100) for h in hours}
    bars = pd.concat([p.set_axis(DATES + pd.Timedelta(hours=h)) for h, p in parts.items()])
    return bars.sample(frac=1, random_state=0)


BARS = hourly()
INTRADAY = {
    "wide": BARS,
    "long": BARS.rename_axis(columns="symbol").stack().rename("close"),
    "twelve hours": BARS.set_axis(BARS.index.strftime("%m/%d/%Y %I:%M %p")),
    "milliseconds": BARS.set_axis(BARS.index.as_unit("ms").astype("int64")),
    "time apart": BARS.set_axis(BARS.index.date).assign(time=BARS.index.strftime("%H:%M")),
    "time as digits": BARS.set_axis(BARS.index.date).assign(time=BARS.index.strftime("%H%M%S")),
}


@pytest.mark.parametrize("name", INTRADAY)
def test_the_last_bar_of_a_day_is_its_close(saved, name):
    check(returns := rf.load(saved(INTRADAY[name])))
    assert "several bars a day" in returns.attrs["findings"]


def test_bars_that_cannot_become_daily_closes_say_why():
    check(rf.load(BARS))
    sydney = BARS.tz_localize("Australia/Sydney").tz_convert("UTC")
    with pytest.raises(rf.DataError, match=r"midnight may cut.*timezone"):
        rf.load(sydney)
    check(rf.load(sydney, timezone="Australia/Sydney"))
    with pytest.raises(rf.DataError, match="several returns a day"):
        rf.load(BARS.sort_index().pct_change())
    with pytest.raises(rf.DataError, match="several bars a day"):
        rf.load_table(BARS)


def test_bars_with_no_header(saved):
    close = PRICES["QRA"]
    bars = pd.concat([close * k for k in (1.001, 1.01, 0.99, 1, 500)], axis=1)
    bars.insert(0, "time", "00:00")
    check(rf.load(saved(bars, "QRA.csv", header=False, date_format="%Y.%m.%d")), PRICES[["QRA"]])


def test_a_saved_web_page_is_named(saved):
    folder = saved(PRICES["QRA"].rename("Close"), "QRA.csv").parent
    (folder / "ZUB.csv").write_text("\n<!DOCTYPE html>\n<html><body>Gone, sorry</body></html>")
    with pytest.raises(rf.DataError, match=r"ZUB.csv: It is a saved web page"):
        rf.load(folder)


def test_one_date_on_which_one_stock_triples():
    returns = np.r_[2.61, np.random.default_rng(0).normal(0, 0.04, 39)]
    frame = pd.DataFrame({"PERMNO": range(10_001, 10_041), "date": 20190628, "RET": returns})
    assert_allclose(rf.load(frame)[0], returns)


def test_fields_in_capitals_are_not_tickers():
    close = PRICES["QRA"]
    frame = pd.DataFrame({"PX_LAST": close, "PX_MID": close - 1, "EQY_SH_OUT": 7.0})
    assert_allclose(rf.load(frame)[:, 0], close.pct_change()[1:])


def test_no_assets_is_an_option_error():
    with pytest.raises(rf.OptionError, match="assets is empty"):
        rf.load(PRICES, assets=[])


def test_a_source_teaches_the_reader_a_vendors_names(monkeypatch):
    @dataclass(frozen=True)
    class House:
        vendors = (Vendor({"kennung": "ticker", "wert_s": "close"}, {"wert_s": (-1,)}),)

    def forget():
        for cached in words.vendors, words.vocabulary, words.meaning:
            cached.cache_clear()

    registry = rf.Registry()
    registry.components.append(rf.registry.Component("source", "house", House, "a test"))
    frame = LONG.set_axis(["date", "kennung", "wert_s"], axis=1).assign(wert_h=1.5)
    frame.loc[0, "wert_s"] = -1
    try:
        monkeypatch.setattr(words, "installed", lambda: registry)
        forget()
        returns = rf.load(frame)
    finally:
        forget()
    assert_allclose(returns[1:], PRICES.pct_change()[2:])
    assert "code for a missing value" in returns.attrs["findings"]


def test_exports(real_data):
    folder = real_data / "exports"
    for name, case in json.loads((folder / "expected.json").read_text()).items():
        if case["kind"] == "prices" and "returns" in case:
            last = rf.load(folder / name).to_pandas().iloc[-1].dropna()
            assert last.to_dict() == pytest.approx(case["returns"], abs=2e-4), name


def test_every_market_loads_with_no_options(real_data):
    for path in (real_data / "markets").glob("*.parquet"):
        prices = pd.read_parquet(path).set_index("date").astype(float).dropna(how="all")
        prices = prices.drop(columns="001210", errors="ignore")
        check(rf.load(path).sel(asset=list(prices)), prices)
