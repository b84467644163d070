"""The Bayesian Interchange Format (BIF 0.15), as bnlearn, aGrUM and JavaBayes write it.

    variable Wet { type discrete [ 2 ] { no, yes }; }
    probability ( Wet | Rain ) { (no) 0.9, 0.1; (yes) 0.2, 0.8; }

In place of rows, a block may give a `default` row, or a whole `table` in which the child runs slowest.
"""

import re
import warnings
from bisect import bisect
from itertools import product

from ..core.text import listing
from ..errors import ModelError
from ..models.bayesian import BayesianNetwork
from .cpds import first_parent_fastest
from .draft import Arrange, Draft, DraftNode
from .numerals import as_lines
from .rows import RowsByState, transposed
from .source import Source
from .spelling import UNPRINTABLE, Naming, Spelled

_QUOTED = r'"[^"\n]*+"'
# A property is free text up to its semicolon, which some programs leave out at the end of a line.
_PROPERTY = r'(?:(?<=[{;\n])|(?<=\*/))[ \t]*+property\s(?:[^;"\n{}]++|"[^"]*+"|\{[^{}\n]*+\})*+;?'
_NOT_MODEL = re.compile(rf'(?=["/ \tp])(?:{_QUOTED}|(//.*|/\*(?s:.*?)(?:\*/|\Z))|({_PROPERTY}))')
_COMMENT = re.compile(r"/(?:/.*|\*(?s:.*?)(?:\*/|\Z))")
_TEXT = rf'(?:[^{{}}"]++|{_QUOTED})*+'
_BLOCK = re.compile(
    rf"\s*+(?:variable\s*+(?P<name>{_TEXT})\{{\s*+type\s++discrete\s*+\[\s*+(?P<count>\d{{1,9}})\s*+\]\s*+=?\s*+"
    rf"\{{(?P<states>{_TEXT})\}}[\s;]*+\}}"
    rf"|probability\s*+\((?P<family>{_TEXT})\{{(?P<body>{_TEXT})\}}"
    rf"|network{_TEXT}\{{{_TEXT}\}});?"
)
_ENTRY = re.compile(
    rf'[\s;]*+(?:\((?P<row>(?:[^;"]|{_QUOTED})*)\)|(?P<word>table|default))(?P<numbers>[^;()]*+)(?:;|\Z)'
)
_NAME = re.compile(r'"([^"]*)"|([^\s,|"]+)')
_BARE = re.compile(r"(?!(?:property|table|default|variable|probability|network|type)$)(?:[\w.+<>=%-]|/(?!/))+")
_NAMING = Naming(f'[^"{UNPRINTABLE}]+', "a name in BIF is not empty, and has no double quote or control character")
_FUNCTION_MAX = re.compile(r"function\W+max\b")


def read_bif(source: Source) -> BayesianNetwork:
    """Read a Bayesian network."""
    if re.match(r"\s*+<", source.text):  # Weka gives XMLBIF this suffix too
        from .xmlbif import read_xmlbif

        return read_xmlbif(source)
    source, properties = _without_remarks(source)
    draft, blocks = Draft(source), _blocks(source)
    notes, ends = [""] * (len(blocks) + 1), [block.end() for block in blocks] if properties else []
    for position, text in properties:
        notes[bisect(ends, position)] += text
    for block, note in zip(blocks, notes):
        if block.lastgroup == "states":
            name = _declare(draft, block)
            if note:
                draft.place_by_property(name, note)
    for block, note in zip(blocks, notes):
        if block.lastgroup == "body":
            _read_family(source, draft, block, bool(_FUNCTION_MAX.search(note)))
    if any(map(_FUNCTION_MAX.search, notes)) and (unassessed := draft.unconnected()):
        # Microsoft's tools write no block for a node that has no arcs and no numbers yet.
        names = listing(node.name for node in unassessed)
        message = f"{source.path} gives no arcs or probabilities for {names}; uniform is assumed"
        warnings.warn(message, stacklevel=3)
        for node in unassessed:
            draft.add_uniform([node], node.where)
    return draft.finish(0)


