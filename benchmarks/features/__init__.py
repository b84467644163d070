"""Every public feature on three sizes of input, warm and in a new process.

A feature is a function marked with `@feature` in a module of this folder. Given a size, it makes an input and
returns the call to time: a function, or the arguments of the `fgraph` command as a list.
"""

import os
import pkgutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from ..harness import duration, header, in_new_process, job, race, row

FEATURES = {}


def feature(tiny, usual, unit):
    """Register a feature whose work should be in proportion to its size, which counts `unit`."""

    def register(function):
        FEATURES[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = (function, tiny, usual, unit)
        return function

    return register


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


def folder():
    """Return a folder for input and output files, which goes when the process ends."""
    return Path(_scratch().name)


def chosen(patterns):
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    warnings.simplefilter("ignore")
    return [name for name in FEATURES if not patterns or any(pattern in name for pattern in patterns)]


def call_for(name, size):
    call = FEATURES[name][0](size)
    if callable(call):
        return call
    command = [sys.executable, "-m", "fgraph", *map(str, call)]
    return partial(subprocess.run, command, check=True, capture_output=True)


@job
def features(*patterns):
    """warm times for a tiny input, a usual one and one ten times that. Growth of 1 is linear."""
    header("Feature", "Usual size", "Tiny", "Usual", "Ten times", "Growth")
    for name in chosen(patterns):
        _, tiny, usual, unit = FEATURES[name]
        times = [race(call_for(name, size), seconds=0.3)[0][0] for size in (tiny, usual, 10 * usual)]
        row(name, f"{usual:,} {unit}", *map(duration, times), f"{times[2] / times[1] / 10:.1f}")


def first_call(name, tiny):
    """Return the time of this process's first call, and the number of kernels that it compiled."""
    from fgraph.runtime import jit

    chosen(())
    jit.mode = "never"  # making the input must not compile for the call
    call, jit.mode = call_for(name, FEATURES[name][1 if tiny else 2]), "auto"
    cached = len([*Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")])
    began = time.monotonic()
    call()
    return time.monotonic() - began, len([*Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.nbc")]) - cached


@job
def first_calls(*patterns):
    """the first call in a new process with nothing cached, and then in a second process."""
    header("Feature", "Tiny, cold", "Usual, cold", "Kernels compiled", "Second process", "Kernels compiled")
    for name in chosen(patterns):
        with tempfile.TemporaryDirectory() as kernels:
            code = f"from {__name__} import first_call; print(list(first_call({name!r}, {{}})))"
            env = os.environ | {"NUMBA_CACHE_DIR": kernels}
            tiny, cold, second = (in_new_process(code.format(t), env=env)[1] for t in (True, False, False))
        row(name, duration(tiny[0]), duration(cold[0]), cold[1], duration(second[0]), second[1])
