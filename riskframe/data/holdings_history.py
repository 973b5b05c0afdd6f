"""A history of actual holdings: one portfolio for each date on which they were recorded."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from riskframe.core.dates import as_date
from riskframe.core.errors import DataError, RiskframeError, errors_in
from riskframe.core.portfolio import Portfolio
from riskframe.data.load_portfolio import load_portfolio, open_statement
from riskframe.data.load_weights import load_weights
from riskframe.data.sources import origin_of
from riskframe.data.tables.dates import days_in_names
from riskframe.data.tables.files import data_files
from riskframe.data.tables.reading import Reading


def read_history(history: Any, options: Mapping[str, Any]) -> dict[pd.Timestamp, Any]:
    """The holdings by date, in order, from a mapping, a folder of statements or a dated table."""
    if isinstance(history, Mapping):
        dated = {as_date(day, "each date of the history"): held for day, held in history.items()}
    elif isinstance(history, str | PathLike) and Path(history).expanduser().is_dir():
        dated = _from_folder(Path(history).expanduser(), options)
    else:
        dated = _from_table(history, options)
    if not dated:
        raise DataError("The history holds no holdings.")
    return dict(sorted(dated.items(), key=lambda item: item[0]))


def _from_folder(folder: Path, options: Mapping[str, Any]) -> dict[pd.Timestamp, Portfolio]:
    portfolios = {file: load_portfolio(file, **options) for file in data_files(folder)}
    undated = {file: file.stem for file, portfolio in portfolios.items() if portfolio.date is None}
    with errors_in(folder):
        named = days_in_names(undated, Reading(dayfirst=options.get("dayfirst")))
    dated: dict[pd.Timestamp, Portfolio] = {}
    for file, portfolio in portfolios.items():
        if file in undated and file not in named:
            raise DataError(f"{file} has no date. Put one in its name, as in 2024-03-28.csv.")
        day = portfolio.date or as_date(named[file])
        if dated.setdefault(day, portfolio) is not portfolio:
            raise DataError(f"{dated[day].name} and {file.name} are both of {day:%Y-%m-%d}.")
    return dated


def _from_table(table: Any, options: Mapping[str, Any]) -> dict[pd.Timestamp, Portfolio]:
    """A table of sizes is read whole. One of shares, books or sections is read date by date."""
    try:
        weights = load_weights(table, **options)
    except RiskframeError as error:
        try:
            statement, checked = open_statement(table, options, options.get("mapping"))
            with errors_in(origin_of(table)):
                dates = statement.dates()
        except RiskframeError:
            raise error from None
        if not dates:
            raise
        dated = {}
        for day, sections in dates.items():
            with errors_in(origin_of(table)), errors_in(f"On {day:%Y-%m-%d}"):
                dated[day] = statement.read(sections, checked, day)
        return dated
    rows = zip(weights.index, weights.to_numpy(), strict=True)
    return {
        day: Portfolio(
            pd.Series(row[row != 0], weights.columns[row != 0]), "weights", 1 - row.sum()
        )
        for day, row in rows
    }
