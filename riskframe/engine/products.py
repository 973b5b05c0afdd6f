"""XᵀX v and X Xᵀ u for a batch of windows X = diag(weights[w]) · rows · diag(inverse_scale[w]).

What the windows have in common is summed once, into one small matrix. So a product costs little
more than their differences do, on ragged panels too.
"""

from collections.abc import Iterator

import numpy as np

from riskframe.engine.eigen import Multiply


def grams(rows: np.ndarray, weights: np.ndarray, inverse_scale: np.ndarray) -> Iterator[np.ndarray]:
    """Each window's (asset, asset) XᵀX."""
    common, ratios = _in_proportion(weights**2)
    weighted = rows[common] * weights[0, common, None]
    shared = weighted.T @ weighted
    for own, ratio, scale in zip(weights, ratios, inverse_scale, strict=True):
        rest = (own > 0) & ~common
        weighted = rows[rest] * own[rest, None]
        gram = weighted.T @ weighted
        gram += ratio * shared
        gram *= np.outer(scale, scale)
        yield gram


def _in_proportion(squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose (window, row) weights are a (window, 1) multiple of the first window's.

    Exponential weights are so on the rows that every window holds.
    """
    common = (squares > 0).all(axis=0)
    ratio = squares[:, common.argmax(), None] / max(squares[0, common.argmax()], 1e-300)
    return common & (np.abs(squares - ratio * squares[0]) <= 1e-13 * squares).all(axis=0), ratio


def across_assets(rows: np.ndarray, weights: np.ndarray, inverse_scale: np.ndarray) -> Multiply:
    """XᵀX v."""
    squares = weights**2
    common, ratio = _in_proportion(squares)
    common &= 2 * common.sum() > rows.shape[1]
    weighted = rows[common] * weights[0, common, None]
    rest = rows[~common]
    # One product serves the other rows and the shared matrix, which are side by side.
    both, by_window = rest.T, squares[:, ~common]
    if common.any():
        both = np.hstack([both, weighted.T @ weighted])
        by_window = np.hstack([by_window, ratio * inverse_scale.astype(bool)])

    def multiply(vectors: np.ndarray, some: np.ndarray | slice) -> np.ndarray:
        scale = inverse_scale[some]
        first = (vectors * scale) @ both
        first *= by_window[some]
        product = first[:, : len(rest)] @ rest
        if both.shape[1] > len(rest):
            product += first[:, len(rest) :]
        product *= scale
        return product

    return multiply


def across_days(rows: np.ndarray, weights: np.ndarray, inverse_scale: np.ndarray) -> Multiply:
    """X Xᵀ u. In the first stage, nearly every asset has the same scale in every window."""
    common = (inverse_scale == inverse_scale[0]).all(axis=0)
    common &= 2 * common.sum() > len(rows) and 32 * len(weights) > len(rows)
    shared, rest, squares = None, rows, inverse_scale**2
    if common.any():
        scaled = rows * (inverse_scale[0] * common)
        shared, rest, squares = scaled @ scaled.T, rows[:, ~common], squares[:, ~common]

    def multiply(vectors: np.ndarray, some: np.ndarray | slice) -> np.ndarray:
        weighted = vectors * weights[some]
        if shared is None:
            return (weighted @ rest * squares[some]) @ rest.T * weights[some]
        product = weighted @ shared
        if rest.size:
            product += (weighted @ rest * squares[some]) @ rest.T
        return product * weights[some]

    return multiply


def less_outer(multiply: Multiply, means: np.ndarray) -> Multiply:
    """(A - m mᵀ) v, for one m a window."""
    return lambda vectors, some: multiply(vectors, some) - _along(vectors, means[some])


def without(multiply: Multiply, directions: np.ndarray) -> Multiply:
    """P A P v, where P takes out one direction of unit length a window."""

    def projected(vectors: np.ndarray, some: np.ndarray | slice) -> np.ndarray:
        product = multiply(vectors - _along(vectors, directions[some]), some)
        return product - _along(product, directions[some])

    return projected


def _along(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.vecdot(vectors, directions)[:, None] * directions
