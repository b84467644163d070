"""Choose a reader by the file's suffix."""

import os
from typing import Any

from ..core.errors import FormatError
from .alist import read_alist
from .bif import read_bif
from .source import open_source
from .uai import read_uai, read_uai_evidence

_READERS = {".alist": read_alist, ".bif": read_bif, ".uai": read_uai}


def read(path: str | os.PathLike[str]) -> Any:
    """Read a model from a .bif, .uai or .alist file, which may be gzipped. A fault raises `FormatError`.

    >>> file = folder / "pair.uai"
    >>> _ = file.write_text("MARKOV  2  2 2  1  2 0 1  4 1 2 3 4")
    >>> fg.partition_function(fg.read(file))
    10.0
    """
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]
    if suffix not in _READERS:
        raise FormatError(f"{path}: the name must end in one of {', '.join(_READERS)}, which .gz may follow")
    return _READERS[suffix](open_source(path))


def read_evidence(path: str | os.PathLike[str]) -> dict[int, int]:
    """Read a UAI evidence file as {variable: state}.

    >>> file = folder / "pair.uai.evid"
    >>> _ = file.write_text("2  0 1  5 0")
    >>> fg.read_evidence(file)
    {0: 1, 5: 0}
    """
    return read_uai_evidence(open_source(path))
