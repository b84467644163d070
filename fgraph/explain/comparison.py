"""Several methods side by side on one model, against the exact answer or another reference."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.model import ModelLike, pack
from ..core.packing import Packed
from ..core.results import OWN_METHOD, Marginals, as_marginals
from ..core.text import Grid, Tabular, label, listing
from ..errors import ConvergenceWarning, FGraphError, ImpossibleEvidenceError, OptionError, TooLargeError
from ..inference.automatic import infer
from ..inference.bounds.mean_field import mean_field
from ..inference.bounds.regions import join_graph_bp, mini_bucket
from ..inference.bounds.reweighted import trw_bp
from ..inference.exact.brute_force import brute_force
from ..inference.exact.sum_product import sum_product
from ..inference.exact.variable_elimination import variable_elimination
from ..inference.propagation.loopy import loopy_bp
from ..inference.sampling.gibbs import gibbs
from ..inference.sampling.importance import annealed_importance_sampling, likelihood_weighting
from ..runtime.options import Seed
from ..runtime.timing import clock
from .overlays import shared_evidence
from .plots import plot_scores

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_USUAL = (loopy_bp, join_graph_bp, trw_bp, mini_bucket, mean_field, gibbs)
_OTHERS = (annealed_importance_sampling, likelihood_weighting, infer, variable_elimination, brute_force, sum_product)
METHODS: dict[str, Callable[..., Any]] = {method.__name__: method for method in (*_USUAL, *_OTHERS)}


class Score(NamedTuple):
    """How one method did. One that failed has only its name, its time and its `failure`."""

    method: str
    seconds: float
    result: Marginals | None = None
    largest_error: float | None = None  # over all probabilities
    mean_error: float | None = None  # total variation distance, averaged over the unobserved variables
    log_z_error: float | None = None  # its estimate minus the truth
    failure: str = ""


class Comparison(Tabular):
    """What `compare` found: the `reference` marginals, and a list of `scores`. It prints as a table, and can `plot`.

    >>> comparison = fg.compare(fg.examples.misconception(), ["loopy_bp"])
    >>> round(comparison.scores[0].log_z_error, 3)
    1.077
    """

    def __init__(self, reference: Marginals, scores: list[Score]) -> None:
        self.reference, self.scores = reference, scores

    @property
    def exact(self) -> Marginals:
        """The reference, if that is exact."""
        if not self.reference.exact:
            raise AttributeError("this comparison is against an approximate answer, which is its `reference`")
        return self.reference

    def _grid(self, limit: int | None) -> Grid:
        def shown(value: float | None, form: str) -> str:
            return "" if value is None else format(value, form)

        rows = [
            [
                label(score.method),
                shown(score.largest_error, ".2g"),
                shown(score.mean_error, ".2g"),
                shown(None if score.result is None else score.result.log_z, ".8g"),
                shown(score.log_z_error, "+.2g"),
                f"{score.seconds:.2g}",
                label(score.failure) or _remark(score.result),
            ]
            for score in self.scores
        ]
        header = ["method", "largest error", "mean error", "log Z", "log Z error", "seconds", "remark"]
        title = "Against the " + ("exact answer" if self.reference.exact else f"reference ({self.reference._status()})")
        if self.reference.log_z is not None:
            title += f", whose log Z is {self.reference.log_z:.8g}"
        return Grid(header, rows, title)

    def to_pandas(self) -> "pd.DataFrame":
        """Return a data frame with a row for each method. What a method does not give is missing.

        >>> fg.compare(fg.examples.misconception(), ["loopy_bp"]).to_pandas()["log_z_error"].round(3).to_dict()
        {'loopy_bp': 1.077}
        """
        import pandas as pd

        of_result = {"log_z": float, "exact": "boolean", "converged": "boolean"}
        table = pd.DataFrame(self.scores, columns=Score._fields).drop(columns="result").set_index("method")
        for key in of_result:
            table[key] = [getattr(score.result, key, None) for score in self.scores]
        return table.astype(of_result | dict.fromkeys(["largest_error", "mean_error", "log_z_error"], float))

    def plot(self, axes: Any = None) -> "list[Axes]":
        """Draw bar charts of the error in the marginals, the error in log Z and the time, on three `axes`.

        >>> axes = fg.compare(fg.examples.misconception(), ["loopy_bp", "mean_field"]).plot()
        >>> axes[0].figure.savefig(folder / "comparison.png")
        """
        return plot_scores(self.scores, axes, self.reference.exact)


def compare(
    model: ModelLike, evidence: Any = None, methods: Any = None, *, reference: Any = None, seed: Seed = 0
) -> Comparison:
    """Run some methods, and measure their errors against the exact answer, and their times without compiling.

    `methods` is a list of functions of (model, evidence) or of their names in fgraph, or a mapping from labels to
    such; `functools.partial` sets options. With no evidence, it may come second. A function of your own may return a
    plain dict, as for `Marginals.from_dict`. A method that takes a `seed` gets this one. One that fails is listed
    with its error. For a model too wide to solve, give a `reference`: a result, a dict or a method.

    >>> from functools import partial
    >>> methods = {"BP": fg.loopy_bp, "clusters of 3": partial(fg.join_graph_bp, i_bound=3)}
    >>> [round(score.largest_error, 3) for score in fg.compare(fg.examples.misconception(), methods).scores]
    [0.254, 0.0]
    >>> fg.compare(fg.examples.misconception(), {"A": 1}, methods).scores[0].largest_error < 1e-9
    True
    """
    if _are_methods(evidence, model):
        evidence, methods = methods, evidence
    functions = _functions(_USUAL if methods is None else methods)
    evidence = {} if evidence is None else evidence
    truth = _reference(model, evidence, reference, seed)
    return Comparison(truth, [_score(name, function, model, evidence, truth, seed) for name, function in functions])


def _reference(model: ModelLike, evidence: Any, reference: Any, seed: Seed) -> Marginals:
    if reference is None:
        try:
            return infer(model, evidence)
        except TooLargeError as error:
            advice = 'Give another answer to compare with, such as reference="gibbs"'
            raise TooLargeError(error.cause, advice) from None
    name = OWN_METHOD
    if isinstance(reference, str) or callable(reference):
        ((name, function),) = _functions(reference)
        reference = _call(function, model, evidence, seed)
    packed = pack(model)
    if isinstance(reference, Marginals) and reference.evidence:
        shared_evidence(packed, [evidence, reference.evidence])
    return _as_marginals(reference, packed, evidence, name)


def _are_methods(argument: Any, model: ModelLike) -> bool:
    """Labelled methods look like evidence. They differ in holding a method under a key that is no variable."""
    if not isinstance(argument, Mapping):
        return isinstance(argument, (str, list, tuple, set)) or callable(argument)
    variables = pack(model).variables
    return any(callable(_look_up(value)) and key not in variables for key, value in argument.items())


def _functions(methods: Any) -> list[tuple[Any, Callable[..., Any]]]:
    """Return each method's label and function."""
    if isinstance(methods, str) or not isinstance(methods, Iterable) or isinstance(methods, Marginals):
        methods = [methods]
    pairs = methods.items() if isinstance(methods, Mapping) else [(_name(each), each) for each in methods]
    for _, method in pairs:
        if not callable(_look_up(method)):
            shown = repr(method) if isinstance(method, str) else f"a {type(method).__name__}"
            raise OptionError(f"{shown} is not a method; give a function, or one of {listing(METHODS)}")
    return [(name, _look_up(method)) for name, method in pairs]


