"""Everything that `jit.py` asks of numba: loading it, compiling, and the cache on disk."""

import contextlib
import functools
import os
import signal
import sys
import threading
import traceback
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_origin

from . import timing

FASTMATH = {"contract", "reassoc", "nsz"}  # never "nnan" or "ninf": they would turn log 0 into NaN
_lock = threading.RLock()


@functools.cache
def load() -> Any:
    """Return the numba module, or None if it is missing or switched off."""
    return timing.off_the_clock(_import_numba)()


def _import_numba() -> Any:
    try:
        import numba.core.event
        import numba.extending
    except ImportError:
        return None
    if numba.config.DISABLE_JIT:
        return None
    from . import lowering  # noqa: F401  (it registers itself with numba)

    class Pausing(numba.core.event.Listener):
        def on_start(self, event: Any) -> None:
            timing.pause()

        def on_end(self, event: Any) -> None:
            timing.resume()

    numba.core.event.register("numba:compiler_lock", Pausing())
    return numba


def register(function: Any, fingerprint: str, fastmath: set[str], inline: bool) -> None:
    """Let compiled code call a function. The `fingerprint` must change with whatever it is compiled from."""
    # numba files its cache under this name, and would miss an edit to a callee's file.
    function.__qualname__ += f"_{zlib.crc32(fingerprint.encode(), _runtime_checksum()):08x}"
    load().extending.register_jitable(forceinline=inline, fastmath=fastmath, error_model="numpy")(function)


class Compiled:
    """A function that compiles, or loads from the cache, when it is first called.

    The cache only saves time, so damage to it is repaired. If compiling itself fails, the `plain` function takes over.
    """

    def __init__(self, function: Any, fastmath: set[str], plain: Callable[..., Any]) -> None:
        self._function, self._plain = function, plain
        self._njit = functools.partial(load().njit, nogil=True, fastmath=fastmath, error_model="numpy")
        self._holds_ctrl_c = not _is_plain(function.__annotations__.get("return", Any))
        self._remedies = [self._run_uncompiled, self._stop_caching, self._clear_cache]
        try:
            self.dispatcher = self._njit(cache=True)(function)
        except RuntimeError:  # numba found no folder that it may write its cache to
            self.dispatcher, self._remedies = self._njit()(function), [self._run_uncompiled]

    def __call__(self, *arguments: Any) -> Any:
        dispatcher = self.dispatcher
        try:
            return _holding_ctrl_c(dispatcher, arguments) if self._holds_ctrl_c else dispatcher(*arguments)
        except Exception as error:
            if dispatcher is self._plain or not _is_from_numba(error):
                raise
            with _lock:
                if dispatcher is self.dispatcher:
                    self._remedies.pop()(error)
        return self(*arguments)

    @property
    def has_failed(self) -> bool:
        return self.dispatcher is self._plain

    def cache_files(self) -> list[Path]:
        """Return what earlier processes have compiled of it."""
        folder = self.dispatcher.stats.cache_path
        return [] if folder is None else list(Path(folder).glob(f"*.{self._function.__qualname__}-*.nb[ic]"))

    def _clear_cache(self, _: Exception) -> None:
        for file in self.cache_files():
            with contextlib.suppress(OSError):
                file.unlink()
        self.dispatcher = self._njit(cache=True)(self._function)

    def _stop_caching(self, _: Exception) -> None:
        self.dispatcher = self._njit()(self._function)

    def _run_uncompiled(self, error: Exception) -> None:
        cause = str(error).strip().partition("\n")[0]
        message = f"fgraph could not compile {self._function.__name__}, so it runs slowly, as plain Python: {cause}"
        self.dispatcher, self._holds_ctrl_c = self._plain, False
        warnings.warn(message, stacklevel=2)


@functools.cache
def explain_the_wait() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("fgraph: compiling for a few seconds; later runs will reuse this", file=sys.stderr)


@functools.cache
def _runtime_checksum() -> int:
    return zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in ("compiler.py", "lowering.py")))


def _is_from_numba(error: Exception) -> bool:
    """Return whether it came while numba was loading or compiling, so that the kernel has not run."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(module.startswith("numba.") for module in modules) and not isinstance(error, (MemoryError, TimeoutError))


def _is_plain(kind: Any) -> bool:
    """Return whether a type holds only numbers, which numba hands back without running Python code."""
    if get_origin(kind) is tuple:
        return all(map(_is_plain, get_args(kind)))
    return kind in (None, bool, int, float)


def _holding_ctrl_c(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Delay Ctrl-C until a kernel has returned.

    numba runs Python code to hand back an array. If KeyboardInterrupt is raised there, the process crashes.
    """
    on_main_thread = threading.current_thread() is threading.main_thread()
    if not (on_main_thread and callable(signal.getsignal(signal.SIGINT))):
        return function(*arguments)
    held: list[Any] = []
    handler: Any = signal.signal(signal.SIGINT, lambda *signalled: held.append(signalled))
    try:
        return function(*arguments)
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


def lock() -> Any:
    return _lock


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_lock)
