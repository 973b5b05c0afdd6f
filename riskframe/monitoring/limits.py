"""Limits on a portfolio's risk, stress losses, positions, groups and exposures."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from riskframe.core.amounts import read_amount
from riskframe.core.errors import OptionError, concerning, errors_in, suggest

#: Losses, of which the first three are the portfolio's own even where it has a benchmark.
RISKS = (
    *("value_at_risk", "expected_shortfall", "volatility"),
    *("tracking_error", "active_value_at_risk", "active_expected_shortfall"),
)
#: Measures of every stress, with the names that `rf.stress` has for them.
STRESSED = {"stress_loss": "loss", "drawdown": "drawdown", "daily_loss": "daily_loss"}
EXPOSURES = ("gross", "net", "long", "short", "cash")
#: Measures that are plain numbers, and no fractions of the capital.
NUMBERS = ("beta", "exposure", "days_to_liquidate")
#: Any other measure is the weight of a grouping, such as "sector" or "active_sector".
MEASURES = (*RISKS, *STRESSED, *EXPOSURES, *NUMBERS, "position", "active_position")
_OTHER_NAMES = {
    **{"var": "value_at_risk", "es": "expected_shortfall", "shortfall": "expected_shortfall"},
    **{"annual_volatility": "volatility", "loss": "stress_loss", "stress": "stress_loss"},
    **{"leverage": "gross", "factor": "exposure", "weight": "position"},
}
#: A bare number from here up is money.
LEAST_MONEY = 1000


@dataclass(frozen=True)
class Limit:
    """``low`` ≤ a measure ≤ ``high``, for one ``subject`` or, with none named, for every one."""

    measure: str
    #: An asset, a group, a factor or a stress.
    subject: str | None
    low: float
    high: float
    in_money: bool = False


def read_limits(limits: Any) -> list[Limit]:
    """Limits from a mapping, from text such as "value_at_risk=2%", from a file, or a list of those.

    A key is a measure, or "measure:subject". A level is a number, text such as "2%", "50bp" or
    "1.5m", or a range, as [low, high] or "low:high". One level bounds the measure both ways.
    """
    with concerning("limits"):
        return [limit for pair in _pairs(limits) for limit in _limits(*pair)]


def path_limits(limits: Iterable[Limit], capital: float | None) -> dict[str, list[float]]:
    """The limits that `rf.stress` follows along each path, as fractions of the ``capital``."""
    levels: dict[str, list[float]] = {}
    for limit in limits:
        if limit.measure not in STRESSED or limit.high <= 0:
            continue
        if not limit.in_money:
            levels.setdefault(STRESSED[limit.measure], []).append(limit.high)
        elif capital and limit.high <= capital:
            levels.setdefault(STRESSED[limit.measure], []).append(limit.high / capital)
    return levels


def _pairs(limits: Any) -> list[tuple[str, Any]]:
    if limits is None:
        return []
    if isinstance(limits, Limit):
        return [("", limits)]
    if isinstance(limits, Mapping):
        flat = []
        for key, level in limits.items():
            inner = level.items() if isinstance(level, Mapping) else [("", level)]
            flat += [(f"{key}:{subject}".rstrip(":"), value) for subject, value in inner]
        return flat
    if isinstance(limits, list | tuple):
        return [pair for item in limits for pair in _pairs(item)]
    if isinstance(limits, str) and "=" in limits and not Path(limits).is_file():
        parts = (
            re.split(r",(?=[^,=]*[A-Za-z][^,=]*=)", limits) if limits.count("=") > 1 else [limits]
        )
        return [(key, level) for key, _, level in (part.rpartition("=") for part in parts)]
    if isinstance(limits, str | PathLike) and Path(limits).expanduser().is_file():
        return _from_file(Path(limits).expanduser())
    raise OptionError(f"{str(limits)!r:.60} is no file, and no limit such as value_at_risk=2%.")


def _from_file(path: Path) -> list[tuple[str, Any]]:
    """TOML, or a table whose rows have a measure, perhaps a subject, and a level or a range."""
    if path.suffix.lower() == ".toml":
        try:
            document = tomllib.loads(path.read_text("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise OptionError(f'{path} is not TOML: {error}. Write 2% as "2%".') from None
        return _pairs(document.get("limits", document))
    from riskframe.data.sources import grid_of

    with errors_in(path):
        grid = grid_of(path, {}, "")[0]
        rows = [[cell.strip() for cell in row] for row in grid.rows()]
    pairs, header = list[tuple[str, Any]](), list[str]()
    for row in (row for row in rows if any(row) and not row[0].startswith("#")):
        if grid.decimal != ".":
            row = [re.sub(r"^([-+]?\d+),(\d+ ?\S*)$", r"\1.\2", cell) for cell in row]
        is_level = [at > 0 and all(map(read_amount, _ends(c))) for at, c in enumerate(row)]
        subjects = [at for at, name in enumerate(header) if name in ("subject", "name", "asset")]
        levels = [at for at, cell in enumerate(row) if cell and is_level[at] and at not in subjects]
        if not levels and not pairs and not (len(row) == 1 and "=" in row[0]):
            header = [cell.lower() for cell in row]
        elif not levels:
            pairs += _pairs(row[0]) if "=" in row[0] else [(row[0], "")]
        else:
            key = ":".join(filter(None, row[: levels[0]]))
            is_low = header[levels[0] : levels[0] + 1] in (["low"], ["min"], ["minimum"], ["lower"])
            level = ":".join(row[at] for at in levels) + ":" * (is_low and len(levels) == 1)
            pairs.append((key, level))
    if not pairs:
        raise OptionError(f"{path} holds no limit. Write rows such as value_at_risk,2%.")
    return pairs


def _ends(text: str) -> list[str]:
    return [end.strip() for end in re.split(r":|\.\.", text) if end.strip()]


def _limits(key: str, level: Any) -> list[Limit]:
    if isinstance(level, Limit):
        return [level]
    name, _, subject = (part.strip() for part in key.partition(":"))
    plain = re.sub(r"[ -]", "_", name.lower())
    measure = _OTHER_NAMES.get(plain, plain)
    if measure not in MEASURES:
        if not plain or get_close_matches(plain, MEASURES, 1, cutoff=0.85):
            raise OptionError(f"There is no limit on {name!r}. {suggest(plain, MEASURES)}")
        measure = name
    if subject and measure in (*RISKS, *EXPOSURES, "beta"):
        raise OptionError(f"A limit on {measure} is on the whole portfolio, not on {subject!r}.")
    if isinstance(level, str) and re.search(r":|\.\.", level):
        level = re.split(r":|\.\.", level)
    if not isinstance(level, list | tuple):
        high, in_money = _level(measure, level)
        if high < 0:
            raise OptionError(f"The limit on {key} is negative. Write a range as LOW:HIGH.")
        low = -np.inf if measure in (*RISKS, *STRESSED) else -high
        return [Limit(measure, subject or None, low, high, in_money)]
    if len(level) != 2:
        raise OptionError(f"A range for {key} needs a low and a high, not {level!r:.60}.")
    ends = [_level(measure, end) if end != "" else None for end in level]
    low, high = (end[0] if end else open for end, open in zip(ends, (-np.inf, np.inf), strict=True))
    kinds = {end[1] for end in ends if end and end[0]}
    if low > high or len(kinds) > 1 or not any(ends):
        raise OptionError(f"The range for {key} must go from low to high, in one unit.")
    return [Limit(measure, subject or None, low, high, True in kinds)]


def _level(measure: str, level: Any) -> tuple[float, bool]:
    """A level as a number, and whether it is money."""
    if isinstance(level, bool) or (amount := read_amount(str(level))) is None:
        raise OptionError(
            f"The limit on {measure} must be a level such as 2.5%, not {level!r:.60}."
        )
    number = amount.number
    if measure in NUMBERS or amount.is_fraction:
        return number, False
    if amount.is_money or abs(number) >= LEAST_MONEY:
        return number, True
    if abs(number) > (20 if measure in EXPOSURES else 1):
        raise OptionError(
            f"The limit on {measure} is {level}, which could be a percentage or money. Write "
            f"{number:g}%, or a fraction such as 0.1 for 10%."
        )
    return number, False
