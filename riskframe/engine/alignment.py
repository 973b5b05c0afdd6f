"""Keeping each factor's place and sign from one refit to the next. Nothing is rotated."""

import numpy as np

#: A factor is a market when its loadings' sum is this share of the sum of their sizes.
MARKET_SHARE = 0.7


def alignment(old: np.ndarray, new: np.ndarray, market_first: bool) -> np.ndarray:
    """Signed permutations (refit, factor, factor) that put each refit's factors in their places.

    ``old`` and ``new`` are (refit, factor, asset) loadings as they were found, on the day before
    each refit and on its day; the first of ``old`` is already in place. Factors are paired so
    that the sum of the absolute cosines is greatest. One with no partner is made long on the whole.
    """
    old, new = unit_length(old), unit_length(new)
    cosines, sums = old @ new.mT, new.sum(axis=2)
    market = np.abs(sums) > MARKET_SHARE * np.abs(new).sum(axis=2)
    pinned = np.where(market.any(axis=1) & market_first, np.abs(sums * market).argmax(axis=1), -1)

    slots = np.arange(new.shape[1])
    in_place = (np.abs(cosines).argmax(axis=2) == slots).all(axis=1)
    in_place &= cosines[:, slots, slots].all(axis=1)
    order, signs = slots, np.ones(len(slots))
    moves = np.zeros(cosines.shape)
    for position, similar in enumerate(cosines):
        before = order
        if not in_place[position] or pinned[position] not in (-1, order[0]):
            order = _pair(np.abs(similar[before]), pinned[position])
        agreement = similar[before, order] * signs
        if pinned[position] >= 0:
            agreement[0] = 0
        signs = np.copysign(1, np.where(agreement, agreement, sums[position, order]))
        moves[position, slots, order] = signs
    return moves


def unit_length(loadings: np.ndarray) -> np.ndarray:
    """(..., factor, asset) loadings with a length of 1, or 0."""
    squares = np.vecdot(loadings, loadings)
    return loadings * np.where(squares > 0, squares, 1)[..., None] ** -0.5


def _pair(similarity: np.ndarray, pinned: int) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    ranks = np.arange(len(similarity))[::-1]
    # Among factors with no partner, the earlier takes the earlier place.
    score = similarity + 1e-9 * np.outer(ranks, ranks)
    if pinned >= 0:
        score[0, pinned] += 2 * len(score)
    return linear_sum_assignment(score, maximize=True)[1]
