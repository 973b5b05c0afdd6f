"""One made-up file for each kind of layout. In all of them, the close goes 1000, 1100, 990."""

import json

import numpy as np
import pytest

import riskframe as rf

DATES = np.array(["2021-03-16", "2021-03-17"], "datetime64[ns]")
RETURNS = [0.1, -0.1]


def lines(header, row, days=(15, 16, 17), footer=""):
    """The text of a file. In ``row``, {d} is the day, {p} the price and {q} its reciprocal."""
    price = {15: 1000, 16: 1100, 17: 990}
    return (
        header
        + "\n"
        + "".join(row.format(d=d, p=price[d], q=1e6 / price[d]) + "\n" for d in days)
        + footer
    )


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "ACME.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return rf.load(tmp_path / "ACME.csv", **options)

    return load


ONE_ASSET = {
    "adjusted close": lines(
        "Date,Open,High,Low,Close,Adj Close,Volume", "2021-03-{d},1,2,1,2,{p},9"
    ),
    "zone offset": lines("Date,Close,Dividends", "2021-03-{d} 00:00:00+09:00,{p},0.0"),
    "late in the day": lines("Date,Close", "2021-03-{d}T23:30:00-05:00,{p}"),
    "currency, newest first": lines(
        "Date, Close/Last, Volume", "03/{d}/2021, ${p}, 7", (17, 16, 15)
    ),
    "quoted thousands": lines(
        '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"',
        '"Mar {d}, 2021","{p:,.2f}","1.00","2.00","1.00","1.2M","0.28%"',
    ),
    "german": "Datum;Erster;Hoch;Tief;Schlusskurs;Stuecke\n"
    "17.03.2021;1,5;2,5;1,5;990,00;1.458.905\n"
    "16.03.2021;1,5;2,5;1,5;1.100,00;8.300\n15.03.2021;1,5;2,5;1,5;1.000,00;42\n",
    "french": lines("Date;Ouverture;Plus haut;Plus bas;Clôture", "{d} mars 2021;1;2;1;{p},0 €"),
    "japanese": lines("日付,始値,高値,安値,終値,出来高", "2021年3月{d}日,1,2,1,{p},5"),
    "swiss": lines("Datum;Kurs", "{d}.3.21;CHF {p:_}.00").replace("_", "'"),
    "stooq": lines("<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>", "ACME,D,202103{d},000000,1,{p}"),
    "one ticker stacked": lines(
        "Price,Close,Volume\nTicker,ACME,ACME\nDate,,", "2021-03-{d},{p},5"
    ),
    "title and footer": lines(
        "ACME prices\nStart date,2021-03-15\nEnd date,2021-03-17\n\nDate,PX_LAST",
        "{d}-Mar-21,{p}",
        footer="\nSource: the exchange\nCopyright 2021\n",
    ),
    "dated title": lines("2021-03-18\nDate,Close", "2021-03-{d},{p}"),
    "numbered names": lines("timestamp,4. close,5. adjusted close", "2021-03-{d},2,{p}"),
    "no header": lines("", "2021-03-{d},{p}"),
    "row numbers": lines(",date,ACME", "{d},2021-03-{d},{p}"),
    "year column": lines("date,Year,ACME", "2021-03-{d},2021,{p}"),
    "serial dates": "Date,Close\n44270,1000\n44271,1100\n44272,990\n",
    "seconds": "timestamp,close\n1615818600,1000\n1615905000,1100\n1615991400,990\n",
    "weekday": lines("Date,Close", '"Monday, March {d}th, 2021",{p}'),
    "repeated header": "Date,Close\n2021-03-15,1000\n2021-03-16,1100\nDate,Close\n2021-03-16,1100\n"
    "2021-03-17,990\n",
    "old mac": lines("Date\tClose", "2021/03/{d}\t{p}").replace("\n", "\r"),
    "crsp prices": lines("date,TICKER,PRC", "202103{d},ACME,{p}").replace("1100", "-1100"),
    "percent signs": "date,ACME\n2021-03-16,10%\n2021-03-17,(10%)\n",
    "log returns": f"date,log_return\n2021-03-16,{np.log(1.1)}\n2021-03-17,{np.log(0.9)}\n",
}
TWO_ASSETS = {
    "wide": lines("date,0700,NA", "2021-03-{d},{p},{q}"),
    "long": lines("ticker,date,close", "NA,2021-03-{d},{q}\n0700,2021-03-{d},{p}"),
    "long, unknown names": lines("when,what,much", "2021-03-{d},NA,{q}\n2021-03-{d},0700,{p}"),
    "fields on top": lines(
        "Price,Close,Close,Low,Low\nTicker,0700,NA,0700,NA\nDate,,,,", "2021-03-{d},{p},{q},1,1"
    ),
    "merged tickers on top": lines(
        ",0700,,NA,\nDate,Open,Close,Open,Close", "2021-03-{d},1,{p},1,{q}"
    ),
    "joined names": lines(
        "Date,0700.Close,0700.Adjusted,NA.Close,NA.Adjusted", "2021-03-{d},1,{p},1,{q}"
    ),
    "field first": lines(
        "Date,Adj Close_0700,Adj Close_NA,Low_0700,Low_NA", "2021-03-{d},{p},{q},1,1"
    ),
    "closes only": lines("Date,0700 Close,NA Close", "2021-03-{d},{p},{q}"),
    "saved again by pandas": lines(
        "Price,Close,Close.1,Low,Low.1\nTicker,0700,NA,0700,NA", "2021-03-{d},{p},{q},1,1"
    ),
    "one field": lines(",0700,NA\nDates,PX_LAST,PX_LAST", "2021-03-{d},{p},{q}"),
    "names and codes": lines(
        "Name,Tencent,National\nCode,0700,NA\nCURRENCY,HKD,CAD", "2021-03-{d},{p},{q}"
    ),
    "dates across": "ticker,2021-03-15,2021-03-16,2021-03-17\n0700,1000,1100,990\n"
    f"NA,1000,{1e6 / 1100},{1e6 / 990}",
    "total and remarks": lines(
        "date,0700,NA,Remarks", "2021-03-{d},{p},{q},fine", footer="Total,3,4,\n"
    ),
}


