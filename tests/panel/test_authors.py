"""Plugins that use a panel: their checks, their ranking, and instrumented PCA."""

from dataclasses import dataclass

import numpy as np
import pytest

import riskframe as rf
from riskframe.authoring import compare
from riskframe.studies.scores import subspace_error
from riskframe.testing import CheckFailed, checks_for, sample_panel
from riskframe_plugins.discovery.instrumented_pca import InstrumentedPCA, ranks


def check(name, plugin, **options):
    return next(one for one in checks_for(plugin, **options) if one.name == name)()


@dataclass
class BySize:
    ahead: bool = False
    from_fields = True

    def discover(self, window, factors):
        return np.log(window.fields["market_cap"][-1])[:, None] ** np.arange(factors)

    def discover_many(self, windows, factors):
        rows = np.full(len(windows), -1) if self.ahead else windows.ends
        return np.log(windows.fields["market_cap"][rows])[..., None] ** np.arange(factors)


def test_the_checks_catch_a_discovery_that_reads_a_later_field():
    assert check("look_ahead", BySize).status == "passed"
    with pytest.raises(CheckFailed, match="after 2016-02-04"):
        check("look_ahead", BySize, ahead=True)


def test_the_checks_catch_an_evaluator_that_reads_a_later_field():
    def latest(block):
        return {"cap": np.full(len(block), block.read("market_cap")[-1, 0])}

    def own_date(block):
        return {
            "cap": block.read("market_cap")[:, 0] * (block.groups("sector")[:, 0] == "Sector 1")
        }

    assert check("look_ahead", own_date, kind="evaluator").status == "passed"
    with pytest.raises(CheckFailed, match="is changed"):
        check("look_ahead", latest, kind="evaluator")


def autoencoder(window, factors):
    """A linear one, whose random start is dealt out by position."""
    decoder = np.random.default_rng(window.seed).standard_normal((len(window.assets), factors))
    for _ in range(12):
        decoder = np.linalg.lstsq(window.scaled @ np.linalg.pinv(decoder).T, window.scaled)[0].T
    return decoder


def test_an_order_sensitive_plugin_passes_within_a_stated_tolerance():
    with pytest.raises(CheckFailed, match="order_tolerance"):
        check("asset_order", autoencoder, kind="discovery")
    outcome = check("asset_order", autoencoder, kind="discovery", order_tolerance=0.1)
    assert outcome.status == "passed" and "stated tolerance is 0.1" in outcome.message

    def reversed_rows(window, factors):
        return autoencoder(window, factors)[::-1]

    with pytest.raises(CheckFailed, match="past the stated tolerance"):
        check("asset_order", reversed_rows, kind="discovery", order_tolerance=0.1)
    with pytest.raises(rf.OptionError, match=r"at most 0\.5"):
        checks_for(autoencoder, kind="discovery", order_tolerance=1)


def test_a_plugin_that_needs_fields_is_scored_on_planted_ones():
    options = {"against": [], "paths": 1, "refit_every": 200, "workers": 1, "calibrate": False}
    ranking = compare(sample_panel(150), "instrumented_pca", **options)
    assert list(ranking.truth.index) == [("characteristics", "instrumented_pca")]
    assert "instrumented_pca has no score on some markets" in str(ranking)
    assert "It needs fields" in ranking.no_truth["instrumented_pca"]


@pytest.mark.parametrize("factors", [2, 3, 5])
def test_instrumented_pca_recovers_the_map_from_fields_to_loadings(factors):
    rng = np.random.default_rng(0)
    days, size = 200, 150
    fields = {name: rng.standard_normal((days, size)) for name in "abcd"}
    instruments = np.stack([np.ones((days, size)), *map(ranks, fields.values())], axis=2)
    gamma = np.array([[1, 0.5, 0, 0, 0], [0, 0, 2, -2, 0]]).T
    loadings = instruments @ gamma
    returns = np.vecdot(np.roll(loadings, 1, axis=0), rng.normal(0, 0.01, (days, 1, 2)))
    returns += rng.normal(0, 0.005, returns.shape)
    returns[rng.random(returns.shape) < 0.05] = np.nan
    returns[50], returns[60:65, 1:] = np.nan, np.nan  # days with fewer returns than factors
    labels = np.arange(days).astype("datetime64[D]"), np.arange(size).astype(str)
    window = rf.Window(returns, returns, np.ones(days), np.ones(size), *labels, 0, fields)
    assert subspace_error(loadings[-1], InstrumentedPCA().discover(window, factors)[:, :2]) < 0.03
    assert InstrumentedPCA(fields=["a"]).discover(window, 5).shape == (size, 2)


def test_a_discovery_may_choose_its_number_of_factors():
    class Two:
        chooses_factors = True

        def discover(self, window, factors):
            assert factors > 3  # the room, where the noise edge would say 3
            return np.linalg.svd(window.scaled, full_matrices=False)[2][:2].T

    assert rf.fit(sample_panel(100), discovery=Two(), workers=1)["active_factors"][-1] == 2
