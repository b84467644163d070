"""A clock for time limits and comparisons, which stands still while numba loads or compiles."""

import os
import time
from collections.abc import Callable
from typing import Any

_pauses: list[None] = []  # one item for each that is under way; those of several threads may overlap
_lost, _stopped_at = 0.0, 0.0


def clock() -> float:
    """Return seconds from some fixed time."""
    return (_stopped_at if _pauses else time.monotonic()) - _lost


def pause() -> None:
    global _stopped_at
    if not _pauses:
        _stopped_at = time.monotonic()
    _pauses.append(None)


def resume() -> None:
    global _lost, _stopped_at
    if _pauses:
        now = time.monotonic()
        _lost, _stopped_at = _lost + now - _stopped_at, now
        _pauses.pop()


def off_the_clock(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a version of a function during which the clock stands still."""

    def uncounted(*arguments: Any) -> Any:
        pause()
        try:
            return function(*arguments)
        finally:
            resume()

    return uncounted


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pauses.clear)  # the threads that would end them are not inherited
