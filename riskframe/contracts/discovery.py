"""The contract of a factor discovery."""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from riskframe.core.errors import listed


@dataclass(frozen=True, repr=False)
class Window:
    """What a discovery or a forecaster sees on one date: copies of the past.

    Attributes
    ----------
    scaled
        (day, asset): ``returns`` times ``weights``, over ``scale``. A missing return has no weight.
    returns
        (day, asset): unweighted, and NaN where missing. A forecaster's window has none missing.
    weights
        (day): the weights of the days, with a mean of 1. A forecaster's are all 1.
    scale
        (asset): specific volatility for a discovery, and volatility for a forecaster.
    dates
        (day): oldest first.
    assets
        (asset): the labels of the assets that take part, sorted.
    seed
        Draw any random numbers from this, so that a fit repeats.
    fields
        A discovery gets the panel's fields by name: (day, asset), as they were known on each day,
        and NaN where they were not.
    groups
        It gets the groupings too: (day, asset) labels, and None where there is none.
    """

    scaled: np.ndarray
    returns: np.ndarray
    weights: np.ndarray
    scale: np.ndarray
    dates: np.ndarray
    assets: np.ndarray
    seed: int
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    groups: dict[str, np.ndarray] = field(default_factory=dict)

    def __repr__(self) -> str:
        first, last = np.datetime_as_string(self.dates[[0, -1]], "D")
        return (
            f"Window of {len(self.dates):,} days, {first} to {last}, with "
            f"{np.isnan(self.returns).sum():,} returns missing\n"
            f"  {len(self.assets):,} assets: {listed(self.assets, 5)}\n"
            "  (day, asset): scaled, returns; (day): weights, dates; (asset): scale, assets"
            + "".join(
                f"\n  {kind}: {listed(names)}"
                for kind, names in (("fields", self.fields), ("groups", self.groups))
                if names
            )
        )


@runtime_checkable
class Discovery(Protocol):
    """Finds loadings in a window.

    The other protocols of this module each add an optional member. A discovery meets one by
    having that member, and need not inherit from it.
    """

    def discover(self, window: Window, factors: int) -> np.ndarray:
        """The (asset, factor) loadings of ``window.scaled``, in any order, sign and size."""
        ...


@runtime_checkable
class BatchDiscovery(Discovery, Protocol):
    """A discovery that solves many windows at once, which the engine then prefers."""

    def discover_many(self, windows: Any, factors: int) -> np.ndarray:
        """The (window, asset, factor) loadings of an `rf.Windows` batch."""
        ...


@runtime_checkable
class LongBatchDiscovery(BatchDiscovery, Protocol):
    """A discovery of batches that says whether they may be longer than 64 windows."""

    #: Whether they may. That pays if it needs only ``leading``, since other products then slow.
    long_batches: bool


@runtime_checkable
class MarketFirstDiscovery(Discovery, Protocol):
    """A discovery that says whether to keep a market factor in first place."""

    #: Whether a factor that moves nearly all assets one way is put first, and long.
    market_first: bool


@runtime_checkable
class UnscaledDiscovery(Discovery, Protocol):
    """A discovery that says in which units its loadings are."""

    #: Whether they describe ``window.returns``, and not ``window.scaled``.
    unscaled: bool


@runtime_checkable
class FieldDiscovery(Discovery, Protocol):
    """A discovery that says whether its loadings are made of the assets' fields."""

    #: Whether they are. They are then in return units, and are not made up for missing returns.
    from_fields: bool


@runtime_checkable
class CountingDiscovery(Discovery, Protocol):
    """A discovery that says whether it chooses its own number of factors."""

    #: Whether it does. ``factors`` is then the most that there is room for, and it may give fewer.
    chooses_factors: bool


@runtime_checkable
class PanelDiscovery(Discovery, Protocol):
    """A discovery that looks at the panel's labels once, before any work."""

    def for_panel(self, dates: np.ndarray, assets: np.ndarray) -> Discovery:
        """The discovery to use on this panel. It may raise `rf.DataError` to refuse."""
        ...


@runtime_checkable
class NamedDiscovery(Discovery, Protocol):
    """A discovery whose factors are given, and not found.

    Its loadings are in return units. The engine keeps their number, order, sign and size, and an
    asset whose row is NaN gets the mean loadings of the others.
    """

    @property
    def factor_names(self) -> list[str]:
        """The factors, in order."""
        ...


@runtime_checkable
class SeriesDiscovery(NamedDiscovery, Protocol):
    """A discovery that is given its factors' returns too."""

    def factor_returns(self, dates: np.ndarray) -> np.ndarray:
        """The (date, factor) returns to use in place of estimated ones."""
        ...
