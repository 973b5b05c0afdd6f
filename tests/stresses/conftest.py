import pytest

import riskframe as rf
from tests.markets import ragged


@pytest.fixture(scope="session")
def model():
    """A000 lists on day 280, A001 leaves on day 320 and A002 halts on days 300 to 304."""
    return rf.fit(ragged())
