"""Hugin's NET language, which SamIam, UnBBayes, bnlearn and Netica also write.

    node Wet { states = ("no" "yes"); position = (120 40); }
    potential (Wet | Rain) { data = ((0.9 0.1) (0.2 0.8)); }

A table runs fastest in the child, and slowest in the first parent. % starts a comment.
"""

import re
import warnings
from itertools import accumulate, pairwise
from operator import mul

from ..core.text import listing
from ..models.bayesian import BayesianNetwork
from .cpds import first_parent_fastest
from .draft import Draft, DraftNode, coordinates
from .numerals import as_text
from .source import MAX_DEPTH, Source
from .spelling import IDENTIFIER, UNPRINTABLE, Naming, Spelled

_STRING = r'"(?:[^"\\]++|\\(?s:.)?)*+(?:"|\Z)'
_UNCOMMENTED = re.compile(rf'((?:[^"%]++|{_STRING})*+)(?:%.*)?')
_VALUE = rf'(?:[^;"}}]++|{_STRING})*+'
_ATTRIBUTE = re.compile(rf"[\s;]*+([^\s=;{{}}]++)\s*+=\s*+({_VALUE})(?:;|(?=\}}))")
_OPENING = re.compile(r'[\s;]*+(?:potential\s*+\((?P<family>[^(){}"]*+)\)|(?P<words>[^{}=;"]*+))\s*+\{')
_CLOSING = re.compile(r"[\s;]*+\}")
_STATE = re.compile(r'"((?:[^"\\]++|\\(?s:.))*+)"|([^\s,"]++)')
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
# Old versions of aGrUM let the first parent run fastest, and then name it first in each row's comment.
_AGRUM_ORDER = re.compile(r"potential \( \w++ \| (\w++) ++\w[^%{}]*+\{[^%{}]*+% \1=")
_OBJECT_ORIENTED = "it is an object-oriented network; only a plain net, or one class with no instances, is read"
_NODES = Naming(IDENTIFIER, "a node's name in NET has only letters, digits and underscores, and no digit first")
_STATES = Naming(f"[^{UNPRINTABLE}]+", "a state in NET is not empty, and has no control character")
_PARENTHESES = str.maketrans("[],", "() ")

Attributes = dict[str, tuple[str, int]]  # each value, and where it starts


def read_hugin(source: Source, table_order: str | None) -> BayesianNetwork:
    """Read a Bayesian network: a net, or one class that has no instances of others."""
    original = source.text
    if "%" in original:
        source = source._replace(text="".join(_UNCOMMENTED.findall(original)))
    blocks = _blocks(source)
    about = next((its for opening, its in blocks if (opening["words"] or "").strip() == "net"), {})
    # Hugin scales rows itself, so its own files, with attributes named HR_, hold them just as they were typed.
    by_hugin = re.search(r"HR_\w{1,40}+ = ", original)
    draft = Draft(source, "weights" if by_hugin else "counts")
    y_down = any(name.startswith("UnBBayes") for name in about)
    by_agrum = "aGrUM" in about.get("software", ("",))[0]
    in_agrum_order = table_order == "agrum"
    if table_order is None and by_agrum and _AGRUM_ORDER.search(original):
        in_agrum_order = True
        message = f"{source.path} is read in aGrUM's order, first parent fastest, as its comments label the rows"
        warnings.warn(message, stacklevel=3)
    for opening, attributes in blocks:
        if opening["family"] is None and (words := opening["words"].split()) != ["net"]:
            _declare(draft, words, attributes, opening.start("words"))
            if "position" in attributes:
                draft.place(words[-1], coordinates(attributes["position"][0]), y_down)
    blank = []
    for opening, attributes in blocks:
        if opening["family"] is None:
            continue
        family = _family(draft, opening["family"], opening.start("family"))
        if "data" in attributes:
            _add_data(draft, family, *attributes["data"], "agrum" if in_agrum_order else table_order)
        else:
            _add_blank(draft, family, attributes, opening.start("family"))
            blank.append(family[-1].name)
    network = draft.finish(0)
    if blank:
        warnings.warn(f"{source.path} gives no data for {listing(blank)}; uniform is assumed", stacklevel=3)
    return network


def _blocks(source: Source) -> list[tuple[re.Match[str], Attributes]]:
    text, at, in_class = source.text, 0, False
    blocks: list[tuple[re.Match[str], Attributes]] = []
    while True:
        while in_class and (attribute := _ATTRIBUTE.match(text, at)):
            at = attribute.end()
        if not (opening := _OPENING.match(text, at)):
            if re.compile(r"\s*+instance\s").match(text, at):
                raise source.error(text.index("instance", at), _OBJECT_ORIENTED)
            break
        at, attributes = opening.end(), Attributes()
        kind = (opening["words"] or "").split()[:1]
        if kind == ["instance"] or (kind == ["class"] and (blocks or in_class)):
            raise source.error(opening.start("words"), _OBJECT_ORIENTED)
        if kind == ["class"]:
            in_class = True
            continue
        while attribute := _ATTRIBUTE.match(text, at):
            name, at = attribute[1], attribute.end()
            if name in attributes and name in ("states", "data"):
                raise source.error(attribute.start(1), f"{name} is given twice")
            attributes[name] = attribute[2], attribute.start(2)
        blocks.append((opening, attributes))
        at = _closed(source, at)
    at = _closed(source, at) if in_class else at
    if rest := text[at:].lstrip().lstrip(";").lstrip():
        raise source.error(len(text) - len(rest), f"expected a net, node or potential block, but found {rest!r:.40}")
    return blocks


