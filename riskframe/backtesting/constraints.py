"""The constraints that a user can set."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from riskframe.backtesting.inputs import Data, DataOrName
from riskframe.backtesting.varying import limit_on, numbers_in, read_limit, read_varying
from riskframe.core.errors import OptionError, concerning, suggest
from riskframe.core.options import check_range
from riskframe.signals.reading import read_grouping

#: The key of the group bounds that every group has.
EVERY_GROUP = ""

_FRACTION = "Write 5% as 0.05."
#: The limits on each weight and on the whole portfolio, with the range that each may take.
_BY_ASSET = {"min_weight": (-2, 2), "max_weight": (-2, 2), "max_active_weight": (0, 2)}
_WHOLE = {
    "max_leverage": (1e-6, np.inf, ""),
    "max_turnover": (0, 4, _FRACTION),
    "max_tracking_error": (1e-6, 0.99, _FRACTION),
    "target_volatility": (1e-6, 1.5, _FRACTION),
}
_BANDS = ("factor_bounds", "group_bounds", "field_bounds")


@dataclass
class Constraints:
    """The options of a backtest that limit the weights. They apply to any strategy."""

    long_only: bool | None = None
    min_weight: Data = None
    max_weight: Data = None
    max_active_weight: Data = None
    max_leverage: Data = None
    max_turnover: Data = None
    factor_neutral: bool | list[str] = False
    factor_bounds: Any = None
    groups: DataOrName = None
    group_bounds: Any = None
    ungrouped: str | None = None
    field_bounds: Any = None
    active_bounds: bool = False
    max_tracking_error: Data = None
    target_volatility: Data = None

    def __post_init__(self) -> None:
        for name, (least, most) in _BY_ASSET.items():
            setattr(self, name, value := read_varying(name, getattr(self, name)))
            check_range(name, numbers_in(value), least, most, _FRACTION)
        for name, allowed in _WHOLE.items():
            setattr(self, name, value := read_limit(name, getattr(self, name)))
            check_range(name, numbers_in(value), *allowed)
        if self.long_only and (numbers_in(self.min_weight) < 0).any():
            raise OptionError("long_only contradicts a negative min_weight.", option="long_only")
        low, high = self.min_weight, self.max_weight
        if isinstance(low, float) and isinstance(high, float) and low > high:
            raise OptionError(
                f"min_weight ({low:g}) is above max_weight ({high:g}).", option="min_weight"
            )
        if not (self.group_bounds is None or isinstance(self.group_bounds, Mapping)):
            self.group_bounds = {EVERY_GROUP: self.group_bounds}
        for name in _BANDS:
            setattr(self, name, _read_bands(name, getattr(self, name)))
        with concerning("groups"):
            self.groups = read_grouping(self.groups)
        if isinstance(self.groups, pd.Series):
            self.check_groups(self.groups.unique().tolist())

    def check_groups(self, labels: list[str]) -> None:
        """Refuse bounds on a group that there is not."""
        known = [*map(str, labels), *filter(None, [self.ungrouped])]
        check_names("group_bounds", self.group_bounds.keys() - {EVERY_GROUP}, known)

    def on(self, date: pd.Timestamp) -> Self:
        """A copy in which each limit on the whole portfolio is its number on that date."""
        dated = copy(self)
        for name in _WHOLE:
            setattr(dated, name, limit_on(name, getattr(self, name), date))
        for name in _BANDS:
            bands = getattr(self, name).items()
            setattr(dated, name, {k: [limit_on(name, x, date) for x in pair] for k, pair in bands})
        return dated

    @property
    def active(self) -> bool:
        """Whether anything is limited."""
        names = {field.name for field in fields(self)} - {"groups", "ungrouped", "active_bounds"}
        return any(_is_set(getattr(self, name)) for name in names)

    @property
    def use_model(self) -> bool:
        """Whether a limit is measured with the forecast or the loadings."""
        risks = self.max_tracking_error, self.target_volatility
        return any(map(_is_set, (self.factor_neutral, self.factor_bounds, *risks)))

    @property
    def against_benchmark(self) -> str | None:
        """An option that is set and needs a benchmark, if there is one."""
        names = "max_tracking_error", "max_active_weight", "active_bounds"
        return next((name for name in names if _is_set(getattr(self, name))), None)


def check_names(option: str, names: Any, known: Any) -> None:
    """Refuse a factor, group or field that an option names and the model lacks."""
    for name in names:
        if name not in known:
            kind = option.partition("_")[0]
            raise OptionError(
                f"{option} names no {kind} {name!r}. {suggest(name, known)}", option=option
            )


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, bool | list | dict) else value is not None


def _read_bands(option: str, given: Any) -> dict[str, list]:
    """[low, high] by name. Either may be dated."""
    if not (given is None or isinstance(given, Mapping)):
        raise OptionError(f"{option} must give [low, high] by name.", option=option)
    bands = {}
    for name, pair in (given or {}).items():
        sides = list(pair) if isinstance(pair, list | tuple | np.ndarray) else []
        sides = [read_limit(option, side) for side in sides if side is not None]
        fixed = [side for side in sides if isinstance(side, float)]
        if len(sides) != 2 or np.isnan(fixed).any() or fixed != sorted(fixed):
            which = f" for {name!r}" * (name != EVERY_GROUP)
            raise OptionError(
                f"{option}{which} must be [low, high], not {pair!r:.60}.", option=option
            )
        bands[str(name)] = sides
    return bands
