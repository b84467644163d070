"""fgraph convert."""

import argparse
from typing import Any

import fgraph as fg

from ..arguments import add_encoding, add_table_order, load_model


def add_commands(commands: Any) -> None:
    summary = "write a model in another format: .bif, .xml, .net, .xdsl, .uai, .fg, .alist or .fgraph"
    command = commands.add_parser("convert", help=summary, description=summary)
    command.set_defaults(run=_convert)
    add = command.add_argument
    add("model", metavar="IN", help="a model file, or a built-in example such as asia")
    add("output", metavar="OUT", help="its suffix gives the format, and .gz may follow")
    add("--from", dest="read_as", metavar="FORMAT", help="the format of IN, if its suffix does not say")
    add("--to", metavar="FORMAT", help="the format of OUT, or the dialect javabayes or xmlbif-0.2")
    add("--rename", action="store_true", help="change the names that the format cannot hold, and say which")
    add_table_order(command)
    add_encoding(command)


def _convert(options: argparse.Namespace) -> str:
    model = load_model(options, format=options.read_as)
    # Variables that only have numbers have no names to lose.
    unnamed = isinstance(model, fg.BayesianNetwork) and all(
        name == i and model.states(name) == tuple(range(len(model.states(name))))
        for i, name in enumerate(model.variables)
    )
    fg.write(model, options.output, format=options.to, rename=options.rename or unnamed)
    return f"wrote {options.output}: {repr(model).strip('<>')}"
