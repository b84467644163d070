"""Each potential as a kind and one vector of numbers, and back."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...core.constraints import Allowed, And, AtMost, Cardinality, Exactly, NoisyOr, Or, Parity
from ...core.noisy_max import NoisyMax
from ...core.potentials import Block, Potential, Shape, Table
from ...core.smoothness import Potts, TruncatedLinear, TruncatedQuadratic
from ...core.trellis import Trellis
from ...errors import FormatError
from ...runtime.arrays import Floats
from .parts import Fields, array, cut, indices, integers, joined, require, value

MOST_TABULATED = 2**20  # entries, for a potential of the user's own class
MOST_STEPS = 2**26  # over the trellises of all counting and noisy-max factors


class Form(NamedTuple):
    """How one class is stored. `build` gets the numbers, and the states on each axis."""

    kind: str
    numbers: Callable[[Any], Any]
    build: Callable[[Floats, list[Any]], Potential]


def _whole(numbers: Floats) -> Any:
    require(((numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))).all(), "a count is not whole")
    return numbers.astype(np.int64).tolist()


def _one_whole(numbers: Floats) -> int:
    require(len(numbers) == 1, "a potential has the wrong count of numbers")
    return _whole(numbers)[0]


def _plain(make: Callable[[Floats], Potential]) -> Callable[[Floats, list[Any]], Potential]:
    return lambda numbers, states: make(numbers).bind((), states)


def _potts(weights: Floats, states: list[Any]) -> Potential:
    return Potts(weights).bind(weights.shape, states)


def _truncated(kind: str, cls: Any) -> Form:
    def build(numbers: Floats, states: list[Any]) -> Potential:
        return cls(numbers[1:], numbers[0]).bind(numbers[1:].shape, states)

    return Form(kind, lambda its: np.r_[its.cap, its.weight], build)


def _noisy_or_numbers(its: NoisyOr) -> Floats:
    rows = np.empty((its.table_count(), its.probabilities.shape[1] + 1))
    rows[:, :-1], rows[:, -1:] = its.probabilities, its.leak
    return rows


def _noisy_or(numbers: Floats, states: list[Any]) -> Potential:
    rows = numbers.reshape(-1, len(states))
    return NoisyOr(rows[:, :-1], rows[:, -1]).bind((len(rows),), states)


def _noisy_max(numbers: Floats, states: list[Any]) -> Potential:
    require(states and len(numbers) and numbers[0] in (0, 1), "a noisy-max has no order of levels")
    *effects, leak = np.split(numbers[1:].reshape(-1, len(states[-1])), np.cumsum([*map(len, states[:-1])], dtype=int))
    return NoisyMax(effects, leak.ravel(), numbers[0] == 1).bind((), states)


def _allowed(numbers: Floats, states: list[Any]) -> Potential:
    rows = numbers.reshape(-1, len(states) + 1)
    require((rows[:, :-1] < [*map(len, states)]).all(), "an allowed assignment has a state that does not exist")
    return Allowed(_whole(rows[:, :-1]), rows[:, -1]).bind((), states)


FORMS: dict[type, Form] = {
    Potts: Form("potts", lambda its: its.weight, _potts),
    TruncatedLinear: _truncated("truncated-linear", TruncatedLinear),
    TruncatedQuadratic: _truncated("truncated-quadratic", TruncatedQuadratic),
    Parity: Form("parity", lambda its: [its.odd], _plain(lambda odd: Parity(_one_whole(odd)))),  # type: ignore[arg-type]
    Or: Form("or", lambda _: [], _plain(lambda _: Or())),
    And: Form("and", lambda _: [], _plain(lambda _: And())),
    NoisyOr: Form("noisy-or", _noisy_or_numbers, _noisy_or),
    NoisyMax: Form(
        "noisy-max", lambda its: np.r_[its.reverse, np.vstack([*its.effects, its.leak]).ravel()], _noisy_max
    ),
    Cardinality: Form("cardinality", lambda its: its.weights, _plain(Cardinality)),
    Exactly: Form("exactly", lambda its: [len(its.weights) - 1], _plain(lambda k: Exactly(_one_whole(k)))),
    AtMost: Form("at-most", lambda its: [len(its.weights) - 1], _plain(lambda k: AtMost(_one_whole(k)))),
    Allowed: Form("allowed", lambda its: np.column_stack([its.rows, its.weights]), _allowed),
}
_CLASSES = {form.kind: cls for cls, form in FORMS.items()}


class Stored(NamedTuple):
    kind: str
    shape: Shape
    numbers: bytes  # so that equal potentials find each other in a dict, to the bit
    temperatures: tuple[float, ...] = ()


def stored(block: Block) -> Stored:
    potential: Any = block.potential
    if type(potential) is not Table and type(potential) not in FORMS:
        potential = _tabulated(block)
    if type(potential) is Table:
        return Stored("log-table" if potential.is_log else "table", block.shape, potential.values.tobytes())
    form, true_states = FORMS[type(potential)], getattr(potential, "true_states", ())
    numbers = joined([true_states, form.numbers(potential)], float)
    return Stored(form.kind, block.shape, numbers.tobytes(), getattr(potential, "temperatures", ()))


def _tabulated(block: Block) -> Table:
    """A class of the user's own is code. Its table is the same factor, if that is small enough to write."""
    what = f"{type(block.potential).__name__}, which is Python code"
    if math.prod(block.shape) > MOST_TABULATED:
        raise FormatError(f"it cannot hold {what}, and its table would have over {MOST_TABULATED:,} entries")
    table = block.potential.table(block.shape)
    if block.conditional and not are_conditional([table], [block.shape]):
        raise FormatError(f"it cannot hold {what}, and the rows of its table do not sum to 1")
    return table


