"""What was found in the data, and what was done about it."""

import pandas as pd

from riskframe.report.document import Answer, Section, Table, counted, joined
from riskframe.store import Run

TITLE = "Data quality"
#: Findings that clean data has too.
ROUTINE = ("market closed", "listed late", "gone")
_DATES = {"first": ("First", ""), "last": ("Last", "")}


def answers(run: Run) -> list[Answer]:
    """The kinds of trouble, apart from what is routine."""
    if (table := run.tables.get("data_quality")) is None:
        return []
    question = "Is there trouble in the data?"
    if table.empty:
        detail = "The checks look for gaps, stale quotes, suspect moves and closed markets."
        return [Answer(question, "None was found.", detail, "good", TITLE)]
    kinds = _by_kind(table)
    found = {
        finding: f"{finding} ({counted(assets, 'asset') if assets else counted(dates, 'date')})"
        for finding, assets, dates in kinds[["assets", "count"]].itertuples()
    }
    routine = [found.pop(finding) for finding in ROUTINE if finding in found]
    detail = f"Routine: {joined(routine)}. " * bool(routine)
    detail += "The data-quality table says what was done about each."
    if not found:
        return [Answer(question, "Nothing looks wrong.", detail, "good", TITLE)]
    return [Answer(question, f"Some: {joined(found.values(), 6)}.", detail, "watch", TITLE)]


def section(run: Run) -> Section | None:
    """The findings by kind, and the largest of each kind by asset."""
    if (table := run.tables.get("data_quality")) is None:
        return None
    if table.empty:
        return Section(TITLE, "The checks found nothing to report.")
    by_kind = {
        "finding": ("Finding", ""),
        "assets": ("Assets", ".0f"),
        "count": ("Dates, over all assets", ".0f"),
        **_DATES,
        "examples": ("Most affected", ""),
        "action": ("What was done", ""),
    }
    by_asset = {"asset": ("Asset", ""), "finding": ("Finding", ""), "count": ("Dates", ".0f")}
    largest = table.sort_values("count", ascending=False, kind="stable")
    turns = largest.groupby("finding").cumcount().to_numpy()
    shown = min(len(table), 30)
    first = largest.iloc[turns.argsort(kind="stable")]
    ordered = pd.concat([first[:shown].sort_values("finding", kind="stable"), first[shown:]])
    return Section(
        TITLE,
        "Profit and loss always uses the returns as they were loaded. The actions below protect "
        "the risk model, and use only what was known on each date.",
        [
            Table("data quality by kind", "What was found", "", _by_kind(table), by_kind),
            Table(
                "data_quality",
                "By asset",
                "The most frequent of each kind come first.",
                ordered.reset_index(drop=True),
                by_asset | _DATES,
                most=shown,
            ),
        ],
    )


def _by_kind(table: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for finding, found in table.groupby("finding", sort=False):
        assets = found.sort_values("count", ascending=False, kind="stable")["asset"].dropna()
        assets = assets[assets != ""].unique()
        rows[finding] = {
            "assets": len(assets),
            "count": found["count"].sum(),
            "first": found["first"].dropna().min(),
            "last": found["last"].dropna().max(),
            "examples": ", ".join(assets[:4]),
            "action": " ".join(found["action"].unique()[:2]),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("finding")
