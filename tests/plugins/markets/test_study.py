import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import riskframe as rf
from riskframe import studies
from riskframe.evaluation import count_above_baseline, spectrum
from riskframe_plugins.markets.coupled_map.study.components import counted_components
from riskframe_plugins.markets.coupled_map.study.published import network_rows
from riskframe_plugins.markets.coupled_map.study.sweep import sweep
from tests.markets import planted

STABLE = [number / 100 for number in range(37, 59)]


@pytest.fixture(scope="module")
def stable():
    return sweep([2, 3, 4, 5, 6], STABLE, 200, 10, 251, seed=0, workers=1)


@pytest.mark.parametrize(
    ("clusters", "judged"), [([3], []), ([2], ["Spread"]), ([3, 4], ["Mean", "Spread"])]
)
def test_no_trend_is_confirmed_from_one_point(stable, clusters, judged):
    rows = [row for row in network_rows(stable.sel(clusters=clusters)) if "entropy" in row[0]]
    assert [(row[0].split()[0], row[-1]) for row in rows] == [(name, "yes") for name in judged]


def test_the_count_is_the_number_of_clusters(stable):
    assert stable["count_exact"].min() >= 0.99


def test_the_explained_variance_is_the_closed_form(stable):
    assert abs(stable["explained"] - stable["explained_closed_form"]).max() < 0.025
    assert stable["explained"].sel(coupling=0.5).values == pytest.approx(1, abs=1e-5)


def test_the_entropy_has_its_reference_values(stable):
    means, spreads = [0.771, 0.813, 0.836, 0.851, 0.861], [0.235, 0.149, 0.110, 0.088, 0.074]
    assert abs(stable["entropy_mean"].T - means).max() < 0.015
    assert abs(stable["entropy_spread"].T - spreads).max() < 0.015


@pytest.mark.parametrize("coupling", [0.2, 0.45, 0.5, 0.66])
def test_the_counted_components_are_those_of_a_full_decomposition(coupling):
    coupled, alone = (
        rf.simulate("coupled_map", coupling=value, paths=30)["returns"].values
        for value in (coupling, 0)
    )
    matrices = np.array([np.cov(path.T) / path.var(axis=0, ddof=1).sum() for path in coupled])
    baselines = spectrum(alone) / spectrum(alone).sum(axis=1, keepdims=True)
    counts, explained, vectors = counted_components(matrices.astype("f"), baselines.astype("f"))
    assert list(counts) == list(count_above_baseline(spectrum(coupled), baselines))
    values, exact = (part[..., ::-1] for part in np.linalg.eigh(matrices))
    used = np.arange(counts.max()) < counts[:, None]
    assert explained == pytest.approx((values[:, : counts.max()] * used).sum(axis=1), abs=1e-5)
    errors = abs(abs(vectors) - abs(exact[..., : counts.max()]) * used[:, None]).max(axis=1)
    assert np.quantile(errors, 0.98) < 2e-3
    assert errors.mean() < 1e-3


def test_the_study_holds_every_panel_of_the_eight_figures(tmp_path):
    (1 + planted(252, 1, 1)).cumprod().to_csv(tmp_path / "one.csv")
    options = {"clusters": [1, 2], "couplings": [0.3, 0.4, 0.5], "runs": 10}
    result = studies.study("coupled_map", series=str(tmp_path / "one.csv"), **options)
    result.attrs = json.loads(json.dumps(result.attrs))
    charts = {chart.key: chart for chart in studies.charts(result)}
    panels = dict(enumerate([5, 7, 5, 2, 2, 2, 2, 3], 1))
    assert list(charts) == [
        f"{n}{panel}" for n, count in panels.items() for panel in "abcdefg"[:count]
    ]
    assert all(len(trace.x) == len(trace.y) for one in charts.values() for trace in one.traces)
    assert charts["6a"].traces[1].y == pytest.approx(result["count_mean"].sel(clusters=2).values)
    laplacian, rotated = (charts[key].traces[0].z for key in ("4a", "4b"))
    assert laplacian[0] == pytest.approx([-3, 1, 1, 1] + [0] * 8)
    assert np.linalg.eigvalsh(rotated) == pytest.approx([-4] * 9 + [0] * 3)
    agrees = studies.comparison(result)["agrees"]
    assert agrees["Explained variance at ε = 0.5"] == "yes"
    assert agrees["Durbin-Watson at δ = 0.5"] == "no"


def test_the_sweep_does_not_depend_on_how_the_runs_are_split(monkeypatch):
    whole = sweep([1, 3], [0.3, 0.45], 6, 10, 100, 1, workers=1)
    monkeypatch.setattr(f"{sweep.__module__}._MAPS", 100)
    xr.testing.assert_allclose(sweep([1, 3], [0.3, 0.45], 6, 10, 100, 1, workers=1), whole)


def test_a_sweep_outside_the_stable_range_or_with_few_days_still_reports():
    result = studies.study("coupled_map", clusters=[4], couplings=[0.2], runs=2, days=20)
    assert 1 <= result["count_mean"].item() < 20
    assert isinstance(studies.comparison(result), pd.DataFrame)
    assert "7a" not in [chart.key for chart in studies.charts(result)]


def test_bad_studies_are_refused():
    with pytest.raises(rf.OptionError, match="comes with no study"):
        studies.prepare_study("factor")
    with pytest.raises(rf.OptionError, match="Did you mean 'couplings'"):
        studies.prepare_study("coupled_map", {"coupling": [0.4]})
    with pytest.raises(rf.LimitError, match="too large"):
        studies.prepare_study("coupled_map", {"clusters": [100], "cluster_size": 500})
