import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import chi2_contingency, power_divergence

import riskframe as rf
from riskframe.evaluation import bias_statistic, calibration, coverage_tests
from riskframe.evaluation.statistics import confidence_set, diebold_mariano


def test_coverage_tests_match_scipy():
    exceeded = np.random.default_rng(0).random(1000) < 0.02
    exceeded[500:503] = True
    kupiec, christoffersen = coverage_tests(exceeded, 0.99)
    counts = np.bincount(exceeded)
    assert kupiec == pytest.approx(power_divergence(counts, [990, 10], lambda_=0).pvalue)
    pairs = np.bincount(2 * exceeded[:-1] + exceeded[1:]).reshape(2, 2)
    assert christoffersen == pytest.approx(chi2_contingency(pairs, False, lambda_=0).pvalue)


def test_no_exceedances_are_too_few_and_not_bunched():
    kupiec, christoffersen = coverage_tests(np.zeros(1000, dtype=bool))
    assert kupiec < 1e-4
    assert christoffersen == 1


def test_the_band_holds_a_right_fat_tailed_forecast():
    shocks = np.random.default_rng(0).standard_t(6, (1000, 500)) / 1.5**0.5
    bias, band = bias_statistic(shocks)
    assert 0.91 < (abs(bias - 1) < band).mean() < 0.98


def test_diebold_mariano_has_its_size_on_persistent_losses_and_has_power():
    noise = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(400, 1000)))
    assert 0.02 < np.mean([diebold_mariano(series) < 0.05 for series in noise]) < 0.09
    assert np.mean([diebold_mariano(series + 0.5) < 0.05 for series in noise]) > 0.95


def test_the_confidence_set_keeps_equals_and_twins():
    losses = np.random.default_rng(0).normal(size=(400, 3)) + np.array([1, 0, 0])
    chances = confidence_set(losses[:, [0, 1, 2, 1]], seed=0)
    assert (chances > 0.05).tolist() == [False, True, True, True]


def test_calibration_sees_a_forecast_that_is_half_the_truth(metrics):
    right = calibration(metrics)
    wrong = calibration(metrics.assign(book_volatility=metrics["book_volatility"] / 2))
    assert 0.9 < right["bias"].median() < 1.1
    np.testing.assert_allclose(wrong["bias"], 2 * right["bias"])
    assert (wrong["bias"] > wrong["bias_high"]).all()
    assert (wrong["kupiec_p"] < 0.001).all()


def test_calibration_needs_forecast_scores(metrics):
    with pytest.raises(rf.DataError, match="forecast"):
        calibration(metrics[["entropy"]])