def _look_up(method: Any) -> Any:
    return METHODS.get(method.replace("-", "_")) if isinstance(method, str) else method


def _name(method: Any) -> str:
    options = ", ".join(f"{key}={value}" for key, value in getattr(method, "keywords", {}).items())
    name = getattr(getattr(method, "func", method), "__name__", str(method))
    return f"{name}({options})" if options else name


def _call(function: Callable[..., Any], model: ModelLike, evidence: Any, seed: Seed) -> Any:
    takes_seed = "seed" in inspect.signature(function).parameters and "seed" not in getattr(function, "keywords", {})
    return function(model, evidence, seed=seed) if takes_seed else function(model, evidence)


def _as_marginals(result: Any, packed: Packed, evidence: Any, name: Any) -> Marginals:
    try:
        return as_marginals(result, packed, evidence, label(name))
    except FGraphError as error:
        raise OptionError(f"{name} must return the Marginals of this model's variables, or a dict: {error}") from None


def _score(
    name: str, function: Callable[..., Any], model: ModelLike, evidence: Any, truth: Marginals, seed: Seed
) -> Score:
    began = clock()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the table says so instead
            result = _call(function, model, evidence, seed)
    except (ImpossibleEvidenceError, OptionError):
        raise
    except FGraphError as error:
        return Score(name, clock() - began, failure=str(error))
    seconds, packed = clock() - began, truth._packed
    laid_out = _as_marginals(result, packed, truth._evidence, name)
    if len(missing := np.flatnonzero(truth._covers & ~laid_out._covers)):
        left_out = listing(map(packed.variables.name, missing))
        raise OptionError(
            f"{name} must return the Marginals of all variables to be compared, but has none of {left_out}"
        )
    errors = abs(laid_out._probabilities - truth._probabilities)[np.repeat(truth._covers, packed.cards)]
    unobserved = len(truth) - truth._covers[list(truth._evidence.certain(packed))].sum()
    mean = float(errors.sum() / 2 / max(unobserved, 1))
    log_z_error = None if laid_out.log_z is None or truth.log_z is None else laid_out.log_z - truth.log_z
    result = result if isinstance(result, Marginals) else laid_out
    return Score(name, seconds, result, float(errors.max(initial=0)), mean, log_z_error)


def _remark(result: Any) -> str:
    if result.exact:
        return "exact"
    bounds = [f"{side} bound" for side, bound in zip(("lower", "upper"), result.log_z_bounds) if bound == result.log_z]
    return ", ".join([*bounds, *([] if result.converged else ["not converged"])])
