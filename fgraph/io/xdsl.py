"""GeNIe's XDSL. A table runs fastest in the child, and slowest in the first parent.

A <deterministic> node lists a state for each row. A <noisymax> node's states go from the most severe to the
absent. For each parent, its <strengths> put that parent's states in some order, and its <parameters> have a row
for each in that order: the effect of that cause alone, without the leak. The leak's row comes last.
"""

from itertools import accumulate, pairwise
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ..core.noisy_max import NoisyMax
from ..models.bayesian import BayesianNetwork
from ..runtime.arrays import Floats
from .cpds import first_parent_fastest, parents_first
from .draft import Draft, DraftNode, coordinates
from .markup import Document, text_of
from .numerals import as_line
from .source import Source
from .spelling import LETTER_FIRST, Naming, Spelled, identifiers, weights, with_names

_KINDS = {"mau": "utility", "equation": "continuous (equation)"}
_GATES = ("noisyadder", "demorgan", "cast")
_NAMING = Naming(r"\w+", "a name in XDSL has only letters, digits and underscores")
_IDS = Naming(LETTER_FIRST, "an id in XDSL is a letter, followed by letters, digits and underscores")
_OWN_NAMES = "fgraph_names"
_HALF_BOX = 40, 20


def read_xdsl(source: Source, table_order: str | None) -> BayesianNetwork:
    """Read a Bayesian network. Submodels only group nodes in the picture, so they come in with the rest."""
    document = Document(source, str.lower)
    root, draft = document.root, Draft(document)
    if root.tag != "smile":
        raise document.error(root, f"expected <smile>, but found <{root.tag:.40}>")
    nodes, genie = document.one(root, "nodes"), root.find("extensions/genie")
    for element in [*root.findall("dynamic"), *[node for node in nodes if node.get("dynamic")]]:
        raise document.error(element, "it is a dynamic network; unroll it in GeNIe, and save the result")
    app = "" if genie is None else genie.get("app", "")
    # The nodes come with parents first, so our own files keep the declared order in the picture.
    picture = genie if genie is not None and app == "fgraph" else ()
    listed = {node.get("id"): i for i, node in enumerate(picture)}
    for element in sorted(nodes, key=lambda node: listed.get(node.get("id"), 0)):
        _declare(draft, element)
    families = [_family(document, draft, element) for element in nodes]
    order_matters = any(len(family) > 2 for family in families)
    in_agrum_order = order_matters and source.is_in_agrum_order(table_order, app.startswith("aGrUM"))
    for element, family in zip(nodes, families):
        if element.tag == "cpt":
            words = document.words(element, "probabilities")
            draft.add_table(family, words, element, first_parent_fastest if in_agrum_order else None)
        elif element.tag == "deterministic":
            results = text_of(document.one(element, "resultingstates")).split()
            _add_deterministic(draft, family, results, element)
        else:
            _add_noisy_max(document, draft, family, element)
    if genie is not None:
        _place(draft, genie)
    network = draft.finish(nodes)
    own = {node.get("id"): node.findtext(f"property[@id='{_OWN_NAMES}']", "").split() for node in nodes}
    return _with_own_names(network, own) if app == "fgraph" and any(own.values()) else network


def _with_own_names(network: BayesianNetwork, own: dict[Any, list[str]]) -> BayesianNetwork:
    """Give back the names that the writer had to change, where they still fit."""
    named = {}
    for name in network.variables:
        now = [name, *network.states(name)]
        named[name] = own[name] if len(own[name]) == len(now) == len(set(own[name][1:])) + 1 else now
    return with_names(network, named) if len({its[0] for its in named.values()}) == len(named) else network


def _family(document: Document, draft: Draft, element: Element) -> list[DraftNode]:
    parents = [] if element.find("parents") is None else document.words(element, "parents")
    return draft.family(parents, element.attrib["id"], element)


def _declare(draft: Draft, element: Element) -> None:
    name = element.get("id", "")
    if element.tag in _GATES:
        cause = f"{name!r} is a {element.tag} node, which cannot be read; change its type to Chance - General in GeNIe"
        raise draft.error(element, cause)
    if element.tag not in ("cpt", "deterministic", "noisymax"):
        raise draft.refuse(name, _KINDS.get(element.tag, element.tag), element)
    # A node with numeric intervals may leave its states unnamed.
    states = [s.get("id") or s.get("label") or f"State{i}" for i, s in enumerate(element.findall("state"))]
    draft.declare(name, states, element)


def _add_deterministic(draft: Draft, family: list[DraftNode], results: list[str], element: Element) -> None:
    child, count = family[-1], draft.row_count(family, element)
    index = {state: i for i, state in enumerate(child.states)}
    if len(results) != count:
        raise draft.error(element, f"{child.name!r} should have {count:,} resulting states, but has {len(results):,}")
    for state in (state for state in results if state not in index):
        raise draft.error(element, f"{child.name!r} has no state {state!r} to result in")
    chosen = np.array([index[state] for state in results])
    draft.add(family, [], element, lambda *_: 1.0 * (chosen[:, None] == np.arange(len(index))))


