"""Reading who belongs to what, and when: groups, and a universe."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from riskframe.core.calendar import DAY
from riskframe.core.errors import DataError
from riskframe.data.load_groups import group_key, load_groups
from riskframe.data.panels.placing import ALWAYS, Dated
from riskframe.data.panels.sheets import Sheet, SideTable
from riskframe.data.tables.numbers import is_null, is_number
from riskframe.data.tables.table import assemble
from riskframe.data.tables.words import pick

#: How a table says that an asset is a member, and that it is not.
FLAGS = dict.fromkeys(("1", "true", "yes", "y", "x", "in", "add", "added"), 1.0)
FLAGS |= dict.fromkeys(("0", "false", "no", "n", "out", "remove", "removed"), 0.0)


def read_dated_groups(name: str, table: SideTable) -> tuple[Dated, list[str]]:
    """A grouping as positions in its labels, and those labels."""
    sheet = table.sheet()
    if sheet is not None and sheet.asset is None and sheet.date is not None:
        dates, assets, (codes, texts) = _wide(sheet, sheet.date)
    elif sheet is not None and sheet.asset is not None and (at := _dating(sheet)) is not None:
        column = sheet.group_column(name)
        (codes, texts), dates = sheet.texts([column])[column], sheet.days(at)
        assets = _assets(sheet, sheet.asset)
        if np.isnat(dates).any() and sheet.spell:
            dates = np.where(np.isnat(dates), ALWAYS[0], dates)
    else:
        if sheet is not None and sheet.asset is not None:
            table = table.with_column(sheet.names[sheet.group_column(name)])
        fixed = load_groups(table.source, **table.options)
        codes, labels = pd.factorize(fixed)
        return Dated(ALWAYS, list(fixed.index), 1.0 * codes[None]), list(labels)
    spellings: dict[str, str] = {}
    for at in pd.unique(codes[np.argsort(dates, kind="stable")]):  # the earliest spelling stands
        if key := group_key(texts[at]):
            spellings.setdefault(key, " ".join(texts[at].split()))
    places = {key: float(at) for at, key in enumerate(spellings)}
    values = np.array([places.get(group_key(text), np.nan) for text in texts])[codes]
    labels = list(spellings.values())
    _check_one_group(dates, assets, values, labels)
    return _pivot(dates, assets, values), labels


def read_universe(given: Any) -> Dated:
    """Who is a member (1) and who is not (0), from a list, spells or a dated table."""
    if isinstance(given, list | tuple | set | pd.Index | np.ndarray):
        return _always(sorted(set(map(str, given))))
    table = SideTable.of(given)
    if isinstance(table.source, Mapping):
        return _always([str(asset) for asset, flag in table.source.items() if flag])
    if (sheet := table.sheet()) is None:
        raise DataError("A universe is one file, not a folder.")
    if sheet.asset is None and sheet.date is not None:
        dates, assets, cells = _wide(sheet, sheet.date)
        return _from_rows(dates, assets, *_flags(*cells))
    if sheet.asset is None:
        raise DataError("No column names the assets. Call it asset, or set asset_column.")
    assets = _assets(sheet, sheet.asset)
    if sheet.spell:
        return _from_spells(sheet, assets, *sheet.spell)
    flags, marks_leavers = _flag_column(sheet, len(assets))
    dates = np.repeat(ALWAYS, len(assets)) if sheet.date is None else sheet.days(sheet.date)
    if any("," in asset for asset in set(assets)):  # each row lists the members of its date
        lists = [re.findall(r"[^\s,'\"\[\]]+", asset) for asset in assets]
        rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
        dates, flags, assets = dates[rows], flags[rows], np.concatenate(lists, dtype=object)
    return _from_rows(dates, assets, flags, marks_leavers)


def _always(assets: list[str]) -> Dated:
    return Dated(ALWAYS, assets, np.ones((1, len(assets))))


def _dating(sheet: Sheet) -> int | None:
    """The column from whose date a group holds. A lone "date added" is of an index, not a group."""
    return sheet.spell[0] if sheet.spell and sheet.spell[1] is not None else sheet.date


def _assets(sheet: Sheet, column: int) -> np.ndarray:
    codes, texts = sheet.texts([column])[column]
    skipped = ["" if t.startswith("#") or t == sheet.names[column] else t for t in texts]
    return np.array(skipped, object)[codes]


def _wide(sheet: Sheet, date: int) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, list[str]]]:
    """The date, asset and cell of every entry of a table with a column for each asset."""
    days, columns = sheet.days(date), sheet.texts(list(sheet.others))
    texts = sorted({text for _, own in columns.values() for text in own})
    index = pd.Index(texts, object)
    codes = np.concatenate([index.get_indexer(own)[rows] for rows, own in columns.values()])
    assets = np.repeat(np.array(list(sheet.others.values()), object), len(days))
    return np.tile(days, len(columns)), assets, (codes, texts)


def _flags(codes: np.ndarray, texts: list[str]) -> tuple[np.ndarray, bool]:
    """1, 0 or NaN for each cell, and whether the cells are flags that mark leavers as well.

    Any other number, such as an index weight, marks a member.
    """
    known = [FLAGS.get(text.lower().removesuffix(".0")) for text in texts]
    blanks = [flag is None and is_null(text) for text, flag in zip(texts, known, strict=True)]
    others = [t for t, k, b in zip(texts, known, blanks, strict=True) if k is None and not b]
    if odd := [text for text in others if not is_number(text)]:
        raise DataError(f"{odd[0]!r} does not say who is a member. Use 1 and 0, or true and false.")
    flags = np.where(blanks, np.nan, [1.0 if flag is None else flag for flag in known])
    return flags[codes], not others and 0.0 in known


def _flag_column(sheet: Sheet, rows: int) -> tuple[np.ndarray, bool]:
    """The flags of a long table. Where it has none, every row is a member's."""
    flagged = pick(sheet.names, sheet.reading.column) or [
        at
        for at in sheet.others
        if (cells := sheet.sample(at))
        and all(cell.lower().removesuffix(".0") in FLAGS for cell in cells)
    ]
    if len(flagged) > 1:
        raise sheet.ask_for_column("the membership", {at: sheet.names[at] for at in flagged})
    return _flags(*sheet.texts(flagged)[flagged[0]]) if flagged else (np.ones(rows), False)


