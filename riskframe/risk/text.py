"""Tables as text for a terminal."""

from collections.abc import Mapping

import pandas as pd


def as_text(tables: Mapping[str, pd.Series | pd.DataFrame], money: bool = False) -> str:
    """Each table that is not empty under its title. Sizes are percentages, unless in ``money``."""
    return "\n\n".join(
        f"{title}\n{_table(table, money)}" for title, table in tables.items() if len(table)
    )


def _table(table: pd.Series | pd.DataFrame, money: bool) -> str:
    specs = {"share": ".2%", "exposure": ",.2f" if money else ".3f"}
    frame = pd.DataFrame(table)
    cells = {
        str(name).replace("_", " "): [
            _cell(value, specs.get(str(name), ",.2f" if money else ".2%")) for value in column
        ]
        for name, column in frame.items()
    }
    labels = [
        " ".join(map(_label, row)) if isinstance(row, tuple) else _label(row) for row in frame.index
    ]
    if alone := isinstance(table, pd.Series):
        labels = [label.replace("_", " ") for label in labels]
    with pd.option_context("display.max_colwidth", None):
        lines = pd.DataFrame(cells, labels).to_string(header=not alone).splitlines()
    return "\n".join(f"  {line}".rstrip() for line in lines)


def _cell(value: object, spec: str) -> str:
    if not isinstance(value, float):
        return _label(value)
    return "" if pd.isna(value) else format(value, f"z{spec}")


def _label(value: object) -> str:
    """Text that cannot steer a terminal."""
    text = f"{value:%Y-%m-%d}" if isinstance(value, pd.Timestamp) else str(value)
    return text if text.isprintable() else repr(text)
