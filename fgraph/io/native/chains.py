"""Markov chains, HMMs, chain CRFs and taggers as plain fields, and back."""

from typing import Any

import numpy as np

from ...core.sequences import read_names
from ...core.text import label
from ...errors import FormatError, ModelError
from ...inference.chains.crf_weights import CRFWeights, SparseLayer
from ...inference.chains.tokens import LARGEST_VALUE
from ...models.chains.crf import ChainCRF
from ...models.chains.emissions import CategoricalEmission, OwnEmission, PoissonEmission
from ...models.chains.gaussian import GaussianEmission
from ...models.chains.hmm import HMM
from ...models.chains.linear import LinearChain
from ...models.chains.markov import MarkovChain
from ...models.chains.tagger import Tagger
from ...models.chains.template import Template
from .parts import (
    Fields,
    Kind,
    array,
    indices,
    require,
    sparse_fields,
    sparse_from,
    training_fields,
    training_from,
    value,
)

_CRF_OPTIONS = ("l2", "l1", "max_iterations", "tolerance", "min_count", "all_pairs", "transitions", "edge_prefix")


def _names(names: Any) -> list[Any] | None:
    """Things that are only numbered have no names to store."""
    return None if type(names) is range else list(names)


def _columns(holder: Any) -> Fields:
    return {"column_names": list(holder.columns)} if holder.columns else {}


def _columns_from(fields: Fields, width: int | None) -> Any:
    if "column_names" not in fields:
        return None
    return read_names("columns", value(fields, "column_names", list), width or 0)


def _with_columns(emission: Any, fields: Fields) -> Any:
    return emission._changed(columns=_columns_from(fields, emission._width))


def markov_fields(chain: MarkovChain) -> Fields:
    table = sparse_fields(chain.transition) if chain.is_sparse else chain.transition
    return {"states": _names(chain.states), "start": chain.start, "transition": table}


def markov_from(fields: Fields) -> MarkovChain:
    table = fields["transition"]
    if isinstance(table, dict):
        k = len(array(fields, "start", float, None))
        table = sparse_from(table, k, k)
    return MarkovChain(table, fields["start"], states=fields["states"])


def _emission_fields(emission: Any) -> Fields | None:
    if type(emission) is CategoricalEmission:
        return {"kind": "categorical", "table": emission.table, "symbols": _names(emission.symbols)}
    if type(emission) is GaussianEmission:
        return {"kind": "gaussian", "means": emission.means, "variances": emission.variances} | _columns(emission)
    if type(emission) is PoissonEmission:
        return {"kind": "poisson", "rates": emission.rates} | _columns(emission)
    if isinstance(emission, OwnEmission):
        return None
    raise FormatError(f"it cannot hold an emission of the class {type(emission).__name__}, which is Python code")


def _emission(fields: Fields) -> Any:
    match fields["kind"]:
        case "categorical":
            return CategoricalEmission(fields["table"], fields["symbols"])
        case "gaussian":
            return _with_columns(GaussianEmission(fields["means"], fields["variances"]), fields)
        case "poisson":
            return _with_columns(PoissonEmission(fields["rates"]), fields)
    raise FormatError(f"this fgraph knows no emission of the kind {fields['kind']!r:.60}; upgrade fgraph")


def hmm_fields(hmm: HMM) -> Fields:
    return {
        "states": _names(hmm.states),
        "start": hmm.start,
        "transition": hmm.transition,
        "stop": hmm.stop,
        "emission": _emission_fields(hmm.emission),
        "training": training_fields(hmm.training),
    }


def hmm_from(fields: Fields) -> HMM:
    emission = None if fields["emission"] is None else _emission(fields["emission"])
    hmm = HMM(fields["start"], fields["transition"], emission, stop=fields["stop"], states=fields["states"])
    hmm.training = training_from(fields)
    return hmm


def linear_fields(chain: LinearChain) -> Fields:
    links = chain._batch.links
    return {
        "states": _names(chain.states),
        "nodes": chain.nodes,
        "edges": chain.edges if links.per_step else links.edges[0],
        "start": chain.start,
        "stop": chain.stop,
        "as_scores": bool(chain.as_scores),
        "inputs": None if chain.inputs is None else [x if x is None else label(x) for x in chain.inputs],
    }


def linear_from(fields: Fields) -> LinearChain:
    tables = (fields[key] for key in ("nodes", "edges", "start", "stop"))
    return LinearChain(*tables, states=fields["states"], inputs=fields["inputs"], as_scores=fields["as_scores"])


def crf_fields(crf: ChainCRF) -> Fields:
    def entries(layer: SparseLayer, weights: Any) -> Fields:
        return {"features": layer.features(), "slots": layer.slots, "weights": weights}

    model = crf._fitted()
    return {
        "labels": list(model.labels),
        "features": model.names,
        "width": model.width,
        "transitions": model.transitions,
        "state": entries(model.state, model.state_weights),
        "edge": entries(model.edge, model.edge_weights),
        "options": {name: getattr(crf, name) for name in _CRF_OPTIONS},
        "training": training_fields(crf.training),
        **_columns(model),
    }


def crf_from(fields: Fields) -> ChainCRF:
    labels, names = (tuple(read_names("labels", value(fields, "labels", list))), value(fields, "features", list))
    k, width = len(labels), value(fields, "width", int, type(None))
    require(width is None or 0 <= width < 2**31, "its width is out of range")
    transitions = array(fields, "transitions", float, k, k)
    if not set(map(type, names)) <= {str} or len(set(names)) < len(names):
        raise ModelError("the features' names must be different strings")
    if not (transitions <= LARGEST_VALUE).all():
        raise ModelError("a transition's weight is NaN or too large")
    layers = [_entries(fields[key], len(names), slots) for key, slots in (("state", k), ("edge", k * k))]
    crf = ChainCRF(**{name: fields["options"][name] for name in _CRF_OPTIONS})
    crf._weights = CRFWeights.from_entries(labels, names, width, transitions, *layers)
    crf._weights.columns = _columns_from(fields, width)
    crf.training = training_from(fields)
    return crf


def _entries(fields: Fields, feature_count: int, slot_count: int) -> tuple[np.ndarray, ...]:
    weights = array(fields, "weights", float, None)
    features = indices(fields, "features", len(weights), feature_count)
    slots = indices(fields, "slots", len(weights), slot_count)
    if not (abs(weights) <= LARGEST_VALUE).all():
        raise ModelError("a weight is not finite")
    return features, slots, weights


def tagger_fields(tagger: Tagger) -> Fields:
    columns = {"columns": tagger.columns, "label_column": tagger.label_column}
    return {"template": tagger.template.text, **columns, "crf": crf_fields(tagger.crf)}


def tagger_from(fields: Fields) -> Tagger:
    template, crf = Template(value(fields, "template", str)), crf_from(fields["crf"])
    columns, label_column = value(fields, "columns", int), value(fields, "label_column", int)
    return Tagger(template, crf, columns, label_column)


KINDS = (
    Kind("markov-chain", MarkovChain, markov_fields, markov_from),
    Kind("hmm", HMM, hmm_fields, hmm_from),
    Kind("linear-chain", LinearChain, linear_fields, linear_from),
    Kind("chain-crf", ChainCRF, crf_fields, crf_from),
    Kind("tagger", Tagger, tagger_fields, tagger_from),
)
