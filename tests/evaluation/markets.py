"""Windows of returns that make factors hard to count."""

import numpy as np
from scipy.signal import lfilter

KINDS = ("normal", "fat", "clustered", "unequal", "ragged", "all", "singular")


def market(assets, factors, kind, seed, days=252):
    """The first factor explains 40% of the variance, and each other one 5%."""
    rng = np.random.default_rng(seed)

    def has(feature):
        return kind in (feature, "all")

    def draws(width):
        shocks = rng.standard_t(4, (days, width)) / 2**0.5
        return (shocks if has("fat") else rng.standard_normal((days, width))) * volatility(width)

    def volatility(width):
        level = lfilter([0.08], [1, -0.97], rng.standard_normal((days, width)), axis=0)
        return np.exp(level * has("clustered"))

    directions = np.column_stack([rng.uniform(0.5, 1.5, assets), rng.normal(size=(assets, 4))])
    shares = np.array([0.4, 0.05, 0.05, 0.05, 0.05])
    loadings = (np.linalg.qr(directions)[0] * np.sqrt(assets * shares))[:, :factors]
    own = np.sqrt(0.4) * draws(assets) * (kind != "singular" or not factors)
    if has("unequal"):
        own *= rng.uniform(0.4, 1.5, assets)
    returns = 0.01 * (draws(factors) @ loadings.T + own) * volatility(1)
    if has("unequal"):
        returns *= rng.lognormal(0, 0.5, assets)
    if has("ragged"):
        returns[rng.random(returns.shape) < 0.01] = np.nan
        returns[:20, : assets // 4] = returns[:150, -assets // 10 :] = np.nan
    return returns
