import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import FastICA

import riskframe as rf
from riskframe.testing import sample_windows
from riskframe_plugins.discovery import ica, rotation
from tests.markets import planted


def cosines(first, second):
    first, second = (matrix / np.linalg.norm(matrix, axis=0) for matrix in (first, second))
    return np.abs(first.T @ second).max(axis=1)


def mixed(law):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(1000, 3)) if law == "laplace" else rng.uniform(-2, 2, (1000, 3))
    mixing = rng.standard_normal((30, 3))
    noise = 0.3 * rng.standard_normal((1000, 30))
    return planted(1000) * 0 + 0.005 * (sources @ mixing.T + noise), mixing


@pytest.mark.parametrize("law", ["laplace", "uniform"])
@pytest.mark.parametrize("options", [{}, {"preset": "classic", "window": 990, "tau_s": 500}])
def test_it_unmixes_fat_and_thin_tailed_sources(law, options):
    returns, mixing = mixed(law)
    model = rf.fit(returns, discovery="ica", factors=3, warm_up=990, refit_every=16, **options)
    assert cosines(mixing, model["loadings"].values[-1]).min() > 0.97


def test_it_agrees_with_fast_ica_on_an_evenly_weighted_window():
    window = sample_windows(mixed("laplace")[0], preset="classic", window=1000, tau_s=1e9)[0][0]
    ours = ica.ICA(anchor=0).discover(window, 3)
    theirs = FastICA(3, tol=1e-9, random_state=0).fit(window.scaled).mixing_
    assert subspace_angles(ours, theirs).max() < 1e-6
    assert cosines(theirs, ours).min() > 0.9999


def test_gaussian_factors_are_about_as_steady_as_principal_components():
    def turnover(**options):
        model = rf.fit(planted(400, 40), preset="classic", factors=5, workers=1, **options)
        return float(model["loading_turnover"].mean())

    steady = turnover(discovery="ica")
    assert steady < 1.3 * turnover(discovery="pca")
    assert steady < 0.8 * turnover(discovery="ica", anchor=0)


def test_the_normal_constants():
    points, weights = np.polynomial.hermite_e.hermegauss(150)
    weights, contrast = weights / weights.sum(), np.log(np.cosh(points))
    mean = weights @ contrast
    left = weights @ (contrast - mean) ** 2 - (weights @ (contrast * (points**2 - 1))) ** 2 / 2
    assert pytest.approx((mean, left**0.5)) == (ica.NORMAL_MEAN, ica.NORMAL_SPREAD)


@pytest.mark.parametrize(
    "slope", [rotation.fourth_powers, lambda rows: ica.contrast(rows, np.full((1, 200), 0.005))]
)
def test_the_derivatives_match_finite_differences(slope):
    rows, step = np.random.default_rng(0).laplace(size=(1, 2, 200)) * 0.7, 1e-4
    turns = ([[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in (-step, 0, step))
    low, middle, high = (slope(turn @ rows).terms[0, 0] for turn in turns)
    assert slope(rows).first[0, 0, 1] == pytest.approx((high - low) / (2 * step), rel=1e-5)
    assert slope(rows).second[0, 0, 1] == pytest.approx((high + low - 2 * middle) / step**2, 1e-4)
