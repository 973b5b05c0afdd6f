"""A stored array that xarray reads only as far as it is indexed."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from riskframe.core.errors import StoreError
from riskframe.store.chunks import Chunks
from riskframe.store.group import METADATA

#: A forecast over a horizon looks back on about a year of dates. So this many chunks are kept, as
#: far as they fit in so many bytes. The latest is kept whatever its size.
KEPT_CHUNKS, KEPT_BYTES = 6, 2**26


class LazyArray(BackendArray):
    """Reads only the chunks asked for, and keeps the last few: dates are mostly read in order.

    Parameters
    ----------
    files, checksums
        The array's chunks, and the checksum that was recorded for each.
    shape, dtype
        Those of the array that is given out.
    orders
        For each axis that is stored in another order, every label's stored position.
    owner
        An object to keep alive for as long as the array is.
    """

    def __init__(
        self,
        files: Chunks,
        checksums: Sequence[int | None],
        shape: tuple[int, ...],
        dtype: np.dtype,
        orders: dict[int, np.ndarray],
        owner: object,
    ) -> None:
        self.files, self.checksums, self.orders, self.owner = files, checksums, orders, owner
        self.shape, self.dtype = shape, dtype
        self.stamp = self._stamp()
        self.kept: dict[int, np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"kept": {}, "owner": None}

    def __deepcopy__(self, _: dict) -> "LazyArray":
        return self

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple) -> np.ndarray:
        picks = [
            self.orders.get(axis, np.arange(size))[part]
            for axis, (size, part) in enumerate(zip(self.shape, key, strict=True))
        ]
        if 0 in (shape := [len(pick) for pick in picks if np.ndim(pick)]):
            return np.empty(shape, self.dtype)
        (rows, *others), height = map(np.atleast_1d, picks), self.files.shape[0]
        across, (numbers, within) = [_as_slice(pick) for pick in others], np.divmod(rows, height)
        if np.array_equal(within, np.arange(height)) and numbers[0] == numbers[-1]:
            # Nothing is left of this chunk to keep, so the caller gets it without a copy.
            whole = _picked(self._decoded(numbers[0]), across)
            return whole.astype(self.dtype, copy=False).reshape(shape)
        result = np.empty([np.size(pick) for pick in picks], self.dtype)
        # xarray sorts the rows, so those that lie in one chunk come in one run.
        for first, stop in pairwise([0, *np.flatnonzero(np.diff(numbers)) + 1, len(rows)]):
            chunk = self._kept(numbers[first])
            result[first:stop] = _picked(chunk[_as_slice(within[first:stop])], across)
        return result.reshape(shape)

    def _kept(self, number: int) -> np.ndarray:
        if (chunk := self.kept.get(number)) is None:
            chunk = self._decoded(number)
            room = max(1, min(KEPT_CHUNKS, KEPT_BYTES // chunk.nbytes))
            # Other threads may be reading the old dict, so it is replaced and not changed.
            self.kept = dict([*self.kept.items(), (number, chunk)][-room:])
        return chunk

    def _decoded(self, number: int) -> np.ndarray:
        try:
            return self.files.read(number, self.checksums[number])
        finally:
            if self._stamp() != self.stamp:
                raise StoreError(
                    f"{self.files.folder.parent} was updated, replaced or removed after it "
                    "was opened, or a cluster's worker cannot see it. Open it again."
                )

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = (self.files.folder.parent / METADATA).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns


def _picked(values: np.ndarray, across: list[slice | np.ndarray]) -> np.ndarray:
    """With one pick along each axis after the first."""
    for axis, pick in enumerate(across, 1):
        values = values[(slice(None),) * axis + (pick,)]
    return values


def _as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Consecutive positions as a slice, which NumPy takes without a copy."""
    return (
        slice(positions[0], positions[-1] + 1)
        if (positions[1:] - positions[:-1] == 1).all()
        else positions
    )
