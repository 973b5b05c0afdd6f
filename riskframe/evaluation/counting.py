"""Counting factors in real returns: eigenvalues above the noise, once the noise is made even.

The edge of pure noise is known only where all entries have one variance and thin tails. So gaps
take their expectation, days and assets are divided by the size of their residuals, and residuals
are clipped. None of that changes the rank of the common part.
"""

import numpy as np

#: A count needs this many days, and an asset this share of them.
MIN_DAYS, MIN_PRESENT = 40, 0.9
#: Residuals are clipped at this many standard deviations.
CLIP = 3.0
#: A factor must clear the edge of the noise by so many Tracy-Widom spreads, and then by this share.
MARGIN, SLACK = 3.0, 0.05
#: At least this share of variance is taken as noise, so that a singular market has an edge too.
FLOOR = 0.01
#: Residuals are taken from at most this many factors. The count itself has no such cap.
_LEADING = 24


def count_factors(returns: np.ndarray) -> np.ndarray:
    """The number of factors in each window of (..., day, asset) returns; NaN if it is too small.

    Parameters
    ----------
    returns
        NaN where missing. Days and assets that are not nearly complete are left out.

    Returns
    -------
    numpy.ndarray
        The (...) counts, as floats.
    """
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
    window = days.sum()
    if window < max(MIN_DAYS, steps + 1) or assets.sum() < 2:
        return np.full(steps + 1, np.nan)
    rows = np.append(days, np.ones(steps, dtype=bool))
    panel = _Panel(returns.astype(np.float32)[rows].compress(assets, axis=1), window)
    for _ in range(1 + (assets.sum() > 2 * window)):  # a wide panel shows smaller unevenness
        panel.standardise()
        panel.fill()
        panel.even()
    gram = _gram(panel.values[:window])
    count, edge = _above_noise(np.linalg.eigvalsh(gram)[::-1], gram.trace(), window, assets.sum())
    return count + _changes(panel.values, gram, window, edge)


