"""The daily covariance forecast, learnt from how yesterday's loadings met today's returns.

Every average here is of out-of-sample results, so overfitted loadings earn nothing. Arrays with
one more row than the block start on the date before it. docs/methods.md has the method in words.
"""

import numpy as np

from riskframe.engine.cubes import Daily, regress
from riskframe.memory import Memory, decayed, row_medians
from riskframe.risk.calibration import calibrate
from riskframe.risk.form import FactorForm
from riskframe.risk.frame import extend, orthonormal, transport, without_negative_part

#: The terms after the factors: recent change in beta, recent return, and equal exposure.
ADJUSTMENTS = ["beta_drift", "momentum", "uniform"]

#: Half-lives in days, and their weights.
SPECIFIC = (10.0, 60.0, 250.0), np.array([0.12, 0.25, 0.63])
FACTOR = (10.0, 60.0, 250.0), np.array([0.4, 0.3, 0.3])
LEVEL = (1.5, 10.0, 500.0), np.array([0.6, 0.2, 0.2])
DRIFT, MOMENTUM = (25.0,), (100.0,)
#: What is left of the correlations between factors, once the market's part is set aside.
CORRELATION_KEPT = 0.5
LEVEL_PRIOR = 20
RCLIP = 2.5
DCLIP = 3.5
PRIOR = 4
YCAP = 12
LEV = 0.0


def forecast(daily: Daily, returns: np.ndarray, staleness: np.ndarray, memory: Memory) -> FactorForm:
    """The forecast made on each date of a block, from its cleaned returns."""
    width, members = daily.loadings.shape[1], daily.members
    covered = daily.scale > 0
    inverse = covered / np.where(covered, daily.scale, 1)
    seen = covered[:-1] & ~np.isnan(returns)
    moves = np.where(seen, returns * inverse[:-1], np.nan)
    limit = YCAP * np.fmax(1, row_medians(np.abs(moves)))[:, None]
    moves = moves.clip(-limit, limit)

    frame = np.empty((len(members), width + len(ADJUSTMENTS), members.shape[1]))
    frame[:, :width], transform = orthonormal(daily.loadings * inverse[:, None], members)
    scores, left = _explain(frame[:-1, :width], members[:-1], moves)
    extend(frame, width, _adjustments(daily, moves, left, inverse, memory), members)
    learnt = frame[:-1, :-1]
    more, left = _explain(learnt[:, width:], members[:-1], left)
    scores = np.concatenate([scores, more], axis=1)

    freedom = (1 - np.einsum("dfa,dfa->da", learnt, learnt) * members[:-1]).clip(0.02)
    squares = np.where(seen, left**2 / freedom, 0)
    specific, level = _specific(daily.scale, inverse, squares, seen, freedom, memory)
    noise = (learnt * (specific[:-1] * members[:-1])[:, None]) @ learnt.mT
    rotations = transport(frame[:, :width], members, daily.refits, scores.shape[1])
    weight = (seen & members[:-1]).sum(axis=1) / members[:-1].sum(axis=1).clip(1)
    market = frame[1:, :-1] @ (1.0 * members[1:, :, None])
    common = np.zeros((len(returns), *[frame.shape[1]] * 2))
    common[:, :-1, :-1] = _factor_covariance(scores, noise, level, weight, rotations, market, memory)

    own = _with_stale(specific[1:] * daily.scale[1:] ** 2, staleness)
    scaled = FactorForm(frame[1:].mT, common, own * inverse[1:] ** 2)
    common = calibrate(scaled, daily, inverse, moves, memory)
    return _in_return_units(daily, frame[1:, width:], transform[1:], common, own)


def _explain(frame: np.ndarray, members: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, ...]:
    """The (date, term) scores of the moves along a frame, and what they leave."""
    if (members & np.isnan(moves)).any():
        scores = regress(frame, 1.0 * members, moves, absent_weight=0.1)
    else:
        scores = (frame @ np.where(members, moves, 0)[..., None])[..., 0]
    return scores, moves - (scores[:, None] @ frame)[:, 0]


def _adjustments(
    daily: Daily, moves: np.ndarray, left: np.ndarray, inverse: np.ndarray, memory: Memory
) -> np.ndarray:
    """(1 + date, adjustment, asset). The first two need assets to spare."""
    used = daily.members[:-1] & ~np.isnan(moves)
    market = np.where(used, moves, 0).sum(axis=1) / used.sum(axis=1).clip(1)
    sums = decayed(memory, "market", np.stack([market**2, used.any(axis=1)], 1), (20.0,))[0, :-1]
    market *= (sums[:, 1] + 1) / (sums[:, 0] + 1)
    tame = np.nan_to_num(left).clip(-4, 4)
    drift = decayed(memory, "asset_drift", tame * market[:, None], DRIFT)[0]
    gains = np.nan_to_num(moves) * daily.scale[:-1]
    momentum = decayed(memory, "asset_momentum", gains, MOMENTUM)[0] * inverse
    vectors = np.stack([drift * (inverse > 0), momentum, inverse], axis=1)
    vectors[daily.members.sum(axis=1) < daily.active.sum(axis=1) + 8, :2] = 0
    return vectors


