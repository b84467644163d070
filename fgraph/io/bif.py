"""The Bayesian Interchange Format (BIF 0.15), as bnlearn, aGrUM and JavaBayes write it.

    variable Wet { type discrete [ 2 ] { no, yes }; }
    probability ( Wet | Rain ) { (no) 0.9, 0.1; (yes) 0.2, 0.8; }

In place of rows, a block may give a `default` row, or a whole `table` in which the child runs slowest.
"""

import math
import re
from itertools import product

import numpy as np

from ..core.errors import ModelError
from ..core.text import listing
from ..kernels.arrays import Floats
from ..models.bayesian import BayesianNetwork
from .source import MAX_ENTRIES, Source, as_numbers

_QUOTED = r'"[^"\n]*+"'
# A property is free text up to its semicolon, which some programs leave out at the end of a line.
_NOT_MODEL = re.compile(
    rf'({_QUOTED})|//.*|/\*(?s:.*?)(?:\*/|\Z)|(?<=[{{;\n])[ \t]*+property\s(?:[^;"\n{{}}]++|"[^"]*+"|\{{[^{{}}\n]*+\}})*+;?'
)
_TEXT = rf'(?:[^{{}}"]++|{_QUOTED})*+'
_BLOCK = re.compile(
    rf"\s*+(?:variable\s*+(?P<name>{_TEXT})\{{\s*+type\s++discrete\s*+\[\s*+(?P<count>\d{{1,9}})\s*+\]\s*+"
    rf"\{{(?P<states>{_TEXT})\}}[\s;]*+\}}"
    rf"|probability\s*+(?P<family>\({_TEXT})\{{(?P<body>{_TEXT})\}}"
    rf"|network{_TEXT}\{{{_TEXT}\}});?",
    re.IGNORECASE,
)
_ENTRY = re.compile(
    rf"[\s;]*+(?:\((?P<row>(?:[^;\"]|{_QUOTED})*)\)|(?P<word>table|default))(?P<numbers>[^;()]*+)(?:;|\Z)",
    re.IGNORECASE,
)
_ROW = re.compile(r"\(([^()]*+)\)([^;()]*+);")
_NAME = re.compile(r'"([^"]*)"|([^\s,|"]+)')


def read_bif(source: Source) -> BayesianNetwork:
    """Read a Bayesian network."""
    text = source.text
    if "//" in text or "/*" in text or "property" in text:
        text = _NOT_MODEL.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
        source = source._replace(text=text)
    network, families, at, declared_at = BayesianNetwork(), [], 0, {}
    while block := _BLOCK.match(text, at):
        at = block.end()
        if block["family"]:
            families.append(block)
        elif block["count"]:
            declared_at[_declare(source, network, block)] = block.start("name")
    if rest := text[at:].strip():
        raise source.error(text.index(rest[0], at), _why_unreadable(rest))
    if not declared_at:
        raise source.error(at, "the file declares no variables")
    for block in families:
        declared_at.pop(_add_family(source, network, block), None)
    for name, position in declared_at.items():
        raise source.error(position, f"variable {name!r} has no probability block")
    return network


def _why_unreadable(rest: str) -> str:
    start = " ".join(rest[:200].split())[:60]
    if rest.count("{") > rest.count("}"):
        return f"a closing brace is missing in or after {start!r}; the file may be cut short"
    if rest.lower().startswith("variable"):
        return f"expected 'variable NAME {{ type discrete [ N ] {{ states }}; }}', but found {start!r}"
    return f"expected a network, variable or probability block, but found {start!r}"


def _names(text: str, count: int | None = None) -> list[str]:
    """Split a list of names. Where commas give the `count` expected, a name may have spaces in it."""
    if '"' not in text and (count is None or text.count(",") == count - 1):
        return (
            text.replace(",", " ").replace("|", " ").split()
            if count is None
            else [*map(str.strip, text.split(","))]
        )
    return [quoted or bare for quoted, bare in _NAME.findall(text)]


def _declare(source: Source, network: BayesianNetwork, block: re.Match[str]) -> str:
    name, count = block["name"].strip().strip('"'), int(block["count"])
    states = _names(block["states"], count)
    try:
        if len(states) != count or not all(states):
            raise ModelError(f"variable {name!r} should have {count} states, but lists {listing(states)}")
        network._variables.check_new(name)
        network.add_variable(name, states)
    except ModelError as error:
        raise source.error(block.start("name"), error) from None
    return name


