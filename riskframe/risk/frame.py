"""The forecast's terms as orthonormal directions among returns divided by specific volatility.

In this frame a regression is a projection, and noise is alike in every direction.
"""

import numpy as np

from riskframe.engine.cubes import with_ridge


def orthonormal(loadings: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Q = T B for (date, factor, asset) loadings, orthonormal over the members; and T."""
    gram = (loadings * members[:, None]) @ loadings.mT
    transform = np.linalg.inv(np.linalg.cholesky(with_ridge(gram, 1e-10)))
    return transform @ loadings, transform


def extend(frame: np.ndarray, used: int, vectors: np.ndarray, members: np.ndarray) -> None:
    """Write what is new in the (date, vector, asset) vectors after a frame's first directions.

    A vector that the earlier directions all but hold becomes 0.
    """
    sizes = np.vecdot(vectors * members[:, None], vectors)
    known = frame[:, :used]
    vectors = vectors - (vectors * members[:, None]) @ known.mT @ known
    for number in range(vectors.shape[1]):
        vector, later = vectors[:, number], vectors[:, number + 1 :]
        size = np.vecdot(vector * members, vector)
        vector *= np.where(size > 1e-8 * sizes[:, number], size, np.inf)[:, None] ** -0.5
        later -= later @ (vector * members)[..., None] * vector[:, None]
    frame[:, used : used + vectors.shape[1]] = vectors


def transport(frame: np.ndarray, members: np.ndarray, refits: np.ndarray, size: int) -> np.ndarray:
    """(1 + date, size, size) rotations that carry coordinates from the first date to each other.

    At a refit, the rotation is the one that best lays the old factors on the new. So what is known
    of the factors' covariance survives any change of their order, sign or mix.
    """
    width = frame.shape[1]
    old, new = frame[refits], frame[refits + 1]
    overlap = (new * (members[refits] & members[refits + 1])[:, None]) @ old.mT
    # The nudge settles directions that have no partner.
    left, _, right = np.linalg.svd(overlap + 1e-4 * np.eye(width))
    rotations = np.tile(np.eye(size), (len(refits) + 1, 1, 1))
    rotations[1:, :width, :width] = left @ right
    step = 1
    while step < len(rotations):  # running products, by doubling
        rotations[step:] = rotations[step:] @ rotations[:-step]
        step *= 2
    return rotations[np.searchsorted(refits, np.arange(-1, len(frame) - 1), side="right")]


def without_negative_part(matrices: np.ndarray) -> np.ndarray:
    """The nearest positive semi-definite matrices."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * values.clip(0)[:, None]) @ vectors.mT
