"""Where the dates, assets and numbers of a dated table are, judged by its first rows."""

import re
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from riskframe.data.tables.dates import is_date
from riskframe.data.tables.numbers import decimal_mark, is_null, is_number
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.words import (
    CURRENCY_CODES,
    FIELDS,
    Row,
    best,
    label,
    meaning,
    named,
    pick,
    role,
)
from riskframe.errors import DataError, OptionError, listed, suggest

_SEPARATOR = re.compile(r"[_.\s:|/,-]+")


@dataclass
class Layout:
    """The meaning of a table's columns, by position."""

    start: int
    header: list[list[str]]
    date: int
    #: Whether the header says that this column holds dates.
    date_named: bool
    decimal: str | None = None
    #: The columns to read, and the asset of each: "" where the header names only a field.
    numbers: Row = field(default_factory=dict)
    #: The name of the field that they hold, such as "Adj Close".
    field_name: str = ""
    #: The column that names each row's asset.
    asset: int | None = None
    #: Columns of text, and further columns of dates.
    texts: Row = field(default_factory=dict)
    other_dates: list[int] = field(default_factory=list)

    def title(self, at: int) -> str:
        """What to call a column in a message."""
        names = [row[at] for row in self.header if row[at]]
        return repr(" ".join(names[-2:])) if names else str(at + 1)


