"""The books' worked examples, by every exact method that applies.

Expected values are text, so that each is tested to its last digit. "0.284 0.28417184" is the value as it is
printed in the source, and then as full enumeration gives it.
"""

import math
from collections import Counter
from decimal import Decimal
from itertools import product

import networkx as nx
import numpy as np
import pytest

import fgraph as fg
from fgraph import examples
from fgraph.cli import main

cases = pytest.mark.parametrize


def check(value, expected):
    for text in expected.split():
        half_a_digit = 0.5 * 10.0 ** Decimal(text).as_tuple().exponent
        assert abs(value - float(text)) <= half_a_digit, f"{value!r} does not round to {text}"


def is_tree(model):
    """Say whether the factor graph has no loop."""
    links = [(("factor", i), v) for i, factor in enumerate(model.factors) for v in factor.scope]
    return nx.is_forest(nx.Graph(links))


def all_marginals(model, evidence):
    """Yield the answer of each exact method. With a trace, they run without their short cuts."""
    yield fg.brute_force(model, evidence)
    yield fg.variable_elimination(model, evidence, order=list(model.variables)[::-1])
    for trace in (False, True):
        yield fg.infer(model, evidence, trace=trace)
        yield fg.variable_elimination(model, evidence, trace=trace)
        yield fg.JunctionTree(model).infer(evidence, trace=trace)
        if is_tree(model):
            yield fg.sum_product(model, evidence, trace=trace)
    if not any(isinstance(value, fg.Jeffrey) for value in evidence.values()):
        yield fg.JunctionTree(model).infer_many([evidence]).row(0)


def check_posterior(model, name, state, evidence, expected):
    for result in all_marginals(model, evidence):
        assert result.exact
        check(result[name][state], expected)
    check(fg.joint(model, evidence, variables=[name])[state], expected)
    check(fg.probability(model, {name: state}, given=evidence), expected)
    check(fg.expectation(model, evidence, function=lambda s: s == state, variables=[name]), expected)


def check_weight(model, evidence, expected):
    """Check Z, which for a Bayesian network is the probability of the evidence."""
    for result in all_marginals(model, evidence):
        check(result.z, expected)
    check(fg.partition_function(model, evidence), expected)
    check(math.exp(fg.log_partition(model, evidence)), expected)


def check_best(model, states, weight):
    expected = dict(zip(model.variables, states, strict=True))
    answers = [
        fg.most_probable(model),
        fg.most_probable(model, trace=True),
        fg.JunctionTree(model).most_probable(),
        fg.k_most_probable(model, k=1)[0],
        fg.marginal_map(model, variables=list(model.variables)),
        *(fg.max_product(model, trace=trace) for trace in (False, True) if is_tree(model)),
    ]
    for best in answers:
        assert dict(best) == expected and best.exact
        check(best.weight, weight)
    assert fg.brute_force(model).joint.argmax() == expected
    for name, factor in fg.max_marginals(model).items():
        check(factor[expected[name]], weight)


