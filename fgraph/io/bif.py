"""The Bayesian Interchange Format (BIF 0.15), as bnlearn, aGrUM and JavaBayes write it.

    variable Wet { type discrete [ 2 ] { no, yes }; }
    probability ( Wet | Rain ) { (no) 0.9, 0.1; (yes) 0.2, 0.8; }

In place of rows, a block may give a `default` row, or a whole `table` in which the child runs slowest.
"""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..core.errors import ModelError
from ..core.text import listing
from ..core.variables import Variables
from ..models.bayesian import BayesianNetwork
from .networks import Families
from .source import MAX_ENTRIES, Source

_QUOTED = r'"[^"\n]*+"'
# A property is free text up to its semicolon, which some programs leave out at the end of a line.
_PROPERTY = r'(?:(?<=[{;\n])|(?<=\*/))[ \t]*+property\s(?:[^;"\n{}]++|"[^"]*+"|\{[^{}\n]*+\})*+;?'
_NOT_MODEL = re.compile(rf"({_QUOTED})|//.*|/\*(?s:.*?)(?:\*/|\Z)|{_PROPERTY}")
_TEXT = rf'(?:[^{{}}"]++|{_QUOTED})*+'
_BLOCK = re.compile(
    rf"\s*+(?:variable\s*+(?P<name>{_TEXT})\{{\s*+type\s++discrete\s*+\[\s*+(?P<count>\d{{1,9}})\s*+\]\s*+"
    rf"\{{(?P<states>{_TEXT})\}}[\s;]*+\}}"
    rf"|probability\s*+\((?P<family>{_TEXT})\{{(?P<body>{_TEXT})\}}"
    rf"|network{_TEXT}\{{{_TEXT}\}});?"
)
_ENTRY = re.compile(
    rf'[\s;]*+(?:\((?P<row>(?:[^;"]|{_QUOTED})*)\)|(?P<word>table|default))(?P<numbers>[^;()]*+)(?:;|\Z)'
)
_NAME = re.compile(r'"([^"]*)"|([^\s,|"]+)')


class _Variable(NamedTuple):
    number: int
    states: dict[str, int]
    position: int


def read_bif(source: Source) -> BayesianNetwork:
    """Read a Bayesian network."""
    source, blocks = _blocks(source)
    variables, declared = Variables(), {}
    for block in blocks:
        if block.lastgroup == "states":
            name, states = _variable(source, block)
            if name in declared:
                raise source.error(block.start("name"), f"variable {name!r} is declared twice")
            declared[name] = _Variable(variables.add(name, tuple(states)).first, states, block.start("name"))
    if not declared:
        raise source.error(0, "the file declares no variables")
    families = Families(source, variables)
    for block in blocks:
        if block.lastgroup == "body":
            _family(source, block, variables, declared, families)
    return families.network([variable.position for variable in declared.values()])


def _blocks(source: Source) -> tuple[Source, list[re.Match[str]]]:
    """Blank out comments and properties, keeping the line numbers, and find the blocks."""
    text = source.text
    if "//" in text or "/*" in text or "property" in text:
        text = _NOT_MODEL.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
        source = source._replace(text=text)
    blocks, at = [], 0
    while block := _BLOCK.match(text, at):
        blocks.append(block)
        at = block.end()
    if rest := text[at:].strip():
        raise source.error(text.index(rest[0], at), _why_unreadable(rest))
    return source, blocks


def _why_unreadable(rest: str) -> str:
    start = " ".join(rest[:200].split())[:60]
    if rest.count("{") > rest.count("}"):
        return f"a closing brace is missing in or after {start!r}; the file may be cut short"
    if rest.startswith("variable"):
        return f"expected 'variable NAME {{ type discrete [ N ] {{ states }}; }}', but found {start!r}"
    return f"expected a network, variable or probability block, but found {start!r}"


def _names(text: str, count: int = -1) -> list[str]:
    """Split a list of names. Where commas give the `count` expected, a name may have spaces in it."""
    if text.count(",") == count - 1 and '"' not in text:
        return [name.strip() for name in text.split(",")]
    return [quoted or bare for quoted, bare in _NAME.findall(text)]


def _variable(source: Source, block: re.Match[str]) -> tuple[str, dict[str, int]]:
    name, count = block["name"].strip().strip('"'), int(block["count"])
    names = _names(block["states"], count)
    states = dict(zip(names, range(len(names))))
    if not len(states) == len(names) == count > 0 or "" in states:
        cause = (
            f"variable {name!r} should have {count} different states, but lists {listing(names) or 'none'}"
        )
        raise source.error(block.start("name"), cause)
    return name, states


