"""Linear algebra on stacks of small matrices, one for each date."""

import numpy as np


def regress(
    loadings: np.ndarray, weights: np.ndarray, returns: np.ndarray, shrinkage: float = 0.0
) -> np.ndarray:
    """Each date's weighted least squares, (BᵀWB)⁻¹ BᵀW r, over the assets with a return.

    Parameters
    ----------
    loadings
        B, (date, factor, asset).
    weights
        W, (date, asset); 0 for an asset that takes no part.
    returns
        r, (date, asset); NaN where missing.
    shrinkage
        How far BᵀWB is drawn to what it would be had the absent assets been a random choice.
        The return of a factor that only they load on is then near 0, and not wild.

    Returns
    -------
    numpy.ndarray
        The (date, factor) returns of the factors.
    """
    present = ~np.isnan(returns) & (weights > 0)
    share = present.sum(axis=1) / np.count_nonzero(weights, axis=1).clip(1)
    counted = weights * (present + shrinkage * (share[:, None] - present))
    dates, latest = changes(loadings, counted)
    gram = with_ridge(weighted_gram(loadings[dates], counted[dates]), 1e-13)[latest]
    moments = loadings @ np.where(present, weights * returns, 0)[..., None]
    return np.linalg.solve(gram, moments)[..., 0]


def weighted_gram(loadings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each date's weighted Gram matrix, B diag(w) Bᵀ.

    Parameters
    ----------
    loadings
        B, (date, factor, asset).
    weights
        w, (date, asset), from 0 up.

    Returns
    -------
    numpy.ndarray
        (date, factor, factor).
    """
    # NumPy sees that both sides are one array, and works out only half of the product.
    scaled = loadings * np.sqrt(weights)[:, None]
    return scaled @ scaled.mT


def changes(
    loadings: np.ndarray, weights: np.ndarray, always: np.ndarray | None = None
) -> tuple[np.ndarray | slice, np.ndarray | slice]:
    """The dates on which weighted loadings change, so that work on them is done only on those.

    Parameters
    ----------
    loadings, weights
        (date, factor, asset) and (date, asset). Loadings with a weight of 0 do not count.
    always
        The positions of dates that count as changes in any case.

    Returns
    -------
    dates
        An index of the first date and each change.
    latest
        An index into those that gives every date its latest.
    """
    changed = np.append(True, (weights[1:] != weights[:-1]).any(axis=1))
    if always is not None:
        changed[always] = True
    if 2 * changed.sum() > len(changed):
        return slice(None), slice(None)
    changed[1:] |= ((loadings[1:] != loadings[:-1]).any(axis=1) & (weights[1:] != 0)).any(axis=1)
    return np.flatnonzero(changed), changed.cumsum() - 1


def leftover(
    loadings: np.ndarray, others: np.ndarray, weights: np.ndarray, listed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress (date, factor, asset) loadings on others: the residuals, and the coefficients.

    The residuals are 0 for an asset that is not ``listed``, and where the others all but hold them.
    """
    weighted = others * weights[:, None]
    gram = with_ridge(weighted @ others.mT, 1e-12)
    coefficients = np.linalg.solve(gram, weighted @ loadings.mT).mT
    left = loadings - coefficients @ others
    if not listed.all():
        left *= listed[:, None]
    left[np.vecdot(left, left) < 1e-12 * np.vecdot(loadings, loadings)] = 0
    return left, coefficients


def with_ridge(gram: np.ndarray, share: float) -> np.ndarray:
    """Make Gram matrices invertible, in place, where factors are unused or collinear."""
    diagonal = np.einsum("...ff->...f", gram)
    diagonal += share * diagonal + (diagonal == 0)
    return gram


def gram_schmidt(vectors: np.ndarray, explained: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Orthonormal directions for what is new in each vector in turn.

    Parameters
    ----------
    vectors
        (date, vector, asset).
    explained
        Their projections on the directions that are already known.
    weights
        The (date, asset) weights of the inner product.

    Returns
    -------
    numpy.ndarray
        (date, vector, asset). A vector that the earlier directions all but hold becomes 0.
    """
    sizes = np.vecdot(vectors * weights[:, None], vectors)
    directions = vectors - explained
    for number in range(directions.shape[1]):
        vector, later = directions[:, number], directions[:, number + 1 :]
        size = np.vecdot(vector * weights, vector)
        vector *= np.where(size > 1e-8 * sizes[:, number], size, np.inf)[:, None] ** -0.5
        later -= later @ (vector * weights)[..., None] * vector[:, None]
    return directions


def root_mean_square(vectors: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """(date, vector): the size of (date, vector, asset) vectors over the covered assets, or 1."""
    sizes = np.sqrt(np.vecdot(vectors, vectors) / covered.sum(axis=1).clip(1)[:, None])
    return np.where(sizes > 0, sizes, 1)


def block_diagonal(matrices: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """(date, n, n) matrices, enlarged by the (date, m) entries further down their diagonals."""
    size, more = matrices.shape[1], diagonal.shape[1]
    joined = np.zeros((len(matrices), size + more, size + more))
    joined[:, :size, :size] = matrices
    np.einsum("dff->df", joined)[:, size:] = diagonal
    return joined


def without_negative_part(matrices: np.ndarray) -> np.ndarray:
    """The positive semi-definite matrices nearest to the symmetric (date, n, n) ones."""
    # Most have none beyond rounding, which a Cholesky factor shows in a twentieth of the time.
    rounding = 1e-15 * np.einsum("dnn->d", matrices)[:, None, None] + 1e-300
    if is_positive_definite(raised := matrices + rounding * np.eye(matrices.shape[1])):
        return matrices
    some, nearest = [not is_positive_definite(each) for each in raised], matrices.copy()
    values, vectors = np.linalg.eigh(matrices[some])
    nearest[some] = (vectors * values.clip(0)[:, None]) @ vectors.mT
    return nearest


def is_positive_definite(matrices: np.ndarray) -> bool:
    """Whether a symmetric matrix is, or each of a stack."""
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    return True


def row_medians(values: np.ndarray) -> np.ndarray:
    """The lower median of each row, leaving out NaN; NaN where that is all there is."""
    ranks = np.maximum(values.shape[-1] - 1 - np.isnan(values).sum(axis=-1), 0) // 2
    return np.sort(values)[np.arange(len(values)), ranks]


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / x where x is positive, and 0 elsewhere."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
