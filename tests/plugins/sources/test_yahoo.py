"""The Yahoo source, through yfinance's own parser, on made-up replies."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
import requests
import yfinance as yf
from yfinance.data import YfData

import riskframe as rf
from riskframe_plugins.sources import yahoo_client

DAYS = pd.bdate_range("2021-03-01", "2021-03-19")
PRICES = 100 * np.cumprod(1 + np.random.default_rng(0).normal(0, 0.01, len(DAYS)))
RETURNS = PRICES[1:] / PRICES[:-1] - 1


def chart(prices=PRICES, currency="USD", zone="America/New_York", adjusted=True, dividend=None):
    """A reply whose raw close differs from the adjusted one. The last day closes at 16:00."""
    opens = (DAYS + pd.Timedelta(hours=8)).tz_localize(zone)
    stamps = [int(moment.timestamp()) for moment in opens]
    close = list(prices + 7 * adjusted)
    hours = {"start": stamps[-1], "end": stamps[-1] + 8 * 3600, "gmtoffset": 0, "timezone": "X"}
    result = {
        "meta": {
            "currency": currency,
            "instrumentType": "EQUITY",
            "exchangeTimezoneName": zone,
            "validRanges": ["1d", "max"],
            "currentTradingPeriod": {"regular": hours},
        },
        "timestamp": stamps,
        "indicators": {
            "quote": [
                dict.fromkeys(("open", "high", "low", "close"), close)
                | {"volume": [9] * len(close)}
            ]
        },
    }
    if adjusted:
        result["indicators"]["adjclose"] = [{"adjclose": list(prices)}]
    if dividend:
        result["events"] = {"dividends": {str(stamps[5]): {"amount": dividend, "date": stamps[5]}}}
    return {"chart": {"result": [result], "error": None}}


class Replay(requests.adapters.BaseAdapter):
    """Answers every request itself. ``faults`` are statuses to send in place of the next charts."""

    def __init__(self):
        self.charts, self.faults, self.offline, self.asked = {"AAA": chart()}, [], False, []

    def send(self, request, **_):
        if self.offline:
            raise requests.ConnectionError("no route")
        url = urlsplit(request.url)
        status, text = 200, "crumb"
        if "/chart/" in url.path:
            ticker = unquote(url.path.rsplit("/", 1)[1])
            self.asked.append((ticker, parse_qs(url.query)))
            error = {"code": "Not Found", "description": "No data found, symbol may be delisted"}
            reply = self.charts.get(ticker, {"chart": {"result": None, "error": error}})
            status, text = 200 if ticker in self.charts else 404, json.dumps(reply)
            if self.faults:
                status, text = self.faults.pop(0), "Try later"
        elif "/quote" in url.path:
            text = json.dumps({"quoteResponse": {"result": [], "error": None}})
        response = requests.Response()
        response.status_code, response._content = status, text.encode()
        response.url, response.request = request.url, request
        return response

    def close(self):
        pass


@pytest.fixture
def yahoo(tmp_path, monkeypatch):
    replay, session = Replay(), requests.Session()
    session.mount("https://", replay)
    session.mount("http://", replay)
    yf.set_tz_cache_location(str(tmp_path / "zones"))
    replay.pauses, replay.now = [], pd.Timestamp("2021-03-22 12:00", tz="UTC")
    monkeypatch.setattr(yahoo_client, "sleep", replay.pauses.append)
    monkeypatch.setattr(yahoo_client, "now", lambda: replay.now)
    monkeypatch.setattr(YfData(), "_session", session)
    usual = {"tickers": ["AAA"], "start": "2021-03-02", "cache": tmp_path, "session": session}
    replay.load = lambda **options: rf.load("yahoo", **usual | options)
    return replay


def test_returns_come_from_the_adjusted_close_on_local_dates(yahoo):
    yahoo.charts["7203.T"] = chart(zone="Asia/Tokyo")
    returns = yahoo.load(tickers="7203.T, AAA")
    assert list(returns["asset"]) == ["7203.T", "AAA"]
    assert (returns["date"] == DAYS[1:].to_numpy()).all()
    np.testing.assert_allclose(returns, np.c_[RETURNS, RETURNS])
    assert yf.config.debug.hide_exceptions


def test_the_end_is_inclusive_and_the_start_has_a_return(yahoo):
    yahoo.charts["AAA"] = chart()
    returns = yahoo.load(start="2021-03-08", end="2021-03-19")
    np.testing.assert_allclose(returns[:, 0], RETURNS[4:])


def test_a_reply_without_an_adjusted_close_is_adjusted_from_its_dividends(yahoo):
    yahoo.charts["AAA"] = chart(adjusted=False, dividend=2.0)
    expected = RETURNS.copy()
    expected[4] = PRICES[5] / (PRICES[4] - 2) - 1
    np.testing.assert_allclose(yahoo.load()[:, 0], expected)


@pytest.mark.parametrize(("time", "last"), [("12:00", "2021-03-18"), ("18:00", "2021-03-19")])
def test_an_unfinished_bar_is_dropped(yahoo, time, last):
    yahoo.now = pd.Timestamp(f"2021-03-19 {time}", tz="America/New_York")
    yahoo.charts["7203.T"] = chart(zone="Asia/Tokyo")
    assert yahoo.load(tickers=["AAA", "7203.T"])["date"][-1] == np.datetime64(last)


def test_every_failed_ticker_is_named(yahoo):
    with pytest.raises(rf.DataError, match=r"NOPE: .* GONE: .*skip_failed"):
        yahoo.load(tickers=["NOPE", "AAA", "GONE"])
    assert not yahoo.pauses
    for yahoo.offline in (False, True):
        with pytest.warns(match="NOPE|cache"):
            returns = yahoo.load(tickers=["NOPE", "AAA"], skip_failed=True)
        assert list(returns["asset"]) == ["AAA"]
        assert json.loads(returns.attrs["findings"])[0]["asset"] == "NOPE"


@pytest.mark.parametrize("status", [429, 503])
def test_it_backs_off_and_asks_again(yahoo, status):
    yahoo.faults = [status] * 4
    np.testing.assert_allclose(yahoo.load(end="2021-03-19")[:, 0], RETURNS)
    assert yahoo.pauses == [2, 8]


def test_a_lasting_rate_limit_is_not_called_a_delisting(yahoo):
    yahoo.faults = [429] * 100
    with pytest.raises(rf.DataError, match="limiting requests"):
        yahoo.load(skip_failed=True)


def test_no_network_is_said_at_once(yahoo):
    yahoo.offline = True
    with pytest.raises(rf.DataError, match=r"cannot be reached.*AAA"):
        yahoo.load(tickers=["AAA", "BBB"])
    assert not yahoo.pauses
    assert yf.config.debug.hide_exceptions


def test_a_finished_range_reruns_from_the_cache_until_refreshed(yahoo):
    first = yahoo.load(end="2021-03-19")
    yahoo.now += pd.Timedelta(days=400)
    yahoo.charts["AAA"], yahoo.asked = chart(PRICES[::-1]), []
    assert yahoo.load(end="2021-03-19").identical(first)
    assert not yahoo.asked
    assert not yahoo.load(end="2021-03-19", refresh=True).equals(first)


def test_an_open_range_is_fetched_whole_again_or_served_stale_when_offline(yahoo):
    yahoo.now = pd.Timestamp("2021-03-17 12:00", tz="UTC")
    first = yahoo.load()
    yahoo.now, yahoo.offline = pd.Timestamp("2021-03-22", tz="UTC"), True
    with pytest.warns(match="Using the cache, which ends on 2021-03-16"):
        assert yahoo.load().equals(first)
    yahoo.charts["AAA"], yahoo.offline = chart(0.9 * PRICES), False
    np.testing.assert_allclose(yahoo.load()[:, 0], RETURNS)


def test_a_damaged_cache_is_fetched_again(yahoo, tmp_path):
    first = yahoo.load()
    next(tmp_path.glob("*.parquet")).write_bytes(b"PAR1")
    assert yahoo.load().equals(first)


def test_mixed_currencies_are_refused_or_converted(yahoo):
    rate = np.linspace(1.3, 1.4, len(DAYS))
    yahoo.charts["VOD.L"] = chart(currency="GBp", zone="Europe/London")
    with pytest.raises(rf.DataError, match=r"USD: AAA; GBP: VOD.L.*Set currency"):
        yahoo.load(tickers=["AAA", "VOD.L"])
    with pytest.raises(rf.DataError, match="GBPUSD=X"):
        yahoo.load(tickers=["AAA", "VOD.L"], currency="USD")
    yahoo.charts["GBPUSD=X"] = chart(rate, zone="Europe/London")
    returns = yahoo.load(tickers=["AAA", "VOD.L"], currency="USD")
    np.testing.assert_allclose(returns, np.c_[RETURNS, (1 + RETURNS) * rate[1:] / rate[:-1] - 1])


@pytest.mark.parametrize(
    "options", [{"tickers": []}, {"tickers": ["BRK/B"]}, {"end": "2020-01-01"}, {"currency": "$"}]
)
def test_bad_options_are_refused_before_any_request(yahoo, options):
    with pytest.raises(rf.OptionError):
        yahoo.load(**options)
    assert not yahoo.asked
