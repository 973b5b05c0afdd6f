"""What each row of a table of positions is: a holding, cash, a total or a note."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskframe.core.currencies import CURRENCIES
from riskframe.core.errors import DataError
from riskframe.core.portfolio import is_cash, option_in
from riskframe.data.holdings import vocabulary
from riskframe.data.holdings.columns import Columns
from riskframe.data.holdings.figures import account_types, figures_of, only_number
from riskframe.data.holdings.sizes import SizeColumns
from riskframe.data.holdings.totals import lot_details, restated_rates, total_rows
from riskframe.data.holdings.vocabulary import looks_like_code, says_total, words_of
from riskframe.data.tables.numbers import is_null, is_number


@dataclass(frozen=True)
class PositionRows:
    """The rows of a table that count, with what the table says of each."""

    #: line, label, cash, value, weight, quantity, price, notional, currency, section and lot.
    figures: pd.DataFrame
    #: The columns of text, by their headers.
    texts: pd.DataFrame
    #: The values of the whole portfolio that the table states.
    capitals: list[float]
    #: The value of one unit of a currency, where the table restates a total in another.
    rates: dict[str, float]
    #: What the totals and the headings that were passed over are called.
    passed: list[str]


def read_rows(table: Columns, sizes: SizeColumns) -> PositionRows:
    """Sort a table's rows, and keep the holdings and the cash."""
    figures = figures_of(table, sizes)
    size = figures["value"].fillna(figures["weight"]).fillna(figures["quantity"]).to_numpy()
    if sizes.value is None and sizes.weight is None:
        size = np.where(np.isnan(size), only_number(table, _cash(table, figures)), size)
    figures["section"], is_note = _headings(table, figures["label"].to_numpy(), size)
    figures["cash"] = _cash(table, figures)
    unsized = np.isnan(size) & ~is_note
    stated = only_number(table, unsized)  # a balance under the table need not be in its column
    named_capital = np.array(list(map(vocabulary.is_capital, figures["label"])))
    size = np.where(unsized & (figures["cash"] | named_capital), stated, size)
    column = "quantity" if sizes.value is None and sizes.weight is None else "value"
    if sizes.value is not None or sizes.weight is None:
        blank = figures[column].isna() & figures["weight"].isna() & figures["cash"]
        figures.loc[blank, column] = size[blank]

    is_total = total_rows(table, figures, size, is_note | lot_details(table))
    kept = ~(is_note | is_total | lot_details(table))
    kept &= ~(np.isnan(size) & (figures["cash"] | _is_aside(table, figures["label"].to_numpy())))
    _check_rows(table, sizes, figures, kept, size)
    texts = {table.title(at): table.text(at) for at in table.descriptive}
    labelled = pd.DataFrame(texts, dtype=object)
    _mark_derivatives(table, figures, labelled)
    shorts = figures["section"].map(lambda text: bool(re.match(r"(?i)shorts?\b(?!.term)", text)))
    signed = ["value", "weight", "quantity"]
    figures.loc[shorts, signed] = -figures.loc[shorts, signed].abs()
    capitals = size[is_total & named_capital] if sizes.value is not None else np.empty(0)
    return PositionRows(
        figures[kept],
        labelled[kept],
        capitals[np.isfinite(capitals)].tolist(),
        restated_rates(figures, is_total),
        [
            label or f"row {line}"
            for label, line in figures.loc[is_total | is_note, ["label", "line"]].to_numpy()
            if len(label) <= 30
        ],
    )


