"""Making statistical factors readable."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.core.errors import DataError, listed
from riskframe.core.fields import group_names, groups_on
from riskframe.core.model import forecasts, row_of
from riskframe.core.options import check_count

#: Factor returns are compared over this many dates at most, and at least.
DATES, MIN_DATES = 252, 20
#: A weaker correlation is not put into a description.
RESEMBLANCE = 0.3
#: A factor with this share of assets on one side is the market.
ONE_SIDED = 0.9


def describe_factors(
    model: xr.Dataset,
    date: Any = None,
    *,
    sectors: Any = None,
    factor_returns: Any = None,
    top: int = 5,
) -> pd.DataFrame:
    """What each factor in use on a date is: its size, its largest names and what it resembles.

    Parameters
    ----------
    model
        The result of `rf.fit`.
    date
        The close whose loadings are described. The default is the last.
    sectors
        Each asset's group, as a mapping or a file. The default is the model's grouping "sector".
    factor_returns
        Named returns by date, as a table or a file, to compare the factors' returns with.
    top
        How many assets to name on each side.

    Returns
    -------
    pandas.DataFrame
        For each factor: its annual ``volatility``, its ``share`` of the assets' variance, the
        ``long_share`` of assets that load positively, ``largest_long``, ``largest_short`` and a
        ``description``. Sectors add ``sector`` and ``sector_correlation``, and named returns add
        ``resembles`` and ``correlation``.
    """
    check_count("top", top)
    row = row_of(model, date)
    form, factors = forecasts(model, row), model.get_index("factor")
    used = np.flatnonzero(form.loadings[:, : len(factors)].any(axis=0))
    loadings = pd.DataFrame(
        form.loadings[np.ix_(form.covered, used)],
        model.get_index("asset")[form.covered],
        factors[used],
    )
    variances, asset_variances = (
        np.diag(form.factor_covariance)[used],
        form.diagonal()[form.covered],
    )
    table = pd.DataFrame(
        {
            "volatility": np.sqrt(variances * model.attrs["periods_per_year"]),
            "share": variances * (loadings**2).sum() / asset_variances.sum(),
            "long_share": (loadings > 0).mean(),
            "largest_long": _largest(loadings, top),
            "largest_short": _largest(-loadings, top),
        }
    )
    if sectors is not None:
        from riskframe.data.load_groups import load_groups

        table[["sector", "sector_correlation"]] = _nearest(
            _by_sector(loadings, load_groups(sectors))
        )
    elif "sector" in group_names(model):
        known = groups_on(model, "sector", row).reindex(loadings.index)
        if known.nunique() > 1:
            table[["sector", "sector_correlation"]] = _nearest(_by_sector(loadings, known))
    if factor_returns is not None:
        from riskframe.data.load_table import load_table

        own = model["factor_returns"][: row + 1].to_pandas()[loadings.columns]
        shared = _on_shared_dates(own, load_table(factor_returns))
        table[["resembles", "correlation"]] = resemblance(*shared)
    one_sided = table["share"][
        (loadings > 0).mean().combine((loadings < 0).mean(), max) >= ONE_SIDED
    ]
    market = one_sided.idxmax() if len(one_sided) else None
    # The largest loadings are those of the wildest assets, whatever the factor is about.
    typical = loadings.div(np.sqrt(asset_variances), axis=0)
    named = table.assign(largest_long=_largest(typical, 2), largest_short=_largest(-typical, 2))
    if "sector" in table:  # a sector lends its name to one factor, so that names tell them apart
        tilts = table["sector_correlation"].abs().drop(market, errors="ignore").sort_values()
        weaker = tilts.index[table["sector"][tilts.index].duplicated(keep="last")]
        named.loc[weaker, "sector_correlation"] = 0
    table["description"] = [_phrase(own, name == market) for name, own in named.iterrows()]
    return table


def resemblance(own: pd.DataFrame, named: pd.DataFrame) -> pd.DataFrame:
    """For each factor, the ``name`` of the series most like its returns, and their correlation.

    Both tables have the same dates. The correlation, ``value``, may be of either sign.
    """
    return _nearest(_correlations(own.where(own != 0), named, MIN_DATES))  # 0: not in use then


def _largest(loadings: pd.DataFrame, top: int) -> list[str]:
    """For each factor, the assets with the largest positive loadings."""
    names, factors = loadings.index.to_numpy(), loadings.to_numpy().T
    orders = np.argsort(-factors, kind="stable")[:, :top]
    return [
        ", ".join(names[best[row[best] > 0]]) for row, best in zip(factors, orders, strict=True)
    ]


def _by_sector(loadings: pd.DataFrame, sectors: pd.Series) -> pd.DataFrame:
    """The correlation, across assets, of each factor's loadings with being in each sector."""
    known = sectors.reindex(loadings.index).dropna()
    if known.nunique() < 2:
        raise DataError(
            "The sectors must put the model's assets into two or more groups. They name "
            f"{listed(sectors.index, 3)}; the model has {listed(loadings.index, 3)}."
        )
    return _correlations(loadings.loc[known.index], pd.get_dummies(known, dtype=float), 2)


def _on_shared_dates(own: pd.DataFrame, named: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The factors' returns and the named series, on the latest dates that both have."""
    dates = own.dropna(how="all").index.intersection(named.dropna(how="all").index)[-DATES:]
    if len(dates) < MIN_DATES:
        raise DataError(
            f"The named factor returns share {len(dates)} dates with the model's, up to "
            f"{own.index[-1]:%Y-%m-%d}. At least {MIN_DATES} are needed."
        )
    return own.loc[dates], named.loc[dates]


def _correlations(own: pd.DataFrame, named: pd.DataFrame, least: int) -> pd.DataFrame:
    both = pd.concat([own, named], axis=1, ignore_index=True).corr(min_periods=least)
    width = own.shape[1]
    return pd.DataFrame(both.to_numpy()[:width, width:], own.columns, named.columns)


def _nearest(correlations: pd.DataFrame) -> pd.DataFrame:
    """For each row, the column with the largest correlation of either sign, and that value."""
    best = correlations.abs().fillna(-1).to_numpy().argmax(axis=1)
    values = correlations.to_numpy()[np.arange(len(best)), best]
    names = correlations.columns[best].where(~np.isnan(values))
    return pd.DataFrame({"name": names, "value": values}, correlations.index)


def _phrase(row: pd.Series, market: bool) -> str:
    words = ["market"] if market else []
    if not market and abs(tilt := row.get("sector_correlation", 0)) >= RESEMBLANCE:
        words.append(f"{'long' if tilt > 0 else 'short'} {row['sector']}")
    if abs(likeness := row.get("correlation", 0)) >= RESEMBLANCE:
        words.append(f"{'like' if likeness > 0 else 'opposite to'} {row['resembles']}")
    sides = {side: row[f"largest_{side}"].split(", ")[:2] for side in ("long", "short")}
    names = [f"{side} {' and '.join(assets)}" for side, assets in sides.items() if assets[0]]
    return ", ".join(words or names)
