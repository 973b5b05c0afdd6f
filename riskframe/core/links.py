"""Correlations among residuals: dense within groups of assets, and zero between groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse


class Groups(NamedTuple):
    """Groups of one size, with a matrix for each."""

    members: np.ndarray  #: (group, member) positions among the assets
    matrices: np.ndarray  #: (group, member, member)


@dataclass(frozen=True, eq=False)
class Links:
    """A block-diagonal matrix over the assets, which is the identity outside its groups.

    A forecast's links are the correlations of its residuals. No asset is in two groups.

    Attributes
    ----------
    groups
        Pairs of (group, member) positions and (group, member, member) matrices. Groups of one
        size go together, so that the work on them is one NumPy call.
    """

    groups: tuple[Groups, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.groups)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Links":
        """The same groups, with a function of their matrices."""
        return Links(tuple(Groups(members, function(each)) for members, each in self.groups))

    @cached_property
    def inverse(self) -> "Links":
        """The inverse matrix."""
        return self.mapped(np.linalg.inv)

    @cached_property
    def log_determinant(self) -> float:
        """log det."""
        return sum(float(np.linalg.slogdet(each)[1].sum()) for _, each in self.groups)

    def multiply(self, vectors: np.ndarray) -> None:
        """Multiply (..., asset, column) vectors by the matrix, in place."""
        by_asset = vectors.swapaxes(0, -2)
        for members, matrices in self.groups:
            rows = by_asset[members]
            by_asset[members] = (matrices @ rows.reshape(*members.shape, -1)).reshape(rows.shape)

    def add_to(self, matrices: np.ndarray, volatility: np.ndarray) -> None:
        """Add the covariances between different assets to (..., asset, asset) matrices."""
        for members, correlations in self.groups:
            sizes = volatility[..., members]
            between = correlations - np.eye(members.shape[1])
            cells = ..., members[:, :, None], members[:, None]
            matrices[cells] += between * (sizes[..., None] * sizes[..., None, :])

    def moved(self, positions: np.ndarray) -> "Links":
        """The same with each asset at a new position, and without those whose position is -1."""
        groups = []
        for members, matrices in self.groups:
            members = positions[members]
            if (kept := members >= 0).all():
                groups.append(Groups(members, matrices))
                continue
            sizes = kept.sum(axis=1)
            for size in np.unique(sizes[sizes > 1]).tolist():
                rows = np.flatnonzero(sizes == size)[:, None]
                places = np.nonzero(kept[rows[:, 0]])[1].reshape(-1, size)
                cells = rows[..., None], places[..., None], places[:, None]
                groups.append(Groups(members[rows, places], matrices[cells]))
        return Links(tuple(groups))

    def only(self, assets: np.ndarray) -> "Links":
        """The same among the assets of a mask."""
        if all(assets[members].all() for members, _ in self.groups):
            return self
        return self.moved(np.where(assets, np.arange(len(assets)), -1))

    def diluted(self, kept: np.ndarray) -> "Links":
        """The correlations once noise is added, of which each asset's variance ``kept`` a share."""
        groups = []
        for members, matrices in self.groups:
            roots = np.sqrt(kept[members])
            matrices = matrices * roots[:, None] * roots[..., None]
            np.einsum("gmm->gm", matrices)[:] = 1
            groups.append(Groups(members, matrices))
        return Links(tuple(groups))

    def separated(self, assets: int) -> tuple[np.ndarray, np.ndarray]:
        """The (asset, link) L and the positive (asset) d for which the matrix is L Lᵀ + diag(d).

        In a group, d is the largest multiple of the members' variances given each other that
        leaves a covariance. So a group of m assets needs m − 1 columns of L.
        """
        own, columns = np.ones(assets), [np.zeros((assets, 0))]
        for (members, matrices), (_, inverses) in zip(
            self.groups, self.inverse.groups, strict=True
        ):
            (count, size), spread = members.shape, np.einsum("gmm->gm", inverses) ** -0.5
            values, vectors = np.linalg.eigh(matrices / spread[:, None] / spread[..., None])
            own[members] = values[:, :1] * spread**2
            root = spread[..., None] * vectors * np.sqrt(values - values[:, :1])[:, None]
            spread_out = np.zeros((assets, count, size - 1))
            spread_out[members, np.arange(count)[:, None]] = root[..., :0:-1]
            columns.append(spread_out.reshape(assets, -1))
        return np.hstack(columns), own

    def as_sparse(self, assets: int) -> "sparse.csr_array":
        """The (asset, asset) matrix."""
        from scipy import sparse

        alone = np.ones(assets, bool)
        for members, _ in self.groups:
            alone[members] = False
        singles = Groups(np.flatnonzero(alone)[:, None], np.ones((alone.sum(), 1, 1)))
        entries = [
            np.broadcast_arrays(matrices, members[..., None], members[:, None])
            for members, matrices in (singles, *self.groups)
        ]
        values, *cells = (np.concatenate(part, axis=None) for part in zip(*entries, strict=True))
        return sparse.csr_array((values, tuple(cells)), (assets, assets))

    def packed(self, assets: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Correlations as three flat arrays, which `unpacked` reads back.

        Returns
        -------
        group : numpy.ndarray
            (asset): 1 + the position of its group's first correlation, or 0 if it has no group.
        place : numpy.ndarray
            (asset): its place in the group, from 0.
        correlations : numpy.ndarray
            Each group's lower triangle, row by row, without the diagonal.
        """
        group, place = np.zeros(assets, np.int32), np.zeros(assets, np.int16)
        triangles, start = [np.zeros(0)], 1
        for members, matrices in self.groups:
            triangle = matrices.reshape(len(members), -1).take(_lower_triangle(members.shape[1]), 1)
            group[members] = start + triangle.shape[1] * np.arange(len(members))[:, None]
            place[members] = np.arange(members.shape[1])
            triangles.append(triangle.ravel())
            start += triangle.size
        return group, place, np.concatenate(triangles)

    @classmethod
    def unpacked(cls, group: np.ndarray, place: np.ndarray, correlations: np.ndarray) -> "Links":
        """The links of `packed` arrays, whose assets may have been reordered or left out."""
        return cls.unpacked_dates(group, place, correlations[None])[0]

    @classmethod
    def unpacked_dates(
        cls, group: np.ndarray, place: np.ndarray, correlations: np.ndarray
    ) -> list["Links"]:
        """The same for the (date, link) correlations of dates that have the same groups."""
        stacks = []
        for members in members_by_size(group, place):
            places, size = place[members].astype(int), members.shape[1]
            whole = places[:, -1].max() == size - 1
            offsets = _offsets_of_whole(size) if whole else _offsets(places)
            matrices = correlations.take(group[members[:, :1, None]].astype(int) - 1 + offsets, 1)
            np.einsum("dgmm->dgm", matrices)[:] = 1
            stacks.append((members, matrices))
        return [
            cls(tuple(Groups(members, matrices[date]) for members, matrices in stacks))
            for date in range(len(correlations))
        ]


def members_by_size(group: np.ndarray, order: np.ndarray) -> Iterator[np.ndarray]:
    """For each size from 2 up, the (group, member) positions of the groups of that size.

    ``group`` numbers each asset's group from 1, with 0 for none. Members follow ``order``.
    """
    linked = np.flatnonzero(group > 0)
    linked = linked[np.lexsort((order[linked], group[linked]))]
    _, starts, sizes = np.unique(group[linked], return_index=True, return_counts=True)
    for size in np.unique(sizes[sizes > 1]).tolist():
        yield linked[starts[sizes == size, None] + np.arange(size)]


@lru_cache(32)
def _lower_triangle(size: int) -> np.ndarray:
    return np.flatnonzero(np.tri(size, k=-1, dtype=bool))


@lru_cache(32)
def _offsets_of_whole(size: int) -> np.ndarray:
    return _offsets(np.arange(size)[None])


def _offsets(places: np.ndarray) -> np.ndarray:
    """Where each pair of (group, member) places is in its group's triangle; 0 on the diagonal."""
    one, other = places[..., None], places[:, None]
    row = np.maximum(one, other)
    return (row * (row - 1) // 2 + np.minimum(one, other)) * (one != other)
