"""One date's forecast, as labelled objects for other software."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.errors import DataError, OptionError, listed
from riskframe.risk.form import FactorForm, forecasts

#: What the functions that read a model need it to hold.
_VARIABLES = ("returns", "loadings", "factor_covariance", "specific_variance")


@dataclass(frozen=True)
class FactorModel:
    """Σ = B F Bᵀ + diag(d) for the period after ``date``, over the assets covered on it.

    The terms are the factors in use, followed by the forecast's adjustments.
    """

    date: pd.Timestamp
    loadings: pd.DataFrame  #: B, asset by term
    factor_covariance: pd.DataFrame  #: F, term by term, positive semi-definite
    specific_variance: pd.Series  #: d, by asset

    @property
    def form(self) -> FactorForm:
        """The same without labels, with its algebra."""
        parts = self.loadings, self.factor_covariance, self.specific_variance
        return FactorForm(*(part.to_numpy() for part in parts))

    @property
    def root(self) -> pd.DataFrame:
        """L, with Σ = L Lᵀ + diag(d), so that wᵀΣw is a sum of squares for a solver."""
        return pd.DataFrame(self.form.root(), index=self.loadings.index)


def covariance(
    model: xr.Dataset, date: Any = None, assets: Iterable[str] | None = None
) -> xr.DataArray:
    """The (asset, other_asset) covariance of the period after ``date``, by default the last.

    It is over the assets covered on that date, or over ``assets``, in their order.
    """
    row = row_of(model, date)
    form = forecasts(model, row)
    columns = _columns(model, row, form, assets)
    root = form.root()[columns]
    matrix = root @ root.T
    matrix.flat[:: len(matrix) + 1] += form.specific[columns]
    labels = model.variables["asset"].values[columns]
    coords = {"asset": labels, "other_asset": labels, "date": model.variables["date"].values[row]}
    return xr.DataArray(matrix, coords, ("asset", "other_asset"), "covariance")


def factor_model(
    model: xr.Dataset, date: Any = None, assets: Iterable[str] | None = None
) -> FactorModel:
    """The parts of `covariance`, as pandas objects."""
    row = row_of(model, date)
    form = forecasts(model, row)
    columns = _columns(model, row, form, assets)
    labels = model.get_index("asset")[columns]
    used = np.flatnonzero(form.loadings.any(axis=0))
    terms = model.get_index("factor").append(model.get_index("adjustment"))[used].rename("term")
    return FactorModel(
        model.get_index("date")[row],
        pd.DataFrame(form.loadings[np.ix_(columns, used)], labels, terms),
        pd.DataFrame(form.factor_covariance[np.ix_(used, used)], terms, terms),
        pd.Series(form.specific[columns], labels, name="specific_variance"),
    )


def check_model(model: Any) -> None:
    """Refuse anything that `rf.fit` did not make."""
    if not isinstance(model, xr.Dataset):
        raise DataError(f"A model from rf.fit is needed, not a {type(model).__name__}.")
    if missing := [name for name in _VARIABLES if name not in model.variables]:
        raise DataError(f"This is not a model from rf.fit: it lacks {listed(missing)}.")
    if not model.sizes.get("date"):
        raise DataError("The model has no date axis, or no dates. Pass the whole model.")


def row_of(model: xr.Dataset, date: Any = None) -> int:
    """The position of the forecast in force on ``date``: that of the last model date up to it."""
    check_model(model)
    dates = model.get_index("date")
    day = dates[-1] if date is None else as_date(date)
    if day.normalize() > dates[-1]:
        raise DataError(
            f"{day:%Y-%m-%d} is after the model's last date, {dates[-1]:%Y-%m-%d}. "
            "Leave the date out for the latest forecast."
        )
    row = int(dates.searchsorted(day, side="right")) - 1
    specific = model.variables["specific_variance"]
    if row >= 0 and not np.isnan(specific[row].values).all():
        return row
    later = dates[row + 1 :][~np.isnan(specific[row + 1 :].values).all(axis=1)]
    hint = f" The next is on {later[0]:%Y-%m-%d}." if len(later) else ""
    raise DataError(f"The model has no forecast on {day:%Y-%m-%d}.{hint}")


def as_date(date: Any) -> pd.Timestamp:
    """A date from ISO text or any date object. A zone is dropped, keeping the local day."""
    if isinstance(date, xr.DataArray | np.ndarray):
        date = np.asarray(date)[()]
    try:
        day = pd.NaT if isinstance(date, Number) else pd.Timestamp(_unambiguous(date))
    except (TypeError, ValueError):
        day = pd.NaT
    if day is pd.NaT:
        raise OptionError(f"{date!r:.60} is not a date. Write it as year-month-day: '2023-12-29'.")
    return day.tz_localize(None)


def _unambiguous(date: Any) -> Any:
    """Text must be an ISO date: 01/02/2024 is a different day in London and New York."""
    return pd.Timestamp.fromisoformat(date.strip()) if isinstance(date, str) else date


def _columns(
    model: xr.Dataset, row: int, form: FactorForm, assets: Iterable[str] | None
) -> np.ndarray:
    if assets is None:
        return np.flatnonzero(form.covered)
    labels = pd.Index([assets] if isinstance(assets, str) else np.asarray(list(assets))).astype(str)
    columns = model.get_index("asset").get_indexer(labels)
    if len(absent := labels[(columns < 0) | ~form.covered[columns]]):
        day = model.get_index("date")[row]
        raise DataError(f"The model has no forecast on {day:%Y-%m-%d} for {listed(absent)}.")
    return columns
