"""Loading returns, holdings, target weights, groups and other dated tables."""

from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from riskframe.data.panel import as_returns
from riskframe.registry import Registry


def choose_source(choice: Any, options: Any, registry: Registry | None = None) -> Any:
    """The source for a name or a path."""
    if Path(choice).exists() or "path" in options:
        return options.get("path", choice)
    return (registry or Registry()).create("source", choice, options)


def _frame(source: Any) -> Any:
    if isinstance(source, str | Path):
        if str(source).endswith(".parquet"):
            frame = pd.read_parquet(source)
            return frame.set_index("date") if "date" in frame else frame
        return pd.read_csv(source, index_col=0)
    return source.to_pandas() if isinstance(source, xr.DataArray) else source


def load_table(source: Any, **options: Any) -> pd.DataFrame:
    """A dated table of plain numbers."""
    frame = pd.DataFrame(_frame(source)).astype(float)
    return frame.set_axis(pd.DatetimeIndex(frame.index, name="date").as_unit("ns")).sort_index()


def load(source: Any, **options: Any) -> xr.DataArray:
    """Simple returns by date and asset."""
    if isinstance(source, xr.DataArray):
        return as_returns(source)
    if hasattr(source, "load"):
        return as_returns(source.load())
    table = load_table(options.get("path", source))
    if not (table < 0).any(axis=None):
        table = table.dropna(how="all")
        table = (table / table.ffill().shift() - 1).iloc[1:]
    return as_returns(table)


def load_weights(source: Any, **options: Any) -> pd.DataFrame:
    """Target weights by date and asset."""
    return load_table(source).dropna(how="all").fillna(0.0)


def load_groups(source: Any, **options: Any) -> pd.Series:
    """The group of each asset."""
    found = _frame(source)
    series = found.iloc[:, 0] if isinstance(found, pd.DataFrame) else pd.Series(found)
    return series.rename_axis("asset")


def load_holdings(source: Any, **options: Any) -> pd.Series:
    """The weight of each asset."""
    return load_groups(source).astype(float)
