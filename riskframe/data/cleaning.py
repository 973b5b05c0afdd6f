"""Returns as estimation sees them. Profit and loss always use the returns as they were given."""

from typing import NamedTuple

import numpy as np

#: The half-lives of an asset's own variance, and their weights in the blend.
HALF_LIVES = np.array([10.0, 40.0, 250.0])
BLEND = np.array([0.3, 0.4, 0.3])
#: A new listing starts from the typical asset's variance, as if that had this many days.
PRIOR_DAYS = 3.0
#: A move counts as at most this many of its own volatilities, times the day's typical move.
OUTLIER = 8.0
#: From this many unchanged prices in a row, the quote is stale and not a return.
STALE_RUN = 3
#: The largest shock that a discovery sees, in units of the asset's volatility.
CLIP = 4.0


class Memory(NamedTuple):
    """What cleaning remembers of each asset. All zeros is an asset with no past."""

    squares: np.ndarray  #: (half-life, asset) decayed sums of squared returns
    days: np.ndarray  #: (half-life, asset) decayed counts of them
    unchanged: np.ndarray  #: (asset) the current run of zero returns
    volatility: np.ndarray  #: (asset)


class Cleaned(NamedTuple):
    """One block of dates."""

    returns: np.ndarray  #: (date, asset) one day's worth, outliers capped; NaN if stale or missing
    shocks: np.ndarray  #: (date, asset) the same over the day before's volatility, within ±CLIP
    volatility: np.ndarray  #: (date, asset) each asset's own, after that date's return
    capped: np.ndarray  #: (date, asset) where an outlier was capped


def no_memory(assets: int) -> Memory:
    """The memory before the first date."""
    sums = np.zeros((len(HALF_LIVES), assets))
    return Memory(sums, sums, sums[0], sums[0])


def one_day(returns: np.ndarray, span: np.ndarray) -> np.ndarray:
    """One day's worth of each move: r / √days."""
    return returns / np.sqrt(span.clip(1), dtype=float) if span.max() > 1 else returns


def clean(returns: np.ndarray, span: np.ndarray, memory: Memory) -> tuple[Cleaned, Memory]:
    """Drop stale quotes, cap outliers and track each asset's volatility, from the past alone.

    The cap widens with the median asset's move of that day, so that a market crash stays whole.
    """
    squares, days, unchanged, volatility = memory
    decay = 0.5 ** (1 / HALF_LIVES[:, None])
    cleaned = Cleaned(*np.empty((3, *returns.shape)), np.zeros(returns.shape, bool))
    for row, given in enumerate(returns):
        flat = given == 0
        move = given / np.sqrt(span[row] + np.maximum(unchanged + 1 - STALE_RUN, 0))
        unchanged = (unchanged + flat) * ~(np.abs(given) > 0)
        move[flat & (unchanged >= STALE_RUN)] = np.nan
        seen = ~np.isnan(move)
        size = np.where(seen, np.abs(move), 0)
        if (judged := seen & (volatility > 0)).any():
            limit = OUTLIER * max(1.0, _middle(size[judged] / volatility[judged])) * volatility
            cleaned.capped[row] = judged & (size > limit)
            size = np.where(cleaned.capped[row], limit, size)
        squares, days = decay * squares + size**2, decay * days + seen
        if (known := (squares[-1] > 0) & seen).any():
            typical = _middle(squares[-1, known] / days[-1, known])
            prior = PRIOR_DAYS * typical / (1 + days[-1] / 20)
            variances = (squares + prior) / (days + PRIOR_DAYS / (1 + days[-1] / 20))
            volatility = np.sqrt(BLEND @ variances)
        cleaned.returns[row] = np.where(seen, np.copysign(size, move), np.nan)
        cleaned.volatility[row] = volatility
    before = np.concatenate([memory.volatility[None], cleaned.volatility[:-1]])
    np.clip(cleaned.returns / np.where(before > 0, before, np.nan), -CLIP, CLIP, out=cleaned.shocks)
    return cleaned, Memory(squares, days, unchanged, volatility)


def _middle(values: np.ndarray) -> float:
    """The lower median, which is quicker than the median."""
    rank = (len(values) - 1) // 2
    return np.partition(values, rank)[rank]
