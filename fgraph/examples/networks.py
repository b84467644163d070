"""Bayesian and Markov networks."""

import numpy as np

from ..models.bayesian import BayesianNetwork
from ..models.markov import MarkovNetwork


def _add_binary(bn: BayesianNetwork, child: str, parents: str, *chances: float) -> None:
    """Add a CPD from P(child = 1), listed with the last of the one-letter parents running fastest."""
    true = np.reshape(chances, [len(bn.states(parent)) for parent in parents])
    bn.add_cpd(child, list(parents), np.stack([(1 - true).round(12), true], axis=-1))


def misconception() -> MarkovNetwork:
    """Four students in a ring, who pass on a misconception (Koller and Friedman, 2009).

    >>> fg.partition_function(fg.examples.misconception())
    7201840.0
    """
    mrf = MarkovNetwork()
    mrf.add_factor(["A", "B"], [[30, 5], [1, 10]])
    mrf.add_factor(["B", "C"], [[100, 1], [1, 100]])
    mrf.add_factor(["C", "D"], [[1, 100], [100, 1]])
    mrf.add_factor(["D", "A"], [[100, 1], [1, 100]])
    return mrf


def student() -> BayesianNetwork:
    """Difficulty, Intelligence, Grade, SAT score and Letter (Koller and Friedman, 2009).

    >>> round(fg.infer(fg.examples.student(), {"G": "g3"})["I"][1], 2)
    0.08
    """
    bn = BayesianNetwork()
    _add_binary(bn, "D", "", 0.4)
    _add_binary(bn, "I", "", 0.3)
    bn.add_variable("G", ["g1", "g2", "g3"])
    bn.add_cpd("G", ["I", "D"], [[[0.3, 0.4, 0.3], [0.05, 0.25, 0.7]], [[0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]])
    _add_binary(bn, "S", "I", 0.05, 0.8)
    _add_binary(bn, "L", "G", 0.9, 0.6, 0.01)
    return bn


def burglary() -> BayesianNetwork:
    """Burglary, Earthquake, Alarm, and calls from John and Mary (Russell and Norvig, 3rd edition).

    >>> round(fg.infer(fg.examples.burglary(), {"J": 1, "M": 1})["B"][1], 3)
    0.284
    """
    bn = BayesianNetwork()
    _add_binary(bn, "B", "", 0.001)
    _add_binary(bn, "E", "", 0.002)
    _add_binary(bn, "A", "BE", 0.001, 0.29, 0.94, 0.95)
    _add_binary(bn, "J", "A", 0.05, 0.9)
    _add_binary(bn, "M", "A", 0.01, 0.7)
    return bn


def sprinkler() -> BayesianNetwork:
    """Cloudy, Sprinkler, Rain and Wet grass (Murphy's Bayes Net Toolbox tutorial).

    >>> round(fg.infer(fg.examples.sprinkler(), {"W": 1})["R"][1], 4)
    0.7079
    """
    bn = BayesianNetwork()
    _add_binary(bn, "C", "", 0.5)
    _add_binary(bn, "S", "C", 0.5, 0.1)
    _add_binary(bn, "R", "C", 0.2, 0.8)
    _add_binary(bn, "W", "SR", 0, 0.9, 0.9, 0.99)
    return bn


def asia() -> BayesianNetwork:
    """The chest clinic (Lauritzen and Spiegelhalter, 1988).

    A visit to Asia, Smoking, Tuberculosis, Lung cancer, Bronchitis, Either of T and L, X-ray and Dyspnoea.

    >>> round(fg.infer(fg.examples.asia(), {"A": 1, "D": 1})["B"][1], 4)
    0.8114
    """
    bn = BayesianNetwork()
    _add_binary(bn, "A", "", 0.01)
    _add_binary(bn, "S", "", 0.5)
    _add_binary(bn, "T", "A", 0.01, 0.05)
    _add_binary(bn, "L", "S", 0.01, 0.1)
    _add_binary(bn, "B", "S", 0.3, 0.6)
    _add_binary(bn, "E", "TL", 0, 1, 1, 1)
    _add_binary(bn, "X", "E", 0.05, 0.98)
    _add_binary(bn, "D", "EB", 0.1, 0.8, 0.7, 0.9)
    return bn
