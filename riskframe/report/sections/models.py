"""Each model's factors and metrics."""

import numpy as np
import pandas as pd
import xarray as xr

from riskframe.core.errors import DataError
from riskframe.core.model import coverage, forecasts, row_of
from riskframe.report.document import Answer, Section, Table, cell, counted, joined, options_text
from riskframe.report.figures import metrics as metric_figures
from riskframe.report.figures import models as figures
from riskframe.report.figures.series import period
from riskframe.report.figures.studies import implied_coupling
from riskframe.report.names import described_in, factor_labels_in, is_code
from riskframe.report.plots import Plot
from riskframe.report.sections.forecasts import books, ranked_models, risk_charts
from riskframe.risk.describe_factors import DATES, RESEMBLANCE, resemblance
from riskframe.store import Run

TITLE = "Models"
#: The most models that get their charts, and the most metrics from plugins for each.
SHEETS, PLUGIN_METRICS = 16, 12
#: The assets whose names fit under a chart of loadings.
LOADINGS = 45

_BUILT_IN = {
    *("explained_variance", "explained_variance_out_of_sample", "entropy", "factor_count"),
    *("log_likelihood", "qlike", "scored_assets", "book_return", "book_volatility"),
    "implied_coupling",
}
_FACTORS = {
    "factor": ("Factor", ""),
    "share": ("Share of variance", ".1%"),
    "long_share": ("Assets long", ".0%"),
    "largest_long": ("Largest positive loadings", ""),
    "largest_short": ("Largest negative loadings", ""),
    "sector": ("Nearest sector", ""),
    "sector_correlation": ("Correlation with the sector", ".2f"),
    "resembles": ("Returns resemble", ""),
    "correlation": ("Correlation of returns", ".2f"),
}


def answers(run: Run) -> list[Answer]:
    """Where there is no contest to report, what the only model found."""
    if len(run.models) != 1 or len(run.tables.get("leaderboard", ())) != 1:
        return []
    (model,), (metrics,) = run.models.values(), run.metrics.values()
    headline = f"It ends with {counted(int(model['active_factors'][-1]), 'factor')}"
    shares = metrics.get("explained_variance_out_of_sample")
    if shares is not None and np.isfinite(share := float(shares[-1])):
        headline += f", and explained {cell(share, '.0%')} of all recent variance out of sample"
    detail = "Only one model was fitted, so there is no ranking."
    if "book_volatility" in metrics:
        risk = metrics["book_volatility"].compute().sel(book="equal_weight").to_series().dropna()
        risk *= np.sqrt(model.attrs["periods_per_year"])
        detail = (
            f"Its forecast for {cell(risk.index[-1])} put an equal-weight portfolio's volatility "
            f"at {risk.iloc[-1]:.1%} a year, against a median of {risk.median():.1%} over the "
            f"history. {detail}"
        )
    return [Answer("What did the model find?", f"{headline}.", detail, "plain", TITLE)]


def section(run: Run) -> Section | None:
    """A sheet for each model. The best comes first, and the others are folded."""
    if not run.models:
        return None
    names = ranked_models(run)
    lead = "What each model found in the returns, and how that changed."
    if len(names) > SHEETS:
        lead += f" The first {SHEETS} of {len(names)} are shown; rf.report draws any of the others."
    known = _known_series(run)
    return Section(
        TITLE, lead, [_sheet(run, name, known, name == names[0]) for name in names[:SHEETS]]
    )


def _sheet(run: Run, name: str, known: pd.DataFrame, first: bool) -> Section:
    model, metrics = run.models[name], run.metrics[name]
    try:
        row = row_of(model)
    except DataError as error:
        return Section(name, str(error), about=("model", name))
    model = model.assign(factor_returns=model["factor_returns"].compute())
    factors, labels = _factors(run, name, known), factor_labels_in(run, name)
    method = [key for key in ("preset", "discovery", "forecaster") if model.attrs.get(key)]
    lead = (
        f"It was fitted with {options_text({key: model.attrs[key] for key in method})}, on a "
        f"window of up to {counted(model.attrs['window'], period(model))}. On "
        f"{model.get_index('date')[row]:%Y-%m-%d} it covers "
        f"{counted(coverage(model, row).sum(), 'asset')} with {counted(len(factors), 'factor')}, "
        f"which carry about {factors['share'].sum():.0%} of their total forecast variance. For "
        f"the median asset, {_median_common_share(model, row):.0%} of variance is shared."
    )
    returns = [
        figures.loadings.plot(model, assets=LOADINGS, labels=labels),
        figures.factor_returns.plot(model, rescale=True, labels=labels),
        figures.cumulative_factor_returns.plot(model, rescale=True, labels=labels),
    ]
    fit = [
        figures.residuals.plot(model),
        *_metrics(model, metrics),
        figures.loading_turnover.plot(model, labels=labels),
    ]
    # The section on forecasts draws the risk of the leaderboard's first entry.
    drawn_above = "leaderboard" in run.tables and name == run.tables["leaderboard"].index[0]
    if "book_return" in metrics and not drawn_above:
        fit += risk_charts(books(metrics))
    parts: list = [
        _factor_table(name, factors, labels),
        Section("Loadings and factor returns", parts=returns, folded=True),
        Section("How well it fits, and how stable it is", parts=fit, folded=True),
        *_plugin_metrics(metrics),
    ]
    title = f"{name}: {counted(len(factors), 'factor')}"
    return Section(title, lead, parts, folded=not first, about=("model", name), model=name)