def _add_noisy_max(document: Document, draft: Draft, family: list[DraftNode], element: Element) -> None:
    name, width = family[-1].name, len(family[-1].states)
    starts = list(accumulate((len(parent.states) for parent in family[:-1]), initial=0))
    draft.reserve(100 * (starts[-1] + 1) * width**2, element)  # its trellis has an object for each arc
    strengths = document.words(element, "strengths") if len(family) > 1 else []
    words = document.words(element, "parameters")
    for what, found, wanted in (("strengths", strengths, starts[-1]), ("parameters", words, (starts[-1] + 1) * width)):
        if len(found) != wanted:
            raise draft.error(element, f"{name!r} should have {wanted:,} {what}, but has {len(found):,}")
    rows = []
    for parent, (first, last) in zip(family, pairwise(starts)):
        row = {word: first + i for i, word in enumerate(strengths[first:last])}
        if row.keys() != set(map(str, range(last - first))):
            cause = f"the strengths of {name!r} should list each state of {parent.name!r} once, by number"
            raise draft.error(element, cause)
        rows.append([row[str(state)] for state in range(last - first)])
    draft.add(family, words, element, lambda read, _: NoisyMax([read[its] for its in rows], read[-1], reverse=True))


def _place(draft: Draft, genie: Element) -> None:
    """Each submodel has a window of its own. They are set side by side."""
    offset = right = 0.0
    for window in (genie, *genie.iter("submodel")):
        for node in window.findall("node"):
            box = coordinates(text) if (text := node.findtext("position")) else []
            if len(box) == 4 and (name := node.get("id", "")) in draft.nodes:
                draft.place(name, [offset + box[0] / 2 + box[2] / 2, box[1] / 2 + box[3] / 2], y_down=True)
                right = max(right, offset + box[2])
        offset = right


def write_xdsl(network: BayesianNetwork, rename: bool = False) -> str:
    """Return the nodes with parents first, as GeNIe needs. The picture lists them in declared order.

    An id must start with a letter. Unless they are to be renamed for good, a node whose names needed one keeps
    them in a property, from which they are read back.
    """
    naming = _IDS if rename else _NAMING
    spelled = Spelled(network, naming, naming)
    given = [[name, *states] for name, states in zip(spelled.names, spelled.states)]
    spelled.names = identifiers(spelled.names, "x", [])
    spelled.states = [identifiers(states, "s", []) for states in spelled.states]
    gates = [_as_noisy_max(block.potential) for block in spelled.blocks]
    plain = iter(weights(spelled.packed, [block for block, gate in zip(spelled.blocks, gates) if not gate]))
    tables = [as_line(gate[1] if gate else next(plain)) for gate in gates]
    parts = ['<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Network1">\n\t<nodes>\n']
    for v in parents_first(spelled.parents):
        tag, numbers = ("noisymax", "parameters") if gates[v] else ("cpt", "probabilities")
        states = '" />\n\t\t\t<state id="'.join(spelled.states[v])
        parts.append(f'\t\t<{tag} id="{spelled.names[v]}">\n\t\t\t<state id="{states}" />\n')
        if parents := [spelled.names[parent] for parent in spelled.parents[v]]:
            parts.append(f"\t\t\t<parents>{' '.join(parents)}</parents>\n")
        if gate := gates[v]:
            parts.append(f"\t\t\t<strengths>{' '.join(map(str, gate[0]))}</strengths>\n")
        parts.append(f"\t\t\t<{numbers}>{tables[v]}</{numbers}>\n")
        if given[v] != [spelled.names[v], *spelled.states[v]]:
            parts.append(f'\t\t\t<property id="{_OWN_NAMES}">{" ".join(given[v])}</property>\n')
        parts.append(f"\t\t</{tag}>\n")
    parts.append('\t</nodes>\n\t<extensions>\n\t\t<genie version="1.0" app="fgraph" name="Network1">\n')
    for name, box in zip(spelled.names, _boxes(spelled)):
        parts.append(f'\t\t\t<node id="{name}">\n\t\t\t\t<name>{name}</name>\n{box}\t\t\t</node>\n')
    return "".join([*parts, "\t\t</genie>\n\t</extensions>\n</smile>\n"])


def _as_noisy_max(potential: object) -> tuple[list[int], Floats] | None:
    """Return the strengths and parameters, if it is in GeNIe's form: each parent has a state with no effect."""
    if not (isinstance(potential, NoisyMax) and potential.reverse and potential.effects):
        return None
    strengths, rows = [], []
    for effects in potential.effects:
        if not len(idle := np.flatnonzero(~effects[:, :-1].any(axis=1))):
            return None
        order = sorted(range(len(effects)), key=lambda state: state == idle[-1])
        strengths += order
        rows.append(effects[order])
    return strengths, np.vstack([*rows, potential.leak])


def _boxes(spelled: Spelled) -> list[str]:
    """Return each node's look, with the picture moved on to GeNIe's canvas if it is not there."""
    centres = [at and (at[0], -at[1]) for at in spelled.pixels()]
    least = [min([at[axis] for at in centres if at], default=0) for axis in (0, 1)]
    shift = [2 * half - low if low < 0 else 0 for half, low in zip(_HALF_BOX, least)]
    looks = (
        '\t\t\t\t<interior color="e5f6f7" />\n\t\t\t\t<outline color="000080" />\n'
        '\t\t\t\t<font color="000000" name="Arial" size="8" />\n\t\t\t\t<position>{} {} {} {}</position>\n'
    )

    def box(centre: tuple[float, float]) -> str:
        sums = [round(2 * (z + by)) for z, by in zip(centre, shift)]
        low = [total // 2 - half for total, half in zip(sums, _HALF_BOX)]
        return looks.format(*low, sums[0] - low[0], sums[1] - low[1])

    return [box(centre) if centre else "" for centre in centres]
