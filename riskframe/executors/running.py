"""Running one task, in this process or after it has been sent to another."""

import pickle
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

import cloudpickle
from threadpoolctl import ThreadpoolController

from riskframe.core.errors import PluginError

#: When results are no longer wanted, tasks that have begun get this many seconds to end.
GRACE_SECONDS = 1.0

_thread = threading.local()


def inside_task() -> bool:
    """Whether this thread is running a task."""
    return getattr(_thread, "busy", False)


def run(function: Callable, task: object, alone: bool = False) -> Any:
    """``function(task)``. A call of ``sys.exit`` in it is an error, and does not end the caller.

    A task that runs ``alone`` leaves the other cores free, so tasks that it starts may use them.
    """
    _thread.busy = not alone
    try:
        return function(task)
    except SystemExit as error:
        raise PluginError(f"A task called sys.exit({error.code!r}).") from error
    finally:
        _thread.busy = False


def pack(function: Callable, task: object) -> bytes:
    """A call as bytes for `run_packed`. Definitions from notebooks and plugin files go with it."""
    try:
        return cloudpickle.dumps((function, task))
    except (pickle.PicklingError, TypeError) as error:
        raise PluginError(
            f"A task cannot be sent to a worker: {error}. Keep open files, locks and connections "
            "out of a plugin's fields, or use one worker."
        ) from error


def run_packed(packed: bytes) -> Any:
    """Make a packed call, with one BLAS thread."""
    function, task = pickle.loads(packed)
    with libraries().limit(limits=1):
        return run(function, task)


def libraries() -> ThreadpoolController:
    """The BLAS and OpenMP libraries that are loaded."""
    import_module("scipy.linalg")  # a task that loaded its BLAS later would escape the limit
    return _libraries(len(sys.modules))


@lru_cache(maxsize=1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them is slow, so it is done again only when more has been imported."""
    return ThreadpoolController()
