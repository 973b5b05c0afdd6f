"""One ticker's adjusted closes from Yahoo, with failures made visible and a local cache."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from time import sleep
from typing import Any

import pandas as pd

#: Seconds to wait before each new try, after a rate limit or a fault at Yahoo.
PAUSES = (2, 8, 30)
#: How long a history that is still growing is served from the cache.
FRESH_FOR = pd.Timedelta(hours=1)
#: How long after the close a day's bar is taken as final.
SETTLES_IN = pd.Timedelta(minutes=30)
_NO_PRICES = "Yahoo has no prices for it on these dates"
_HUNDREDTHS = {"GBp": "GBP", "GBX": "GBP", "ZAc": "ZAR", "ILA": "ILS"}


class Unavailable(Exception):
    """Yahoo cannot be asked for anything at present."""


class NoHistory(Exception):
    """Yahoo has no prices for one ticker."""


@dataclass(frozen=True)
class History:
    """Adjusted closes by local trading date, in a currency or in hundredths of it."""

    prices: pd.Series
    currency: str
    #: The last date whose trading had finished when this was fetched.
    through: date
    fetched: pd.Timestamp


@dataclass
class Client:
    """Fetches histories over one range of dates. ``end`` is inclusive."""

    start: date
    end: date | None
    folder: Path
    refresh: bool
    timeout: float
    session: Any
    #: Why Yahoo is no longer being asked, if so.
    down: str = ""
    _answered: bool = False

    def history(self, ticker: str) -> History:
        """From the cache if that is complete or fresh, else from Yahoo, else from a stale cache.

        A history is stored whole and never extended: each dividend rescales all earlier prices.
        """
        key = hashlib.sha256(f"{ticker.upper()} {self.start} {self.end}".encode()).hexdigest()
        file = self.folder / f"{key[:24]}.parquet"
        failed = file.with_suffix(".failed")
        cached = None if self.refresh else _read(file)
        if cached:
            complete = self.end is not None and cached.through >= self.end
            if complete or now() - cached.fetched < FRESH_FOR:
                return cached
        if not self.down:
            try:
                fetched = self._with_retries(ticker)
            except Unavailable as error:
                self.down = str(error)
            except NoHistory:
                failed.touch()  # so that an offline rerun names the same tickers
                raise
            else:
                _write(file, fetched)
                return fetched
        if cached is None:
            raise NoHistory(_NO_PRICES) if failed.exists() else Unavailable(self.down)
        return cached

    def _with_retries(self, ticker: str) -> History:
        from yfinance.data import YfData
        from yfinance.exceptions import YFRateLimitError, YFTickerMissingError

        for pause in (*PAUSES, 0):
            YfData.cache_get.cache_clear()  # it also remembers failures
            try:
                history = self._fetch(ticker)
            except NoHistory:
                raise
            except YFRateLimitError:
                reason = "Yahoo is limiting requests. Try again in a few minutes"
            except Exception as error:
                said = f"{type(error).__name__}: {error!s:.200}"
                status = getattr(getattr(error, "response", None), "status_code", None)
                missing = isinstance(error, YFTickerMissingError) and not _is_fault(said)
                if missing or status == 404 or isinstance(error, KeyError):
                    self._answered = True
                    raise NoHistory(_NO_PRICES) from error
                if isinstance(error, OSError) and not isinstance(error, ValueError) and not status:
                    reason = f"Yahoo cannot be reached. Check the network ({said})"
                    if not self._answered:
                        break
                else:
                    reason = f"Yahoo gave no usable reply ({said})"
            else:
                self._answered = True
                return history
            sleep(pause)
        raise Unavailable(reason)

    def _fetch(self, ticker: str) -> History:
        import yfinance as yf

        hidden, yf.config.debug.hide_exceptions = yf.config.debug.hide_exceptions, False
        try:
            quote = yf.Ticker(ticker, session=self.session)
            end = self.end and str(self.end + timedelta(1))
            bars = quote.history(
                start=str(self.start), end=end, auto_adjust=False, timeout=self.timeout
            )
            if bars.empty:
                raise NoHistory(_NO_PRICES)
            about = quote.history_metadata
            currency, period = about["currency"], about.get("currentTradingPeriod") or {}
        finally:
            yf.config.debug.hide_exceptions = hidden
        if not currency:
            raise NoHistory("Yahoo does not give its currency")
        through = _last_finished_day(bars.index.tz, period.get("regular", {}).get("end"))
        prices = _adjusted(bars).tz_localize(None).loc[: str(through)].dropna()
        if prices.empty:
            raise NoHistory("Yahoo has no finished day for it")
        prices = prices.groupby(prices.index.normalize()).last()
        return History(prices, _HUNDREDTHS.get(currency, currency), through, now())


def now() -> pd.Timestamp:
    """The present moment."""
    return pd.Timestamp.now("UTC")


def _is_fault(message: str) -> bool:
    return any(word in message.lower() for word in ("status_code", "internal", "unavailable"))


def _last_finished_day(zone: Any, close: pd.Timestamp | None) -> date:
    local = now().tz_convert(zone)
    closed = close is not None and close.date() == local.date() and close + SETTLES_IN <= local
    return local.date() - timedelta(not closed)


def _adjusted(bars: pd.DataFrame) -> pd.Series:
    """The adjusted close. Where Yahoo sent none, yfinance has put the raw close in its place.

    Each dividend D then scales the prices before it by 1 - D / (the close before), as Yahoo does.
    """
    close = bars["Close"]
    if not bars["Adj Close"].equals(close):
        return bars["Adj Close"]
    kept = (1 - bars["Dividends"] / close.ffill().shift()).fillna(1.0)
    return close / kept.cumprod() * kept.prod()


def _read(file: Path) -> History | None:
    try:
        frame = pd.read_parquet(file)
        about = frame.attrs
        through, fetched = date.fromisoformat(about["through"]), pd.Timestamp(about["fetched"])
        return History(frame["price"], about["currency"], through, fetched)
    except (OSError, ValueError, KeyError):  # absent or damaged, so it is fetched again
        return None


def _write(file: Path, history: History) -> None:
    frame = history.prices.to_frame("price")
    frame.attrs = {key: str(getattr(history, key)) for key in ("currency", "through", "fetched")}
    handle, name = tempfile.mkstemp(".partial", dir=file.parent)
    with os.fdopen(handle, "wb") as stream:
        frame.to_parquet(stream)
    Path(name).replace(file)
