"""Rolling through the dates a block at a time, with the discoveries running ahead on workers."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskframe.contracts.discovery import Discovery
from riskframe.data import cleaning
from riskframe.data.states import State
from riskframe.engine.settings import Settings
from riskframe.engine.two_step import Fits, Task, refit
from riskframe.executors import Workers, run_tasks

#: The dates in a block. Blocks start at multiples of it, so a resumed fit repeats a whole one.
BLOCK = 64


class History(NamedTuple):
    """The returns that the next block's windows reach back to."""

    returns: np.ndarray  #: (row, asset) as the discovery sees them; 0 where missing
    observed: np.ndarray  #: (row, asset)


class Step(NamedTuple):
    """One block of dates, cleaned, and the state after it."""

    rows: slice
    returns: np.ndarray  #: (date, asset) as estimation sees them
    units: np.ndarray  #: (date, asset) what the discovery's returns are divided by; 0 if unlisted
    refits: np.ndarray  #: positions in the block
    memory: cleaning.Memory
    history: History


@dataclass(frozen=True)
class Roll:
    """A panel, and how to roll through it."""

    returns: np.ndarray  #: (date, asset)
    span: np.ndarray  #: (date, asset)
    state: np.ndarray  #: (date, asset)
    dates: np.ndarray
    assets: np.ndarray
    settings: Settings
    discovery: Discovery
    width: int  #: the most factors

    def refit_rows(self) -> np.ndarray:
        """The dates of the discoveries: the first with enough days, then every so many."""
        start = int(self.state.any(axis=1).argmax())
        start += min(self.settings.warm_up, self.settings.window) - 1
        return np.arange(start, len(self.dates), self.settings.refit_every)

    def steps(
        self, start: int, memory: cleaning.Memory, history: History, workers: Workers
    ) -> Iterator[tuple[Step, Fits]]:
        """Each block from the row ``start`` on, with what its discoveries found."""
        refit_rows = self.refit_rows()
        count = len(np.unique(refit_rows[refit_rows >= start] // BLOCK))
        steps = self._cleaned(start, refit_rows, memory, history)
        ahead: deque[Step] = deque()

        def tasks() -> Iterator[Task]:
            for step in steps:
                ahead.append(step)
                if len(step.refits):
                    yield self._task(step)

        shape = (0, len(self.assets))
        nothing = Fits(np.zeros((*shape, self.width)), np.zeros(shape))
        threads = hasattr(self.discovery, "discover_many")
        for fits in run_tasks(refit, tasks(), workers, count=count, threads=threads):
            while not len((step := ahead.popleft()).refits):
                yield step, nothing
            yield step, fits
        for step in (*ahead, *steps):
            yield step, nothing

    def _cleaned(
        self, start: int, refit_rows: np.ndarray, memory: cleaning.Memory, history: History
    ) -> Iterator[Step]:
        for first in range(start, len(self.dates), BLOCK):
            rows = slice(first, min(first + BLOCK, len(self.dates)))
            listed = (self.state[rows] == State.TRADING) | (self.state[rows] == State.HALTED)
            if self.settings.standardise:
                cleaned, memory = cleaning.clean(self.returns[rows], self.span[rows], memory)
                returns, seen = cleaned.returns, cleaned.shocks
                units = cleaned.volatility * listed
            else:
                returns = seen = cleaning.one_day(self.returns[rows], self.span[rows])
                units = 1.0 * listed
            observed = ~np.isnan(seen)
            kept = slice(-self.settings.window, None)
            history = History(
                np.concatenate([history.returns[kept], np.where(observed, seen, 0)]),
                np.concatenate([history.observed[kept], observed]),
            )
            refits = refit_rows[(refit_rows >= first) & (refit_rows < rows.stop)] - first
            yield Step(rows, returns, units, refits, memory, history)

    def _task(self, step: Step) -> Task:
        length = len(step.history.returns)
        dates = self.dates[step.rows.stop - length : step.rows.stop]
        ends = step.refits + length - len(step.returns)
        listed = step.units[step.refits] > 0
        return Task(
            self.discovery,
            self.settings,
            self.width,
            *step.history,
            dates,
            self.assets,
            ends,
            listed,
        )
