"""The label, the signed numbers and the currency of each row of a table of positions."""

import re

import numpy as np
import pandas as pd

from riskframe.core.currencies import PENCE
from riskframe.data.holdings.columns import Columns
from riskframe.data.holdings.sizes import SizeColumns
from riskframe.data.holdings.vocabulary import words_of
from riskframe.data.tables.numbers import is_number
from riskframe.data.tables.words import plain

#: What a column holds when it gives the kind of account, in which "Cash" says nothing of the asset.
_ACCOUNT_TYPES = {"", "cash", "margin", "short", "long", "financing"}
_SHORT = re.compile(r"(?i)short|sell|sold|s|sld")


def figures_of(table: Columns, sizes: SizeColumns) -> pd.DataFrame:
    """Each row's label and its signed numbers, NaN where it has none."""

    def numbers(at: int | None) -> np.ndarray:
        return np.full(len(table.lines), np.nan) if at is None else table.numbers(at)

    def first(*kinds: str) -> int | None:
        return next(iter(table.of(*kinds)), None)

    for at in sizes.deciding:
        table.check(at)
    value, weight, quantity = map(numbers, (sizes.value, sizes.weight, sizes.quantity))
    if sizes.short_value is not None:
        shorts = np.abs(numbers(sizes.short_value))
        value = np.where(np.isnan(shorts), value, np.nan_to_num(value) - shorts)
    short = quantity < 0
    for at in [*table.of("side"), *table.of("trade", "class", "text")]:
        words = set(map(str.lower, table.cells[at])) - {""}
        if table.kinds[at] == "side" or words <= {"buy", "sell"} | _ACCOUNT_TYPES:
            short |= [bool(_SHORT.fullmatch(cell)) for cell in table.cells[at]]
    short |= (value < 0) | (weight < 0)
    currency = _currencies(table, sizes)
    price = numbers(sizes.price) * np.nan_to_num(numbers(first("multiplier")), nan=1)
    in_pence = sizes.price is not None and re.search(
        r"\((p|GBp|GBX)\)|pence", table.names[sizes.price]
    )
    price = np.where(np.isin(currency, PENCE) | bool(in_pence), price / 100, price)
    labels = np.full(len(table.lines), "", object)
    for at in [*table.labels, *table.of("name", "class", "text")]:
        labels = np.where(labels == "", table.text(at), labels)
    for row in np.flatnonzero(np.isnan(value) & np.isnan(weight)):  # a name and a figure
        cells = [column[row] for column in table.cells if column[row]]
        if len(cells) == 2 and is_number(cells[1]) and not is_number(cells[0]):
            labels[row] = cells[0]
    notionals = [at for at in table.of("value") if "notional" in words_of(table.names[at])]
    return pd.DataFrame(
        {
            "line": table.lines,
            "label": pd.Series([label.rstrip("*† ") or label for label in labels], dtype=object),
            "value": np.where(short, -np.abs(value), value),
            "weight": np.where(short, -np.abs(weight), weight),
            "quantity": np.where(short, -np.abs(quantity), quantity),
            "price": price,
            "notional": numbers(next(iter(notionals), None)),
            "fx": numbers(first("fx")),
            "currency": pd.Series(
                np.where(np.isin(currency, PENCE), "GBP", currency), dtype=object
            ),
            "section": "",
            "lot": _are_lots(table),
        }
    )


def _currencies(table: Columns, sizes: SizeColumns) -> np.ndarray:
    """The currency of each row's value: the sign that it bears, or else the row's own."""
    found = np.full(len(table.lines), "", object)
    if sizes.value is not None:
        signs = (re.search(r"[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3}", c) for c in table.cells[sizes.value])
        found[:] = [sign[0] if sign else "" for sign in signs]
        found[~np.isfinite(table.numbers(sizes.value))] = ""
    columns = table.of("currency")
    if len(set(found) - {""}) > 1 or not columns:
        return found
    # Of several such columns, one named for the market or the price is not that of the values.
    general = [at for at in columns if len(words_of(table.names[at]).split()) < 2]
    codes = table.text((general or columns)[0])
    return np.array([code if code in PENCE else plain(code).upper() for code in codes], object)


def _are_lots(table: Columns) -> bool:
    """Whether the table says that one asset may have several rows."""
    trade_dates = len(table.of("date")) > 1
    return bool(table.of("lot", "side") or trade_dates or account_types(table))


def account_types(table: Columns) -> list[int]:
    """The columns that say whether a row is in a cash or a margin account."""
    return [
        at
        for at in table.of("class", "text")
        if {cell.lower() for cell in table.text(at)} <= _ACCOUNT_TYPES
    ]


def only_number(table: Columns, rows: np.ndarray) -> np.ndarray:
    """For the given rows, the number of each that holds exactly one."""
    found = np.full(len(rows), np.nan)
    for row in np.flatnonzero(rows):
        cells = {
            column[row]
            for column, kind in zip(table.cells, table.kinds, strict=True)
            if is_number(column[row]) and kind not in ("book", "date", "fx", "lot")
        }
        if len(cells) == 1:
            found[row] = table.parse(cells, [table.lines[row]])[0][0]
    return found
