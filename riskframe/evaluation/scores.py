"""How well a covariance forecast described the next period's returns."""

import hashlib
from functools import lru_cache
from typing import Protocol

import numpy as np
import xarray as xr

from riskframe.evaluation.block import Block

_RANDOM = 5
#: The test books, rebuilt on every date over the assets that are scored.
BOOKS = (
    "equal_weight",
    "min_variance",
    *(f"random_long_{number + 1}" for number in range(_RANDOM)),
    *(f"random_long_short_{number + 1}" for number in range(_RANDOM)),
)
#: The books that are the same for every model.
FIXED = np.array([book != "min_variance" for book in BOOKS])


class CovarianceAlgebra(Protocol):
    """The part of `FactorForm`'s algebra that scoring needs."""

    def solve(self, vectors: np.ndarray) -> np.ndarray: ...
    def variance(self, weights: np.ndarray) -> np.ndarray: ...
    def log_determinant(self) -> np.ndarray: ...


class ScoreSheet:
    """The scores of a block's dates, filled in a few dates at a time."""

    def __init__(self, returns: np.ndarray, scored: np.ndarray, assets: np.ndarray) -> None:
        self.scored = scored
        self._returns = np.where(scored, returns, 0)
        self._tilts = _tilts(tuple(assets))
        self._likelihood = np.full(len(returns), np.nan)
        self._earned = np.full((len(returns), len(BOOKS)), np.nan)
        self._variance = self._earned.copy()

    def enter(self, dates: slice | np.ndarray, forecast: CovarianceAlgebra) -> None:
        """Score a forecast that covers exactly the scored assets of those dates."""
        returns, held = self._returns[dates], self.scored[dates].astype(float)
        size = held.sum(axis=1)
        solved = forecast.solve(np.stack([held, returns], axis=-1))
        distance = np.vecdot(returns, solved[..., 1])
        books = held[..., None] * self._tilts
        books[..., 1] = solved[..., 0]
        # Long books add up to 1, and long-short ones to 1 in absolute value.
        totals = np.where(FIXED, held @ np.abs(self._tilts), solved[..., 0].sum(axis=1)[:, None])
        totals[size == 0] = size[size == 0, None] = np.nan
        misfit = (forecast.log_determinant() + distance) / size
        self._likelihood[dates] = -0.5 * (np.log(2 * np.pi) + misfit)
        self._earned[dates] = (returns[:, None] @ books)[:, 0] / totals
        self._variance[dates] = forecast.variance(books) / totals**2

    def enter_model(self, block: Block) -> None:
        """Score a model's own forecasts."""
        for part in block.parts():
            if self.scored[part].any():
                self.enter(part, block.forecasts(part).trimmed().only(self.scored[part]))

    def metrics(self) -> dict[str, xr.Variable]:
        """The scores, by name."""
        qlike = np.log(self._variance) + self._earned**2 / self._variance
        return {
            "log_likelihood": xr.Variable("date", self._likelihood),
            "qlike": xr.Variable("date", qlike[:, FIXED].mean(axis=1)),
            "scored_assets": xr.Variable("date", self.scored.sum(axis=1)),
            "book_return": xr.Variable(("date", "book"), self._earned),
            "book_volatility": xr.Variable(("date", "book"), np.sqrt(self._variance)),
        }


def scorable(block: Block) -> np.ndarray:
    """(date, asset): a one-period return, with a forecast and in the universe the date before."""
    return (block.read("span") == 1) & block.covered_before & block.in_universe_before


def forecast_scores(block: Block) -> dict[str, xr.Variable | xr.DataArray]:
    """The scores of a model on every asset that it can be scored on.

    Parameters
    ----------
    block
        The dates to score.

    Returns
    -------
    dict
        ``log_likelihood``, ``qlike`` and ``scored_assets`` by date, and ``book_return`` and
        ``book_volatility`` by date and test book.
    """
    sheet = ScoreSheet(block.read("returns"), scorable(block), block.assets)
    sheet.enter_model(block)
    metrics = sheet.metrics()
    books = {"book": np.array(BOOKS, dtype=object)}
    return metrics | {"book_return": xr.DataArray(metrics["book_return"], books)}


def label_seed(label: str) -> bytes:
    """Random bytes that depend on an asset's label alone, not on its place or its company."""
    return hashlib.blake2b(str(label).encode()).digest()


@lru_cache(maxsize=4)
def _tilts(assets: tuple[str, ...]) -> np.ndarray:
    """(asset, book) weights up to scale: exponential for long books, two-sided for long-short."""
    words = np.frombuffer(b"".join(map(label_seed, assets)), "<u4").reshape(len(assets), -1)
    uniform = (words[:, : 2 * _RANDOM] + 0.5) / 2**32
    long, long_short = -np.log(uniform[:, :_RANDOM]), 2 * uniform[:, _RANDOM:] - 1
    return np.column_stack([np.ones((len(assets), 2)), long, long_short])
