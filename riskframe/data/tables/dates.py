"""Dates as they are typed. The local trading date counts, and day and month are never guessed."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from riskframe.core.errors import DataError
from riskframe.core.options import spell
from riskframe.data.tables.reading import Reading
from riskframe.data.tables.words import plain

_MONTHS = [
    "january januar janvier enero janeiro gennaio januari",
    "february februar fevrier febrero fevereiro febbraio februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei maj",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august aout agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dezembro dicembre",
]
_MONTH = {
    name[:letters]: month
    for month, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for letters in (3, 4, None)
}
_TIME = re.compile(
    r"[T\s,]+(\d{1,2}):(\d\d)(?::\d\d(?:[.,]\d+)?)?\s*([AaPp][Mm])?\s*"
    r"(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?|[A-Z]{3,4})?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|\s*\(\w\)$", re.IGNORECASE)
_PARTS = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d_年月日년월일]+)")
_SHAPE = re.compile(r"\w+(?:[-/.,\s]+\w+){0,4}\.?")
#: Everything in a file's name that has the shape of a date, even where two overlap.
_IN_NAME = re.compile(
    r"(?<!\d)(?=(\d{1,4}[-_. ]\d\d?[-_. ]\d{1,4}|\d\d?[-_ ]?[A-Za-z]{3}[-_ ]?\d{2,4}|\d{8}|\d{6}"
    r"|\d{4}[-_]\d\d)(?!\d))"
)
_FIRST_YEAR, _LAST_YEAR = 1700, 2261

#: A date as read day first, month first and year first: None where that reading does not fit.
Readings = tuple[date | None, date | None, date | None]
_NO_DATE: Readings = (None, None, None)


def is_date(cell: str, reading: Reading, expected: bool = False) -> bool:
    """Whether a cell is a date. Serial numbers and bare years count only where one is expected."""
    return any(_readings(cell, reading.date_format, None, expected))


def is_unix_time(cell: str, date_cell: str, reading: Reading) -> bool:
    """Whether a number counts seconds, or parts of them, from 1970 to the date beside it."""
    if not re.fullmatch(r"\d{9,}(?:\.\d*)?|\d\.\d+[eE]\+?(?:0?9|1\d)", cell):
        return False
    moment = _readings(f"{float(cell):.0f}", None, None, True)[0]
    days = filter(None, _readings(date_cell, reading.date_format, None, True))
    return moment is not None and any(abs(day - moment).days <= 1 for day in days)


def read_dates(column: pl.Series, reading: Reading, expected: bool) -> np.ndarray:
    """The day of each cell, or NaT."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone and reading.timezone:
        column = column.dt.convert_time_zone(reading.timezone)
    elif isinstance(dtype, pl.Datetime) and dtype.time_zone == "UTC":
        column = column.cast(pl.String)
    if column.dtype.is_temporal():
        return column.dt.date().to_numpy()
    if not reading.date_format and len(column) < 50_000 and column.dtype == pl.String:
        iso = column.str.to_date("%Y-%m-%d", strict=False, cache=False)
        if iso.null_count() == column.null_count() and column.str.contains(r"^\d{4}-").all():
            return iso.to_numpy()
    codes, texts = distinct(column)
    found = [_readings(t.strip(), reading.date_format, reading.timezone, expected) for t in texts]
    days = _choose(found, texts, reading.dayfirst)
    if reading.timezone is None:
        _check_zone(days, texts)
    return days[codes]


def days_in_names(names: dict[Path, str], reading: Reading) -> dict[Path, str]:
    """The ISO date in each file's name, read in the one order of day and month that fits all."""
    texts = {file: text for file, name in names.items() if (text := _date_in(name, reading))}
    cells = list(texts.values())
    if not reading.date_format and not all(is_date(cell, reading) for cell in cells):
        cells = [_year_last(cell) for cell in cells]
    days = read_dates(pl.Series(cells), reading, False) if cells else np.array([])
    return {file: str(day) for file, day in zip(texts, days, strict=True) if not np.isnat(day)}


def _date_in(name: str, reading: Reading) -> str:
    """The first date in a name, or "". A full one goes before a short one, such as an account."""
    texts = _IN_NAME.findall(name)
    if not reading.date_format:
        texts = [re.sub(r"_|(?<=\d)(?=[A-Za-z])|(?<=[A-Za-z])(?=\d)", "-", text) for text in texts]
    dates = [text for text in texts if is_date(text, reading) or is_date(_year_last(text), reading)]
    return max(dates, key=lambda text: sum(map(str.isalnum, text)) >= 8, default="")


def _year_last(text: str) -> str:
    """Digits such as 310124 or 31012024, cut into their three parts."""
    return re.sub(r"^(\d\d)(\d\d)(\d+)$", r"\1/\2/\3", text)


