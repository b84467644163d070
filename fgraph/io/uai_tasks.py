"""The UAI competitions' other files: evidence, queries and results. They number variables and states from 0."""

import math
import os
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from ..core.inputs import is_missing
from ..core.model import pack
from ..core.results import Assignment, Marginals
from ..core.variables import state_index
from ..errors import EvidenceError, FormatError
from ..runtime.arrays import Floats
from .source import Path, open_source, save_text
from .words import Words

TASKS = ("PR", "MAR", "MAP", "MPE", "MMAP")


def read_evidence(path: Path, *, encoding: str | None = None) -> dict[int, int]:
    """Read a UAI evidence file as {variable: state}. An empty file means no evidence.

    >>> file = folder / "pair.uai.evid"
    >>> _ = file.write_text("2  0 1  5 0")
    >>> fg.read_evidence(file)
    {0: 1, 5: 0}
    """
    words = Words(open_source(path, encoding))
    if words.words in ([], ["0", "0"]):
        return {}
    first, *samples = [line.split() for line in words.source.text.splitlines() if line.strip()]
    # A sample has an odd number of words, while a pair on a line of its own has two.
    if first == [str(len(samples))] and len(samples) > 1 and all(_is_sample(sample) for sample in samples):
        raise words.error(f"it has {len(samples)} samples, but a file may hold only one; split it")
    if words.left % 2 == 0 and words.words[0] == "1":  # the 2010 layout, whose number of words is even
        words.take(1, "the sample count")
    evidence = _pairs(words, words.integer("the number of observed variables"), "observed")
    words.finish("the observations; a file may hold only one sample")
    return evidence


