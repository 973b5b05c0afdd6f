"""Which columns of numbers to read, and whose they are, by a header of one or more rows."""

import re
from collections import defaultdict

from riskframe.core.currencies import HEADING_UNITS
from riskframe.core.errors import DataError, listed
from riskframe.core.options import spell
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.words import (
    FIELDS,
    Row,
    best,
    may_be_ticker,
    pick,
    plain,
    role,
    vocabulary,
)

_SEPARATOR = re.compile(r"[_.\s:|/,-]+")
_WORD = re.compile(r"[^\W_]+")
_SHARE_CLASS = re.compile(r"[A-Z\d]+[-.][A-Z]{1,4}")
#: The roles of the words that make "QRA Volume" a field of QRA.
_OTHER_FIELDS = {"open", "high", "low", "volume", "previous close", "change", "return"}
_OTHER_FIELDS |= {"other", "ratio", "money", "shares"}
#: Those that also end the names of assets, as in "High Yield" and "Low Vol".
_ALSO_STYLES = {"dividend", "vol", "volatility", "yield", "beta", "shares", "return", "change"}
_ALSO_STYLES |= {"open", "high", "low"}


def choose_numbers(
    rows: list[list[str]],
    date: int,
    numeric: list[int],
    long: bool,
    reading: Reading,
    roles: tuple[str, ...],
) -> tuple[Row, str, dict[str, Row]]:
    """The columns to read, the name of their field if any, and the columns of each other field.

    Each column comes with its asset, or with "" where the header names only fields.
    """
    header = [{at: row[at] for at in numeric} for row in rows]
    captions = [row[date] for row in rows]
    if not any(any(row.values()) for row in header):
        if len(numeric) > 1:
            raise DataError("There is no header row that names the columns. Add one.")
        return {numeric[0]: ""}, "", {}
    fields: Row | None = None
    if reading.layout is None and not long and (parts := _split(header[-1])):
        header, captions = [*header[:-1], *parts], [*captions[:-1], "asset", ""]
    for at in reversed(range(len(header) if reading.layout is None else 0)):
        row = _spread(header[at]) if len(header) > 1 else header[at]
        if _are_fields(list(row.values()), roles, reading.column):
            fields = row
            del header[at], captions[at]
            break
    if fields is None and long:
        fields = _names(header, captions, numeric)
    if fields is None:
        names = _names(header, captions, numeric)
        chosen = pick(names, reading.column) or numeric
        assets, others = _without_other_fields({at: names[at] for at in chosen}, reading)
        return assets, "", others
    chosen = pick(fields, reading.column) or best(fields, roles)
    if not chosen and len(set(fields.values())) > 1:
        raise DataError(
            f"Set column to the one to read, of {listed(dict.fromkeys(fields.values()), 12)}."
        )
    chosen = chosen or numeric
    if len(chosen) == 1 and not (long or reading.column):
        _check_one_asset(fields[chosen[0]], list(fields.values()))
    if len(chosen) > 1 and header:
        names = _names([_spread(row) for row in header], captions, chosen)
    else:  # a name counts if it stands above every field of the one asset
        whole = [row for row in header if len(set(row.values())) == 1]
        names = next((row for row in whole if not _is_unit(row[chosen[0]])), {})
    by_field: dict[str, Row] = defaultdict(dict)
    for at in numeric:
        by_field[fields[at]][at] = names.get(at, "")
    others = {name: row for name, row in by_field.items() if row.keys().isdisjoint(chosen)}
    assets, among = _without_other_fields({at: names.get(at, "") for at in chosen}, reading)
    return assets, fields[chosen[0]], others | among


def _without_other_fields(names: Row, reading: Reading) -> tuple[Row, dict[str, Row]]:
    """The assets, and the columns that are a field of one, like "QRA Volume" beside "QRA.L"."""
    if len(names) < 2 or reading.layout or reading.assets:
        return names, {}
    words = {at: tuple(_WORD.findall(name)) for at, name in names.items()}
    cuts = {
        at: cut
        for at, name in names.items()
        if len(words[at]) > 1 and not _SHARE_CLASS.fullmatch(name) and (cut := _cut(words[at]))
    }
    owners = defaultdict(list)
    for at in (names.keys() - cuts.keys()) if cuts else ():
        for length in range(1, len(words[at]) + 1):
            owners[words[at][:length]].append(at)
    others: dict[str, Row] = defaultdict(dict)
    for at, (stem, field) in cuts.items():
        fitting = [other for other in owners[stem] if words[other] == stem] or owners[stem]
        if len(fitting) == 1:
            rest = words[fitting[0]][len(stem) :]
            if not rest or rest[0].isupper() or plain(field) not in _ALSO_STYLES:
                others[field][at] = names[fitting[0]]
    _check_no_unknown_field({words[at] for at in names if at not in cuts})
    taken = {at for columns in others.values() for at in columns}
    return {at: name for at, name in names.items() if at not in taken}, others


