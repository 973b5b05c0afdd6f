"""An update reads the files of its own project as they are now, and runs only trusted code."""

import json
import shutil
from pathlib import Path

import pytest

import riskframe as rf
from riskframe.cli import main
from tests.scenario.support import assert_unchanged, contents, prices, returns

PRICES = prices(returns(150))
STUDY = """
evaluators = ["forecast"]
data.path = "../data/prices.csv"
models.m = { factors = 2, window = 80, refit_every = 16 }
stresses.s = { holdings = "book.csv", cases = { fall = { average = -0.1 } } }
"""
PLUGIN = """
import pathlib
import riskframe as rf

pathlib.Path(__file__).with_suffix(".ran").touch()

@rf.hookimpl
def riskframe_evaluators():
    return []
"""


def make(project, more=""):
    for folder in "data", "study":
        (project / folder).mkdir(parents=True, exist_ok=True)
    PRICES.iloc[:140].to_csv(project / "data/prices.csv")
    (project / "study/book.csv").write_text("asset,weight\nA003,0.5\nA004,0.5\n")
    (project / "study/mine.py").write_text(PLUGIN)
    (project / "study/s.toml").write_text(more + STUDY)
    return rf.run(project / "study/s.toml", project / "runs/book", report=False)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    make(folder := tmp_path_factory.mktemp("original"))
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "deeper/copy")


def test_corrected_holdings_are_taken_in_with_no_new_date_and_no_fit(copy, fitted, capsys):
    before = contents(copy)
    loss = rf.update(copy / "runs/book").stresses["s"]["loss"].item()
    assert_unchanged(copy, before)
    (copy / "study/book.csv").write_text("asset,weight\nA003,0.25\nA004,0.25\n")
    assert main(["update", str(copy / "runs/book")]) == 0
    assert "unchanged" not in capsys.readouterr().out and not fitted
    run = rf.open_run(copy / "runs/book")
    assert run.stresses["s"]["loss"].item() == pytest.approx(loss / 2)
    PRICES.to_csv(copy / "data/prices.csv")
    assert rf.update(run).info["dates_kept"] == {"m": 128}


def test_a_copied_project_updates_from_its_own_files(copy, original):
    PRICES.to_csv(copy / "data/prices.csv")
    run = rf.update(copy / "runs/book")
    assert run.info["dates"] == 150
    assert str(original) not in (run.path / "scenario.toml").read_text()


@pytest.mark.parametrize("file", ["data/prices.csv", "study/book.csv"])
def test_a_copied_project_never_falls_back_on_the_original(copy, file):
    (copy / file).unlink()
    if file == "data/prices.csv":
        (copy / "study/book.csv").unlink()  # the scenario's own file shows that it is a project
    with pytest.raises(rf.RiskframeError, match=f"copy/{file}"):
        rf.update(copy / "runs/book")


def test_a_run_that_is_copied_alone_keeps_its_files(original, tmp_path):
    run = rf.update(shutil.copytree(original / "runs/book", tmp_path / "a/b/book"), refit=True)
    assert Path(run.scenario["data"]["path"]).resolve() == original / "data/prices.csv"


def test_a_copied_project_that_recorded_no_origin_is_recognised(copy):
    file = copy / "runs/book/run.json"
    manifest = json.loads(file.read_text())
    del manifest["origin"]
    file.write_text(json.dumps(manifest))
    PRICES.to_csv(copy / "data/prices.csv")
    assert rf.update(copy / "runs/book").info["dates"] == 150


def test_a_run_from_elsewhere_runs_its_plugins_only_once_they_are_named(tmp_path, capsys):
    run = make(tmp_path / "here", 'plugins = ["mine.py"]')
    rf.update(run)  # its maker is not asked
    # It comes back to the very same path, as from an archive.
    shutil.copytree(tmp_path / "here", tmp_path / "sent")
    shutil.rmtree(tmp_path / "here")
    (tmp_path / "sent").rename(tmp_path / "here")
    plugin = tmp_path / "here/study/mine.py"
    plugin.with_suffix(".ran").unlink()
    assert main(["update", str(run.path), "--refit"]) == 1
    assert f"--plugin {plugin}" in capsys.readouterr().err
    assert not plugin.with_suffix(".ran").exists()
    assert main(["update", str(run.path), "--plugin", str(plugin)]) == 0
    assert plugin.with_suffix(".ran").exists()
    assert rf.update(run.path, PRICES).info["dates"] == 150


def test_code_that_is_written_into_a_manifest_is_not_run(tmp_path, monkeypatch):
    run = make(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "study")
    plugin = tmp_path / "study/mine.py"
    for added in {"plugins": [str(plugin)]}, {"baselines": {"b": {"estimator": "mine.Shrunk"}}}:
        manifest = run.manifest | {"scenario": run.scenario | added}
        (run.path / "run.json").write_text(json.dumps(manifest))
        with pytest.raises(rf.PluginError, match=r"would run the code in .*mine\.py"):
            rf.update(run.path)
    assert not plugin.with_suffix(".ran").exists()
