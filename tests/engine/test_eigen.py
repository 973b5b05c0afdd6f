import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles

import riskframe as rf
from riskframe.engine.eigen import leading_eigenpairs
from riskframe.engine.lapack import largest_eigenpairs
from riskframe.engine.windows import time_weights


def batch(rows, length, scale):
    ends = np.arange(len(rows) - len(scale), len(rows))
    weights = time_weights(ends, np.ones(len(rows)), length, 60)
    labels = np.arange(len(rows)).astype("M8[D]"), np.arange(rows.shape[1]).astype(str)
    return rf.Windows(rows, np.ones(rows.shape, bool), weights, scale, *labels, length, 0)


@pytest.mark.parametrize("centre", [False, True])
@pytest.mark.parametrize(("assets", "same_scale"), [(8, 0), (60, 0), (200, 0), (200, 1)])
def test_each_window_matches_its_own_svd(assets, same_scale, centre):
    rng = np.random.default_rng(assets)
    rows = rng.standard_normal((100, assets)) + rng.standard_normal((100, 1)) + 0.3
    scale = np.ones((12, assets)) if same_scale else rng.uniform(0.5, 2, (12, assets))
    scale[:5, 0] = 0
    windows = batch(rows, 80, scale)
    values, vectors = windows.leading(4, centre)
    for position, window in enumerate(windows):
        matrix = window.scaled - centre * window.scaled.mean(axis=0)
        _, singular, right = np.linalg.svd(matrix, full_matrices=False)
        assert_allclose(values[position], singular[:4] ** 2, rtol=1e-10)
        found = vectors[position][:, windows.members[position]]
        assert_allclose(np.abs(found @ right[:4].T), np.eye(4), atol=1e-6)
    assert not vectors[:5, :, 0].any()


@pytest.mark.parametrize("count", [3, 12])
def test_a_long_batch_matches_each_windows_svd(count):
    """Its groups are of unequal length, and their windows converge at different steps."""
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((190, 50)) + rng.standard_normal((190, 1))
    windows = batch(rows, 120, rng.uniform(0.5, 2, (75, 50)))
    singular = [np.linalg.svd(window.scaled, compute_uv=False)[:count] for window in windows]
    assert_allclose(windows.leading(count)[0], np.square(singular), rtol=1e-10)


def test_past_the_rank_there_are_zeros():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((100, 2)) @ (basis := rng.standard_normal((2, 90)))
    values, vectors = batch(rows, 80, np.ones((10, 90))).leading(4)
    assert values[:, :2].all() and not values[:, 2:].any() and not vectors[:, 2:].any()
    assert subspace_angles(vectors[-1, :2].T, basis.T).max() < 1e-9


@pytest.mark.parametrize("lead", [3, 1e4, 1e9])
def test_lanczos_is_right_or_says_that_it_is_not(lead):
    spectrum = np.r_[lead * 9, 9, 8.99, np.linspace(4, 0.1, 97)]
    start = np.random.default_rng(0).standard_normal((20, 100))
    values, vectors = leading_eigenpairs(lambda v, _: v * spectrum, start, 3)
    solved = ~np.isnan(values[:, 0])
    assert solved.all() or lead > 1e4
    assert_allclose(values[solved], np.tile(spectrum[:3], (solved.sum(), 1)), rtol=1e-6)
    assert np.abs(vectors[solved][..., 3:]).max(initial=0) < 1e-6


def test_tied_eigenvalues_are_left_to_the_dense_solver():
    spectrum = np.r_[5, 5, 5, np.ones(97)]
    start = np.random.default_rng(0).standard_normal((3, 100))
    assert np.isnan(leading_eigenpairs(lambda v, _: v * spectrum, start, 3)[0]).all()


@pytest.mark.parametrize("rank", [3, 120])
def test_the_partial_solver_agrees_with_the_full_one(rank):
    root = np.random.default_rng(0).standard_normal((120, rank))
    matrix = root @ root.T
    values, vectors = largest_eigenpairs(matrix, 12)
    assert_allclose(values, np.linalg.eigvalsh(matrix)[:-13:-1], atol=1e-10)
    assert_allclose(vectors @ matrix, values[:, None] * vectors, atol=1e-10)
    assert_allclose(vectors @ vectors.T, np.eye(12), atol=1e-12)
    assert (matrix == root @ root.T).all()
