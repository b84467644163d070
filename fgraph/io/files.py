"""Choose a reader or a writer by the file's suffix."""

import os
from typing import Any

from ..core.errors import FormatError
from .alist import read_alist
from .bif import read_bif
from .source import open_source
from .uai import read_uai, read_uai_evidence

_READERS = {".alist": read_alist, ".bif": read_bif, ".uai": read_uai}


def read(path: str | os.PathLike[str]) -> Any:
    """Read a model from a .fgraph file, or from a .bif, .uai or .alist file, which may be gzipped.

    A fault raises `FormatError`.

    >>> file = folder / "pair.uai"
    >>> _ = file.write_text("MARKOV  2  2 2  1  2 0 1  4 1 2 3 4")
    >>> fg.partition_function(fg.read(file))
    10.0
    """
    if _is_native(path):
        from .native import read_native

        return read_native(path)
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]
    if suffix not in _READERS:
        raise FormatError(
            f"{path}: the name must end in one of {', '.join(_READERS)}, which .gz may follow, or in .fgraph"
        )
    return _READERS[suffix](open_source(path))


def write(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a network, a factor graph, a `MarkovChain`, `HMM`, `LinearChain`, `ChainCRF` or `Tagger` as a .fgraph file.

    Every number and name is kept exactly. If writing fails, a file that was there stays as it was.

    >>> fg.write(fg.examples.umbrella(), folder / "umbrella.fgraph")
    >>> fg.read(folder / "umbrella.fgraph").states
    ('rain', 'dry')
    """
    from .native import write_native

    if not isinstance(path, (str, os.PathLike)):
        raise FormatError(f"write takes the model and then the path, but the path is a {type(path).__name__}")
    check_writable(path)
    write_native(model, path)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise unless there is a writer for a file of this name."""
    if not _is_native(path):
        raise FormatError(f"{path}: the name must end in .fgraph, the one format that can be written")


def _is_native(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".fgraph")


def read_evidence(path: str | os.PathLike[str]) -> dict[int, int]:
    """Read a UAI evidence file as {variable: state}.

    >>> file = folder / "pair.uai.evid"
    >>> _ = file.write_text("2  0 1  5 0")
    >>> fg.read_evidence(file)
    {0: 1, 5: 0}
    """
    return read_uai_evidence(open_source(path))