def _is_sample(words: list[str]) -> bool:
    return len(words) % 2 == 1 and words[0] == str(len(words) // 2)


def _pairs(words: Words, count: int, verb: str) -> dict[int, int]:
    found: dict[int, int] = {}
    for _ in range(count):
        variable, state = words.integers(2, "the list of variables and states")
        if found.setdefault(variable, state) != state:
            raise words.error(f"variable {variable} is {verb} in both state {found[variable]} and state {state}")
    return found


def write_evidence(evidence: Mapping[Any, Any], path: Path, model: Any = None) -> None:
    """Write observations as a UAI evidence file. With a `model`, names become numbers in declared order.

    >>> fg.write_evidence({"D": 1}, folder / "asia.evid", fg.examples.asia())
    >>> fg.read_evidence(folder / "asia.evid")
    {7: 1}
    """
    pairs = []
    for name, state in evidence.items():
        if is_missing(state):
            continue
        if model is not None:
            variables = pack(model).variables
            number = variables.number(name)
            name, state = number, state_index(name, variables.states(number), state)
        pairs += [_number(name), _number(state)]
    save_text(_line([len(pairs) // 2, *pairs]), path)


def read_query(path: Path, *, encoding: str | None = None) -> list[int]:
    """Read a UAI query file: the variables to maximise over in marginal MAP.

    >>> _ = (folder / "pair.uai.query").write_text("2  4 0")
    >>> fg.read_query(folder / "pair.uai.query")
    [4, 0]
    """
    words = Words(open_source(path, encoding))
    variables = words.integers(words.integer("the number of query variables"), "a query variable")
    if len(set(variables)) < len(variables):
        raise words.error("a query variable is listed twice")
    words.finish("the query variables")
    return variables


def write_query(variables: Iterable[Any], path: Path, model: Any = None) -> None:
    """Write a UAI query file. With a `model`, names become numbers in declared order.

    >>> fg.write_query(["S", "A"], folder / "asia.query", fg.examples.asia())
    >>> fg.read_query(folder / "asia.query")
    [1, 0]
    """
    given = variables if model is None else pack(model).variables.numbers(variables)
    numbers = [*map(_number, given)]
    if len(set(numbers)) < len(numbers):
        raise EvidenceError("a query variable is listed twice")
    save_text(_line([len(numbers), *numbers]), path)


def _number(name: Any) -> int:
    if not isinstance(name, Integral) or int(name) < 0:
        raise FormatError(f"a UAI file holds only numbers from 0 up, not {name!r}; pass the model, to number names")
    return int(name)


def _line(items: Iterable[Any]) -> str:
    return " ".join(map(str, items)) + "\n"


class UAIResult(NamedTuple):
    """The last solution in a UAI result file. The fields that its `task` does not have are None.

    PR gives `log10_z`, and `log_z` is the natural log. MAR gives `marginals`, an array for each variable. MAP, MPE
    and MMAP give `variables` and their `states`. Some MMAP files list states alone, and then `variables` is None.

    >>> fg.UAIResult("PR", log10_z=2.0).log_z == math.log(100)
    True
    """

    task: str
    log10_z: float | None = None
    marginals: list[Floats] | None = None
    variables: list[int] | None = None
    states: list[int] | None = None

    @property
    def log_z(self) -> float | None:
        """The natural log of Z."""
        return None if self.log10_z is None else self.log10_z * math.log(10)


def read_result(path: Path, *, encoding: str | None = None) -> UAIResult:
    """Read a UAI result file for the task PR, MAR, MAP, MPE or MMAP.

    >>> _ = (folder / "pair.uai.MMAP").write_text("MMAP  2  4 1  0 2")
    >>> result = fg.read_result(folder / "pair.uai.MMAP")
    >>> result.variables, result.states
    ([4, 0], [1, 2])
    """
    words = Words(open_source(path, encoding))
    task = words.take(1, "the name of the task")[0].upper()
    if task not in TASKS:
        raise words.error(f"expected one of {', '.join(TASKS)}, but found {words.words[0]!r:.40}")
    start = words.at = 1 + max((i for i, word in enumerate(words.words) if word == "-BEGIN-"), default=0)
    try:
        return _solution(words, task)
    except FormatError:
        if words.words[start : start + 1] != ["1"]:
            raise
    words.at = start + 1  # the 2010 layout puts a sample count first
    return _solution(words, task)


def _solution(words: Words, task: str) -> UAIResult:
    if task == "PR":
        result = UAIResult(task, log10_z=(log10_z := words.numbers(1, "log10 Z").item()))
        if not log10_z < math.inf:
            raise words.error(f"log10 Z must be finite or -inf, not {log10_z}")
    elif task == "MAR":
        count = words.integer("the variable count")
        rows = [words.weights(words.integer("a state count", 1), f"marginal {v}") for v in range(count)]
        result = UAIResult(task, marginals=rows)
    elif (count := words.integer("the variable count")) == words.left or task != "MMAP":
        states = words.integers(count, "a state")
        result = UAIResult(task, variables=None if task == "MMAP" and count else [*range(count)], states=states)
    else:
        found = _pairs(words, count, "given")
        result = UAIResult(task, variables=[*found], states=[*found.values()])
    words.finish("the solution")
    return result


def write_result(result: Any, path: Path, task: str | None = None) -> None:
    """Write `Marginals`, an `Assignment` or a natural log Z as a UAI result file.

    The `task` is PR, MAR, MAP, MPE or MMAP. By default the file's suffix gives it, or else the kind of result.

    >>> fg.write_result(fg.infer(fg.examples.misconception()), folder / "ring.PR")
    >>> round(10 ** fg.read_result(folder / "ring.PR").log10_z)
    7201840
    """
    suffix = os.fspath(path).upper().removesuffix(".GZ").rpartition(".")[2]
    is_whole = isinstance(result, (Marginals, Assignment)) and len(result) == len(result._packed.cards)
    if isinstance(result, Marginals):
        tasks = ["MAR"] * is_whole + ["PR"] * (result.log_z is not None)
    elif isinstance(result, Assignment):
        tasks = ["MAP", "MPE"] * is_whole + ["MMAP"]
    elif isinstance(result, Real) and float(result) < math.inf:
        tasks = ["PR"]
    else:
        raise FormatError(f"{path}: a result is Marginals, an Assignment or a log Z, not {result!r:.60}")
    usual = "MAR" if isinstance(result, Marginals) else tasks[0]
    task = (task or (suffix if suffix in TASKS else usual)).upper()
    if task not in tasks:
        is_part = isinstance(result, Mapping) and not is_whole
        hint = "; it covers only some of the variables" if is_part else ""
        raise FormatError(f"{path}: this result does not answer the task {task}{hint}")
    save_text(f"{task}\n{_line(_numbers(result, task))}", path)


def _numbers(result: Any, task: str) -> list[Any]:
    if task == "PR":
        return [float(getattr(result, "log_z", result)) / math.log(10)]
    if task == "MAR":
        rows = np.split(result._probabilities, result._packed.state_start[1:])[:-1]
        return [len(rows), *(number for row in rows for number in (len(row), *row.tolist()))]
    if task != "MMAP":
        return [len(result), *result._indices.tolist()]
    variables = result._packed.variables.numbers(list(result))
    return [len(variables), *np.column_stack([variables, result._indices[variables]]).ravel().tolist()]
