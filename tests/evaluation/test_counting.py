import numpy as np
import pytest

from riskframe import evaluation
from riskframe.evaluation import count_factors, sliding_counts
from riskframe.evaluation.counting import _changes, _gram
from tests.evaluation.markets import KINDS, market


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("factors", [0, 5])
def test_the_planted_number_is_found_in_95_percent_of_markets(kind, factors):
    windows = [market(60, factors, kind, seed, days=267) for seed in range(40)]
    counts = np.array([sliding_counts(window, 252) for window in windows])
    assert (counts[:, [0, -1]] == factors).mean(axis=0).min() >= 0.95


@pytest.mark.parametrize("kind", ["all", "singular"])
@pytest.mark.parametrize("factors", [0, 5])
def test_more_assets_than_days(kind, factors):
    windows = np.array([market(700, factors, kind, seed) for seed in range(4)])
    assert count_factors(windows).tolist() == [factors] * 4


def test_a_singular_market_with_gaps():
    window = market(100, 5, "singular", 0)
    window[np.isnan(market(100, 5, "ragged", 0))] = np.nan
    assert count_factors(window) == 5


def test_bad_ticks_and_constant_assets_are_no_factors():
    window = market(50, 5, "normal", 0)
    window[100, 3], window[200, 7], window[:, 9], window[:-1, 11] = 44.0, -0.9, 0.0, 0.0
    assert count_factors(window) == 5


@pytest.mark.parametrize("window", [np.ones((252, 5)), np.full((252, 5), np.nan), np.eye(20)])
def test_too_little_data_has_no_count(window):
    assert np.isnan(count_factors(window))


@pytest.mark.parametrize("assets", [30, 90])
def test_sliding_gives_each_windows_own_count(assets):
    panel = np.random.default_rng(0).standard_t(3, (75, assets))
    spectra = np.array([np.linalg.svd(panel[at : at + 60])[1] ** 2 for at in range(16)])
    edge = np.median(spectra[:, 4])
    counts = (spectra > edge).sum(axis=1)
    assert np.ptp(counts) > 0
    np.testing.assert_array_equal(_changes(panel, _gram(panel[:60]), 60, edge), counts - counts[0])


@pytest.mark.parametrize("assets", [10, 80])
def test_spectrum_is_that_of_the_covariance(assets):
    window = market(assets, 3, "normal", 0, days=50)
    expected = np.linalg.eigvalsh(np.cov(window.T))[::-1]
    np.testing.assert_allclose(evaluation.spectrum(window), expected, atol=1e-15)


def test_the_papers_rule_compares_shares_in_order():
    spectra = [[1, 6, 2, 1], [10, 8, 1, 1], [8, 6, 4, 2]]
    assert evaluation.count_above_baseline(spectra, [4, 3, 2, 1]).tolist() == [1, 2, 0]


def test_marchenko_pastur_counts_above_the_edge():
    # The edge for 4 assets and 100 days is 1.2² = 1.44.
    spectra = [[1.45, 1.45, 0.6, 0.5], [1.43, 1, 1, 0.57]]
    assert evaluation.count_marchenko_pastur(spectra, 100).tolist() == [2, 0]


def test_entropy_of_known_loadings():
    loadings = np.array([[1, 0, -1], [2, 0, 0], [1, 0, 3], [0, 0, 0], [np.nan] * 3])
    quarter = -(0.25 * np.log2(0.25) + 0.75 * np.log2(0.75))
    expected = [1, 0, quarter, np.nan, np.nan]
    np.testing.assert_allclose(evaluation.loading_entropy(loadings), expected, atol=1e-12)
    stacked = evaluation.loading_entropy(np.stack([loadings] * 2), np.array([3, 2]))
    np.testing.assert_allclose(stacked, [expected, [np.nan] * 5], atol=1e-12)
