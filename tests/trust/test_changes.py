"""A model has one answer at a time, and every query sees all of the evidence."""

import copy
import pickle

import enumeration
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fgraph as fg

POTENTIALS = {
    "weight": lambda: fg.Potts(1.0),
    "cap": lambda: fg.TruncatedLinear(1.0, 2),
    "odd": fg.Parity,
    "probabilities": lambda: fg.NoisyOr([0.5], 0.1),
    "leak": lambda: fg.NoisyMax([[[1, 0], [0.3, 0.7]]], [0.9, 0.1]),
    "weights": lambda: fg.Cardinality([1, 2, 3]),
    "assignments": lambda: fg.Allowed([(0, 1), (1, 1)]),
}


@pytest.mark.parametrize("attribute", POTENTIALS)
@pytest.mark.parametrize("through", [lambda p: p, copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_a_potential_cannot_be_changed(attribute, through):
    potential = through(POTENTIALS[attribute]())
    with pytest.raises(fg.ModelError, match="make a new"):
        setattr(potential, attribute, 5)
    if isinstance(array := getattr(potential, attribute), np.ndarray):
        with pytest.raises(fg.ModelError, match="make a new"):
            array *= 5


def test_every_method_sees_a_custom_factor_as_it_is_now():
    class Bonus(fg.CustomFactor):
        bonus = 1.0

        def messages(self, incoming, maximize):
            table = self.bonus * np.eye(2)
            return [np.logaddexp.reduce(other[:, None] + table, axis=2) for other in incoming[::-1]]

    g, factor = fg.FactorGraph(), Bonus()
    g.add_factor(g.add_variables("x", 2), factor)
    for factor.bonus in 1.0, 5.0:  # noqa: B020
        for method in fg.infer, fg.loopy_bp, fg.brute_force:
            assert method(g).z == pytest.approx(2 * np.exp(factor.bonus) + 2)


def log_linear():
    model = fg.LogLinear()
    model.add_variable("A")
    model.add_features(["A"], weights="w")
    return model


@pytest.mark.parametrize(
    "place",
    [
        lambda: fg.examples.misconception().factors[0].values,
        lambda: fg.examples.misconception().factors[0].values[0],
        lambda: fg.examples.misconception().factors[0].log_values,
        lambda: fg.examples.misconception().factors[0],
        lambda: fg.examples.misconception().factors,
        lambda: fg.Factor(["A"], log=[1, 2]).values,
        lambda: fg.examples.asia().cpd("A").values,
        lambda: fg.examples.umbrella().transition,
        lambda: fg.examples.umbrella().emission.table,
        lambda: log_linear().weights,
        lambda: log_linear().weights["w"],
    ],
)
def test_a_change_that_would_do_nothing_is_refused(place):
    with pytest.raises(fg.ModelError, match="copy"):
        place()[0] = 5


def test_a_copy_of_the_values_is_an_ordinary_array():
    values = fg.Factor(["A"], [1, 2]).values.copy()
    values[0] = 5
    values *= 2
    assert repr(values) == "array([10.,  4.])" and type(values + 1) is np.ndarray and type(values.sum()) is np.float64


@pytest.mark.parametrize("swap", [False, True])
def test_given_is_more_evidence(swap):
    asia, parts = fg.examples.asia(), [{"X": 1}, {"L": fg.Jeffrey([0.5, 0.5])}]
    evidence, given = parts[::-1] if swap else parts
    assert_allclose(fg.conditional(asia, evidence, variables=["L"], given=given).values, [0.5, 0.5])
    assert fg.entropy(asia, evidence, variables=["L"], given=pd.Series(given), base=2) == pytest.approx(1)
    between = ("S", "D")
    together = fg.mutual_information(asia, evidence | given, between=between)
    assert fg.mutual_information(asia, evidence, between=between, given=given) == pytest.approx(together)
    assert fg.probability(asia, {"L": 1}, given=evidence | given) == pytest.approx(0.5)


@pytest.mark.parametrize("coupling", [np.log(999), 30, 500])
@pytest.mark.parametrize("second", [[0.3, 0.7], [0.6, 0.4]])
def test_jeffrey_findings_on_variables_that_nearly_agree(coupling, second):
    g = fg.FactorGraph()
    g.add_factor(["A", "B"], energy=[[0, coupling], [coupling, 0]])
    found = fg.infer(g, {"A": fg.Jeffrey([0.3, 0.7]), "B": fg.Jeffrey(second)})
    assert_allclose([found["A"].values, found["B"].values], [[0.3, 0.7], second], atol=1e-9)
    assert found.log_z == pytest.approx(np.log(2 + 2 * np.exp(-coupling)))


def test_jeffrey_findings_that_contradict_each_other_are_refused():
    g = fg.FactorGraph()
    g.add_factor(["A", "B"], np.eye(2))
    with pytest.raises(fg.EvidenceError, match="'A', 'B'.*contradict"):
        fg.infer(g, {"A": fg.Jeffrey([0.3, 0.7]), "B": fg.Jeffrey([0.4, 0.6])})


@pytest.mark.parametrize("seed", range(40))
def test_any_jeffrey_findings_that_some_distribution_meets_are_met(seed):
    model, random = enumeration.factor_graph(seed, extreme=False).model, np.random.default_rng(seed)
    if fg.log_partition(model) == -np.inf:
        return
    # The targets come from a distribution that is 0 wherever the model is, and at some other places.
    joint = fg.brute_force(model).joint
    weights = (joint.values > 0) * random.random(joint.shape) ** 8
    other = fg.Factor(joint.scope, weights, states=joint._states).normalize()
    targets = {name: other.marginal(name) for name in model.variables[:3]}
    found = fg.infer(model, {name: fg.Jeffrey(target) for name, target in targets.items()})
    for name, target in targets.items():
        assert_allclose(found[name].values, target.values, atol=1e-9)
    assert found.log_z == pytest.approx(fg.log_partition(model))
