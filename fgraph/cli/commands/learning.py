"""fgraph fit, fgraph learn and fgraph sample."""

import argparse
import re
import sys
from typing import Any

import fgraph as fg

from ...core.text import label, listing
from ..arguments import add_encoding, add_model_arguments, add_table_order, check_output, load


def add_commands(commands: Any) -> None:
    summary = "fit the tables of a Bayesian or Markov network to a CSV file"
    command = commands.add_parser("fit", help=summary, description=summary)
    command.set_defaults(run=_fit, evidence=[], evidence_file=None)
    command.add_argument("model", metavar="MODEL", help="a model file, or a built-in example such as asia")
    _add_data_arguments(command)
    add_table_order(command)
    add = command.add_argument
    add("--l2", type=float, default=0.0, help="the penalty on a Markov network's log weights; default: none")
    add("--restarts", type=int, default=0, metavar="N", help="more runs of EM, from random tables")
    add("--max-iterations", type=int, default=1000, metavar="N", help="default: %(default)s")
    add("--seed", type=int, default=0, help="default: %(default)s")

    summary = "learn the arcs and the tables of a Bayesian network from a CSV file"
    command = commands.add_parser("learn", help=summary, description=summary)
    command.set_defaults(run=_learn)
    _add_data_arguments(command)
    add = command.add_argument
    add("--method", choices=["bic", "bdeu", "chow-liu"], default="bic", help="default: hill climbing on BIC")
    add("--max-parents", type=int, metavar="N")

    summary = "draw exact samples from a model, as CSV"
    command = commands.add_parser("sample", help=summary, description=summary)
    command.set_defaults(run=_sample)
    add_model_arguments(command)
    add = command.add_argument
    add("-n", "--size", type=int, default=10, metavar="N", help="default: %(default)s")
    add("--seed", type=int)
    add("-o", "--output", metavar="FILE.csv", help="default: print them")


def _add_data_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add_encoding(command)
    add("data", metavar="DATA.csv", help="a column for each variable; an empty cell is a missing value")
    add("-o", "--output", required=True, metavar="OUT", help="the file for the fitted model")
    add("--names", metavar="A,B,...", help="the columns' names, for a file with no header")
    add("--header", type=int, metavar="ROW", help="the number of the header's row, from 1; default: found")
    add("--literal", action="store_true", help="take every different cell as a state, even ? or Yes beside yes")
    add("--missing", action="append", default=[], metavar="MARK", help="another mark for a missing value")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="a column to leave out")
    add("--weights", metavar="COLUMN", help="the column that says how many cases each row stands for")
    add("--pseudo-count", type=float, default=0.0, metavar="N", help="added to every count; default: no prior")


def _read_data(options: argparse.Namespace, model: Any = None) -> Any:
    check_output(options.output, fg.BayesianNetwork if model is None else type(model))
    reading = {name: getattr(options, name) for name in ("header", "missing", "ignore", "literal", "encoding")}
    names = options.names and re.split(r",(?![^\[]*\])", options.names)
    return fg.read_csv(options.data, model, names=names, **reading)


def _fit(options: argparse.Namespace) -> str:
    from ...core.data import read_data, spelled_like

    model, _ = load(options)
    own = {"l2": options.l2}
    other = {"pseudo_count": options.pseudo_count, "restarts": options.restarts}
    if isinstance(model, fg.BayesianNetwork):
        own, other = other, own
    elif isinstance(model, fg.FactorGraph):
        model = fg.MarkovNetwork.from_factor_graph(model)
    else:
        raise fg.ModelError(f"fit takes a Bayesian or Markov network, not a {type(model).__name__}")
    if unused := [name for name, value in other.items() if value]:
        raise fg.OptionError(f"--{unused[0].replace('_', '-')} does not apply to a {type(model).__name__}")
    table = _read_data(options, model)
    data = read_data(model._variables, table, options.weights)
    fitted = model.fit(data, max_iterations=options.max_iterations, seed=options.seed, **own)
    lines = [f"{len(table):,} rows, {(data.codes[~data.hidden] < 0).sum():,} missing cells"]
    hidden = [name for name, unseen in zip(model.variables, data.hidden) if unseen]
    used = [*model.variables, *filter(None, [options.weights])]
    ignored = [name for name in table.names if spelled_like(name, used) is None]
    for what, names in ("hidden variables", hidden), ("ignored columns", ignored):
        lines += [f"{what}: {listing(names, show=label)}"] if names else []
    return _save(fitted, options.output, lines)


def _learn(options: argparse.Namespace) -> str:
    table, shared = _read_data(options), {"weights": options.weights, "pseudo_count": options.pseudo_count}
    if options.method == "chow-liu":
        fitted = fg.BayesianNetwork.chow_liu(table, **shared)
    else:
        fitted = fg.BayesianNetwork.hill_climb(table, score=options.method, max_parents=options.max_parents, **shared)
    arcs = [f"{label(parent)} -> {label(child)}" for parent, child in fitted.edges]
    return _save(fitted, options.output, [f"{len(table):,} rows, {len(fitted.variables)} variables", *arcs])


def _save(fitted: Any, path: str, lines: list[str]) -> str:
    fg.write(fitted, path)
    training, what = fitted.training, "log-likelihood" if isinstance(fitted, fg.BayesianNetwork) else "loss"
    ending = "converged" if training.converged else "did NOT converge"
    state = "" if training.method == "counting" else f" {ending} in {training.iterations} iterations"
    outcome = f"{training.method}{state}: {what} {training.history[-1]:.8g}"
    return "\n".join([*lines, outcome, f"wrote {path}"])


def _sample(options: argparse.Namespace) -> str:
    from ...io.spreadsheet import csv_lines

    samples = fg.sample(*load(options), size=options.size, seed=options.seed)
    if not options.output:
        if hasattr(sys.stdout, "reconfigure") and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # it is a data file, whatever the console's code page
        return "\n".join(csv_lines(samples))
    fg.write_csv(samples, options.output)
    return f"wrote {samples.size:,} rows to {options.output}"
