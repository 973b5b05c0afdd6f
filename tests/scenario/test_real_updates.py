import pandas as pd
import pytest

import riskframe as rf
from tests.scenario.support import assert_same_results


@pytest.mark.parametrize("name", ["sp500_members", "mixed_calendars", "us_broad"])
def test_updates_of_a_dirty_file_give_the_numbers_of_a_refit(real_data, tmp_path, name):
    table, file = pd.read_parquet(real_data / f"{name}.parquet"), tmp_path / "prices.parquet"
    table = table.iloc[-400:, :: 1 + table.shape[1] // 120]
    for stop in 300, 301, 302, 400:
        table.iloc[:stop].dropna(axis=1, how="all").to_parquet(file)
        first = stop == 300
        run = rf.run(file, tmp_path / "run", report=False) if first else rf.update(tmp_path / "run")
    assert_same_results(run, rf.run(file, tmp_path / "refit", report=False), 1e-8)
