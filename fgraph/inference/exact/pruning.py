"""Ways to shrink a problem before solving it, none of which changes the answer."""

import numpy as np

from ...core.tables import Tables
from ...runtime.arrays import Flags, Ints, filled, transpose
from ...runtime.jit import kernel


@kernel
def barren_factors(scope_start: Ints, scope: Ints, conditional: Flags, needed: Flags) -> Ints:
    """Return the CPDs that sum away to 1, children before their parents.

    A variable is barren when it is not `needed` and the only factor left on it is its own CPD.
    """
    degree, own = filled(len(needed), 0), filled(len(needed), -1)
    for v in scope:
        degree[v] += 1
    for f in range(len(conditional)):
        if conditional[f] and not needed[scope[scope_start[f + 1] - 1]]:
            own[scope[scope_start[f + 1] - 1]] = f
    found, count = np.empty(len(conditional), np.int64), 0
    for v in range(len(needed)):
        if degree[v] == 1 and own[v] >= 0:
            found[count] = own[v]
            count += 1
    done = 0
    while done < count:
        for i in range(scope_start[found[done]], scope_start[found[done] + 1] - 1):
            parent = scope[i]
            degree[parent] -= 1
            if degree[parent] == 1 and own[parent] >= 0:
                found[count] = own[parent]
                count += 1
        done += 1
    return found[:count]


@kernel
def prune_states(tables: Tables, alive: Flags) -> int:
    """Rule out every state that some factor gives only zeros (arc consistency).

    Return a variable that has no state left, which proves that Z = 0, or else -1.
    """
    cards, state_start, scope_start, scope = (tables.cards, tables.state_start, tables.scope_start, tables.scope)
    count = len(tables.first)
    on_start, on = transpose(scope_start, scope, len(cards))
    supported = filled(len(alive), 0)
    stack, waiting, top = np.empty(count, np.int64), filled(count, 0), 0
    for f in range(count - 1, -1, -1):
        waiting[f] = 1  # a factor with no zeros keeps this mark, so it is never visited
        if _has_zero(tables, f):
            stack[top] = f
            top += 1
    while top:
        top -= 1
        f = stack[top]
        _find_support(tables, f, alive, supported)
        for v in scope[scope_start[f] : scope_start[f + 1]]:
            lost, left = 0, 0
            for s in range(state_start[v], state_start[v + 1]):
                lost += alive[s] and not supported[s]
                left += supported[s]
                alive[s], supported[s] = supported[s], 0
            if left == 0:
                return v
            for i in range(on_start[v], on_start[v + 1] if lost else 0):
                if not waiting[on[i]]:
                    waiting[on[i]], stack[top] = 1, on[i]
                    top += 1
        waiting[f] = 0
    return -1


@kernel
def table_size(tables: Tables, f: int) -> int:
    size = 1
    for i in range(tables.scope_start[f], tables.scope_start[f + 1]):
        size *= tables.cards[tables.scope[i]]
    return size


@kernel
def with_zeros(tables: Tables) -> Ints:
    """Return 1 for each factor that has a zero, and 0 for the others."""
    found = filled(len(tables.first), 0)
    for f in range(len(found)):
        found[f] = _has_zero(tables, f)
    return found


@kernel
def _has_zero(tables: Tables, f: int) -> bool:
    zero = -np.inf if tables.is_log[f] else 0.0
    found = False
    for value in tables.values[tables.first[f] : tables.first[f] + table_size(tables, f)]:
        found |= value == zero
    return found and tables.scope_start[f + 1] > tables.scope_start[f]


@kernel
def _find_support(tables: Tables, f: int, alive: Flags, supported: Ints) -> None:
    """Mark the states that occur in some entry of factor f that is not zero and uses only live states."""
    cards, state_start, values = tables.cards, tables.state_start, tables.values
    scope = tables.scope[tables.scope_start[f] : tables.scope_start[f + 1]]
    zero = -np.inf if tables.is_log[f] else 0.0
    last, width, axes = state_start[scope[-1]], cards[scope[-1]], len(scope) - 1
    row = filled(axes, 0)  # the states of all variables but the last
    for entry in range(tables.first[f], tables.first[f] + table_size(tables, f), width):
        usable, used = True, False
        for axis in range(axes):
            usable &= alive[state_start[scope[axis]] + row[axis]]
        for s in range(width if usable else 0):
            allowed = alive[last + s] & (values[entry + s] > zero)
            supported[last + s] |= allowed
            used |= allowed
        for axis in range(axes if used else 0):
            supported[state_start[scope[axis]] + row[axis]] = 1
        for axis in range(axes - 1, -1, -1):
            row[axis] += 1
            if row[axis] < cards[scope[axis]]:
                break
            row[axis] = 0
