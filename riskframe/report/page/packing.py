"""Charts as compact JSON, thinned so that the page's size does not grow with the history."""

import base64
import json
from typing import Any

import numpy as np

from riskframe.report.plots import THEME, Plot, Spec

#: The most and the fewest points of one line, and the bytes that a point takes.
MOST, FEWEST, POINT_BYTES = 1_300, 40, 11


def packed(plots: list[Plot], room: int) -> str:
    """JSON that is safe inside a script element, with as many points as fit in ``room`` bytes."""
    lengths = np.array([len(t["y"]) for plot in plots for t in plot.data if _is_line(t)], int)
    points, rest = MOST, 0
    while True:
        while points > FEWEST and rest + POINT_BYTES * lengths.clip(max=points).sum() > room:
            points = points * 9 // 10
        whole = _as_json(plots, points)
        if len(whole) <= room or points <= FEWEST:
            return whole
        rest = len(whole) - POINT_BYTES * lengths.clip(max=points).sum()


def _as_json(plots: list[Plot], points: int) -> str:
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
