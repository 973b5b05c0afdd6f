import numpy as np
from numpy.testing import assert_allclose

import riskframe as rf


def test_the_algebra_matches_the_dense_matrix():
    rng = np.random.default_rng(0)
    root = rng.standard_normal((4, 3))  # a singular factor covariance
    loadings, specific = rng.standard_normal((9, 4)), rng.uniform(0.5, 2, 9)
    form = rf.FactorForm(loadings, root @ root.T, specific).only(np.arange(9) > 1)
    dense = (loadings @ root @ root.T @ loadings.T + np.diag(specific))[2:, 2:]
    books = rng.standard_normal((9, 2))
    assert_allclose(form.times(books)[2:], dense @ books[2:])
    assert_allclose(form.variance(books), np.diag(books[2:].T @ dense @ books[2:]))
    assert_allclose(
        form.solve(books), np.vstack([0 * books[:2], np.linalg.solve(dense, books[2:])])
    )
    assert_allclose(form.diagonal()[2:], np.diag(dense))
    assert_allclose(form.log_determinant(), np.linalg.slogdet(dense)[1])
    assert_allclose((form.root() @ form.root().T + np.diag(form.specific))[2:, 2:], dense)
