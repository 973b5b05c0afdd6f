"""Shocks to a named series that is no asset, such as a yield or the price of oil."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from riskframe.core.amounts import read_amount
from riskframe.core.errors import DataError, OptionError, listed
from riskframe.core.model import one_period_returns
from riskframe.forecast.process import without_bad_ticks
from riskframe.stresses.inputs import AnchoredPortfolio, StressOptions
from riskframe.stresses.proxies import completed

#: Sensitivities are learnt from this many years, with a half-life of the second figure.
YEARS, HALF_LIFE = 5, 1.5
#: The least number of periods on which the series and the assets are both known.
LEAST_PERIODS = 40
#: A rate's usual daily change tells its unit: below each size, the unit's name and one basis point.
_UNITS = {0.003: ("a fraction", 1e-4), 0.4: ("percent", 0.01), np.inf: ("basis points", 1.0)}


class OutsideMove(NamedTuple):
    """Given changes in some things that are not assets, and how the assets move with them."""

    with_assets: np.ndarray  #: (asset, thing): covariances
    own: np.ndarray  #: (thing, thing): their own covariance
    changes: np.ndarray  #: (thing)


def read_change(change: float | str) -> tuple[float, str]:
    """The number and the unit of a change, which is "bp", "%" or "" for the series' own."""
    amount = read_amount(str(change))
    if (
        amount is None
        or amount.is_money
        or not np.isfinite(amount.figure)
        or (amount.unit == "%" and amount.figure <= -100)
    ):
        raise OptionError(
            f'Cannot read the change {change!r}. Write "+100bp", "-20%" or a number in the '
            "series' own unit.",
            option="series",
        )
    return amount.figure, amount.unit


def series_shock(
    changes: Mapping[str, float | str], portfolio: AnchoredPortfolio, options: StressOptions
) -> tuple[OutsideMove, str]:
    """Regress the assets' past returns on the changes of the series. Also says how each was read.

    Daily data is summed over weeks, since a series may be fixed at another hour than the close.
    """
    anchor, per_year = portfolio.anchor, portfolio.model.attrs["periods_per_year"]
    past = anchor.history[["returns", "span"]].isel(date=slice(-YEARS * per_year, None))
    dates, note = past.get_index("date"), ""
    moves, sizes = pd.DataFrame(index=dates), []
    for name, change in changes.items():
        (size, unit), levels = read_change(change), options.levels_of(name)
        levels = levels.reindex(dates, method="ffill", tolerance=pd.Timedelta(days=4))
        if unit == "%" and (levels <= 0).any():
            raise DataError(f"The series {name!r} is not always above 0, so it has no returns.")
        moves[name] = levels.pct_change(fill_method=None) if unit == "%" else levels.diff()
        if unit == "bp":
            daily = moves[name].std() * np.sqrt(per_year / 252)
            reading, point = next(one for most, one in _UNITS.items() if not daily >= most)
            size, note = size * point, f"{note} The series {name} is read as {reading}."
        sizes.append(size / 100 if unit == "%" else size)
    returns = without_bad_ticks(one_period_returns(past))
    known = moves.notna().all(axis=1).to_numpy() & ~np.isnan(returns).all(axis=1)
    if known.sum() < LEAST_PERIODS or not moves[known].any().all():
        raise DataError(
            f"A shock to {listed(changes)} needs {LEAST_PERIODS} periods on which it moves beside "
            f"the assets, in the {YEARS} years up to {portfolio.date:%Y-%m-%d}.",
            option="series",
        )
    returns = completed(anchor.forecast, returns[known])
    both = pd.DataFrame(np.hstack([moves[known], returns]))
    sums = (both - both.mean()).rolling(max(per_year // 50, 1)).sum().dropna().to_numpy()
    weights = 0.5 ** (np.arange(len(sums))[::-1] / (HALF_LIFE * per_year))
    own, with_assets = np.split(sums.T @ (weights[:, None] * sums[:, : len(sizes)]), [len(sizes)])
    return OutsideMove(with_assets, own, np.array(sizes)), note
