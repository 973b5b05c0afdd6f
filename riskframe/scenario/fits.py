"""Fitting a scenario's models into the store, each from its latest checkpoint."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import xarray as xr

from riskframe.core.model import SINGLE_PRECISION
from riskframe.core.state import Checkpoint, is_current
from riskframe.engine.prepare import FittedBlock, PreparedFit
from riskframe.executors import is_cluster, run_tasks
from riskframe.progress import progress
from riskframe.scenario.job import Job, Part
from riskframe.scenario.models import Model
from riskframe.store import CubeWriter, open_cubes
from riskframe.store.writer import HEIGHT, BlockEncoder, EncodedChunk, extends

#: Checkpoints are spaced so that saving them takes at most this share of a fit.
CHECKPOINT_SHARE = 0.03
#: A model of more assets than this has its `SINGLE_PRECISION` variables stored so.
EXACT_ASSETS = 2000
#: A worker holds a whole fit, compressed, until it is sent back. This bounds its size in memory.
WHOLE_FIT_BYTES = 2**32


class _Start(NamedTuple):
    """A model whose folder is ready, and whose remaining dates are still to be fitted."""

    fit: PreparedFit
    writer: CubeWriter
    checkpoint: Checkpoint


def fit_models(
    job: Job, models: dict[str, Model], prepared: Callable[[str], PreparedFit], largest: int
) -> Iterator[tuple[str, int]]:
    """Store the models in order, and put each in ``job.models``.

    Parameters
    ----------
    job
        The run that is being built.
    models
        The scenario's models.
    prepared
        Gives a model's fit by its name.
    largest
        The bytes that the largest model takes in memory.

    Yields
    ------
    tuple
        As each model is done: its name, and how many of its dates came from the earlier run.
    """
    parts = {name: job.part("models", name, model.options) for name, model in models.items()}
    waiting = [name for name, part in parts.items() if not part.done]
    kept: dict[str, int] = {}
    writers: dict[str, CubeWriter] = {}

    def start(name: str) -> _Start:
        begun, kept[name] = _begin(job, parts[name], prepared(name))
        writers[name] = begun.writer
        return begun

    whole = largest <= WHOLE_FIT_BYTES and _repays_whole_fits(job, [models[n] for n in waiting])
    tasks = ((one.fit, one.writer.encoder, one.checkpoint) for one in map(start, waiting))
    results = run_tasks(_fit_whole, tasks, job.workers, count=len(waiting)) if whole else None
    for name, part in parts.items():
        if part.done:
            kept[name] = _kept_rows(job, part, part.open(), part.earlier_checkpoint())
        elif results is None:
            _fit_in_blocks(job, name, part, start(name))
        else:
            chunks, checkpoint = next(results)
            writers[name].store(chunks)
            if checkpoint:
                part.save_checkpoint(checkpoint)
        writers.pop(name, None)
        part.finish()
        job.models[name] = part.open()
        yield name, kept[name]


def _repays_whole_fits(job: Job, waiting: list[Model]) -> bool:
    """Whether to make each model one task. A slow discovery's dates spread over more workers."""
    if not is_cluster(job.workers) or len(waiting) < 2:
        return False
    quick = all(model.quick_discovery for model in waiting)
    return quick or len(waiting) >= sum(job.workers.nthreads().values())


def _begin(job: Job, part: Part, fit: PreparedFit) -> tuple[_Start, int]:
    """Lay out a model, or take up what a killed job left. Also says how many dates are kept."""
    template, earlier = fit.template(), part.earlier_checkpoint()
    kept = _kept_rows(job, part, template, earlier)
    single = SINGLE_PRECISION if template.sizes["asset"] > EXACT_ASSETS else ()
    if checkpoint := part.own_checkpoint():
        return _Start(fit, part.writer(template, kept, single), checkpoint), kept
    writer = part.lay_out(template, kept, single)
    if kept:
        part.keep_checkpoint()
    return _Start(fit, writer, earlier if kept else {}), kept


def _fit_in_blocks(job: Job, name: str, part: Part, start: _Start) -> None:
    """Fit in this process, whose tasks are the discoveries of each block of dates."""
    dates, due = start.writer.template.sizes["date"], 0.0
    count = len(start.fit.roll.block_rows(int(start.checkpoint.get("rows", 0))))
    blocks = start.fit.blocks(start.checkpoint or None, job.workers)
    for block in progress(blocks, f"Fitting {name}", count):
        start.writer.write(block.rows.start, block.arrays)
        last = block.rows.stop + HEIGHT >= dates  # the one that tomorrow's update starts from
        if (checkpoint := _usable(block, dates)) and ((began := time.monotonic()) >= due or last):
            part.save_checkpoint(checkpoint)
            due = began + (time.monotonic() - began) / CHECKPOINT_SHARE


def _fit_whole(
    task: tuple[PreparedFit, BlockEncoder, Checkpoint],
) -> tuple[list[EncodedChunk], Checkpoint | None]:
    """A worker's task: all the remaining chunks of one model, and its last checkpoint."""
    fit, encoder, checkpoint = task
    chunks, latest, dates = list[EncodedChunk](), None, fit.template().sizes["date"]
    for block in fit.blocks(checkpoint or None):
        chunks += encoder.encode(block.rows.start, block.arrays)
        latest = _usable(block, dates) or latest
    return chunks, latest


def _usable(block: FittedBlock, dates: int) -> Checkpoint | None:
    """A block's checkpoint, unless it takes in the last date, whose prices may be incomplete."""
    return block.checkpoint if block.rows.stop < dates else None


def _kept_rows(job: Job, part: Part, model: xr.Dataset, checkpoint: Checkpoint) -> int:
    """The earlier model's dates up to its checkpoint, if nothing that decides them has changed."""
    if part.earlier and job.changed_from is None:
        return model.sizes["date"]
    if not (part.earlier and checkpoint and is_current(checkpoint)):
        return 0
    earlier, rows, dates = open_cubes(part.earlier), int(checkpoint["rows"]), model.indexes["date"]
    same = (
        rows <= job.unchanged_rows(dates)
        and rows < len(dates)
        and dates[:rows].equals(earlier.indexes["date"][:rows])
        and all(earlier.attrs.get(k) == model.attrs[k] for k in ("settings", "periods_per_year"))
        and extends(model, earlier)
    )
    return rows if same else 0
