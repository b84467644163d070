"""fgraph describe."""

import argparse
from typing import Any

from ..arguments import add_encoding, add_table_order, load_model


def add_commands(commands: Any) -> None:
    summary = "list a model's variables, with their states and parents"
    command = commands.add_parser("describe", help=summary, description=summary)
    command.add_argument("model", metavar="MODEL", help="a model file, or a built-in example such as asia")
    add_encoding(command)
    add_table_order(command)
    command.set_defaults(run=_describe)


def _describe(options: argparse.Namespace) -> str:
    from ...core.model import Model
    from ...explain.summary import summary

    model = load_model(options)
    return summary(model, None).text() if isinstance(model, Model) else repr(model)