def _without_remarks(source: Source) -> tuple[Source, list[tuple[int, str]]]:
    """Blank out comments and properties, keeping the line numbers. Return the properties with their places."""
    text, properties = source.text, []

    def blank(found: re.Match[str]) -> str:
        if found.lastindex == 2:
            properties.append((found.start(), found[0]))
        return found[0] if found[0][0] == '"' else ("\n" * found[0].count("\n")).rjust(len(found[0]))

    if "property" in text or "/" in text:
        # Past the last quote and property only comments are left, and those are far quicker to find.
        last = max(text.rfind('"'), text.rfind("property"))
        pieces, at = list[str](), 0
        while at <= last and (found := _NOT_MODEL.search(text, at)):
            pieces += text[at : found.start()], blank(found)
            at = found.end()
        text = "".join([*pieces, _COMMENT.sub(blank, text[at:])])
    return source._replace(text=text), properties


def _blocks(source: Source) -> list[re.Match[str]]:
    blocks, at = [], 0
    while block := _BLOCK.match(source.text, at):
        blocks.append(block)
        at = block.end()
    if rest := source.text[at:].strip():
        raise source.error(source.text.index(rest[0], at), _why_unreadable(rest))
    return blocks


def _why_unreadable(rest: str) -> str:
    start = " ".join(rest[:200].split())[:60]
    if rest.count("{") > rest.count("}"):
        return f"a closing brace is missing in or after {start!r}; the file may be cut short"
    if found := re.match(r"variable\s([^{}]*+)\{\s*+type\s++continuous", rest):
        return f"{found[1].strip():.60} is a continuous node; only discrete chance nodes can be read"
    if rest.startswith("variable"):
        return f"expected 'variable NAME {{ type discrete [ N ] {{ states }}; }}', but found {start!r}"
    return f"expected a network, variable or probability block, but found {start!r}"


def _names(text: str, count: int = -1) -> list[str]:
    """Split a list of names. Where commas give the `count` expected, a name may have spaces in it."""
    if text.count(",") == count - 1 and '"' not in text:
        return [name.strip() for name in text.split(",")]
    return [quoted or bare for quoted, bare in _NAME.findall(text)]


def _declare(draft: Draft, block: re.Match[str]) -> str:
    name, count = block["name"].strip().strip('"'), int(block["count"])
    states = _names(block["states"], count)
    if len(states) != count:
        cause = f"variable {name!r} should have {count} states, but lists {listing(states) or 'none'}"
        raise draft.error(block.start("name"), cause)
    draft.declare(name, states, block.start("name"))
    return name


def _read_family(source: Source, draft: Draft, block: re.Match[str], is_noisy_max: bool) -> None:
    header, where = block["family"].rstrip().removesuffix(")"), block.start("family")
    try:
        child, *family = [draft.nodes[name.strip()] for name in header.replace("|", ",").split(",")]
        family.append(child)
    except KeyError:  # quoted, or with no commas
        name, *parents = _names(header) or [""]
        family = draft.family(parents, name, where)
    if regular := _regular_rows(block["body"], family):
        draft.add_table(family, regular[0], where, regular[1])
    else:
        _read_entries(source, draft, block, family, is_noisy_max)


def _read_entries(
    source: Source, draft: Draft, block: re.Match[str], family: list[DraftNode], is_noisy_max: bool
) -> None:
    """Read a block's entries one by one, so that a fault has its own line."""
    where = block.start("family")
    rows, (at, end) = RowsByState(family), block.span("body")
    whole: list[str] | None = None
    while entry := _ENTRY.match(source.text, at, end):
        at, words = entry.end(), entry["numbers"].replace(",", " ").split()
        try:
            if whole is not None or (entry["word"] == "table" and rows.given.keys() - {None}):
                raise ModelError("these probabilities were given already")
            if entry["word"] == "table":
                whole, where = words, entry.start("numbers")
            else:
                rows.add(None if entry["word"] else _row_label(entry["row"], len(family) - 1), words)
        except ModelError as error:
            raise source.error(entry.start("numbers"), error) from None
    if rest := source.text[at:end].lstrip("; \t\n").rstrip():
        cause = f"expected a row, table or default that ends in ';', but found {rest!r:.40}"
        raise source.error(source.text.index(rest[0], at), cause)
    if whole is not None:
        draft.add_table(family, transposed(whole, rows.width), where)
        return
    if is_noisy_max:
        from .bif_noisy_max import add_noisy_max

        if add_noisy_max(draft, rows, where):
            return
    rows.add_to(draft, where)


