"""The fundamental model: the loadings are given, and the engine finds the factor returns."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import riskframe as rf


@dataclass(frozen=True, eq=False)
class GivenLoadings:
    """Loadings from a table of sectors or of numeric exposures.

    Each sector is a factor, on which its members load 1. An asset that the table lacks, or that
    has a blank exposure, is not covered. The table applies on every date.
    """

    name = "given_loadings"
    #: A file, or a frame, series or dict, with one row for each asset.
    exposures: Path | Any
    #: The columns to use, where not all are wanted.
    columns: list[str] | None = None
    #: Options for reading the table, as for ``rf.load_exposures``.
    reading: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def table(self) -> pd.DataFrame:
        """(asset, factor): the assets that have every exposure."""
        return rf.load_exposures(self.exposures, self.columns, **self.reading).dropna()

    @property
    def factor_names(self) -> list[str]:
        return list(self.table.columns)

    def for_panel(self, dates: np.ndarray, assets: np.ndarray) -> "GivenLoadings":
        if not self.table.index.isin(assets).any():
            raise rf.DataError(
                "No asset of the returns has given loadings. The returns have "
                f"{', '.join(assets[:4])}; the table has {', '.join(self.table.index[:4])}."
            )
        return self

    def discover(self, window: rf.Window, factors: int) -> np.ndarray:
        return self.table.reindex(window.assets).to_numpy()

    def discover_many(self, windows: rf.Windows, factors: int) -> np.ndarray:
        loadings = self.table.reindex(windows.assets).to_numpy()
        return np.broadcast_to(loadings, (len(windows), *loadings.shape))
