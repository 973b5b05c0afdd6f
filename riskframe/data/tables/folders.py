"""Reading a file, or a folder with a file for each asset, period or day, as one table."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from riskframe.core.errors import DataError, errors_in
from riskframe.data.tables.dated import read_dated
from riskframe.data.tables.dates import days_in_names
from riskframe.data.tables.grid import Grid
from riskframe.data.tables.layout import NoDates
from riskframe.data.tables.numbers import is_number
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.series import one_series_each
from riskframe.data.tables.table import DatedTable, combine

_WEB_PAGE = re.compile(
    rb"(?i)\W*(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|head|body)"
)


def read_files(
    names: dict[Path, str],
    grid_of: Callable[[Path], Grid],
    reading: Reading,
    roles: tuple[str, ...],
    beside: tuple[str, ...],
) -> DatedTable:
    """The table in some files, by their names. A file with no dates is dated by its name."""
    files = list(names)

    @cache
    def days_by_name() -> dict[Path, str]:
        return days_in_names(names, reading)

    def read(file: Path) -> DatedTable:
        grid, name = grid_of(file), names[file]
        try:
            return read_dated(grid, reading, roles, beside, name)
        except NoDates:
            if len(files) == 1 or file not in days_by_name():
                raise
        dated = Reading(
            column=reading.column, asset_column=reading.asset_column, decimal=reading.decimal
        )
        return read_dated(_with_date(grid, days_by_name()[file]), dated, roles, beside, name)

    def one(file: Path) -> DatedTable:
        with errors_in(file):
            try:
                return read(file)
            except DataError:
                _check_not_web_page(file)
                raise

    if len(files) == 1:
        return one_series_each(one(files[0]))
    context = copy_context()  # so that messages spell options as the caller does
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda file: context.copy().run(one, file), files)
        tables = dict(zip(files, found, strict=True))
    if _same_column(list(tables.values())):
        tables = {file: replace(t, assets=[names[file]]) for file, t in tables.items()}
    return one_series_each(combine({file.name: table for file, table in tables.items()}))


def _with_date(grid: Grid, day: str) -> Grid:
    """The grid with a last column that gives this day for each row of data."""
    width = max(map(len, grid.head))
    numbered = (at for at, row in enumerate(grid.head) if any(is_number(c.strip()) for c in row))
    first = next(numbered, len(grid.head))
    header = max((at for at in range(first) if any(grid.head[at])), default=-1)
    head = [
        [*row, *[""] * (width - len(row)), "date" if at == header else day * (at >= first)]
        for at, row in enumerate(grid.head)
    ]

    def body(start: int, labels: Sequence[int], numbers: Sequence[int]) -> pl.DataFrame:
        cells = grid.body(start, [at for at in labels if at != width], numbers)
        filled = pl.sum_horizontal(pl.exclude("fields").is_not_null()) > 1
        return cells.with_columns(pl.when(filled).then(pl.lit(day)).alias(str(width)))

    return replace(grid, head=head, body=body)


def _check_not_web_page(file: Path) -> None:
    try:
        with file.open("rb") as stream:
            start = stream.read(1024)
    except OSError:  # the error that brought us here says why
        return
    if _WEB_PAGE.match(start):
        raise DataError(
            "It is a saved web page, and not a table: the download may have failed. "
            "Download it again, or remove it."
        ) from None


def _same_column(tables: list[DatedTable]) -> bool:
    """Whether each file holds one column of the same name, over dates that mostly overlap."""
    if any(table.assets != tables[0].assets[:1] or table.field_name for table in tables):
        return False
    dates = np.concatenate([table.dates for table in tables])
    return len(np.unique(dates)) < 0.9 * len(dates)
