import pytest

import riskframe as rf
from riskframe.cli import main
from tests.markets import planted


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (100 * (1 + planted(200, 8)).cumprod()).to_csv("prices.csv")
    (tmp_path / "money.csv").write_text("asset,value\nA001,600000\nA002,400000\n")
    (tmp_path / "stray.csv").write_text("asset,weight\nA001,0.6\nXYZ,0.4\n")


def test_it_prints_the_risk_its_sources_and_its_change(files, capsys):
    assert main(["risk", "money.csv", "prices.csv", "--horizon", "5", "--since", "2015-07-01"]) == 0
    risk = rf.portfolio_risk(rf.fit(rf.load("prices.csv")), {"A001": 0.6, "A002": 0.4}, horizon=5)
    printed = capsys.readouterr().out
    figures = f"{risk.value_at_risk:.2%}", f"{1e6 * risk.value_at_risk:,.0f}"
    for words in *figures, "By factor", "A002", "market", "correlations":
        assert words in printed


def test_a_stray_holding_stops_it_or_is_shown(files, capsys):
    assert main(["risk", "stray.csv", "prices.csv"]) == 1
    assert "XYZ (not in the data)" in capsys.readouterr().err
    assert (
        main(["risk", "stray.csv", "prices.csv", "--uncovered=proxy", "--benchmark=equal_weight"])
        == 0
    )
    assert "not in the data" in capsys.readouterr().out


@pytest.mark.parametrize("flag", ["--level=99", "--date=soon", "--earlier-holdings=x", "--top=0"])
def test_bad_flags_are_refused_before_any_file_is_read(flag, capsys):
    assert main(["risk", "absent.csv", "absent.csv", flag]) == 1
    assert "absent.csv" not in capsys.readouterr().err


def test_swapped_files_are_pointed_out(files, capsys):
    assert main(["risk", "prices.csv", "money.csv"]) == 1
    assert "swap the two files" in capsys.readouterr().err
