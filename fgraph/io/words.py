"""Formats that are just numbers separated by white space."""

import re
from itertools import islice

from ..errors import FormatError
from ..runtime.arrays import Floats
from .numerals import as_numbers, first_non_number, first_non_weight
from .source import MAX_ENTRIES, Source

_COMMENT = re.compile(r"#.*")
_COMMENT_LINE = re.compile(r"^c(?:[ \t].*)?$", re.MULTILINE)


class Words:
    """The file's words, taken in order."""

    def __init__(self, source: Source) -> None:
        text = _COMMENT.sub("", source.text)
        self.source = source._replace(text=_COMMENT_LINE.sub("", text) if "c" in text else text)
        self.words, self.at = self.source.text.split(), 0

    @property
    def left(self) -> int:
        return len(self.words) - self.at

    def error(self, cause: object, word: int | None = None) -> FormatError:
        """Return the error for a fault at this word, by default the last that was taken."""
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
        if not low <= (number := int(word)) <= high:
            raise self.error(f"{what} must be from {low} to {high:,}, not {word}")
        return number

    def integers(self, count: int, what: str, low: int = 0, high: int = MAX_ENTRIES) -> list[int]:
        words = self.take(count, what)
        if (digits := "".join(words)).isdecimal() and (len(digits) < 20 or max(map(len, words)) < 20):
            numbers = list(map(int, words))
            if low <= min(numbers) and max(numbers) <= high:
                return numbers
        self.at -= count
        return [self.integer(what, low, high) for _ in words]  # one of them will raise

    def numbers(self, count: int, what: str) -> Floats:
        words = self.take(count, what)
        try:
            return as_numbers(words)
        except ValueError:
            index, cause = first_non_number(words)
            raise self.error(cause, self.at - count + index) from None

    def weights(self, count: int, what: str, residue: float = 0.0) -> Floats:
        values = self.numbers(count, what)
        if (index := first_non_weight(values, residue)) is not None:
            word = self.at - count + index
            raise self.error(f"weights must be finite and not negative, not {self.words[word]:.40}", word)
        return values

    def skip(self, padding: str) -> None:
        while self.at < len(self.words) and self.words[self.at] == padding:
            self.at += 1

    def finish(self, what: str) -> None:
        if self.left:
            raise self.error(f"unexpected {self.words[self.at]!r:.40} after {what}", self.at)