def distinct(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """The distinct cells of a column as text, and the position of each row's among them."""
    if len(column) > 1000 and len(column[:100].rle()) < 20:  # sorted, so each run is read once
        lengths, values = column.rle().struct.unnest()
        if len(values) < len(column) / 2:
            codes, names = distinct(values)
            return codes.repeat(lengths.to_numpy()), names
    if column.dtype.is_float():
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = column.cast(pl.String).fill_null("")
    texts = text.unique().sort()
    return text.cast(pl.Enum(texts)).to_physical().to_numpy(), texts.to_list()


def _choose(found: list[Readings], texts: list[str], dayfirst: bool | None) -> np.ndarray:
    """The one reading that fits all the dates."""
    options = np.array([[day.toordinal() if day else 0 for day in row] for row in found], int)
    options = options.reshape(-1, 3).T
    misfits = (options == 0) & options.any(axis=0)
    fits = ~misfits.any(axis=1)
    if dayfirst is not None:
        chosen = 0 if dayfirst else 1
    elif fits[0] and fits[1] and (options[0] != options[1]).any():
        raise DataError(
            f"Dates such as {texts[(options[0] != options[1]).argmax()]!r} fit both day first and "
            f"month first. Set {spell('dayfirst', True)} or {spell('dayfirst', False)}."
        )
    else:
        chosen = int(misfits[:2].sum(axis=1).argmin())
        dated = options[:, options.any(axis=0)]
        if fits[2] and dated.size and np.ptp(dated[2]) < np.ptp(dated[chosen]):
            raise DataError(
                f"Dates such as {texts[options[2].argmax()]!r} may begin with the year. "
                f"Set their format, for example {spell('date_format', '%y/%m/%d')}."
            )
    days = np.datetime64("0000-12-31") + options[chosen].astype("timedelta64[D]")
    return np.where(options[chosen] > 0, days, np.datetime64("NaT", "D"))


def _check_zone(days: np.ndarray, texts: list[str]) -> None:
    """Midnight east of Greenwich is the day before in UTC: Sundays appear and Fridays vanish."""
    if not np.is_busday(days, "Fri").any() and (sundays := np.is_busday(days, "Sun")).sum() > 1:
        text = texts[sundays.argmax()]
        if re.search(r"[T ][12]\d:.*(Z|UTC|\+00:?00)$|^\d{9,}$", text):
            raise DataError(
                f"Times such as {text!r} are in UTC, which puts trading days on Sundays. "
                f"Set the market's zone, for example {spell('timezone', 'Asia/Tokyo')}."
            )


@lru_cache(maxsize=131_072)
def _readings(text: str, form: str | None, zone: str | None, expected: bool) -> Readings:
    with suppress(ValueError, OverflowError, KeyError, re.error):
        if form:
            return (_local(datetime.strptime(text, form), zone),) * 3
        if number := re.fullmatch(r"(\d+)(\.\d+)?", text):
            return (_from_number(number[1], number[2] or "", zone, expected),) * 3
        if time := _TIME.search(text):
            if zone and time[4]:
                stamp = re.sub(r"\s*(UTC|GMT)$", "Z", text)
                return (_local(datetime.fromisoformat(stamp), zone),) * 3
            text = text[: time.start()]
        text = _WEEKDAY.sub("", text)
        if _SHAPE.fullmatch(text):
            return _from_parts(_PARTS.findall(text))
    return _NO_DATE


def _local(moment: datetime, zone: str | None) -> date:
    return (moment.astimezone(ZoneInfo(zone)) if zone and moment.tzinfo else moment).date()


def _from_number(digits: str, fraction: str, zone: str | None, expected: bool) -> date | None:
    size = len(digits)
    if size in (6, 8) and not fraction.strip(".0"):
        return _day(digits[:4], digits[4:6], digits[6:])
    if not expected:
        return None
    if size == 4:
        return None if fraction.strip(".0") else _day(digits, "12", "")
    if size == 5:  # a spreadsheet's serial number
        return date(1899, 12, 30) + timedelta(int(digits))
    if size in (9, 10, 12, 13, 15, 16, 18, 19):  # seconds since 1970, or thousandths of them
        seconds = int(digits) // 1000 ** ((size - 9) // 3)
        return _local(datetime.fromtimestamp(seconds, UTC), zone)
    return None


def _from_parts(parts: list[tuple[str, str]]) -> Readings:
    numbers = [number for number, _ in parts if number]
    words = [plain(word) for _, word in parts if word and word != "de"]
    match words, numbers:
        case [], [first, month, last] if len(first) == 4:
            day = _day(first, month, last)
        case [], [first, middle, last]:
            return _day(last, middle, first), _day(last, first, middle), _day(first, middle, last)
        case [] | ["m"], [first, last] if 4 in (len(first), len(last)):
            day = _day(first, last, "") if len(first) == 4 else _day(last, first, "")
        case [], [compact] if len(compact) == 8:
            day = _day(compact[:4], compact[4:6], compact[6:])
        case ["q"], [first, last] if 4 in (len(first), len(last)):
            year, quarter = (first, last) if len(first) == 4 else (last, first)
            day = _day(year, 3 * int(quarter), "")
        case [month], [first, last]:
            year, number = (first, last) if len(first) == 4 else (last, first)
            day = _day(year, _MONTH[month], number)
        case [month], [year]:
            day = _day(year, _MONTH[month], "")
        case _:
            day = None
    return day, day, day


def _day(year: str, month: str | int, day: str) -> date | None:
    """A date, or the end of the month if there is no day. Two-digit years are not in the future."""
    number = int(year)
    if len(year) == 2:
        number += 2000 if 2000 + number <= date.today().year + 5 else 1900
    if _FIRST_YEAR <= number <= _LAST_YEAR and len(day) <= 2:
        with suppress(ValueError):
            return date(number, int(month), int(day or monthrange(number, int(month))[1]))
    return None