@pytest.mark.parametrize("kind", ONE_ASSET)
def test_one_asset(load, kind):
    returns = load(ONE_ASSET[kind])
    assert list(returns["asset"]) == ["ACME"]
    np.testing.assert_array_equal(returns["date"], DATES)
    np.testing.assert_allclose(returns[:, 0], RETURNS)


@pytest.mark.parametrize("kind", TWO_ASSETS)
def test_two_assets(load, kind):
    returns = load(TWO_ASSETS[kind])
    assert list(returns["asset"]) == ["0700", "NA"]
    np.testing.assert_array_equal(returns["date"], DATES)
    np.testing.assert_allclose(returns, np.c_[RETURNS, 1 / np.add(1, RETURNS) - 1])


@pytest.mark.parametrize(
    "names", ["LOW,OPEN,HD", "ID,DAY,NAV", "Value,Size,Low Vol", "600519,200012,000001"]
)
def test_assets_named_like_fields_or_dates(load, names):
    returns = load(lines(f"date,{names}", "2021-03-{d},{p}.5,7{q},3{p}.25"))
    assert list(returns["asset"]) == names.split(",")


def test_ken_french_monthly(load):
    returns = load(
        "Made up for a test, in the usual form.\n\n,Mkt-RF,SMB\n"
        "199001,  -7.50,  -99.99\n199002,   1.25,  -2.00\n199003,  -1.75,   1.50\n\n"
        " Annual Factors: January-December \n,Mkt-RF,SMB\n  1990, -13.00, -9.00\n\nCopyright 2021\n"
    )
    np.testing.assert_allclose(returns, [[-0.075, np.nan], [0.0125, -0.02], [-0.0175, 0.015]])
    assert returns["date"][1] == np.datetime64("1990-02-28")
    assert returns.attrs["periods_per_year"] == 12


def test_a_second_table_of_the_same_dates_is_noted_and_not_read(load):
    table = ",A\n20210316,0.01\n20210317,-0.02\n"
    returns = load(table + "\nEqual weighted\n" + table.replace("0.0", "0.1"))
    np.testing.assert_allclose(returns[:, 0], [0.01, -0.02])
    assert "further tables" in returns.attrs["findings"]


def test_crsp_returns_win_over_its_unadjusted_prices(load):
    returns = load(
        "PERMNO,date,TICKER,PRC,RET\n10001,20210315,AB,20,C\n10001,20210316,AB,10,0.01\n"
        "10001,20210317,CD,10,-66\n10002,20210316,,5,B\n10002,20210317,,5,-0.02\n"
    )
    assert list(returns["asset"]) == ["10001", "10002"]
    np.testing.assert_allclose(returns, [[0.01, np.nan], [np.nan, -0.02]])


@pytest.mark.parametrize(
    "marker", ["", "NA", "null", "#N/A N/A", "-", ".", "n/a", "NaN", "B", "-99.99", "0", "inf"]
)
def test_a_move_across_a_gap_stands_on_the_next_price(load, marker):
    returns = load(f"date,A,B\n2021-03-15,100,5\n2021-03-16,{marker},5\n2021-03-17,120,5\n")
    np.testing.assert_allclose(returns[:, 0], [np.nan, 0.2])
    assert bool(json.loads(returns.attrs["findings"])) == (marker in ("-99.99", "0", "inf"))


def test_day_and_month_are_never_guessed(load):
    text = "date,A\n01/02/2021,10\n02/02/2021,11\n03/02/2021,12\n"
    with pytest.raises(rf.DataError, match=r"01/02/2021.*dayfirst"):
        load(text)
    assert load(text, dayfirst=True)["date"][-1] == np.datetime64("2021-02-03")
    assert load(text, dayfirst=False)["date"][-1] == np.datetime64("2021-03-02")
    assert load(text + "15/02/2021,13\n")["date"][0] == np.datetime64("2021-02-02")


