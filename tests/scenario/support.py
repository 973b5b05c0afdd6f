"""Small scenarios on made-up returns, and a comparison of two runs."""

from hashlib import sha256

import numpy as np
import pandas as pd
import xarray as xr

from tests.markets import ragged

KINDS = ("models", "metrics", "backtests", "stresses", "studies")

SMALL = {
    "models": {"m": {"factors": 2, "window": 80, "refit_every": 8}},
    "evaluators": ["entropy", "forecast"],
}
TRADED = SMALL | {"backtests": {"b": {"strategy": "inverse_volatility", "cost_bps": 5}}}


def returns(days=210):
    """Ten assets, of which A000 lists on row 147, A001 leaves and A002 halts."""
    return ragged(210, 10).iloc[:days].dropna(axis=1, how="all")


def prices(table):
    """Prices with these returns. An asset's first price is on the date before its first return."""
    opening = table.index[:1] - pd.offsets.BDay()
    table = table.reindex(opening.append(table.index).rename("date"))
    first = table.notna().cumsum().eq(0) & table.shift(-1).notna()
    return 100 * (1 + table.mask(first, 0)).cumprod()


def assert_same_results(one, other, tolerance=1e-10):
    """Every dataset and table of two runs agrees."""
    close = {"rtol": tolerance, "atol": tolerance / 10}
    assert one.manifest["datasets"] == other.manifest["datasets"]
    if one.returns is not None:
        xr.testing.assert_allclose(one.returns, other.returns, **close)
    for kind in KINDS:
        for name, dataset in getattr(one, kind).items():
            twin = getattr(other, kind)[name]
            assert list(dataset) == list(twin)
            assert dataset.coords.equals(twin.coords)
            for variable, array in dataset.items():
                ours, theirs, where = array.values, twin[variable].values, f"{name}: {variable}"
                if array.dtype.kind == "f":
                    np.testing.assert_allclose(ours, theirs, err_msg=where, **close)
                else:
                    np.testing.assert_array_equal(ours, theirs, err_msg=where)
    assert list(one.tables) == list(other.tables)
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, other.tables[name], rtol=100 * tolerance)


def contents(folder):
    """Every file's hash, by its place."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): sha256(path.read_bytes()).digest() for path in files}


def assert_unchanged(folder, before):
    """A folder still has the `contents` that it had. A failure names the files that differ."""
    if differing := sorted({name for name, _ in contents(folder).items() ^ before.items()}):
        raise AssertionError(f"Added, removed or changed in {folder}: {', '.join(differing)}")
