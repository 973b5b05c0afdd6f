import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riskframe as rf

ASSETS = np.array(["A", "B"], dtype=object)
DECLARED = {
    "count": rf.StateArray(dtype=int),
    "step": {"sums": rf.StateArray(1, "asset"), "pairs": rf.StateArray("asset", "asset")},
    "history": rf.StateArray("date", "asset", dtype=bool),
}


def filled():
    state = rf.StateArrays(DECLARED, ASSETS)
    state["count"], state["history"] = 3, np.ones((5, 2), bool)
    state.part("step")["pairs"] = [[1, 2], [3, 4]]
    return state


def test_decayed_sums_match_pandas_across_blocks():
    values = np.random.default_rng(0).standard_normal((150, 2))
    step = rf.StateArrays(DECLARED, ASSETS).part("step")
    parts = [step.decayed_sums("sums", part, (7.0,))[0, 1:] for part in (values[:20], values[20:])]
    assert_allclose(np.vstack(parts), pd.DataFrame(values).ewm(halflife=7).sum())


def test_every_asset_axis_follows_the_labels_and_a_new_asset_has_no_past():
    state = rf.StateArrays(DECLARED, np.array(["B", "NEW", "A"], dtype=object))
    state.restore(filled().checkpoint())
    assert_array_equal(state.part("step")["pairs"], [[4, 0, 3], [0, 0, 0], [2, 0, 1]])
    assert_array_equal(state["history"], [[True, False, True]] * 5)
    assert state["count"] == 3


def test_only_what_is_declared_can_be_read_or_written():
    state = filled()
    with pytest.raises(LookupError, match="Did you mean 'sums'"):
        state.part("step")["sum"]
    with pytest.raises(LookupError, match="'count'"):
        state.part("step")["count"] = 1
    with pytest.raises(ValueError, match=r"shape \(5, 3\)"):
        state["history"] = np.ones((5, 3), bool)
    with pytest.raises(ValueError, match="holds float64"):
        state["count"] = 1.5
    with pytest.raises(ValueError, match="not 'assets'"):
        rf.StateArray("assets")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step.sums": None, "step.totals": np.zeros((1, 2))}, "lacks step.sums"),
        ({"extra": np.zeros(2)}, "no stage declares extra"),
        ({"step.sums": np.zeros((2, 2))}, r"step.sums has the shape \(2, 2\)"),
        ({"history": np.zeros((5, 2))}, "history holds float64"),
        ({"version": None}, "another release"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(change, message):
    changed = {k: v for k, v in (filled().checkpoint() | change).items() if v is not None}
    with pytest.raises(rf.StoreError, match=message):
        rf.StateArrays(DECLARED, ASSETS).restore(changed)