def _median_common_share(model: xr.Dataset, row: int) -> float:
    """A few wild assets can hold most of the total variance, but do not move the median."""
    form = forecasts(model, row)
    return 1 - np.median(form.residual_variance()[form.covered] / form.diagonal()[form.covered])


def _factor_table(name: str, factors: pd.DataFrame, labels: dict[str, str]) -> Table:
    note = (
        "On the last date. A factor with a code was found in the returns, and is named after what "
        f"it is most like. Resemblance is the correlation of the last {DATES} returns with the "
        f"equal-weight market or a named factor, where it is at least {RESEMBLANCE} either way."
    )
    if "sector" in factors:
        note += " A sector with a negative correlation is one that the factor is short."
    return Table(
        f"factors {name}",
        "What each factor is",
        note,
        factors,
        _FACTORS,
        most=12,
        digest=factors.rename(index=labels),
        links={"largest_long": "asset", "largest_short": "asset"},
        describes="factor",
    )


def _plugin_metrics(metrics: xr.Dataset) -> list[Section]:
    own = [str(metric) for metric in metrics.data_vars if metric not in _BUILT_IN]
    if not own:
        return []
    drawn, left = own[:PLUGIN_METRICS], own[PLUGIN_METRICS:]
    title = f"Other metrics: {joined(name.replace('_', ' ') for name in drawn)}"
    lead = f"The metrics {joined(left)} are stored, and not drawn." * bool(left)
    plots = [metric_figures.metric.plot(metrics, metric) for metric in drawn]
    return [Section(title, lead, plots, folded=True)]


def _metrics(model: xr.Dataset, metrics: xr.Dataset) -> list[Plot]:
    plots = []
    if "explained_variance" in metrics:
        plots.append(metric_figures.explained_variance.plot(metrics))
    if "entropy" in metrics and model.sizes["factor"] > 1:
        plots.append(metric_figures.entropy.plot(metrics))
    if "factor_count" in metrics:
        plots.append(metric_figures.factor_count.plot(metrics, model))
    if "implied_coupling" in metrics and metrics["implied_coupling"].notnull().any():
        plots.append(implied_coupling.plot(metrics))
    return plots


def _factors(run: Run, name: str, known: pd.DataFrame) -> pd.DataFrame:
    """The factors in use, the largest first, with the known series that each is most like."""
    model, table = run.models[name], described_in(run, name)
    if "resembles" not in table:
        own = model["factor_returns"][-DATES:].to_pandas()[table.index]
        known = known.drop(columns=name, level=0, errors="ignore").reindex(own.index)
        nearest = resemblance(own, known.droplevel(0, axis=1))
        table = table.assign(resembles=nearest["name"], correlation=nearest["value"])
    if "sector" in table:  # the market is no bet on a sector
        market = table["description"].str.startswith("market")
        table = table.assign(sector_correlation=table["sector_correlation"].mask(market))
    for label, size in ("resembles", "correlation"), ("sector", "sector_correlation"):
        if label in table:
            weak = ~(table[size].abs() >= RESEMBLANCE)
            table = table.assign(**{key: table[key].mask(weak) for key in (label, size)})
    return table.sort_values("share", ascending=False, kind="stable")


def _known_series(run: Run) -> pd.DataFrame:
    """The latest returns that have a name: the market's, and those of models' given factors."""
    returns = next(iter(run.models.values()))["returns"][-DATES:].to_pandas()
    series = {("", "Equal-weight market"): returns.mean(axis=1)}
    for name, model in run.models.items():
        named = [label for label in model.get_index("factor") if not is_code(label)]
        if named:
            given = model["factor_returns"][-DATES:].to_pandas()
            series |= {(name, label): given[label] for label in named}
    return pd.DataFrame(series)