def _family(
    source: Source,
    block: re.Match[str],
    variables: Variables,
    declared: dict[str, _Variable],
    families: Families,
) -> None:
    header, at = block["family"].rstrip().removesuffix(")"), block.start("family")
    try:
        try:
            child, *parents = [declared[name.strip()] for name in header.replace("|", ",").split(",")]
        except KeyError:  # quoted, or with no commas
            names = _names(header) or [""]
            for name in names:
                variables.number(name, ModelError)
            child, *parents = map(declared.__getitem__, names)
        indices, width = [parent.states for parent in parents], len(child.states)
        count = math.prod(map(len, indices))
        if len(families.words) + count * width > MAX_ENTRIES:
            raise ModelError(
                f"with this table the network would have more than the limit of {MAX_ENTRIES:,} entries"
            )
        rows, words = _regular_rows(block["body"], indices, count, width) or _any_entries(
            source, block, indices, count, width
        )
    except ModelError as error:
        raise source.error(at, error) from None
    families.add(
        [*[parent.number for parent in parents], child.number], [*map(len, indices), width], rows, words, at
    )


def _regular_rows(
    body: str, indices: list[dict[str, int]], count: int, width: int
) -> tuple[list[int], list[str]] | None:
    """Read the usual block, with one row for each combination of parents, a column at a time. Else return None."""
    words = body.replace(",", " ").replace("(", " ").replace(")", " ").replace(";", " ; ").split()
    columns = indices or [{"table": 0}]
    stride = len(columns) + width + 1
    if (
        len(words) != count * stride
        or words[stride - 1 :: stride].count(";") != count
        or body.count("(") != count * bool(indices)
    ):
        return None
    rows = [0] * count
    try:
        for index in columns:
            size = len(index)
            rows = [row * size + index[state] for row, state in zip(rows, words[::stride])]
            del words[::stride]
            stride -= 1
    except KeyError:
        return None
    del words[width::stride]
    return (rows, words) if len(set(rows)) == count else None


def _any_entries(
    source: Source, block: re.Match[str], indices: list[dict[str, int]], count: int, width: int
) -> tuple[Iterable[int], list[str]]:
    """Read a block entry by entry, so that a fault is reported at its own line."""
    given: dict[int, list[str]] = {}  # the default has the key -1
    at, end = block.span("body")
    while entry := _ENTRY.match(source.text, at, end):
        at, words = entry.end(), entry["numbers"].replace(",", " ").split()
        try:
            rows = (
                range(count)
                if entry["word"] == "table"
                else [-1 if entry["word"] else _row_number(entry["row"], indices)]
            )
            if len(words) != len(rows) * width:
                raise ModelError(f"expected {len(rows) * width} probabilities, but found {len(words)}")
            if not given.keys().isdisjoint(rows):
                raise ModelError("these probabilities were given already")
        except ModelError as error:
            raise source.error(entry.start("numbers"), error) from None
        given.update((row, words[i :: len(rows)]) for i, row in enumerate(rows))
    if rest := source.text[at:end].strip("; \t\n"):
        cause = f"expected a row, table or default that ends in ';', but found {rest!r:.40}"
        raise source.error(source.text.index(rest[0], at), cause)
    if -1 not in given and len(given) < count:
        raise ModelError(_missing(next(row for row in range(count) if row not in given), indices))
    return range(count), [word for row in range(count) for word in given.get(row) or given[-1]]


def _missing(row: int, indices: list[dict[str, int]]) -> str:
    states = []
    for index in indices[::-1]:
        row, state = divmod(row, len(index))
        states.append(list(index)[state])
    return (
        f"the row ({', '.join(states[::-1])}) is missing, and there is no default"
        if states
        else "the table is missing"
    )


def _row_number(label: str, indices: list[dict[str, int]]) -> int:
    names, row = _names(label, len(indices)), 0
    if len(names) != len(indices):
        raise ModelError(f"the row ({label}) should name a state for each of {len(indices)} parents")
    for name, index in zip(names, indices):
        if name not in index:
            raise ModelError(
                f"the row ({label}) has the state {name!r}, which is not one of {listing(index)}"
            )
        row = row * len(index) + index[name]
    return row
