"""Returns that follow the period before's: later closes, slow prices and smoothed valuations."""

import numpy as np
import xarray as xr

from riskframe.core.covariance import FactorForm
from riskframe.core.linalg import reciprocal

#: The most periods that are looked back over, and the fewest.
WINDOW, FEWEST = 1000, 60
#: The principal portfolios that other assets may follow.
LEADERS = 4
#: A pattern counts for what it has beyond this many times the variance that chance would give.
CHANCE = 3.0
#: The same for one asset's autocorrelation, in standard errors.
OWN_CHANCE = 3.0
#: No portfolio's variance falls below this share.
LEAST = 0.1


def lead_lag(
    model: xr.Dataset, row: int, form: FactorForm, overlap: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """``overlap`` times Γ + Γᵀ, as Vᵀ C V for (k, asset) V; or None if no lag is clear.

    Γ = A PᵀΣ, where A is the reduced-rank regression of the assets' returns on the returns of the
    principal portfolios P one period before (Burns, Engle and Mezrich, 1998).
    """
    volatility = np.sqrt(form.diagonal())
    inverse = reciprocal(volatility)
    returns, seen = _window(model, "returns", row)
    seen &= inverse > 0
    returns = returns if seen.all() else np.where(seen, returns, 0)
    common = form.loadings @ form.term_root() * inverse[:, None]
    strengths, mixes = np.linalg.eigh(common.T @ common)
    mixes = mixes[:, strengths > 1e-9 * strengths[-1]][:, -LEADERS:]
    if len(returns) < FEWEST or not mixes.size:
        return None
    # Whole days are damped, so that a crash or a bad price does not decide the slopes.
    squares = returns**2
    sizes = squares @ inverse**2 / seen.sum(axis=1, dtype=np.int32).clip(1)
    usual = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    weights = 1 / (sizes[1:] + sizes[:-1] + 2 * usual)
    leaders = returns[:-1] @ (common @ mixes * inverse[:, None])
    values, vectors = np.linalg.eigh((leaders.T * weights) @ leaders)
    whiten = vectors * np.sqrt(reciprocal(values * (values > 1e-9 * values[-1])))
    share = np.einsum("d,da->a", weights / weights.sum(), seen[1:])
    slopes = (leaders @ whiten * weights[:, None]).T @ returns[1:] * (inverse / share.clip(0.5))

    correlations = slopes * np.sqrt(share * reciprocal(weights @ squares[1:] * inverse**2))
    values, vectors = np.linalg.eigh(correlations @ correlations.T)
    chance = np.count_nonzero(share) * (weights @ weights) / weights.sum() ** 2
    if not (clear := values > CHANCE * chance).any():
        return None
    follow = (vectors[:, clear] * (1 - CHANCE * chance / values[clear])).T @ slopes * volatility
    books = common @ mixes @ whiten @ vectors[:, clear] * inverse[:, None]
    both = np.vstack([follow, form.times(books).T])
    core = overlap * np.roll(np.eye(len(both)), len(follow), axis=1)
    return both, _kept_positive(core, both @ form.solve(both.T))


def residual_variance_ratios(model: xr.Dataset, row: int, overlap: float) -> np.ndarray:
    """(asset): 1 + 2 ``overlap`` ρ, for what is clear of each residual's autocorrelation ρ.

    ρ is taken from the residuals' signs, which no outlier sways.
    """
    residuals, seen = _window(model, "residuals", row)
    signs = ((residuals > 0).view(np.int8) - (residuals < 0)) * seen
    products = signs[1:] * signs[:-1]
    days = np.abs(products).sum(axis=0, dtype=np.int16).clip(1).astype(float)
    agreement = products.sum(axis=0, dtype=np.int16) / days
    clear = np.sign(agreement) * (np.abs(agreement) - OWN_CHANCE / np.sqrt(days)).clip(0)
    return (1 + 2 * overlap * np.sin(np.pi / 2 * clear)).clip(LEAST)


def _window(model: xr.Dataset, name: str, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The latest (date, asset) values of a variable, and which of them are of one period."""
    rows = slice(max(0, row + 1 - WINDOW), row + 1)
    values = model.variables[name][rows].values
    return values, (model.variables["span"][rows].values == 1) & ~np.isnan(values)


def _kept_positive(core: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """C, changed so that Σ + Vᵀ C V is at least `LEAST` Σ. ``gram`` is V Σ⁻¹ Vᵀ."""
    sizes = gram.diagonal() ** -0.5
    values, vectors = np.linalg.eigh(gram * np.outer(sizes, sizes))
    root = vectors * np.sqrt(values.clip(1e-12)) / sizes[:, None]
    values, vectors = np.linalg.eigh(root.T @ core @ root)
    back = np.linalg.solve(root.T, vectors)
    return core + back * (LEAST - 1 - values).clip(0) @ back.T
