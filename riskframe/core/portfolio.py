"""A portfolio, and the one rule for its cash and for the unit of its sizes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.core.currencies import CURRENCIES
from riskframe.core.dates import as_date
from riskframe.core.errors import DataError, OptionError, listed
from riskframe.core.options import check_choice, spell

Unit = Literal["weights", "percent", "money", "shares"]

#: Sizes whose absolute values sum to no more than this are weights.
MOST_LEVERAGE = 10.0
_OF_CASH = "|".join(sorted(CURRENCIES)) + "|and|balance|account|equivalents?|position|total"
_CASH = re.compile(
    rf"\$*cash(?:_tx)?|[a-z]{{3}}[ _]cash|cash ?[&(].*"
    rf"|cash[ _:-]+(?:(?:{_OF_CASH})\b.*|[a-z]{{3}}|\d+)",
    re.IGNORECASE,
)
_OPTION = re.compile(
    r"""
      \d{6}\ ?([CP])\ ?\d                     # QRA250117P00050000
    | \d[ /].*\d\ ([CP])$                     # QRA 17JAN25 50 P
    | \d\d\ ([CP])\d[\d.]*(?:\ |$)            # QRA US 01/17/25 P50 Equity
    | \d{2}[A-Z]{3}\d+([CP])E$                # QRA25JAN50PE
    | \(([cp])(?:all|ut)\)$ | \((o)ption\)$   # QRA (put)
    | (?i: ^(?=.*\d) (?!.*\b(?:covered|write|writing|spread)\b)
           .*?\b([cp])(?:all|ut)\b (?!.*\b(?:strategy|income)\b) )   # PUT QRA CORP $50
    """,
    re.VERBOSE,
)


def is_cash(label: str) -> bool:
    """Whether a label names cash, as "Cash", "$CASH", "USD Cash" and "Cash (EUR)" do."""
    return bool(_CASH.fullmatch(label.strip()))


def option_in(label: str) -> str | None:
    """Whether a symbol or a name is that of a "put", a "call" or another "option"."""
    found = _OPTION.search(label)
    letter = next(filter(None, found.groups())).lower() if found else ""
    return {"p": "put", "c": "call", "o": "option"}.get(letter)


def check_stated_capital(capital: float | None) -> None:
    """Refuse a value of the option ``capital`` that is no positive amount. None passes."""
    if capital is not None and not 0 < capital < np.inf:
        problem = f"must be more than 0, not {capital}"
        raise OptionError(f"{spell('capital')} {problem}.", option="capital")


def capital_of(money: np.ndarray, has_cash: bool) -> np.ndarray:
    """The total of (..., asset) money, or NaN where that cannot be taken for the capital.

    Shorts bring in cash, so with none stated the total says nothing of the capital.
    """
    net, gross = money.sum(axis=-1), np.abs(money).sum(axis=-1)
    is_known = (has_cash | (money >= 0).all(axis=-1)) & (net * 5 * MOST_LEVERAGE > gross)
    return np.where(is_known, net, np.nan)


def unit_of(sizes: np.ndarray) -> Unit | None:
    """What sizes are, judged by their sums alone, or None if that leaves it open.

    ``sizes`` is (date, asset), cash included. Dates that hold nothing do not count.
    """
    gross = np.abs(sizes).sum(axis=1)
    net, gross = sizes.sum(axis=1)[gross > 0], gross[gross > 0]
    if not len(gross):
        return "weights"
    usual_gross, usual_net = np.median(gross), np.median(net)
    many_small = abs(usual_net) <= 3 and np.abs(sizes).max() <= 1
    if (usual_gross <= MOST_LEVERAGE or many_small) and gross.max() <= 5 * MOST_LEVERAGE:
        return "weights"
    if abs(usual_net - 100) <= 0.5 and gross.min() > 2:
        return "percent"
    return "money" if usual_gross > 100 * MOST_LEVERAGE or usual_net > 300 else None


@dataclass(frozen=True, eq=False, repr=False)
class Portfolio:
    """What is held. Risk, stress tests and backtests all take one.

    Parameters
    ----------
    sizes
        The size of each position, by asset: a Series, a mapping or a DataArray. A short is
        negative. An asset may repeat, as it does when several books hold it.
    unit
        "weights" (fractions of the capital), "percent", "money" or "shares". By default, sizes
        are weights if their absolute values sum to 10 or less, percents if they sum to 100, and
        money if they are far larger. Otherwise the unit stays open, and `weights` is an error.
    cash
        The cash, in the unit of the sizes, or in money beside shares. A position named like cash
        counts too, unless the model has an asset of that name.
    capital
        The portfolio's value in money. For money it defaults to the positions plus the cash. With
        shorts and no cash there is no default, since the net of the two sides is not the capital.
    books
        The account or sub-book of each position.
    labels
        Columns of text with one row for each position, in order, such as its sector or its name.
        Risk can be grouped by any of them.
    identifiers
        Which of the labels name the assets too, such as an ISIN. A model is matched by whichever
        column fits its assets best.
    prices
        For shares, the price of each position. Where there is none, the model's is used.
    proxies
        The model's asset to treat a holding as, by holding: ``{"Bond fund": "AGG"}``.
    look_through
        The holdings of each fund that is to be replaced by them, in any form that holdings take.
    date
        When the positions were held, if that is known.
    cash_funds
        The parts of the cash that have a ticker, such as a fund of bills. Each stops being cash if
        the model has it as an asset.
    name, notes
        What to call the portfolio, and sentences that say how it was read.

    Examples
    --------
    >>> Portfolio({"A": 600_000, "B": -200_000}, "money", cash=600_000).weights.to_dict()
    {'A': 0.6, 'B': -0.2}
    """

    sizes: Any
    unit: Unit | None = None
    cash: float | None = None
    capital: float | None = None
    books: Any = None
    labels: Any = None
    identifiers: tuple[str, ...] = ()
    prices: Any = None
    proxies: Mapping[str, str] | None = None
    look_through: Mapping[str, Any] | None = None
    date: Any = None
    cash_funds: Mapping[str, float] | None = None
    name: str = ""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        sizes = _as_sizes(self.sizes)
        if self.unit is not None:
            check_choice("unit", self.unit, get_args(Unit))
        check_stated_capital(self.capital)
        if self.cash is not None and not np.isfinite(self.cash):
            raise OptionError(f"cash must be a finite number, not {self.cash}.", option="cash")
        if sizes.empty and self.cash is None:
            raise DataError("The holdings are empty.")
        unit = self.unit or unit_of(np.append(sizes, self.cash or 0)[None])
        given = {} if self.labels is None else self.labels
        labels = {str(name): _beside(sizes, column, "labels") for name, column in given.items()}
        checked = {
            "sizes": sizes,
            "unit": unit or ("money" if self.capital else None),
            "books": None if self.books is None else _beside(sizes, self.books, "books"),
            "labels": pd.DataFrame(labels, sizes.index, dtype=object),
            "prices": None if self.prices is None else _beside(sizes, self.prices, "prices"),
            "date": None if self.date is None else as_date(self.date),
        }
        vars(self).update(checked)

    @property
    def amounts(self) -> pd.Series:
        """The size in each asset, over all books, in the portfolio's own unit."""
        sizes = self.sizes
        return sizes if sizes.index.is_unique else sizes.groupby(level=0, sort=False).sum()

    @cached_property
    def value(self) -> float | None:
        """The capital in money, as stated or as it follows from the sizes. None if neither."""
        if self.capital is not None or self.unit != "money":
            return self.capital
        has_cash = self.cash is not None or any(map(is_cash, self.sizes.index))
        capital = float(capital_of(np.append(self.amounts, self.cash or 0), has_cash))
        return None if np.isnan(capital) else capital

    @property
    def whole(self) -> float:
        """The capital in the unit of the sizes: 1 for weights, and 100 for percents.

        Raises
        ------
        DataError
            If the unit or the capital is not known.
        """
        if self.unit in ("weights", "percent"):
            return 100.0 if self.unit == "percent" else 1.0
        if self.unit == "shares":
            raise DataError(
                "The holdings are numbers of shares, which are not sizes without prices. Add a "
                "column of prices or market values, or use them with a model that has prices."
            )
        if self.unit is None:
            raise DataError(
                f"The positions sum to {self.sizes.sum() + (self.cash or 0):.6g}, which is neither "
                '1 nor 100. Say what they are: rf.Portfolio(sizes, unit="percent"), or "weights" '
                'or "money".'
            )
        return self.check_capital()

    def check_capital(self) -> float:
        """The capital of a portfolio in money, or an error that asks for it."""
        if self.value is None:
            amounts = self.amounts
            cash = "no cash" if self.cash is None else f"{self.cash:,.0f} in cash"
            raise DataError(
                f"The holdings are {amounts.clip(lower=0).sum():,.0f} long and "
                f"{abs(amounts.clip(upper=0).sum()):,.0f} short, with {cash}, so their total "
                f"cannot be taken for the portfolio's value. Set {spell('capital')} to that value "
                "(its net asset value), or add a row for all its cash.",
                option="capital",
            )
        return self.value

    @property
    def weights(self) -> pd.Series:
        """The fraction of the capital in each asset, over all books."""
        return (self.amounts / self.whole).rename("weight")

    def take(self, rows: np.ndarray, **changes: Any) -> Self:
        """The positions that a mask or an array of places picks, with any other fields changed."""
        picked: dict[str, Any] = {
            name: None if (column := getattr(self, name)) is None else column[rows]
            for name in ("books", "prices")
        }
        picked |= {
            "sizes": self.sizes.iloc[rows],
            "labels": {name: column.to_numpy()[rows] for name, column in self.labels.items()},
        }
        return replace(self, **(picked | changes))

    def among(self, assets: pd.Index) -> Self:
        """The portfolio where the given assets decide what is cash.

        A position that is named like cash and is no asset becomes cash. Any of `cash_funds` that is
        an asset becomes a position.
        """
        # USD is a ticker too, so a currency is an asset only in a model of currencies.
        of_currencies = len(CURRENCIES.intersection(assets)) > 2
        funds = {
            name: size
            for name, size in (self.cash_funds or {}).items()
            if name in assets and (of_currencies or name not in CURRENCIES)
        }
        if funds:
            return self._with_funds(funds).among(assets)
        names = self.sizes.index
        unknown = assets.get_indexer(names) < 0
        cash = unknown.copy()
        # One currency by itself is the portfolio's cash. Several are positions in currencies.
        currency = CURRENCIES.intersection(names)
        cash[unknown] = [is_cash(name) or {name} == currency for name in names[unknown]]
        if not cash.any():
            return self
        return self.take(~cash, cash=(self.cash or 0) + float(self.sizes[cash].sum()))

    def _with_funds(self, funds: Mapping[str, float]) -> Self:
        def extended(cells: np.ndarray | None, value: Any) -> np.ndarray | None:
            return None if cells is None else np.append(cells, [value] * len(funds))

        return replace(
            self,
            sizes=pd.concat([self.sizes, pd.Series(funds)]),
            cash=(self.cash or 0) - sum(funds.values()),
            books=extended(self.books, ""),
            labels={name: extended(cells.to_numpy(), "") for name, cells in self.labels.items()},
            prices=extended(self.prices, 1.0),  # beside shares, cash is in money
            cash_funds=None,
            notes=(
                *self.notes,
                f"Not cash after all, as the model has their risk: {listed(funds)}.",
            ),
        )

    def __repr__(self) -> str:
        books = "" if self.books is None else f" in {len(set(self.books))} books"
        parts = [f"{len(self.amounts)} assets{books}", f"sizes in {self.unit or 'an open unit'}"]
        parts += [] if self.value is None else [f"capital {self.value:,.2f}"]
        parts += [] if self.cash is None else [f"cash {self.cash:,.2f}"]
        largest = self.amounts.sort_values(key=abs, ascending=False).head(10)
        rows = [f"  {name!r:<16} {size:>18,.4f}" for name, size in largest.items()]
        return "\n".join([f"{self.name or 'Portfolio'}: {', '.join(parts)}", *self.notes, *rows])