POSTERIORS = {
    # Koller and Friedman
    "misconception": [
        ("B", 1, {"C": 0}, "0.06 0.05937888"),
        ("A", 1, {}, "0.18055247"),
        ("B", 1, {}, "0.73613271"),
        ("C", 1, {}, "0.76379509"),
        ("D", 1, {}, "0.20843701"),
    ],
    "student": [
        ("L", 1, {}, "0.5 0.502336"),
        ("L", 1, {"I": 0}, "0.39 0.388600"),
        ("L", 1, {"I": 0, "D": 0}, "0.51 0.513000"),
        ("I", 1, {"G": "g3"}, "0.08 0.078947"),
        ("D", 1, {"G": "g3"}, "0.63 0.629291"),
        ("I", 1, {"G": "g3", "D": 1}, "0.11 0.109091"),
        ("I", 1, {"G": "g2"}, "0.175 0.174757"),
        ("I", 1, {"G": "g2", "D": 1}, "0.34 0.339623"),
        ("I", 1, {"G": "g3", "S": 1}, "0.58 0.578313"),
        ("D", 1, {"G": "g3", "S": 1}, "0.76 0.759560"),
        ("I", 1, {"L": 0}, "0.14 0.140022"),
    ],
    "extended_student": [("D", 1, {"G": "g3", "S": 1}, "0.76 0.759560"), ("L", 1, {}, "0.502336")],
    # Russell and Norvig
    "burglary": [("B", 1, {"J": 1, "M": 1}, "0.284 0.28417184")],
    # Murphy
    "sprinkler": [
        ("W", 1, {}, "0.647100000000"),
        ("S", 1, {"W": 1}, "0.4298 0.42976356"),
        ("R", 1, {"W": 1}, "0.7079 0.70792768"),
        ("S", 1, {"W": 1, "R": 1}, "0.1945 0.19449902"),
    ],
    # Bishop
    "fuel_gauge": [
        ("G", 0, {}, "0.315000000000"),
        ("G", 0, {"F": 0}, "0.810000000000"),
        ("F", 0, {"G": 0}, "0.257 0.25714286"),
        ("F", 0, {"G": 0, "B": 0}, "0.111 0.111111111111"),
    ],
    "joint_and_marginal_maxima": [("x", 0, {}, "0.600000000000"), ("y", 0, {}, "0.700000000000")],
    # Lauritzen and Spiegelhalter
    "asia": [
        ("T", 1, {}, "0.010400000000"),
        ("L", 1, {}, "0.055000000000"),
        ("B", 1, {}, "0.450000000000"),
        ("E", 1, {}, "0.064828"),
        ("X", 1, {}, "0.1102900"),
        ("D", 1, {}, "0.4359706"),
        ("T", 1, {"A": 1, "D": 1}, "0.087751 0.0877510"),
        ("L", 1, {"A": 1, "D": 1}, "0.099525 0.0995251"),
        ("B", 1, {"A": 1, "D": 1}, "0.811402 0.8114021"),
        ("S", 1, {"A": 1, "D": 1}, "0.6259199"),
        ("E", 1, {"A": 1, "D": 1}, "0.1822999"),
        ("X", 1, {"A": 1, "D": 1}, "0.2195389"),
    ],
    # Barber
    "clouseau": [("B", 1, {"K": 1}, "0.73 0.72815534")],
    "burglar_radio": [
        ("B", 1, {"A": 1}, "0.99 0.99000198"),
        ("B", 1, {"A": 1, "R": 1}, "0.01 0.01009899"),
        ("B", 1, {"A": fg.Jeffrey([0.3, 0.7])}, "0.6930 0.69303169"),
        ("B", 1, {"A": fg.Likelihood([0.3, 0.7])}, "0.02289474"),
    ],
    "wet_grass": [("S", 1, {"T": 1}, "0.3382 0.33823529"), ("S", 1, {"T": 1, "J": 1}, "0.1604 0.16044776")],
    # MacKay
    "hamming_code": [
        *((f"x{bit}", 1, {}, "0.061 0.06149733") for bit in (1, 4, 5, 6)),
        ("x2", 1, {}, "0.674 0.67379679"),
        ("x3", 1, {}, "0.746 0.74598930"),
        ("x7", 1, {}, "0.659 0.65935829"),
    ],
}


@cases(("example", "query"), [(name, query) for name in POSTERIORS for query in POSTERIORS[name]], ids=str)
def test_posteriors(example, query):
    check_posterior(getattr(examples, example)(), *query)


@cases(
    ("example", "evidence", "expected"),
    [
        (examples.misconception, {}, "7201840.000000"),
        (examples.student, {"I": 1, "D": 0, "G": "g2", "S": 1, "L": 0}, "0.004608000000"),
        (examples.burglary, {"B": 1, "J": 1, "M": 1}, "0.00059224 0.00059224259"),
        (examples.burglary, {"B": 0, "J": 1, "M": 1}, "0.0014919 0.001491857649"),
        (examples.burglary, {"J": 1, "M": 1, "A": 1, "B": 0, "E": 0}, "0.000628 0.00062811126"),
        (examples.asia, {"A": 1, "D": 1}, "0.004501375000"),
        (examples.clouseau, {"K": 1}, "0.412000000000"),
        (examples.hamming_code, {}, "0.112200000000"),
    ],
)
def test_total_weights(example, evidence, expected):
    check_weight(example(), evidence, expected)


