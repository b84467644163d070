"""The kinds of model that a .fgraph file holds. A new one needs two functions and a line in a module's `KINDS`."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ...core.model import Model, refuse_foreign
from ...core.text import listing
from ...errors import FormatError
from .parts import Kind


def kinds() -> Iterator[Kind]:
    """A module is imported only when the search reaches it, so a network does not wait for all the others."""
    for module in "networks", "chains", "random_fields", "loglinear":
        yield from import_module(f"{__package__}.{module}").KINDS


def kind_named(name: Any) -> Kind:
    for kind in kinds():
        if kind.name == name:
            return kind
    known = listing(kind.name for kind in kinds())
    raise FormatError(f"it holds a {name!r:.60}, and this fgraph reads {known}; upgrade fgraph")


def kind_of(model: Any) -> Kind:
    """A graph is all data, so a subclass of one is stored as its base. Any other subclass may compute otherwise."""
    own = type(model)
    kind = next((kind for base in own.__mro__ for kind in kinds() if kind.type is base), None)
    if kind is None:
        refuse_foreign(model)
        held = listing((kind.type.__name__ for kind in kinds()), show=str)
        raise FormatError(f"a .fgraph file cannot hold a {own.__name__}; it holds {held}")
    if kind.type is not own and not isinstance(model, Model):
        raise FormatError(f"it cannot hold {own.__name__}, which adds Python code to {kind.type.__name__}")
    return kind
