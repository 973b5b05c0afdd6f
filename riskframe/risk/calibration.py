"""Correcting a forecast along the portfolios where an optimiser gathers its errors."""

import numpy as np

from riskframe.engine.cubes import with_ridge
from riskframe.memory import Memory, decayed, recall
from riskframe.risk.form import FactorForm
from riskframe.risk.frame import without_negative_part

#: Half-lives in days: of the probes' covariance, quick and slow, and of the check on the result.
QUICK, SLOW, CHECK = 10.0, 200.0, 500.0
#: The days' worth of belief that the forecast is right as it is.
PRIOR_DAYS = 10.0
#: A day's probe returns count as at most this long a vector, in standard deviations.
OUTLIER = 8.0
#: Added variance for books on past returns, which are held for days and only near a probe.
SIGNAL_MARGIN = 1.08


def calibrate(
    form: FactorForm,
    members: np.ndarray,
    ones: np.ndarray,
    signals: np.ndarray,
    moves: np.ndarray,
    seen: np.ndarray,
    memory: Memory,
) -> np.ndarray:
    """The factor covariance of Σ + ΣW (S - I) WᵀΣ, for a forecast in an orthonormal frame.

    The probes W are the minimum-variance book, the inverse-volatility book and the mean-variance
    book of each (date, signal, asset) signal, made uncorrelated so that WᵀΣW = I. S averages the
    outer products of their own next-day returns. ``ones`` is the vector of ones in the frame's units.
    """
    market = 1.0 * form.covered[:, None]
    pulls = np.concatenate([ones[:, None], form.times(market.mT).mT, signals], axis=1)
    books = np.ascontiguousarray(form.solve(pulls.mT).mT)
    whiten = np.linalg.inv(np.linalg.cholesky(with_ridge(books @ pulls.mT, 1e-6)))
    books, pulls = whiten @ books, whiten @ ((pulls * members[:, None]) @ form.loadings)

    held = np.concatenate([recall(memory, "asset_probes", *books.shape[1:])[None], books[:-1]])
    memory["asset_probes"] = books[-1].copy()
    # A day on which much of a probe has no return says little about it.
    sizes = np.abs(held)
    valid = (sizes @ (seen - 0.75)[..., None])[..., 0] > 0
    change = _moments((held @ moves[..., None])[..., 0] * valid, valid, memory)
    change -= np.eye(books.shape[1])
    return without_negative_part(form.factor_covariance + pulls.mT @ change @ pulls)


def _moments(earned: np.ndarray, valid: np.ndarray, memory: Memory) -> np.ndarray:
    """S on each date, from the (date, probe) returns that the forecast gave a variance of 1."""
    identity = np.eye(earned.shape[1])
    tame = earned * np.minimum(1, OUTLIER / np.sqrt(np.vecdot(earned, earned)).clip(1))[:, None]
    days = decayed(memory, "probe_days", valid, (QUICK, SLOW, CHECK))
    sums = decayed(memory, "probe_moments", tame[..., None] * tame[:, None], (QUICK, SLOW))
    root = (days[:2] + PRIOR_DAYS) ** -0.5
    quick, moments = (sums + PRIOR_DAYS * identity) * root[..., None] * root[..., None, :]
    # The first two probes follow the market's mood. The signals' form a slow block of their own.
    moments[:, :2, :2] = (moments[:, :2, :2] + quick[:, :2, :2]) / 2
    moments[:, :2, 2:] = moments[:, 2:, :2] = 0

    # An average that moves errs both ways, and erring low costs more. The check makes that good.
    surprise = (earned**2 / np.einsum("dpp->dp", moments[:-1])).clip(max=100)
    check = decayed(memory, "probe_surprise", surprise, (CHECK,))[0, 1:]
    check = (check + 5 * PRIOR_DAYS) / (days[2, 1:] + 5 * PRIOR_DAYS)
    check[:, 2:] *= SIGNAL_MARGIN
    return moments[1:] * np.sqrt(check[..., None] * check[:, None])
