"""Made-up returns with planted factors."""

import numpy as np
import pandas as pd


def planted(days=400, assets=30, factors=3, seed=0):
    """Gaussian returns whose first factor is a market."""
    rng = np.random.default_rng(seed)
    loadings = 0.6 * rng.standard_normal((assets, factors))
    loadings[:, 0] = rng.uniform(0.6, 1.4, assets)
    common = rng.standard_normal((days, factors)) * 0.85 ** np.arange(factors) @ loadings.T
    own = rng.standard_normal((days, assets)) * rng.uniform(0.7, 1.5, assets)
    return pd.DataFrame(
        0.01 * (common + own),
        index=pd.bdate_range("2015-01-01", periods=days, name="date"),
        columns=[f"A{number:03}" for number in range(assets)],
    )


def ragged(days=400, assets=30, factors=3, seed=0):
    """The same, where A000 lists late, A001 leaves, A002 halts and 1% of returns are missing."""
    returns = planted(days, assets, factors, seed)
    returns.iloc[: days * 7 // 10, 0] = np.nan
    returns.iloc[days * 8 // 10 :, 1] = np.nan
    returns.iloc[days * 3 // 4 : days * 3 // 4 + 5, 2] = np.nan
    gaps = np.random.default_rng(seed + 1).random(returns.shape) < 0.01
    gaps[:, :3] = False
    return returns.mask(gaps)
