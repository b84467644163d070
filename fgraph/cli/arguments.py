"""The model and evidence arguments that commands share, and JSON output."""

import argparse
import errno
import json
import math
import os
import re
from pathlib import Path
from typing import Any

import fgraph as fg

from ..core.model import Model
from ..core.text import label, listing


def add_model_arguments(command: argparse.ArgumentParser) -> None:
    """Add MODEL and its evidence, which `load` reads."""
    command.add_argument("model", metavar="MODEL", help="a model file, or a built-in example such as asia")
    command.add_argument(
        "-e",
        "--evidence",
        action="append",
        default=[],
        metavar="NAME=STATE",
        help="an observation, or several with commas between; may be repeated",
    )
    command.add_argument("--evidence-file", metavar="FILE", help="observations as .json, or in the UAI format")
    add_encoding(command)
    add_table_order(command)


def add_table_order(command: argparse.ArgumentParser) -> None:
    choices = "standard", "agrum", "pgmpy"
    command.add_argument("--table-order", choices=choices, help="for a model file that pyAgrum or pgmpy wrote")


def add_encoding(command: argparse.ArgumentParser) -> None:
    command.add_argument("--encoding", metavar="NAME", help="of the text files, such as cp1251; default: found")


def load_model(options: argparse.Namespace, **reading: Any) -> Any:
    """Return the example, or the file's model as `read` gives it with these options."""
    example = options.model.lower().replace("-", "_")
    if not Path(options.model).is_file() and example in fg.examples.__all__:
        return getattr(fg.examples, example)()
    if not Path(options.model).exists():
        raise fg.FormatError(
            f"{options.model}: no such file or example; the examples are {listing(fg.examples.__all__, 40, str)}"
        )
    return fg.read(options.model, encoding=options.encoding, table_order=options.table_order, **reading)


def load(options: argparse.Namespace) -> tuple[Any, dict[Any, Any]]:
    """Return the model and the evidence that the command line names."""
    model = load_model(options)
    if not isinstance(model, Model) and (options.evidence or options.evidence_file):
        if not isinstance(model, fg.LinearChain):
            raise fg.ModelError(f"{options.model} ({type(model).__name__}) has no fixed variables to observe")
        model = model.to_factor_graph()
    observations = [pair for text in options.evidence for pair in _observations(model, text)]
    observations += _from_file(model, options.evidence_file) if options.evidence_file else []
    evidence: dict[Any, Any] = {}
    for name, state in observations:
        if evidence.setdefault(name, state) != state:
            raise fg.EvidenceError(f"{label(name)} is observed as both {evidence[name]} and {state}")
    return model, evidence


def _from_file(model: Any, path: str) -> list[tuple[Any, str]]:
    """Read observations by name from JSON, or by number from a UAI file."""
    if path.lower().endswith(".json"):
        try:
            pairs = json.loads(Path(path).read_bytes(), object_pairs_hook=tuple)
        except (ValueError, RecursionError) as error:
            raise fg.FormatError(f"{path}: it is not JSON ({error})") from None
        if not isinstance(pairs, tuple):
            raise fg.FormatError(f'{path}: expected an object such as {{"NAME": "STATE"}}')
        return [(find_variable(model, name), str(state)) for name, state in pairs if state is not None]
    names, observations = model.variables, []
    for number, index in fg.read_evidence(path).items():
        if number >= len(names) or index >= len(model.states(names[number])):
            raise fg.EvidenceError(f"{path}: the model has no variable {number} with a state {index}")
        observations.append((names[number], str(model.states(names[number])[index])))
    return observations


def _observations(model: Any, text: str) -> list[tuple[Any, str]]:
    """Read NAME=STATE, or several with commas between. A comma may also be part of a name or a state."""
    name, state = _observation(model, text)
    if name in model.variables and state not in map(str, model.states(name)):
        for i in (i for i, c in enumerate(state) if c == "," and "=" in state[i:]):
            if state[:i].strip() in map(str, model.states(name)):
                return [(name, state[:i].strip()), *_observations(model, state[i + 1 :])]
    return [(name, state)]


def _observation(model: Any, text: str) -> tuple[Any, str]:
    splits = [(text[:i].strip(), text[i + 1 :].strip()) for i, c in enumerate(text) if c == "="]
    if not splits:
        raise fg.EvidenceError(f"write evidence as NAME=STATE, not {text!r}")
    # Either side may hold "=" itself, as in CO2Report=>=7.5.
    name, state = next((pair for pair in splits if find_variable(model, pair[0]) in model.variables), splits[0])
    return find_variable(model, name), state


def find_variable(model: Any, text: str) -> Any:
    """Return the variable that is spelled like this, or the text itself if there is none."""
    return next((name for name in model.variables if label(name) == text), text)


def find_variables(model: Any, text: str) -> list[Any]:
    """Return the variable that is spelled like this, or else those that it lists with commas between."""
    if (name := find_variable(model, text)) in model.variables:
        return [name]
    return [find_variable(model, part.strip()) for part in re.split(r",(?![^\[]*\])", text)]


def read_query(model: Any, path: str) -> list[Any]:
    """Return the variables that a UAI query file numbers."""
    numbers, names = fg.read_query(path), model.variables
    if not numbers or max(numbers) >= len(names):
        cause = f"the model has no variable {max(numbers)}" if numbers else "it lists no variables"
        raise fg.EvidenceError(f"{path}: {cause}")
    return [names[number] for number in numbers]


def as_json(**fields: Any) -> str:
    """JSON has no infinity, so such numbers are null."""

    def finite(value: Any) -> Any:
        if isinstance(value, tuple):
            return [finite(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps({name: finite(value) for name, value in fields.items()}, indent=2, allow_nan=False)


def check_output(path: str, kind: type) -> None:
    """Raise now, and not after minutes of training, if a model of this kind could not be saved there."""
    from ..io.files import check_writable

    check_writable(path, kind)
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise OSError(errno.ENOENT, "No such folder", folder)
