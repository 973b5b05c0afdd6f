import numpy as np
import pytest
from riskframe_varimax import Varimax

from riskframe.testing import check_plugin


def test_it_keeps_the_contract():
    check_plugin("varimax")


@pytest.mark.parametrize("normalise", [True, False])
@pytest.mark.parametrize("factors", [2, 4])
def test_it_undoes_a_rotation_of_separate_groups(factors, normalise):
    rng = np.random.default_rng(0)
    groups = np.eye(factors)[np.arange(24) % factors] * rng.uniform(0.5, 1.5, (24, 1))
    turn = np.linalg.qr(rng.standard_normal((factors, factors)))[0]
    found = np.abs(Varimax(normalise).rotated(groups @ turn))
    assert np.allclose(found[:, found[:factors].argmax(axis=1)], groups, atol=1e-6)
