import numpy as np
import pytest
from scipy.linalg import subspace_angles

import riskframe as rf
from riskframe import studies
from riskframe.studies import scores


class Guess:
    name = "guess"

    def discover(self, window, factors):
        return np.random.default_rng(0).standard_normal((window.scaled.shape[1], factors))


@pytest.mark.parametrize(("market", "winner"), [("sparse", "sparse_pca"), ("independent", "ica")])
def test_each_method_wins_where_its_assumption_holds(market, winner):
    table = studies.recovery_table(rf.recovery(markets=market, workers=1)).loc[market]
    assert table["factor_recovery"].idxmax() == winner
    assert table["factor_recovery"][winner] > max(0.95, table["factor_recovery"]["pca"] + 0.03)


def test_a_guess_is_worse_on_every_score():
    result = rf.recovery(["pca", Guess], ["coupled_map", "break"], paths=1, workers=1)
    good, bad = (result.sel(discovery=name, path=0) for name in ("pca", "guess"))
    assert (good["subspace_error"] < 0.4).all() and (bad["subspace_error"] > 0.9).all()
    assert (good["count_error"] == 0).all() and (bad["count_error"] <= -2).all()
    assert (good["covariance_loss"] < bad["covariance_loss"] / 2).all()
    assert bad["days_to_recover"].values == pytest.approx([np.nan, np.inf], nan_ok=True)


def test_a_short_window_recovers_sooner_from_a_break():
    models = {"slow": "pca", "quick": {"discovery": "pca", "window": 80, "refit_every": 4}}
    result = rf.recovery(models, "break", paths=1, workers=1).squeeze()
    slow, quick = result["days_to_recover"].values
    assert 0 < quick < 90 < slow
    history = result["subspace_history"].sel(discovery="quick").values
    assert history[167] < 0.5 < history[168 : 168 + int(quick)].min()


def test_the_singular_market_has_no_covariance_loss():
    markets = {"singular": {"market": "coupled_map", "coupling": 0.5}}
    result = rf.recovery("pca", markets, days=200, paths=1).squeeze()
    assert result["subspace_error"] < 0.05
    assert result["count_error"] == 0
    assert np.isnan(result["covariance_loss"])


def test_the_subspace_error_is_that_of_the_principal_angles():
    true, found = np.random.default_rng(0).standard_normal((2, 12, 3))
    expected = np.sqrt(np.mean(np.sin(subspace_angles(true, found)) ** 2))
    assert scores.subspace_error(true, np.pad(found, [(0, 0), (0, 2)])) == pytest.approx(expected)


def test_recovery_ignores_order_sign_and_size_but_not_rotation():
    true = np.eye(4, 2)
    assert scores.factor_recovery(true, true[:, ::-1] * [-3, 2]) == pytest.approx([1, 1])
    assert scores.factor_recovery(true, true @ [[1, 1], [1, -1]]) == pytest.approx([0.5**0.5] * 2)
    assert scores.factor_recovery(true, true[:, 1:]) == pytest.approx([0, 1])


def test_the_covariance_loss_is_the_dense_divergence():
    rng = np.random.default_rng(0)
    forms = [rf.FactorForm(rng.standard_normal((6, n)), np.eye(n), rng.random(6)) for n in (2, 3)]
    ratio = np.linalg.solve(forms[1].times(np.eye(6)), forms[0].times(np.eye(6)))
    expected = (np.trace(ratio) - 6 - np.linalg.slogdet(ratio)[1]) / 12
    assert scores.covariance_loss(*forms) == pytest.approx(expected)


def test_mistakes_are_refused():
    class Blank:
        def simulate(self, days, generators):
            return np.zeros((len(generators), days, 3))

    with pytest.raises(rf.OptionError, match="Did you mean 'sparse_pca'"):
        studies.prepare_recovery("sparsepca")
    with pytest.raises(rf.OptionError, match="Did you mean 'paths'"):
        rf.recovery(path=3)
    with pytest.raises(rf.OptionError, match="no truth"):
        rf.recovery("pca", Blank())
