"""The format of the UAI inference competitions. Variables are named 0, 1, ..., and so are their states.

A model is MARKOV or BAYES, the variable count, each one's states, the factor count, each scope, and then
each table as its size and its entries, with the scope's last variable running fastest.
"""

import math
import warnings

from ..core.errors import ModelError
from ..kernels.arrays import Floats
from ..models.bayesian import BayesianNetwork
from ..models.markov import MarkovNetwork
from .source import MAX_ENTRIES, Source
from .words import Words


def read_uai(source: Source) -> BayesianNetwork | MarkovNetwork:
    """Read a model. It is a Bayesian network if the file says BAYES and its tables make one."""
    words = Words(source)
    (kind,) = words.take(1, "the header")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"expected MARKOV or BAYES, but found {kind!r:.40}")
    cards = [
        words.integer(f"the state count of variable {v}", 1)
        for v in range(words.integer("the variable count"))
    ]
    if sum(cards) > MAX_ENTRIES:
        raise words.error(
            f"the variables have {sum(cards):,} states in all, and the limit is {MAX_ENTRIES:,}"
        )
    scopes = [
        [
            words.integer(f"a variable of factor {f}", 0, len(cards) - 1)
            for _ in range(words.integer(f"the scope of factor {f}"))
        ]
        for f in range(words.integer("the factor count"))
    ]
    network = MarkovNetwork()
    for variable, card in enumerate(cards):
        network.add_variable(variable, card)
    tables = []
    for f, scope in enumerate(scopes):
        shape, size = [cards[v] for v in scope], words.integer(f"the size of table {f}")
        at = words.at
        if size != math.prod(shape):
            raise words.error(
                f"table {f} has {size} entries, but variables {scope} need {math.prod(shape):,}"
            )
        values = words.numbers(size, f"table {f}")
        try:
            tables.append(values.reshape(shape))
            network.add_factor(scope, tables[-1])
        except ValueError as error:
            raise words.error(error, at) from None
    words.finish("the last table")
    return network if kind.upper() == "MARKOV" else _as_bayesian(source, cards, scopes, tables) or network


def _as_bayesian(
    source: Source, cards: list[int], scopes: list[list[int]], tables: list[Floats]
) -> BayesianNetwork | None:
    network = BayesianNetwork()
    try:
        for variable, card in enumerate(cards):
            network.add_variable(variable, card)
        for scope, table in zip(scopes, tables):
            network.add_cpd(scope[-1] if scope else None, scope[:-1], table)
        network.pack()
    except ModelError as error:
        # Competition files often fold evidence into their tables. The format defines the product either way.
        message = (
            f"{source.path} says BAYES, but is read as a Markov network with its tables as they are: {error}"
        )
        warnings.warn(message, stacklevel=4)
        return None
    return network


def read_uai_evidence(source: Source) -> dict[int, int]:
    """Read a count and that many (variable, state) pairs. The 2010 layout puts a sample count first."""
    words = Words(source)
    if not words.words:
        raise words.error("the file is empty; a file with no observations holds the number 0")
    if words.words == ["0", "0"]:
        return {}
    if len(words.words) % 2 == 0 and words.words[0] == "1":  # the later layout has an odd number of words
        words.take(1, "the sample count")
    evidence: dict[int, int] = {}
    for _ in range(words.integer("the number of observed variables")):
        variable, state = words.integer("the list of observations"), words.integer("the list of observations")
        if evidence.setdefault(variable, state) != state:
            raise words.error(
                f"variable {variable} is observed in both state {evidence[variable]} and state {state}"
            )
    words.finish("the observations; a file may hold only one sample")
    return evidence