def _from_rows(
    dates: np.ndarray, assets: np.ndarray, flags: np.ndarray, marks_leavers: bool
) -> Dated:
    """Where leavers are marked, a flag holds until the next. Otherwise each date lists all."""
    table = _pivot(dates, assets, flags)
    return table if marks_leavers else table._replace(values=np.nan_to_num(table.values))


def _from_spells(sheet: Sheet, assets: np.ndarray, start: int, end: int | None) -> Dated:
    """A spell includes its first and last day. A blank start or end leaves it open."""
    first = sheet.days(start)
    last = np.full(len(first), "NaT", first.dtype) if end is None else sheet.days(end)
    if len(odd := np.flatnonzero(last < first)):
        raise DataError(
            f"Row {sheet.line(odd[0])}: the spell of {assets[odd[0]]} ends before it starts."
        )
    named_rows = assets != ""
    first, last = np.where(np.isnat(first), ALWAYS[0], first)[named_rows], last[named_rows]
    columns, labels = pd.factorize(assets[named_rows])
    ends = ~np.isnat(last)
    dates = np.unique(np.concatenate([first, last[ends] + DAY]))
    changes = np.zeros((len(dates), len(labels)), np.int32)
    np.add.at(changes, (dates.searchsorted(first), columns), 1)
    np.add.at(changes, (dates.searchsorted(last[ends] + DAY), columns[ends]), -1)
    return Dated(dates, list(labels), 1.0 * (changes.cumsum(axis=0) > 0))


def _check_one_group(
    dates: np.ndarray, assets: np.ndarray, values: np.ndarray, labels: list[str]
) -> None:
    rows = pd.DataFrame({"date": dates, "asset": assets, "group": values}).dropna()
    rows = rows[rows["asset"] != ""].drop_duplicates()
    if len(clashes := rows[rows.duplicated(["date", "asset"], keep=False)]):
        (date, asset), both = next(iter(clashes.groupby(["date", "asset"])["group"]))
        one, other = (labels[int(code)] for code in both.iloc[:2])
        raise DataError(f"{asset} is in both {one!r} and {other!r} on {date:%Y-%m-%d}. Keep one.")


def _pivot(dates: np.ndarray, assets: np.ndarray, values: np.ndarray) -> Dated:
    kept = (assets != "") & ~np.isnan(values)
    last = np.flatnonzero(~np.isnat(dates)).max(initial=0)  # what follows is a footer
    if len(undated := np.flatnonzero((kept & np.isnat(dates))[:last])):
        raise DataError(f"A row of {assets[undated[0]]} has no date.")
    if not (kept := kept & ~np.isnat(dates)).any():
        raise DataError("There are no rows of data.")
    days, rows = np.unique(dates[kept], return_inverse=True)
    columns, labels = pd.factorize(assets[kept])
    table = assemble(
        days, list(labels), (rows, columns), values[kept], {}, lambda n: f"entry {n + 1}"
    )
    return Dated(days, table.assets, table.values)
