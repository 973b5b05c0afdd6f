"""Correcting a forecast along the portfolios where its errors gather."""

import numpy as np

from riskframe.engine.cubes import Daily
from riskframe.memory import Memory, decayed, recall
from riskframe.risk.form import FactorForm
from riskframe.risk.frame import without_negative_part

#: The half-lives of the probes' covariance, which count alike, and of the check on their blend.
HALF_LIVES, CHECK = (10.0, 200.0), (500.0,)
#: The days' worth of belief that the forecast is right as it is.
PRIOR_DAYS = 10.0
PC = 6


def calibrate(
    form: FactorForm, daily: Daily, inverse: np.ndarray, moves: np.ndarray, memory: Memory
) -> np.ndarray:
    """The factor covariance of Σ + ΣW (S - I) WᵀΣ, for a forecast in an orthonormal frame.

    The probes W are the minimum-variance and inverse-volatility books, made uncorrelated and of
    unit variance, so that WᵀΣW = I. S averages the outer products of their own next-day returns.
    """
    ones, members = inverse[1:, :, None], daily.members[1:, :, None]
    books = np.concatenate([form.solve(ones), 1.0 * form.covered[..., None]], axis=2)
    pulls = np.concatenate([ones, form.times(books[..., 1:])], axis=2)
    gram = books.mT @ pulls
    gram = gram * (1 + 1e-6 * np.eye(2)) + np.eye(2) * ~form.covered.any(axis=1)[:, None, None]
    whiten = np.linalg.inv(np.linalg.cholesky(gram))
    books, pulls = whiten @ books.mT, whiten @ (pulls * members).mT @ form.loadings

    held = np.concatenate([recall(memory, "asset_probes", *books.shape[1:])[None], books[:-1]])
    memory["asset_probes"] = books[-1].copy()
    absent = np.isnan(moves)
    earned = (held @ np.where(absent, 0, moves)[..., None])[..., 0]
    # A day on which much of a probe has no return says little about it.
    sizes = np.abs(held)
    counts = (np.vecdot(sizes, absent[:, None]) < 0.25 * sizes.sum(axis=2)).all(axis=1)
    earned *= counts[:, None]

    tame = earned * np.minimum(1, PC / np.sqrt(np.vecdot(earned, earned)).clip(1))[:, None]
    days = decayed(memory, "probe_days", 1.0 * counts, HALF_LIVES + CHECK)[..., None]
    sums = decayed(memory, "probe_moments", tame[..., None] * tame[:, None], HALF_LIVES)
    moments = ((sums + PRIOR_DAYS * np.eye(2)) / (days[:-1, ..., None] + PRIOR_DAYS)).mean(axis=0)
    # An average that moves is wrong in both directions, which costs more on the low side.
    surprise = (earned**2 / np.einsum("dpp->dp", moments[:-1])).clip(max=100)
    sums = decayed(memory, "probe_surprise", surprise, CHECK)[0, 1:]
    factor = np.sqrt((sums + 5 * PRIOR_DAYS) / (days[-1, 1:] + 5 * PRIOR_DAYS))
    change = moments[1:] * factor[..., None] * factor[:, None] - np.eye(2)
    return without_negative_part(form.factor_covariance + pulls.mT @ change @ pulls)
