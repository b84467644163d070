"""Names that JSON lacks, such as dates and the intervals of `pandas.cut`, as plain parts and back."""

import datetime
import decimal
import fractions
from collections.abc import Callable
from typing import Any, NamedTuple

from ...errors import FormatError


class NameKind(NamedTuple):
    parts: Callable[[Any], list[Any]]
    make: Callable[..., Any]


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise FormatError("it has names from pandas, such as intervals; install pandas to open it") from None
    return pandas


def _iso(kind: Any) -> NameKind:
    return NameKind(lambda name: [name.isoformat()], kind.fromisoformat)


# By the library and the class, so that pandas is not imported to recognise its types.
NAME_KINDS = {
    "pandas.Interval": NameKind(
        lambda name: [name.left, name.right, name.closed], lambda *its: _pandas().Interval(*its)
    ),
    "pandas.Timestamp": NameKind(lambda name: [name.isoformat()], lambda text: _pandas().Timestamp(text)),
    "pandas.Timedelta": NameKind(lambda name: [name.isoformat()], lambda text: _pandas().Timedelta(text)),
    "pandas.Period": NameKind(
        lambda name: [name.ordinal, name.freqstr], lambda at, freq: _pandas().Period(ordinal=at, freq=freq)
    ),
    "datetime.date": _iso(datetime.date),
    "datetime.time": _iso(datetime.time),
    "datetime.datetime": _iso(datetime.datetime),
    "datetime.timedelta": NameKind(lambda name: [name.days, name.seconds, name.microseconds], datetime.timedelta),
    "decimal.Decimal": NameKind(lambda name: [str(name)], decimal.Decimal),
    "fractions.Fraction": NameKind(
        lambda name: [name.numerator, name.denominator], lambda a, b: fractions.Fraction(a, b)
    ),
}


def tag_of(name: Any) -> str:
    return f"{type(name).__module__.partition('.')[0]}.{type(name).__name__}"
