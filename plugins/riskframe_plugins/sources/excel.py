"""Excel and OpenDocument workbooks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import riskframe as rf
from riskframe.data.tables import HEAD_ROWS, FileSource, Grid

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Excel(FileSource):
    """Prices or returns in a workbook: one file, or a folder of them."""

    name = "excel"
    suffixes = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
    #: The sheet's name. It is needed only if several sheets hold a table.
    sheet: str | None = None

    def read(self, file: Path) -> Grid:
        import fastexcel
        import polars as pl

        try:
            book = fastexcel.read_excel(file)
            name, text = self._choose(book)
        except fastexcel.FastExcelError as error:
            reason = str(error).splitlines()[0]
            raise rf.DataError(f"It is not a whole workbook: {reason}") from None

        def body(start: int, labels: Sequence[int], numbers: Sequence[int]) -> pl.DataFrame:
            columns = {str(at): text.to_series(at) for at in (*labels, *numbers)}
            # As text, a cell's number is rounded. So numbers are read again, as numbers.
            exact = _cells(book, name, "float") if numbers else text
            for at in numbers:
                digits = exact.to_series(at).cast(pl.String)
                columns[str(at)] = digits.zip_with(digits.is_not_null(), columns[str(at)])
            return pl.DataFrame(columns).slice(start)

        return Grid([list(row) for row in text.head(HEAD_ROWS).fill_null("").rows()], body, ".")

    def _choose(self, book: Any) -> tuple[str, pl.DataFrame]:
        """The name and text of the sheet to read."""
        names = book.sheet_names
        if self.sheet is not None and self.sheet not in names:
            raise rf.OptionError(f"There is no sheet {self.sheet!r}. Choose from {names}.")
        tables = {}
        for name in [self.sheet] if self.sheet else names:
            text = _cells(book, name, "string")
            if sum(column.count() > 1 for column in text) > 1:
                tables[name] = text
            if len(tables) > 1:
                raise rf.DataError(f"Several sheets hold a table. Set sheet to one of {names}.")
        if not tables:
            raise rf.DataError("No sheet holds a table.")
        return tables.popitem()


def _cells(book: Any, name: str, dtype: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    return sheet.to_polars()
