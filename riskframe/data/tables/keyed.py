"""Reading a table with one row for each asset, such as holdings or sectors."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from riskframe.data.tables.dated import check_fields
from riskframe.data.tables.dates import distinct, is_date
from riskframe.data.tables.grid import Grid
from riskframe.data.tables.numbers import decimal_mark, is_null, is_number, read_numbers
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.words import best, label, named, role
from riskframe.errors import DataError, OptionError, listed, suggest

Row = dict[int, str]


@dataclass(frozen=True)
class Keyed:
    """The assets of a table and one of its other columns."""

    assets: list[str]
    cells: pl.Series
    #: The name of that column, if there is a header.
    title: str
    lines: np.ndarray
    decimal: str | None
    usual_decimal: str | None

    def texts(self) -> list[str]:
        """The cells as text."""
        return _texts(self.cells)

    def numbers(self) -> tuple[np.ndarray, bool]:
        """The cells as numbers, and whether they had percent signs."""
        values, percent = read_numbers(
            self.cells.to_frame(),
            self.decimal,
            self.usual_decimal,
            lambda row, _: f"Row {self.lines[row]} ({self.assets[row]})",
        )
        return values[:, 0], percent


def read_keyed(grid: Grid, reading: Reading, roles: tuple[str, ...], numeric: bool) -> Keyed:
    """The assets, and the column that has the first of ``roles``, or else the only one that fits."""
    rows = {
        at: {n: label(cell) for n, cell in enumerate(row) if cell.strip()}
        for at, row in enumerate(grid.head)
    }
    rows = {at: row for at, row in rows.items() if row and not row.get(0, "").startswith("#")}
    top = _header_row(rows, reading, roles, numeric, grid.first_row < 1)
    names = rows.get(top, {})
    sample = {at: row for at, row in rows.items() if at > top and _is_data(row, numeric)}
    if not sample:
        raise DataError("No row gives an asset and its " + ("size." if numeric else "group."))
    columns = {
        at: [row[at] for row in sample.values() if at in row]
        for at in sorted({at for row in sample.values() for at in row} | set(names))
    }
    asset, value = _columns(names, columns, reading, roles, numeric)
    start = top + 1 if names else min(sample)
    mark = reading.decimal or decimal_mark(columns[value])
    floats = [value] if numeric and (mark or grid.decimal) == "." else []
    body = grid.body(start, [asset] if floats else [asset, value], floats)
    assets, cells = _texts(body[str(asset)]), _texts(body[str(value)])
    kept = _data_rows(
        [label(a) for a in assets], [label(c) for c in cells], names.get(value), numeric
    )
    lines = kept + start + grid.first_row
    if numeric:
        check_fields(body[kept], lines)
    labels = [label(assets[at]) for at in kept]
    return Keyed(labels, body[str(value)][kept], names.get(value, ""), lines, mark, grid.decimal)


def _texts(column: pl.Series) -> list[str]:
    codes, texts = distinct(column)
    return [texts[code] for code in codes]


def _is_data(row: Row, numeric: bool) -> bool:
    return len(row) > 1 and (not numeric or any(map(is_number, row.values())))


def _header_row(
    rows: dict[int, Row], reading: Reading, roles: tuple[str, ...], numeric: bool, given: bool
) -> int:
    """The row that names the columns, or -1."""
    if given:
        return 0
    wanted = [name for name in (reading.column, reading.asset_column) if name]

    def known(at: int) -> int:
        found = {role(name) for name in rows[at].values()}
        asked = sum(bool(named(rows[at], name)) for name in wanted)
        return 2 * asked + 2 * ("asset" in found) + bool(found & {*roles, "shares"})

    wide = [at for at, row in rows.items() if len(row) > 1]
    names = [at for at in wide[:30] if not any(map(is_number, rows[at].values()))]
    top = max(names, key=known, default=-1)
    if top >= 0 and known(top) and (numeric or known(top) > 2 or top == wide[0]):
        return top
    if numeric:
        first = next((at for at in wide if _is_data(rows[at], True)), -1)
        return max((at for at in names if at < first), default=-1)
    # A first row that is spelled unlike the tickers below it is a header.
    tickers = [not any(map(str.islower, next(iter(rows[at].values())))) for at in wide]
    return wide[0] if len(wide) > 1 and not tickers[0] and all(tickers[1:]) else -1


def _columns(
    names: Row,
    columns: dict[int, list[str]],
    reading: Reading,
    roles: tuple[str, ...],
    numeric: bool,
) -> tuple[int, int]:
    """The positions of the assets and of the column to read."""
    for wanted in (reading.asset_column, reading.column):
        if wanted and not named(names, wanted):
            raise OptionError(f"There is no column {wanted!r}. {suggest(wanted, names.values())}")
    chosen = named(names, reading.column) if reading.column else best(names, roles)
    numbers = [at for at, cells in columns.items() if 2 * sum(map(is_number, cells)) > len(cells)]
    dated = [
        at
        for at, cells in columns.items()
        if cells
        and (at not in numbers or "-" in cells[0])
        and all(is_date(c, reading) for c in cells[:5])
    ]
    if numeric and any(
        role(names.get(at, "date")) == "date" and len(set(columns[at])) > 1 for at in dated
    ):
        raise DataError("It holds several dates. rf.load_weights reads weights by date.")
    free = [at for at, cells in columns.items() if cells and at not in (*chosen[:1], *dated)]
    assets = named(names, reading.asset_column) if reading.asset_column else best(names, ("asset",))
    assets = assets or [at for at in free if at not in numbers] or free
    if not assets:
        raise DataError("No column names the assets.")
    others = [at for at in free if at != assets[0] and role(names.get(at, "")) != "counter"]
    if numeric:
        others = [at for at in others if at in numbers]
        if not chosen and any(role(names.get(at, "")) == "shares" for at in others):
            raise DataError(
                "It gives numbers of shares, which are not sizes without prices. "
                "Add a column of weights or market values."
            )
    if not chosen and len(others) != 1:
        known = listed(names.get(at, at + 1) for at in others or columns)
        raise DataError(f"Set column to the one that holds the {roles[0]}s, of {known}.")
    return assets[0], (chosen or others)[0]


def _data_rows(assets: list[str], cells: list[str], title: str | None, numeric: bool) -> np.ndarray:
    """The rows that are not blank, comments, a row of units, a repeated header or a footer."""
    full = [at for at, cell in enumerate(cells) if (is_number(cell) if numeric else cell)]
    last = max(full, default=-1)

    def is_data(at: int) -> bool:
        asset, cell = assets[at], cells[at]
        if asset.startswith("#") or (cell == title and role(asset) == "asset"):
            return False
        if not asset:
            return is_number(cell) if numeric else bool(cell)
        is_note = " " in asset or not any(map(str.isalnum, asset)) or asset.endswith(":")
        return not (at > last and is_note and (is_null(cell) or not cell[:1].isdigit()))

    return np.array([at for at in range(len(assets)) if is_data(at)], int)
