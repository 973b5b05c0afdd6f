import pytest

import riskframe as rf
from tests.report.support import awkward_returns, awkward_scenario


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    return rf.run(awkward_scenario(folder), folder / "run", data=awkward_returns(), workers=1)
