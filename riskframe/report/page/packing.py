"""Charts as compact JSON, thinned so that the page's size does not grow with the history."""

import base64
import json
from typing import Any

import numpy as np

from riskframe.report.plots import THEME, Plot, Spec

#: The points that all the lines of a page share, and the most and fewest for one line.
POINTS, MOST, FEWEST = 220_000, 1_300, 60


def packed(plots: list[Plot]) -> str:
    """JSON that is safe inside a script element."""
    lengths = np.array([len(t["y"]) for plot in plots for t in plot.data if _is_line(t)], int)
    points = MOST
    while points > FEWEST and lengths.clip(max=points).sum() > POINTS:
        points = points * 4 // 5
    charts = [
        {"data": [_thinned(trace, points) for trace in plot.data], "layout": plot.layout}
        for plot in plots
    ]
    whole = json.dumps({"theme": THEME, "charts": charts}, default=_encoded, separators=(",", ":"))
    return whole.replace("<", "\\u003c")


def extremes(values: np.ndarray, points: int) -> np.ndarray:
    """About ``points`` positions: the two ends, and the highest and lowest of each stretch."""
    width = -(-2 * len(values) // points)
    stretches = np.append(values, np.full(-len(values) % width, values[-1])).reshape(-1, width)
    known, starts = ~np.isnan(stretches), np.arange(0, len(values), width)
    lowest = np.where(known, stretches, np.inf).argmin(axis=1)
    highest = np.where(known, stretches, -np.inf).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], starts + lowest, starts + highest]))


def _is_line(trace: Spec) -> bool:
    """Whether a trace is a series in order, which can lose points and keep its outline."""
    plain = trace.get("mode") == "lines" and "error_y" not in trace
    return plain and bool((trace["x"][1:] > trace["x"][:-1]).all())


def _thinned(trace: Spec, points: int) -> Spec:
    if len(trace["y"]) <= points or not _is_line(trace):
        return trace
    kept = extremes(trace["y"], points)
    return trace | {"x": trace["x"][kept], "y": trace["y"][kept]}


def _encoded(value: Any) -> Any:
    """An array as the base64 of four-byte numbers, which page.js reads. Dates count days."""
    if isinstance(value, np.generic):
        return value.item()
    dated = value.dtype.kind == "M"
    with np.errstate(over="ignore"):
        numbers = (value.astype("M8[D]").astype(int) if dated else value).astype("<f4")
    data = base64.b64encode(numbers.tobytes()).decode()
    return {"packed": data, "dated": dated, "width": value.shape[1] if value.ndim == 2 else 0}
