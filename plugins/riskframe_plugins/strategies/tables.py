"""Strategies that follow the user's own table. Each reads only the latest row up to the date."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import riskframe as rf

if TYPE_CHECKING:
    import pandas as pd


class TargetWeights:
    """Given weights: a (date, asset) table, traded on its own dates, or one fixed set.

    ``values`` says what the numbers are, where their size leaves that open. In memory, numbers
    that could be nothing else are taken as weights, however large.
    """

    name = "target_weights"

    def __init__(
        self, weights: Path | Any, values: Literal["weights", "percent", "money"] | None = None
    ) -> None:
        def read(values: str | None) -> _Rows:
            loaders = (partial(load, values=values) for load in (rf.load_weights, rf.load_holdings))
            return _Rows(weights, *loaders)

        try:
            self._rows = read(values)
        except rf.DataError:
            if values or isinstance(weights, str | Path):
                raise
            self._rows = read("weights")
        self._rows.drop_unused()
        self.rebalance = self._rows.dates
        self.named_assets = self._rows.assets

    def weights(self, past: "rf.Past") -> "pd.Series | None":
        return self._rows.latest(past.date)


@dataclass
class MeanVariance:
    """Maximises μᵀw − (risk_aversion / 2) wᵀΣw over a year, where μ is the user's signal.

    ``signal`` holds expected yearly returns by date and asset, or one fixed set. A blank is no
    view, which is zero. The weights sum to ``net``. With ``holding_days``, a trade is made only
    if it repays its cost in that time.
    """

    name = "mean_variance"
    signal: Path | Any
    risk_aversion: float = 5.0
    net: float = 1.0
    holding_days: float | None = None

    def __post_init__(self) -> None:
        if not self.risk_aversion > 0 or (self.holding_days is not None and self.holding_days <= 0):
            raise ValueError("risk_aversion and holding_days must be positive.")
        self._rows = _Rows(self.signal, rf.load_table, _numbers)

    def check(self, assets: "pd.Index") -> None:
        if not self._rows.assets.isin(assets).any():
            raise rf.DataError(f"The signal names none of the model's assets, such as {assets[0]}.")

    def weights(self, past: "rf.Past") -> "rf.Objective | None":
        if (signal := self._rows.latest(past.date)) is None:
            return None
        columns = signal.index.get_indexer(past.assets)
        expected = np.where(columns < 0, 0, signal.to_numpy()[columns])
        return rf.Objective(expected, self.risk_aversion, self.net, self.holding_days)


class _Rows:
    """A table of numbers by asset, with dates or without. Runs can share it."""

    def __init__(self, source: Any, load_dated: Any, load_fixed: Any) -> None:
        if getattr(getattr(source, "index", None), "nlevels", 1) == 2 and source.ndim == 1:
            source = source.rename("weight").rename_axis(["date", "asset"]).reset_index()
        if isinstance(source, dict) or getattr(source, "ndim", 2) == 1:
            table = load_fixed(source)
        else:
            try:
                table = load_dated(source)
            except rf.DataError as error:
                try:
                    table = load_fixed(source)
                except rf.RiskframeError:
                    raise error from None
        if table.ndim == 2:
            table = table.dropna(how="all").fillna(0.0)
        self.dates = table.index if table.ndim == 2 else None
        self.assets = table.axes[-1]
        self._values = np.atleast_2d(np.ascontiguousarray(table.to_numpy(float)))

    def drop_unused(self) -> None:
        """Forget the assets that are always zero, which the model then need not have."""
        if not (used := self._values.any(axis=0)).all():
            self.assets, self._values = self.assets[used], self._values[:, used]

    def __deepcopy__(self, memo: dict) -> "_Rows":
        return self

    def latest(self, date: "pd.Timestamp") -> "pd.Series | None":
        import pandas as pd

        row = 0 if self.dates is None else self.dates.searchsorted(date, side="right") - 1
        return None if row < 0 else pd.Series(self._values[row], self.assets, copy=False)


def _numbers(source: Any) -> "pd.Series":
    if hasattr(source, "fillna"):
        source = source.fillna(0)
    return rf.load_holdings(source, values="weights")
