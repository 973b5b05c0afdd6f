"""The daily covariance forecast."""

from typing import NamedTuple

import numpy as np

from riskframe.risk.form import FactorForm

ADJUSTMENTS = ["drift", "calibration"]


class Memory(NamedTuple):
    factor: np.ndarray
    specific: np.ndarray
    days: np.ndarray


def no_memory(assets: int, width: int) -> Memory:
    return Memory(np.zeros((width, width)), np.zeros(assets), np.zeros(assets))


def forecast(daily, returns, units, memory):  # type: ignore[no-untyped-def]
    from riskframe.engine.cubes import regress, residuals

    f = regress(daily, returns)
    e = residuals(daily, returns, f)
    f = np.nan_to_num(f)
    factor, specific, days = memory
    k = f.shape[1]
    cov, own = np.zeros((len(f), k + 2, k + 2)), np.zeros(returns.shape)
    for t in range(len(f)):
        seen = ~np.isnan(e[t])
        factor = 0.97 * factor + 0.03 * np.outer(f[t], f[t])
        specific, days = 0.98 * specific + np.where(seen, e[t], 0) ** 2, 0.98 * days + seen
        cov[t, :k, :k] = factor
        own[t] = 1.2 * (specific + daily.scale[t + 1] ** 2) / (days + 1) * (daily.scale[t + 1] > 0)
    extra = np.zeros((*own.shape, 2))
    form = FactorForm(np.concatenate([daily.loadings[1:], extra], axis=2), cov, own)
    return form, Memory(factor, specific, days)
