"""fgraph draw."""

import argparse
from pathlib import Path
from typing import Any

import fgraph as fg

from ...core.evidence import Findings
from ...io.atomic import replacing
from ..arguments import add_model_arguments, find_variable, load

_SUFFIXES = (".png", ".svg", ".pdf", ".tex", ".dot")


def add_commands(commands: Any) -> None:
    summary = "a picture of the model, with its evidence, posteriors or messages"
    command = commands.add_parser("draw", help=summary, description=summary)
    command.set_defaults(run=_draw)
    add_model_arguments(command)
    add = command.add_argument
    add("-o", "--output", required=True, metavar="OUT", help=f"a file that ends in {', '.join(_SUFFIXES)}")
    add(
        "--view",
        choices=("directed", "undirected", "factor-graph", "junction-tree"),
        help="default: the model's own kind",
    )
    add("--show", choices=("marginals", "map", "messages"), help="run exact inference, and draw its answer")
    add("--layout", choices=("auto", "layers", "tree", "grid", "spring", "circle"), help="default: auto")
    add("-q", "--only", action="append", metavar="NAME", help="draw only this variable; may be repeated")
    add("--normalized", action="store_true", help="scale each message to sum to 1")
    add("--fragment", action="store_true", help="for .tex: the tikzpicture alone, not a whole document")
    add("--dpi", type=int, default=150, help="for .png; default: %(default)s")


def _draw(options: argparse.Namespace) -> str:
    path = Path(options.output)
    if path.suffix.lower() not in _SUFFIXES:
        raise fg.OptionError(f"{path}: the name of the output must end in one of {', '.join(_SUFFIXES)}")
    if not 10 <= options.dpi <= 600:
        raise fg.OptionError(f"--dpi must be from 10 to 600, not {options.dpi}")
    model, evidence = load(options)
    picture = {"view": options.view, "normalized": options.normalized}
    picture |= {"layout": options.layout} if options.layout else {}
    picture |= {"variables": [find_variable(model, text) for text in options.only]} if options.only else {}
    if options.show == "messages":
        model = _messages(model, evidence, options.view)
    elif options.show:
        picture["result"] = (fg.infer if options.show == "marginals" else fg.most_probable)(model, evidence)
    _write(path, model, evidence, picture, options)
    return f"wrote {path}"


def _messages(model: Any, evidence: Findings, view: str | None) -> Any:
    """Pass messages on the factor graph if it is a tree, and otherwise on a junction tree."""
    if view != "junction-tree":
        try:
            return fg.sum_product(model, evidence, trace=True).trace
        except fg.ModelError:
            if view == "factor-graph":
                raise
    return fg.infer(model, evidence, trace=True).trace


def _write(path: Path, thing: Any, evidence: Findings, picture: Any, options: argparse.Namespace) -> None:
    from ...explain import pictures

    suffix = path.suffix.lower()
    if suffix in (".png", ".pdf"):
        scene = pictures.placed_scene(thing, evidence, picture)
        from ...explain.painting import save

        with replacing(path) as file:
            save(scene, file, suffix[1:], options.dpi)
        return
    if suffix == ".tex":
        text = pictures.to_tikz(thing, evidence, standalone=not options.fragment, **picture)
    else:
        text = (pictures.to_svg if suffix == ".svg" else pictures.to_dot)(thing, evidence, **picture)
    with replacing(path) as file:
        file.write(text.encode())
