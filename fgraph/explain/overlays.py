"""What goes on top of a graph: evidence, a result's bars or states, and a trace's messages."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..core.clique_traces import JunctionTreeTrace
from ..core.evidence import Evidence, read_evidence
from ..core.factor import Factor
from ..core.packing import Packed
from ..core.results import Assignment, Marginals, as_marginals
from ..core.text import exp_text, label, listing
from ..core.traces import FactorNode, MessageTrace
from ..errors import EvidenceError, OptionError
from .parts import Bar, Key, Note
from .scene import CliqueKey, FactorKey, Pair, SceneOptions, SeparatorKey

MAX_BARS, MAX_MESSAGE_ENTRIES = 8, 8


def shared_evidence(packed: Packed, given: Iterable[Any]) -> Evidence:
    """Read evidence that may come from several places, which must agree: a picture has one meaning."""
    first, *others = [read_evidence(packed, each) for each in given if each is not None] or [
        read_evidence(packed, None)
    ]
    for other in others:
        targets = [{v: target.tolist() for v, target in each.targets.items()} for each in (first, other)]
        if not np.array_equal(first.weights, other.weights) or targets[0] != targets[1]:
            raise EvidenceError(
                f"the evidence ({evidence_text(first)}) is not what the answer was computed with "
                f"({evidence_text(other)}); leave it out, or run the inference again"
            )
    return first


def evidence_text(evidence: Evidence) -> str:
    """Return evidence as a short line."""
    return listing(evidence.given.items(), 6, lambda item: f"{label(item[0])} = {label(item[1]):.40}") or "none"


def are_tables(thing: Any) -> bool:
    """Return whether this is a plain dict from variables to their distributions, and not from legends to results."""
    if not isinstance(thing, dict) or not thing:
        return False
    first = next(iter(thing.values()))
    if isinstance(first, (Marginals, Assignment)):
        return False
    if isinstance(first, dict):
        return isinstance(next(iter(first.values()), None), Real)
    return np.ndim(first) > 0


def on_model(result: Any, packed: Packed, evidence: Any = None) -> Any:
    """Match a plain dict, or a result that was made from one with no model, to a model. Leave anything else."""
    has_no_model = isinstance(result, (Marginals, Assignment)) and not result._packed.factor_count
    if has_no_model and evidence is None and result.evidence:
        evidence = result.evidence
    if are_tables(result) or (has_no_model and isinstance(result, Marginals)):
        return as_marginals(result, packed, evidence)
    if has_no_model:
        return Assignment.from_dict(result, model=packed, evidence=evidence, method=result.method, exact=result.exact)
    return Assignment.from_dict(result, model=packed, evidence=evidence) if isinstance(result, dict) else result


def check_result(packed: Packed, result: Any) -> None:
    """Raise unless this is an answer about the same variables, with the same states."""
    if not isinstance(result, (Marginals, Assignment)):
        raise OptionError(f"result must be Marginals or an Assignment, not {type(result).__name__}")

    def declared(packed: Packed) -> dict[Any, Any]:
        return {d.name: (d.shape, tuple(d.states)) for d in packed.variables._declarations}

    ours, theirs = declared(packed), declared(result._packed)
    if different := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        raise OptionError(f"the result is from another model: they differ in {listing(different, 5)}")


def variable_overlays(packed: Packed, shown: Sequence[int], evidence: Evidence, result: Any) -> SceneOptions:
    """Shade the observed variables, and give each variable its state or its bars."""
    observed = np.isin(shown, packed.variables.numbers(list(evidence.given)))
    lines, shades, bars = {}, {}, {}
    for variable, is_observed in zip(shown, observed):
        name, states = packed.variables.name(variable), packed.variables.states(variable)
        possible = np.flatnonzero(evidence.weights[packed.states_of(variable)])
        is_certain = is_observed and len(possible) == 1 and variable not in evidence.targets
        shades[name] = 1.0 if is_certain else 0.5 * float(is_observed)
        if isinstance(result, Marginals) and name in result:
            bars[name] = _bars(result[name])
        elif result is not None and name in result:
            lines[name] = [label(name), f"= {label(result[name])}"]
        elif is_certain:
            lines[name] = [label(name), f"= {label(states[possible[0]])}"]
    return {"lines": lines, "shades": shades, "bars": bars}


def _bars(marginal: Factor) -> list[Bar]:
    """Return a bar for each state, or for the likeliest ones and then one for all the rest."""
    bars = [Bar(label(state), p) for state, p in marginal.items()]
    if len(bars) <= MAX_BARS:
        return bars
    ranked = np.argsort(-marginal.values, kind="stable")
    rest = ranked[MAX_BARS - 1 :]
    return [*(bars[i] for i in sorted(ranked[: MAX_BARS - 1])), Bar(f"{len(rest)} others", marginal.values[rest].sum())]


def result_caption(result: Marginals | Assignment | None) -> str:
    """Say what chosen states are, and never let an approximation pass for an exact answer."""
    if result is None or (isinstance(result, Marginals) and result.exact):
        return ""
    return "most probable states" if result.exact else result._status()


def message_caption(trace: MessageTrace | JunctionTreeTrace, normalized: bool) -> str:
    """Say which convention the messages follow, and what their colours mean."""
    scaling, operation = "normalised" if normalized else "raw", "max" if trace.maximize else "sum"
    return f"{scaling} {operation}-product messages: blue inward, orange outward"


def message_notes(trace: MessageTrace | JunctionTreeTrace, normalized: bool) -> dict[Pair, list[Note]]:
    """Return each message as a note on its edge. In a junction tree, both go beside the outer clique."""
    factor_keys = {node: FactorKey(i) for i, node in enumerate(trace.factors)}
    notes: dict[Pair, list[Note]] = {}
    for source, target, values, inward in trace.messages:
        start: Key
        end: Key
        if isinstance(trace, JunctionTreeTrace):
            separator = SeparatorKey(source, target)
            start, end = (CliqueKey(source), separator) if inward else (separator, CliqueKey(target))
        else:
            start, end = (factor_keys[n] if isinstance(n, FactorNode) else n for n in (source, target))
        note = Note(_entries(values.normalize() if normalized else values), end, "inward" if inward else "outward")
        notes.setdefault((start, end) if inward else (end, start), []).append(note)
    return notes


def _entries(message: Factor) -> str:
    logs = message.log_values.ravel()
    if len(logs) > MAX_MESSAGE_ENTRIES:
        return f"table of {len(logs):,}"
    return ", ".join(map(_short, logs.tolist()))


def _short(log_value: float) -> str:
    """Show whole numbers in full, as the textbooks do, and the others to three digits."""
    text = exp_text(log_value)
    return text if text.isdigit() or 700 <= abs(log_value) < math.inf else f"{math.exp(log_value):.3g}"
