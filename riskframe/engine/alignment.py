"""Keeping each factor's place and sign from one refit to the next. Nothing is rotated."""

import numpy as np

#: A factor is a market when its loadings' sum is this share of the sum of their sizes.
MARKET_SHARE = 0.7


def align(
    fresh: np.ndarray, previous: np.ndarray, market_first: bool, weights: np.ndarray
) -> np.ndarray:
    """Reorder and flip each (asset, factor) matrix of ``fresh`` to match the one before it.

    ``previous`` comes before the first, and is zero where there is none. ``weights`` (refit,
    asset) put the loadings in return units. Factors are paired so that the sum of the absolute
    cosines is greatest. A factor with no partner is made long on the whole.
    """
    before = np.concatenate([previous[None], fresh[:-1]]) * weights[..., None]
    after = fresh * weights[..., None]
    lengths = [np.sqrt(np.vecdot(side, side, axis=1)).clip(1e-300) for side in (before, after)]
    cosines = before.mT @ after / lengths[0][..., None] / lengths[1][:, None]
    ones = np.ones(fresh.shape[1])
    sums = ones @ after
    market = np.abs(sums) > MARKET_SHARE * (ones @ np.abs(after))
    leaders = np.where(market, np.abs(sums) / lengths[1], 0)
    pinned = np.where(market.any(axis=1) & market_first, leaders.argmax(axis=1), -1)

    width = fresh.shape[2]
    slots, order, signs = np.arange(width), np.arange(width), np.ones(width)
    moves = np.zeros((len(fresh), width, width))
    unchanged = (np.abs(cosines[:, slots, slots]) > 0.9).all(axis=1)
    unchanged &= (np.abs(cosines).argmax(axis=2) == slots).all(axis=1)
    for position, similar in enumerate(cosines):
        similar = similar[order] * signs[:, None]
        if not unchanged[position] or pinned[position] not in (-1, order[0]):
            order = _pair(np.abs(similar), pinned[position])
        agreement = similar[slots, order]
        if pinned[position] >= 0:
            agreement[0] = 0
        signs = np.where(np.where(agreement == 0, sums[position, order], agreement) < 0, -1.0, 1.0)
        moves[position, order, slots] = signs
    return fresh @ moves


def _pair(similarity: np.ndarray, pinned: int) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    ranks = np.arange(len(similarity))
    # Among factors with no partner, the earlier takes the earlier place.
    score = similarity + 1e-12 * np.outer(ranks[::-1], ranks[::-1])
    if pinned >= 0:
        score[0, pinned] += 2 * len(score)
    return linear_sum_assignment(score, maximize=True)[1]