def _add_family(source: Source, network: BayesianNetwork, block: re.Match[str]) -> str:
    header, variables = block["family"].strip().removeprefix("(").removesuffix(")"), network._variables
    names = [*map(str.strip, header.replace("|", ",").split(","))]
    child, *parents = names if all(map(variables.__contains__, names)) else _names(header) or [""]
    try:
        states = [variables.states(variables.number(name, ModelError)) for name in (*parents, child)]
        shape = [len(its) for its in states]
        if math.prod(shape) > MAX_ENTRIES:
            raise ModelError(
                f"the table of {child!r} would have {math.prod(shape):,} entries; the limit is {MAX_ENTRIES:,}"
            )
        table = _regular_rows(block["body"], states) if parents else None
        network.add_cpd(
            child, parents, (_any_entries(source, block, states) if table is None else table).reshape(shape)
        )
    except ModelError as error:
        raise source.error(
            block.start("family"), str(error).replace("; pass replace=True to change it", "")
        ) from None
    return child


def _regular_rows(body: str, states: list) -> Floats | None:
    """Read the usual block, which has one row for each parent combination, in bulk. Else return None."""
    *parents, own = states
    parts = _ROW.split(body)
    labels, numbers, count = parts[1::3], parts[2::3], math.prod(map(len, parents))
    if len(labels) != count or "".join(parts[::3]).strip():
        return None
    row_of = dict(zip(map(", ".join, product(*parents)), range(count)))
    words = " ; ".join(numbers).replace(",", " ").split()
    try:
        rows = [row_of.pop(label) for label in labels]
        if len(words) != count * (len(own) + 1) - 1:
            return None
        del words[
            len(own) :: len(own) + 1
        ]  # a row of the wrong length leaves a ";" behind, which is no number
        table = np.empty((count, len(own)))
        table[rows] = as_numbers(words).reshape(table.shape)
    except (KeyError, ValueError):
        return None
    return table


def _any_entries(source: Source, block: re.Match[str], states: list) -> Floats:
    """Read a block entry by entry, so that a fault is reported at its own line."""
    *parents, own = states
    table = np.zeros((math.prod(map(len, parents)), len(own)))
    given, default, (at, end) = np.zeros(len(table), bool), None, block.span("body")
    indices = [{state: i for i, state in enumerate(its)} for its in parents]
    while entry := _ENTRY.match(source.text, at, end):
        at, word = entry.end(), (entry["word"] or "").lower()
        try:
            values = as_numbers(entry["numbers"].replace(",", " ").split())
            if len(values) != (expected := table.size if word == "table" else len(own)):
                raise ValueError(f"expected {expected} probabilities, but found {len(values)}")
            rows = slice(None) if word else _row_number(entry["row"], indices)
            if given[rows].any() if word != "default" else default is not None:
                raise ValueError("these probabilities were given already")
        except ValueError as error:
            raise source.error(entry.start("numbers"), error) from None
        if word == "default":
            default = values
        else:
            table[rows], given[rows] = values.reshape(len(own), -1).T, True
    if rest := source.text[at:end].strip("; \t\n"):
        raise source.error(
            source.text.index(rest[0], at),
            f"expected a row, table or default ending in ';', but found {rest!r:.40}",
        )
    if default is not None:
        table[~given] = default
    elif not given.all():
        missing = np.unravel_index(given.argmin(), [len(its) for its in parents] or [1])
        row = ", ".join(its[i] for its, i in zip(parents, missing))
        raise ModelError(
            f"the row ({row}) is missing, and there is no default" if parents else "the table is missing"
        )
    return table


def _row_number(label: str, indices: list[dict[str, int]]) -> int:
    names, row = _names(label, len(indices)), 0
    if len(names) != len(indices):
        raise ValueError(f"the row ({label}) should name a state for each of {len(indices)} parents")
    for name, index in zip(names, indices):
        if name not in index:
            raise ValueError(
                f"the row ({label}) has the state {name!r}, which is not one of {listing(index)}"
            )
        row = row * len(index) + index[name]
    return row
