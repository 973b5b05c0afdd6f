"""Tables as text for a terminal."""

from collections.abc import Mapping

import pandas as pd


def as_text(tables: Mapping[str, pd.Series | pd.DataFrame]) -> str:
    """Each table that is not empty under its title, with shares of capital as percentages."""
    return "\n\n".join(f"{title}\n{_table(table)}" for title, table in tables.items() if len(table))


def _table(table: pd.Series | pd.DataFrame) -> str:
    frame = pd.DataFrame(table)
    cells = {
        str(name).replace("_", " "): [_cell(value, name == "exposure") for value in column]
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


def _cell(value: object, plain: bool) -> str:
    if not isinstance(value, float):
        return _label(value)
    if pd.isna(value):
        return ""
    if abs(value) >= 100:  # money
        return f"{value:,.0f}"
    return f"{value:.3f}" if plain else f"{value:.2%}"


def _label(value: object) -> str:
    """Text that cannot steer a terminal."""
    text = f"{value:%Y-%m-%d}" if isinstance(value, pd.Timestamp) else str(value)
    return text if text.isprintable() else repr(text)
