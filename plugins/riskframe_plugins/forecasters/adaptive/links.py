"""Correlations among the residuals of close relatives, such as share classes and rivals."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

import riskframe as rf
from riskframe.forecast import Groups, Links, Residuals, members_by_size, reciprocal, with_ridge
from riskframe_plugins.forecasters.adaptive.windows import decay, extended
from riskframe_plugins.forecasters.options import Positive, Share, StepOptions

#: Relatives are sought among at most this many assets at once, so the cost is linear in assets.
SEARCHED = 1000
#: A residual counts as at most this many standard deviations.
OUTLIER = 4.0
#: The least eigenvalue of a group's correlation matrix.
LEAST = 1e-5


@dataclass(frozen=True)
class ResidualLinks(StepOptions):
    """Clusters the assets by the correlations of their residuals, and keeps those within clusters.

    References
    ----------
    J. Fan, Y. Liao and M. Mincheva, "Large covariance estimation by thresholding principal
    orthogonal complements", 2013, on sparse residual covariances.
    """

    #: The dates that it looks back over, and the half-life of their weights.
    window: Annotated[int, Ge(20)] = 600
    half_life: Positive = 250.0
    #: Two clusters join if their mean absolute correlation is at least this, and at least
    #: ``significance`` standard errors, or the √(2 log n) that chance gives among n assets.
    threshold: Share = 0.1
    significance: Positive = 3.0
    #: The risk of a spread within a cluster has spells of its own. The log of its variance moves up
    #: to this share of the way to that of its recent residuals, which have this half-life.
    spread_strength: Share = 0.7
    spread_half_life: Positive = 30.0
    #: The most assets in a cluster. With 1 there are no links.
    largest_group: Annotated[int, Ge(1), Le(100)] = 12

    @property
    def state(self) -> dict[str, rf.StateArray]:
        return {
            "returns": rf.StateArray("date", "asset"),  # up to the last search
            "since": rf.StateArray("date", "asset"),
            "group": rf.StateArray("asset", dtype=np.int32),
            "place": rf.StateArray("asset", dtype=np.int16),
            "excess": rf.StateArray("asset"),
            "correlations": rf.StateArray("any"),
        }

    def __call__(
        self,
        refresh: np.ndarray,
        specific: np.ndarray,
        block: rf.ForecastBlock,
        state: rf.StateArrays,
    ) -> Residuals:
        """The residuals of these (date, asset) specific variances, with their links.

        The links are found anew where ``refresh`` is set.
        """
        since = np.concatenate([state["since"], np.nan_to_num(block.returns)])
        links = Links.unpacked(state["group"], state["place"], state["correlations"])
        daily, members, variance = [], block.members[1:], specific.copy()
        for date in range(len(refresh)):
            if refresh[date]:
                new, since = np.split(since, [len(since) - len(refresh) + date + 1])
                window = extended(state, "returns", new, self.window)[-self.window :]
                day = block.part(date, date + 1)
                links, multiples = self._found(window, specific[date], links, day)
                state["excess"] = multiples - 1
            if not date or (members[date] != members[date - 1]).any():
                links = links.only(members[date])
            daily.append(links)
            variance[date] *= 1 + state["excess"]
        state["since"] = since[-self.window :]
        state["group"], state["place"], state["correlations"] = links.packed(len(block.assets))
        return Residuals(variance, tuple(daily))

    def _found(
        self, returns: np.ndarray, specific: np.ndarray, earlier: Links, day: rf.ForecastBlock
    ) -> tuple[Links, np.ndarray]:
        """The links on one date, and what they multiply each asset's specific variance by."""
        by_label = np.argsort(day.assets)
        columns = by_label[day.members[1, by_label]]
        if len(columns) < 2 or self.largest_group < 2:
            return Links(), np.ones(len(day.assets))
        inverse = day.inverse_scale[1, columns]
        loadings = day.loadings[1][:, columns] * inverse
        basis = np.linalg.solve(
            np.linalg.cholesky(with_ridge((loadings @ loadings.T)[None], 1e-10)[0]), loadings
        )
        basis, weights = basis[basis.any(axis=1)], decay(len(returns), self.half_life)
        residuals = returns.take(columns, axis=1)
        residuals *= inverse
        _take_out(residuals, basis)
        free = (1 - np.vecdot(basis.T, basis.T)).clip(0)
        recent = self._recent(residuals, np.sqrt(specific[columns]) * inverse, free).T
        share = _standardise(residuals, weights, free)

        groups = np.zeros(len(columns), int)
        linked = earlier.packed(len(day.assets))[0][columns]
        unit = _unit_rows(residuals, basis, weights, share)
        for part in _parts(linked, loadings, int(day.elapsed[0])):
            groups[part] = groups.max() + self._clusters(unit[part], share[part], weights)
        found, multiples = [], np.ones(len(day.assets))
        for each in members_by_size(groups, np.arange(len(groups))):
            projection = basis.T[each] @ basis.T[each].mT
            slow = _correlations(residuals.T[each], projection, weights)
            latest = recent[each]
            quick = latest @ latest.mT + projection
            complete = (latest != 0).mean(axis=2).min(axis=1) > 0.8
            matrices = self._with_spreads(slow, quick, complete)
            multiples[columns[each]] = variances = np.einsum("gmm->gm", matrices)
            matrices = matrices / np.sqrt(variances[:, None] * variances[..., None])
            found.append(Groups(columns[each], (matrices + matrices.mT) / 2))
        return Links(tuple(found)), multiples

    def _recent(self, residuals: np.ndarray, sizes: np.ndarray, free: np.ndarray) -> np.ndarray:
        """(day, asset): the last of some residuals, weighted so that their products are averages.

        They are divided by their forecast ``sizes``, and rescaled to a mean variance of 1 − h.
        """
        residuals = residuals[-int(5 * self.spread_half_life) - 1 :] / sizes
        residuals.clip(-2 * OUTLIER, 2 * OUTLIER, out=residuals)
        weights = decay(len(residuals), self.spread_half_life)
        residuals *= np.sqrt(reciprocal(weights @ (residuals != 0)))
        residuals *= np.sqrt(weights)[:, None]
        return residuals / np.sqrt(np.vdot(residuals, residuals) / (free.sum() or 1) or 1)

    def _with_spreads(
        self, slow: np.ndarray, quick: np.ndarray, complete: np.ndarray
    ) -> np.ndarray:
        """Positive definite matrices, with each spread moved towards its ``quick`` variance."""
        values, vectors = np.linalg.eigh(slow)
        values = np.maximum(np.abs(values), LEAST)
        lately = np.vecdot(vectors.mT, (quick @ vectors).mT).clip(LEAST)
        values *= (lately / values) ** (
            self.spread_strength * (1 - values).clip(0) * complete[:, None]
        )
        return (vectors * values[:, None]) @ vectors.mT

    def _clusters(self, unit: np.ndarray, share: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each asset's cluster by average linkage, numbered from 1 in the order of the assets."""
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        similarity = unit @ unit.T
        np.abs(similarity, out=similarity)
        # A missing day counts as 0, so a pair's similarity falls as its standard error rises.
        roots = np.sqrt(share, dtype=np.float32)
        if roots.min() < 1:
            similarity *= np.maximum(roots, roots[:, None])
        np.fill_diagonal(similarity, 0)
        errors = max(self.significance, np.sqrt(2 * np.log(len(unit))))
        least = min(max(self.threshold, errors * np.sqrt(weights @ weights)), 0.99)

        numbers, related = np.arange(len(unit)), np.flatnonzero(similarity.max(axis=1) >= least)
        if len(related) > 1:
            distances = 1 - squareform(similarity[related].take(related, axis=1), checks=False)
            tree = linkage(distances.clip(0), "average")
            tree[tree[:, 3] > self.largest_group, 2] += 1
            clusters = fcluster(tree, 1 - least, "distance")
            _, firsts, places = np.unique(clusters, return_index=True, return_inverse=True)
            numbers[related] = related[firsts[places]]
        return 1 + numbers


def _take_out(returns: np.ndarray, basis: np.ndarray) -> None:
    """Take what an orthonormal basis explains from (day, asset) returns, in place. 0 is a gap."""
    seen, scores = returns != 0, returns @ basis.T
    gappy = np.flatnonzero(seen.sum(axis=1, dtype=np.int32) < 0.95 * seen.shape[1])
    for _ in range(3):  # each round fills the gaps with what the last one explained
        scores[gappy] = np.where(seen[gappy], returns[gappy], scores[gappy] @ basis) @ basis.T
    returns -= scores @ basis
    returns[~seen] = 0


def _standardise(residuals: np.ndarray, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Damp the turbulent days and outliers of (day, asset) residuals, and rescale them, in place.

    Each asset's get the given variance. The result is the share of the weights that it has.
    """
    seen, squares = residuals != 0, residuals**2
    share = np.einsum("d,da->a", weights, seen)
    precision = share * reciprocal(weights @ squares)
    turbulence = squares @ precision / seen.sum(axis=1, dtype=np.int32).clip(1)
    residuals *= np.sqrt(precision)
    residuals *= turbulence.clip(1)[:, None] ** -0.5
    residuals.clip(-OUTLIER, OUTLIER, out=residuals)
    residuals *= np.sqrt(
        variances * share * reciprocal(weights @ np.square(residuals, out=squares))
    )
    return share * (variances > 0)


def _unit_rows(
    residuals: np.ndarray, basis: np.ndarray, weights: np.ndarray, share: np.ndarray
) -> np.ndarray:
    """A row for each asset, in single precision. Their products are the correlations, with H."""
    rows = np.vstack([residuals, basis], dtype=np.float32)
    rows[: len(weights)] *= np.sqrt(weights, dtype=np.float32)[:, None]
    rows[: len(weights)] *= np.sqrt(reciprocal(share), dtype=np.float32)
    return np.ascontiguousarray(rows.T)


def _correlations(residuals: np.ndarray, projection: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The correlations of (group, member, day) residuals, each pair's on the days that it shares.

    What the regression took out of independent noise, its ``projection`` H, is added back.
    """
    weighted, seen = residuals * weights, 1.0 * (residuals != 0)
    shared, squares = (seen * weights) @ seen.mT, (weighted * residuals) @ seen.mT
    left = np.sqrt((1 - np.einsum("gmm->gm", projection)).clip(0))
    found = weighted @ residuals.mT * reciprocal(np.sqrt(squares * squares.mT))
    found = (found * left[:, None] * left[..., None] + projection).clip(-1, 1)
    # A few shared days are no proof, unless the correlation is all but perfect.
    days = shared / (weights @ weights)
    found *= days / (days + 10 * (1 - found**2) + LEAST)
    np.einsum("gmm->gm", found)[:] = 1
    return found


def _parts(linked: np.ndarray, loadings: np.ndarray, elapsed: int) -> list[np.ndarray]:
    """Cut a large universe into parts to search, keeping the ``linked`` groups together.

    Relatives have like loadings, so the assets are sorted along a mix of factors that changes.
    """
    if len(linked) <= SEARCHED:
        return [np.arange(len(linked))]
    mix = np.random.default_rng(abs(elapsed)).standard_normal(len(loadings))
    key = mix @ (loadings * reciprocal(np.linalg.norm(loadings, axis=0)))
    _, firsts, numbers = np.unique(linked, return_index=True, return_inverse=True)
    order = np.argsort(np.where(linked > 0, key[firsts[numbers]], key), kind="stable")
    return [np.sort(part) for part in np.array_split(order, -(-len(linked) // SEARCHED))]
