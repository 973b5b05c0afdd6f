import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import riskframe as rf
from riskframe.engine import forecasting, rolling
from riskframe.engine.prepare import prepare
from tests.markets import ragged

PRESETS = [{}, {"preset": "classic", "window": 100}]


@pytest.mark.parametrize("options", PRESETS)
def test_a_checkpoint_resumes_with_new_assets_in_any_order(options):
    returns = ragged(400, 31)
    earlier = returns.iloc[:270, :0:-1]  # A000 has yet to list
    checkpoint = list(prepare(earlier, **options).blocks())[-2].checkpoint
    whole = rf.fit(returns, factors=3, **options) if options else rf.fit(returns)
    blocks = list(prepare(returns, **options).blocks(checkpoint))
    assert blocks[0].rows.start == 256
    for block in blocks:
        for name, values in block.arrays.items():
            assert_allclose(values, whole[name][block.rows], rtol=1e-8, atol=1e-10, err_msg=name)


@pytest.mark.parametrize("assets", [12, 70])  # in one batch of windows, and in four
def test_long_blocks_give_the_same_model_and_the_same_last_checkpoint(assets, monkeypatch):
    returns, options = ragged(650, assets), {"preset": "classic", "window": 60}
    expected = rf.fit(returns, **options)
    monkeypatch.setattr(rolling, "LONG_BLOCK_DATES", 0)
    blocks = list(prepare(returns[:630], **options).blocks())
    assert [block.rows.stop for block in blocks] == [256, 512, 576, 630]
    for block in [*blocks, *prepare(returns, **options).blocks(blocks[-2].checkpoint)]:
        for name, values in block.arrays.items():
            assert_allclose(values, expected[name][block.rows], rtol=1e-8, atol=1e-9, err_msg=name)


def test_a_wide_forecast_does_not_depend_on_how_many_dates_go_at_once(monkeypatch):
    """It has a newcomer, unused factors, and a long-only probe that is held for some dates."""
    returns = ragged(130, 410)
    expected = rf.fit(returns)
    monkeypatch.setattr(forecasting, "CACHED_VALUES", 0)
    xr.testing.assert_allclose(rf.fit(returns), expected, rtol=1e-7, atol=1e-9)


def test_a_checkpoint_needs_its_assets():
    returns = ragged(130, 10)
    checkpoint = next(prepare(returns).blocks()).checkpoint
    with pytest.raises(rf.DataError, match="A004"):
        next(prepare(returns.drop(columns="A004")).blocks(checkpoint))


@pytest.mark.parametrize("options", PRESETS)
@pytest.mark.parametrize("cut", [101, 128, 283, 330])
def test_the_future_changes_no_forecast_count_or_calibration(options, cut):
    returns = ragged(400, 40)
    changed = returns.copy()
    changed.iloc[cut:] = 5 * ragged(400, 40, 1, seed=9).to_numpy()[cut:, ::-1]
    expected = rf.fit(returns, **options).isel(date=slice(cut))
    for other in changed, returns[:cut]:
        found = rf.fit(other, **options).isel(date=slice(cut))
        xr.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("assets", [12, 210])
def test_the_dates_before_the_first_fit_show_nothing_of_it(assets):
    returns = ragged(70, assets)
    changed = returns.copy()
    changed.iloc[35:] = ragged(70, assets, 1, seed=9).to_numpy()[35:]
    found, expected = (rf.fit(each).isel(date=slice(35)) for each in (changed, returns))
    xr.testing.assert_identical(found, expected)
    assert not found["link_group"].any()


@pytest.mark.parametrize("options", PRESETS)
def test_coverage_follows_the_listing_states(options):
    model = rf.fit(ragged(400, 20), **options).isel(date=slice(110, None))
    listed = model["state"].isin([rf.State.TRADING, rf.State.HALTED])
    assert set(np.unique(model["state"])) == set(rf.State)
    assert (model["specific_variance"].notnull() == listed).all()
    assert (model["loadings"].notnull().all("factor") == listed).all()
    assert model["residuals"].where(model["returns"].isnull()).isnull().all()
