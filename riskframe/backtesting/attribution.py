"""Where each day's return came from, and how much risk was forecast for it.

With w the weights at the close before, factor k contributes (Bᵀw)ₖ fₖ and specific return wᵀε.
Both count only holdings that the model explains on that date. The others are uncovered.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from riskframe.backtesting.past import ModelArrays, side_by_side
from riskframe.core.book_variance import book_variance, forecast_arrays
from riskframe.core.state import BLOCK

#: A forecast stands for a portfolio only if it covers this share of its gross weight.
LEAST_COVERED = 0.95
#: A weight smaller than this is rounding, and takes no side.
DUST = 1e-9


@dataclass(frozen=True)
class Explained:
    """One book on each date."""

    #: After the close: Bᵀw by factor, and Σ|w|.
    exposures: np.ndarray
    gross: np.ndarray
    #: The parts of the date's return: by factor, specific and uncovered.
    factors: np.ndarray
    specific: np.ndarray
    uncovered: np.ndarray
    #: The specific return that positions of equal size, on the same sides, would have earned.
    selection: np.ndarray
    #: The forecast variance of that return, and what the holdings that it covers earned.
    variance: np.ndarray
    earned: np.ndarray
    #: The variance of what the errors of the factor returns move between factors and specific.
    split_variance: np.ndarray


def mostly_covered(sizes: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Whether each portfolio, given as absolute weights, has a forecast."""
    return (sizes * covered).sum(axis=-1) >= LEAST_COVERED * sizes.sum(axis=-1)


def explain(history: ModelArrays, rows: slice, books: list[np.ndarray]) -> list[Explained]:
    """Explain each of some (date, asset) weights, which are held after the closes of ``rows``."""
    edges = [
        rows.start,
        *range(rows.start - rows.start % BLOCK + BLOCK, rows.stop, BLOCK),
        rows.stop,
    ]
    spans = [slice(*pair) for pair in pairwise(edges)]
    work = partial(_block, history, rows.start, books)
    blocks = list(side_by_side(work, spans, len(spans), books[0].size))
    joined = {name: np.concatenate([each[name] for each in blocks], axis=1) for name in blocks[0]}
    for name in joined.keys() - {"exposures", "gross"}:  # these belong to the date after
        joined[name] = np.roll(joined[name], 1, axis=1)
        joined[name][:, 0] = np.nan if name == "variance" else 0
    return [Explained(**{name: joined[name][at] for name in joined}) for at in range(len(books))]


def _block(
    history: ModelArrays, opening: int, books: list[np.ndarray], rows: slice
) -> dict[str, np.ndarray]:
    """Each book's exposures at these closes, and what it does over the next date."""

    def following(name: str) -> np.ndarray:
        values = history.array(name)[rows.start + 1 : rows.stop + 1]
        missing = np.full((rows.stop - rows.start - len(values), values.shape[1]), np.nan)
        return np.concatenate([values, missing]) if len(missing) else values

    weights = np.array([book[rows.start - opening : rows.stop - opening] for book in books])
    block, covered, sizes = (
        forecast_arrays(history.model, rows),
        history.covered[rows],
        np.abs(weights),
    )
    exposures, variance = book_variance(block, weights)
    exposures, gross = exposures[..., : len(history.factors)], sizes.sum(axis=2)
    known = gross if covered.all() else np.vecdot(sizes, covered)
    variance[(known < LEAST_COVERED * gross) | (known == 0)] = np.nan

    residuals, loadings = following("residuals"), block["loadings"]
    explained = covered & ~np.isnan(residuals)
    earning, uncovered = exposures.copy(), np.zeros(gross.shape)
    if not explained.all():
        residuals, returns = np.where(explained, residuals, 0), following("returns")
        uncovered = np.vecdot(weights, np.where(explained | np.isnan(returns), 0, returns))
        dates, assets = np.divmod(np.flatnonzero(covered & ~explained), covered.shape[1])
        silent = weights[:, dates, assets, None] * loadings[dates, assets]
        np.subtract.at(earning.swapaxes(0, 1), dates, silent.swapaxes(0, 1))
    sides = np.copysign(explained & (sizes > DUST), weights)
    equal = np.vecdot(sides, weights) / np.vecdot(sides, sides).clip(1)
    factors = earning * np.nan_to_num(following("factor_returns"))
    specific = np.vecdot(weights, residuals)
    return {
        "exposures": exposures,
        "gross": gross,
        "factors": factors,
        "specific": specific,
        "uncovered": uncovered,
        "selection": equal * np.vecdot(sides, residuals),
        "variance": variance,
        "earned": factors.sum(axis=2) + specific,
        "split_variance": np.vecdot(earning @ _factor_errors(block, covered[0]), earning),
    }


def _factor_errors(block: dict[str, np.ndarray], covered: np.ndarray) -> np.ndarray:
    """(factor, factor): the covariance (BᵀΩ⁻¹B)⁻¹ of the errors in the estimated factor returns.

    Ω holds the specific variances. It changes slowly, so a block's first date stands for the rest.
    """
    loadings, variance = block["loadings"][0, covered], block["specific_variance"][0, covered]
    gram = loadings.T @ (loadings / variance[:, None])
    sizes = np.sqrt(gram.diagonal())
    sizes = np.outer(*[np.where(sizes > 0, sizes, np.inf)] * 2)
    # A factor that is not in use on that date, or is a mix of others, adds no error.
    return np.linalg.pinv(gram / sizes, rcond=1e-6, hermitian=True) / sizes
