"""The public figures are valid Plotly figures of the numbers given."""

import re
from pathlib import Path

import numpy as np
import pytest
from plotly.graph_objects import Figure

import riskframe as rf
from riskframe.report.plots import Drawing
from tests.markets import planted
from tests.report.support import BACKTEST, MODEL, STRESS


@pytest.fixture(scope="module")
def arguments(awkward):
    model, metrics = awkward.models[MODEL], awkward.metrics[MODEL]
    stress, studies = awkward.stresses["<u>book</u>"], awkward.studies
    groups = {
        "loadings factor_returns cumulative_factor_returns residuals loading_turnover": [model],
        "explained_variance entropy factor_count predicted_risk": [metrics],
        "metric": [metrics, "move"],
        "score_gaps": [awkward.scores],
        "bias": [awkward.tables["leaderboard"]],
        "value drawdown attribution turnover backtest_risk var_exceptions": [
            awkward.backtests[BACKTEST]
        ],
        "sharpe_ratios": [awkward.tables["backtests"]],
        "implied_coupling": [awkward.metrics[MODEL]],
        "signal_ic signal_decay signal_spread quantile_returns": [
            rf.analyse_signal(model, {"trailing": "returns", "days": 5})
        ],
        "stress_losses": [stress],
        "stress_fan stress_contributors": [stress, STRESS],
        "survival_fan": [studies["alive"], "<s>s</s>"],
        "survival_drawdowns": [studies["alive"]],
        "recovery_scores": [studies["truth"]],
        "recovery_history": [studies["truth"], "dense"],
        "study_chart": [studies["paper"], "6a"],
    }
    return {name: given for names, given in groups.items() for name in names.split()}


@pytest.mark.parametrize(
    "name", [name for name in rf.report.__all__ if isinstance(getattr(rf.report, name), Drawing)]
)
def test_each_figure_passes_plotlys_validation_and_explains_itself(name, arguments):
    figure = getattr(rf.report, name)(*arguments[name])
    assert isinstance(figure, Figure) and figure.data
    assert figure.layout.title.text and figure.layout.title.subtitle.text
    assert "<script>" not in figure.to_json().replace("\\u003c", "<").replace("\\u003e", ">")


def test_loadings_are_those_of_the_date_asked():
    model = rf.fit(planted(150, 200), factors=2)
    cells = rf.report.loadings(model, "2015-06-01", assets=20).data[0]
    whole = model["loadings"].sel(date="2015-06-01").to_pandas()
    np.testing.assert_array_equal(cells.z, whole.loc[list(cells.x), list(cells.y)].T)
    assert len(cells.x) == 20 and {*whole.idxmax(), *whole.idxmin()} <= set(cells.x)


def test_factor_returns_are_the_models_own_unless_rescaled():
    model = rf.fit(planted(150, 16), preset="classic", window=100)
    own = model["factor_returns"].sel(factor="F1").dropna("date").values
    for rescale, scale in ((False, 1), (True, 1 / 4)):
        traces = rf.report.cumulative_factor_returns(model, rescale=rescale).data
        np.testing.assert_allclose(traces[0].y, scale * own.cumsum())


def test_attribution_adds_up_to_the_net_return(awkward):
    result = awkward.backtests[BACKTEST]
    *parts, total = rf.report.attribution(result).data
    np.testing.assert_allclose(sum(part.y for part in parts), total.y, atol=1e-12)
    np.testing.assert_allclose(total.y, result["nav"] - 1)


def test_turnover_and_exceptions_are_all_there(awkward):
    result = awkward.backtests[BACKTEST].compute()
    assert rf.report.turnover(result).data[0].y.sum() == pytest.approx(result["turnover"].sum())
    assert len(rf.report.var_exceptions(result).data[-1].y) == result["var_exception"].sum()


def test_predicted_and_realised_risk_are_annualised(awkward):
    metrics = awkward.metrics[MODEL].compute()
    metrics["book_return"].values[:] = -0.02
    metrics["book_volatility"].values[:] = 0.01
    realised, predicted = rf.report.predicted_risk(metrics).data
    np.testing.assert_allclose(realised.y, 0.02 * np.sqrt(252))
    np.testing.assert_allclose(predicted.y, 0.01 * np.sqrt(252))


def test_a_band_holds_the_quantiles_across_assets(awkward):
    metrics = awkward.metrics[MODEL]
    lowest, *_, median = rf.report.entropy(metrics).data
    last = metrics["entropy"].values[-1]
    assert [lowest.y[-1], median.y[-1]] == pytest.approx(np.nanquantile(last, [0.05, 0.5]))


def test_the_wrong_argument_is_named(awkward):
    with pytest.raises(rf.DataError, match=r"rf\.evaluate that holds 'entropy'"):
        rf.report.entropy(awkward.models[MODEL])
    with pytest.raises(rf.DataError, match="not Run"):
        rf.report.loadings(awkward)
    with pytest.raises(rf.OptionError, match="Did you mean '2008'"):
        rf.report.stress_fan(awkward.stresses["<u>book</u>"], "2009")


def test_every_public_name_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "report.md").read_text(encoding="utf-8")
    assert [name for name in rf.report.__all__ if not re.search(rf"[`.]{name}[(`]", manual)] == []


def test_values_are_compared_from_a_common_start(awkward):
    traces = rf.report.value(awkward.backtests, start="2015-09-01").data
    for trace, result in zip(traces[::-1], awkward.backtests.values(), strict=True):
        growth = (1 + result["returns"].sel(date=slice("2015-09-01", None))).prod()
        assert (trace.y[0], trace.y[-1]) == (1, pytest.approx(float(growth)))
