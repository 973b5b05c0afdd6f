"""Recovery of planted factors, and the charts that a market's own study brings."""

import numpy as np
import xarray as xr

from riskframe.core.errors import OptionError, suggest
from riskframe.report import plots
from riskframe.report.figures.series import dates_of, position
from riskframe.report.plots import Plot, Spec, drawing, line
from riskframe.studies import Chart, Trace, charts

#: Each recovery score's title, unit and reading.
SCORES = {
    "factor_recovery": (
        "Recovery of each factor",
        "Match (1 is exact)",
        "How closely each true factor is matched by one that was found. Higher is better.",
    ),
    "subspace_error": (
        "Error in the space of factors",
        "Subspace error (0 to 1)",
        "How far the factors found, in any rotation, are from the true ones. Lower is better.",
    ),
    "covariance_loss": (
        "Error in the covariance forecast",
        "Loss against the truth",
        "How far the forecast is from the true covariance. 0 is exact.",
    ),
    "count_error": (
        "Error in the number of factors",
        "Factors found less true",
        "Above 0, too many factors were found. Below it, too few.",
    ),
}


@drawing("subspace_error", "rf.recovery")
def recovery_scores(result: xr.Dataset, score: str = "factor_recovery") -> Plot:
    """One score's mean over the paths, by market and discovery, with its standard error.

    Parameters
    ----------
    result
        What `rf.recovery` returned.
    score
        The name of the score.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if score not in SCORES:
        raise OptionError(f"There is no score named {score!r}. {suggest(score, SCORES)}")
    title, unit, note = SCORES[score]
    markets, data = result["market"].values, []
    for number, name in enumerate(result["discovery"].values):
        paths = result[score].isel(discovery=number).to_pandas()
        errors = {"array": paths.sem(axis=1).to_numpy(), "thickness": 1, "width": 2}
        trace = {"type": "bar", "x": plots.categories(markets), "y": paths.mean(axis=1).to_numpy()}
        trace |= {"name": plots.text(name, 50), "marker": {"color": plots.colour(number)}}
        data.append(trace | {"error_y": errors | {"color": plots.INK}})
    layout = {
        "xaxis": plots.label_axis(markets, 24, title={"text": "Market"}),
        "yaxis": plots.axis(unit),
    }
    return Plot(title, f"{note} Whiskers are standard errors.", data, layout | {"showlegend": True})


@drawing("subspace_history", "rf.recovery")
def recovery_history(result: xr.Dataset, market: str) -> Plot:
    """Each discovery's subspace error on one market, day by day.

    Parameters
    ----------
    result
        What `rf.recovery` returned.
    market
        The market's label.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    history = result["subspace_history"].isel(market=position(result, "market", market))
    data = [
        line(errors.index, errors, name, plots.colour(number))
        for number, (name, errors) in enumerate(history.to_pandas().iterrows())
    ]
    layout = {
        "xaxis": plots.axis("Trading days"),
        "yaxis": plots.axis(SCORES["subspace_error"][1], rangemode="tozero"),
    }
    note = "Lower is better. After a break, see how soon a line comes back down."
    return Plot(f"Error over time: {market}", note, data, layout | {"showlegend": True})


@drawing("implied_coupling", "rf.evaluate")
def implied_coupling(metrics: xr.Dataset) -> Plot:
    """How far the market had locked together on each date.

    Parameters
    ----------
    metrics
        What `rf.evaluate` returned.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    values, dates = metrics["implied_coupling"].to_series(), dates_of(metrics)
    data, note = [line(dates, values, "Implied coupling", plots.BLUE, 1.1)], ""
    if len(known := values.dropna()):
        edge = values * 0 + known.quantile(0.8)
        data.append(line(dates, edge, "Edge of the top fifth", plots.ORANGE, 1, dash="4px,2px"))
        note = (
            f"It was highest in {known.idxmax():%B %Y}. It is now {known.iloc[-1]:.3f}, which is "
            f"above {(known < known.iloc[-1]).mean():.0%} of its past values. "
        )
    return Plot(
        "When the market locked together",
        f"{note}The implied coupling is 0 for unrelated assets, and 0.5 if they move as one.",
        data,
        plots.over_time("Implied coupling") | {"showlegend": True},
    )


@drawing("chart_values", "rf.study")
def study_chart(result: xr.Dataset, key: str) -> Plot:
    """One of the charts that a study brings, by its key, such as "6a".

    Parameters
    ----------
    result
        What `rf.study` returned.
    key
        The chart's key.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    drawn = {chart.key: chart for chart in charts(result)}
    if key not in drawn:
        raise OptionError(f"The study has no chart {key!r}. {suggest(str(key), drawn)}")
    return as_plot(drawn[key])


def as_plot(chart: Chart) -> Plot:
    """A study's own description of a chart, drawn."""
    layout: Spec = {"xaxis": plots.axis(chart.x_title), "yaxis": plots.axis(chart.y_title)}
    if chart.log_y:
        layout["yaxis"] |= {"type": "log", "exponentformat": "power", "dtick": 1}
    if any(trace.style == "heatmap" for trace in chart.traces):
        layout["yaxis"] |= {"autorange": "reversed"}
        layout["xaxis"] |= {"domain": [0, 0.7]}
    data = [
        _trace(trace, plots.colour(number if trace.colour is None else trace.colour))
        for number, trace in enumerate(chart.traces)
    ]
    layout |= {"bargap": 0.05}
    return Plot(f"Figure {chart.key}. {chart.title}", chart.note, data, layout)


def _trace(trace: Trace, colour: str) -> Spec:
    x, y = np.asarray(trace.x, float), np.asarray(trace.y, float)
    if trace.style == "heatmap":
        return plots.heatmap(x, y, np.asarray(trace.z, float), trace.name, top=100)
    drawn: Spec = {"x": x, "y": y, "name": plots.text(trace.name)}
    if trace.error is not None:
        errors = np.asarray(trace.error, float)
        drawn["error_y"] = {"array": errors, "thickness": 0.7, "width": 0, "color": colour}
    if trace.style == "bars":
        return drawn | {"type": "bar", "marker": {"color": plots.faint(colour, 0.6)}}
    if trace.style == "markers":
        return drawn | {
            "type": "scatter",
            "mode": "markers",
            "marker": {"color": colour, "size": 5 if len(x) < 500 else 2},
        }
    style = {
        "color": colour,
        "width": 1.3,
        "dash": "5px,3px" if trace.style == "dashed" else "solid",
    }
    return drawn | {"type": "scatter", "mode": "lines", "line": style}
