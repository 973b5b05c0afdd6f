"""The covariance of the return over several periods, from any model's one-period forecasts."""

import numpy as np
import xarray as xr

from riskframe.core.covariance import FactorForm, stacked
from riskframe.core.dense import RESIDUAL_BETAS, DenseForm
from riskframe.core.linalg import reciprocal
from riskframe.core.model import coverage, forecasts, variances
from riskframe.core.options import check_count
from riskframe.core.residuals import Residuals
from riskframe.forecast.lead_lag import lead_lag, residual_variance_ratios
from riskframe.forecast.low_rank import plus_low_rank

#: Half of the average's weight is on the forecasts of the last so many horizons.
MEMORY = 1.6
#: The share of today's gap to the average level of risk that is left one period later.
PERSISTENCE = 0.97
MOST_PERIODS = 25_000


def over_horizon(
    model: xr.Dataset, row: int, horizon: int, today: FactorForm | None = None
) -> FactorForm:
    """The covariance of the sum of the ``horizon`` returns after a position on the date axis.

    The further ahead, the less today's particulars matter. So the structure is an average of the
    model's own forecasts, which reaches further back for a longer horizon, and the level of risk
    reverts from today's to that average's. Returns that follow earlier returns, as where markets
    close at different times, then add their autocovariance Γ: h Σ + (h − 1) (Γ + Γᵀ).

    Parameters
    ----------
    model
        The result of `rf.fit`.
    row
        The position of the date at whose close the forecast is made.
    horizon
        The number of periods.
    today
        The one-period forecast of that date, if it has been read already.

    Returns
    -------
    FactorForm
        Over all the model's assets, on that date's terms.
    """
    check_count("horizon", horizon, most=MOST_PERIODS)
    row %= model.sizes["date"]
    today = forecasts(model, row) if today is None else today
    if horizon == 1 or not today.covered.any():
        return today
    rows, weights = _earlier_rows(model, row, horizon)
    groups = today.residuals.links[0].groups if today.residuals.links else ()
    dense = bool(groups) and groups[0].members.shape[1] == today.covered.sum()
    dense &= today.loadings.shape[1] >= model.sizes["factor"] + RESIDUAL_BETAS
    form = (_dense_average if dense else _factor_average)(model, today, rows, weights)

    persistence = (1 - PERSISTENCE**horizon) / (horizon * (1 - PERSISTENCE))
    form = form.scaled(*_levels(today.trimmed(), form.trimmed()) ** persistence)
    overlap = (horizon - 1) / horizon
    if (change := lead_lag(model, row, form.trimmed(), overlap)) is not None:
        vectors, core = (each[None] for each in change)
        if dense:
            form = _split(_matrix(form).plus(vectors.mT, core), model, today)
        else:
            form = plus_low_rank(stacked([form]), vectors, core, vectors[:, :0])[0]
    ratios = residual_variance_ratios(model, row, overlap)
    residuals = Residuals(form.residual_variance() * ratios, form.residuals.links)
    return FactorForm(form.loadings, form.factor_covariance, residuals).scaled(horizon)


def _earlier_rows(model: xr.Dataset, row: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """The few forecasts that stand for the whole average, today's first, and their weights.

    They lie on a fixed grid, so that the averages of nearby dates share them and differ little.
    """
    step = 1 << min(horizon, 64).bit_length() - 1
    ages = np.arange(min(row + 1, 16 * step))
    ages = ages[(ages == 0) | ((row - ages) % np.where(ages < 4 * step, step, 4 * step) == 0)]
    ages = ages[coverage(model, row - ages).any(axis=1)]
    edges = (ages[1:] + ages[:-1] + 1) / 2
    return row - ages, np.diff([0, *edges / (edges + MEMORY * (horizon - 1)), 1.0])


def _factor_average(
    model: xr.Dataset, today: FactorForm, rows: np.ndarray, weights: np.ndarray
) -> FactorForm:
    """Today's loadings and correlations, with each term's and each residual's mean variance."""

    def average(earlier: np.ndarray) -> np.ndarray:
        counted = weights[:, None] * (earlier > 0)
        return np.vecdot(counted.T, earlier.T) * reciprocal(counted.sum(axis=0))

    of_terms, of_residuals = variances(model, rows)
    # Adjustments take new directions every day, so they follow the factors as a whole.
    factors = model.sizes["factor"]
    now, usual = of_terms[0, :factors], average(of_terms[:, :factors])
    ratios = np.full(of_terms.shape[1], usual.sum() / now.sum() if now.any() else 1.0)
    ratios[:factors] = (usual * reciprocal(now)).clip(1 / 25, 25)
    return FactorForm(
        today.loadings,
        today.factor_covariance * np.sqrt(np.outer(ratios, ratios)),
        Residuals(average(of_residuals) * today.covered, today.residuals.links),
    )


def _dense_average(
    model: xr.Dataset, today: FactorForm, rows: np.ndarray, weights: np.ndarray
) -> FactorForm:
    """The mean of whole matrices. An asset that one lacks follows the others as it does today."""
    latest = _matrix(today)
    if len(rows) == 1:
        return today
    earlier = forecasts(model, rows[1:]).take(latest.columns)
    now, total = latest.matrices[0], weights[0] * latest.matrices[0]
    for weight, matrix, known in zip(weights[1:], earlier.dense(), earlier.covered, strict=True):
        if not known.all():
            old = np.ix_(known, known)
            betas = np.linalg.solve(now[old], now[known])
            matrix = now + betas.T @ (matrix[old] - now[old]) @ betas
        total += weight * matrix
    return _split(DenseForm(total[None], latest.columns, latest.assets), model, today)


def _levels(today: FactorForm, average: FactorForm) -> np.ndarray:
    """Today's common and residual risk over the average's, as geometric means over the assets."""
    parts = [(form.diagonal(), form.residual_variance()) for form in (today, average)]
    now, usual = (np.array([total - residual, residual]) for total, residual in parts)
    both = (now > 0) & (usual > 0)
    logs = np.log(np.where(both, now * reciprocal(usual), 1))
    return np.exp(logs.sum(axis=1) / both.sum(axis=1).clip(1))


def _matrix(form: FactorForm) -> DenseForm:
    columns = np.flatnonzero(form.covered)
    return DenseForm(form.take(columns).dense()[None], columns, len(form.covered))


def _split(matrix: DenseForm, model: xr.Dataset, today: FactorForm) -> FactorForm:
    """A matrix in factor form, with the terms of the model's dense forecasts."""
    factors, terms = model.sizes["factor"], today.loadings.shape[1]
    weights = reciprocal(today.residual_variance() + 0.01 * today.diagonal())
    return matrix.on_factors(today.loadings[None, :, :factors], weights[None], terms)[0]
