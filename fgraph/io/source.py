"""The text of a file, and errors that point into it."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import FormatError
from ..kernels.arrays import Floats

# Well above real models: the largest public networks are about 10 MB, with a million entries.
MAX_BYTES = 2**30
MAX_ENTRIES = 2**27


class Source(NamedTuple):
    path: Path
    text: str

    def error(self, position: int, cause: object) -> FormatError:
        """Return the error for a fault at this index into the text."""
        return FormatError(f"{self.path}, line {self.text.count(chr(10), 0, position) + 1}: {cause}")


def open_source(path: Path) -> Source:
    """Read a UTF-8 text file, which is unzipped if its name ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError as error:
        raise FormatError(f"{path}: it is not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"{path}: it is not a whole gzip file ({error})") from None
    if len(text) > MAX_BYTES:
        raise FormatError(f"{path}: it holds more than the limit of 1 GiB of text")
    if "\0" in text:
        raise FormatError(f"{path}: it is not UTF-8 text (it has null bytes); save it as UTF-8")
    return Source(path, text)


def as_numbers(words: list[str]) -> Floats:
    """Convert words to numbers, or raise a ValueError that quotes the first that is not one."""
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError as error:
        raise ValueError(f"expected a number, but found {str(error).split(': ', 1)[1]:.40}") from None
