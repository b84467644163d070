"""The text of a file, and errors that point into it."""

import codecs
import gzip
import io
import math
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ..errors import FormatError, OptionError
from .atomic import replacing

Path = str | os.PathLike[str]

# Well above real models: the largest public networks are about 10 MB, with a million entries.
MAX_BYTES, MAX_UNZIPPED_BYTES = 2**30, 2**28
MAX_ENTRIES = 2**27
MAX_AXES = 64  # NumPy's limit
MAX_DEPTH = 100

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_TOO_SHORT = 64  # bytes, in which nothing tells one code page from another


class Source(NamedTuple):
    path: str
    text: str

    def error(self, position: int, cause: object) -> FormatError:
        """Return the error for a fault at this index into the text."""
        return self.error_on_line(self.text.count("\n", 0, position) + 1, cause)

    def error_on_line(self, line: int, cause: object) -> FormatError:
        return FormatError(f"{self.path}, line {line}: {cause}")

    def order_needed(self, cause: str, **choices: str) -> FormatError:
        """Return the error for a file that does not say how its tables are laid out."""
        options = "; ".join(f"table_order={name!r} (--table-order {name}) {when}" for name, when in choices.items())
        return FormatError(f"{self.path}: {cause}. Pass {options}")

    def is_in_agrum_order(self, table_order: str | None, is_by_agrum: bool) -> bool:
        """Return whether tables run fastest in the first parent."""
        if table_order is None and is_by_agrum:
            raise self.order_needed(
                "it was written by aGrUM, which reads and writes this format with the parents in the opposite order, "
                "so the file cannot tell which order is meant",
                agrum="if the network was built or learned in pyAgrum, or came to it in another format",
                standard="if pyAgrum only loaded it from this format and saved it again",
            )
        return table_order == "agrum"


def open_source(path: Path, encoding: str | None = None, is_xml: bool = False) -> Source:
    """Read a text file, which is unzipped if its name ends in .gz. Without an `encoding`, that is found."""
    path = os.fspath(path)
    data = _read_bytes(path)
    encoding = encoding or _encoding(path, data, is_xml)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise OptionError(f"there is no text encoding {encoding!r}") from None
    except UnicodeError as error:
        raise FormatError(f"{path}: it is not {encoding} text ({error})") from None
    source = Source(path, io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True))
    if "\0" in text:
        raise source.error(source.text.index("\0"), f"it is not {encoding} text, as it has null bytes")
    return source


def _read_bytes(path: str) -> bytes:
    limit, too_large = _limit(path)
    try:
        with gzip.open(path) if _is_zipped(path) else open(path, "rb") as file:
            chunks = list(islice(iter(partial(file.read, 2**16), b""), limit // 2**16 + 1))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"{path}: it is not a whole gzip file ({error})") from None
    if sum(map(len, chunks)) > limit:
        raise too_large
    return b"".join(chunks)


def _encoding(path: str, data: bytes, is_xml: bool) -> str:
    """Choose among the encodings that the bytes are valid in. Text that is valid UTF-8 is that."""
    from charset_normalizer import from_bytes
    from charset_normalizer.utils import any_specified_encoding

    declared = any_specified_encoding(data) if is_xml else None
    if declared in (None, "ascii", "utf_8"):
        pages = ["cp1252"] if len(data) < _TOO_SHORT else ["cp1252", "gb18030"]
    else:
        pages = ["cp1252" if declared == "latin_1" else declared]  # GeNIe declares ISO-8859-1, and writes that
    allowed = _WIDE if b"\0" in data[:4] or data[:2] in (codecs.BOM_LE, codecs.BOM_BE) else ["utf_8", *pages]
    found = from_bytes(data, cp_isolation=allowed, threshold=math.inf, preemptive_behaviour=False)
    if not found:
        raise FormatError(f"{path}: it is not text in a known encoding; give its encoding, or save it as UTF-8")
    best = min(found, key=lambda match: "utf_8" not in match.could_be_from_charset)
    if not (best.encoding.startswith("utf") or declared not in (None, "ascii", "utf_8")):
        warnings.warn(
            f"{path} is not UTF-8, and its encoding is guessed to be {best.encoding}; if names come out wrong, "
            "pass encoding= (--encoding)",
            stacklevel=4,
        )
    return best.encoding


def save_text(text: str, path: Path) -> None:
    """Write UTF-8 text whole or not at all, zipped if the name ends in .gz."""
    data, (limit, too_large) = text.encode(), _limit(os.fspath(path))
    if len(data) > limit:  # it could not be read back
        raise too_large
    with writing(path) as file:
        file.write(data)


@contextmanager
def writing(path: Path) -> Iterator[Any]:
    """Open a file as `replacing` does, and zip what goes into it if its name ends in .gz."""
    if os.fspath(path).lower().endswith((".bz2", ".xz", ".zip", ".zst")):
        raise FormatError(f"{os.fspath(path)}: to compress a file, end its name in .gz")
    with replacing(path) as file:
        if not _is_zipped(os.fspath(path)):
            yield file
            return
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as zipped:
            yield zipped


def _is_zipped(path: str) -> bool:
    return path.lower().endswith(".gz")


def _limit(path: str) -> tuple[int, FormatError]:
    limit, kind = (MAX_UNZIPPED_BYTES, "zipped") if _is_zipped(path) else (MAX_BYTES, "text")
    return limit, FormatError(f"{path}: its text is past the limit of {limit >> 20:,} MiB for a {kind} file")
