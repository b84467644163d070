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


def moussouris() -> MarkovNetwork:
    """A distribution that is Markov for a ring, yet does not factorise over it (Moussouris, 1974).

    It is uniform on eight of the sixteen assignments, and is given as one table. The ring A, B, C, D is the
    graph of `misconception`. It shows why the Hammersley-Clifford theorem allows no zeros.

    >>> fg.joint(fg.examples.moussouris(), variables=["A", "B"]).values
    array([[0.375, 0.125],
           [0.125, 0.375]])
    """
    table = np.zeros((2, 2, 2, 2))
    for assignment in ("0000", "1000", "1100", "1110", "1111", "0111", "0011", "0001"):
        table[tuple(map(int, assignment))] = 1 / 8
    mrf = MarkovNetwork()
    mrf.add_factor(["A", "B", "C", "D"], table)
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


def extended_student() -> BayesianNetwork:
    """The student network with Coherence, Job and Happy added (graph from Koller and Friedman, 2009).

    It is for studying elimination orders. The tables of I, G, S and L are those of `student`. The numbers for
    C, D, J and H are ours, not the book's; they keep P(D=1) at 0.4, so the five old variables are unchanged.

    >>> fg.examples.extended_student().parents("H")
    ('G', 'J')
    """
    bn, original = BayesianNetwork(), student()
    _add_binary(bn, "C", "", 0.5)
    _add_binary(bn, "D", "C", 0.6, 0.2)
    for name in "IGSL":
        bn.add_variable(name, original.states(name))
        bn.add_cpd(name, list(original.parents(name)), original.cpd(name))
    _add_binary(bn, "J", "LS", 0.1, 0.4, 0.6, 0.9)
    _add_binary(bn, "H", "GJ", 0.6, 0.95, 0.4, 0.8, 0.1, 0.7)
    return bn


def map_and_marginal_map() -> BayesianNetwork:
    """Two variables where the best A alone is not the A of the best pair (Koller and Friedman, 2009).

    >>> bn = fg.examples.map_and_marginal_map()
    >>> dict(fg.marginal_map(bn, variables=["A"])), dict(fg.most_probable(bn))
    ({'A': 1}, {'A': 0, 'B': 1})
    """
    bn = BayesianNetwork()
    _add_binary(bn, "A", "", 0.6)
    _add_binary(bn, "B", "A", 0.9, 0.45)
    return bn


def joint_and_marginal_maxima() -> MarkovNetwork:
    """Two variables whose separate best states are not the best pair (Bishop, 2006, Table 8.1).

    >>> mrf = fg.examples.joint_and_marginal_maxima()
    >>> dict(fg.most_probable(mrf)), fg.infer(mrf)["x"].argmax()
    ({'x': 1, 'y': 0}, {'x': 0})
    """
    mrf = MarkovNetwork()
    mrf.add_factor(["x", "y"], [[0.3, 0.3], [0.4, 0.0]])
    return mrf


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


def fuel_gauge() -> BayesianNetwork:
    """A car's Battery, Fuel tank and Gauge, for explaining away (Bishop, 2006, equations 8.30-8.33).

    State 1 is a charged battery, a full tank, and a gauge that reads full.

    >>> bn = fg.examples.fuel_gauge()
    >>> round(fg.infer(bn, {"G": 0})["F"][0], 3), round(fg.infer(bn, {"G": 0, "B": 0})["F"][0], 3)
    (0.257, 0.111)
    """
    bn = BayesianNetwork()
    _add_binary(bn, "B", "", 0.9)
    _add_binary(bn, "F", "", 0.9)
    _add_binary(bn, "G", "BF", 0.1, 0.2, 0.2, 0.8)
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


def clouseau() -> BayesianNetwork:
    """Inspector Clouseau's suspects, the Butler and the Maid, and whether a Knife was used (Barber, 2012).

    >>> round(fg.infer(fg.examples.clouseau(), {"K": 1})["B"][1], 2)
    0.73
    """
    bn = BayesianNetwork()
    _add_binary(bn, "B", "", 0.6)
    _add_binary(bn, "M", "", 0.2)
    _add_binary(bn, "K", "BM", 0.3, 0.2, 0.6, 0.1)
    return bn


def burglar_radio() -> BayesianNetwork:
    """Burglar, Earthquake, Alarm and a Radio report, for soft evidence (Barber, 2012).

    The same two numbers mean very different things as a new marginal and as a likelihood:

    >>> bn = fg.examples.burglar_radio()
    >>> [round(fg.infer(bn, {"A": kind([0.3, 0.7])})["B"][1], 3) for kind in (fg.Jeffrey, fg.Likelihood)]
    [0.693, 0.023]
    """
    bn = BayesianNetwork()
    _add_binary(bn, "B", "", 0.01)
    _add_binary(bn, "E", "", 1e-6)
    _add_binary(bn, "A", "BE", 0.0001, 0.99, 0.99, 0.9999)
    _add_binary(bn, "R", "E", 0, 1)
    return bn


def wet_grass() -> BayesianNetwork:
    """Rain, Tracey's Sprinkler, and whether Jack's and Tracey's lawns are wet (Barber, 2012).

    >>> round(fg.infer(fg.examples.wet_grass(), {"T": 1, "J": 1})["S"][1], 4)
    0.1604
    """
    bn = BayesianNetwork()
    _add_binary(bn, "R", "", 0.2)
    _add_binary(bn, "S", "", 0.1)
    _add_binary(bn, "J", "R", 0.2, 1)
    _add_binary(bn, "T", "RS", 0, 0.9, 1, 1)
    return bn