def find_layout(head: list[list[str]], reading: Reading, roles: tuple[str, ...]) -> Layout:
    """The layout of a table. Where an asset has several fields, the first of ``roles`` is read."""
    width = max(map(len, head))
    rows = [row + [""] * (width - len(row)) for row in head]
    layout = _find_dates(rows, reading)
    sample = rows[layout.start :][: max(4, 600 // width)]
    sample = [row for row in sample if is_date(row[layout.date].strip(), reading, True)]
    columns = {at: [row[at].strip() for row in sample] for at in range(width)}
    dates = columns.pop(layout.date)
    layout.asset = _asset_column(layout, columns, dates, reading)
    numeric = _sort_columns(layout, columns, dates, reading)
    layout.decimal = reading.decimal or decimal_mark(c for at in numeric for c in columns[at])
    if not numeric:
        raise DataError("There are dates, but no column of numbers.")
    _choose_numbers(
        layout, [{at: row[at] for at in numeric} for row in layout.header], numeric, reading, roles
    )
    return layout


def _find_dates(rows: list[list[str]], reading: Reading) -> Layout:
    """The column with the most dates, the row where they start, and the header above that."""
    width, wanted = len(rows[0]), reading.date_column
    near = range(width) if width <= 40 or wanted else [*range(8), width - 2, width - 1]
    ranks: dict[int, int] = {}
    for row in rows[:30]:
        cells = {at: row[at].strip() for at in near if not row[at][:1].isdigit() or wanted}
        found = named(cells, wanted) if wanted else [c for c in cells if role(cells[c]) == "date"]
        ranks |= {at: meaning(cells[at])[1] for at in found}
    if wanted and not ranks:
        raise OptionError(f"There is no column {wanted!r}. {suggest(wanted, rows[0])}")
    filled = [at for at, row in enumerate(rows) if any(map(str.strip, row))]
    for candidates in (sorted(ranks, key=ranks.__getitem__), [] if wanted else near):
        dated = {
            at: [is_date(rows[n][at].strip(), reading, at in ranks) for n in filled]
            for at in candidates
        }
        column = max(dated, key=lambda at: sum(dated[at]), default=-1)
        if column >= 0 and any(dated[column]):
            break
    else:
        if len(filled) < 2:
            raise DataError("There are no rows of data.")
        raise DataError(
            f"No column holds dates. Row {filled[1] + 1} begins {rows[filled[1]][:4]!r:.100}. "
            "If dates are there, set date_column or date_format."
        )
    flags = dict(zip(filled, dated[column], strict=True))
    runs = [list(run) for is_run, run in groupby(filled, flags.__getitem__) if is_run]
    # A date above the word "Date", or with no number beside it, is part of the title.
    caption = next((at for at in filled if role(rows[at][column].strip()) == "date"), -1)
    starts = (
        run[0]
        for run in runs
        if run[0] > caption
        and any(is_number(cell.strip()) for at in run for cell in _others(rows[at], column))
    )
    start = next(starts, next((run[0] for run in runs if run[0] > caption), runs[0][0]))
    return Layout(start, _header(rows, filled, start, column), column, column in ranks)


def _others(row: list[str], column: int) -> list[str]:
    return row[:column] + row[column + 1 :]


def _header(rows: list[list[str]], filled: list[int], start: int, date: int) -> list[list[str]]:
    """The unbroken block of rows above the data."""
    above = [at for at in filled if at < start]
    while len(above) > 1 and not any(map(str.strip, _others(rows[above[-1]], date))):
        above.pop()  # pandas gives the word "Date" a row of its own
    block = [at for n, at in enumerate(above) if above[-1] - at == len(above) - 1 - n]
    if block and re.match(r"\d+[-/.]\w+[-/.]\d|\d{8}$", cell := rows[block[-1]][date].strip()):
        raise DataError(f"Row {block[-1] + 1} holds {cell!r}, which is not a date.")
    header = [[label(cell) for cell in rows[at]] for at in block]
    return [row for row in header if not row[0].startswith("#")] or header[-1:]


def _asset_column(
    layout: Layout, columns: dict[int, list[str]], dates: list[str], reading: Reading
) -> int | None:
    """The column whose name says that it holds assets, if its cells agree."""
    if reading.layout == "wide":
        return None
    for row in reversed(layout.header):
        names = {at: row[at] for at in columns}
        if reading.asset_column:
            found = named(names, reading.asset_column)
        else:
            labels = {at: n for at, n in names.items() if role(n) == "asset"}
            found = best(
                {a: n for a, n in labels.items() if _labels(columns[a], dates)}, ("asset",)
            )
        if found:
            return found[0]
    if wanted := reading.asset_column:
        known = layout.header[-1] if layout.header else []
        raise OptionError(f"There is no column {wanted!r}. {suggest(wanted, known)}")
    return None


def _labels(cells: list[str], dates: list[str]) -> bool:
    """Whether these are tickers or codes, and not the prices of a ticker such as ID."""
    if len(set(dates)) < 0.7 * len(dates) or not all(is_number(c) or is_null(c) for c in cells):
        return True
    codes = all(cell.removesuffix(".0").isalnum() for cell in cells)
    return codes and (2 * len(set(cells)) <= len(cells) or any(map(str.isalpha, cells)))


def _sort_columns(
    layout: Layout, columns: dict[int, list[str]], dates: list[str], reading: Reading
) -> list[int]:
    """The columns of numbers. Those of text and of dates are noted in the layout."""
    numeric, repeating = [], len(set(dates)) < 0.7 * len(dates)
    for at, cells in columns.items():
        name = next((row[at] for row in reversed(layout.header) if row[at]), "")
        if at == layout.asset:
            continue
        if _is_other_date(cells[0], name, reading):
            layout.other_dates.append(at)
        elif repeating and all(map(str.isalnum, cells)) and not all(map(str.isdigit, cells)):
            layout.texts[at] = name  # tickers, though NA and 0700 look like numbers
        elif any(map(is_number, cells)):
            counts = role(name) == "date" and not name.isupper()  # a year or a month, not DAY
            counts |= at < layout.date and (not name or role(name) == "counter")
            if not (counts and all(cell.isdigit() for cell in cells)):
                numeric.append(at)
        elif not all(map(is_null, cells)):
            layout.texts[at] = name
        elif name:
            numeric.append(at)
    return numeric


def _is_other_date(cell: str, name: str, reading: Reading) -> bool:
    if len(cell) < 8 or (role(name) != "date" and (cell.count(".") == 1 or cell.isdigit())):
        return False
    return is_date(cell, reading)


def _choose_numbers(
    layout: Layout, header: list[Row], numeric: list[int], reading: Reading, roles: tuple[str, ...]
) -> None:
    """Fill in which columns to read, their field and their assets."""
    captions = [row[layout.date] for row in layout.header]
    if not any(any(row.values()) for row in header):
        if len(numeric) > 1:
            raise DataError("There is no header row that names the columns. Add one.")
        layout.numbers = {numeric[0]: ""}
        return
    fields: Row | None = None
    if reading.layout is None and layout.asset is None and (parts := _split(header[-1])):
        header, captions = [*header[:-1], *parts], [*captions[:-1], "asset", ""]
    for at in reversed(range(len(header) if reading.layout is None else 0)):
        row = _spread(header[at]) if len(header) > 1 else header[at]
        if _are_fields(list(row.values()), roles, reading.column):
            fields = row
            del header[at], captions[at]
            break
    if fields is None and layout.asset is not None:
        fields = _names(header, captions, numeric)
    if fields is None:
        names = _names(header, captions, numeric)
        layout.numbers = {at: names[at] for at in pick(names, reading.column) or numeric}
        return
    chosen = pick(fields, reading.column) or best(fields, roles)
    if not chosen and len(set(fields.values())) > 1:
        raise DataError(
            f"Set column to the one to read, of {listed(dict.fromkeys(fields.values()), 12)}."
        )
    chosen = chosen or numeric
    layout.field_name = fields[chosen[0]]
    if len(chosen) > 1 and header:
        names = _names([_spread(row) for row in header], captions, chosen)
    else:  # a name counts if it stands above every field of the one asset
        whole = [row for row in header if len(set(row.values())) == 1]
        names = next((row for row in whole if not _is_unit(row[chosen[0]])), {})
    layout.numbers = {at: names.get(at, "") for at in chosen}


def _are_fields(names: list[str], roles: tuple[str, ...], wanted: str | None) -> bool:
    """Whether these name fields. LOW and OPEN are also tickers, and Value is also a factor."""
    kinds = set(names)
    found = {role(name) for name in kinds} & FIELDS
    if len(kinds) == 1:
        return bool(found) and (bool(found & {*roles, "volume"}) or len(names) > 1)
    if len(kinds) > 200:
        return False
    if found & {"adjusted", "close"} or {"open", "high", "low"} <= found:
        return True
    known = sum(role(name) in FIELDS for name in kinds)
    tickers = all(name.isupper() and len(name) <= 5 for name in kinds)
    share = 1 if tickers else 0.6
    return known >= share * len(kinds) and bool(found & set(roles) or wanted)


def _split(row: Row) -> tuple[Row, Row] | None:
    """The assets and fields of names like AAPL_Close, Close_AAPL or ('Close', 'AAPL')."""
    if not all(_SEPARATOR.search(name) and not role(name) for name in row.values()):
        return None
    for field_first in (False, True):
        assets, fields = {}, {}
        for at, name in row.items():
            name = re.sub(r"^\(['\"]|['\"]\)$|['\"](?=, )|(?<=, )['\"]", "", name)
            cuts = [(name[: gap.start()], name[gap.end() :]) for gap in _SEPARATOR.finditer(name)]
            pairs = [cut[::-1] for cut in reversed(cuts)] if field_first else cuts
            if pair := next((pair for pair in pairs if role(pair[1]) in FIELDS), None):
                assets[at], fields[at] = pair
        found = {role(name) for name in fields.values()}
        if (
            len(fields) >= 0.75 * len(row)
            and len(found) > 1
            and found & {"adjusted", "close", "price"}
        ):
            return {at: assets.get(at, "") for at in row}, {at: fields.get(at, "?") for at in row}
    return None


def _spread(row: Row) -> Row:
    """A header row with each merged cell repeated over the blanks to its right."""
    return dict(zip(row, accumulate(row.values(), lambda last, cell: cell or last), strict=True))


def _names(header: list[Row], captions: list[str], columns: list[int]) -> Row:
    """The header row that tells these columns apart best."""

    def merit(at: int) -> tuple[int, bool, bool, int]:
        kind = role(captions[at])
        names = {header[at][column] for column in columns} - {""}
        return len(names), kind == "asset" and captions[at].lower() != "name", kind == "date", at

    return header[max(range(len(header)), key=merit)]


def _is_unit(name: str) -> bool:
    return not any(map(str.isalnum, name)) or name in CURRENCY_CODES.split("|")
