"""Formats that are just numbers separated by white space."""

import re
from itertools import islice

from ..core.errors import FormatError
from ..kernels.arrays import Floats
from .source import MAX_ENTRIES, Source, as_numbers

_COMMENT = re.compile(r"#.*|^c[ \t].*", re.MULTILINE)


class Words:
    """The file's words, taken in order."""

    def __init__(self, source: Source) -> None:
        has_comments = "#" in source.text or "c" in source.text
        self.source = source._replace(text=_COMMENT.sub("", source.text)) if has_comments else source
        self.words, self.at = self.source.text.split(), 0

    def error(self, cause: object, word: int | None = None) -> FormatError:
        index = max(min(self.at - 1 if word is None else word, len(self.words) - 1), 0)
        found = next(islice(re.finditer(r"\S+", self.source.text), index, None), None)
        return self.source.error(found.start() if found else 0, cause)

    def take(self, count: int, what: str) -> list[str]:
        self.at += count
        if self.at > len(self.words):
            raise self.error(f"the file ends before {what} is complete")
        return self.words[self.at - count : self.at]

    def integer(self, what: str, low: int = 0, high: int = MAX_ENTRIES) -> int:
        (word,) = self.take(1, what)
        if not (word.isdecimal() and len(word) < 20):
            raise self.error(f"expected {what}, a whole number, but found {word!r:.40}")
        if not low <= int(word) <= high:
            raise self.error(f"{what} must be from {low} to {high:,}, not {word}")
        return int(word)

    def numbers(self, count: int, what: str) -> Floats:
        words = self.take(count, what)
        try:
            return as_numbers(words)
        except ValueError as error:
            wrong = next((i for i, word in enumerate(words) if repr(word)[:40] in str(error)), 0)
            raise self.error(f"{what}: {error}", self.at - count + wrong) from None

    def skip(self, padding: str) -> None:
        while self.at < len(self.words) and self.words[self.at] == padding:
            self.at += 1

    def finish(self, what: str) -> None:
        if self.at < len(self.words):
            raise self.error(f"unexpected {self.words[self.at]!r:.40} after {what}", self.at)
