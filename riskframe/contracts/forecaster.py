"""The contract of a forecaster, in its simple and its block-wise form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from riskframe.contracts.discovery import Window
from riskframe.core.covariance import FactorForm
from riskframe.core.dense import DenseForm
from riskframe.core.linalg import reciprocal
from riskframe.core.state import Declaration, StateArrays


@runtime_checkable
class Forecaster(Protocol):
    """Forecasts the covariance of the next period's returns from a window of past ones.

    The window is as long as the model's, and is moved on at each of the model's refits, unless
    the forecaster is also a `ScheduledForecaster`.
    """

    def forecast(self, window: Window) -> Any:
        """The (asset, asset) covariance of ``window.assets``, or the parts (B, F, d) of one.

        The parts stand for B F Bᵀ + diag(d), and are (asset, term), (term, term) and (asset).
        """
        ...


@runtime_checkable
class ScheduledForecaster(Forecaster, Protocol):
    """A forecaster with a window and a rhythm of its own."""

    @property
    def window(self) -> int:
        """The most dates that it sees."""
        ...

    @property
    def refit_every(self) -> int:
        """The dates for which each of its forecasts is kept."""
        ...


@runtime_checkable
class WideForecaster(Forecaster, Protocol):
    """A forecaster that says how many terms its (B, F, d) may come to have."""

    @property
    def max_terms(self) -> int:
        """The most columns of B. Otherwise there is room for twice the first forecast's, or 16."""
        ...


@dataclass(frozen=True)
class ForecastLayout:
    """What a `BlockForecaster` keeps between blocks, and the form of what it returns.

    Attributes
    ----------
    state
        An `rf.StateArray` for each array that it keeps.
    terms
        The names of its own terms, if it returns an `rf.FactorForm`. None if it returns matrices.
    on_factors
        Whether the model's factors, with the model's loadings, come before its own terms.
    largest_group
        The most assets in a group of its `Links`.
    most_dense
        On a date with up to this many assets listed, it may return a `DenseForm`.
    """

    state: Declaration = field(default_factory=dict)
    terms: Sequence[str] | None = None
    on_factors: bool = False
    largest_group: int = 1
    most_dense: int = 0


@dataclass(frozen=True, repr=False)
class ForecastBlock:
    """What a `BlockForecaster` sees of up to 256 consecutive dates, over all the panel's assets.

    An array with 1 + date rows starts on the date before the block. So ``loadings[:-1]`` were
    known before ``returns`` came, and ``loadings[1:]`` go with the forecasts. None can be changed.

    Attributes
    ----------
    dates, assets
        The labels.
    elapsed
        (date): the dates since the model's first fit. It is negative during the warm-up, whose
        forecasts are not kept and whose loadings are those of the first fit.
    listed
        (date): how many assets are listed.
    returns
        (date, asset): one period's cleaned returns; NaN where missing.
    uncapped
        (date, asset): the same with their outliers whole, so that hedges between assets hold.
    stale
        (date, asset): where the price has lately stood still on many days.
    loadings
        (1 + date, factor, asset): the model's; 0 for an unused factor or an uncovered asset.
    members
        (1 + date, asset): the covered assets that took part in the discovery.
    scale
        (1 + date, asset): a rough specific volatility; 0 where an asset is not covered.
    standardised
        (date, asset): returns over the day before's ``scale``, with outliers capped; 0 where
        ``seen`` is not set.
    seen
        (date, asset): which assets were covered the day before, and have a return.
    refits
        The positions in the block of the dates with new loadings.
    periods_per_year
        How many of the dates make a year.
    seed
        Draw any random numbers from this and ``elapsed``, so that a fit repeats.
    """

    dates: np.ndarray
    assets: np.ndarray
    elapsed: np.ndarray
    listed: np.ndarray
    returns: np.ndarray
    uncapped: np.ndarray
    stale: np.ndarray
    loadings: np.ndarray
    members: np.ndarray
    scale: np.ndarray
    standardised: np.ndarray
    seen: np.ndarray
    refits: np.ndarray
    periods_per_year: int
    seed: int

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray):
                object.__setattr__(self, name, _read_only(values))

    def __repr__(self) -> str:
        first, last = np.datetime_as_string(self.dates[[0, -1]], "D")
        return (
            f"ForecastBlock of {len(self.dates)} dates, {first} to {last}, with "
            f"{len(self.assets):,} assets and {self.loadings.shape[1]} factors"
        )

    def in_periods(self, half_lives: tuple[float, ...]) -> tuple[float, ...]:
        """Half-lives for a variance, given in days, as numbers of this panel's dates.

        Weekly or monthly data needs more time than daily data to see as much, and fewer rows to
        stay as current. The square root of the ratio of frequencies is the compromise.
        """
        ratio = min(1.0, self.periods_per_year / 252) ** 0.5
        return tuple(max(ratio * days, min(days, 1.5)) for days in half_lives)

    def part(self, start: int, stop: int) -> "ForecastBlock":
        """The block of the dates from the position ``start`` to before ``stop``."""
        if (start, stop) == (0, len(self.dates)):
            return self
        daily = "dates", "elapsed", "listed", "returns", "uncapped", "stale"
        arrays = {
            name: getattr(self, name)[start:stop] for name in (*daily, "standardised", "seen")
        }
        for name in "loadings", "members", "scale":
            arrays[name] = getattr(self, name)[start : stop + 1]
        refits = self.refits[(start <= self.refits) & (self.refits < stop)] - start
        return replace(self, **arrays, refits=refits)

    @cached_property
    def covered(self) -> np.ndarray:
        """(1 + date, asset): which assets the model covers."""
        return _read_only(self.scale > 0)

    @cached_property
    def inverse_scale(self) -> np.ndarray:
        """(1 + date, asset): 1 / ``scale``, and 0 where an asset is not covered."""
        return _read_only(reciprocal(self.scale))


@runtime_checkable
class BlockForecaster(Protocol):
    """Forecasts every date of a block at once, and carries its own state to the next block."""

    def layout(self, factors: int) -> ForecastLayout:
        """Its state and its terms, for a model with room for this many factors."""
        ...

    def forecast_block(
        self, block: ForecastBlock, state: StateArrays
    ) -> FactorForm | np.ndarray | Sequence[FactorForm | DenseForm]:
        """The forecast made on each date of the block, from that date and those before it.

        It is a stack in `rf.FactorForm`, or (date, asset, asset) matrices. An asset with no
        variance is left to the framework. The results must not depend on where blocks begin.

        A forecaster that is ``on_factors`` may give a list of stacks for consecutive dates, each
        a `FactorForm` or a `DenseForm` of all the covered assets.
        """
        ...


def _read_only(values: np.ndarray) -> np.ndarray:
    view = values.view()
    view.flags.writeable = False
    return view