def _row_label(text: str, count: int) -> list[str]:
    return _names(text, count) if text.strip() else []


def _regular_rows(body: str, family: list[DraftNode]) -> tuple[list[str], Arrange | None] | None:
    """Read the usual block, with every row in one of the two usual orders, a column at a time. Else return None."""
    parents, width = family[:-1], len(family[-1].states)
    words = body.replace(",", " ").replace("(", " ").replace(")", " ").replace(";", " ; ").split()
    if not parents:
        fits = len(words) == width + 2 and words[0] == "table" and words[-1] == ";"
        return (words[1:-1], None) if fits else None
    stride, count = len(parents) + width + 1, body.count("(")
    if not count or len(words) != count * stride or words[stride - 1 :: stride].count(";") != count:
        return None
    first_fastest = len(parents) > 1 < count and words[0] != words[stride]
    run = 1
    for axis in range(len(parents)) if first_fastest else range(len(parents) - 1, -1, -1):
        cycle = list(parents[axis].states)
        if run * len(cycle) > count:
            return None
        if run > 1:
            cycle = _stretched(cycle, run)
        run = len(cycle)
        if words[axis::stride] != cycle * (count // run):
            return None
    if run != count:
        return None
    if width > 8:
        for dropped in range(len(parents)):
            del words[:: stride - dropped]
        del words[width :: width + 1]
    else:
        numbers, words = words, [""] * (count * width)
        for state in range(width):
            words[state::width] = numbers[len(parents) + state :: stride]
    return words, first_parent_fastest if first_fastest else None


def _stretched(states: list[str], run: int) -> list[str]:
    column: list[str] = []
    for state in states:
        column += [state] * run
    return column


def write_bif(network: BayesianNetwork) -> str:
    """Return the dialect of bnlearn, with a row for each combination of parents."""
    spelled = Spelled(network, _NAMING, _NAMING)
    words = {word for its in (spelled.names, *spelled.states) for word in its}
    quote = {word: word if _BARE.fullmatch(word) else f'"{word}"' for word in words}.__getitem__
    names, states = [*map(quote, spelled.names)], [[*map(quote, its)] for its in spelled.states]
    parts = ["network unknown {\n}\n"]
    for name, its, position in zip(names, states, spelled.position_properties()):
        note = position and f"  property {position};\n"
        parts.append(f"variable {name} {{\n  type discrete [ {len(its)} ] {{ {', '.join(its)} }};\n{note}}}\n")
    for name, parents, table in zip(names, spelled.parents, spelled.tables()):
        rows = as_lines(table, ", ")
        if not parents:
            parts.append(f"probability ( {name} ) {{\n  table {rows[0]};\n}}\n")
            continue
        labels = map(", ".join, product(*[states[parent] for parent in parents]))
        body = ";\n  (".join(map(") ".join, zip(labels, rows)))
        given = ", ".join([names[parent] for parent in parents])
        parts.append(f"probability ( {name} | {given} ) {{\n  ({body};\n}}\n")
    return "".join(parts)


def write_javabayes(network: BayesianNetwork) -> str:
    """Return the dialect of JavaBayes, with quoted names, no commas, and whole tables."""
    spelled, parts = Spelled(network, _NAMING, _NAMING), ['network "unknown" {\n}\n']
    for name, its, position in zip(spelled.names, spelled.states, spelled.position_properties()):
        states, note = '" "'.join(its), position and f'\tproperty "{position}" ;\n'
        parts.append(f'variable "{name}" {{\n\ttype discrete[{len(its)}] {{ "{states}" }};\n{note}}}\n')
    for name, parents, table in zip(spelled.names, spelled.parents, spelled.tables()):
        family = '" "'.join([name, *[spelled.names[parent] for parent in parents]])
        numbers = "\n\t\t".join(as_lines(table.reshape(-1, table.shape[-1]).T))
        parts.append(f'probability ( "{family}" ) {{\n\ttable\n\t\t{numbers} ;\n}}\n')
    return "".join(parts)
