"""A fitted model's schema, which assets it covers, and how a date finds its row."""

import json
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from riskframe.core.covariance import FactorForm
from riskframe.core.dates import as_date
from riskframe.core.errors import DataError, listed
from riskframe.core.links import Links
from riskframe.core.residuals import Residuals

#: Each variable of a model, with its dimensions and type.
VARIABLES = {
    "returns": (("date", "asset"), float),
    "state": (("date", "asset"), np.int8),
    "span": (("date", "asset"), np.int16),
    "loadings": (("date", "asset", "factor"), float),
    "factor_returns": (("date", "factor"), float),
    "regression_weights": (("date", "asset"), float),
    "residuals": (("date", "asset"), float),
    "active_factors": (("date",), np.int16),
    "loading_turnover": (("date", "factor"), float),
    "adjustment_loadings": (("date", "asset", "adjustment"), float),
    "factor_covariance": (("date", "term", "other_term"), float),
    "specific_variance": (("date", "asset"), float),
}
#: The variables of a model whose residuals are correlated, as `Links.packed` gives them.
LINKS = {
    "link_group": (("date", "asset"), np.int32),
    "link_place": (("date", "asset"), np.int16),
    "link_correlation": (("date", "link"), float),
}
#: The variables of every forecast.
FORECAST = ("loadings", "adjustment_loadings", "factor_covariance", "specific_variance")
#: The large variables that change daily and enter no exact identity. A run of thousands of assets
#: stores them in single precision.
SINGLE_PRECISION = ("adjustment_loadings",)
#: The dimensions whose labels belong to one model, and mean nothing in another.
OWN_DIMENSIONS = ("factor", "adjustment", "term", "other_term", "link")

#: Positions on the date axis.
Rows = int | slice | np.ndarray


def check_model(model: Any) -> None:
    """Refuse anything that `rf.fit` did not make."""
    if not isinstance(model, xr.Dataset):
        raise DataError(
            f"A fitted model is needed, not a {type(model).__name__}. Call rf.fit on the returns."
        )
    needed = "returns", "state", "residuals", *FORECAST
    if missing := [name for name in needed if name not in model.variables]:
        raise DataError(f"This is not a fitted model from rf.fit: it lacks {listed(missing)}.")
    if not model.sizes.get("date"):
        raise DataError("The model has no date axis, or no dates. Pass the whole model.")


def coverage(model: xr.Dataset, rows: Rows = slice(None)) -> np.ndarray:
    """(..., asset): which assets have a forecast at the given positions on the date axis."""
    return ~np.isnan(model.variables["specific_variance"][rows].values)


def one_period_returns(model: xr.Dataset, rows: Rows = slice(None)) -> np.ndarray:
    """(..., asset): the returns, with NaN for any that spans a halt or a closure."""
    is_one_period = model.variables["span"][rows].values == 1
    return np.where(is_one_period, model.variables["returns"][rows].values, np.nan)


def factor_blocks(model: xr.Dataset) -> dict[str, list[str]]:
    """The factors of each block, such as "sector" or "currency". Empty for a model of one block."""
    return json.loads(model.attrs.get("blocks", "{}"))


def check_date(model: xr.Dataset, date: Any) -> None:
    """Refuse a date that is after the model's last. None passes."""
    last = model.get_index("date")[-1]
    if date is not None and as_date(date) > last:
        raise DataError(
            f"{as_date(date):%Y-%m-%d} is after the model's last date, {last:%Y-%m-%d}. "
            "Leave the date out for the latest forecast."
        )


def row_of(model: xr.Dataset, date: Any = None) -> int:
    """The position of the forecast in force on ``date``: that of the last model date up to it.

    With no date it is the last. A bare year or month stands for its last day in the model.
    """
    check_model(model)
    dates = model.get_index("date")
    check_date(model, date)
    day = dates[-1] if date is None else as_date(date, last=True)
    row = int(dates.searchsorted(day, side="right")) - 1
    if row >= 0 and coverage(model, row).any():
        return row
    later = dates[row + 1 :][coverage(model, slice(row + 1, None)).any(axis=1)]
    hint = f" The next is on {later[0]:%Y-%m-%d}." if len(later) else ""
    raise DataError(f"The model has no forecast on {day:%Y-%m-%d}.{hint}")


