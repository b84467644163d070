"""Doubles from words and to text, exactly. msgspec does either several times as fast as `float` and `repr`."""

from contextlib import suppress

import numpy as np

from ..runtime.arrays import Floats

_WORTH_AN_IMPORT = 500


def as_numbers(words: list[str]) -> Floats:
    """Convert words to numbers, or raise a ValueError."""
    if len(words) > _WORTH_AN_IMPORT:
        import msgspec

        with suppress(msgspec.ValidationError):  # it takes only JSON's spellings, and so not ".5"
            return np.fromiter(msgspec.convert(words, list[float], strict=False), np.float64, len(words))
    return np.fromiter(map(float, words), np.float64, len(words))


def first_non_number(words: list[str]) -> tuple[int, str]:
    """Return the index of the word that `as_numbers` stopped at, and the cause."""
    for index, word in enumerate(words):
        try:
            float(word)
        except ValueError:
            return index, f"expected a number, but found {word!r:.40}"
    raise AssertionError("they are all numbers")


def first_non_weight(values: Floats, residue: float = 0.0) -> int | None:
    """Return the index of the first number that is negative, infinite or NaN. Those within a `residue` become 0."""
    if not len(values) or (values.min() >= 0 and values.max() < np.inf):
        return None
    values[(values < 0) & (values >= -residue)] = 0.0
    wrong = ~((values >= 0) & (values < np.inf))
    return int(wrong.argmax()) if wrong.any() else None


def as_text(table: Floats) -> str:
    """Return the shortest words that read back as the same doubles, as in "[[0.9,0.1],[0.2,0.8]]"."""
    import msgspec

    return msgspec.json.encode(table.tolist()).decode()


def as_line(values: Floats) -> str:
    """Return all the numbers with spaces between them."""
    return as_text(values.ravel())[1:-1].replace(",", " ")


def as_lines(table: Floats, between: str = " ") -> list[str]:
    """Return a line for each run along the last axis."""
    return as_text(table.reshape(-1, table.shape[-1]))[2:-2].replace(",", between).split(f"]{between}[")
