import numpy as np
import pytest
from sklearn.decomposition import dict_learning

import riskframe as rf
from riskframe.testing import sample_windows
from riskframe_plugins.discovery.sparse_pca import SparsePCA
from tests.benchmarks.discoveries import objective
from tests.markets import planted, ragged


def gap(window, loadings, alpha=1.0):
    """How far the objective is above scikit-learn's, as a share of it."""
    centred = window.scaled - window.scaled.mean(axis=0)
    theirs = dict_learning(centred.T, loadings.shape[1], alpha=alpha, method="cd", random_state=0)
    return objective(centred, loadings, alpha) / theirs[2][-1] - 1


@pytest.mark.parametrize(("factors", "alpha"), [(1, 1), (3, 1), (5, 1), (3, 0.2), (5, 6)])
def test_the_objective_is_as_low_as_scikit_learns(factors, alpha):
    windows, _ = sample_windows(ragged(320), preset="classic", refit_every=16)
    found = SparsePCA(alpha).discover_many(windows, factors)
    for position in 0, -1:
        assert gap(windows[position], found[position, windows.members[position]], alpha) < 1e-3


@pytest.mark.parametrize(("assets", "days"), [(20, 320), (77, 320), (40, 1500), (77, 2500)])
def test_the_objective_on_real_windows(real_data, assets, days):
    returns = rf.load(real_data / "us77.csv")[:days, :assets][-320:]
    windows, factors = sample_windows(returns, preset="classic")
    found = SparsePCA().discover_many(windows, factors)
    assert max(gap(windows[position], found[position]) for position in (0, -1)) < 1e-3


def test_it_finds_separate_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(30) % 3
    returns = planted(300) * 0 + 0.01 * rng.standard_normal((300, 3))[:, groups]
    returns += 0.01 * rng.standard_normal(returns.shape)
    options = {"preset": "classic", "proxy_factors": 3, "refit_every": 40}
    loadings = rf.fit(returns, discovery="sparse_pca", alpha=4, **options)["loadings"].values[-1]
    owners = np.abs(loadings).argmax(axis=1)
    assert sorted(owners[:3]) == [0, 1, 2] and (owners == owners[groups]).all()
    assert (loadings == 0).mean() > 0.6


def test_with_no_penalty_it_spans_the_principal_components():
    window = sample_windows(preset="classic")[0][0]
    basis = np.linalg.svd(window.scaled - window.scaled.mean(axis=0))[2][:3].T
    found = SparsePCA(alpha=0).discover(window, 3)
    assert np.allclose(basis @ basis.T @ found, found, atol=1e-5)


@pytest.mark.parametrize("alpha", [-1, np.inf, np.nan])
def test_a_bad_penalty_is_refused(alpha):
    with pytest.raises(rf.OptionError, match="alpha"):
        rf.fit(planted(), discovery="sparse_pca", alpha=alpha)


def test_a_penalty_that_leaves_nothing_is_explained():
    with pytest.raises(rf.PluginError, match="penalty"):
        rf.fit(planted(60), discovery="sparse_pca", alpha=1e6)
