"""Laying a side table on a panel's dates and assets, as it was known on each date."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from riskframe.core.calendar import DAY
from riskframe.core.errors import DataError, listed
from riskframe.core.fields import as_of
from riskframe.core.findings import Finding, finding
from riskframe.core.labels import check_matched, match_labels

#: The date of a table that has none.
ALWAYS = np.array(["1700-01-01"], "datetime64[D]")


class Dated(NamedTuple):
    """A side table's numbers, by its own dates and labels. NaN stands for no news."""

    dates: np.ndarray
    labels: list[str]
    values: np.ndarray

    @property
    def is_fixed(self) -> bool:
        """Whether the table had no dates."""
        return len(self.dates) == 1 and self.dates[0] == ALWAYS[0]


@dataclass
class Placer:
    """A panel's dates and assets, and the findings about the tables that were laid on them."""

    dates: np.ndarray
    assets: list[str]
    #: The least share of the assets that a table must name.
    min_match: float
    findings: list[Finding] = field(default_factory=list)

    def place(
        self, name: str, table: Dated, lag: int = 0, max_age: int | None = None
    ) -> np.ndarray:
        """(date, asset): a table's numbers, each from ``lag`` days after its date."""
        values = self._on_assets(name, table)
        known = table.dates.astype("datetime64[D]") + lag * DAY
        placed = as_of(known, values, self.dates, None if table.is_fixed else max_age)
        if np.isnan(placed).all():
            first, last = self.dates[[0, -1]].astype("datetime64[D]")
            raise DataError(
                f"No value of {name} holds on any date of the returns. It is known from "
                f"{known[0]} to {known[-1]}, and they run from {first} to {last}."
            )
        if table.is_fixed:
            self.note("", f"{name} has no dates", "used on every date, though known only today")
        return placed

    def note(self, asset: str, what: str, action: str) -> None:
        """Add a row to the data-quality table, unless it is there."""
        found = finding(asset, what, action, self.dates.astype("datetime64[D]"))
        if found not in self.findings[-2000:]:
            self.findings.append(found)

    def _on_assets(self, name: str, table: Dated) -> np.ndarray:
        """Where two spellings name one asset on a date, the exact one wins."""
        match = match_labels(table.labels, self.assets)
        found = np.flatnonzero(match.positions >= 0)
        # A universe may be a small part of the assets, but most of it must be among them.
        out_of = min(len(self.assets), len(table.labels) if name == "universe" else np.inf)
        lacking = check_matched(match, self.assets, name, self.min_match * out_of)
        for label, asset in match.respelled.items():
            self.note(asset, f"spelled {label} in a side table", "matched")
        if lacking:
            action = "never in it" if name == "universe" else "covered, with neutral exposures"
            self.note("", f"{len(lacking):,} assets lack {name}: {listed(lacking)}", action)
        values = np.full((len(table.dates), len(self.assets)), np.nan)
        exact = np.array([table.labels[at] not in match.respelled for at in found], bool)
        values[:, match.positions[found[exact]]] = table.values[:, found[exact]]
        for at in found[~exact]:
            column, other = values[:, match.positions[at]], table.values[:, at]
            if name == "universe":  # a member under either spelling is a member
                np.fmax(column, other, out=column)
            else:
                np.copyto(column, other, where=np.isnan(column))
        return values
