"""Check the variables of a table against its shape, and match their states to another table's."""

from collections.abc import Hashable, Sequence

from ..errors import ModelError
from .labels import Axis
from .text import listing
from .variables import Name, States, as_states


def matching_states(name: Name, ours: States, theirs: States) -> list[int] | None:
    """Return where each of `theirs` is among `ours`, or None if they match as they stand."""
    if ours is theirs or tuple(ours) == tuple(theirs):
        return None
    if set(ours) == set(theirs):
        return [ours.index(state) for state in theirs]
    if isinstance(ours, range) and len(ours) == len(theirs):  # states without names go by position
        return None
    raise ModelError(f"variable {name!r} has states {listing(theirs)} in one place, {listing(ours)} in another")


def _repeated(names: list[Name]) -> int | None:
    """Return the place of the first name that has come before."""
    seen: set[Name] = set()
    for i, name in enumerate(names):
        if isinstance(name, Hashable):  # any other is refused when it is declared
            if name in seen:
                return i
            seen.add(name)
    return None


def axis_states(axes: Sequence[Axis], shape: tuple[int, ...]) -> list[States]:
    """Check a table's shape against its scope. A variable whose states are not known takes them from it."""
    names, known = [axis.name for axis in axes], [axis.labels for axis in axes]
    if len(shape) != len(names):
        wanted = ", ".join("any" if states is None else str(len(states)) for states in known)
        raise ModelError(f"the table has shape {shape}, but needs one axis for each variable: ({wanted})")
    if (twice := _repeated(names)) is not None:
        raise ModelError(f"variable {names[twice]!r} appears twice")
    for name, states, size in zip(names, known, shape):
        if states is not None and len(states) != size:
            fits = all(its is None or len(its) == k for its, k in zip(known, (*shape[1:], shape[0])))
            hint = "; the table looks transposed, as its axes must follow the variables" if fits else ""
            raise ModelError(f"variable {name!r} has {len(states)} states, but its axis has length {size}{hint}")
    return [states or as_states(name, size) for name, states, size in zip(names, known, shape)]
