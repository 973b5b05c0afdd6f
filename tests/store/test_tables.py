import csv
import io

import pandas as pd

from riskframe.store import csv_text


def test_formulas_stay_text_and_numbers_stay_numbers():
    labels = ["=1+1", "+x", "-y", "@z", " =2", "NA"]
    table = pd.DataFrame({"=loss": -0.5, "note": labels}, pd.Index(labels, name="@asset"))
    header, *rows = csv.reader(io.StringIO(csv_text(table)))
    assert header == ["'@asset", "'=loss", "note"]
    assert rows == [[f"'{x}", "-0.5", f"'{x}"] for x in labels[:-1]] + [["NA", "-0.5", "NA"]]


def test_every_level_of_an_index_is_guarded_and_row_numbers_are_left_out():
    table = pd.DataFrame({"x": [1]})
    assert csv_text(table).split() == ["x", "1"]
    nested = pd.concat({"=a": table.set_axis(["=b"])}, names=["outer", "inner"])
    assert csv_text(nested).split() == ["outer,inner,x", "'=a,'=b,1"]
