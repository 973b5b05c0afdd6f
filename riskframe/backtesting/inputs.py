"""Options that hold data, from a number, a mapping, a pandas object or a file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from riskframe.core.errors import DataError, OptionError, listed, suggest
from riskframe.core.resampling import on_dates

#: The annotation of an option that holds data. Path marks its text as the name of a file.
if TYPE_CHECKING:
    Data = Any
    DataOrName = Any
else:
    Data = Path | Any
    #: The same, where text that names no file is the name of something in the model.
    DataOrName = Path | str | Any


def check_assets(name: str, labels: Iterable[str], assets: pd.Index) -> None:
    """Refuse labels that the model does not have."""
    if unknown := [str(label) for label in labels if label not in assets]:
        raise DataError(
            f"The model has no asset named {listed(unknown)}, as given in {name}. "
            f"{suggest(unknown[0], assets)}"
        )


def file_and_column(name: str, value: Any) -> tuple[Any, str | None]:
    """Dated data, and its column if it is given as ``{"file": ..., "column": ...}``."""
    if isinstance(value, Mapping) and "file" in value and set(value) <= {"file", "column"}:
        return value["file"], value.get("column")
    if isinstance(value, Mapping | int | float):
        raise OptionError(f"{name} must be dated data, a file, or a file and a column.")
    return value, None


def dated_returns(name: str, value: Any) -> pd.Series | None:
    """One series of returns by date."""
    if value is None:
        return None
    value, column = file_and_column(name, value)
    from riskframe.data.load_table import load_table

    table = load_table(value)
    if column is None and table.shape[1] > 1:
        raise OptionError(
            f"{name} has the columns {listed(table.columns)}. Choose one, in the form "
            f'{{file = "...", column = "{table.columns[-1]}"}}.'
        )
    if column is not None and column not in table:
        raise OptionError(f"{name} has no column {column!r}. {suggest(column, table.columns)}")
    series = table[column or table.columns[0]].dropna()
    if series.empty or series.min() <= -1 or series.abs().median() > 0.1:
        raise DataError(f"{name} must hold decimal returns, not prices or percents.")
    return series


def held_returns(returns: pd.Series, dates: pd.DatetimeIndex) -> np.ndarray:
    """What holding a series earns up to each of ``dates`` from the one before. NaN if unknown."""
    aligned = on_dates(returns.to_frame(), dates, "given returns", holidays=True)
    return aligned.to_numpy(float, copy=True)[:, 0]
