"""`run_tasks`: an ordered map, wherever its tasks run."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import wait
from contextlib import closing
from itertools import chain
from operator import methodcaller
from typing import Any, Protocol, TypeVar, runtime_checkable

from riskframe.core.errors import OptionError, PluginError
from riskframe.executors import processes
from riskframe.executors.cluster import connected, on_cluster
from riskframe.executors.running import inside_task, libraries, pack, run
from riskframe.executors.threads import Threads

Task = TypeVar("Task")
Result = TypeVar("Result")

#: None for the local cores, a number of local workers, a Dask scheduler's address or a Dask client.
Workers = Any

#: Work shorter than this, in seconds, does not repay starting processes.
WORTH_PROCESSES = 3.0


@runtime_checkable
class _Client(Protocol):
    """Tells a Dask client, without importing Dask."""

    def nthreads(self) -> dict[str, int]: ...


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    workers: Workers = None,
    *,
    count: int,
    threads: bool = False,
) -> Generator[Result]:
    """Apply a function to each task, on the local cores or on a cluster.

    Each task runs with one BLAS thread, so that its numbers are the same wherever it runs. Tasks
    that it starts in turn run inside it, unless it is the only one and ``workers`` is not given.

    Parameters
    ----------
    function
        What to call with each task. To run in another process, cloudpickle must be able to send it.
    tasks
        They are drawn only a little ahead of the results, so memory does not grow with their
        number.
    workers
        A number of local workers, a Dask scheduler's address or a Dask client. By default the work
        stays in this process, and moves to one process for each core once it proves long.
    count
        How many tasks there are.
    threads
        Whether the function spends its time in NumPy, where local threads serve better than
        processes.

    Yields
    ------
    object
        Each result, in the order of the tasks. A task's error is raised when its turn comes.
    """
    check_workers(workers)
    if inside_task():
        yield from map(function, tasks)
        return
    with libraries().limit(limits=1):
        if is_cluster(workers):
            with connected(workers) as client, on_cluster(function, client) as submit:
                yield from _in_order(map(submit, tasks), max(1, sum(client.nthreads().values())))
        elif count <= 1 or (width := min(workers or processes.cores(), count)) == 1:
            alone = count <= 1 and workers is None
            yield from (run(function, task, alone) for task in tasks)
        elif threads:
            with closing(Threads(function, width - 1)) as pool:
                yield from _in_order(map(pool.submit, tasks), width, pool.work_until)
        elif workers:
            with processes.on_processes(function, width) as submit:
                yield from _in_order(map(submit, tasks), width)
        else:
            yield from _here_until_slow(function, iter(tasks), width, count)


def check_workers(workers: Workers) -> None:
    """Refuse a value that names no place to run tasks."""
    counted = type(workers) is int and workers >= 1
    if not (workers is None or counted or isinstance(workers, str | _Client)):
        raise OptionError(
            "workers must be a number from 1 up, a Dask scheduler's address or a Dask client, "
            f"not {workers!r}.",
            option="workers",
        )


def is_cluster(workers: Workers) -> bool:
    """Whether tasks may run on other machines."""
    return not (workers is None or isinstance(workers, int))


def _in_order(futures: Iterable, width: int, result: Callable = methodcaller("result")) -> Iterator:
    """Each future's result, with two for each of ``width`` workers submitted ahead of it."""
    pending: deque = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) > 2 * width:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def _here_until_slow(function: Callable, tasks: Iterator, width: int, count: int) -> Iterator:
    """Stay in this process until a task shows that the rest will be long."""
    portable = True
    with closing(Threads(function, 1)) as here:
        for done, task in enumerate(tasks, 1):
            running, left = here.submit(task), count - done
            slow = left > 0 and not wait([running], timeout=WORTH_PROCESSES / left).done
            if slow and portable and (portable := _can_be_sent(function, task)):
                with processes.on_processes(function, width) as submit:
                    yield from _in_order(chain([running], map(submit, tasks)), width)
                return
            yield running.result()


def _can_be_sent(function: Callable, task: object) -> bool:
    try:
        pack(function, task)
    except PluginError:
        return False
    return True