def _as_sizes(given: Any) -> pd.Series:
    if isinstance(given, xr.DataArray) and given.ndim == 1:
        given = given.to_series()
    if not isinstance(given, Mapping | pd.Series):
        raise DataError(f"The sizes must be a Series or dict by asset, not {type(given).__name__}.")
    series = given if isinstance(given, pd.Series) else pd.Series(dict(given), dtype=object)
    numbers = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
    if len(bad := series.index[~np.isfinite(numbers)]):
        raise DataError(f"The sizes of {listed(bad)} are not finite numbers.")
    return pd.Series(numbers, pd.Index(map(str, series.index), dtype=object, name="asset"))


def _beside(sizes: pd.Series, column: Any, option: str) -> np.ndarray:
    """One value for each position, from values by asset or from values in the positions' order."""
    if isinstance(column, Mapping):
        column = pd.Series(dict(column), dtype=object).rename(index=str)
    if isinstance(column, pd.Series) and column.index.dtype.kind == "O" and column.index.is_unique:
        column = column.reindex(sizes.index)
    if np.shape(column) != sizes.shape:
        problem = f"needs one value for each of the {len(sizes)} positions"
        raise OptionError(f"{option} {problem}.", option=option)
    if option == "prices":
        return np.asarray(column, float)
    cells = np.asarray(column, object)
    return np.array(list(map(str, np.where(pd.isna(cells), "", cells))), object)
