"""The one reader of numbers that are typed with a unit: in Python, in flags and in TOML."""

import re
from typing import NamedTuple

_AMOUNT = re.compile(
    r"([-+]?)([$€£¥]?)((?:[\d_,]*\.?\d+|\d+\.)(?:e[-+]?\d+)?)\s*(%|bps?|k|mm?|bn?|)"
)
#: How many of a unit make 1. Dividing keeps 15% exactly 0.15.
_PARTS = {"%": 100, "bp": 10_000}
_MULTIPLES = {"k": 1e3, "m": 1e6, "mm": 1e6, "b": 1e9, "bn": 1e9}


class Amount(NamedTuple):
    """A number as it was typed: "50bp" is the ``figure`` 50 in the ``unit`` "bp"."""

    figure: float
    unit: str
    has_currency: bool

    @property
    def number(self) -> float:
        """The figure with its unit applied."""
        return self.figure * _MULTIPLES.get(self.unit, 1) / _PARTS.get(self.unit, 1)

    @property
    def is_fraction(self) -> bool:
        """Whether it is in percent or basis points."""
        return self.unit in _PARTS

    @property
    def is_money(self) -> bool:
        """Whether it has a currency's sign, or is in thousands, millions or billions."""
        return self.has_currency or self.unit in _MULTIPLES


def read_amount(text: str) -> Amount | None:
    """Read text such as "0.02", "2%", "50bp", "$250,000" or "1.5m". None if it is no such thing."""
    found = _AMOUNT.fullmatch(text.strip().lower().replace("−", "-"))
    if not found or re.search(r",(?!\d{3}(\D|$))", found[3]):
        return None
    sign, currency, digits, unit = found.groups()
    figure = float(sign + digits.replace(",", "").replace("_", ""))
    return Amount(figure, unit.removesuffix("s"), bool(currency))
