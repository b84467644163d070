"""Choose a reader or a writer by the file's suffix. Each format's module is imported when it is first used."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from ..core.model import Model
from ..core.text import listing
from ..errors import FGraphError, FormatError, OptionError
from ..models.bayesian import BayesianNetwork
from .source import Path, open_source, save_text


class Format(NamedTuple):
    """The module has the functions `read_{module}` and `{writer}`."""

    module: str
    writer: str
    suffixes: tuple[str, ...]
    holds: type = BayesianNetwork


class OwnFormat(NamedTuple):
    """A format that the user has registered."""

    read: Callable[[str], Any] | None
    write: Callable[[Any], str] | None
    holds: type = object
    module: str = ""


NATIVE = Format("native", "write_native", (".fgraph",), object)
FORMATS: dict[str, Any] = {
    "fgraph": NATIVE,
    "bif": Format("bif", "write_bif", (".bif",)),
    "javabayes": Format("bif", "write_javabayes", ()),
    "xmlbif": Format("xmlbif", "write_xmlbif", (".xml", ".xmlbif", ".bifxml")),
    "xmlbif-0.2": Format("xmlbif", "write_old_xmlbif", ()),
    "net": Format("hugin", "write_hugin", (".net",)),
    "xdsl": Format("xdsl", "write_xdsl", (".xdsl",)),
    "uai": Format("uai", "write_uai", (".uai",), Model),
    "fg": Format("libdai", "write_libdai", (".fg",), Model),
    "alist": Format("alist", "write_alist", (".alist",), Model),
}
TABLE_ORDERS = {"standard": (), "agrum": ("hugin", "xdsl", "uai"), "pgmpy": ("uai",)}
_BY_SUFFIX: dict[str, Format | OwnFormat] = {suffix: its for its in FORMATS.values() for suffix in its.suffixes}


def register_format(
    suffix: str, *, read: Callable[[str], Any] | None = None, write: Callable[[Any], str] | None = None
) -> None:
    """Let `fg.read` and `fg.write` take a text format of your own, for files whose names end in the `suffix`.

    `read` turns the file's text into a model, and `write` turns a model into text. fgraph sees to the encoding, to
    .gz, and to keeping the old file if writing fails. The suffix without its dot also serves as a `format`.

    >>> fg.register_format(".odds", read=lambda text: fg.ising_model(1, 0, float(text) / 2))
    >>> _ = (folder / "coin.odds").write_text("0.0")
    >>> fg.partition_function(fg.read(folder / "coin.odds"))
    2.0
    """
    if not (isinstance(suffix, str) and re.fullmatch(r"\.?\w+", suffix)):
        raise OptionError(f"the suffix must be a dot and then letters or digits, not {suffix!r}")
    name = suffix.lower().removeprefix(".")
    if name == "gz" or isinstance(FORMATS.get(name) or _BY_SUFFIX.get(f".{name}"), Format):
        raise OptionError(f"the suffix .{name} is one of fgraph's own")
    if not (read or write) or not all(callable(function) for function in (read, write) if function is not None):
        raise OptionError("give a function as read=, as write=, or as both")
    FORMATS[name] = _BY_SUFFIX[f".{name}"] = OwnFormat(read, write)


def read(path: Path, *, format: str | None = None, encoding: str | None = None, table_order: str | None = None) -> Any:
    """Read a model from a .fgraph, .bif, .xml (XMLBIF), .net, .xdsl, .uai, .fg or .alist file.

    The suffix gives the `format`, and .gz may follow it. The text's `encoding` is found if it is not given.
    A fault raises `FormatError`. pyAgrum and pgmpy lay out the tables of some formats in orders of their own. Where a
    file does not settle it, `table_order` must: "standard", "agrum" or "pgmpy".

    >>> file = folder / "pair.uai"
    >>> _ = file.write_text("MARKOV  2  2 2  1  2 0 1  4 1 2 3 4")
    >>> fg.partition_function(fg.read(file))
    10.0
    """
    chosen = _format(path, format)
    if table_order not in (None, *TABLE_ORDERS):
        raise OptionError(f"table_order must be one of {listing(TABLE_ORDERS)}, not {table_order!r}")
    has_two_orders = chosen.module in TABLE_ORDERS["agrum"]
    if table_order in ("agrum", "pgmpy") and chosen.module not in TABLE_ORDERS[table_order]:
        formats = "NET, XDSL and UAI" if table_order == "agrum" else "UAI"
        raise OptionError(f"table_order={table_order!r} is only for {formats} files")
    if isinstance(chosen, OwnFormat):
        return _run_own(chosen.read, "read", path, open_source(path, encoding).text)
    reader = _function(chosen, f"read_{chosen.module}")
    if chosen is NATIVE:
        return reader(path)
    source = open_source(path, encoding, is_xml=chosen.module in ("xmlbif", "xdsl"))
    return reader(source, table_order) if has_two_orders else reader(source)


def write(model: Any, path: Path, *, format: str | None = None, rename: bool = False) -> None:
    """Save a model in any format that `read` takes. A .fgraph file holds every kind of model.

    Every number is kept exactly. A name or a factor that the format cannot hold raises `FormatError`; with
    `rename=True`, such names become identifiers instead, with a warning. The `format` may also be one of the
    dialects "javabayes" and "xmlbif-0.2". If writing fails, a file that was there stays as it was.

    >>> fg.write(fg.examples.asia(), folder / "asia.xdsl")
    >>> fg.read(folder / "asia.xdsl")
    <BayesianNetwork: 8 variables, 8 factors>
    """
    if not isinstance(path, (str, os.PathLike)):
        raise FormatError(f"write takes the model and then the path, but the path is a {type(path).__name__}")
    chosen = check_writable(path, type(model), format)
    if isinstance(chosen, OwnFormat):
        save_text(_run_own(chosen.write, "write", path, model), path)
        return
    writer = _function(chosen, chosen.writer)
    if chosen is NATIVE:
        writer(model, path)
        return
    from .spelling import NameFault, renamed

    try:
        try:
            text = writer(model, rename) if chosen.module == "xdsl" else writer(model)
        except NameFault:
            if not rename:
                raise
            text = writer(renamed(model, os.fspath(path)))
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    save_text(text, path)


def check_writable(path: Path, kind: type = object, format: str | None = None) -> Format | OwnFormat:
    """Return the format of a file of this name, or raise if it cannot hold this kind of model."""
    chosen = _format(path, format)
    if not issubclass(kind, chosen.holds):
        holds = "Bayesian networks" if chosen.holds is BayesianNetwork else "networks and factor graphs"
        others = ".uai, .fg or .fgraph" if issubclass(kind, Model) else ".fgraph"
        what = "this model" if kind is object else f"a {kind.__name__}"
        raise FormatError(f"{path}: this format holds only {holds}; for {what} the name must end in {others}")
    return chosen


def _format(path: Path, name: str | None) -> Format | OwnFormat:
    if name is not None:
        if name not in FORMATS:
            raise OptionError(f"there is no format {name!r}; the formats are {', '.join(FORMATS)}")
        return FORMATS[name]
    if not isinstance(path, (str, os.PathLike)):
        raise FormatError(f"expected the path of a file, not a {type(path).__name__}")
    lower = os.fspath(path).lower()
    chosen = _BY_SUFFIX.get("." + lower.removesuffix(".gz").rpartition(".")[2])
    if chosen is None or (chosen is NATIVE and lower.endswith(".gz")):
        suffixes = ", ".join(list(_BY_SUFFIX)[1:])
        raise FormatError(f"{path}: the name must end in .fgraph, or in one of {suffixes}, which .gz may follow")
    return chosen


def _run_own(function: Callable[[Any], Any] | None, job: str, path: Path, given: Any) -> Any:
    if function is None:
        raise FormatError(f"{path}: this format was registered with no {job}= function")
    try:
        made = function(given)
    except (FGraphError, ValueError) as error:
        raise FormatError(f"{path}: {error}") from error
    if job == "write" and not isinstance(made, str):
        raise FormatError(f"{path}: the format's write function must return text, not a {type(made).__name__}")
    return made


def _function(chosen: Format, name: str) -> Any:
    return getattr(import_module(f"{__package__}.{chosen.module}"), name)
