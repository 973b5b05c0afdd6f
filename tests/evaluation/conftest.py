import pytest

import riskframe as rf
from tests.markets import ragged


@pytest.fixture(scope="session")
def returns():
    return ragged(days=420, assets=24)


@pytest.fixture(scope="session")
def default(returns):
    return rf.fit(returns)


@pytest.fixture(scope="session")
def classic(returns):
    return rf.fit(returns, preset="classic")


@pytest.fixture(scope="session")
def metrics(default):
    return rf.evaluate(default)