@cases(
    ("example", "states", "weight"),
    [
        (examples.misconception, [0, 1, 1, 0], "5000000.000000"),
        (examples.student, [1, 0, "g3", 0, 0], "0.184338"),
        (examples.map_and_marginal_map, [0, 1], "0.360000000000"),
        (examples.joint_and_marginal_maxima, [1, 0], "0.400000000000"),
        (examples.asia, [0] * 8, "0.29036198"),
        (examples.hamming_code, [0, 1, 1, 0, 0, 0, 1], "0.070858800000"),
    ],
)
def test_most_probable_assignments(example, states, weight):
    check_best(example(), states, weight)


def test_misconception_joint_probabilities():
    mrf = examples.misconception()
    assert fg.partition_function(mrf) == 7_201_840
    check(fg.log_partition(mrf), "15.789847107")
    check(fg.probability(mrf, fg.most_probable(mrf)), "0.69 0.694267")
    # The first is recalled in print as 0.13, but the tables give a number that rounds to 0.12.
    expected = ["0.12497223", "0.69 0.69447530", "0.14 0.13889506", "0.04 0.04165741"]
    for table in (fg.joint(mrf, variables=["A", "B"]), fg.brute_force(mrf).joint.marginal("A", "B")):
        for value, text in zip(table.values.ravel(), expected, strict=True):
            check(value, text)


def test_marginal_map_is_not_part_of_the_map():
    bn = examples.map_and_marginal_map()
    np.testing.assert_allclose(fg.joint(bn, variables=["A", "B"]).values, [[0.04, 0.36], [0.33, 0.27]])
    best = fg.marginal_map(bn, variables=["A"])
    assert dict(best) == {"A": 1} and best.weight == pytest.approx(0.6)


def test_the_marginal_maxima_are_only_second_best():
    mrf = examples.joint_and_marginal_maxima()
    assert [fg.marginal_map(mrf, variables=[name])[name] for name in "xy"] == [0, 0]
    ranked = fg.k_most_probable(mrf, k=4)
    assert [best.weight for best in ranked] == pytest.approx([0.4, 0.3, 0.3])
    assert {word(best) for best in ranked[1:]} == {"00", "01"}


def test_the_fuel_gauge_read_by_an_unreliable_driver():
    bn = examples.fuel_gauge()
    bn.add_cpd("D", ["G"], [[0.9, 0.1], [0.1, 0.9]])
    check_posterior(bn, "F", 0, {"D": 0}, "0.21250000")
    check_posterior(bn, "F", 0, {"D": 0, "B": 0}, "0.10962567")
    check_posterior(examples.fuel_gauge(), "F", 0, {"G": fg.Likelihood([0.9, 0.1])}, "0.21250000")


def test_asia_needs_one_fill_edge():
    def spelled(groups):
        return {"".join(sorted(group)) for group in groups}

    bn = examples.asia()
    assert fg.moral_graph(bn).number_of_edges() == 10 and not fg.is_chordal(bn)
    valid = {"BL": {"AT", "ELT", "BEL", "BLS", "BDE", "EX"}, "ES": {"AT", "ELT", "ELS", "BES", "BDE", "EX"}}
    (fill,) = spelled(fg.triangulate(bn).fill_edges)
    assert spelled(fg.triangulate(bn).cliques) == valid[fill]
    assert spelled(fg.JunctionTree(bn).cliques) in valid.values()


def word(assignment):
    return "".join(map(str, assignment.values()))


def test_the_best_hamming_codewords():
    code = examples.hamming_code()
    ranked = fg.k_most_probable(code, k=100)
    assert len(ranked) == 16
    assert word(ranked[1]) == "0000000" and {word(best) for best in ranked[2:4]} == {"0011100", "1010010"}
    for best, weight in zip(ranked, ["0.0708588", "0.0275562", "0.0030618", "0.0030618"]):
        check(best.weight, weight)
    check(fg.probability(code, ranked[0]), "0.63 0.63154011")
    check(fg.probability(code, ranked[1]), "0.25 0.24559893")