def _cut(words: tuple[str, ...]) -> tuple[tuple[str, ...], str] | None:
    """The other words of a name, and the longest field that it ends or begins with."""
    known = vocabulary()
    for size in range(min(len(words) - 1, 3), 0, -1):
        for stem, field in (words[:-size], words[-size:]), (words[size:], words[:size]):
            if known.get("".join(field).casefold(), ("",))[0] in _OTHER_FIELDS:
                return stem, " ".join(field)
    return None


def _check_no_unknown_field(names: set[tuple[str, ...]]) -> None:
    """Refuse "A, A Score, B, B Score", in which every asset has a twin with the same ending."""
    stems, endings = {name[:1] for name in names}, {name[1:] for name in names}
    if len(stems) < 2 or len(stems) * len(endings) != len(names):
        return
    # A class of share or an exchange, as in "BRK B" or "VOD LN Equity", is no field.
    odd = {words for words in endings if words and (len(words[0]) > 2 or words[0].islower())}
    if odd and odd != endings:
        twin = min(stems) + min(odd)
        raise DataError(
            f"The column {' '.join(twin)!r} may be an asset, or another field of {twin[0]}. Set "
            f"{spell('assets')} to those to read, or {spell('layout', 'wide')} to read them all."
        )


def _are_fields(names: list[str], roles: tuple[str, ...], wanted: str | None) -> bool:
    """Whether these name fields. LOW and OPEN are also tickers, and Value is also a factor."""
    kinds = set(names)
    found = {role(name) for name in kinds} & FIELDS
    if len(kinds) == 1:
        return bool(found) and (bool(found & {*roles, "volume"}) or len(names) > 1)
    if len(kinds) > 200:
        return False
    counted = FIELDS if "price" in found else FIELDS - {"ratio"}  # ratios are factors too
    known = sum(role(name) in counted for name in kinds)
    if 2 * known < len(kinds):
        found -= {role(name) for name in kinds if may_be_ticker(name)}
    if found & {"adjusted", "close"} or {"open", "high", "low"} <= found:
        return True
    if {"bid", "ask"} <= set(map(plain, kinds)):
        return True
    if any(role(name) == "volume" and len(name) > 3 for name in kinds):
        return True
    tickers = all(map(may_be_ticker, kinds))
    share = 1 if tickers else 0.6
    return known >= share * len(kinds) and bool(found & set(roles) or wanted)


def _check_one_asset(chosen: str, names: list[str]) -> None:
    """Refuse to pass over columns that may as well be assets or factors as fields."""
    unknown = [name for name in names if name != "?" and not role(name)]
    among_tickers = len(unknown) == len(names) - 1 and sum(map(str.isupper, unknown)) > 1
    all_capitals = chosen.isupper() and not may_be_ticker(chosen)  # as fields are in some files
    if (among_tickers and not all_capitals) or (unknown and role(chosen) == "value"):
        raise DataError(
            f"The columns {listed(names, 12)} may be one asset's fields, or several assets. "
            f"Set {spell('column', chosen)} to read that alone, or {spell('layout', 'wide')} to "
            "read them all."
        )


def _split(row: Row) -> tuple[Row, Row] | None:
    """The assets and fields of names like AAPL_Close, Close_AAPL or ('Close', 'AAPL')."""
    if not all(_SEPARATOR.search(name) and not role(name) for name in row.values()):
        return None
    for field_first in (False, True):
        assets, fields = {}, {}
        for at, name in row.items():
            name = re.sub(r"^\(['\"]|['\"]\)$|['\"](?=, )|(?<=, )['\"]", "", name)
            cuts = [(name[: gap.start()], name[gap.end() :]) for gap in _SEPARATOR.finditer(name)]
            pairs = [cut[::-1] for cut in reversed(cuts)] if field_first else cuts
            if pair := next((pair for pair in pairs if role(pair[1]) in FIELDS), None):
                assets[at], fields[at] = pair
        found = {role(name) for name in fields.values()}
        priced = found & {"adjusted", "close"} or ("price" in found and len(found) > 1)
        if priced and len(fields) >= 0.75 * len(row):
            return {at: assets.get(at, "") for at in row}, {at: fields.get(at, "?") for at in row}
    return None


def _spread(row: Row) -> Row:
    """A header row with each merged cell repeated over the blanks to its right."""
    last = ""
    return {at: (last := cell or last) for at, cell in row.items()}


def _names(header: list[Row], captions: list[str], columns: list[int]) -> Row:
    """The header row that tells these columns apart best."""

    def merit(at: int) -> tuple[int, bool, bool, int]:
        kind = role(captions[at])
        names = {header[at][column] for column in columns} - {""}
        return len(names), kind == "asset" and captions[at].lower() != "name", kind == "date", at

    return header[max(range(len(header)), key=merit)]


def _is_unit(name: str) -> bool:
    return not any(map(str.isalnum, name)) or name in HEADING_UNITS
