"""One shared pool of threads. Compiled kernels release the GIL, so they run on it side by side.

numba's own `prange` is not used: it fails in forked children and when two Python threads call it.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..errors import OptionError

T = TypeVar("T")
R = TypeVar("R")

_helping = threading.local()


def thread_count() -> int:
    """Return FGRAPH_THREADS if it is set, else the number of cores that this process may use."""
    if os.environ.get("FGRAPH_THREADS"):
        if not (text := os.environ["FGRAPH_THREADS"].strip()).isdecimal():
            raise OptionError(f"FGRAPH_THREADS must be a whole number, not {text!r}; unset it to use every core")
        return max(1, int(text))
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return [function(item) for item in items], computed on all cores."""
    if len(items) == 1:
        return [function(items[0])]
    results: list[Any] = [None] * len(items)
    waiting = list(range(len(items)))[::-1]

    def drain() -> None:
        while True:
            try:
                i = waiting.pop()
            except IndexError:
                return
            results[i] = function(items[i])

    def help_out() -> None:
        _helping.callers = callers
        drain()

    abandoned = threading.Event()
    callers = (*getattr(_helping, "callers", ()), abandoned)
    helpers = [_pool().submit(help_out) for _ in range(min(thread_count(), len(items)) - 1)]
    try:
        drain()  # The caller works too, so it sees Ctrl-C between items and nested calls cannot deadlock.
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        waiting.clear()
        abandoned.set()
        for helper in helpers:
            if not helper.cancel():
                helper.exception()
        raise
    return results


def stop_if_abandoned() -> None:
    """End a long item on a helper thread if its caller has met an error or Ctrl-C, which only that thread sees."""
    if any(caller.is_set() for caller in getattr(_helping, "callers", ())):
        raise InterruptedError


@functools.cache
def _pool() -> Any:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max(thread_count(), os.cpu_count() or 1), thread_name_prefix="fgraph")


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads
