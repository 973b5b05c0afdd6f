"""A run stored in any format opens in every later release. Never remake a released fixture."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import riskframe as rf
from riskframe.cli import main
from riskframe.store.group import FORMAT
from tests.scenario.support import assert_unchanged, contents


def unpacked(number, place):
    """Made-up returns of five assets, updated once with a sixth that lists between them."""
    with zipfile.ZipFile(Path(__file__).with_name(f"format_{number}.zip")) as archive:
        archive.extractall(place)
    return place / "run"


@pytest.fixture(params=range(1, FORMAT + 1))
def number(request):
    return request.param


@pytest.fixture
def folder(number, tmp_path):
    return unpacked(number, tmp_path)


def test_every_part_opens_with_the_numbers_that_were_stored(folder, number):
    run, expected = rf.open_run(folder), json.loads((folder.parent / "sums.json").read_text())
    assert run.info["format"] == number
    assert list(run.returns["asset"].values) == ["A", "B", "NEW", "NA", "0700", "=1+1"]
    assert {"data_quality", "leaderboard", "backtests", "stresses"} <= run.tables.keys()
    assert len(expected) > 40
    for place, total in expected.items():
        kind, name, variable = place.split("/")
        values = getattr(run, kind)[name][variable].values
        assert np.nansum(np.abs(values)) == pytest.approx(total, rel=1e-12), place


def test_the_stored_model_still_serves(folder):
    model = rf.open_run(folder).models["m"]
    common = xr.dot(model["loadings"].shift(date=1), model["factor_returns"], dim="factor")
    error = abs(model["returns"] - common - model["residuals"])
    assert error.count() > 200 and error.max() < 1e-12
    assert np.linalg.eigvalsh(rf.covariance(model).values).min() > 0
    assert main(["report", str(folder)]) == 0


def test_an_update_gives_the_numbers_of_a_new_fit(folder):
    stored = rf.open_run(folder).returns.to_pandas()
    later = stored.tail(50).set_axis(pd.bdate_range(stored.index[-1], periods=51)[1:])
    returns = pd.concat([stored, later])
    run = rf.update(folder, returns[85:])
    expected = rf.fit(returns, factors=2, window=30, warm_up=30)
    xr.testing.assert_allclose(run.models["m"].load(), expected, rtol=1e-9, atol=1e-12)
    assert {"data_quality", "leaderboard", "backtests", "stresses"} <= run.tables.keys()


def test_an_update_with_nothing_new_changes_nothing(folder):
    before = contents(folder)
    rf.update(folder, rf.open_run(folder).returns)
    assert_unchanged(folder, before)


def test_swapped_returns_of_format_1_are_not_built_on(tmp_path):
    chunks = unpacked(1, tmp_path) / "data/returns.zarr/returns"
    (chunks / "c.0.0").write_bytes((chunks / "c.1.0").read_bytes())
    with pytest.raises(rf.StoreError, match="another place"):
        rf.update(tmp_path / "run", refit=True)
