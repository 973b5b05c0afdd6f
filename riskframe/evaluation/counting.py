"""Counting factors in real returns: eigenvalues above the noise, once the noise is made even.

The edge of pure noise is known only where all entries have one variance and thin tails. So days
and assets are divided by the size of their residuals, residuals are clipped, and gaps take the
factors' fit. None of that changes the rank of the common part.
"""

import numpy as np

#: A count needs this many days, and an asset this share of them.
MIN_DAYS, MIN_PRESENT = 40, 0.9
#: Residuals are clipped at this many standard deviations.
CLIP = 3.0
#: How far a factor must be above the edge of the noise, in Tracy-Widom units.
MARGIN = 3.0
#: At least this share of variance is taken as noise, so that a singular market has an edge too.
FLOOR = 1e-3
#: How many times the residuals are evened out.
PASSES = 2


def count_factors(returns: np.ndarray) -> np.ndarray:
    """The number of factors in each window of (..., day, asset) returns; NaN if it is too small."""
    returns = np.asarray(returns, dtype=float)
    counts = np.empty(returns.shape[:-2])
    for index in np.ndindex(counts.shape):
        counts[index] = sliding_counts(returns[index], returns.shape[-2])[0]
    return counts


def sliding_counts(returns: np.ndarray, window: int) -> np.ndarray:
    """The count in the first ``window`` rows, and as the window slides over the few that follow.

    The first window fixes the assets, their scales and the edge.
    """
    steps = len(returns) - window
    days, assets = usable(returns[:window])
    if days.sum() < max(MIN_DAYS, steps + 1) or assets.sum() < 2:
        return np.full(steps + 1, np.nan)
    panel = returns[np.append(days, np.ones(steps, dtype=bool))].compress(assets, axis=1)
    window = len(panel) - steps
    present = ~np.isnan(panel)
    panel = _standardised(panel, present, window)
    for _ in range(PASSES):
        panel = _evened(panel, present, window)
    count, edge = _above_noise(np.linalg.eigvalsh(_gram(panel[:window])), panel[:window].shape)
    return count + _changes(panel, window, edge)


def usable(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the days and assets that are nearly complete. Constant assets are left out."""
    present = ~np.isnan(window)
    breadth = present.sum(axis=1)
    days = 2 * breadth > np.median(breadth)
    window = window[days]
    top, bottom = np.fmax.reduce(window, initial=-np.inf), np.fmin.reduce(window, initial=np.inf)
    return days, (top > bottom) & (present[days].sum(axis=0) >= MIN_PRESENT * days.sum())


def _standardised(panel: np.ndarray, present: np.ndarray, window: int) -> np.ndarray:
    """Centred returns whose assets, days and assets again have a size of 1."""
    panel = np.where(present, panel, 0)
    panel -= panel[:window].sum(axis=0) / present[:window].sum(axis=0) * present
    panel /= np.abs(panel[:window]).mean(axis=0)
    panel /= _root(np.abs(panel).mean(axis=1, keepdims=True) ** 2)
    return panel / _root((panel[:window] ** 2).mean(axis=0))


def _evened(panel: np.ndarray, present: np.ndarray, window: int) -> np.ndarray:
    """The panel again, with residuals from its clear factors that are clipped and of size 1."""
    past = panel[:window]
    values, vectors = np.linalg.eigh(_gram(past))
    count, _ = _above_noise(values, past.shape)
    basis = vectors[:, len(values) - count :]
    if len(values) < past.shape[1]:
        basis = past.T @ basis / np.sqrt(values[len(values) - count :])
    common = panel @ basis @ basis.T
    residuals = (panel - common) * present
    squares = residuals**2
    floor = FLOOR * (past**2).mean()
    own = (1 - (basis**2).sum(axis=1)).clip(0.05) ** 2
    assets = squares[:window].sum(axis=0) / present[:window].sum(axis=0) / own + floor
    days = (squares + floor) @ (1 / assets) / present.sum(axis=1).clip(1)
    size = np.sqrt(days[:, None] * assets)
    residuals = (residuals / size).clip(-CLIP, CLIP)
    assets = np.sqrt(
        (residuals[:window] ** 2 + floor / size[:window] ** 2).sum(axis=0)
        / present[:window].sum(axis=0)
        / own
    )
    return (common / size + residuals) / assets


def _above_noise(values: np.ndarray, shape: tuple[int, ...]) -> tuple[int, float]:
    """How many of a Gram matrix's ascending eigenvalues are factors, and the edge of the rest.

    With k factors out, the rest is a T - k by N - k matrix of noise. Its largest eigenvalue is near
    σ²(√T + √N)², with a spread of σ²(√T + √N)(1/√T + 1/√N)^⅓.
    """
    removed = np.arange(len(values))
    days, assets = np.sqrt(shape[0] - removed), np.sqrt(shape[1] - removed)
    rest = np.cumsum(values)[::-1]
    noise = np.maximum(rest / (days * assets) ** 2, FLOOR * rest[0] / np.prod(shape))
    edges = noise * (days + assets) * (days + assets + MARGIN * np.cbrt(1 / days + 1 / assets))
    count = int(np.argmax(values[::-1] <= edges))
    return count, edges[count]


def _changes(panel: np.ndarray, window: int, edge: float) -> np.ndarray:
    """How many more eigenvalues are above the edge after each slide of the window.

    All the windows share their middle rows. So, by Haynsworth's inertia formula, they differ only
    by the signs of a small Schur complement on their other rows.
    """
    steps = len(panel) - window
    core, rim = panel[steps:window], np.vstack([panel[:steps], panel[window:]])
    shifted = _gram(core) - edge * np.eye(min(core.shape))
    if core.shape[1] <= len(core):
        schur = -edge * rim @ np.linalg.solve(shifted, rim.T)
    else:
        cross = core @ rim.T
        schur = rim @ rim.T - cross.T @ np.linalg.solve(shifted, cross)
    rows = np.arange(steps + 1)[:, None] + np.arange(steps)
    above = (np.linalg.eigvalsh(schur[rows[..., None], rows[:, None]]) > edge).sum(axis=1)
    return above - above[0]


def _gram(matrix: np.ndarray) -> np.ndarray:
    """The smaller of XᵀX and XXᵀ."""
    return matrix.T @ matrix if matrix.shape[1] <= len(matrix) else matrix @ matrix.T


def _root(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(squares > 0, squares, 1))
