"""Numbers as they are typed: currency signs, separators, percents and null markers."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from riskframe.core.currencies import QUOTE_UNITS
from riskframe.core.errors import DataError
from riskframe.core.options import spell

#: The usual codes for a missing number.
NULL_CODES = (-99.99, -999.0, -9999.0)
#: Text that stands for no number. A lone capital is a code, as in statistical packages.
_NULL = (
    r"^(?:[-–—.?*]*|\.?[A-Z]|(?i:n[./]?[ad]\.?|-?nan|nat|null|none|nil|missing|k\.a\.|<na>|\\n)"
    r"|#(?:N/A|NV|NA|DIV/0|VALUE|REF|NUM|NAME|NULL|WERT|ERROR|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|GETTING).*|\$\$ER.*)$"
)
_CODES = "|".join(sorted(QUOTE_UNITS))
_CURRENCY = rf"(?:US|[ACRS]|AU|HK|NZ)?[$€£¥₹₩₽₺₪¢円元]|{_CODES}|kr\.?|zł|Fr\."
RATIO = r"^\s*(\d+(?:\.\d+)?)[\s-]*(?::|/|for)[\s-]*(\d+(?:\.\d+)?)\s*$"
_GROUPING = r"[\s'’]"
_SCALES = {"%": 0.01, "k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9, "bp": 1e-4, "bps": 1e-4}
_SCALE = "|".join(_SCALES)
_is_null = re.compile(_NULL).match
_decoration = re.compile(rf"{_CURRENCY}|{_GROUPING}|[-−–+()]|(?:{_SCALE})\)?$")
_digits = re.compile(r"[.,]?\d[\d.,]*(?:[eE]\d+)?|(?i:inf|infinity)").fullmatch


def _proof(mark: str, other: str) -> str:
    """Digits that can only be read with ``mark`` as the decimal mark."""
    return (
        rf"[{mark}](?:\d{{1,2}}|\d{{4,}})(?:[eE]|$)|(?:^0?|\d{{4}})[{mark}]\d"
        rf"|[{other}]\d+[{mark}]|[{other}]\d+[{other}]\d{{3}}$"
    )


_PROOFS = {".": _proof(".", ","), ",": _proof(",", ".")}


def is_null(cell: str) -> bool:
    """Whether a cell is blank or a marker for a missing number."""
    return bool(_is_null(cell))


def is_number(cell: str) -> bool:
    """Whether a cell is a number in some spelling."""
    return bool(_digits(cell) or _digits(_decoration.sub("", cell)))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if one of these numbers shows which it is."""
    for cell in cells:
        digits = _decoration.sub("", cell)
        for mark, proof in _PROOFS.items():
            if re.search(proof, digits) and _digits(digits):
                return mark
    return None


def read_numbers(
    frame: pl.DataFrame,
    mark: str | None,
    usual: str | None,
    place: Callable[[int, int], str],
    strict: bool = True,
) -> tuple[np.ndarray, bool]:
    """The (row, column) numbers of a frame, and whether they were written with percent signs.

    ``mark`` is the decimal mark if it is known, and ``usual`` the one to assume if no number
    shows it. ``place(row, column)`` names a cell in a message. Unless ``strict``, a cell that
    is not a number is missing, and no error.
    """
    texts = [at for at, dtype in enumerate(frame.dtypes) if not dtype.is_numeric()]
    if not texts:
        if not all(dtype.is_float() for dtype in frame.dtypes):
            frame = frame.cast(pl.Float64)
        return frame.to_numpy(order="c", writable=True).astype(float, copy=False), False
    columns, height = frame.get_columns(), frame.height
    text = pl.concat([columns[at].cast(pl.String) for at in texts])

    def cell(at: int) -> str:
        return f"{place(at % height, texts[at // height])} holds {text[at]!r:.60}"

    numbers, percent = _parse(text, mark or _infer_mark(text, usual, cell), cell, strict)
    numbers, percent = numbers.reshape(len(texts), height), percent.reshape(len(texts), height)
    bare = percent.any(axis=1, keepdims=True) & ~percent & (np.abs(numbers) > 0)
    if strict and bare.any():
        raise DataError(
            f"{cell(int(bare.argmax()))}, but others in that column have a percent sign. "
            "Write them all the same way."
        )
    values = np.empty(frame.shape)
    values[:, texts] = numbers.T
    for at in set(range(frame.width)).difference(texts):
        values[:, at] = columns[at].cast(pl.Float64).to_numpy()
    return values, bool(percent.any())


