"""A progress bar that appears only when a job is slow and a person is watching."""

import sys
import time
from typing import Any, Self

from .threads import stop_if_abandoned

_DELAY = 1.5


class Progress:
    """Use as a context manager, and call `advance` with each amount of work done."""

    def __init__(self, title: str, total: float) -> None:
        self._title, self._total, self._done = title, total, 0.0
        self._show_at = time.monotonic() + _DELAY
        self._bar: Any = None

    def advance(self, amount: float) -> None:
        stop_if_abandoned()
        self._done = min(self._done + amount, self._total)
        if self._bar is not None:
            self._bar.update(self._done - self._bar.n)
        elif time.monotonic() > self._show_at and _watched():
            from tqdm import tqdm

            layout = "{l_bar}{bar}| {remaining} left"
            self._bar = tqdm(desc=self._title, total=self._total, initial=self._done, leave=False, bar_format=layout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
