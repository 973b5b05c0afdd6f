"""The contract of a factor discovery."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Window:
    """What a discovery sees on one date: copies of the past, for the assets that take part."""

    #: (day, asset): time-weighted and divided by ``scale``. A missing return has no weight.
    scaled: np.ndarray
    #: (day, asset): the returns behind ``scaled``, unweighted, and NaN where missing.
    returns: np.ndarray
    #: (day): the weights that multiply the returns, lower for older days. Their mean is 1.
    weights: np.ndarray
    #: (asset): the specific volatility that divides the returns.
    scale: np.ndarray
    #: (day): the last is the date of the loadings.
    dates: np.ndarray
    #: (asset): the labels, sorted.
    assets: np.ndarray
    #: Draw any random numbers from this, so that a fit repeats.
    seed: int


class Discovery(Protocol):
    """Finds loadings in a window.

    Optional members, which the engine looks for by name:

    ``discover_many(windows, factors)``
        The (window, asset, factor) loadings of a whole `Windows` batch. It replaces ``discover``.
    ``unscaled = True``
        The loadings describe ``window.returns``, not ``window.scaled``.
    ``market_first = True``
        A factor that moves nearly all assets one way is put first, and long.
    ``factor_names``
        The factors are given, not found. The loadings are in return units. The engine keeps
        their number, order, sign and size, and an asset whose row is NaN is not covered.
    ``factor_returns(dates)``
        With ``factor_names``: the (date, factor) returns to use in place of estimated ones.
    ``for_panel(dates, assets)``
        The discovery to use on this panel. It is called once, before any work, and may refuse.
    """

    def discover(self, window: Window, factors: int) -> np.ndarray:
        """The (asset, factor) loadings of ``window.scaled``, in any order, sign and size."""
        ...
