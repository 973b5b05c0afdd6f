"""The exposures and forecast variance of books that change from date to date."""

from itertools import pairwise

import numpy as np
import xarray as xr
from numpy.lib.stride_tricks import as_strided

from riskframe.core.model import LINKS, forecast_names


def forecast_arrays(model: xr.Dataset, rows: slice) -> dict[str, np.ndarray]:
    """The variables of the forecast at some positions on the date axis, for `book_variance`."""
    return {name: model.variables[name][rows].values for name in forecast_names(model)}


def book_variance(
    arrays: dict[str, np.ndarray], books: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What `forecasts` gives for Bᵀw and wᵀΣw, in one pass over the model and with no copy of it.

    Parameters
    ----------
    arrays
        The `forecast_arrays` of some dates.
    books
        (book, date, asset) weights. Those of assets with no forecast do not count.

    Returns
    -------
    exposures : numpy.ndarray
        (book, date, term), with the model's factors first.
    variance : numpy.ndarray
        (book, date).
    """
    specific = arrays["specific_variance"]
    covered = ~np.isnan(specific)
    cubes = arrays["loadings"], arrays["adjustment_loadings"]
    if covered.all() and 4 * np.count_nonzero(books) > books.size:
        parts = [(books.swapaxes(0, 1) @ cube).swapaxes(0, 1) for cube in cubes]
    else:
        books, specific = books * covered, np.where(covered, specific, 0)
        parts = _sparse_products(books, cubes)
    exposures = np.concatenate(parts, axis=-1)
    common = np.vecdot(np.vecmat(exposures, arrays["factor_covariance"]), exposures)
    sizes = books * np.sqrt(specific)
    variance = np.nan_to_num(common) + np.vecdot(sizes, sizes)
    if LINKS.keys() <= arrays.keys():
        variance += 2 * _linked(sizes, *(arrays[name] for name in LINKS))
    return exposures, variance


def _sparse_products(books: np.ndarray, cubes: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    """Only the loadings of what is held are read, so the others' NaNs need no clearing."""
    from scipy import sparse

    count, dates, assets = books.shape
    cells = np.flatnonzero(books)
    starts, weights = (
        cells.searchsorted(np.arange(count * dates + 1) * assets),
        books.ravel()[cells],
    )
    date, asset = (np.arange(count * dates) % dates).repeat(np.diff(starts)), cells % assets
    products = []
    for cube in cubes:
        table, (by_date, by_asset) = _as_table(cube)
        entries = weights, date * by_date + asset * by_asset, starts
        held = sparse.csr_array(entries, (count * dates, len(table)))
        products.append((held @ table).reshape(count, dates, cube.shape[2]))
    return products


def _as_table(cube: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """A cube's memory as (row, term), and the rows from one date, and one asset, to the next.

    A stored cube comes with its axes in another order or with spare rows, and is not copied.
    """
    (dates, assets, terms), size = cube.shape, cube.itemsize
    row = terms * size
    if (
        cube.size
        and cube.strides[2] == size
        and all(s > 0 and not s % row for s in cube.strides[:2])
    ):
        steps = cube.strides[0] // row, cube.strides[1] // row
        rows = (dates - 1) * steps[0] + (assets - 1) * steps[1] + 1
        return as_strided(cube, (rows, terms), (row, size), writeable=False), steps
    return cube.reshape(dates * assets, terms), (assets, 1)


def _linked(
    sizes: np.ndarray, group: np.ndarray, place: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """(book, date): Σ cᵢⱼ sᵢ sⱼ over the pairs of linked assets, from `Links.packed` arrays."""
    total = np.zeros(sizes.shape[:2])
    changed = (group[1:] != group[:-1]).any(axis=1) | (place[1:] != place[:-1]).any(axis=1)
    edges = [0, *(np.flatnonzero(changed) + 1), len(group)]
    for start, stop in pairwise(edges):
        later, earlier, positions = _pairs(group[start], place[start])
        some = sizes[:, start:stop]
        products = some.take(later, axis=2) * some.take(earlier, axis=2)
        total[:, start:stop] = np.vecdot(products, correlations[start:stop].take(positions, axis=1))
    return total


def _pairs(group: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's later and earlier member, and the position of its correlation."""
    linked = np.flatnonzero(group > 0)
    linked = linked[np.lexsort((place[linked], group[linked]))]
    starts, places = group[linked].astype(int), place[linked].astype(int)
    firsts = starts.searchsorted(starts)
    before = np.arange(len(linked)) - firsts  # the members of its group that come before each
    later = np.arange(len(linked)).repeat(before)
    earlier = np.arange(len(later)) - (before.cumsum() - before - firsts).repeat(before)
    positions = (starts - 1 + places * (places - 1) // 2)[later] + places[earlier]
    return linked[later], linked[earlier], positions
