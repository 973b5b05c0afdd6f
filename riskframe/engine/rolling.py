"""Rolling through the dates a block at a time, with the discoveries running ahead on workers."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from riskframe.contracts.discovery import BatchDiscovery, LongBatchDiscovery
from riskframe.core.listing import is_listed
from riskframe.core.state import BLOCK, Declaration, StateArray, StateArrays
from riskframe.engine import cleaning
from riskframe.engine.factors import Factors, Fits
from riskframe.engine.settings import ModelSettings
from riskframe.engine.two_step import CleanedHistory, Leftover, Refits, refit
from riskframe.executors import Workers, run_tasks

#: With daily refits, much of the time goes on NumPy's calls and not on their arithmetic. So a fit
#: of up to this many assets, and at least this many dates, works on four blocks at once.
LONG_BLOCK_ASSETS, LONG_BLOCK_DATES = 1000, 1024
#: Its windows too go in one batch with up to this many assets, whose products are across assets.
LONG_BATCH_ASSETS = 200


class Earlier(NamedTuple):
    """What the earlier blocks of factors have made of a block of dates."""

    loadings: np.ndarray  #: (1 + date, factor, asset), from the date before the block
    basis: np.ndarray  #: the same with the constraints on groups worked in
    left: np.ndarray  #: (row, asset): what they leave of the history; 0 where not observed


class CleanedBlock(NamedTuple):
    """One block of dates, cleaned."""

    rows: slice
    returns: np.ndarray  #: (date, asset) as estimation sees them
    uncapped: np.ndarray  #: (date, asset) the same with their outliers whole
    stale: np.ndarray  #: (date, asset) where the price has lately stood still on many days
    listed: np.ndarray  #: (date, asset)
    volatility: Callable[[], np.ndarray]  #: gives each asset's own, (1 + date, asset)
    refits: np.ndarray  #: positions in the block
    history: CleanedHistory  #: up to the block's last date
    state: dict[str, np.ndarray]  #: the arrays of `Roll.state` after the block, by their full names
    earlier: Earlier | None = None

    def unexplained(self, days: int) -> np.ndarray:
        """(date, asset): what the earlier blocks leave of the latest returns, or NaN."""
        left = self.history.returns if self.earlier is None else self.earlier.left
        return np.where(self.history.observed[-days:], left[-days:], np.nan)

    def part(self, some: slice, fits: Fits) -> tuple["CleanedBlock", Fits]:
        """Some of the block's dates, and their fits."""
        rows = slice(self.rows.start + some.start, self.rows.start + some.stop)
        known = len(self.history.returns) - len(self.returns) + some.stop
        inside = slice(*np.searchsorted(self.refits, [some.start, some.stop]))
        daily = (
            self.returns[some],
            self.uncapped[some],
            self.stale[some],
            self.listed[some],
            lambda: self.volatility()[some.start : some.stop + 1],
        )
        history = CleanedHistory(*(values[:known] for values in self.history))
        if (earlier := self.earlier) is not None:
            dates = slice(some.start, some.stop + 1)
            earlier = Earlier(earlier.loadings[dates], earlier.basis[dates], earlier.left[:known])
        refits = self.refits[inside] - some.start
        block = CleanedBlock(rows, *daily, refits, history, self.state, earlier)
        return block, Fits(fits.loadings[inside], fits.scale[inside])


class Stage(Protocol):
    """Blocks of factors that come before a model's last."""

    @property
    def names(self) -> list[str]:
        """Their factors."""

    @property
    def window(self) -> int:
        """The dates of history that they need."""

    @property
    def state(self) -> Declaration:
        """What they keep."""

    def run(
        self,
        blocks: Iterator[CleanedBlock],
        roll: "Roll",
        start: int,
        state: StateArrays,
        workers: Workers,
    ) -> Iterator[CleanedBlock]:
        """The blocks of dates from the row ``start`` on, with this stage added to ``earlier``."""


