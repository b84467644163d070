"""Run a kernel as plain Python while its work is small, and compile the same source once it is not.

Importing numba and compiling take seconds, and a textbook answer should wait for neither. The
environment variable FGRAPH_JIT overrides the choice with "always" or "never".
"""

import functools
import os
import re
import signal
import sys
import threading
import time
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar, get_args, get_origin

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
Constants = tuple[tuple[str, Any], ...]

# Work is counted in inner-loop steps, each about a microsecond when interpreted.
_BUDGET = 200_000
_BUDGET_WITH_NUMBA_LOADED = 2_000
# Never "nnan" or "ninf": they would turn log 0 into NaN.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_ALLOCATORS = {"empty", "zeros", "ones", "full", "arange", "copy", "heapq"}

mode = os.environ.get("FGRAPH_JIT", "auto")
_lock = threading.RLock()
_compile_timers: list[Any] = []


class Kernel(Generic[P, R]):
    """A function over plain arrays that runs interpreted or compiled. Kernels may call each other."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function: Any = function
        self.options = _OPTIONS
        self._work: dict[Constants, float] = {}
        self._compiled: dict[Constants, Callable[P, R]] = {}
        self._copies: dict[tuple[Constants, bool], Any] = {}
        self.__doc__ = function.__doc__

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def prepare(self, work: float, **constants: Any) -> Callable[P, R]:
        """Return the version to call for about this many steps of work.

        `constants` replace the module constants of the same name, here and in every kernel that this
        one calls. That is how one source gives sum-product and max-product with no branch left inside.
        """
        key = tuple(constants.items())
        if mode != "never":
            if key in self._compiled:
                return self._compiled[key]
            self._work[key] = self._work.get(key, 0) + work
            budget = _BUDGET_WITH_NUMBA_LOADED if _numba.cache_info().currsize else _BUDGET
            if (mode == "always" or self._work[key] > budget) and _numba():
                with _lock:
                    return self._compiled.setdefault(
                        key, _compile(self._copy(key, jitted=True), self.options)
                    )
        return np.errstate(all="ignore")(self._copy(key, jitted=False))

    def _allocates(self) -> bool:
        callees = (self._function.__globals__.get(name) for name in self._function.__code__.co_names)
        return not _ALLOCATORS.isdisjoint(self._function.__code__.co_names) or any(
            isinstance(callee, Kernel) and callee._allocates() for callee in callees
        )

    def _copy(self, constants: Constants, jitted: bool) -> Any:
        """Copy the function, with the constants and matching copies of its callees as its globals."""
        if (constants, jitted) not in self._copies:
            original = self._function
            names = original.__globals__ | dict(constants)
            for name in original.__code__.co_names:
                if isinstance(names.get(name), Kernel):
                    names[name] = names[name]._copy(constants, jitted)
            copy = types.FunctionType(original.__code__, names, original.__name__)
            copy.__annotations__ = original.__annotations__
            if jitted:
                # numba files its cache under this name, and would miss an edit to a callee's file.
                sources = _source_hash(original.__module__.rpartition(".")[2])
                copy.__qualname__ += f"_{zlib.crc32(repr(constants).encode(), sources):08x}"
                # A function that makes no arrays needs no reference counts, and compiles much faster without.
                _numba().extending.register_jitable(
                    _nrt=self._allocates(),
                    forceinline="rows_of" in original.__code__.co_names,
                    **self.options,
                )(copy)
            self._copies[constants, jitted] = copy
        return self._copies[constants, jitted]


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a function as a kernel. From Python, call it as `function.prepare(work)(arguments)`."""
    return Kernel(function)


def short_loops(marked: Kernel[P, R]) -> Kernel[P, R]:
    """Keep a kernel's sums and products in order. Vectorising one of only a few terms makes it slower."""
    marked.options = _OPTIONS | {"fastmath": {"contract"}}
    return marked


def clock() -> float:
    """Return seconds on a clock that stands still while numba loads or compiles, for time limits and comparisons."""
    return time.monotonic() - sum(timer.duration for timer in _compile_timers if timer.done)


def is_compiled(prepared: Any) -> bool:
    return hasattr(prepared, "py_func")


def _compile(function: Any, options: dict[str, Any]) -> Any:
    njit = functools.partial(_numba().njit, nogil=True, no_cfunc_wrapper=True, **options)
    try:
        compiled = njit(cache=True)(function)
    except RuntimeError:  # numba found no folder that it may write its cache to
        compiled = njit()(function)
    return compiled if _is_plain(function.__annotations__.get("return", Any)) else _HoldingCtrlC(compiled)


def _is_plain(kind: Any) -> bool:
    """Return whether a type holds only numbers, which numba hands back without running Python code."""
    return (
        all(map(_is_plain, get_args(kind))) if get_origin(kind) is tuple else kind in (None, bool, int, float)
    )


class _HoldingCtrlC:
    """Delays Ctrl-C until a kernel has returned.

    numba runs Python code to hand back an array. If KeyboardInterrupt is raised there, the process crashes.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)

    def __call__(self, *arguments: Any) -> Any:
        if threading.current_thread() is not threading.main_thread() or not callable(
            signal.getsignal(signal.SIGINT)
        ):
            return self._compiled(*arguments)
        held: list[Any] = []
        handler: Any = signal.signal(signal.SIGINT, lambda *signalled: held.append(signalled))
        try:
            return self._compiled(*arguments)
        finally:
            signal.signal(signal.SIGINT, handler)
            if held:
                handler(*held[0])


@functools.cache
def _numba() -> Any:
    """Return the numba module, or None if it is missing or switched off."""
    began = time.monotonic()
    try:
        import numba.core.event
        import numba.extending
    except ImportError:
        return None
    if numba.config.DISABLE_JIT:
        return None
    from . import lowering  # noqa: F401  (it registers itself with numba)

    timer = numba.core.event.TimingListener()
    numba.core.event.register("numba:compiler_lock", timer)
    _compile_timers.extend([timer, types.SimpleNamespace(done=True, duration=time.monotonic() - began)])
    return numba


@functools.cache
def _source_hash(module: str) -> int:
    """Return a checksum of a kernel module and of every one that it imports."""
    text = Path(__file__).with_name(f"{module}.py").read_bytes()
    imported = re.findall(rb"^from \.(\w+) import", text, re.MULTILINE)
    imported += [b"lowering"] if module == "lanes" else []
    return zlib.crc32(text + repr([_source_hash(name.decode()) for name in imported]).encode())


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)
