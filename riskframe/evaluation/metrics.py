"""Running evaluators over a model, a block of dates at a time."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from riskframe.contracts.evaluator import Evaluator
from riskframe.core.errors import OptionError, PluginError
from riskframe.core.model import check_model
from riskframe.evaluation.block import BLOCK, Block, block_rows
from riskframe.executors import Workers, check_workers, run_tasks
from riskframe.progress import progress
from riskframe.registry import name_of, resolve

DEFAULT_EVALUATORS = (
    "explained_variance",
    "entropy",
    "factor_count",
    "forecast",
    "implied_coupling",
)

#: About this many loadings are held at once, however many cores there are.
_HELD = 40_000_000
#: With fewer assets the time goes on Python, and threads only get in each other's way.
_ASSETS_FOR_THREADS = 60

#: The metrics of one block, and the labels of any dimensions that the model does not have.
Scored = tuple[dict[str, xr.Variable], dict[str, np.ndarray]]


def evaluate(
    model: xr.Dataset, evaluators: Any = None, *, start: int = 0, workers: Workers = None
) -> xr.Dataset:
    """Score a model on each of its dates.

    Parameters
    ----------
    model
        The result of `rf.fit`.
    evaluators
        Names, classes, instances or functions of a `Block`. By default, the built-in ones.
    start
        The row of the first date to score. No number depends on it, or on later dates.
    workers
        The number of threads. A model is never sent to a cluster.

    Returns
    -------
    xarray.Dataset
        Every evaluator's metrics, by date.
    """
    check_model(model)
    if evaluators is None:
        evaluators = DEFAULT_EVALUATORS
    elif isinstance(evaluators, str) or not isinstance(evaluators, Iterable):
        evaluators = [evaluators]
    built = [resolve("evaluator", choice) for choice in evaluators]
    for evaluator in built:
        if not (isinstance(evaluator, Evaluator) or callable(evaluator)):
            raise OptionError(f"{evaluator!r:.80} is not an evaluator: it has no evaluate method.")
    return over_blocks(partial(_score, model, built), model, start, workers)


def over_blocks(
    score: Callable[[slice], Scored], like: xr.Dataset, start: int, workers: Workers
) -> xr.Dataset:
    """Join the scores of every block of dates of ``like``, from row ``start`` on."""
    check_workers(workers)
    # A model is far larger than the work of scoring it, so it is never sent to a cluster.
    local = workers if isinstance(workers, int) else None
    room = max(2, _HELD // (BLOCK * like.sizes["asset"] * like.sizes["factor"]))
    if local is None and room < (os.cpu_count() or 1):
        local = room
    if local is None and like.sizes["asset"] < _ASSETS_FOR_THREADS:
        local = 1
    blocks = block_rows(like.sizes["date"], start)
    skipped = blocks[0].start
    results = run_tasks(score, blocks, local, count=len(blocks), threads=True)
    whole: dict[str, xr.Variable] = {}
    for rows, (metrics, labels) in zip(  # noqa: B007
        blocks, progress(results, "Evaluating", len(blocks)), strict=True
    ):
        for name, metric in metrics.items():
            if name not in whole:
                shape = like.sizes["date"] - skipped, *metric.shape[1:]
                whole[name] = xr.Variable(metric.dims, np.full(shape, np.nan))
            if whole[name].shape[1:] != metric.shape[1:]:
                raise PluginError(f"The metric {name!r} changes its shape from date to date.")
            whole[name].values[rows.start - skipped : rows.stop - skipped] = metric.values
    used = {"date"}.union(*(metric.dims for metric in whole.values()))
    coords = {dim: like.variables[dim] for dim in like.indexes if dim in used} | labels
    coords["date"] = like.variables["date"][skipped:]
    attrs = {"periods_per_year": like.attrs["periods_per_year"]}
    return xr.Dataset(whole, coords, attrs).isel(date=slice(start - skipped, None))


def _score(model: xr.Dataset, evaluators: list, rows: slice) -> Scored:
    block = Block(model, rows)
    metrics: dict[str, xr.Variable] = {}
    labels: dict[str, np.ndarray] = {}
    for evaluator in evaluators:
        try:
            returned = (evaluator.evaluate if isinstance(evaluator, Evaluator) else evaluator)(
                block
            )
            if not isinstance(returned, Mapping):
                raise PluginError(f"It must return a dict of metrics, not {returned!r:.60}.")
            for name, value in returned.items():
                if name in metrics or name in model.dims:
                    raise PluginError(f"The name {name!r} is taken. Rename the metric.")
                metrics[name] = _checked(name, value, block, model, labels)
        except (Exception, SystemExit) as error:
            first, last = np.datetime_as_string(block.dates[[0, -1]], "D")
            kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
            raise PluginError(
                f"The evaluator {name_of(evaluator)!r} failed on {first} to {last}. {kind}{error}"
            ) from error
    return metrics, labels


def _checked(name: str, value: Any, block: Block, model: xr.Dataset, labels: dict) -> xr.Variable:
    """A metric as floats with the date first. The labels of new dimensions go into ``labels``."""
    if isinstance(value, xr.DataArray):
        known = {dim: model.get_index(dim) for dim in value.indexes if dim in model.indexes}
        if "date" in known:
            known["date"] = block.dates
        labels.update({dim: value[dim].values for dim in value.indexes if dim not in known})
        metric = (value.reindex(known) if known else value).variable
    elif isinstance(value, xr.Variable):
        metric = value
    elif isinstance(value, tuple):
        metric = xr.Variable(*value)
    elif np.ndim(value) == 1:
        metric = xr.Variable("date", value)
    else:
        raise PluginError(
            f"The metric {name!r} has the shape {np.shape(value)}. Give one value for each date, "
            'or name the dimensions: (("date", "asset"), values).'
        )
    sizes = {**metric.sizes, "date": len(block)}
    sizes.update(
        {dim: model.sizes[dim] for dim in metric.dims if dim in model.dims and dim != "date"}
    )
    if dict(metric.sizes) != sizes:
        raise PluginError(f"The metric {name!r} has the sizes {dict(metric.sizes)}, not {sizes}.")
    metric = metric.transpose("date", ...)
    return xr.Variable(metric.dims, np.asarray(metric.values, dtype=float))
