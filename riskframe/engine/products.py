"""XᵀX v and X Xᵀ u for a batch of windows X = diag(weights[w]) · rows · diag(inverse_scale[w]).

What the windows have in common is summed once, into one small matrix. So a product costs little
more than their differences do, on ragged panels too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riskframe.engine.eigen import Multiply

#: Smaller groups of windows share more rows, and make less efficient matrix products.
GROUP = 32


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
    """XᵀX v. The windows go in groups, since near neighbours have the most rows in common."""
    count, assets = inverse_scale.shape
    size = min(GROUP, count)
    splits = [_split(rows, weights[first : first + size]) for first in range(0, count, size)]
    own = max(len(rest) for rest, *_ in splits)
    shares = any(shared is not None for *_, shared in splits)
    # One product serves a group's other rows and its shared matrix, which are side by side.
    both = np.zeros((len(splits), own + assets * shares, assets))
    by_window = np.zeros((len(splits), size, both.shape[1]))
    for group, (rest, squares, ratio, shared) in enumerate(splits):
        both[group, : len(rest)], by_window[group, : len(ratio), : len(rest)] = rest, squares
        if shared is not None:
            both[group, own:], by_window[group, : len(ratio), own:] = shared, ratio
    unscaled = (inverse_scale == 1).all()

    def grouped(vectors: np.ndarray, by_window: np.ndarray) -> np.ndarray:
        first = vectors @ both.mT
        first *= by_window
        product = first[..., :own] @ both[:, :own]
        if shares:
            product += first[..., own:]
        return product

    def multiply(vectors: np.ndarray, some: np.ndarray | slice) -> np.ndarray:
        vectors = vectors if unscaled else vectors * inverse_scale[some]
        if len(vectors) == len(splits) * size:
            product = grouped(vectors.reshape(-1, size, assets), by_window).reshape(vectors.shape)
        else:  # the groups are padded to the most windows that any has left
            groups, places = np.divmod(np.arange(count)[some], size)
            slots = np.arange(len(groups)) - groups.searchsorted(groups)
            taken = np.zeros((2, len(splits), slots.max() + 1), int)
            taken[:, groups, slots] = np.arange(len(groups)), places
            weights = by_window[np.arange(len(splits))[:, None], taken[1]]
            product = grouped(vectors[taken[0]], weights)[groups, slots]
        return product if unscaled else np.multiply(product, inverse_scale[some], out=product)

    return multiply


class _Split(NamedTuple):
    """A group of windows' XᵀX, as the sum over their own rows and a multiple of a shared matrix."""

    rows: np.ndarray  #: (own row, asset)
    squares: np.ndarray  #: (window, own row) weights
    multiples: np.ndarray  #: (window, 1)
    shared: np.ndarray | None  #: (asset, asset), unless it would save nothing


def _split(rows: np.ndarray, weights: np.ndarray) -> _Split:
    held = np.flatnonzero(weights.any(axis=0))
    span = slice(held[0], held[-1] + 1)
    rows, squares = rows[span], weights[:, span] ** 2
    common, ratio = _in_proportion(squares)
    if 2 * common.sum() <= rows.shape[1]:
        return _Split(rows, squares, ratio, None)
    weighted = rows[common] * weights[0, span][common, None]
    return _Split(rows[~common], squares[:, ~common], ratio, weighted.T @ weighted)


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