def _headings(table: Columns, labels: np.ndarray, size: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The heading that each row stands under, and which rows are headings or notes.

    A lone ticker is neither: it is a holding that lacks its size.
    """
    sized = np.flatnonzero(np.isfinite(size))
    last, last_line = sized.max(initial=-1), table.lines[sized].max(initial=0)
    coded = 3 * sum(looks_like_code(labels[row].upper()) for row in sized) > len(sized)
    has_totals = any(says_total(labels[row]) for row in sized[:-1])
    headings, is_note, heading = [], np.zeros(len(size), bool), ""
    for row, title in enumerate(table.titles):
        if row == 0 or title != table.titles[row - 1]:
            heading = title
        cells = [column[row] for column in table.cells if column[row]] * bool(np.isnan(size[row]))
        cells[1:] = [cell for cell in cells[1:] if not is_null(cell)]
        after_a_gap = row > last and table.lines[row] - last_line > row - last
        if after_a_gap and len(cells) < 3 and not any(map(is_number, cells)):
            is_note[row] = True
        elif len(cells) == 1:
            text = cells[0]
            is_prose = len(text) > 30 or ":" in text or not any(map(str.isalnum, text))
            is_word = text != text.upper() and text != text.lower()
            is_note[row] = (
                is_prose
                or text != table.cells[table.labels[0]][row]
                or (vocabulary.names_a_class(text) and (len(text) > 4 or is_word))
                or (is_word and (coded or has_totals or table.is_short[row]))
                or (has_totals and len(text) > 4)
            )
            heading = text if is_note[row] and row < last else heading
        headings.append(heading)
        if says_total(labels[row]) and not looks_like_code(labels[row]):
            heading = title
    return headings, is_note


def _is_aside(table: Columns, labels: np.ndarray) -> np.ndarray:
    """Rows that, if they have no size, are no holdings: a name and a figure, or a row of units."""
    filled = np.sum([column != "" for column in table.cells], axis=0)
    prose = [" " in label and label != label.upper() for label in labels]
    first = table.cells[0]
    sentence = np.array([cell.count(" ") > 2 and cell.endswith(".") for cell in first])
    return (
        (labels == "")
        | (prose & (filled == 2) & (len(table.cells) > 2))
        | (sentence & (filled < 3))
    )


def _cash(table: Columns, figures: pd.DataFrame) -> np.ndarray:
    """Which rows say of themselves that they are cash. The ticker CASH is left to the model."""
    labels = figures["label"].to_numpy()
    main = table.text(table.labels[0])
    coded = np.array(list(map(looks_like_code, main)))
    cash = np.array([not c and vocabulary.says_cash(t) for t, c in zip(labels, coded, strict=True)])
    cash |= [is_cash(label) and label != "CASH" for label in labels]
    for at in table.of("name"):
        if at != table.labels[0] and (at in table.labels or len(labels) == 1):
            cash |= list(map(vocabulary.says_cash, table.text(at)))
            for row in np.flatnonzero((main == "") | np.isin(main, list(CURRENCIES))):
                cash[row] |= vocabulary.names_a_currency(table.text(at)[row])
    classes = [table.text(at) for at in table.of("class") if at not in account_types(table)]
    for cells in [*classes, figures["section"].to_numpy()]:
        known = {text: _is_only_cash(text) for text in set(cells)}
        if not all(known[text] for text in known if text) or "" in known:
            # A fund or a pair of currencies is classed as a currency too.
            traded = coded & ~np.isin(labels, list(CURRENCIES))
            of_currency = [vocabulary.is_currency_class(text) for text in cells]
            cash |= np.array([known[text] for text in cells]) & ~(traded & of_currency)
    value, quantity, price = (figures[name].to_numpy() for name in ("value", "quantity", "price"))
    at_par = (price == 1) | (np.isnan(price) & (value == quantity))
    unpriced = np.isnan(price) & np.isnan(quantity) & np.isfinite(figures["quantity"]).any()
    money_like = [bool(re.fullmatch(r"[A-Z]{3}XX", t)) or t in CURRENCIES for t in labels]
    has_codes = 2 * coded.sum() >= np.count_nonzero(main != "") > 0
    cash |= (at_par | unpriced) & np.array(money_like)
    cash |= (at_par | unpriced) & (labels == "CASH")
    for at in account_types(table):
        cash |= unpriced & [cell.lower() == "cash" for cell in table.cells[at]]
    return cash | (at_par & ~coded & has_codes)


def _is_only_cash(text: str) -> bool:
    """Whether a class or a heading is that of cash, and not of an account that is named so."""
    is_account = re.search(r"(?i)account|\d{3}|stock|equit|securit", text)
    return not is_account and vocabulary.is_cash_class(text)


def _check_rows(
    table: Columns, sizes: SizeColumns, figures: pd.DataFrame, kept: np.ndarray, size: np.ndarray
) -> None:
    labels = figures["label"].to_numpy()
    for row in np.flatnonzero(kept):
        line, label = table.lines[row], labels[row]
        if not label:
            raise DataError(f"Row {line} names no asset. Give its ticker, or Cash for cash.")
        for cell in (table.cells[at][row] for at in sizes.deciding):
            if cell and not is_number(cell) and not is_null(cell):
                raise DataError(
                    f"Row {line} ({label}) holds {cell!r:.60}, which is not a number. Correct it."
                )
        if not np.isfinite(size[row]):
            raise DataError(f"Row {line} gives no size for {label}. Fill it in or remove it.")


def _mark_derivatives(table: Columns, figures: pd.DataFrame, texts: pd.DataFrame) -> None:
    """Give an option or a bond a label that is not its issuer's stock's, and find the futures."""
    labels = figures["label"].to_numpy()
    kinds = np.full(len(labels), "", object)
    classes = [*map(table.text, table.of("class")), figures["section"].to_numpy()]
    futures = np.zeros(len(labels), bool)
    for cells in classes:
        known = {text: vocabulary.is_option_class(text) for text in set(cells)}
        kinds[[known[text] for text in cells]] = "option"
        known = {text: vocabulary.is_future_class(text) for text in set(cells)}
        futures |= [known[text] for text in cells]
    for at in table.of("option"):
        for row, cell in enumerate(table.text(at)):
            if cell and not is_null(cell.lower()) and cell.strip("0.,") and cell[0] not in "Nn":
                side = {"p": "put", "c": "call"}.get(cell[0].lower())
                kinds[row] = side or kinds[row] or "option"
    for at in table.labels:
        found = np.array([option_in(text) or "" for text in table.text(at)], object)
        kinds = np.where(found != "", found, kinds)
    cash = figures["cash"].to_numpy() & (kinds == "") & ~(futures & figures["notional"].notna())
    figures["cash"] = cash
    figures["notional"] = figures["notional"].where(futures & ~cash)
    names = [table.title(at) for at in table.identifiers]
    for row in np.flatnonzero((kinds != "") & ~cash).tolist():
        own = bool(option_in(labels[row]))
        figures.loc[row, "label"] = labels[row] if own else f"{labels[row]} ({kinds[row]})"
        texts.loc[row, names] = ""
    tickers = [name for name in names if re.search("ticker|symbol", words_of(name))]
    for at in table.of("maturity") if tickers and tickers[0] == names[0] else []:
        for row in np.flatnonzero(
            (table.text(at) != "") & (kinds == "") & ~cash & ~futures
        ).tolist():
            if re.fullmatch(r"[A-Z.]{1,6}", labels[row]) and re.search(r"\d", table.cells[at][row]):
                figures.loc[row, "label"] = f"{labels[row]} (bond due {table.cells[at][row]})"
                texts.loc[row, tickers] = ""
