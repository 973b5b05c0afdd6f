"""How many factors a window is asked for."""

import numpy as np

from riskframe.engine.settings import ModelSettings
from riskframe.engine.windows import Windows

#: How far past the edge of the noise a factor must be, since fat tails blur that edge.
EDGE = 1.1
#: Where the edge's minimum is sought, as shares of the interval. Its error is about 0.1%.
_SHARES = 1 / (1 + np.geomspace(0.01, 30, 32))


def factor_counts(
    scaled: Windows, settings: ModelSettings, width: int, earlier: np.ndarray | None, room: bool
) -> np.ndarray:
    """(window): how many factors to ask for. It is never more than a window has room for.

    "auto" keeps the eigenvalues down to the last that passes the `noise_edge` of those after it.
    ``earlier`` is the (window) number of factors that earlier blocks took out of the returns.
    With ``room``, "auto" is the most that it could be.
    """
    assets = scaled.members.sum(axis=1)
    if settings.factors != "auto":
        return np.minimum(assets, scaled.sizes).clip(max=width)
    most = np.minimum(most_factors(assets, earlier is not None), scaled.sizes // 8).clip(1)
    if earlier is not None:
        assets = (assets - earlier).clip(1)
        most = np.minimum(most, assets // 4).clip(1)
    if room:
        return most
    values, vectors = scaled.leading(int(most.max()))
    explained = (scaled.times(vectors) ** 2).cumsum(axis=1)
    by_day, counts = scaled.sums_of_squares_by_day(), np.ones(len(scaled), int)
    for rank in range(values.shape[1], 1, -1):
        value = values[:, rank - 1]
        some = np.flatnonzero((counts == 1) & (rank <= most) & (value > 1e-9 * values[:, 0]))
        if len(some):
            left = by_day[some] - explained[some, rank - 2]
            edge = _edge_after(rank, value[some], left, scaled.sizes[some], assets[some])
            counts[some[value[some] > EDGE * edge]] = rank
    return counts


def _edge_after(
    rank: int, value: np.ndarray, by_day: np.ndarray, days: np.ndarray, assets: np.ndarray
) -> np.ndarray:
    """(window): the edge of the noise after so many factors, of which the last has this ``value``.

    ``by_day`` still holds that factor. If it is only one large day, that shows in the noise's
    shape. The noise's level leaves it out, and each factor takes one day's freedom with it.
    """
    rest = assets - rank
    level = (1 - value / by_day.sum(axis=1)) * (rest + 1) / rest
    freedom = ((1 + np.sqrt(rest / (days - rank))) / (1 + np.sqrt(rest / days))) ** 2
    return level * freedom * noise_edge(by_day, rest + 1)


def noise_edge(by_day: np.ndarray, assets: np.ndarray) -> np.ndarray:
    """(window): the largest eigenvalue of XᵀX for noise X with these (window, day) sums of squares.

    With sums s and n assets it is the least of 1/m + Σ s / (1 − m s) / n over 0 < m < 1 / max s
    (Silverstein and Choi, 1995). For T equal days that is Marchenko and Pastur's s (1 + √(T/n))².
    With far more assets than days it nears the largest s, as each day is then a factor of its own.
    """
    largest = by_day.max(axis=1)
    sizes = (by_day / largest[:, None])[:, None]
    sums = (sizes / (1 - _SHARES[:, None] * sizes)).sum(axis=2)
    return largest * (1 / _SHARES + sums / assets[:, None]).min(axis=1)


def most_factors(assets: np.ndarray | int, after_blocks: bool = False) -> np.ndarray:
    """The most factors that "auto" chooses for a universe of this size, or after other blocks."""
    most = np.minimum(np.floor_divide(assets, 3), 1.6 * np.sqrt(assets)).astype(int).clip(1, 40)
    return (most // 2).clip(1) if after_blocks else most