@dataclass(frozen=True)
class Roll:
    """A panel, and how to roll through it."""

    returns: np.ndarray  #: (date, asset)
    span: np.ndarray  #: (date, asset)
    listing: np.ndarray  #: (date, asset) values of `State`
    dates: np.ndarray
    assets: np.ndarray
    factors: Factors  #: the last block of factors
    settings: ModelSettings  #: the whole model's, where a block may have its own
    stages: Sequence[Stage] = ()
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)
    groups: Mapping[str, tuple[np.ndarray, list[str]]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        """The number of factors that the forecaster works on."""
        if self.factors.components:
            return len(self.factors.components.names)
        return sum(len(stage.names) for stage in self.stages) + len(self.factors.names)

    @property
    def window(self) -> int:
        """The dates of history that are kept."""
        return max(self.factors.settings.window, *(stage.window for stage in self.stages), 0)

    @property
    def state(self) -> Declaration:
        """What the cleaning keeps, and a window of its results."""
        history = {
            "returns": StateArray("date", "asset"),
            "observed": StateArray("date", "asset", dtype=bool),
            "weights": StateArray("date"),
        }
        stages = {str(number): stage.state for number, stage in enumerate(self.stages)}
        return {"cleaning": cleaning.STATE, "history": history, "stages": stages}

    @cached_property
    def first_refit(self) -> int:
        """The first row with enough days up to it."""
        start = int(self.listing.any(axis=1).argmax())
        return start + min(self.settings.warm_up, self.window) - 1

    @cached_property
    def refit_rows(self) -> np.ndarray:
        """The dates of the model's refits."""
        return np.arange(self.first_refit, len(self.dates), self.settings.refit_every)

    @cached_property
    def listed_counts(self) -> np.ndarray:
        """How many assets are listed on each date from the first fit on."""
        return is_listed(self.listing[self.refit_rows[0] :]).sum(axis=1)

    @cached_property
    def block_length(self) -> int:
        """The most dates that are worked on at once."""
        discovery, settings = self.factors.discovery, self.factors.settings
        long = isinstance(discovery, LongBatchDiscovery) and discovery.long_batches
        long &= settings.refit_every == 1 and not self.stages
        long &= len(self.assets) <= LONG_BLOCK_ASSETS and len(self.dates) >= LONG_BLOCK_DATES
        return 4 * BLOCK if long else BLOCK

    def block_rows(self, start: int = 0) -> list[slice]:
        """The blocks from the row ``start`` on. One ends where tomorrow's update will begin."""
        dates = len(self.dates)
        edges = {start, *range(0, dates, self.block_length), (dates - 1) // BLOCK * BLOCK, dates}
        return [slice(*pair) for pair in pairwise(sorted(edge for edge in edges if edge >= start))]

    def blocks(
        self, start: int, state: StateArrays, workers: Workers
    ) -> Generator[tuple[CleanedBlock, Fits]]:
        """Each block from the row ``start`` on, with what its last discovery found."""
        blocks = self._cleaned(start, state)
        for number, stage in enumerate(self.stages):
            blocks = stage.run(blocks, self, start, state.part(f"stages.{number}"), workers)
        return self.with_fits(blocks, self.factors, start, workers)

    def with_fits(
        self, cleaned: Iterator[CleanedBlock], factors: Factors, start: int, workers: Workers
    ) -> Generator[tuple[CleanedBlock, Fits]]:
        """The blocks from the row ``start`` on, with one discovery's refits and what they found."""
        rows = np.arange(self.first_refit, len(self.dates), factors.settings.refit_every)

        def refits(block: slice) -> np.ndarray:
            return rows[slice(*rows.searchsorted([block.start, block.stop]))] - block.start

        few = len(self.assets) <= min(LONG_BATCH_ASSETS, factors.settings.window)
        most = self.block_length if few else BLOCK

        def batches(refits: np.ndarray) -> list[np.ndarray]:
            return [refits[first : first + most] for first in range(0, len(refits), most)]

        count = sum(len(batches(refits(block))) for block in self.block_rows(start))
        blocks = (block._replace(refits=refits(block.rows)) for block in cleaned)
        by_label, ahead = np.argsort(self.assets), deque[CleanedBlock]()

        def tasks() -> Iterator[Refits]:
            for block in blocks:
                ahead.append(block)
                for batch in batches(block.refits):
                    yield self._task(block._replace(refits=batch), factors, by_label)

        size = len(self.assets)
        nothing = Fits(np.zeros((0, factors.rows, size)), np.zeros((0, size)))
        threads = isinstance(factors.discovery, BatchDiscovery)
        with closing(run_tasks(refit, tasks(), workers, count=count, threads=threads)) as results:
            for fits in results:
                while not len((block := ahead.popleft()).refits):
                    yield block, nothing
                if others := list(islice(results, len(batches(block.refits)) - 1)):
                    fits = Fits(*map(np.concatenate, zip(fits, *others, strict=True)))
                yield block, fits
        for block in (*ahead, *blocks):
            yield block, nothing

    def _cleaned(self, start: int, state: StateArrays) -> Iterator[CleanedBlock]:
        clean = cleaning.clean if self.settings.robust else cleaning.as_given
        for rows in self.block_rows(start):
            cleaned = clean(self.returns[rows], self.span[rows], state.part("cleaning"))
            history = self._extended(state.part("history"), cleaned)
            volatility = cleaning.own_volatility(cleaned.returns, state.part("cleaning"))
            listed = is_listed(self.listing[rows])
            daily = cleaned.returns, cleaned.uncapped, cleaned.stale, listed, volatility
            yield CleanedBlock(rows, *daily, np.zeros(0, int), history, state.saved())

    def _extended(self, state: StateArrays, cleaned: cleaning.Cleaned) -> CleanedHistory:
        """The last window of the history, and then a block."""
        observed = ~np.isnan(cleaned.returns)
        latest = CleanedHistory(np.where(observed, cleaned.returns, 0), observed, cleaned.weights)
        for name, values in latest._asdict().items():
            state[name] = np.concatenate([state[name][-self.window :], values])
        return CleanedHistory(**state.arrays())

    def _task(self, block: CleanedBlock, factors: Factors, by_label: np.ndarray) -> Refits:
        length, leftover = len(block.history.returns), None
        rows = slice(block.rows.stop - length, block.rows.stop)
        if block.earlier is not None:
            in_use = block.earlier.basis[block.refits + 1].any(axis=2)
            leftover = Leftover(block.earlier.left, in_use.sum(axis=1))
        return Refits(
            factors,
            block.history,
            self.dates[rows],
            self.assets,
            by_label,
            ends=block.refits + length - len(block.returns),
            eligible=block.listed[block.refits],
            fields={name: values[rows] for name, values in self.fields.items()},
            groups={name: (codes[rows], labels) for name, (codes, labels) in self.groups.items()},
            leftover=leftover,
        )
