"""The forecast over a trade's holding period, made ahead of the optimiser on other threads."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import numpy as np

from riskframe.backtesting.past import ModelArrays, side_by_side
from riskframe.core.covariance import FactorForm
from riskframe.core.model import forecasts
from riskframe.forecast.horizon import over_horizon
from riskframe.forecast.lead_lag import WINDOW


class HoldingForecasts:
    """The covariance of the return over the next ``horizon`` periods, per period, by date.

    It takes longer than the optimiser, and does not depend on what is held. So once one decision
    has needed it, those of the next few decisions are made meanwhile.
    """

    def __init__(self, history: ModelArrays, horizon: int) -> None:
        self.history, self.horizon = history, horizon
        self._decisions = np.empty(0, int)
        #: The rows whose forecasts ``_made`` has still to give.
        self._coming = deque[int]()
        self._made: Generator[FactorForm] | None = None
        self._latest: tuple[int, FactorForm] | None = None

    @contextmanager
    def on_schedule(self, decisions: np.ndarray) -> Iterator[None]:
        """Expect to be asked for these rows in order. The work on them ends with the context."""
        self._decisions = decisions
        try:
            yield
        finally:
            self._decisions = decisions[:0]
            self._stop()

    def __call__(self, row: int) -> FactorForm:
        """The forecast that is made at the close of one date, over all assets."""
        if self.horizon == 1:
            return self.history.forecast(row)
        if self._latest is None or self._latest[0] != row:
            if self._made is None or self._coming[0] != row:
                self._stop()
                self._made = self._start(row)
            self._latest = self._coming.popleft(), next(self._made)
            if not self._coming:
                self._stop()
        return self._latest[1]

    def _start(self, first: int) -> Generator[FactorForm]:
        rows = [first, *self._decisions[self._decisions > first].tolist()]
        self._coming = deque(rows)
        # The caller's thread reads the dates in order, so a stored chunk is unpacked only once.
        tasks = ((row, forecasts(self.history.model, row)) for row in rows)
        size = len(self.history.assets) * min(WINDOW, len(self.history.dates))
        return side_by_side(self._per_period, tasks, len(rows), size)

    def _stop(self) -> None:
        if self._made is not None:
            self._made.close()
        self._made = None

    def _per_period(self, task: tuple[int, FactorForm]) -> FactorForm:
        row, today = task
        return over_horizon(self.history.model, row, self.horizon, today).scaled(1 / self.horizon)
