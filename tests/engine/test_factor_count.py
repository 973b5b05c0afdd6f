"""The number of factors that "auto" chooses."""

import numpy as np
import pytest

import riskframe as rf
from riskframe.engine.factor_count import noise_edge
from tests.markets import planted


@pytest.mark.parametrize(("days", "assets"), [(1000, 10), (250, 250), (60, 5000)])
def test_the_edge_of_equal_days_is_marchenko_and_pasturs(days, assets):
    edge = noise_edge(np.full((1, days), 2.0 * assets), np.array([assets]))
    assert edge[0] == pytest.approx(2 * (np.sqrt(days) + np.sqrt(assets)) ** 2, rel=0.005)


@pytest.mark.parametrize(("days", "assets"), [(800, 200), (200, 3000)])
def test_the_edge_of_uneven_days_is_the_largest_eigenvalue_of_such_noise(days, assets):
    sizes = np.exp(-np.arange(days) / days)
    noise = np.random.default_rng(0).standard_normal((days, assets)) * sizes[:, None]
    edge = noise_edge(assets * sizes[None] ** 2, np.array([assets]))
    assert np.linalg.norm(noise, 2) ** 2 == pytest.approx(edge[0], rel=0.04)


@pytest.mark.parametrize("assets", [40, 2500])
@pytest.mark.parametrize("factors", [1, 4])
def test_the_planted_number_is_found_however_wide_the_panel(assets, factors):
    quick = {"forecaster": "factor", "calibrate": False, "refit_every": 40}
    model = rf.fit(planted(201, assets, factors), warm_up=120, **quick)
    assert set(model["active_factors"].values[120:]) == {factors}
