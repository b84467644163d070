"""Write the API reference, as MyST Markdown, from the docstrings of every name in `dir(fgraph)`.

Sphinx's autodoc would read docstrings as reStructuredText, in which `|a - b|` and `*states` are markup.
"""

import dataclasses
import inspect
import re
from functools import cached_property

from sphinx.ext.autodoc.mock import mock

import fgraph
from fgraph.core.potentials import Potential

# A name goes under the longest module path that matches its own.
SECTIONS = {
    "Models": ["models", "core.factor", "core.factor_graph", "core.variables"],
    "Structured factors": ["core.constraints", "core.custom", "core.noisy_max", "core.smoothness"],
    "The textbook's algorithms": ["textbook"],
    "Evidence and results": ["core.evidence", "core.results", "core.rows", "core.datasets"],
    "Exact inference": ["inference"],
    "Approximate inference": ["inference.bounds", "inference.propagation", "inference.sampling"],
    "Most probable assignments": ["inference.map"],
    "Independence and graph structure": ["structure"],
    "Sequences": ["models.chains", "core.chain_results", "learning.emission"],
    "Images": ["models.images", "inference.estimates", "vision"],
    "Dense and Gaussian fields": ["models.fields"],
    "Learning": ["learning", "models.loglinear"],
    "Pictures and traces": ["explain", "core.traces"],
    "Files": ["io"],
    "Other libraries": ["io.neighbours"],
    "Built-in examples": ["examples"],
    "Errors and warnings": ["errors"],
    "Other": [""],
}


def public_objects():
    """Return each public class and function by its name after `fg.`, such as "infer" or "examples.asia"."""
    found = {}
    for name in (name for name in dir(fgraph) if not name.startswith("_")):
        value = getattr(fgraph, name)
        if inspect.ismodule(value):
            found |= {f"{name}.{inner}": getattr(value, inner) for inner in value.__all__}
        else:
            found[name] = value
    with mock(["torch"]):  # the site builds without PyTorch
        from fgraph.models.fields.crf_rnn import CRFasRNN
    return found | {"models.fields.crf_rnn.CRFasRNN": CRFasRNN}


def markdown():
    objects, parts = public_objects(), ["```{py:module} fgraph\n```"]
    for title in SECTIONS:
        chosen = {name: value for name, value in objects.items() if _section(value) == title}
        if chosen:
            parts += [f"## {title}", _overview(chosen, objects)]
            parts += [_entry(name, value, objects) for name, value in chosen.items()]
    return "\n\n".join(parts)


def _section(value):
    module = value.__module__.removeprefix("fgraph.")
    matches = [(len(path), title) for title in SECTIONS for path in SECTIONS[title] if module.startswith(path)]
    return max(matches)[1]


def _overview(chosen, objects):
    rows = ["| Name | Summary |", "|---|---|"]
    for name, value in chosen.items():
        summary = _prose((inspect.getdoc(value) or "").partition("\n")[0], objects).replace("|", r"\|")
        rows.append(f"| {{py:obj}}`{name}` | {summary} |")
    return "\n".join(rows)


def _entry(name, value, objects):
    text = _docstring(value, objects)
    if not inspect.isclass(value):
        return _directive("function", name + _signature(value), text)
    # Results are made by algorithms. Only a class whose own example calls it shows its arguments.
    signature = _signature(value, returns=False) if f"{value.__name__}(" in _inputs(text) else ""
    parts = [text, _fields(value), *_members(value, objects)]
    kind = "exception" if issubclass(value, Exception) else "class"
    return _directive(kind, name + signature, "\n\n".join(parts))


def _inputs(text):
    return "".join(line for line in text.splitlines() if line.startswith((">>>", "...")))


def _fields(cls):
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    names = [f"`{field.name}`" for field in fields if not field.name.startswith("_")]
    return f"Attributes: {', '.join(names)}." if names else ""


def _members(cls, objects):
    """Yield the documented methods and properties, without those that only the engines call."""
    for name, member in inspect.getmembers(cls):
        owner = next((base for base in cls.__mro__ if name in vars(base)), object)
        for_engines = issubclass(cls, Potential) and name != "messages"
        if name.startswith("_") or for_engines or not owner.__module__.startswith("fgraph"):
            continue
        if isinstance(member, (property, cached_property)):
            yield _directive("property", name, _docstring(member, objects))
        elif inspect.isroutine(member):
            yield _directive("method", name + _signature(member), _docstring(member, objects))


def _directive(kind, heading, body):
    is_member = kind in ("method", "property")  # it nests in its class, and stays out of the page's menu
    fence, options = ("````", ":no-contents-entry:\n") if is_member else ("`````", "")
    return f"{fence}{{py:{kind}}} {heading}\n{options}\n{body}\n{fence}"


def _signature(function, returns=True):
    """Return the parameters with their defaults, and the result's type without its module paths."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    result = signature.return_annotation
    result = result if isinstance(result, str) else inspect.formatannotation(result)
    result = re.sub(r"(\w+\.)+|'", "", re.sub(r"numpy\.ndarray\[.*?dtype\[.*?\]\]", "ndarray", result))
    arrow = f" -> {result}" if returns and result not in ("Any", "None", "_empty") else ""
    return f"{inspect.Signature(bare)}{arrow}"


def _docstring(value, objects):
    paragraphs = (inspect.getdoc(value) or "").split("\n\n")
    return "\n\n".join(
        f"```pycon\n{text}\n```" if text.startswith(">>>") else _prose(text, objects) for text in paragraphs
    )


def _prose(text, objects):
    """Link the public names that are in backticks. Outside them, `*` and `<` are mathematics."""

    def convert(match):
        if match[1] is None:
            return "\\" + match[0]
        name = match[1].removeprefix("fg.")
        # A lone lower-case word, such as `joint`, may be a parameter or an attribute.
        is_link = name in objects and not (match[1].isalpha() and match[1].islower())
        return f"{{py:obj}}`{match[1]} <fgraph.{name}>`" if is_link else match[0]

    return text if text.startswith("    ") else re.sub(r"`([^`]+)`|[*<]", convert, text)
