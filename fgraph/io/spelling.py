"""What the writers share: a model's numbers and names as text, or an error that says what cannot be written."""

import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..core.model import Model
from ..core.packing import Packed
from ..core.potentials import Block, Table
from ..core.text import label, listing
from ..core.variables import Variables
from ..errors import FormatError, TooLargeError
from ..models.bayesian import BayesianNetwork
from ..runtime.arrays import Floats
from .source import MAX_AXES, MAX_ENTRIES

# No format holds control characters, and UTF-8 does not hold lone surrogates.
UNPRINTABLE = "\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff"
IDENTIFIER = r"[^\W\d]\w*"
LETTER_FIRST = r"[^\W\d_]\w*"


def factor_title(packed: Packed, block: Block, row: int = 0) -> str:
    index = next(i for i, other in enumerate(packed.blocks) if other is block)
    name = packed.factor_name(int(packed.block_start[index]) + row)
    scope = listing(map(packed.variables.name, block.scopes[row].tolist()))
    return f"factor {name:.100}" + ("" if block.conditional else f" over ({scope})")


def weights(packed: Packed, blocks: Sequence[Block]) -> list[Floats]:
    """Return each block's tables as plain weights, [1 or factors, entries]."""
    found, entries = [], 0
    for block in blocks:
        entries += math.prod(block.shape) * len(block.scopes)
        try:
            if entries > MAX_ENTRIES or len(block.shape) > MAX_AXES:
                raise TooLargeError
            table = block.potential.table(block.shape)
        except TooLargeError:
            raise FormatError(
                f"{factor_title(packed, block)} must be written as a table, and would take the file past "
                f"the limit of {MAX_ENTRIES:,} entries; a .fgraph file holds it as it is"
            ) from None
        found.append(_exponentiated(packed, block, table) if table.is_log else table.values)
    return found


def _exponentiated(packed: Packed, block: Block, table: Table) -> Floats:
    beyond = (table.values > 709.78) | ((table.values < -708.39) & (table.values > -np.inf))
    if beyond.any():
        row, entry = np.argwhere(beyond)[0].tolist()
        raise FormatError(
            f"{factor_title(packed, block, row)} has the log weight {table.values[row, entry]:.6g}, and this "
            "format's plain weights cannot hold that; a .fgraph file holds logs"
        )
    return np.exp(table.values)


class Naming(NamedTuple):
    """The names that a format holds: a pattern, and the same in words."""

    pattern: str
    rule: str

    def spell(self, names: Iterable[Any], what: str) -> list[str]:
        """Return the names as text, or raise if one would not read back as itself."""
        texts, fits = [], re.compile(self.pattern).fullmatch
        for name in names:
            if not isinstance(name, (str, int, Real, np.bool_)):
                raise _unwritable(what, name, "is not text or a number")
            texts.append(str(name))
            if not fits(texts[-1]):
                raise _unwritable(what, name, f"cannot be written, as {self.rule}")
        if len(set(texts)) < len(texts):
            seen: dict[str, int] = {}
            twice = next(text for i, text in enumerate(texts) if seen.setdefault(text, i) != i)
            raise _unwritable(what, twice, "is spelled like another")
        return texts


class NameFault(FormatError):
    """A name does not suit the format, which `renamed` would mend."""


def _unwritable(what: str, name: Any, cause: str) -> NameFault:
    return NameFault(f"{what} {name!r} {cause}; use a .fgraph file, or rename=True (--rename)")


class Spelled:
    """A Bayesian network with its names as text. Every list has an item for each variable, in order."""

    def __init__(self, network: BayesianNetwork, variables: Naming, states: Naming) -> None:
        self.packed = network.pack()
        self.names = variables.spell(network.variables, "the variable")
        if not self.names:
            raise FormatError("the network has no variables")
        self.states = self._states(states)
        self.blocks = [network._blocks[network._cpds[number]] for number in range(len(self.names))]
        self.parents = [network._parents[number] for number in range(len(self.names))]
        self.positions = [_position(network, name) for name in network.variables]

    def _states(self, naming: Naming) -> list[list[str]]:
        spelled, known = [], dict[Any, list[str]]()
        for number, name in enumerate(self.names):
            states = self.packed.variables.states(number)
            # 1 equals True, but is spelled otherwise.
            key = (states, *map(type, states)) if isinstance(states, tuple) else states
            if key not in known:
                known[key] = naming.spell(states, f"in {name!r}, the state")
            spelled.append(known[key])
        return spelled

    def tables(self) -> list[Floats]:
        """Each CPD's probabilities, with an axis for each parent and then the child's."""
        flat = weights(self.packed, self.blocks)
        return [table.reshape(block.shape) for table, block in zip(flat, self.blocks)]

    def position_properties(self) -> list[str]:
        """Each "position = (x, y)", with y down as JavaBayes has it, or ""."""
        return [
            "position = ({}, {})".format(*(repr(z).removesuffix(".0") for z in (at[0], 0.0 - at[1]))) if at else ""
            for at in self.positions
        ]

    def pixels(self) -> list[tuple[float, float] | None]:
        """The positions for a format of whole pixels. A picture that rounding would spoil is enlarged."""
        known = np.array([at for at in self.positions if at]).reshape(-1, 2)
        if len(known) < 2 or not 0 < (extent := np.ptp(known, axis=0).max()) < 50:
            return self.positions
        scale = 150 * math.sqrt(len(known)) / max(extent, 1e-100)
        return [at and (at[0] * scale, at[1] * scale) for at in self.positions]


def _position(model: Model, name: Any) -> tuple[float, float] | None:
    if (place := model.positions.get(name)) is None:
        return None
    try:
        x, y = map(float, place)
        if abs(x) < 1e100 and abs(y) < 1e100:
            return x, y
    except (TypeError, ValueError):
        pass
    raise FormatError(f"the position of {name!r} must be two finite numbers, not {place!r}")


def renamed(network: BayesianNetwork, path: str) -> BayesianNetwork:
    """Return a copy in which every name is an identifier, which all formats hold. Warn of what changed."""
    changes: list[str] = []
    pairs = zip(network.variables, identifiers(network.variables, "x", changes))
    other = with_names(network, {old: [new, *identifiers(network.states(old), "s", changes)] for old, new in pairs})
    warnings.warn(f"{path}: renamed {listing(dict.fromkeys(changes), 20, str)}", stacklevel=3)
    return other


def with_names(network: BayesianNetwork, names: Mapping[Any, Sequence[Any]]) -> BayesianNetwork:
    """Return a copy with other names. Each variable maps to its own, followed by those of its states."""
    other = network.copy()
    other._variables, other._packed, other.positions = Variables(), None, {}
    for old, (new, *states) in names.items():
        other.add_variable(new, states)
        other.positions |= {new: network.positions[old]} if old in network.positions else {}
    return other


def identifiers(names: Sequence[Any], prefix: str, changes: list[str]) -> list[str]:
    fit = {name for name in names if isinstance(name, str) and re.fullmatch(LETTER_FIRST, name)}
    taken, result = set(fit), list[str]()
    for name in names:
        new = name
        if name not in fit:
            stem = re.sub(r"\W+", "_", label(name).replace("<", "lt_").replace(">", "gt_")).strip("_")
            new = stem = stem if re.fullmatch(LETTER_FIRST, stem) else prefix + stem
            while new in taken:
                new, stem = f"{stem}_{len(result)}", f"{stem}_"
            changes.append(f"{name!r} to {new}")
        taken.add(new)
        result.append(new)
    return result