def test_a_short_year_may_come_first(load):
    text = lines("date,A", "21/03/{d},{p}")
    with pytest.raises(rf.DataError, match="date_format"):
        load(text)
    np.testing.assert_array_equal(load(text, date_format="%y/%m/%d")["date"], DATES)


def test_tokyo_midnights_in_utc_need_their_zone(load):
    text = "date,A\n" + "".join(f"2021-03-{d} 15:00:00+00:00,{d}\n" for d in (14, 15, 16, 18, 21))
    with pytest.raises(rf.DataError, match="timezone"):
        load(text)
    np.testing.assert_array_equal(load(text, timezone="Asia/Tokyo")["date"][:2], DATES)


def test_a_doubtful_separator_is_asked_about(load):
    text = "date;A\n2021-03-15;1.000\n2021-03-16;1.100\n2021-03-17;990\n"
    with pytest.raises(rf.DataError, match=r"Row 2.*'1.000'.*decimal"):
        load(text)
    np.testing.assert_allclose(load(text, decimal=",")[:, 0], RETURNS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(load, encoding):
    data = ONE_ASSET["french"].encode(encoding)
    with pytest.raises(rf.DataError, match="encoding"):
        load(data)
    np.testing.assert_allclose(load(data, encoding=encoding)[:, 0], RETURNS)


GOOD = "date,A,B\n2021-03-15,10,20\n2021-03-16,11,21\n"
REFUSED = {
    "": "empty",
    "\n \n": "empty",
    "date,A,B\n": "no rows",
    "date,A\n2021-03-15,10\n": "two dates",
    "asset,sector\nA,Energy\nB,Energy\n": "No column holds dates",
    "2021-03-15,10,20\n2021-03-16,11,21\n": "no header",
    "date,A,B\n2021-03-15,,\n2021-03-16,,\n": "Every number is missing",
    GOOD + "2021-03-17,1": "Row 4 has 2 fields.*cut off",
    "date,A" + "".join(f"\n2021-03-{d},123.45" for d in range(10, 25))[:-4]: "last number, 12",
    GOOD + "2021-0": "Row 4 holds '2021-0'",
    GOOD + "2021-03-17,1,012.5,22\n2021-03-18,1,2\n": "Row 4 has 4 fields",
    GOOD + "2021-02-30,12,22\n": "Row 4 holds '2021-02-30'",
    GOOD.replace("03-15", "13-15") + "2021-03-17,1,2\n": "Row 2 holds '2021-13-15'",
    GOOD + ",12,22\n": "Row 4",
    GOOD + "date,B,A\n2021-03-17,22,12\n": "Row 4 holds 'date'",
    GOOD + "2021-03-17,about 12,22\n": "Row 4, column 'A', holds 'about 12'",
    GOOD + "2021-03-16,12,21\n": "A on 2021-03-16 is 11 in row 3, 12 in row 4",
    GOOD.replace("B", "A"): "Duplicates conflict",
    GOOD + '2021-03-17,"12,22\n2021-03-18,1,2\n': "quote|Row 4",
    "date,ticker,close\n2021-03-15,A,1\n2021-03-15,A,2\n": "1 in row 2, 2 in row 3",
    "date,ticker,close\n2021-03-15,A,1\n2021-03-16,a,2\n": "'A' and 'a' look like one asset",
    "date,ticker,close\n2021-03-15,AB,1\n2021-03-16,,2\n": "Row 3 names no asset",
    "date,ticker,x,y\n2021-03-15,AB,1,2\n2021-03-16,AB,2,3\n": "Set column",
    "date,open,high,low\n2021-03-15,1,2,1\n2021-03-16,1,2,1\n": "Set column",
    "date,ACME,Volume\n2021-03-15,1,200\n2021-03-16,1,300\n": "Set column",
    "Date,A,Paid,B\n2021-03-15,1,2021-03-15,2\n2021-03-16,1,2021-03-17,2\n": "different dates",
    "date,A,B\n"
    + "".join(f"2021-03-{d},5,{d if d > 20 else 'unlisted'}\n" for d in range(10, 25)): "unlisted",
}


@pytest.mark.parametrize("text", REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_read_is_named(load, text):
    with pytest.raises(rf.DataError, match=rf"ACME.csv: .*(?:{REFUSED[text]})"):
        load(text)


def test_real_dialects(real_data):
    folder = real_data / "dialects"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        returns = rf.load(folder / name)
        assert returns.sizes["asset"] == expected["assets"], name
        assert returns["date"][-1] == np.datetime64(expected["last_date"]), name
        last = np.sort(returns[-1].dropna("asset"))
        np.testing.assert_allclose(last, expected["last_returns_sorted"], atol=1e-8, err_msg=name)
