"""The algebra of covariances with linked residuals, against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import riskframe as rf
from riskframe.core.covariance import stacked
from riskframe.core.dense import DenseForm
from riskframe.forecast import Groups, Links, Residuals

ASSETS = 14


def random_covariance(rng, *shape):
    root = rng.standard_normal((*shape, shape[-1] + 2))
    return root @ root.mT


def linked_form(seed):
    """A form with groups of 2, 2 and 5 assets, and its matrix written out."""
    rng = np.random.default_rng(seed)
    order, correlation, groups = rng.permutation(ASSETS), np.eye(ASSETS), []
    for members in order[:4].reshape(2, 2), order[4:9].reshape(1, 5):
        matrices = random_covariance(rng, *members.shape)
        sizes = np.sqrt(np.einsum("gmm->gm", matrices))
        groups.append(Groups(members, matrices / sizes[:, None] / sizes[..., None]))
        for group, matrix in zip(*groups[-1], strict=True):
            correlation[np.ix_(group, group)] = matrix
    loadings, common = rng.standard_normal((ASSETS, 3)), random_covariance(rng, 3)
    volatility = rng.uniform(0.01, 3, ASSETS)
    form = rf.FactorForm(loadings, common, Residuals(volatility**2, (Links(tuple(groups)),)))
    return form, loadings @ common @ loadings.T + correlation * np.outer(volatility, volatility)


def assert_is(form, matrix):
    books = np.random.default_rng(0).standard_normal((*matrix.shape[:-1], 2))
    covered = form.covered[..., None]
    whole = matrix + np.eye(matrix.shape[-1]) * ~covered
    root, close = form.root(), {"rtol": 1e-8, "atol": 1e-10}
    assert_allclose(form.dense(), matrix, **close)
    assert_allclose(form.diagonal(), np.einsum("...aa->...a", matrix), **close)
    assert_allclose(form.times(books), matrix @ books, **close)
    assert_allclose(form.variance(books), (books * (matrix @ books)).sum(axis=-2), **close)
    assert_allclose(form.solve(books), np.linalg.solve(whole, books * covered), **close)
    assert_allclose(form.log_determinant(), np.linalg.slogdet(whole)[1], **close)
    specific = form.specific[..., None] * np.eye(matrix.shape[-1])
    assert_allclose(root @ root.mT + specific, matrix, **close)
    assert np.array_equal(form.specific > 0, form.covered)


@pytest.mark.parametrize("seed", range(5))
def test_every_operation_matches_the_matrix(seed):
    (form, matrix), rng = linked_form(seed), np.random.default_rng(seed)
    assert_is(form, matrix)
    some, mask, more = rng.permutation(ASSETS)[:9], rng.random(ASSETS) < 0.7, rng.random(ASSETS)
    assert_is(form.take(some), matrix[np.ix_(some, some)])
    assert_is(form.take(np.append(some, -1)), np.pad(matrix[np.ix_(some, some)], (0, 1)))
    assert_is(form.only(mask), matrix * np.outer(mask, mask))
    assert_is(form.plus_diagonal(more), matrix + np.diag(more))
    assert_is(form.scaled(3.0).with_term(more, 2.0), 3 * matrix + 2 * np.outer(more, more))
    idle = form.with_term(more, 0.0).with_term(mask, 2.0).trimmed()
    assert idle.loadings.shape == (ASSETS, 4)
    assert_is(idle, matrix + 2 * np.outer(mask, mask))
    residual = matrix - form.loadings @ form.factor_covariance @ form.loadings.T
    assert_allclose(form.residual_covariance().toarray(), residual, atol=1e-12)
    assert_allclose((form.residual_root() @ form.residual_root().T).toarray(), residual, atol=1e-12)


def test_a_stack_has_each_dates_own_links():
    forms, matrices = zip(*map(linked_form, (0, 0, 1, 2)), strict=True)
    stack, matrices = stacked(forms), np.array(matrices)
    mask = np.random.default_rng(0).random(stack.covered.shape) < 0.8
    assert_is(stack, matrices)
    assert_is(stack.only(mask), matrices * mask[:, None] * mask[..., None])
    assert_is(stack[2], matrices[2])
    assert_is(stack[1:3], matrices[1:3])


def test_packed_links_survive_a_choice_of_assets_in_any_order():
    links = linked_form(0)[0].residuals.links[0]
    group, place, correlations = links.packed(ASSETS)
    some = np.random.default_rng(3).permutation(ASSETS)[:10]
    found = Links.unpacked(group[some], place[some], correlations).as_sparse(10).toarray()
    assert_allclose(found, links.as_sparse(ASSETS).toarray()[np.ix_(some, some)])


@pytest.mark.parametrize("factors", [1, 3, 12])
def test_a_matrix_splits_exactly_on_any_loadings(factors):
    rng = np.random.default_rng(factors)
    matrices, columns = random_covariance(rng, 2, 6), np.array([7, 0, 3, 4, 1, 8])
    form = DenseForm(matrices, columns, 9).on_factors(
        rng.standard_normal((2, 9, factors)), np.ones((2, 9)), factors + 10
    )
    expected = np.zeros((2, 9, 9))
    expected[:, columns[:, None], columns] = matrices
    assert_is(form, expected)
    assert np.linalg.eigvalsh(form.factor_covariance).min() > -1e-9


def test_an_exact_hedge_takes_no_variance_from_a_factor_that_is_slightly_off():
    betas = np.linspace(0.5, 1.5, 20)
    with_index = np.vstack([np.eye(20), np.full(20, 1 / 20)])
    matrix = with_index @ (np.outer(betas, betas) + np.eye(20)) @ with_index.T + 1e-9 * np.eye(21)
    loadings = np.append(betas, 1.02)[None, :, None]
    form = DenseForm(matrix[None], np.arange(21), 21).on_factors(loadings, np.ones((1, 21)), 9)
    assert form.factor_covariance[0, 0, 0] == pytest.approx(1, abs=0.1)