def usable(window: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the days and assets that are nearly complete. Constant assets are left out."""
    breadth = (~np.isnan(window)).sum(axis=1)
    days = 2 * breadth > np.median(breadth)
    window = window[days]
    top, bottom = np.fmax.reduce(window, initial=-np.inf), np.fmin.reduce(window, initial=np.inf)
    return days, (top > bottom) & ((~np.isnan(window)).sum(axis=0) >= MIN_PRESENT * len(window))


class _Panel:
    """Returns being evened out in place. Their first ``window`` rows alone set an asset's scale."""

    def __init__(self, returns: np.ndarray, window: int) -> None:
        self.window = window
        self.missing = np.isnan(returns)
        self.values = returns
        self.values[self.missing] = 0
        self._counts = window - self.missing[:window].sum(axis=0, dtype=np.float32)
        breadth = returns.shape[1] - self.missing.sum(axis=1, dtype=np.float32)
        self._breadth = breadth.clip(1)
        self._ones = np.sign(breadth)  # divided along with the days
        sizes = np.abs(self.values)
        self._divide_days(sizes @ (1 / self._by_asset(sizes)) / self._breadth)

    def standardise(self) -> None:
        """Give each asset a variance of 1."""
        self.values /= _positive(np.sqrt(self._by_asset(self.values**2)))

    def fill(self) -> None:
        """Put into each gap its expectation, given the factors and the day's other returns."""
        days, assets = self.missing.any(axis=1), self.missing.any(axis=0)
        if not days.any():
            return
        basis, noise_to_signal = self._factors()
        rank, missing = basis.shape[1], self.missing[days]
        outer = (basis[assets, :, None] * basis[assets, None, :]).reshape(assets.sum(), rank**2)
        lost = (missing[:, assets] @ outer).reshape(len(missing), rank, rank)
        seen = self.values[days] * ~missing
        scores = np.linalg.solve(np.diag(1 + noise_to_signal) - lost, (seen @ basis)[..., None])
        self.values[days] = seen + scores[..., 0] @ basis.T * missing

    def even(self) -> None:
        """Clip the residuals, and divide days and assets by their size."""
        basis, _ = self._factors()
        scores = self.values @ basis
        common = scores @ basis.T
        residuals = self.values - common
        squares = residuals**2
        squares += FLOOR
        unfitted = _unfitted(basis)
        assets = self._by_asset(squares) / unfitted
        days = squares @ (1 / assets) / self._breadth
        days[: self.window] /= _unfitted(scores[: self.window])
        bound = np.outer(CLIP * np.sqrt(days), np.sqrt(assets), out=squares)
        np.minimum(residuals, bound, out=residuals)
        np.maximum(residuals, np.negative(bound, out=bound), out=residuals)
        np.add(common, residuals, out=self.values)
        self._divide_days(np.sqrt(days))
        squares, weights = np.square(residuals, out=residuals), 1 / days[: self.window]
        sums = weights @ squares[: self.window] + FLOOR * weights.sum()
        self.values /= np.sqrt(sums / self._counts / unfitted)

    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The clear factors' (asset, factor) basis and their noise over signal, roughly.

        Three steps of subspace iteration find them, from evenly spaced days.
        """
        past = self.values[: self.window]
        first = np.linspace(0, len(past) - 1, min(_LEADING, past.shape[1]), dtype=int)
        gram = past @ past.T if past.shape[1] > len(past) else None
        scores = past @ past[first].T if gram is None else gram[:, first]
        for _ in range(2):
            scores = np.linalg.qr(scores)[0]
            scores = past @ (past.T @ scores) if gram is None else gram @ scores
        basis = past.T @ np.linalg.qr(scores)[0]
        values, turn = np.linalg.eigh(basis.T @ basis)
        values, total = values[::-1], float(np.vdot(past, past))
        count, _ = _above_noise(values, total, *past.shape)
        noise = max(total - values[:count].sum(), FLOOR * total) / (past.shape[1] - count)
        turn = turn[:, ::-1][:, :count] / np.sqrt(values[:count])
        return basis @ turn, noise / (values[:count] - noise)

    def _divide_days(self, sizes: np.ndarray) -> None:
        """Divide, and take out each asset's mean with the days so weighted."""
        self.values /= _positive(sizes)[:, None]
        self._ones /= _positive(sizes)
        past = self._ones[: self.window]
        self.values -= np.outer(self._ones, past @ self.values[: self.window] / (past @ past))

    def _by_asset(self, values: np.ndarray) -> np.ndarray:
        return values[: self.window].sum(axis=0) / self._counts


def _above_noise(values: np.ndarray, total: float, days: int, assets: int) -> tuple[int, float]:
    """How many of a Gram matrix's leading eigenvalues are factors, and the edge of the rest.

    With k factors out, the rest is a T - k by N - k matrix of noise. Its largest eigenvalue is near
    σ²(√T + √N)², with a spread of σ²(√T + √N)(1/√T + 1/√N)^⅓. The edge rises again with k/N, as
    each factor makes the assets' own variances less certain.
    """
    removed = np.arange(len(values))
    root_t, root_n = np.sqrt(days - removed), np.sqrt(assets - removed)
    rest = total - np.cumsum(values) + values
    noise = np.maximum(rest / (root_t * root_n) ** 2, FLOOR * total / (days * assets))
    reach = root_t + root_n + MARGIN * np.cbrt(1 / root_t + 1 / root_n)
    edges = noise * (root_t + root_n) * reach * (1 + SLACK + 0.6 * removed / assets)
    count = int(np.cumprod(values[:-1] > edges[:-1]).sum())
    return count, edges[count]


def _changes(panel: np.ndarray, gram: np.ndarray, window: int, edge: float) -> np.ndarray:
    """How many more eigenvalues are above the edge after each slide of the window.

    All the windows share their middle rows. So, by Haynsworth's inertia formula, they differ only
    by the signs of a small Schur complement on their other rows. ``gram`` is the first window's.
    """
    steps = len(panel) - window
    rim = np.vstack([panel[:steps], panel[window:]], dtype=float)
    if panel.shape[1] <= window:
        core = gram - rim[:steps].T @ rim[:steps]
        schur = -edge * rim @ np.linalg.solve(core - edge * np.eye(len(core)), rim.T)
    else:
        core, cross = gram[steps:, steps:], panel[steps:window] @ rim.T.astype(panel.dtype)
        schur = rim @ rim.T - cross.T @ np.linalg.solve(core - edge * np.eye(len(core)), cross)
    rows = np.arange(steps + 1)[:, None] + np.arange(steps)
    above = (np.linalg.eigvalsh(schur[rows[..., None], rows[:, None]]) > edge).sum(axis=1)
    return above - above[0]


def _unfitted(columns: np.ndarray) -> np.ndarray:
    """(1 - leverage)² of each row, for orthogonal columns.

    A squared residual over this is what it would be had its row been left out of the fit. Without
    that, one noisy day or asset would stay a factor once it had been taken for one.
    """
    squares = columns**2
    return (1 - (squares / squares.sum(axis=0)).sum(axis=1)).clip(0.05) ** 2


def _gram(matrix: np.ndarray) -> np.ndarray:
    """The smaller of XᵀX and XXᵀ, as doubles."""
    gram = matrix.T @ matrix if matrix.shape[1] <= len(matrix) else matrix @ matrix.T
    return gram.astype(float)


def _positive(sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 0, sizes, 1)
