"""XMLBIF, the XML form of BIF.

In version 0.3 a <DEFINITION> has a table that runs fastest in the child, and slowest in the first <GIVEN>.
Version 0.2 has <PROBABILITY> instead, whose table runs slowest in the child, and <VALUE> for <OUTCOME>.
"""

from xml.etree.ElementTree import Element

from ..errors import ModelError
from ..models.bayesian import BayesianNetwork
from .draft import Draft
from .markup import Document, escaped, text_of
from .numerals import as_lines
from .rows import RowsByState, transposed
from .source import Source
from .spelling import UNPRINTABLE, Naming, Spelled

_NAMING = Naming(
    rf"(?!\s)[^{UNPRINTABLE}]+(?<!\s)",
    "a name in XMLBIF is not empty, and has no control character and no space at either end",
)


def read_xmlbif(source: Source) -> BayesianNetwork:
    """Read a Bayesian network in either version."""
    document = Document(source, str.upper)
    root, draft = document.root, Draft(document)
    if root.tag not in ("BIF", "NETWORK"):
        hint = "; it looks like a .xdsl file" if root.tag == "SMILE" else ""
        raise document.error(root, f"expected <BIF>, but found <{root.tag:.40}>{hint}")
    network = root if root.tag == "NETWORK" else document.one(root, "NETWORK")
    for element in network.findall("VARIABLE"):
        _declare(document, draft, element)
    says_new = (root.get("VERSION") or root.get("version")) == "0.3"
    for element in network:
        if element.tag in ("DEFINITION", "PROBABILITY"):
            _read_family(document, draft, element, is_old=element.tag == "PROBABILITY" and not says_new)
    return draft.finish(network)


def _declare(document: Document, draft: Draft, element: Element) -> None:
    name = text_of(document.one(element, "NAME"))
    kind = element.get("TYPE") or element.get("type") or element.findtext("TYPE") or "nature"
    if kind.strip().lower() not in ("nature", "discrete", "chance"):
        raise draft.refuse(name, kind.strip().lower(), element)
    draft.declare(name, [*map(text_of, element.findall("OUTCOME") or element.findall("VALUE"))], element)
    for note in element.findall("PROPERTY"):
        draft.place_by_property(name, note.text or "")


def _read_family(document: Document, draft: Draft, element: Element, is_old: bool) -> None:
    parents = [*map(text_of, element.findall("GIVEN"))]
    family = draft.family(parents, text_of(document.one(element, "FOR")), element)
    if not (entries := element.findall("ENTRY") + element.findall("DEFAULT")):
        words = document.words(element, "TABLE")
        draft.add_table(family, transposed(words, len(family[-1].states)) if is_old else words, element)
        return
    if element.find("TABLE") is not None:
        raise document.error(element, "the probabilities are given both as a table and as entries")
    rows = RowsByState(family)
    for entry in entries:
        states = [*map(text_of, entry.findall("VALUE"))] if entry.tag == "ENTRY" else None
        try:
            rows.add(states, document.words(entry, "TABLE"))
        except ModelError as error:
            raise document.error(entry, error) from None
    rows.add_to(draft, element)


def write_xmlbif(network: BayesianNetwork, old: bool = False) -> str:
    """Return version 0.3, or with `old`, 0.2."""
    spelled = Spelled(network, _NAMING, _NAMING)
    names = [*map(escaped, spelled.names)]
    state, family = ("VALUE", "PROBABILITY") if old else ("OUTCOME", "DEFINITION")
    version, attribute = ("", "") if old else (' VERSION="0.3"', ' TYPE="nature"')
    kind = "\t<TYPE>discrete</TYPE>\n" if old else ""
    parts = [f'<?xml version="1.0" encoding="UTF-8"?>\n<BIF{version}>\n<NETWORK>\n<NAME>unknown</NAME>\n']
    for name, its, position in zip(names, spelled.states, spelled.position_properties()):
        states = escaped("\n".join(its)).replace("\n", f"</{state}>\n\t<{state}>")
        note = position and f"\t<PROPERTY>{position}</PROPERTY>\n"
        parts.append(
            f"<VARIABLE{attribute}>\n\t<NAME>{name}</NAME>\n{kind}\t<{state}>{states}</{state}>\n{note}</VARIABLE>\n"
        )
    for name, parents, table in zip(names, spelled.parents, spelled.tables()):
        given = "".join([f"\t<GIVEN>{names[parent]}</GIVEN>\n" for parent in parents])
        numbers = "\n".join(as_lines(table.reshape(-1, table.shape[-1]).T if old else table))
        parts.append(f"<{family}>\n\t<FOR>{name}</FOR>\n{given}\t<TABLE>\n{numbers}\n\t</TABLE>\n</{family}>\n")
    return "".join([*parts, "</NETWORK>\n</BIF>\n"])


def write_old_xmlbif(network: BayesianNetwork) -> str:
    return write_xmlbif(network, old=True)
