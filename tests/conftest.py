import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real market data that RISKFRAME_DATA names."""
    folder = os.environ.get("RISKFRAME_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("RISKFRAME_DATA does not name a folder of real data")
    return Path(folder)
