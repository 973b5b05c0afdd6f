import pytest

import riskframe as rf
from riskframe.core.amounts import read_amount
from riskframe.monitoring.limits import read_limits
from riskframe.stresses.series import read_change


@pytest.mark.parametrize(
    ("text", "number", "kind"),
    [
        ("0.02", 0.02, ""),
        ("5.", 5, ""),
        ("1e-3", 0.001, ""),
        (" 15 % ", 0.15, "fraction"),
        ("−20%", -0.2, "fraction"),
        ("+50 BPS", 0.005, "fraction"),
        ("$250,000", 250_000, "money"),
        ("1.5M", 1_500_000, "money"),
    ],
)
def test_an_amount_is_read_with_its_unit(text, number, kind):
    amount = read_amount(text)
    assert amount.number == number
    assert (amount.is_fraction, amount.is_money) == (kind == "fraction", kind == "money")


@pytest.mark.parametrize("text", ["", "%", "nan", "inf", "1,5%", "2 percent", "1.2.3"])
def test_other_text_is_no_amount(text):
    assert read_amount(text) is None


def test_limits_and_changes_are_spelled_alike():
    assert read_limits("beta=−0.1:0.1")[0].low == -0.1
    assert read_change("−1,000 bps") == (-1000, "bp")
    assert read_change(1e-5) == (1e-5, "")
    for change in "5m", "$5", "-100%", "1e999", float("nan"):
        with pytest.raises(rf.OptionError, match="Cannot read the change"):
            read_change(change)