def _specific(
    scale: np.ndarray,
    inverse: np.ndarray,
    squares: np.ndarray,
    seen: np.ndarray,
    freedom: np.ndarray,
    memory: Memory,
) -> tuple[np.ndarray, np.ndarray]:
    """Specific variances over scale², (1 + date, asset), and the level that they all share.

    Each is a blend of the asset's own averages, times the level: how large the residuals of the
    last few days were, across all assets, beside what those blends foresaw.
    """
    half_lives, blend = SPECIFIC
    days = decayed(memory, "asset_days", 1.0 * seen, half_lives)
    prior = PRIOR * 25 / (25 + days[-1])
    slow = decayed(memory, "asset_slow", squares * scale[:-1] ** 2, half_lives[-1:])[0]
    usual = ((slow * inverse**2 + prior) / (days[-1] + prior))[:-1]
    ratio = np.where(seen, squares / usual, np.nan)
    limit = DCLIP**2 * np.fmax(1, row_medians(ratio) / 0.3)[:, None] * usual
    sums = decayed(memory, "asset_squares", np.minimum(squares, limit) * scale[:-1] ** 2, half_lives[:-1])
    own = blend[-1] * (slow * inverse**2 + prior) / (days[-1] + prior)
    for weight, total, count in zip(blend, sums, days, strict=False):
        own += weight * (total * inverse**2 + prior) / (count + prior)

    ratio, weights = squares / own[:-1], freedom * seen
    count = weights.sum(axis=1)
    size = (np.vecdot(np.sqrt(ratio).clip(max=10), weights) / count.clip(1e-9)) ** 2
    tame = np.minimum(ratio, RCLIP**2 * np.maximum(1, size / 0.5)[:, None])
    found = np.stack([count, np.vecdot(tame, weights), np.vecdot(ratio.clip(max=100), weights)], 1)
    count, tame, whole = np.moveaxis(decayed(memory, "level", found, LEVEL[0]), 2, 0)
    mean = (tame[-1] + LEVEL_PRIOR) / (count[-1] + LEVEL_PRIOR)
    level = LEVEL[1] @ ((tame / mean + LEVEL_PRIOR) / (count + LEVEL_PRIOR))
    return own * (level * (whole[-1] + LEVEL_PRIOR) / (count[-1] + LEVEL_PRIOR))[:, None], level


def _factor_covariance(
    scores: np.ndarray,
    noise: np.ndarray,
    level: np.ndarray,
    weight: np.ndarray,
    rotations: np.ndarray,
    market: np.ndarray,
    memory: Memory,
) -> np.ndarray:
    """(date, term, term): blended averages of g gᵀ less its regression noise, at today's level."""
    half_lives, blend = FACTOR
    found = (scores[..., None] * scores[:, None] - noise) * (weight / level[:-1])[:, None, None]
    sums = decayed(memory, "moments", rotations[:-1].mT @ found @ rotations[:-1], half_lives)
    memory["moments"] = rotations[-1] @ memory["moments"] @ rotations[-1].T
    shares = blend[:, None] * level / decayed(memory, "moment_days", weight, half_lives).clip(1e-300)
    common = rotations[1:] @ np.einsum("hd,hdij->dij", shares[:, 1:], sums[:, 1:]) @ rotations[1:].mT

    pull = common @ market
    variance = market.mT @ pull
    from_market = pull * pull.mT / (np.abs(variance) + 0.5 * (market.mT @ market) + 1e-300)
    kept = CORRELATION_KEPT + (1 - CORRELATION_KEPT) * np.eye(scores.shape[1])
    return without_negative_part(from_market + kept * (common - from_market))


def _with_stale(own: np.ndarray, staleness: np.ndarray) -> np.ndarray:
    """Raise the specific variance of an asset whose price often stands still to the median's."""
    if not staleness.any():
        return own
    typical = np.nan_to_num(row_medians(np.where((own > 0) & (staleness < 1), own, np.nan)))
    return np.maximum(own, staleness * (own > 0) * typical[:, None])


def _in_return_units(
    daily: Daily, extra: np.ndarray, transform: np.ndarray, common: np.ndarray, own: np.ndarray
) -> FactorForm:
    """The forecast on the model's own loadings, and adjustments with a root mean square of 1."""
    width = transform.shape[1]
    extra = extra * daily.scale[1:, None]
    size = np.sqrt(np.vecdot(extra, extra) / (own > 0).sum(axis=1).clip(1)[:, None])
    extra /= np.where(size > 0, size, 1)[..., None]
    back = np.zeros_like(common)
    back[:, :width, :width] = transform * daily.active[1:, None]
    np.einsum("dff->df", back)[:, width:] = size
    common = back.mT @ common @ back
    loadings = np.concatenate([daily.loadings[1:], extra], axis=1).mT
    return FactorForm(loadings, (common + common.mT) / 2, own)
