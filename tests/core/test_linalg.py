"""The stacked linear algebra, against one date at a time."""

import numpy as np
from numpy.testing import assert_allclose

from riskframe.forecast import changes, regress, without_negative_part


def held_loadings():
    """They change on date 4, in an unweighted asset on 6, and their weights change on date 9."""
    rng = np.random.default_rng(0)
    loadings, weights = rng.standard_normal((2, 3, 8)).repeat([4, 8], axis=0), np.ones((12, 8))
    weights[:, 0], weights[9:, 1], loadings[6, :, 0] = 0, 2, 5
    return loadings, weights


def test_only_the_changes_that_count_are_found():
    dates, latest = changes(*held_loadings(), always=np.array([2]))
    assert dates[latest].tolist() == [0, 0, 2, 2, 4, 4, 4, 4, 4, 9, 9, 9]


def test_a_regression_on_held_loadings_is_each_dates_own():
    loadings, weights = held_loadings()
    returns = np.random.default_rng(1).standard_normal(weights.shape)
    returns[7, 3] = np.nan
    for date, found in enumerate(regress(loadings, weights, returns)):
        roots = np.sqrt(weights[date] * ~np.isnan(returns[date]))
        own = np.linalg.lstsq((loadings[date] * roots).T, np.nan_to_num(returns[date]) * roots)
        assert_allclose(found, own[0], rtol=1e-9)


def test_only_a_negative_part_is_dropped():
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3))).Q
    values = np.array([[3, 2, 1], [3, 2, -1e-9], [0, 0, 0], [1, 0, 0], [-1, -2, -3], [3, -2, 1]])
    given, wanted = (turn * each[:, None] @ turn.T for each in (values, values.clip(0)))
    assert_allclose(without_negative_part(given), wanted, atol=1e-14)
