"""Returns from Yahoo Finance's adjusted closes, through yfinance."""

from __future__ import annotations

import json
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import riskframe as rf

MAX_TICKERS = 10_000
#: Prices are fetched from this long before the start, so that its first day has a return. An
#: exchange rate is carried forward for at most as long.
LEAD = timedelta(7)


@dataclass(frozen=True)
class Yahoo:
    """Daily returns from Yahoo Finance, cached on disk."""

    name = "yahoo"
    #: A list, or one text with spaces or commas between the tickers.
    tickers: list[str] | str
    start: date = date(2000, 1, 1)
    #: The last date, inclusive. It defaults to the last day on which every market has closed.
    end: date | None = None
    #: The currency to convert into. It is needed if the tickers are quoted in several.
    currency: str | None = None
    #: The folder for downloads. It defaults to the user's cache folder.
    cache: Path | None = None
    #: Download again, whatever the cache holds.
    refresh: bool = False
    #: Go on without tickers that have no prices, and list them in the data-quality table.
    skip_failed: bool = False
    periods_per_year: int | None = None
    #: Seconds to wait for each reply.
    timeout: float = 4.0
    #: A ``requests`` or ``curl_cffi`` session for yfinance to use.
    session: Any = None

    def __post_init__(self) -> None:
        tickers = self._tickers()
        if not tickers:
            raise rf.OptionError("The source 'yahoo' needs at least one ticker.")
        if len(tickers) > MAX_TICKERS:
            raise rf.LimitError(f"{len(tickers):,} tickers is past the limit of {MAX_TICKERS:,}.")
        if odd := [t for t in tickers if not re.fullmatch(r"[\w^][\w.^=&-]*", t)]:
            raise rf.OptionError(
                f"{odd[0]!r} is not a Yahoo ticker. They look like BRK-B or 0700.HK."
            )
        if self.end and self.end < self.start:
            raise rf.OptionError(f"end ({self.end}) is before start ({self.start}).")
        if self.currency is not None and not re.fullmatch("[A-Z]{3}", self.currency):
            raise rf.OptionError(f"currency must be a code like 'USD', not {self.currency!r}.")

    def load(self) -> Any:
        """Simple returns by date and ticker."""
        import pandas as pd

        client = self._client()
        histories, failed = _fetch(client, self._tickers())
        if failed and not (self.skip_failed and histories):
            raise rf.DataError(
                f"{_reasons(failed)} Correct or remove them, or set skip_failed=True."
            )
        rates = self._rates(client, histories)
        prices = {}
        for ticker, history in histories.items():
            prices[ticker] = history.prices
            if rate := rates.get(history.currency):
                days = history.prices.index
                prices[ticker] = history.prices * rate.prices.reindex(
                    days, method="ffill", tolerance=LEAD
                )
        through = min(history.through for history in (*histories.values(), *rates.values()))
        returns = rf.load(
            pd.DataFrame(prices),
            values="prices",
            layout="wide",
            start=self.start,
            end=min(through, self.end or through),
            periods_per_year=self.periods_per_year,
        )
        notes = [(ticker, "download failed", "left out") for ticker in failed]
        if failed:
            warnings.warn(f"Left out. {_reasons(failed)}", stacklevel=2)
        if client.down:
            warnings.warn(f"{client.down}. Using the cache, which ends on {through}.", stacklevel=2)
            notes.append(("", "Yahoo unavailable", "used the cache"))
        first, last = (str(day)[:10] for day in returns["date"].to_numpy()[[0, -1]])
        findings = json.loads(returns.attrs["findings"]) + [
            {
                "asset": asset,
                "finding": what,
                "count": 1,
                "first": first,
                "last": last,
                "action": action,
            }
            for asset, what, action in notes
        ]
        currency = self.currency or next(iter(histories.values())).currency
        return returns.assign_attrs(findings=json.dumps(findings), currency=currency)

    def _tickers(self) -> list[str]:
        given = self.tickers
        names = given.replace(",", " ").split() if isinstance(given, str) else given
        return list(dict.fromkeys(name.strip() for name in names))

    def _client(self) -> Any:
        from platformdirs import user_cache_path

        from riskframe_plugins.sources.yahoo_client import Client

        folder = Path(self.cache or user_cache_path("riskframe") / "yahoo").expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise rf.OptionError(f"{folder} cannot be the cache: {error.strerror}.") from None
        return Client(self.start - LEAD, self.end, folder, self.refresh, self.timeout, self.session)

    def _rates(self, client: Any, histories: dict[str, Any]) -> dict[str, Any]:
        """The history of each other currency's price in the chosen one."""
        quoted = defaultdict(list)
        for ticker, history in histories.items():
            quoted[history.currency].append(ticker)
        if self.currency is None and len(quoted) > 1:
            groups = "; ".join(f"{name}: {', '.join(some[:5])}" for name, some in quoted.items())
            raise rf.DataError(
                f"The tickers are quoted in several currencies ({groups}). "
                'Set currency, for example to "USD", to convert them.'
            )
        pairs = {f"{n}{self.currency}=X": n for n in quoted if self.currency not in (None, n)}
        rates, failed = _fetch(client, list(pairs))
        if failed:
            raise rf.DataError(f"An exchange rate is missing. {_reasons(failed)}")
        return {pairs[pair]: rate for pair, rate in rates.items()}


def _fetch(client: Any, tickers: list[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """The histories that Yahoo has, and the reason for each ticker that it has not."""
    from riskframe_plugins.sources.yahoo_client import NoHistory, Unavailable

    histories, failed = {}, {}
    for ticker in tickers:
        try:
            histories[ticker] = client.history(ticker)
        except NoHistory as error:
            failed[ticker] = str(error)
        except Unavailable as error:
            raise rf.DataError(
                f"{error}. {ticker} is not in the cache for these dates; what was downloaded is "
                "kept there. A file of prices can be loaded in its place."
            ) from None
    return histories, failed


def _reasons(failed: dict[str, str]) -> str:
    return " ".join(f"{ticker}: {reason}." for ticker, reason in failed.items())