def with_ratios_divided(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells as text, with 4 for a split that is written 4:1, 4/1 or 4 for 1."""
    columns = []
    for text in cells.cast(pl.String):
        new, old = text.str.extract_groups(RATIO).struct.unnest().cast(pl.Float64)
        columns.append((new / old).cast(pl.String).fill_null(text).alias(text.name))
    return pl.DataFrame(columns)


def signed(sizes: np.ndarray, sides: pl.Series) -> np.ndarray:
    """Sizes made negative where a column of sides says short."""
    short = sides.cast(pl.String).str.contains(r"(?i)^\s*(?:short|sell|s)\s*$").fill_null(False)
    return np.where(short.to_numpy(), -np.abs(sizes), sizes)


def currencies(cells: pl.Series) -> list[str]:
    """The currency signs and codes that these cells bear."""
    return sorted(cells.cast(pl.String).str.extract(f"({_CURRENCY})").drop_nulls().unique())


def _infer_mark(text: pl.Series, usual: str | None, cell: Callable[[int], str]) -> str:
    digits = text.str.extract(r"([\d.,]*\d)")
    for mark, proof in _PROOFS.items():
        if digits.str.contains(proof).any():
            return mark
    # Points alone are decimals, unless whole numbers among them suggest 950 beside 1.050.
    commas, points = digits.str.contains(",", literal=True), digits.str.contains(".", literal=True)
    doubtful = commas | (points & bool(digits.str.contains(r"^[1-9]\d\d$").any()))
    if usual is None and doubtful.any():
        raise DataError(
            f"{cell(doubtful.arg_true()[0])}, which may have a decimal mark or a thousands "
            f"separator. Set {spell('decimal', '.')} or {spell('decimal', ',')}."
        )
    return usual or "."


def _parse(
    text: pl.Series, mark: str, cell: Callable[[int], str], strict: bool
) -> tuple[np.ndarray, np.ndarray]:
    quick = pl.first()
    if mark == ",":
        quick = quick.str.replace(",", ".", literal=True)
        quick = pl.when(~pl.first().str.contains(".", literal=True)).then(quick)
    parsed = text.to_frame().select(quick.cast(pl.Float64, strict=False)).to_series()
    numbers, percent = parsed.to_numpy(writable=True), np.zeros(len(text), bool)
    rest = (parsed.is_null() & text.is_not_null()).arg_true()
    rest = rest.filter(~text.gather(rest).is_in(["", "NA", "-", "null", "#N/A"]))
    if len(rest):
        found = _parse_decorated(text.gather(rest), mark)
        if strict and found["bad"].any():
            at = rest[found["bad"].arg_true()[0]]
            hint = f" with the decimal mark {mark!r}" if is_number(text[at].strip()) else ""
            raise DataError(f"{cell(at)}, which is not a number{hint}. Correct it or blank it.")
        numbers[rest], percent[rest] = found["number"].to_numpy(), found["percent"].to_numpy()
    return numbers, percent


def _parse_decorated(text: pl.Series, mark: str) -> pl.DataFrame:
    group = "," if mark == "." else "."
    typed, bare, scale = pl.col("typed"), pl.col("bare"), pl.col("scale")
    shape = rf"^[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d*)?"
    digits = bare.str.replace_all(group, "", literal=True).str.replace(mark, ".", literal=True)
    number = pl.when(bare.str.contains(shape + r"(?:[eE][-+]?\d+)?$")).then(
        digits.cast(pl.Float64, strict=False) * scale.replace_strict(_SCALES, default=1.0)
    )
    return (
        pl.LazyFrame({"typed": text})
        .select(typed.str.normalize("NFKC").str.strip_chars(' \t\r\n"'))
        .with_columns(
            bare=typed.str.replace_all(rf"{_CURRENCY}|{_GROUPING}", "")
            .str.replace("[−–]", "-")
            .str.replace(r"^\((.*)\)(%?)$|^([^-]+)-$", "-$1$2$3")
        )
        .with_columns(
            bare=bare.str.replace(f"(?:{_SCALE})$", ""), scale=bare.str.extract(f"({_SCALE})$")
        )
        .with_columns(number=number)
        .select(
            "number",
            percent=scale.is_in(["%", "bp", "bps"]).fill_null(False),
            bad=pl.col("number").is_null() & ~typed.str.contains(_NULL),
        )
        .collect()
    )
