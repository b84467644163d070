"""Run tasks on an `Executor` without sending the model with each.

An executor cannot be told to copy something to every worker, and workers come and go. So a task only names what
it shares with the others. A worker that lacks that says so, and the task is submitted again with it attached.
Where tasks run, and what happens when a worker dies, is left to the executor.
"""

import os
import socket
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

_KEPT = 4  # by each worker: a job or two, and their latest arguments
_PAUSE, _PATIENCE = 0.005, 0.1  # seconds

_received: OrderedDict[str, "_Parcel"] = OrderedDict()
_own: weakref.WeakValueDictionary[str, "_Parcel"] = weakref.WeakValueDictionary()  # for workers that are threads
_keys: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


@dataclass
class _Parcel:
    value: Any


@dataclass
class _Lacking:
    worker: tuple[str, int]
    keys: list[str]


@dataclass
class _Delivery:
    task: int
    overdue_at: float
    patience: float


@dataclass(eq=False, repr=False)
class _Task:
    """A callable with no arguments, since Dask would look inside arguments, and merge calls that seem equal."""

    number: int
    items: Sequence[Any]
    keys: tuple[str, str]  # of the job, and of its arguments
    attached: dict[str, _Parcel] = field(default_factory=dict)

    def __call__(self) -> Any:
        with _lock:
            _received.update(self.attached)
            found = [_received.get(key) or _own.get(key) for key in self.keys]
            for key in filter(_received.__contains__, self.keys):
                _received.move_to_end(key)
            while len(_received) > _KEPT:
                _received.popitem(last=False)
        job, arguments = found
        if job and arguments:
            return job.value(self.items, arguments.value)
        lacking = [key for key, parcel in zip(self.keys, found) if parcel is None]
        return _Lacking((socket.gethostname(), os.getpid()), lacking)

    def __dask_tokenize__(self) -> str:
        return uuid4().hex


def run_tasks(executor: Executor, job: Any, arguments: Any, parts: list[Sequence[Any]]) -> Iterator[Any]:
    """Yield job(items, arguments) for each list of items, in order."""
    keys = _keys.setdefault(job, uuid4().hex), uuid4().hex
    parcels = {key: _Parcel(value) for key, value in zip(keys, (job, arguments))}
    _own.update(parcels)
    run = _Run(executor, parcels)
    try:
        for number, items in enumerate(parts):
            run.submit(_Task(number, items, keys))
        for number in range(len(parts)):
            while number not in run.results:
                run.collect()
            yield run.results.pop(number)
    finally:
        for future in run.pending:
            future.cancel()


class _Run:
    def __init__(self, executor: Executor, parcels: dict[str, _Parcel]) -> None:
        self.executor, self.parcels = executor, parcels
        self.pending: dict[Future[Any], tuple[_Task, float]] = {}  # with the time at which each was sent
        self.results: dict[int, Any] = {}
        self._done_at: dict[int, float] = {}
        self._deliveries: dict[Any, _Delivery] = {}  # the last for each worker

    def submit(self, task: _Task) -> None:
        future = self.executor.submit(task)
        self.pending[future] = task, time.monotonic()

    def collect(self) -> None:
        """Wait for some tasks, and submit again those whose worker lacked a parcel."""
        again = []
        for future in (done := wait(self.pending, return_when=FIRST_COMPLETED).done):
            task, sent_at = self.pending.pop(future)
            if isinstance(found := future.result(), _Lacking):
                again.append((task, sent_at, found))
            else:
                self.results[task.number], self._done_at[task.number] = found, time.monotonic()
        if len(again) == len(done):
            time.sleep(_PAUSE)  # a parcel may be on its way, and asking again at once would not hasten it
        for task, sent_at, lacking in again:
            self._resubmit(task, sent_at, lacking)

    def _resubmit(self, task: _Task, sent_at: float, lacking: _Lacking) -> None:
        """Attach the parcels, unless an earlier task may still bring them."""
        last = self._deliveries.get(lacking.worker)
        # That task went to another worker if it ended, or was long overdue, before this one was even sent.
        if last and not task.attached and sent_at < self._done_at.get(last.task, last.overdue_at):
            self.submit(task)
            return
        self.submit(replace(task, attached=task.attached | {key: self.parcels[key] for key in lacking.keys}))
        patience = 2 * last.patience if last else _PATIENCE
        self._deliveries[lacking.worker] = _Delivery(task.number, time.monotonic() + patience, patience)


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
