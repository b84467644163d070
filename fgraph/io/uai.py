"""The model format of the UAI inference competitions. Variables are named 0, 1, ..., and so are their states.

A model is MARKOV or BAYES, the variable count, each one's states, the factor count, each scope, and then
each table as its size and its entries, with the scope's last variable running fastest.
"""

import math
import re
import warnings
from itertools import accumulate, pairwise

import numpy as np

from ..core.model import Model
from ..core.potentials import RESIDUE, Shape, Table
from ..errors import FormatError, OptionError
from ..models.bayesian import BayesianNetwork
from ..models.markov import MarkovNetwork
from ..runtime.arrays import Floats
from .cpds import a_cycle, add_cpds, first_parent_fastest, rescale_rows
from .numbered import fill, table_texts
from .source import MAX_AXES, MAX_ENTRIES, Source
from .spelling import weights
from .words import Words

# aGrUM's layout to the very line, with a variable's name after each scope.
_BY_AGRUM = re.compile(r"BAYES\n\d++\n[\d ]++\n\d++\n(?:(?:\d++ )++  # .*+\n)++\n\n\d++\n  \d")
# pgmpy leaves one blank line, and ends the last line with nothing.
_BY_PGMPY = re.compile(r"BAYES\n(?:[\d ]++\n)++(?:\n\d++\n[^\n]++)++")
_MARKOV_BY_AGRUM = re.compile(r"MARKOV\n\d+ # nbr Nodes\n")


def read_uai(source: Source, table_order: str | None) -> BayesianNetwork | MarkovNetwork:
    """Read a model. It is a Bayesian network if the file says BAYES and its tables make one."""
    words = Words(source)
    (kind,) = words.take(1, "the header")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"expected MARKOV or BAYES, but found {kind!r:.40}")
    cards = words.integers(words.integer("the variable count"), "a variable's state count", 1)
    if sum(cards) > MAX_ENTRIES:
        raise words.error(f"the variables have {sum(cards):,} states in all, and the limit is {MAX_ENTRIES:,}")
    scopes = _scopes(words, len(cards))
    shapes = [tuple([cards[v] for v in scope]) for scope in scopes]
    is_bayes = kind.upper() == "BAYES"
    values = _tables(words, scopes, [*map(math.prod, shapes)], RESIDUE if is_bayes else 0.0)
    if is_bayes and (network := _as_bayesian(source, table_order, cards, scopes, shapes, values)):
        return network
    if table_order not in (None, "standard"):
        raise OptionError(f"{source.path}: table_order={table_order!r} is only for Bayesian networks")
    if (
        table_order is None
        and _MARKOV_BY_AGRUM.match(source.text)
        and not all(map(_is_symmetric, _split(values, shapes)))
    ):
        raise source.order_needed(
            "it was written by aGrUM, which lists a scope in another order than its table's, and does not record "
            "that one; convert the model with fg.from_pyagrum instead",
            standard="to read the tables as they stand",
        )
    markov = MarkovNetwork()
    fill(markov, dict(enumerate(cards)), scopes, shapes, values)
    return markov


def _as_bayesian(
    source: Source,
    table_order: str | None,
    cards: list[int],
    scopes: list[list[int]],
    shapes: list[Shape],
    values: Floats,
) -> BayesianNetwork | None:
    """Return the network, or None if the tables are not its CPDs."""
    fault = _fault(len(cards), scopes, shapes, values)
    if table_order == "pgmpy" or (table_order is None and (fault or _BY_PGMPY.fullmatch(source.text))):
        pairs = zip(_split(values, shapes), shapes)
        turned = np.concatenate([np.empty(0), *(table.reshape(shape[::-1]).T for table, shape in pairs)], None)
        fault_if_turned = _fault(len(cards), scopes, shapes, turned)
        if table_order == "pgmpy":
            if fault_if_turned:
                raise FormatError(f"{source.path}: in pgmpy's order, {fault_if_turned}")
            values, fault = turned, None
        elif not fault_if_turned and not np.array_equal(turned, values):
            raise source.order_needed(
                "its tables are conditional distributions if the child runs slowest, as pgmpy writes them, "
                "though the format says fastest",
                pgmpy="if pgmpy wrote it",
                standard="to read the tables as they stand",
            )
    if fault:
        # Competition files often fold evidence into their tables. The format defines the product either way.
        message = f"{source.path} says BAYES, but is read as a Markov network with its tables as they are"
        warnings.warn(f"{message}: {fault}", stacklevel=4)
        return None
    tables = _split(values, shapes)
    if max(map(len, scopes), default=0) > 2 and source.is_in_agrum_order(
        table_order, bool(_BY_AGRUM.match(source.text))
    ):
        tables = [*map(first_parent_fastest, tables, shapes)]
    network = BayesianNetwork()
    fill(network, dict(enumerate(cards)), [], [], values)
    add_cpds(network, scopes, shapes, [Table(table.reshape(1, -1), False) for table in tables])
    return network


