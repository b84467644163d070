"""The `fgraph` command."""

import argparse
import json
import math
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import fgraph as fg

from .core.text import exp_text, label, listing

_MARGINAL_METHODS = {
    "junction-tree": "infer",
    "variable-elimination": "variable_elimination",
    "brute-force": "brute_force",
    "sum-product": "sum_product",
    "loopy-bp": "loopy_bp",
}
_MAP_METHODS = {
    "junction-tree": "most_probable",
    "max-product": "max_product",
    "loopy-max-product": "loopy_max_product",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake gets one line on standard error."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", fg.ConvergenceWarning)
            warnings.showwarning = lambda message, *_, **__: print(
                f"fgraph: warning: {message}", file=sys.stderr
            )
            print(options.run(options), flush=True)
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (fg.FGraphError, UnicodeEncodeError) as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    print(f"fgraph: {label(message)}", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fgraph", description="Inference in probabilistic graphical models.")
    parser.add_argument("--version", action="version", version=f"fgraph {fg.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def query(
        name: str, run: Callable[[Any], str], summary: str, methods: Any = None
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=run)
        add_model_arguments(command)
        if methods:
            command.add_argument(
                "-m", "--method", choices=methods, default=next(iter(methods)), help="default: %(default)s"
            )
        command.add_argument("--memory-limit", metavar="SIZE", help="for exact methods, such as 8GB")
        command.add_argument(
            "--max-work", metavar="N", type=float, help="for exact methods: most multiplications"
        )
        command.add_argument("--json", action="store_true", help="print JSON in place of a table")
        return command

    asking: dict[str, Any] = {"action": "append", "metavar": "NAME"}
    query("infer", _infer, "the posterior of each variable", _MARGINAL_METHODS).add_argument(
        "-q", "--query", help="only this variable; may be repeated", **asking
    )
    query("map", _map, "the most probable assignment", _MAP_METHODS).add_argument(
        "-q", "--query", help="maximise over this variable and sum out the rest; may be repeated", **asking
    )
    query("partition", _partition, "Z, which for a Bayesian network is the probability of the evidence")
    query("plan", _plan, "the width, work and memory of exact inference, without running it")
    return parser


def add_model_arguments(command: argparse.ArgumentParser) -> None:
    """Add MODEL and its evidence, which `load` reads."""
    command.add_argument(
        "model", metavar="MODEL", help="a .bif or .uai file, or a built-in example such as asia"
    )
    command.add_argument(
        "-e",
        "--evidence",
        action="append",
        default=[],
        metavar="NAME=STATE",
        help="an observation; may be repeated",
    )
    command.add_argument("--evidence-file", metavar="FILE", help="observations in the UAI format")


def load(options: argparse.Namespace) -> tuple[Any, dict[Any, Any]]:
    """Return the model and the evidence that the command line names."""
    example = options.model.lower().replace("-", "_")
    if example in fg.examples.__all__ and not Path(options.model).is_file():
        model = getattr(fg.examples, example)()
    elif not Path(options.model).exists():
        raise fg.FormatError(
            f"{options.model}: no such file or example; the examples are {listing(fg.examples.__all__, 40, str)}"
        )
    else:
        model = fg.read(options.model)
    observations = [_observation(model, text) for text in options.evidence]
    for number, index in fg.read_evidence(options.evidence_file).items() if options.evidence_file else ():
        if number >= len(model.variables) or index >= len(model.states(model.variables[number])):
            raise fg.EvidenceError(
                f"{options.evidence_file}: the model has no variable {number} with a state {index}"
            )
        observations.append((model.variables[number], str(model.states(model.variables[number])[index])))
    evidence: dict[Any, Any] = {}
    for name, state in observations:
        if evidence.setdefault(name, state) != state:
            raise fg.EvidenceError(f"{label(name)} is observed as both {evidence[name]} and {state}")
    return model, evidence


def _observation(model: Any, text: str) -> tuple[Any, str]:
    splits = [(text[:i].strip(), text[i + 1 :].strip()) for i, c in enumerate(text) if c == "="]
    if not splits:
        raise fg.EvidenceError(f"write evidence as NAME=STATE, not {text!r}")
    # Either side may hold "=" itself, as in CO2Report=>=7.5.
    name, state = next((pair for pair in splits if _variable(model, pair[0]) in model.variables), splits[0])
    return _variable(model, name), state


def _variable(model: Any, text: str) -> Any:
    return next((name for name in model.variables if label(name) == text), text)


def _solve(options: argparse.Namespace, function: Callable[..., Any]) -> Any:
    """Call an algorithm with the options that were given, or say which one it does not take."""
    model, evidence = load(options)
    given = {name: getattr(options, name, None) for name in ("memory_limit", "max_work")}
    given = {name: value for name, value in given.items() if value is not None}
    if given and "options" not in function.__annotations__:
        raise fg.OptionError(f"--{next(iter(given)).replace('_', '-')} does not apply to {options.method}")
    if getattr(options, "query", None):
        options.query = [_variable(model, text) for text in options.query]
        given |= {"variables": options.query} if "variables" in function.__annotations__ else {}
    return function(model, evidence, **given)


def _json(**fields: Any) -> str:
    """JSON has no infinity, so such numbers are null."""
    finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in fields.items()}
    return json.dumps(finite, indent=2, allow_nan=False)


def _infer(options: argparse.Namespace) -> str:
    result = _solve(options, getattr(fg, _MARGINAL_METHODS[options.method]))
    result = result.only(options.query) if options.query else result
    if not options.json:
        return result.to_text()
    marginals = {label(name): {str(s): p for s, p in factor.items()} for name, factor in result.items()}
    return _json(
        marginals=marginals,
        log_z=result.log_z,
        exact=result.exact,
        converged=result.converged,
        method=result.method,
    )


def _map(options: argparse.Namespace) -> str:
    if options.query and options.method != "junction-tree":
        raise fg.OptionError(f"--query does not apply to {options.method}")
    best = _solve(options, fg.marginal_map if options.query else getattr(fg, _MAP_METHODS[options.method]))
    if not options.json:
        return best.to_text()
    assignment = {label(name): state for name, state in best.items()}
    return _json(
        assignment=assignment,
        log_weight=best.log_weight,
        exact=best.exact,
        converged=best.converged,
        method=best.method,
    )


def _partition(options: argparse.Namespace) -> str:
    log_z = _solve(options, fg.log_partition)
    if options.json:
        z = math.exp(log_z) if abs(log_z) < 708 or log_z == -math.inf else None
        return _json(log_z=log_z, log10_z=log_z / math.log(10), z=z, exact=True)
    return f"Z       = {exp_text(log_z)}\nlog Z   = {log_z:.10g}\nlog10 Z = {log_z / math.log(10):.10g}"


def _plan(options: argparse.Namespace) -> str:
    plan = _solve(options, fg.plan)
    if not options.json:
        return repr(plan)
    facts = {name: getattr(plan, name) for name in ("width", "work", "memory", "slices", "feasible")}
    return _json(**facts, order=[*map(label, plan.order)], conditioned=[*map(label, plan.conditioned)])
