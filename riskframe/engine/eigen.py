"""The leading eigenpairs of many symmetric matrices at once."""

from collections.abc import Callable

import numpy as np

from riskframe.core.linalg import reciprocal
from riskframe.engine.lapack import largest_eigenpairs

#: Lanczos stops when the residual bounds the angle to the true leading space by this.
ANGLE = 3e-7
#: The steps between tests of the residual, each of which costs about as much as a few steps.
CHECK_EVERY = 4
#: Eigenvalues below this share of the largest are rounding error.
NEGLIGIBLE = 1e-13

#: Maps (matrix, size) vectors, and the matrices' positions in the batch, to the products.
Multiply = Callable[[np.ndarray, np.ndarray | slice], np.ndarray]


def leading_eigenpairs(
    multiply: Multiply, start: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Lanczos on a batch of positive semi-definite matrices, in step with one another.

    Gives the (matrix, count) eigenvalues, largest first, and (matrix, count, size) eigenvectors.
    Each matrix stops on its own residual, so its answer does not depend on the rest of the
    batch. One that breaks down (low rank, tied eigenvalues) or does not converge gets NaN.
    """
    batch, size = start.shape
    first_check = 5 * max(2, count)
    most = min(size - 1, 6 * count + 60)
    values = np.full((batch, count), np.nan)
    vectors = np.zeros((batch, count, size))
    pending = np.arange(batch)
    basis = np.empty((first_check + 1, batch, size))
    diagonal, beside = np.zeros((2, batch, most + 1))
    basis[0] = start / _length(start)[:, None]
    for step in range(1, most + 1):
        known = basis[:step].swapaxes(0, 1)
        fresh = multiply(basis[step - 1], slice(None) if len(pending) == batch else pending)
        # The three-term recurrence takes out the large parts. What rounding leaves of the older
        # vectors cannot build up if every second step takes it out.
        parts = np.matvec(known[:, -2:], fresh)
        diagonal[:, step - 1] = parts[:, -1]
        fresh -= np.vecmat(parts, known[:, -2:])
        if step % 2:
            fresh -= np.vecmat(np.matvec(known, fresh), known)
        beside[:, step - 1] = length = _length(fresh)
        np.multiply(fresh, 1 / length[:, None], out=basis[step])
        if step < first_check or (step - first_check) % CHECK_EVERY:
            continue
        ritz, mix, residual = _ritz_pairs(diagonal[:, :step], beside[:, :step], count)
        broken = beside[:, :step].min(axis=1) <= 1e3 * NEGLIGIBLE * ritz[:, 0]
        done = (residual <= ANGLE * (ritz[:, -2] - ritz[:, -1])) & ~broken
        values[pending[done]] = ritz[done, :count]
        vectors[pending[done]] = (np.where(done[:, None, None], mix, 0) @ known)[done]
        keep = ~(done | broken)
        if not keep.any():
            break
        pending, diagonal, beside = pending[keep], diagonal[keep], beside[keep]
        kept, basis = basis[: step + 1], np.empty((step + CHECK_EVERY + 1, len(pending), size))
        kept.take(np.flatnonzero(keep), axis=1, out=basis[: step + 1], mode="clip")
    return values, vectors


def dense_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs of XᵀX for one X, through its smaller Gram matrix.

    Shapes are (count) and (count, column). Past the rank of X, both are zero.
    """
    if matrix.shape[0] >= matrix.shape[1]:
        return gram_eigenpairs(matrix.T @ matrix, count)
    values, left = gram_eigenpairs(matrix @ matrix.T, count)
    return values, left @ matrix * np.sqrt(reciprocal(values))[:, None]


def gram_eigenpairs(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A Gram matrix's (count) leading eigenvalues and (count, size) vectors; 0 past its rank."""
    found, basis = largest_eigenpairs(gram, count)
    rank = np.count_nonzero(found > NEGLIGIBLE * found[0])
    values, vectors = np.zeros(count), np.zeros((count, len(gram)))
    values[:rank], vectors[:rank] = found[:rank], basis[:rank]
    return values, vectors


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-150)


def _ritz_pairs(
    diagonal: np.ndarray, beside: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The leading count + 1 eigenvalues of tridiagonal matrices, count vectors, and their residual.

    The vectors come from the three-term recurrence, run from the last row up, which is the stable
    way for pairs that have converged and far cheaper than a full decomposition. Whatever it leaves
    in the first row counts in the residual.
    """
    batch, size = diagonal.shape
    matrix = np.zeros((batch, size * size))
    matrix[:, :: size + 1] = diagonal
    matrix[:, size :: size + 1] = beside[:, :-1]
    values = np.linalg.eigvalsh(matrix.reshape(batch, size, size))[:, : -count - 2 : -1]
    above = np.concatenate([np.ones((batch, 1)), beside[:, :-1]], axis=1).T[..., None]
    rows = np.zeros((size + 2, batch, count))
    rows[size] = 1e-150
    with np.errstate(all="ignore"):  # an overflow shows as a residual that is not small
        grow = (values[:, :count] - diagonal.T[..., None]) / above
        carry = beside.T[..., None] / above
        for row in range(size - 1, -1, -1):
            rows[row] = grow[row] * rows[row + 1] - carry[row] * rows[row + 2]
        rows /= np.sqrt((rows[1:] ** 2).sum(axis=0))
        residual = np.hypot(rows[0], beside[:, -1:] * rows[size]).max(axis=1)
        residual[np.abs(rows[1:]).max(axis=0).min(axis=1) == 0] = np.inf
    return values, rows[1:-1].transpose(1, 2, 0).copy(), residual
