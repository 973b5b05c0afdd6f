"""Many runs of the network at each number of clusters M and coupling ε."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import riskframe as rf
from riskframe.evaluation import count_above_baseline, loading_entropy
from riskframe.simulation import generators
from riskframe_plugins.markets.coupled_map.network import (
    DELTA,
    GAMMA,
    R0,
    Network,
    explained_variance,
    null_space,
)
from riskframe_plugins.markets.coupled_map.study.components import counted_components

if TYPE_CHECKING:
    import xarray as xr

#: The maps that are stepped together, few enough for their paths to stay in the cache, and those
#: in a task, whose matrices are decomposed together.
_MAPS, _TASK_MAPS = 25_000, 75_000


def sweep(
    clusters: list[int],
    couplings: list[float],
    runs: int,
    size: int,
    days: int,
    seed: int,
    workers: Any,
) -> "xr.Dataset":
    """Statistics over the runs, by M and ε. A run has one random network for all its couplings."""
    import xarray as xr  # here, so that the workers need not import it

    tasks = []
    for nullity in clusters:
        step = _runs_within(_TASK_MAPS, nullity * size, couplings, days)
        tasks += [(nullity, range(runs)[start : start + step]) for start in range(0, runs, step)]
    task = partial(_runs, couplings, size, days, seed)
    results = np.concatenate(list(rf.run_tasks(task, tasks, workers, count=len(tasks))))
    results = results.reshape(len(clusters), runs, len(couplings), -1)
    coords = {"clusters": clusters, "coupling": couplings}
    count, explained, entropy, spread, by_correlation = (
        xr.DataArray(values, coords, ("clusters", "run", "coupling"))
        for values in np.moveaxis(results, -1, 0)
    )
    true = count["clusters"]
    closed_form = explained_variance(count["coupling"], true, true * size)
    variables = {
        "count_mean": count.mean("run"),
        "count_spread": count.std("run"),
        "count_exact": (count == true).mean("run"),
        "entropy_mean": entropy.mean("run"),
        "entropy_spread": spread.mean("run"),
        "explained": explained.mean("run"),
        "explained_closed_form": closed_form.transpose("clusters", "coupling"),
        "count_spread_by_correlation": by_correlation.std("run", skipna=False),
    }
    return xr.Dataset(variables, attrs={"runs": runs, "days": days, "cluster_size": size})


def _runs_within(maps: int, assets: int, couplings: list[float], days: int) -> int:
    """How many runs take the room of so many maps over a year."""
    return max(1, maps * 251 // (max(days, 251) * assets * (len(couplings) + 1)))


def _covariances(
    clusters: int, size: int, couplings: list[float], days: int, streams: list
) -> np.ndarray:
    """(run, coupling, asset, asset): the covariances of the returns, scaled to a trace of 1."""
    # Single precision is ample for statistics of chaotic paths, and twice as fast.
    basis = null_space(clusters, size, True, streams).astype(np.float32)
    schedule = np.broadcast_to(couplings, (days, len(couplings)))
    returns = Network(basis, DELTA, GAMMA * R0).run(schedule, streams)
    sums = returns.sum(axis=2, keepdims=True)
    matrices = returns.mT @ returns
    matrices -= sums.mT * (sums / days)
    matrices /= np.trace(matrices, axis1=-2, axis2=-1)[..., None, None]
    return matrices


def _runs(
    couplings: list[float], size: int, days: int, seed: int, task: tuple[int, range]
) -> np.ndarray:
    """(run, coupling, figure): M̂, the variance explained, the entropy's mean and spread over
    the assets, and, for one cluster, M̂ from the correlation matrix.
    """
    clusters, numbers = task
    streams = generators(
        seed, range(numbers.start + (clusters << 32), numbers.stop + (clusters << 32))
    )
    step = _runs_within(_MAPS, clusters * size, couplings, days)
    groups = (streams[start : start + step] for start in range(0, len(streams), step))
    matrices = np.concatenate(
        [_covariances(clusters, size, [0, *couplings], days, group) for group in groups]
    )
    baselines = np.repeat(np.linalg.eigvalsh(matrices[:, 0])[:, ::-1], len(couplings), axis=0)
    coupled = matrices[:, 1:].reshape(-1, *matrices.shape[2:])
    # With fewer days than assets, the last eigenvalues are rounding error on both sides.
    counts, explained, vectors = counted_components(coupled, baselines.clip(1e-6))
    entropy = np.empty(baselines.shape)
    for count in np.unique(counts):
        entropy[counts == count] = loading_entropy(vectors[counts == count, :, :count])
    by_correlation = np.full(len(counts), np.nan)
    if clusters == 1:
        spread = np.sqrt(matrices.diagonal(0, -2, -1))
        spectra = np.linalg.eigvalsh(matrices / spread[..., None] / spread[..., None, :])
        by_correlation = count_above_baseline(spectra[:, 1:], spectra[:, :1]).ravel()
    figures = [counts, explained, entropy.mean(axis=1), entropy.std(axis=1), by_correlation]
    return np.column_stack(figures).reshape(len(numbers), len(couplings), -1)
