"""Work that splits into independent items, run on this machine's threads or on any `Executor`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..errors import OptionError
from .options import check_counts
from .threads import parallel_map, thread_count

if TYPE_CHECKING:
    from concurrent.futures import Executor

R = TypeVar("R")
T = TypeVar("T")
_chosen: ContextVar[tuple[Any, int]] = ContextVar("executor", default=(None, 1))


@contextmanager
def run_on(executor: "Executor | None", *, tasks: int = 64) -> Iterator[None]:
    """Within this block, send work that splits to a `concurrent.futures.Executor`. None means this machine.

    That work is: rows of evidence, the slices of an exact problem that is over its `memory_limit`, sampler chains
    and runs, EM's restarts, and training examples. Each step is cut into at most `tasks` tasks. A worker is
    sent the model when it first needs it, and keeps it. For Dask, pass `client.get_executor()`.

    >>> from concurrent.futures import ThreadPoolExecutor
    >>> with ThreadPoolExecutor(2) as executor, fg.run_on(executor):
    ...     batch = fg.JunctionTree(fg.examples.sprinkler()).infer_many([{"W": 1}, {"W": 0}])
    >>> batch["R"][:, 1].round(4)
    array([0.7079, 0.1187])
    """
    if executor is not None:
        from concurrent.futures import Executor

        if not isinstance(executor, Executor):
            hint = "; pass client.get_executor()" if hasattr(executor, "get_executor") else ""
            raise OptionError(f"run_on takes a concurrent.futures.Executor, not {executor!r:.60}{hint}")
    check_counts(tasks=tasks)
    before = _chosen.set((executor, 1 if executor is None else tasks))
    try:
        yield
    finally:
        _chosen.reset(before)


def tasks_side_by_side() -> int:
    """Return how many tasks may share this machine's memory. Workers are often local, one for each core."""
    return min(_chosen.get()[1], thread_count())


def shares(count: int) -> list[range]:
    """Cut range(count) into one range for each task. With no executor there is just one."""
    parts = max(min(_chosen.get()[1], count), 1)
    return [range(*ends) for ends in pairwise(count * i // parts for i in range(parts + 1))]


class Job(Generic[R]):
    """A function to call for many items. It carries the model, so it must pickle, and must only return its results.

    On one machine, `at_once` items are under way together. 1 suits an item that uses all the cores itself.
    """

    def __init__(self, function: Callable[..., R], at_once: int = 256) -> None:
        self._function, self._at_once = function, at_once

    def map(self, items: Sequence[Any], *arguments: Any) -> Iterator[R]:
        """Yield function(item, *arguments) for each item. The order is kept, so sums do not depend on the workers."""
        executor, parts = _chosen.get()[0], shares(len(items))
        if len(parts) == 1:
            return self._here(items, arguments)
        from .remote import run_tasks

        lists = run_tasks(executor, self, arguments, [items[part.start : part.stop] for part in parts])
        return (result for results in lists for result in results)

    def __call__(self, items: Sequence[Any], arguments: tuple[Any, ...]) -> list[R]:
        """Do one task on a worker."""
        with run_on(None):  # a forked worker inherits the executor, but cannot use it
            return list(self._here(items, arguments))

    def _here(self, items: Sequence[Any], arguments: tuple[Any, ...]) -> Iterator[R]:
        for first in range(0, len(items), self._at_once):
            some = items[first : first + self._at_once]
            yield from parallel_map(lambda item: self._function(item, *arguments), some)


class Team(list[T]):
    """The parts of a training set. Workers keep them from one evaluation of the objective to the next."""

    def each(self, method: str, *arguments: Any) -> list[Any]:
        """Call a method of every part, and return the results."""
        return list(self._job.map(range(len(self)), method, *arguments))

    @cached_property
    def _job(self) -> Job[Any]:
        return Job(partial(_call_part, list(self)))


def _call_part(parts: list[Any], i: int, method: str, *arguments: Any) -> Any:
    return getattr(parts[i], method)(*arguments)
