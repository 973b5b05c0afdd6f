"""One way to run tasks: in this process, on the local cores or on a Dask cluster."""

import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import cloudpickle
from threadpoolctl import threadpool_limits

from riskframe.errors import OptionError

Task = TypeVar("Task")
Result = TypeVar("Result")

#: None for the local cores, a number of local workers, a Dask scheduler's address or a Dask client.
Workers = Any

#: Work shorter than this, in seconds, does not repay starting processes.
WORTH_PROCESSES = 3.0

_inside = threading.local()


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    workers: Workers = None,
    *,
    count: int,
    threads: bool = False,
) -> Iterator[Result]:
    """Yield ``function(task)`` for each of ``count`` tasks, in order.

    Tasks are drawn only a little ahead of the results, so memory does not grow with their
    number. Each runs with one BLAS thread, so that its numbers are the same wherever it runs,
    and tasks that it starts in turn run inside it. ``threads`` says that the function spends
    its time in NumPy, where local threads serve better than processes.
    """
    check_workers(workers)
    if getattr(_inside, "task", False):
        yield from map(function, tasks)
        return
    with threadpool_limits(1), ExitStack() as stack:
        if not (workers is None or isinstance(workers, int)):
            client = stack.enter_context(_connect(workers)) if isinstance(workers, str) else workers
            width = max(1, sum(client.nthreads().values()))
            yield from _remote(partial(client.submit, pure=False), function, tasks, width)
            return
        width = min(workers or _cores(), count)
        if width <= 1:
            yield from (_run(function, task) for task in tasks)
            return
        pool = stack.enter_context(ThreadPoolExecutor(width))
        if threads:
            yield from _in_order((pool.submit(_run, function, task) for task in tasks), width)
        elif workers:
            yield from _remote(_processes(width), function, tasks, width)
        else:
            yield from _by_cost(pool, function, iter(tasks), width, count)


def check_workers(workers: Workers) -> None:
    """Refuse a value that names no place to run tasks."""
    counted = type(workers) is int and workers >= 1
    if not (workers is None or counted or isinstance(workers, str) or hasattr(workers, "nthreads")):
        raise OptionError(
            "workers must be a number from 1 up, a Dask scheduler's address or a Dask client, "
            f"not {workers!r}."
        )


def _by_cost(
    pool: ThreadPoolExecutor, function: Callable, tasks: Iterator, width: int, count: int
) -> Iterator:
    """Stay in this process unless the first task shows that the whole is long."""
    task = next(tasks)
    first = pool.submit(_run, function, task)
    if wait([first], timeout=WORTH_PROCESSES / count).done or not _travels(function, task):
        yield first.result()
        yield from (_run(function, task) for task in tasks)
    else:
        yield from _remote(_processes(width), function, tasks, width, started=[first])


def _remote(
    submit: Callable, function: Callable, tasks: Iterable, width: int, started: Iterable = ()
) -> Iterator:
    futures = (submit(_run_packed, cloudpickle.dumps((function, task))) for task in tasks)
    return _in_order(chain(started, futures), width)


def _in_order(futures: Iterable, width: int) -> Iterator:
    pending: deque = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > 2 * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _run(function: Callable[[Task], Result], task: Task) -> Result:
    _inside.task = True
    try:
        return function(task)
    finally:
        _inside.task = False


def _run_packed(packed: bytes) -> Any:
    function, task = pickle.loads(packed)
    with threadpool_limits(1):
        return _run(function, task)


def _travels(function: Callable, task: object) -> bool:
    try:
        cloudpickle.dumps((function, task))
    except (pickle.PicklingError, TypeError):
        return False
    return True


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _processes(width: int) -> Callable:
    from loky import get_reusable_executor

    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    return get_reusable_executor(width, timeout=30, env=one_thread).submit


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise OptionError("A scheduler needs the dask extra: pip install '.[dask]'.") from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"No Dask scheduler answers at {address}: {error}") from None