def _closed(source: Source, at: int) -> int:
    if closing := _CLOSING.match(source.text, at):
        return closing.end()
    rest = source.text[at:].lstrip()
    cause = f"expected 'name = value;' or '}}', but found {rest!r:.40}" if rest else "expected '}'"
    raise source.error(len(source.text) - len(rest), cause + "; the file may be cut short" * ("}" not in rest))


def _declare(draft: Draft, words: list[str], attributes: Attributes, where: int) -> None:
    kinds = [word for word in words[:-1] if word != "discrete"]
    if kinds != ["node"]:
        for kind in {"continuous", "decision", "utility", "function", "temporal"}.intersection(kinds[:1]):
            raise draft.refuse(words[-1], kind, where)
        raise draft.error(where, f"expected a net, node or potential block, but found {' '.join(words)!r:.40}")
    if "states" not in attributes:
        raise draft.error(where, f"node {words[-1]!r} has no states")
    text, at = attributes["states"][0].rstrip(), attributes["states"][1]
    found = _STATE.findall(text[1:-1])
    if text[:1] + text[-1:] != "()" or any(bare == "=" for _, bare in found):
        raise draft.error(at, f"expected states in parentheses and then ';', but found {text!r:.60}")
    states = [quoted or bare for quoted, bare in found]
    if "\\" in text:
        states = [re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), s) for s in states]
    draft.declare(words[-1], _with_defaults(states, attributes) if "" in states else states, where)


def _with_defaults(states: list[str], attributes: Attributes) -> list[str]:
    """Hugin leaves labels empty where a node's subtype gives its states a meaning."""
    subtype = attributes.get("subtype", ("",))[0].strip("() \t\n")
    values = attributes.get("state_values", ("",))[0].strip("() \t\n")
    meanings = {
        "boolean": ["false", "true"],
        "number": values.split(),
        "interval": [f"{low} - {high}" for low, high in pairwise(values.split())],
    }.get(subtype, [])
    defaults = meanings if len(meanings) == len(states) else [*map(str, range(len(states)))]
    return [state or default for state, default in zip(states, defaults)]


def _family(draft: Draft, header: str, where: int) -> list[DraftNode]:
    children, _, parents = header.replace(",", " ").partition("|")
    if len(children.split()) != 1:
        raise draft.error(where, f"a potential must be for one node, not for ({header.strip():.60})")
    return draft.family(parents.split(), children.strip(), where)


def _add_blank(draft: Draft, family: list[DraftNode], attributes: Attributes, where: int) -> None:
    """In Hugin, a potential with no data is uniform."""
    child = family[-1].name
    if attributes.keys() & {"model_data", "model_nodes"}:
        cause = f"{child!r} has expressions but no data, and expressions are never evaluated"
        raise draft.error(where, f"{cause}; have Hugin generate its tables before saving")
    for name in attributes:
        if name.lower() not in ("experience", "fading", "label"):
            raise draft.error(where, f"the potential of {child!r} has {name!r:.40}, but no data")
    draft.add_uniform(family, where)


def _add_data(draft: Draft, family: list[DraftNode], text: str, where: int, table_order: str | None) -> None:
    child, opened = family[-1], text.count("(")
    words = text.replace("(", " ").replace(")", " ").replace(",", " ").split()
    if opened > len(words) // len(child.states) * len(family) + MAX_DEPTH:
        raise draft.error(where, f"the data of {child.name!r} are nested past the limit of {MAX_DEPTH}")
    if opened != text.count(")"):
        raise draft.error(where, f"the parentheses in the data of {child.name!r} do not match")
    draft.add_table(family, words, where, first_parent_fastest if table_order == "agrum" else None)
    if table_order is None and len(family) > 2:
        sizes = [len(parent.states) for parent in family[:-1]]
        if _groups(sizes) != opened == _groups(sizes[::-1]) and text.count("(", 0, text.find(words[0])) == len(family):
            cause = f"the data of {child.name!r} are nested as if its parents were in the opposite order"
            raise draft.error(where, f"{cause}; pass table_order='standard' to ignore that, or 'agrum' to follow it")


def _groups(sizes: list[int]) -> int:
    """Return the pairs of parentheses in a table with a level for each parent."""
    return sum(accumulate(sizes, mul, initial=1))


def write_hugin(network: BayesianNetwork) -> str:
    """Return a net whose tables have one level of parentheses for each variable."""
    spelled, parts = Spelled(network, _NODES, _STATES), ["net\n{\n    node_size = (80 40);\n}\n"]
    for name, its, at in zip(spelled.names, spelled.states, spelled.pixels()):
        states = "\n".join(its).replace("\\", "\\\\").replace('"', '\\"').replace("\n", '" "')
        position = f"    position = ({round(at[0])} {round(at[1])});\n" if at else ""
        parts.append(f'\nnode {name}\n{{\n    states = ("{states}");\n    label = "{name}";\n{position}}}\n')
    for name, parents, table in zip(spelled.names, spelled.parents, spelled.tables()):
        given = " ".join([" |", *[spelled.names[parent] for parent in parents]]) if parents else ""
        data = as_text(table).translate(_PARENTHESES).replace(") (", ")\n        (")
        parts.append(f"\npotential ({name}{given})\n{{\n    data = {data};\n}}\n")
    return "".join(parts)
