import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

import riskframe as rf
from riskframe.engine.alignment import alignment
from tests.markets import planted, ragged


def published(window):
    """The article's procedure for one (day, asset) window: loadings and specific volatility."""

    def weighted(tau):
        weights = np.exp(-np.arange(len(window), 0, -1) / tau)
        return window * (weights / weights.mean())[:, None]

    left, values, right = np.linalg.svd(weighted(60), full_matrices=False)
    sigma = np.sqrt((((left * values)[:, 5:] @ right[5:]) ** 2).mean(axis=0))
    loadings = np.linalg.svd(weighted(120) / sigma, full_matrices=False)[2][:3].T * sigma[:, None]
    return loadings / np.linalg.norm(loadings, axis=0), sigma


@pytest.mark.parametrize("assets", [12, 80, 300])
def test_classic_is_the_published_procedure(assets):
    returns = planted(330, assets)
    model, values = rf.fit(returns, preset="classic"), returns.to_numpy()
    assert model["loadings"][:251].isnull().all() and model["factor_returns"][:252].isnull().all()
    for row in 251, 256, 300, 328:
        expected, sigma = published(values[row - 251 : row + 1])
        found = model["loadings"][row].values
        assert_allclose(np.abs(found.T @ expected).max(axis=1), 1, atol=1e-9)
        regressed = np.linalg.lstsq(found / sigma[:, None], values[row + 1] / sigma)[0]
        assert_allclose(model["factor_returns"][row + 1], regressed, atol=1e-7)
    assert (model["loadings"][251:, :, 0].sum("asset") > 0).all()


@pytest.mark.parametrize(("factors", "assets"), [(1, 40), (3, 30), (5, 100)])
def test_the_default_finds_the_planted_number_of_factors(factors, assets):
    for market in planted, ragged:
        assert rf.fit(market(700, assets, factors))["active_factors"][300:].median() == factors


def test_the_default_forecasts_within_126_days():
    assert rf.fit(planted(126))["specific_variance"][41:].notnull().all()


def test_a_late_listing_has_unbiased_loadings():
    returns = planted(600, 60)
    whole = rf.fit(returns)["loadings"][-1, :, 0]
    returns.iloc[:400, :15] = np.nan
    late = rf.fit(returns)["loadings"][-1, :, 0]
    assert late[:15].values.mean() == pytest.approx(whole[:15].values.mean(), rel=0.08)


def test_alignment_undoes_a_shuffle_and_a_flip():
    old = np.random.default_rng(0).standard_normal((1, 4, 50))
    new = old[:, [2, 0, 3, 1]] * np.array([1, -1, -1, 1])[:, None]
    assert_allclose(alignment(old, new, False) @ new, old)


def test_the_market_is_put_first_and_long():
    new = np.random.default_rng(0).standard_normal((1, 3, 50))
    new[0, 2] = -1
    assert (alignment(0 * new, new, True) @ new)[0, 0].min() == 1


def test_turnover_is_the_relative_change_in_loadings():
    model = rf.fit(planted(300), preset="classic")
    change = np.linalg.norm(model["loadings"].diff("date")[251:], axis=1)
    assert_allclose(model["loading_turnover"][252:], change, atol=1e-12)


@pytest.mark.parametrize("preset", ["classic", "default"])
def test_a_singular_market_is_explained_exactly(preset):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal((3, 40))
    returns = 0 * planted(300, 40) + 0.01 * rng.standard_normal((300, 3)) @ truth
    model = rf.fit(returns, preset=preset)
    used = model["loadings"][-1].values
    assert subspace_angles(used[:, used.any(axis=0)], truth.T).max() < 1e-7
    assert np.abs(model["residuals"][260:]).max() < 1e-9
    assert np.linalg.eigvalsh(rf.covariance(model)).min() > 0