def are_conditional(potentials: list[Potential], shapes: list[Shape]) -> bool:
    """Return whether each sums to 1 over its last variable. Tables of one width are checked together."""
    tables: dict[int, list[Floats]] = {}
    with np.errstate(over="ignore"):
        for potential, shape in zip(potentials, shapes):
            if isinstance(potential, Table) and shape:
                weights = np.exp(potential.values) if potential.is_log else potential.values
                tables.setdefault(shape[-1], []).append(weights)
            elif not potential.conditional:
                return False
        sums = (joined(its, float).reshape(-1, width).sum(axis=1) for width, its in tables.items())
        return all(abs(its - 1).max() < 1e-9 for its in sums)


def potential_fields(potentials: list[Stored]) -> Fields:
    tempered = [i for i, its in enumerate(potentials) for _ in its.temperatures]
    _check_work([(its.kind, its.shape, np.frombuffer(its.numbers)) for its in potentials], tempered)
    return {
        "kinds": [its.kind for its in potentials],
        "sizes": integers(len(its.numbers) // 8 for its in potentials),
        "numbers": np.frombuffer(b"".join(its.numbers for its in potentials)),
        "tempered": integers(tempered),
        "temperatures": np.array([t for its in potentials for t in its.temperatures], float),
    }


def potentials_from(fields: Fields, shapes: dict[int, Shape]) -> list[Potential]:
    """`shapes` has the shape of the blocks that use each one."""
    kinds, numbers = value(fields, "kinds", list), array(fields, "numbers", float, None)
    require(shapes.keys() == set(range(len(kinds))), "its blocks and its potentials do not match")
    sizes = array(fields, "sizes", np.int64, len(kinds))
    parts = list(zip(kinds, map(shapes.__getitem__, range(len(kinds))), cut(numbers, sizes, "potentials")))
    weights, logs = (np.repeat(np.array([k == of for k in kinds], bool), sizes) for of in ("table", "log-table"))
    require(not (weights & (numbers < 0)).any(), "a weight is negative")
    require((~(weights | logs) | (numbers < np.inf)).all(), "a table has NaN or infinity")
    tempered = indices(fields, "tempered", None, len(kinds)).tolist()
    _check_work(parts, tempered)
    potentials = [_potential(*part) for part in parts]
    for i, temperature in zip(tempered, array(fields, "temperatures", float, len(tempered)).tolist()):
        potentials[i] = _tempered(potentials[i], shapes[i], temperature)
    return potentials


def _tempered(potential: Any, shape: Shape, temperature: float) -> Potential:
    require(0 < temperature < math.inf and getattr(potential, "one_path", False), "a temperature is out of place")
    potential = potential.tempered(shape, temperature)
    require(all(layer.logs.max() < np.inf for layer in potential.layers), "a temperature is too low")
    return potential


def entry_count(shape: Shape) -> int:
    require(len(shape) - shape.count(1) < 64, "a table is over too many variables")
    return math.prod(shape)


def _potential(kind: str, shape: Shape, numbers: Floats) -> Potential:
    if kind in ("table", "log-table"):
        size = entry_count(shape)
        require(len(numbers) and not len(numbers) % size, "a table does not fit its variables")
        return Table(numbers.reshape(-1, size), kind == "log-table")
    if kind not in _CLASSES:
        raise FormatError(f"this fgraph knows no potential of the kind {kind!r:.60}; upgrade fgraph")
    cls, states = _CLASSES[kind], list[Any](map(range, shape))
    if issubclass(cls, Trellis) and cls.binary:
        # The file says which state is true, so its meaning does not hang on how a release reads state names.
        true_states, numbers = _whole(numbers[: len(shape)]), numbers[len(shape) :]
        fine = len(true_states) == len(shape) and set(true_states) <= {0, 1} and set(shape) == {2}
        require(fine, f"a potential of the kind {kind!r} needs variables with two states")
        states = [(False, True) if true else (True, False) for true in true_states]
    return FORMS[cls].build(numbers, states)


def _check_work(potentials: list[tuple[str, Shape, Floats]], tempered: list[int]) -> None:
    """A few numbers can describe a trellis that would take hours to build."""
    work = [_trellis_size(*its) for its in potentials]
    if not (total := sum(work) + sum(work[i] + len(potentials[i][2]) for i in tempered)) <= MOST_STEPS:
        raise FormatError(f"its structured factors have {total:.3g} steps, and the limit is {MOST_STEPS:,}")


def _trellis_size(kind: str, shape: Shape, numbers: Floats) -> float:
    if kind == "noisy-max":
        return len(numbers) * math.prod(shape[-1:])
    if kind not in ("cardinality", "exactly", "at-most") or len(numbers) <= len(shape):
        return 0
    return len(shape) * (len(numbers) - len(shape) if kind == "cardinality" else abs(float(numbers[-1])) + 1)
