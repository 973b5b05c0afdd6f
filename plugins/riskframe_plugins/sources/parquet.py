"""Parquet files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import riskframe as rf
from riskframe.data.tables import FileSource


@dataclass(frozen=True)
class Parquet(FileSource):
    """Prices or returns in Parquet: one file, or a folder of them."""

    name = "parquet"
    suffixes = (".parquet", ".pq", ".parq")

    def read(self, file: Path) -> Any:
        import polars as pl

        try:
            return pl.read_parquet(file, glob=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise rf.DataError(f"It is not a whole Parquet file: {error}") from None
