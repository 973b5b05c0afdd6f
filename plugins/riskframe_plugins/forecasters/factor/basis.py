"""The forecast's terms as orthonormal directions among standardised returns.

In such a basis a regression is a projection, and noise is alike in every direction.
"""

from typing import NamedTuple

import numpy as np

import riskframe as rf
from riskframe.forecast import changes, weighted_gram, with_ridge

#: How far a regression is shrunk on a day with missing returns.
SHRINKAGE = 0.1


class Basis(NamedTuple):
    """The factors of the date before a block and of each of its dates."""

    #: Q = T B, (1 + date, factor, asset), for the standardised loadings B. It stops at the last
    #: factor that is in use on any of the dates.
    factors: np.ndarray
    transform: np.ndarray  #: T, (1 + date, factor, factor)
    kept: np.ndarray  #: (1 + date): the share of the last refit's members that are still listed
    steps: np.ndarray  #: (date, factor, factor): from the day before's coordinates to each date's


def basis_state(factors: int) -> dict[str, rf.StateArray]:
    """What `factor_basis` keeps of the last refit."""
    return {"gram": rf.StateArray(factors, factors), "members": rf.StateArray()}


def factor_basis(block: rf.ForecastBlock, state: rf.StateArrays) -> Basis:
    """Make the factors orthonormal over the members.

    Members that have left since the refit still count a little. Otherwise a few that stay would
    have to fill every direction, and their loadings would be blown up without limit.
    """
    members, inverse = block.members.sum(axis=1), block.inverse_scale
    dates, on = changes(block.loadings, inverse * block.members, always=block.refits + 1)
    loadings = block.loadings[dates] * inverse[dates, None]
    gram = weighted_gram(loadings, 1.0 * block.members[dates])[on]
    latest = np.searchsorted(block.refits, np.arange(-1, len(members) - 1), side="right")
    if not state["members"]:
        state["gram"], state["members"] = gram[0].copy(), members[0]
    at_refit = np.concatenate([state["gram"][None], gram[block.refits + 1]])[latest]
    were = np.append(state["members"], members[block.refits + 1])[latest].clip(1)
    state["gram"], state["members"] = at_refit[-1], were[-1]
    kept = (members / were).clip(1 / were, 1)
    weight = SHRINKAGE * kept * (1 - members / were).clip(0)
    root = np.linalg.cholesky(with_ridge((gram + weight[:, None, None] * at_refit)[dates], 1e-10))
    transform = np.linalg.inv(root)
    factors, transform, root = transform @ loadings, transform[on], root[on]

    steps = (transform[:-1] @ root[1:]).mT
    if len(block.refits):
        old, new = (factors[np.arange(len(factors))[on][block.refits + side]] for side in (0, 1))
        sizes = (members + weight * were).clip(SHRINKAGE)
        steps[block.refits] = _at_refits(old, new, sizes, block)

    # The loadings of an asset that is no member follow its volatility from day to day.
    others = np.flatnonzero((block.covered & ~block.members).any(axis=0))
    theirs = transform @ (block.loadings[..., others] * inverse[:, None, others])
    in_use = np.vecdot(factors, factors).any(axis=0) | theirs.any(axis=(0, 2))
    width = 1 + np.flatnonzero(in_use).max(initial=0)
    factors = factors[on, :width]
    factors[..., others] = theirs[:, :width]
    return Basis(factors, transform, kept, steps)


def _at_refits(
    old: np.ndarray, new: np.ndarray, sizes: np.ndarray, block: rf.ForecastBlock
) -> np.ndarray:
    """The rotations that best lay each refit's ``old`` basis on its ``new``, and rescale it.

    So what is known of the factors' covariance survives any change of their order, sign or mix.
    Where the members change, each direction keeps the variance that it gave those who stay. It
    grows no faster than the (1 + date) ``sizes`` of the universe.
    """
    before, after = block.refits, block.refits + 1
    shared = block.members[before] & block.members[after]
    overlap = (new * shared[:, None]) @ old.mT
    # The nudge settles directions that have no partner.
    left, _, right = np.linalg.svd(overlap + 1e-4 * np.eye(new.shape[1]))
    rescaled = np.log(np.where(shared, block.scale[before] * block.inverse_scale[after], 1))
    rescaled = np.exp(rescaled.sum(axis=1) / shared.sum(axis=1).clip(1))
    growth = np.tile(sizes[after, None] / sizes[before, None], new.shape[1])
    if (changed := (block.members[before] != block.members[after]).any(axis=1)).any():
        staying, even = shared[changed, None], growth[changed]
        was = np.vecdot((right[changed] @ old[changed]) ** 2, staying)
        now = np.vecdot((left[changed].mT @ new[changed]) ** 2, staying)
        bounds = even.clip(max=1) / 2, even.clip(1)
        growth[changed] = ((was + 1e-3 * even) / (now + 1e-3)).clip(*bounds)
    return left * (rescaled[:, None] * np.sqrt(growth))[:, None] @ right


def project(
    basis: np.ndarray, moves: np.ndarray, block: rf.ForecastBlock
) -> tuple[np.ndarray, np.ndarray]:
    """The (date, term) scores of (date, asset) moves on yesterday's basis, and the residuals."""
    basis, members = basis[:-1], block.members[:-1]
    used = members & block.seen
    scores = np.matvec(basis, moves * used)
    if len(gappy := np.flatnonzero((gaps := members != used).any(axis=1))):
        # The Gram matrix of the assets with a return, drawn to what a random choice would give.
        some = np.flatnonzero(gaps.any(axis=0))
        absent = (basis[..., some] * gaps[:, None, some])[gappy]
        share = (used[gappy].sum(axis=1).clip(1) / members[gappy].sum(axis=1))[:, None, None]
        identity = np.eye(basis.shape[1])
        gram = (1 - SHRINKAGE) * (identity - absent @ absent.mT) + SHRINKAGE * share * identity
        scores[gappy] = np.linalg.solve(gram, scores[gappy, :, None])[..., 0]
    return scores, moves - (scores[:, None] @ basis)[:, 0]


def leverages(basis: np.ndarray, block: rf.ForecastBlock) -> np.ndarray:
    """(date, asset): the share of its own specific variance that the projection takes from each."""
    return np.einsum("dfa,dfa->da", basis[:-1], basis[:-1]) * block.members[:-1]


def transports(steps: np.ndarray, terms: int) -> np.ndarray:
    """(1 + date, term, term): the maps from the coordinates before the block to each date's."""
    products = np.tile(np.eye(terms), (len(steps) + 1, 1, 1))
    products[1:, : steps.shape[1], : steps.shape[1]] = steps
    for date in range(2, len(products)):
        products[date] = products[date] @ products[date - 1]
    return products
