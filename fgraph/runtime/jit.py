"""Run a kernel as plain Python while its work is small, and compile the same source once it is not.

Importing numba and compiling take seconds, and a textbook answer should wait for neither. The
environment variable FGRAPH_JIT overrides the choice with "always" or "never".
"""

import functools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from ..errors import OptionError
from . import compiler, timing

P = ParamSpec("P")
R = TypeVar("R")
Constants = tuple[tuple[str, Any], ...]

# Work is counted in inner-loop steps, each about half a microsecond when interpreted.
_BUDGET, _BUDGET_WITH_NUMBA_LOADED = 200_000, 2_000  # for one kernel, over all queries
_STEPS_PER_LINE = 20_000  # these take half as long as compiling one line does
_AS_LONG_AS_LOADING = 1_500_000  # for all kernels, in one query
_MOST_PATIENCE = 3_000_000  # likewise; each process that runs this query will spend it again
_FROZEN = (int, float, tuple, np.ndarray)

mode = os.environ.get("FGRAPH_JIT") or "auto"
one_query = False  # the command line sets this: nothing will follow that could repay loading numba
_queries, _spent = 0, 0.0  # the user's calls so far, and the work of the last that was not compiled
_in_use: set[Any] = set()  # the kernels that have been compiled or loaded


class Kernel(Generic[P, R]):
    """A function over plain arrays that runs interpreted or compiled. Kernels may call each other."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function: Any = function
        self.fastmath = compiler.FASTMATH
        self.inline = "rows_of" in function.__code__.co_names  # vectors should stay in registers
        self._work: dict[Constants, float] = {}
        self._first_query: dict[Constants, int] = {}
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
        global _spent
        key = tuple(constants.items())
        if mode == "never":
            return self._interpreted(key)
        if key in self._compiled:
            return self._compiled[key]
        if mode not in ("auto", "always"):
            raise OptionError(f"FGRAPH_JIT must be 'always', 'never' or 'auto', not {mode!r}")
        total = self._work[key] = self._work.get(key, 0) + work
        is_first_query = self._first_query.setdefault(key, _queries) == _queries
        _spent += work
        if not (_is_worth_loading(total) and compiler.load()):
            return self._interpreted(key)
        with compiler.lock():
            compiled: Any = compiler.Compiled(self._copy(key, jitted=True), self.fastmath, self._interpreted(key))
            if not compiled.cache_files():
                # One query is often over, interpreted, long before the kernel would have compiled.
                is_quick = total < _STEPS_PER_LINE * self._lines and _spent < _MOST_PATIENCE
                if mode != "always" and is_first_query and is_quick:
                    return timing.off_the_clock(self._interpreted(key))
                compiler.explain_the_wait()
            _spent -= work
            _in_use.add(self)
            return self._compiled.setdefault(key, compiled)

    def _interpreted(self, constants: Constants) -> Callable[P, R]:
        return np.errstate(all="ignore")(self._copy(constants, jitted=False))

    def _with_callees(self) -> Iterator["Kernel[Any, Any]"]:
        found: dict[Kernel[Any, Any], None] = {self: None}
        for name in _names_in(self._function.__code__):
            if isinstance(callee := self._function.__globals__.get(name), Kernel) and callee is not self:
                found |= dict.fromkeys(callee._with_callees())
        return iter(found)

    @functools.cached_property
    def _fingerprint(self) -> Any:
        """Its code, and the constants that compiling will freeze into it."""
        function = self._function
        values = [function.__globals__.get(name) for name in _names_in(function.__code__)]
        frozen = [its.tobytes() if isinstance(its, np.ndarray) else its for its in values if isinstance(its, _FROZEN)]
        return _instructions(function.__code__), frozen, sorted(self.fastmath), self.inline

    @functools.cached_property
    def _lines(self) -> int:
        codes = {each._function.__code__ for each in self._with_callees()}
        return sum(len({line for _, _, line in code.co_lines()}) for code in codes)

    def _copy(self, constants: Constants, jitted: bool) -> Any:
        """Copy the function, with the constants and matching copies of its callees as its globals."""
        if (constants, jitted) not in self._copies:
            original = self._function
            names = original.__globals__ | dict(constants)
            for name in _names_in(original.__code__):
                if isinstance(names.get(name), Kernel) and names[name] is not self:
                    names[name] = names[name]._copy(constants, jitted)
            copy = types.FunctionType(
                original.__code__, names, original.__name__, original.__defaults__, original.__closure__
            )
            copy.__annotations__ = original.__annotations__
            if names.get(original.__name__) is self:  # it may call itself
                names[original.__name__] = copy
            if jitted:
                fingerprint = repr([constants, *(each._fingerprint for each in self._with_callees())])
                compiler.register(copy, fingerprint, self.fastmath, self.inline)
            self._copies[constants, jitted] = copy
        return self._copies[constants, jitted]


def _names_in(code: types.CodeType) -> list[str]:
    inner = [name for each in code.co_consts if isinstance(each, types.CodeType) for name in _names_in(each)]
    return [*code.co_names, *inner]


def _instructions(code: types.CodeType) -> Any:
    constants = [_instructions(each) if isinstance(each, types.CodeType) else each for each in code.co_consts]
    return code.co_code, code.co_names, constants


def _is_worth_loading(work: float) -> bool:
    """Return whether a kernel that has had this much work should be compiled, if that has been done before."""
    if mode == "always":
        return True
    if _in_use:
        return work > _BUDGET_WITH_NUMBA_LOADED
    return work > _BUDGET and not (one_query and _spent < _AS_LONG_AS_LOADING)


def begin_query() -> None:
    """Note a new call from the user. A kernel that a second one needs is likely to be needed again."""
    global _queries, _spent
    _queries, _spent = _queries + 1, _spent if one_query else 0.0


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a loop over arrays as a kernel. `function.prepare(work)` returns the version to call.

    That is plain Python while the `work`, in steps of the inner loop, is small, and compiled by numba once it is
    not. A kernel may call other kernels. It checks no indices, so validate its input first.

    >>> @fg.kernel
    ... def total(values):
    ...     result = 0.0
    ...     for value in values:
    ...         result += value
    ...     return result
    >>> float(total.prepare(3)(np.arange(3.0)))
    3.0
    """
    return Kernel(function)


def short_loops(marked: Kernel[P, R]) -> Kernel[P, R]:
    """Keep a kernel's sums and products in order. Vectorising one of only a few terms makes it slower."""
    marked.fastmath = {"contract"}
    return marked


def inlined(marked: Kernel[P, R]) -> Kernel[P, R]:
    """Compile a kernel into its callers. Passing it a tuple of many arrays could take longer than its work."""
    marked.inline = True
    return marked


def is_compiled(prepared: Any) -> bool:
    return isinstance(prepared, compiler.Compiled) and not prepared.has_failed