def test_bitwise_decoding_need_not_give_a_codeword():
    code = examples.hamming_code([0.2, 0.2, 0.9, 0.2, 0.2, 0.2, 0.2])
    check_best(code, [0] * 7, "0.0262144")  # 0.1 * 0.8^6
    check(fg.probability(code, dict.fromkeys(code.variables, 0)), "0.30062385")
    for name in code.variables:
        check_posterior(code, name, 1, {}, "0.67706422" if name == "x3" else "0.26605505")
    assert code.log_weight({name: int(name == "x3") for name in code.variables}) == -math.inf


def test_hard_decoding_is_syndrome_decoding():
    checks = np.array([[1, 1, 1, 0, 1, 0, 0], [0, 1, 1, 1, 0, 1, 0], [1, 0, 1, 1, 0, 0, 1]])
    culprit = {"000": None, "001": 7, "010": 6, "011": 4, "100": 5, "101": 1, "110": 2, "111": 3}
    tree, bit_error, block_error = fg.JunctionTree(examples.hamming_code([0.5] * 7)), 0, 0
    for received in map(np.array, product([0, 1], repeat=7)):  # the word sent is all zeros
        channel = {f"x{i + 1}": fg.Likelihood([0.1, 0.9] if r else [0.9, 0.1]) for i, r in enumerate(received)}
        decoded = np.array(list(tree.most_probable(channel).values()))
        flipped = culprit["".join(map(str, checks @ received % 2))]
        assert (decoded != received).tolist() == [bit == flipped for bit in range(1, 8)]
        chance = np.where(received, 0.1, 0.9).prod()
        bit_error += chance * decoded[:4].mean()
        block_error += chance * decoded.any()
    check(bit_error, "0.07 0.06688")
    check(block_error, "0.1496944")


def kaufman_log_z(n, k):
    gamma = np.arccosh(np.cosh(2 * k) / np.tanh(2 * k) - np.cos(np.pi * np.arange(1, 2 * n) / n))
    gamma = np.append(2 * k + np.log(np.tanh(k)), gamma)  # the first keeps its sign
    products = [np.prod(2 * f(n * gamma[odd::2] / 2)) for f in (np.cosh, np.sinh) for odd in (0, 1)]
    return n * n / 2 * np.log(2 * np.sinh(2 * k)) + np.log(sum(products) / 2)


ISING = {
    3: ["6.669744604", "9.020213401", "11.587695013"],
    4: ["11.771470359", "15.521915459", "20.056532884"],
    8: ["47.010147422", "60.141780789", "78.141648858"],
}


@cases("n", ISING)
@cases(("column", "coupling"), list(enumerate([0.2, math.log(1 + math.sqrt(2)) / 2, 0.6])))
def test_the_ising_torus_against_kaufmans_formula(n, column, coupling):
    mrf, exact = examples.ising_torus(n, coupling), kaufman_log_z(n, coupling)
    check(exact, ISING[n][column])
    assert fg.log_partition(mrf) == pytest.approx(exact, rel=1e-13)
    for result in all_marginals(mrf, {}) if n == 3 else [fg.infer(mrf)]:
        assert result.log_z == pytest.approx(exact, rel=1e-13)
        np.testing.assert_allclose(result["s"], 0.5, rtol=1e-12)


@cases(("coupling", "published"), [(0.2, "188.039887956"), (0.6, "310.487038590")])
@pytest.mark.filterwarnings("ignore::fgraph.ConvergenceWarning")
def test_a_torus_too_wide_for_exact_inference_is_bounded(coupling, published):
    mrf, exact = examples.ising_torus(16, coupling), kaufman_log_z(16, coupling)
    check(exact, published)
    lower, upper = fg.mean_field(mrf).log_z, fg.mini_bucket(mrf, i_bound=6, max_iterations=2).log_z
    assert 0.9 * exact < lower < exact < upper < 1.1 * exact


