"""The `fgraph` command."""

import argparse
import codecs
import os
import pkgutil
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import fgraph as fg

from ..core.text import label
from ..runtime import jit
from . import commands

_SIGNS = {"Σ": "sum", "Π": "prod", "→": "->", "←": "<-", "⇒": "=>", "·": "*", "×": "x", "…": "...", "∝": "~"}
_SIGNS |= {"⊥": "_|_", "−": "-", "≠": "!=", "∅": "{}", "∈": "in"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A user's mistake gets one line on standard error."""
    options = _parser().parse_args(arguments)
    jit.one_query |= arguments is None
    if hasattr(sys.stdout, "reconfigure"):
        codecs.register_error("fgraph-spell-out", _spell_out)
        sys.stdout.reconfigure(errors="fgraph-spell-out")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", fg.ConvergenceWarning)
            warnings.showwarning = lambda message, *_, **__: print(f"fgraph: warning: {message}", file=sys.stderr)
            print(options.run(options), flush=True)
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except fg.FGraphError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130
    return 0


def _spell_out(error: Any) -> tuple[str, int]:
    """Stand in for a character that the console's code page lacks, as Windows-1252 lacks the signs in a trace."""
    character = error.object[error.start]
    name = unicodedata.name(character, "").lower()
    if character in _SIGNS:
        text = _SIGNS[character]
    elif name.startswith("greek small letter"):
        text = name.split()[-1].replace("lamda", "lambda")
    else:
        text = character.encode("ascii", "backslashreplace").decode()
    return text, error.start + 1


def _fail(message: str) -> int:
    print(f"fgraph: {label(message)}", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fgraph", description="Inference in probabilistic graphical models.")
    parser.add_argument("--version", action="version", version=f"fgraph {fg.__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(names, key=lambda name: name != "inference"):  # the main job comes first in the help
        import_module(f"{commands.__name__}.{name}").add_commands(subparsers)
    return parser
