"""What was found in the data, and what was done about it."""

import pandas as pd

from riskframe.report.document import Answer, Section, Table, counted, joined
from riskframe.store import Run

TITLE = "Data quality"
_DATES = {"first": ("First", ""), "last": ("Last", "")}


def answers(run: Run) -> list[Answer]:
    """The kinds of trouble, the commonest first."""
    if (table := run.tables.get("data_quality")) is None:
        return []
    question = "Is there trouble in the data?"
    if table.empty:
        detail = "The checks look for gaps, stale quotes, suspect moves and closed markets."
        return [Answer(question, "None was found.", detail, "good", TITLE)]
    kinds = _by_kind(table)
    touched = table["asset"].replace("", None).nunique()
    headline = f"Yes: {counted(len(kinds), 'kind')} of finding"
    headline += f", in {touched:,} of {counted(run.info['assets'], 'asset')}" * bool(touched)
    found = [
        f"{finding} ({counted(assets, 'asset') if assets else counted(times, 'time')})"
        for finding, assets, times in kinds[["assets", "count"]].itertuples()
    ]
    detail = f"Found: {joined(found, 7)}. The table says what was done about each."
    return [Answer(question, f"{headline}.", detail, "watch", TITLE)]


def section(run: Run) -> Section | None:
    """The findings by kind, and the largest of each kind by asset."""
    if (table := run.tables.get("data_quality")) is None:
        return None
    if table.empty:
        return Section(TITLE, "The checks found nothing to report.")
    by_kind = {
        "finding": ("Finding", ""),
        "assets": ("Assets", ".0f"),
        "count": ("Times", ".0f"),
        **_DATES,
        "examples": ("Most affected", ""),
        "action": ("What was done", ""),
    }
    by_asset = {"asset": ("Asset", ""), "finding": ("Finding", ""), "count": ("Times", ".0f")}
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
