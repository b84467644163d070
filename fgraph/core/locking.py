"""Things that refuse to be changed, and say what to do instead.

Models keep what they derive from their tables. A change in place would be seen by some algorithms and not by others.
"""

import copy
from typing import Any, NoReturn, Self

import numpy as np

from ..errors import ModelError

HOW_TO_CHANGE = (
    "change a copy, and make a new factor or model from that; in a Bayesian network, use add_cpd(..., replace=True)"
)


def _unless_locked(name: str) -> Any:
    def change(self: np.ndarray, *arguments: Any, **options: Any) -> Any:
        if not self.flags.writeable:
            raise ModelError(f"these numbers are read-only; {HOW_TO_CHANGE}")
        getattr(np.ndarray, name)(self, *arguments, **options)
        return self if name.startswith("__i") else None

    return change


class Locked(np.ndarray):
    """A read-only array whose error says how to make the change. What is computed from it is a plain array."""

    __setitem__ = _unless_locked("__setitem__")
    __iadd__ = _unless_locked("__iadd__")
    __isub__ = _unless_locked("__isub__")
    __imul__ = _unless_locked("__imul__")
    __itruediv__ = _unless_locked("__itruediv__")
    __ipow__ = _unless_locked("__ipow__")
    fill = _unless_locked("fill")

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def locked(array: Any) -> np.ndarray:
    """Return a read-only view of an array."""
    view = np.asarray(array).view(Locked)
    view.flags.writeable = False
    return view


class LockedDict(dict[Any, Any]):
    """A dict that was made for the caller, so that changing it would change nothing."""

    def __init__(self, items: Any, advice: str) -> None:
        super().__init__(items)
        self._advice = advice

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ModelError(self._advice)

    __setitem__ = __delitem__ = update = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)


class KeepsLocks:
    """pickle and deepcopy make every array writeable. This locks again those that were read-only."""

    def __getstate__(self) -> tuple[dict[str, Any], list[str]]:
        held = vars(self)
        return held, [name for name, its in held.items() if isinstance(its, np.ndarray) and not its.flags.writeable]

    def __setstate__(self, state: tuple[dict[str, Any], list[str]]) -> None:
        held, read_only = state
        vars(self).update(held)
        for name in read_only:
            held[name].flags.writeable = False


class Fixed(KeepsLocks):
    """An object whose attributes are set once."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) and name != "training":
            raise ModelError(
                f"this {type(self).__name__} cannot be changed; make a new one with the {name} that you want"
            )
        super().__setattr__(name, value)

    def _changed(self, **attributes: Any) -> Self:
        """Return a copy with these attributes."""
        other = copy.copy(self)
        vars(other).update(attributes)
        return other