def forecast_names(model: xr.Dataset) -> list[str]:
    """The variables of this model that `forecasts` reads."""
    return [name for name in (*FORECAST, *LINKS) if name in model.variables]


def forecasts(model: xr.Dataset, rows: Rows) -> FactorForm:
    """Read a model's covariance forecasts into NumPy.

    Only the given dates are read, so a stored model is best worked through a block at a time.

    Parameters
    ----------
    model
        The result of `rf.fit`.
    rows
        A position on the model's date axis, or a slice or an array of them.

    Returns
    -------
    FactorForm
        The forecasts made on those dates for the period after each, over all the model's assets.
    """

    def read(name: str) -> np.ndarray:
        return model.variables[name][rows].values

    specific = read("specific_variance")
    uncovered = np.isnan(specific)
    loadings = np.concatenate([read("loadings"), read("adjustment_loadings")], axis=-1)
    loadings[uncovered] = 0
    links = None
    if LINKS.keys() <= model.variables.keys():
        links = _links(*(np.atleast_2d(read(name)) for name in LINKS))
    residuals = Residuals(np.where(uncovered, 0, specific), links)
    return FactorForm(loadings, np.nan_to_num(read("factor_covariance")), residuals)


def _links(group: np.ndarray, place: np.ndarray, correlations: np.ndarray) -> tuple[Links, ...]:
    """The links of each date. Those that repeat the date before's are the same object."""

    def changed(values: np.ndarray) -> np.ndarray:
        return np.append(True, (values[1:] != values[:-1]).any(axis=1))[: len(values)]

    regrouped = changed(group) | changed(place)
    new, links = regrouped | changed(correlations), []
    for start, stop in pairwise([*np.flatnonzero(regrouped), len(group)]):
        own = correlations[start:stop][new[start:stop]]
        links += Links.unpacked_dates(group[start], place[start], own)
    return tuple(links[at] for at in new.cumsum() - 1)


def variances(model: xr.Dataset, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (row, term) and (row, asset) variances of terms and residuals; 0 where there is none."""
    terms = model.variables["factor_covariance"][rows].values.diagonal(axis1=1, axis2=2)
    return np.nan_to_num(terms), np.nan_to_num(model.variables["specific_variance"][rows].values)


def forecast_variables(
    form: FactorForm, covered: np.ndarray, factors: int, links: int
) -> dict[str, np.ndarray]:
    """The variables from which `forecasts` reads a stack back.

    ``covered`` is the (date, asset) coverage, and the first ``factors`` terms are the model's.
    ``links`` is the length of that axis, or 0 for a model without it.
    """
    loadings = form.loadings
    if not covered.all():
        loadings = np.where(covered[..., None], loadings, np.nan)
    started = np.reshape(covered.any(axis=1), (-1, 1, 1))
    variables = {
        "loadings": loadings[..., :factors],
        "adjustment_loadings": loadings[..., factors:],
        "factor_covariance": np.where(started, form.factor_covariance, np.nan),
        "specific_variance": np.where(covered, form.residual_variance(), np.nan),
    }
    if links:
        group, place = np.zeros(covered.shape, np.int32), np.zeros(covered.shape, np.int16)
        correlations, each = np.zeros((len(covered), links)), form.residuals.links or ()
        # The forecasts of the warm-up have seen the first fit, so none of them is kept.
        kept = {row: one for row, one in enumerate(each) if started[row].all()}
        packed = {one: one.packed(covered.shape[1]) for one in set(kept.values())}
        for row, one in kept.items():
            group[row], place[row], values = packed[one]
            correlations[row, : len(values)] = values
        variables |= dict(zip(LINKS, (group, place, correlations), strict=True))
    return variables
