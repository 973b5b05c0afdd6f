import pandas as pd
import pytest

import riskframe as rf
from riskframe.cli import main
from tests.markets import planted


@pytest.fixture
def stress(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (100 * (1 + planted(200, 10)).cumprod()).to_csv("prices.csv")
    (tmp_path / "book.csv").write_text("asset,value\nA001,600000\nA002,400000\n")

    def run(flags=""):
        status = main(["stress", "book.csv", "prices.csv", "--paths", "200", *flags.split()])
        return status, "".join(capsys.readouterr())

    return run


def test_the_standard_set_is_printed_in_money_too(stress):
    status, text = stress()
    assert not status
    assert "Coupling 0.5" in text
    assert "100,000" in next(line for line in text.splitlines() if "Reverse" in line)


def test_the_flags_give_what_python_gives(stress):
    status, text = stress(
        "--volatility 2 --correlation 80% --reverse 0.2 --market coupled_map,coupling=0.5 "
        "--shock A001=-20%,A003=1000bp --factor-shock F1=-3 --episode 2015-03-02:2015-03-31 "
        "--limit drawdown=15% --limit drawdown=0.2 --days 10 --csv out.csv"
    )
    tables = [
        {},
        {"volatility": 2},
        {"correlation": 0.8},
        {"reverse": 0.2},
        {"market": "coupled_map", "coupling": 0.5},
        {"assets": {"A001": -0.2, "A003": 0.1}},
        {"factors": {"F1": -3}},
        {"start": "2015-03-02", "end": "2015-03-31"},
    ]
    result = rf.stress(rf.fit(rf.load("prices.csv")), "book.csv", tables, paths=200, days=10)
    written = pd.read_csv("out.csv", index_col=0)
    assert status == 3  # some stress passes a limit
    assert written["loss"].to_dict() == pytest.approx(result["loss"].to_series().to_dict())
    assert "drawdown > 20%" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shock A001", "write NAME=VALUE"),
        ("--shock A01=-0.1", "Did you mean 'A001'"),
        ("--volatility twice", "volatility"),
        ("--market coupled", "Did you mean 'coupled_map'"),
        ("--episode 2008", "needs returns from"),
        ("--csv prices.csv", "new file"),
    ],
)
def test_mistakes_get_one_message(stress, flags, message):
    status, text = stress(flags)
    assert status
    assert message in text
    assert "Traceback" not in text


def test_groups_series_views_and_a_benchmark_from_flags(stress, tmp_path):
    (tmp_path / "sectors.csv").write_text("asset,sector\nA001,Energy\nA002,Banks\nA003,Energy\n")
    (3 + planted(200, 10)["A004"].cumsum()).rename("10y").to_csv("yields.csv")
    status, text = stress(
        "--groups sector=sectors.csv --group-shock Energy=-20% --confined --benchmark equal_weight "
        "--series yields.csv --series-shock 10y=+5bp --unwind 1 --specific 2 --csv out.csv "
        "--stress assets={A003=-0.5},spread=true --stress views={market={mean=-0.01}}"
    )
    assert not status, text
    losses = pd.read_csv("out.csv", index_col=0)["loss"]
    assert losses["Energy -20%, confined"] == pytest.approx(0.2 * (0.6 - 0.1 - 0.1))
    assert {"10y +5bp", "Crowded unwind 1σ", "Views: market -1% on average"} < set(losses.index)
    assert all(words in text for words in ("against equal weights", "by sector", "Who passes on"))
    assert "Write TOML" in stress("--stress assets=[")[1]
