"""Each kind of model as plain fields, and back. docs/native-format.md lists the fields.

Files that users have saved must open for ever. So a field never changes its name or its meaning, and the names
are spelled out here rather than taken from the classes. A new kind needs two functions and a line in `KINDS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import FormatError, ModelError
from ..core.factor_graph import FactorGraph
from ..core.text import label
from ..learning.training import Training
from ..models import chains
from ..models.bayesian import BayesianNetwork
from ..models.chains.emissions import OwnEmission
from ..models.chains.features import LARGEST_VALUE
from ..models.chains.names import read_names
from ..models.chains.weights import Layer, Weights
from ..models.markov import MarkovNetwork
from .native_networks import bayesian_network_from, graph_from, network_fields

Fields = dict[str, Any]
_CRF_OPTIONS = (
    "l2",
    "l1",
    "max_iterations",
    "tolerance",
    "min_count",
    "all_pairs",
    "transitions",
    "edge_prefix",
)


def _names(names: Any) -> list[Any] | None:
    """Things that are only numbered have no names to store."""
    return None if type(names) is range else list(names)


def _training_fields(training: Training | None) -> Fields | None:
    keys = "method", "history", "converged", "reason"
    return {key: getattr(training, key) for key in keys} if training else None


def _training(fields: Fields | None) -> Training | None:
    return (
        Training(fields["method"], fields["history"], fields["converged"], fields["reason"])
        if fields
        else None
    )


def _markov_fields(chain: chains.MarkovChain) -> Fields:
    table = chain.transition
    if chain.is_sparse:
        table = {"rows": table.tocoo().row, "columns": table.tocoo().col, "values": table.tocoo().data}
    return {"states": _names(chain.states), "start": chain.start, "transition": table}


def _markov(fields: Fields) -> chains.MarkovChain:
    table = fields["transition"]
    if isinstance(table, dict):
        from scipy.sparse import coo_array

        table = coo_array((table["values"], (table["rows"], table["columns"])), (len(fields["start"]),) * 2)
    return chains.MarkovChain(table, fields["start"], states=fields["states"])


def _emission_fields(emission: Any) -> Fields | None:
    match type(emission):
        case chains.CategoricalEmission:
            return {"kind": "categorical", "table": emission.table, "symbols": _names(emission.symbols)}
        case chains.GaussianEmission:
            return {"kind": "gaussian", "means": emission.means, "variances": emission.variances}
        case chains.PoissonEmission:
            return {"kind": "poisson", "rates": emission.rates}
    if isinstance(emission, OwnEmission):
        return None
    raise FormatError(f"it cannot hold an emission of the class {type(emission).__name__}")


def _emission(fields: Fields) -> Any:
    match fields["kind"]:
        case "categorical":
            return chains.CategoricalEmission(fields["table"], fields["symbols"])
        case "gaussian":
            return chains.GaussianEmission(fields["means"], fields["variances"])
        case "poisson":
            return chains.PoissonEmission(fields["rates"])
    raise FormatError(f"this fgraph knows no emission of the kind {fields['kind']!r:.60}; upgrade fgraph")


def _hmm_fields(hmm: chains.HMM) -> Fields:
    return {
        "states": _names(hmm.states),
        "start": hmm.start,
        "transition": hmm.transition,
        "stop": hmm.stop,
        "emission": _emission_fields(hmm.emission),
        "training": _training_fields(hmm.training),
    }


def _hmm(fields: Fields) -> chains.HMM:
    emission = None if fields["emission"] is None else _emission(fields["emission"])
    hmm = chains.HMM(
        fields["start"], fields["transition"], emission, stop=fields["stop"], states=fields["states"]
    )
    hmm.training = _training(fields.get("training"))
    return hmm


def _linear_fields(chain: chains.LinearChain) -> Fields:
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


def _linear(fields: Fields) -> chains.LinearChain:
    tables = (fields[key] for key in ("nodes", "edges", "start", "stop"))
    return chains.LinearChain(
        *tables, states=fields["states"], inputs=fields["inputs"], as_scores=fields["as_scores"]
    )


def _crf_fields(crf: chains.ChainCRF) -> Fields:
    def entries(layer: Layer, weights: Any) -> Fields:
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
        "training": _training_fields(crf.training_),
    }


def _crf(fields: Fields) -> chains.ChainCRF:
    labels, names, transitions = (
        tuple(read_names("labels", fields["labels"])),
        fields["features"],
        fields["transitions"],
    )
    k = len(labels)
    if not set(map(type, names)) <= {str} or len(set(names)) < len(names):
        raise ModelError("the features' names must be different strings")
    if transitions.shape != (k, k) or transitions.dtype != float or not (transitions <= LARGEST_VALUE).all():
        raise ModelError(f"the transitions must be {k} x {k} weights")
    layers = [_entries(fields[key], len(names), slots) for key, slots in (("state", k), ("edge", k * k))]
    crf = chains.ChainCRF(**{name: fields["options"][name] for name in _CRF_OPTIONS})
    crf._weights = Weights.from_entries(labels, names, fields["width"], transitions, *layers)
    crf.training_ = _training(fields.get("training"))
    return crf


def _entries(fields: Fields, feature_count: int, slot_count: int) -> tuple[np.ndarray, ...]:
    """Kernels do not check their indices, so every one is checked here."""
    features, slots, weights = fields["features"], fields["slots"], fields["weights"]
    if not (features.shape == slots.shape == weights.shape == (len(weights),) and weights.dtype == float):
        raise ModelError("each weight needs one feature and one slot")
    for indices, count in (features, feature_count), (slots, slot_count):
        if indices.dtype != np.int64 or not ((indices >= 0) & (indices < count)).all():
            raise ModelError("a weight belongs to a feature or a label that does not exist")
    if not (abs(weights) <= LARGEST_VALUE).all():
        raise ModelError("a weight is not finite")
    return features, slots, weights


def _tagger_fields(tagger: chains.Tagger) -> Fields:
    columns = {"columns": tagger.columns, "label_column": tagger.label_column}
    return {"template": tagger.template.text, **columns, "crf": _crf_fields(tagger.crf)}


def _tagger(fields: Fields) -> chains.Tagger:
    template, crf = chains.Template(fields["template"]), _crf(fields["crf"])
    return chains.Tagger(template, crf, int(fields["columns"]), int(fields["label_column"]))


def _fitted_fields(network: Any) -> Fields:
    return network_fields(network) | {"training": _training_fields(network.training)}


def _fitted(network: Any, fields: Fields) -> Any:
    network.training = _training(fields.get("training"))
    return network


class Kind(NamedTuple):
    type: Any
    fields: Callable[[Any], Fields]
    model: Callable[[Fields], Any]


KINDS = {
    "markov-chain": Kind(chains.MarkovChain, _markov_fields, _markov),
    "hmm": Kind(chains.HMM, _hmm_fields, _hmm),
    "linear-chain": Kind(chains.LinearChain, _linear_fields, _linear),
    "chain-crf": Kind(chains.ChainCRF, _crf_fields, _crf),
    "tagger": Kind(chains.Tagger, _tagger_fields, _tagger),
    "bayesian-network": Kind(BayesianNetwork, _fitted_fields, lambda f: _fitted(bayesian_network_from(f), f)),
    "markov-network": Kind(MarkovNetwork, _fitted_fields, lambda f: _fitted(graph_from(MarkovNetwork, f), f)),
    "factor-graph": Kind(FactorGraph, network_fields, lambda fields: graph_from(FactorGraph, fields)),
}
