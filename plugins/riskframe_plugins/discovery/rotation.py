"""What sparse PCA and ICA start from: centred principal components, and their rotations.

Arrays hold a batch of windows, and a rotation acts on the left of (factor, ...) matrices.
"""

import numpy as np

import riskframe as rf

#: A start need not be exact, and a fixed count keeps it a smooth function of the window.
QUARTIMAX_STEPS = 40


def principal_components(windows: rf.Windows, factors: int) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal scores U (window, factor, row) and loadings V (window, factor, asset).

    UᵀV is the best fit of its rank to the centred window. Past the window's rank, both are zero.
    """
    values, vectors = windows.leading(factors, centre=True)
    sizes = np.sqrt(values)[..., None]
    return windows.times(vectors, centre=True) / np.where(sizes > 0, sizes, 1), vectors * sizes


def quartimax(loadings: np.ndarray) -> np.ndarray:
    """The rotation R that raises Σ (R V)⁴, so that each asset loads on few factors."""
    real = loadings.any(axis=2, keepdims=True)
    rotated = loadings
    for _step in range(QUARTIMAX_STEPS):
        left, _, right = np.linalg.svd((rotated * rotated * rotated) @ loadings.mT)
        rotation = left @ right * real
        rotated = rotation @ loadings
    return rotation


def largest_first(loadings: np.ndarray) -> np.ndarray:
    """(window, factor, asset) to (window, asset, factor), in falling order of Σ V²."""
    order = np.argsort(-np.vecdot(loadings, loadings), axis=1, kind="stable")
    return np.take_along_axis(loadings, order[..., None], axis=1).mT


def batch_of_one(window: rf.Window) -> rf.Windows:
    """A batch that holds only this window."""
    observed = ~np.isnan(window.returns)
    return rf.Windows(
        rows=np.where(observed, window.returns, 0),
        observed=observed,
        weights=window.weights[None],
        inverse_scale=1 / window.scale[None],
        dates=window.dates,
        assets=window.assets,
        length=len(window.dates),
        seed=window.seed,
    )
