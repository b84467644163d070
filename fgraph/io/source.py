"""The text of a file, and errors that point into it."""

import gzip
import io
import os
import zlib
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import FormatError
from ..kernels.arrays import Floats

# Well above real models: the largest public networks are about 10 MB, with a million entries.
MAX_BYTES = 2**30
MAX_ENTRIES = 2**27


class Source(NamedTuple):
    path: str
    text: str

    def error(self, position: int, cause: object) -> FormatError:
        """Return the error for a fault at this index into the text."""
        return FormatError(f"{self.path}, line {self.text.count(chr(10), 0, position) + 1}: {cause}")


def open_source(path: str | os.PathLike[str]) -> Source:
    """Read a UTF-8 text file, which is unzipped if its name ends in .gz."""
    path = os.fspath(path)
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rb") as file:
            data = b"".join(islice(iter(partial(file.read, 2**16), b""), MAX_BYTES // 2**16 + 1))
        if len(data) > MAX_BYTES:
            raise FormatError(f"{path}: it holds more than the limit of 1 GiB of text")
        text = io.IncrementalNewlineDecoder(None, translate=True).decode(data.decode("utf-8-sig"), final=True)
    except UnicodeDecodeError as error:
        raise FormatError(f"{path}: it is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"{path}: it is not a whole gzip file ({error})") from None
    if "\0" in text:
        raise FormatError(f"{path}: it is not UTF-8 text (it has null bytes); save it as UTF-8")
    return Source(path, text)


def as_numbers(words: list[str]) -> Floats:
    """Convert words to numbers, or raise a ValueError that quotes the first that is not one."""
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError as error:
        raise ValueError(f"expected a number, but found {str(error).split(': ', 1)[1]:.40}") from None
