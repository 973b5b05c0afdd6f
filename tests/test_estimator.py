import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import riskframe as rf
from tests.markets import planted, ragged


def test_it_gives_the_models_last_forecast_in_the_columns_order():
    returns = planted(200, 12).iloc[:, ::-1]
    fitted = rf.FactorCovariance().fit(returns)
    matrix = rf.covariance(rf.fit(returns), assets=returns.columns).values
    np.testing.assert_allclose(fitted.covariance_, matrix)
    np.testing.assert_allclose(fitted.precision_ @ matrix, np.eye(12), atol=1e-9)
    expected = multivariate_normal(cov=matrix).logpdf(returns[:9]).mean()
    assert fitted.score(returns[:9]) == pytest.approx(expected)
    np.testing.assert_allclose(rf.FactorCovariance().fit(returns.to_numpy()).covariance_, matrix)


def test_an_asset_that_has_left_has_no_covariance():
    fitted = rf.FactorCovariance().fit(ragged(300, 8))
    assert np.flatnonzero(np.isnan(fitted.covariance_.diagonal())).tolist() == [1]


def test_a_grid_search_prefers_the_planted_number_of_factors():
    estimator = rf.FactorCovariance("classic", window=150, options={"refit_every": 20})
    search = GridSearchCV(estimator, {"factors": [1, 3]}, cv=TimeSeriesSplit(2, test_size=50))
    assert search.fit(planted(400, 30)).best_params_ == {"factors": 3}


def test_it_works_inside_skfolio():
    pytest.importorskip("skfolio")
    from skfolio.optimization import MeanRisk
    from skfolio.prior import EmpiricalPrior

    returns = planted(200, 12)
    prior = EmpiricalPrior(covariance_estimator=rf.FactorCovariance())
    weights = MeanRisk(prior_estimator=prior, min_weights=-1).fit(returns).weights_
    exact = np.linalg.solve(rf.covariance(rf.fit(returns)).values, np.ones(12))
    np.testing.assert_allclose(weights, exact / exact.sum(), atol=1e-4)


def test_it_works_without_skfolio():
    code = (
        "import sys; sys.modules['skfolio'] = None; import numpy, riskframe;"
        "returns = numpy.random.default_rng(0).normal(0, 0.01, (150, 4));"
        "print(riskframe.FactorCovariance().fit(returns).covariance_.shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "(4, 4)"
