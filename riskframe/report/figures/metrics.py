"""A model's metrics over time."""

from itertools import chain

import numpy as np
import xarray as xr

from riskframe.core.errors import OptionError, suggest
from riskframe.report import plots
from riskframe.report.figures.series import dates_of, spaced
from riskframe.report.plots import BLUE, ORANGE, Plot, Spec, drawing, line

#: A metric with a value for each asset is read on this many dates at most.
SAMPLE = 120


@drawing("explained_variance", "rf.evaluate")
def explained_variance(metrics: xr.Dataset) -> Plot:
    """The share of variance that the factors explain, in sample and out of sample.

    Parameters
    ----------
    metrics
        What `rf.evaluate` returned.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    shown = {"explained_variance": "In sample", "explained_variance_out_of_sample": "Out of sample"}
    data = [
        line(dates_of(metrics), metrics[name], label, plots.colour(number))
        for number, (name, label) in enumerate(shown.items())
        if name in metrics
    ]
    return Plot(
        "Explained variance",
        "The share of the trailing window's variance that the factors explain. A wide gap "
        "between the lines means that the loadings fit noise.",
        data,
        plots.over_time("Share of variance", "%", rangemode="tozero"),
    )


@drawing("entropy", "rf.evaluate")
def entropy(metrics: xr.Dataset) -> Plot:
    """The spread across assets of the normalised loading entropy.

    Parameters
    ----------
    metrics
        What `rf.evaluate` returned.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    return Plot(
        "Loading entropy",
        "0 is an asset that loads on one factor alone, and 1 an asset that loads evenly on all. "
        "It has no value while only one factor is in use.",
        _spread(metrics, "entropy"),
        plots.over_time("Normalised entropy (0 to 1)", range=[0, 1.02]),
    )


@drawing("factor_count", "rf.evaluate")
def factor_count(metrics: xr.Dataset, model: xr.Dataset | None = None) -> Plot:
    """The number of factors in the returns, beside the number that ``model`` uses.

    Parameters
    ----------
    metrics
        What `rf.evaluate` returned.
    model
        The model that was scored, if its own number of factors is wanted too.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    counts = metrics["factor_count"].values
    data = [line(dates_of(metrics), counts, "Found in the returns", BLUE, shape="hv")]
    if model is not None:
        used = model["active_factors"].values
        used = np.where(used > 0, used, np.nan)
        data.append(
            line(dates_of(model), used, "Used by the model", ORANGE, shape="hv", dash="4px,2px")
        )
    most = max(np.nanmax(trace["y"], initial=1) for trace in data)
    ticks: Spec = {"dtick": 1} if most < 8 else {}
    return Plot(
        "Number of factors",
        "How many factors stand out from noise in the trailing window. A model that uses fewer "
        "leaves common risk in its residuals.",
        data,
        plots.over_time("Factors", range=[0, 1.08 * most], **ticks) | {"showlegend": True},
    )


@drawing("", "rf.evaluate")
def metric(metrics: xr.Dataset, name: str) -> Plot:
    """Any metric, such as a plugin's: as lines, or as a band if it has many values on a date.

    Parameters
    ----------
    metrics
        What `rf.evaluate` returned.
    name
        The metric's name.

    Returns
    -------
    plotly.graph_objects.Figure
    """
    if name not in metrics.data_vars:
        raise OptionError(f"There is no metric named {name!r}. {suggest(name, map(str, metrics))}")
    array, dates = metrics[name], dates_of(metrics)
    across = " and ".join(map(str, array.dims[1:]))
    if array.ndim == 1:
        data, note = [line(dates, array, name, BLUE, 1.1)], "Its value on each date."
    elif array.ndim == 2 and array.shape[1] <= len(plots.COLOURS):
        data = [
            line(dates, series, label, plots.colour(number), 1.1, showlegend=True)
            for number, (label, series) in enumerate(array.to_pandas().items())
        ]
        note = f"One line for each {across}."
    else:
        data, note = _spread(metrics, name), f"The median and the spread over every {across}."
    title = name.replace("_", " ")
    return Plot(
        title[:1].upper() + title[1:],
        f"A metric from an evaluator plugin, in the plugin's own units. {note}",
        data,
        plots.over_time(name),
    )


def _spread(metrics: xr.Dataset, name: str) -> list[Spec]:
    """The median and two bands of a metric's values on a sample of dates."""
    rows = spaced(metrics.sizes["date"], SAMPLE)
    cube = metrics.variables[name]
    levels = np.full((len(rows), 5), np.nan)
    step = max(1, 2**20 * len(cube) // max(cube.size, 1))  # dates read at once
    read = (cube[rows[start : start + step]].values for start in range(0, len(rows), step))
    for place, values in zip(levels, chain.from_iterable(read), strict=True):
        if len(values := np.sort(values[np.isfinite(values)])):
            where = np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * (len(values) - 1)
            place[:] = np.interp(where, np.arange(len(values)), values)
    dates, (lowest, low, middle, high, highest) = dates_of(metrics)[rows], levels.T
    return [
        *plots.band(dates, lowest, highest, "Middle 90%", 0.13),
        *plots.band(dates, low, high, "Middle half", 0.25),
        line(dates, middle, "Median", BLUE),
    ]
