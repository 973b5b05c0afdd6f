"""The columns of a table of positions: what each holds, by its header and by its cells."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from riskframe.core.currencies import QUOTE_UNITS
from riskframe.core.errors import DataError
from riskframe.core.options import spell
from riskframe.data.holdings.sections import StatementPart
from riskframe.data.holdings.vocabulary import (
    LABELS,
    SIZES,
    dates_an_event,
    header_rank,
    kind_of,
    words_of,
)
from riskframe.data.tables.dates import is_date
from riskframe.data.tables.numbers import decimal_mark, is_null, is_number, read_numbers
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.words import pick

#: A column is judged by this many of its cells.
SAMPLE = 200
_NUMBERS = (*SIZES, "price", "cost", "fx", "multiplier", "number")


class Columns:
    """Sections that share a header, as columns of text.

    Beside the kinds of `kind_of`, a column may be "number" or "text", where its header says
    nothing that its cells bear out.
    """

    def __init__(self, sections: list[StatementPart], reading: Reading, usual_decimal: str | None):
        first = sections[0]
        rows = [row for section in sections for row in section.rows]
        self.lines = np.array([line for section in sections for line in section.lines])
        self.titles = [section.title for section in sections for _ in section.rows]
        self.reading, self._usual_decimal = reading, usual_decimal
        self.names, width = list(first.names), len(first.names)
        _check_width(rows, self.lines, width)
        padded = (row[:width] + [""] * (width - len(row)) for row in rows)
        self.cells = [np.array(column, object) for column in zip(*padded, strict=True)]
        self.is_short = np.array([len(row) < _named_width(self.names) for row in rows])
        self.kinds = [self._kind(at) for at in range(width)]
        self._tags = 2 * first.is_tagged  # the section's name, and whether a row is data or a total
        self.kinds[: self._tags] = ["other"] * self._tags
        #: The column that the user named, or that the cells alone show to hold the assets.
        self.asset = next(iter(self.picked(reading.asset_column)), first.asset)
        if self.asset is not None:
            self.kinds[self.asset] = "code"
        self._texts: dict[int, np.ndarray] = {}
        self._parsed: dict[int, tuple[np.ndarray, bool]] = {}

    def picked(self, name: str | None) -> list[int]:
        """The columns that an option names, which must be there."""
        return pick({at: text for at, text in enumerate(self.names) if text}, name)

    def of(self, *kinds: str) -> list[int]:
        """The columns of these kinds, the likeliest first."""
        found = [at for at, kind in enumerate(self.kinds) if kind in kinds]
        return sorted(found, key=lambda at: header_rank(self.names[at]))

    def title(self, at: int) -> str:
        """What to call a column."""
        return self.names[at] or f"column {at + 1}"

    def text(self, at: int) -> np.ndarray:
        """A column's cells, with "" for a dash or another sign of nothing. NA is a ticker."""
        if at not in self._texts:
            cells = self.cells[at]
            nothing = {cell for cell in set(cells) if not cell.isalpha() and is_null(cell)}
            self._texts[at] = np.where([cell in nothing for cell in cells], "", cells)
        return self._texts[at].copy()

    @cached_property
    def labels(self) -> list[int]:
        """The columns that may name a holding, the likeliest first."""
        named = [at for at in self.of(*LABELS) if self.text(at).any()]
        varied = [at for at in named if len(set(self.text(at)) - {""}) > 1]
        if self.asset is not None:
            return list(dict.fromkeys([self.asset, *varied]))
        if not (found := varied or named or self.of("text")[:1]):
            raise DataError("No column names the assets.")
        # One ticker on every row, beside others that vary, is the fund's own.
        only_names = all(self.kinds[at] == "name" for at in found)
        constant = [at for at in named if at not in found and self.text(at).all()]
        own = [at for at in constant if not (only_names and self.kinds[at] == "code")]
        return [at for at in named if at not in own] or found

    @cached_property
    def identifiers(self) -> list[int]:
        """`labels`, then the columns of unknown text that vary enough to be some other code."""
        varied = [at for at in self.of("text") if 2 * len(set(self.cells[at])) > len(self.lines)]
        return list(dict.fromkeys([*self.labels, *varied]))

    @cached_property
    def descriptive(self) -> list[int]:
        """The columns that are kept as labels: all of text, and those of whole-number codes."""
        kept = self.of("class", "book", "currency", "side", "text")
        for at in self.of("number", "other"):
            cells = set(self.cells[at][:SAMPLE]) - {""}
            is_coded = self.kinds[at] == "number" and all(
                c.isdigit() or not is_number(c) for c in cells
            )
            is_text = cells and not any(is_number(cell) for cell in cells)
            kept += [at] * bool(self.names[at] and at >= self._tags and (is_coded or is_text))
        return list(dict.fromkeys([*self.identifiers, *sorted(kept)]))

    def numbers(self, at: int) -> np.ndarray:
        """A column's numbers, and NaN for any other cell. One that cannot be read is all NaN."""
        try:
            return self.read(at)[0]
        except DataError:
            return np.full(len(self.lines), np.nan)

    def read(self, at: int) -> tuple[np.ndarray, bool]:
        """A column's numbers, with NaN for any other cell, and whether they had percent signs."""
        if at not in self._parsed:
            cells = [cell if is_number(cell) else None for cell in self.cells[at]]
            values, percent = self.parse(cells, self.lines)
            self._parsed[at] = np.where(np.isinf(values), np.nan, values), percent
        return self._parsed[at]

    def check(self, at: int) -> None:
        """Refuse a column that cannot be read, or in which 1.200 could be a thousand or one."""
        self.read(at)
        if self._decimal is None and self._usual_decimal is None:
            for line, cell in zip(self.lines, self.cells[at], strict=True):
                if re.search(r"(?<![\d.])[1-9]\d{0,2}\.\d{3}(?!\d)", cell):
                    raise DataError(
                        f"Row {line} holds {cell!r}, which may have a decimal mark or a thousands "
                        f"separator. Set {spell('decimal', '.')} or {spell('decimal', ',')}.",
                        option="decimal",
                    )

    def parse(
        self, cells: Iterable[str | None], lines: Iterable[object]
    ) -> tuple[np.ndarray, bool]:
        """Numbers that are spelled as this table's are."""
        frame, places = pl.DataFrame({"cells": list(cells)}, {"cells": pl.String}), list(lines)
        values, percent = read_numbers(
            frame, self._decimal, self._usual_decimal, lambda row, _: f"Row {places[row]}"
        )
        return values[:, 0], percent

    @cached_property
    def _decimal(self) -> str | None:
        columns = self.of(*SIZES) + self.of(*_NUMBERS)
        cells = [cell for at in columns for cell in self.cells[at][:SAMPLE]]
        # Other columns may hold dates such as 03.04.2023, which prove nothing.
        others = (cell for at in self.of("other") for cell in self.cells[at][:SAMPLE])
        cells += [cell for cell in others if cell.count(".") < 2]
        return self.reading.decimal or decimal_mark(cells)

    def _kind(self, at: int) -> str:
        kind = kind_of(self.names[at])
        cells = [cell for cell in self.cells[at][:SAMPLE] if cell and not is_null(cell)]
        cells = cells or [
            cell for cell in self.cells[at][:SAMPLE] if len(cell) == 1 and cell.isalpha()
        ]
        if not cells:
            return kind if kind in (*SIZES, *LABELS) else "other"
        numeric = 2 * sum(map(is_number, cells)) >= len(cells)
        if kind in ("", "date", "trade") and self._are_dates(cells, kind == "date"):
            return kind or ("other" if dates_an_event(self.names[at]) else "date")
        if kind not in LABELS and all(cell.lower() in ("long", "short") for cell in cells):
            return "side"
        if kind not in (*LABELS, "book") and all(cell in QUOTE_UNITS for cell in cells):
            return "currency"
        if not numeric:
            if kind in ("value", "amount") and not any(map(is_number, cells)):
                return "text"
            return kind if kind and kind not in ("date", "price", "cost") else "text"
        if kind == "name" and words_of(self.names[at]) in ("holding", "holdings", "investment"):
            return "amount"
        fractions = any("." in cell for cell in cells)
        return "number" if not kind or (kind in ("book", "name", "date") and fractions) else kind

    def _are_dates(self, cells: list[str], expected: bool) -> bool:
        first = [cell for cell in cells[:5] if len(cell) < 35]
        plain_numbers = all(is_number(cell) and cell.count(".") < 2 for cell in first)
        if plain_numbers and not expected and not any("-" in cell[1:] for cell in first):
            return False
        return 2 * sum(is_date(cell, self.reading, expected) for cell in first) > len(first)


def _named_width(names: list[str]) -> int:
    return max((at + 1 for at, name in enumerate(names) if name), default=0)


def _check_width(rows: list[list[str]], lines: np.ndarray, width: int) -> None:
    """Refuse figures past the last column, as when a comma in a number was not quoted."""
    for row, line in zip(rows, lines, strict=True):
        if len(row) > width and any(row[width:]) and any(map(is_number, row)):
            raise DataError(
                f"Row {line} has {len(row)} fields, and the header has {width}. Put quotes around "
                "any number or name that holds the separator."
            )
