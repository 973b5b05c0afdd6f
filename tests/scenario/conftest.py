import pytest

from riskframe import fitting


@pytest.fixture
def fitted(monkeypatch):
    """The first row of each block that is fitted."""
    rows, blocks = [], fitting.Plan.blocks

    def spy(*args, **kwargs):
        for block in blocks(*args, **kwargs):
            rows.append(block.rows.start)
            yield block

    monkeypatch.setattr(fitting.Plan, "blocks", spy)
    return rows
