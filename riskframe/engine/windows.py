"""A batch of neighbouring windows, which share nearly all their rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from riskframe.contracts.discovery import Window
from riskframe.engine.eigen import dense_eigenpairs, gram_eigenpairs, leading_eigenpairs
from riskframe.engine.products import across_assets, across_days, grams, less_outer, without

#: The most eigenvectors for which Lanczos beats a dense solver.
FEW = 10


class SideColumns(Mapping[str, np.ndarray]):
    """Some columns of a panel's fields or groupings. Each is copied when it is first read."""

    def __init__(self, tables: Mapping[str, Any], rows: slice, columns: np.ndarray) -> None:
        self._tables, self._rows, self._columns = tables, rows, columns
        self._read: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._read:
            table = self._tables[name]
            values, labels = table if isinstance(table, tuple) else (table, None)
            values = values[self._rows].take(self._columns, axis=1)
            self._read[name] = (
                values if labels is None else np.array([*labels, None], object)[values]
            )
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


@dataclass(frozen=True, repr=False)
class Windows:
    """Many windows over one set of rows, in date order. Indexing gives each as a `Window`.

    The scaled matrix of window w is ``weights[w][:, None] * rows * inverse_scale[w]``. Its zero
    weights hide the rows outside it, the future among them, and its zero inverse scales hide the
    assets that do not take part. A product with every window at once is one matrix product.
    """

    rows: np.ndarray  #: (row, asset) returns; 0 where ``observed`` is not set
    observed: np.ndarray  #: (row, asset)
    weights: np.ndarray  #: (window, row)
    inverse_scale: np.ndarray  #: (window, asset)
    dates: np.ndarray  #: (row)
    assets: np.ndarray  #: (asset)
    length: int  #: the number of days in a full window
    seed: int
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)  #: each (row, asset)
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)  #: each (row, asset) labels
    _spectra: dict = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        first, last = np.datetime_as_string(self.dates[self.ends[[0, -1]]], "D")
        return (
            f"{len(self)} windows of up to {self.length:,} days and {len(self.assets):,} assets, "
            f"ending on {first} to {last}"
        )

    def __iter__(self) -> Iterator[Window]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, position: int) -> Window:
        days, members = self.days(position), self.members[position]
        fields, groups = (
            {name: values[days].compress(members, axis=1) for name, values in tables.items()}
            for tables in (self.fields, self.groups)
        )
        window = self._of_returns(position)
        return replace(window, fields=fields, groups=groups) if fields or groups else window

    def _scaled(self, position: int) -> np.ndarray:
        days, members = self.days(position), self.members[position]
        scaled = self.rows[days] * self.inverse_scale[position]
        scaled *= self.weights[position, days, None]
        return scaled if members.all() else scaled.compress(members, axis=1)

    def _of_returns(self, position: int) -> Window:
        days, members = self.days(position), self.members[position]
        weights, inverse = self.weights[position, days], self.inverse_scale[position, members]
        returns, scaled = self.rows[days].compress(members, axis=1), self._scaled(position)
        if not self.complete:
            returns[~self.observed[days].compress(members, axis=1)] = np.nan
        dates, assets = self.dates[days].copy(), self.assets[members]
        return Window(scaled, returns, weights.copy(), 1 / inverse, dates, assets, self.seed)

    @cached_property
    def members(self) -> np.ndarray:
        """(window, asset): which assets take part."""
        return self.inverse_scale > 0

    @cached_property
    def complete(self) -> bool:
        """Whether no return is missing."""
        return bool(self.observed.all())

    @cached_property
    def sizes(self) -> np.ndarray:
        """(window): the number of days in each."""
        return (self.weights > 0).sum(axis=1)

    @cached_property
    def ends(self) -> np.ndarray:
        """(window): the last row of each, which is the date of its loadings."""
        return (self.weights > 0).argmax(axis=1) + self.sizes - 1

    def days(self, position: int) -> slice:
        """The rows of one window."""
        return slice(self.ends[position] + 1 - self.sizes[position], self.ends[position] + 1)

    def select(self, positions: np.ndarray | slice) -> "Windows":
        """Some of the windows, over the same rows and assets."""
        chosen = replace(
            self, weights=self.weights[positions], inverse_scale=self.inverse_scale[positions]
        )
        for centre, (values, vectors) in self._spectra.items():
            chosen._spectra[centre] = values[positions], vectors[positions]
        return chosen

    def unscaled(self) -> "Windows":
        """The same windows with every day and every asset weighted alike."""
        return replace(self, weights=1.0 * (self.weights > 0), inverse_scale=1.0 * self.members)

    def times(self, vectors: np.ndarray, centre: bool = False) -> np.ndarray:
        """X v for each window's scaled matrix X: (window, vector, asset) to (window, vector, row).

        With ``centre``, each column of X has its mean taken off first.
        """
        flat = (vectors * self.inverse_scale[:, None]).reshape(-1, vectors.shape[-1])
        product = (flat @ self.rows.T).reshape(*vectors.shape[:2], -1)
        product *= self.weights[:, None]
        return self._centred(product) if centre else product

    def transposed_times(self, vectors: np.ndarray, centre: bool = False) -> np.ndarray:
        """Xᵀ u: (window, vector, row) to (window, vector, asset)."""
        weighted = (self._centred(vectors) if centre else vectors) * self.weights[:, None]
        product = weighted.reshape(-1, vectors.shape[-1]) @ self.rows
        product = product.reshape(*vectors.shape[:2], -1)
        product *= self.inverse_scale[:, None]
        return product

    def sums_of_squares(self) -> np.ndarray:
        """(window, asset): the sum of squares of each column of X."""
        return self.weights**2 @ self.rows**2 * self.inverse_scale**2

    def sums_of_squares_by_day(self) -> np.ndarray:
        """(window, row): the sum of squares of each row of X."""
        return self.inverse_scale**2 @ (self.rows**2).T * self.weights**2

    def grams(self, centre: bool = False) -> Iterator[np.ndarray]:
        """Each window's (asset, asset) XᵀX. The rows that they share are summed only once."""
        means = self._means() if centre else None
        for position, gram in enumerate(grams(self.rows, self.weights, self.inverse_scale)):
            yield gram if means is None else gram - np.outer(means[position], means[position])

    def leading(self, count: int, centre: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The leading eigenvalues (window, count) and eigenvectors (window, count, asset) of XᵀX.

        These are X's squared singular values and right singular vectors. Past the rank of a
        window, both are zero.
        """
        if centre not in self._spectra or self._spectra[centre][0].shape[1] < count:
            self._spectra[centre] = self._solve(count, centre)
        values, vectors = self._spectra[centre]
        return values[:, :count].copy(), vectors[:, :count].copy()

    def _solve(self, count: int, centre: bool) -> tuple[np.ndarray, np.ndarray]:
        values = np.full((len(self), count), np.nan)
        vectors = np.zeros((len(self), count, len(self.assets)))
        # Lanczos pays for a few vectors, in far fewer steps than the matrix has dimensions.
        large = np.minimum(self.sizes, self.members.sum(axis=1)) > 6 * count + 10
        if count <= FEW and large.any():
            batch = self if large.all() else self.select(large)
            values[large], vectors[large] = batch._lanczos(count, centre)
        tall = np.isnan(values[:, 0]) & (self.sizes >= len(self.assets))
        if tall.any():
            for position, gram in zip(
                np.flatnonzero(tall).tolist(), self.select(tall).grams(centre), strict=True
            ):
                members = self.members[position]
                own = gram if members.all() else gram[members][:, members]
                values[position], vectors[position][:, members] = gram_eigenpairs(own, count)
        for position in np.flatnonzero(np.isnan(values[:, 0])).tolist():
            scaled = self._scaled(position)
            if centre:
                scaled -= scaled.mean(axis=0)
            values[position], found = dense_eigenpairs(scaled, count)
            vectors[position][:, self.members[position]] = found
        return values, vectors

    def _lanczos(self, count: int, centre: bool) -> tuple[np.ndarray, np.ndarray]:
        # The start depends on a row's age alone, so neither asset order nor the batch matters.
        start = _at_ages(np.cos(np.arange(len(self.rows)) ** 2 / 2), self.ends) * self.weights
        parts = self.rows, self.weights, self.inverse_scale
        if self.members[0].sum() <= self.length:
            multiply = across_assets(*parts)
            if centre:
                multiply = less_outer(multiply, self._means())
            first = self.transposed_times(start[:, None], centre)[:, 0]
            return leading_eigenpairs(multiply, first, count)
        multiply = without(across_days(*parts), self._level()) if centre else across_days(*parts)
        values, left = leading_eigenpairs(multiply, start, count)
        return values, self.transposed_times(left, centre) / np.sqrt(values)[..., None]

    def _level(self) -> np.ndarray:
        """(window, row): the direction in which all days are alike, which centring takes out."""
        return (self.weights > 0) / np.sqrt(self.sizes[:, None])

    def _means(self) -> np.ndarray:
        """(window, asset): the columns' means m, scaled so that centring takes m mᵀ from XᵀX."""
        return self.transposed_times(self._level()[:, None])[:, 0]

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        inside = (self.weights > 0)[:, None]
        means = np.vecdot(vectors, inside) / self.sizes[:, None]
        return (vectors - means[..., None]) * inside


def time_weights(ends: np.ndarray, by_row: np.ndarray, length: int, tau: float) -> np.ndarray:
    """(window, row) weights by_row · exp(-age / τ), with a mean of 1 over each window's rows."""
    rows = len(by_row)
    by_age = np.zeros(rows)
    by_age[: min(length, rows)] = np.exp(-np.arange(min(length, rows)) / tau).clip(1e-100)
    weights = _at_ages(by_age, ends) * by_row
    return weights * (np.minimum(ends + 1, length) / weights.sum(axis=1))[:, None]


def _at_ages(by_age: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(window, row): the value for each row's age at a window's end, and 0 after the end."""
    rows = len(by_age)
    return sliding_window_view(np.append(by_age[::-1], np.zeros(rows)), rows)[rows - 1 - ends]