def test_the_critical_torus_tends_to_onsagers_limit():
    critical = math.log(1 + math.sqrt(2)) / 2
    check(kaufman_log_z(16, critical), "238.642256635")
    excess = [fg.log_partition(examples.ising_torus(n)) / n**2 - 0.929695398 for n in (4, 8)]
    assert excess[0] / excess[1] == pytest.approx(4, rel=0.02)  # it falls as 1 / n^2


def test_li_hangs_crf_with_the_other_printed_weight():
    chain = fg.LinearChain([[1, 0.5], [0.8, 0.5], [0.8, 0.5]], [[[0.5, 1], [1, 0]], [[0, 1], [1, 0.2]]])
    check(chain.log_z, "5.537134206")
    check(chain.viterbi().log_weight, "4.3")


def test_the_first_ten_rolls_in_the_casino():
    log_likelihood = examples.dishonest_casino().log_likelihood(examples.CASINO_ROLLS[:10])
    assert math.exp(log_likelihood) == pytest.approx(1.000578578e-8, rel=1e-9, abs=0)


def test_the_ising_torus_density_of_states():
    result = fg.brute_force(examples.ising_torus(4, coupling=1.0))
    counts = Counter(np.rint(-result.joint.log_values - result.log_z).ravel().tolist())
    half = {32: 2, 24: 32, 20: 64, 16: 424, 12: 1728, 8: 6688, 4: 13568, 0: 20524}
    assert counts == {sign * energy: count for energy, count in half.items() for sign in (-1, 1)}
    check(fg.log_partition(examples.ising_torus()), ISING[4][1])  # the default coupling is critical


def test_loopy_bp_on_the_hamming_code():
    result = fg.loopy_bp(examples.hamming_code(), tolerance=1e-13, max_iterations=2000)
    assert result.converged and not result.exact
    beliefs = "0.137856 0.771566 0.885607 0.137856 0.083908 0.083908 0.637139"
    for belief, expected in zip(result.values(), beliefs.split(), strict=True):
        check(belief[1], expected)
    check(result.log_z, "-2.316351810")


@cases("damping", [0, 0.5])
def test_loopy_bp_on_one_loop_has_weisss_correction(damping):
    mrf = examples.misconception()
    loop = np.linalg.multi_dot([factor.values for factor in mrf.factors])
    assert loop.tolist() == [[5901530, 30159005], [10033001, 1300310]]
    smaller, larger = sorted(np.linalg.eigvals(loop).real)
    r = smaller / larger
    check(r, "-0.659445226")
    result = fg.loopy_bp(mrf, schedule="parallel", damping=damping, tolerance=1e-14, max_iterations=2000)
    truth = fg.brute_force(mrf)
    assert result.converged and not result.exact
    for name, expected in zip("ABCD", ["0.43444232", "0.54845964", "0.55413657", "0.44016484"]):
        b = result[name][1]
        check(b, expected)
        assert (b + r * (1 - b)) / (1 + r) == pytest.approx(truth[name][1], abs=1e-12)
    check(result.log_z, "16.867026411")
    assert result.log_z + math.log(1 + r) == pytest.approx(math.log(7_201_840), abs=1e-12)


def test_the_extended_student_has_the_books_graph():
    scopes = {"".join(factor.scope) for factor in examples.extended_student().factors}
    assert scopes == {"C", "CD", "I", "IDG", "IS", "GL", "LSJ", "GJH"}


def test_every_example_is_listed(capsys):
    assert main(["examples"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:-1]] == examples.__all__
    assert main(["examples", "wet-grass"]) == 0 and "Barber" in capsys.readouterr().out


@cases(
    ("call", "message"),
    [
        (lambda: examples.hamming_code([0.5] * 6), "x1 to x7"),
        (lambda: examples.hamming_code([0.5] * 6 + [1.5]), "'x7' must be from 0 to 1"),
        (lambda: examples.ising_torus(1), "from 2 up"),
        (lambda: examples.ising_torus(3, math.inf), "finite"),
    ],
)
def test_bad_arguments_to_examples(call, message):
    with pytest.raises(fg.ModelError, match=message):
        call()