def _split(values: Floats, shapes: list[Shape]) -> list[Floats]:
    ends = accumulate(map(math.prod, shapes), initial=0)
    return [values[start:stop].reshape(shape) for (start, stop), shape in zip(pairwise(ends), shapes)]


def _is_symmetric(table: Floats) -> bool:
    return all(np.array_equal(table, table.swapaxes(0, axis)) for axis in range(1, table.ndim))


def _scopes(words: Words, variables: int) -> list[list[int]]:
    count, scopes = words.integer("the factor count"), list[list[int]]()
    number = {str(v): v for v in range(variables)}.__getitem__
    arities, all_words = {str(n): n for n in range(MAX_AXES + 1)}, words.words
    for f in range(count):
        try:  # looking a word up both converts it and checks it
            end = words.at + 1 + arities[all_words[words.at]]
            scope = [*map(number, all_words[words.at + 1 : end])]
            words.at = end
        except LookupError:
            arity = words.integer(f"the size of the scope of factor {f}", 0, MAX_AXES)
            scope = words.integers(arity, f"a variable of factor {f}", 0, variables - 1)
        if len(set(scope)) < len(scope):
            raise words.error(f"a variable appears twice in factor {f}")
        scopes.append(scope)
    words.take(0, "the last scope")
    return scopes


def _tables(words: Words, scopes: list[list[int]], sizes: list[int], residue: float) -> Floats:
    """Return the entries of all the tables, end to end."""
    first, heads = words.at, []
    for f, size in enumerate(sizes):
        heads.append(words.at - first)
        if words.left > size and words.words[words.at] == str(size):
            words.at += size + 1
        elif (given := words.integer(f"the size of table {f}")) != size:
            raise words.error(f"table {f} has {given} entries, but variables {scopes[f]} need {size:,}")
        else:
            words.take(size, f"table {f}")
    words.finish("the last table")
    words.at = first
    return np.delete(words.weights(words.left, "the tables", residue), heads)


def _fault(count: int, scopes: list[list[int]], shapes: list[Shape], values: Floats) -> str | None:
    """Return why the tables are not the CPDs of a network. If they are, rounded rows are rescaled in place."""
    parents = {scope[-1]: scope[:-1] for scope in scopes if scope}
    if not len(parents) == len(scopes) == count:
        return "each variable should be the last in one scope"
    if a_cycle([parents[v] for v in range(count)]):
        return "the arcs make a cycle"
    sizes, widths = np.array([*map(math.prod, shapes)], int), np.array([shape[-1] for shape in shapes], int)
    if fault := rescale_rows(values, widths.repeat(sizes // widths)):
        return f"a row of table {np.searchsorted(sizes.cumsum(), fault[0], 'right')} sums to {fault[1]:.6g}"
    return None


def write_uai(model: Model) -> str:
    """Return BAYES for a Bayesian network, with each variable's table in its turn, and otherwise MARKOV."""
    packed = model.pack()
    kind, blocks = "MARKOV", list(packed.blocks)
    if isinstance(model, BayesianNetwork):
        kind, blocks = "BAYES", [blocks[model._cpds[v]] for v in range(len(packed.cards))]
    tables = table_texts(blocks, weights(packed, blocks), lambda line: f"\n{line.count(' ') + 1}\n{line}")
    scopes = [" ".join(map(str, [len(scope), *scope])) for block in blocks for scope in block.scopes.tolist()]
    cards = " ".join(map(str, packed.cards.tolist()))
    return "\n".join([kind, str(len(packed.cards)), cards, str(len(scopes)), *scopes, *tables, ""])
