"""Corporate actions that a vendor keeps in columns beside an unadjusted price or return."""

import numpy as np

from riskframe.data.tables.words import Row, plain, role

#: CRSP's codes for a missing return.
CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
#: The power of each cumulative factor in the adjusted price: CRSP's, Compustat's and Tushare's.
_POWERS = {
    **dict.fromkeys(("cfacpr", "dlycumfacpr", "mthcumfacpr", "ajexdi", "ajexm"), -1),
    **dict.fromkeys(("trfd", "trfm", "adjfactor", "复权因子"), 1),
}


def adjusting_columns(field_name: str, names: Row) -> Row:
    """Those of the columns that adjust this field."""
    if plain(field_name) == "ret":
        return {at: name for at, name in names.items() if plain(name) == "dlret"}
    if role(field_name) in ("close", "price"):
        return {at: name for at, name in names.items() if plain(name) in _POWERS}
    return {}


def adjusted(values: np.ndarray, name: str, column: np.ndarray, assets: np.ndarray) -> np.ndarray:
    """Prices scaled by a cumulative factor, or returns compounded with a delisting return.

    A price with no factor is missing, unless its asset has none on any date.
    """
    if plain(name) == "dlret":
        before = np.where(np.isnan(values) | np.isin(values, CRSP_CODES), 0, values)
        return np.where(column >= -1, (1 + before) * (1 + column) - 1, values)
    has_any = np.bincount(assets, column > 0)[assets] > 0
    return (
        values * np.where(column > 0, column, np.where(has_any, np.nan, 1)) ** _POWERS[plain(name)]
    )
