"""What a user's own module can do: results, comparisons, kernels, emissions and formats."""

import gzip
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fgraph as fg
from fgraph.io import files

RING, ASIA, STUDENT = fg.examples.misconception(), fg.examples.asia(), fg.examples.student()


def test_allclose_goes_by_names_and_not_by_scale():
    f = fg.Factor(["A", "B"], [[30, 5], [0, 10]], states={"A": ["no", "yes"]})
    turned = fg.Factor(["B", "A"], [[0, 30], [10, 5]], states={"A": ["yes", "no"]})
    for scale in fg.Factor([], 1.0), fg.Factor([], 1e-30), fg.Factor([], log=5000.0):
        assert (f * scale).allclose(turned * scale) and not (f * scale).allclose(1.001 * turned * scale)
    assert f.allclose(1.001 * f, atol=0.1) and not f.allclose(1.01 * f, atol=0.1) and (0 * f).allclose(0 * f)
    assert not f.allclose(f.sum_out("B")) and not f.allclose(fg.Factor(["A", "B"], f.values))


def test_sums_powers_means_and_draws():
    f, q = fg.Factor(["A", "B"], [[4, 0], [1, 3]]), fg.Factor(["A"], [0.25, 0.75])
    assert_allclose(f + f.transpose("B", "A") ** 2, [[20, 0], [2, 12]])
    assert_allclose(f.geometric_mean(q), [4**0.25, 0])
    assert_allclose(f.geometric_mean(fg.Factor(["A"], [0, 1])), [1, 3])
    random = np.random.default_rng(0)
    draws = [2 * its["A"] + its["B"] for its in (f.sample(random) for _ in range(2000))]
    assert_allclose(np.bincount(draws) / 2000, [0.5, 0, 0.125, 0.375], atol=0.03)


@pytest.mark.parametrize(
    "call",
    [
        lambda names: STUDENT.cpd("G").sum_out(names),
        lambda names: STUDENT.cpd("G").max_out(names),
        lambda names: STUDENT.cpd("G").marginal(names),
        lambda names: STUDENT.cpd("G").sum_out("G").transpose(names),
        lambda names: fg.joint(STUDENT, variables=names),
        lambda names: list(fg.infer(STUDENT, variables=names)),
        lambda names: list(fg.infer(STUDENT).only(names)),
        lambda names: fg.plan(STUDENT, order=names).order,
        lambda names: dict(fg.marginal_map(STUDENT, variables=names)),
        lambda names: fg.entropy(STUDENT, variables=names),
        lambda names: bool(fg.d_separated(STUDENT, "G", "S", given=names)),
        lambda names: bool(fg.d_separated(STUDENT, names, "L", given="G")),
        lambda names: bool(fg.separated(STUDENT.to_markov_network(), "G", "S", given=names)),
        lambda names: bool(fg.independent(STUDENT, "G", "S", given=names)),
        lambda names: bool(fg.independent(STUDENT, names, "L", given="G")),
        lambda names: fg.markov_blanket(STUDENT, names),
        lambda names: fg.to_svg(STUDENT, variables=names),
        lambda names: len(fg.plot_marginals(fg.infer(STUDENT), names).patches),
    ],
)
def test_a_tuple_of_names_is_as_good_as_a_list(call):
    assert call(STUDENT.parents("G")) == call(list(STUDENT.parents("G")))


def test_a_root_has_an_empty_tuple_of_parents():
    assert STUDENT.cpd("D").sum_out(STUDENT.parents("D")) == STUDENT.cpd("D")
    assert fg.d_separated(STUDENT, "D", "I", given=STUDENT.parents("D"))


def test_a_tuple_that_names_a_variable_is_that_variable():
    f = fg.Factor(["A", "B", ("A", "B")], np.ones((2, 3, 4)))
    assert f.sum_out(("A", "B")).shape == (2, 3) and f.marginal(("A", "B")).shape == (4,)


def test_marginals_from_every_form_of_table():
    named = fg.Factor(["A"], [0.2, 0.8], states={"A": ["no", "yes"]})
    g = fg.FactorGraph()
    g.add_factor(named)
    for table in named, {"yes": 0.8, "no": 0.2}, pd.Series({"yes": 0.8, "no": 0.2}):
        for model in None, g:
            result = fg.Marginals.from_dict({"A": table}, model=model)
            assert result["A"] == named and not result.exact and result.log_z is None and "approximate" in str(result)
    grid = fg.ising_model((2, 2), 0.5, 0.1)
    assert_allclose(fg.Marginals.from_dict({"x": fg.infer(grid)["x"]}, model=grid)["x"], fg.infer(grid)["x"])
    told = fg.Marginals.from_dict({"A": [0.5, 0.5]}, 1.5, exact=True)
    assert told.log_z_bounds == (1.5, 1.5) and told.to_pandas().attrs["exact"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.Marginals.from_dict({"A": [1, 3]}), "'A' sums to 4"),
        (lambda: fg.Marginals.from_dict({"A": [np.nan, 1]}), "'A'"),
        (lambda: fg.Marginals.from_dict({"A": [0.5, 0.25, 0.25]}, model=RING), "'A' has shape"),
        (lambda: fg.Marginals.from_dict({"A": fg.Factor(["B"], [0.5, 0.5])}), "'A'"),
        (lambda: fg.Marginals.from_dict({"Q": [1]}, model=RING), "no variable 'Q'"),
        (lambda: fg.Marginals.from_dict({"A": [1]}, RING), "model="),
        (lambda: fg.Marginals.from_dict([[0.5, 0.5]]), "not a list"),
        (lambda: fg.Assignment.from_dict({"A": 0}, model=RING), "no state for 'B'"),
        (lambda: fg.Assignment.from_dict(dict.fromkeys("ABCD", 0), 1.0, model=RING), "in the model it is 12.6"),
        (lambda: fg.compare(RING, {"mine": lambda m, e: {"A": [0.5, 0.5]}}), "mine .* none of 'B'"),
        (lambda: fg.compare(RING, {"A": 0}, ["gibbs"], reference=fg.infer(RING, {"A": 1})), "not what the answer"),
        (lambda: fg.compare(fg.ising_model((60, 60), 0.1), ["loopy_bp"]), "reference="),
        (lambda: fg.register_format(".bif", read=str), "fgraph's own"),
    ],
)
def test_what_does_not_fit_is_named(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call()


def test_an_assignment_with_and_without_its_model():
    states = {"A": 0, "B": 1, "C": 1}
    assert fg.Assignment.from_dict(states, model=RING, evidence={"D": 0}).weight == pytest.approx(5e6)
    alone = fg.Assignment.from_dict(states)
    assert alone == states and not alone.exact and alone.log_weight is None and "approximate" in str(alone)


def uniform(model, evidence):
    return {name: [0.5, 0.5] for name in model.variables if name not in evidence}


def test_compare_takes_dicts_and_a_reference():
    truth = fg.brute_force(RING, {"D": 0})
    errors = [abs(truth[name][0] - 0.5) for name in "ABC"]
    for reference in None, "brute_force", truth, truth.to_dict(), lambda model, evidence: truth.to_dict():
        comparison = fg.compare(RING, {"D": 0}, {"mine": uniform}, reference=reference)
        (score,) = comparison.scores
        assert (score.largest_error, score.mean_error) == pytest.approx((max(errors), np.mean(errors)))
        assert score.log_z_error is None and not score.result.exact and len(comparison.plot()) == 3
    assert "reference (<lambda>, approximate)" in str(comparison) and not hasattr(comparison, "exact")
    assert fg.compare(RING, {"D": 0}, [uniform], reference=truth.only("A")).scores[0].mean_error == pytest.approx(
        errors[0]
    )


def test_pictures_take_dicts():
    mine, exact = {name: [0.25, 0.75] for name in STUDENT.variables if name != "G"}, fg.infer(STUDENT)
    for shown in mine, {"mine": mine}, [fg.Marginals.from_dict(mine), exact], {"a": exact.to_dict(), "b": exact}:
        widths = [bar.get_width() for bar in fg.plot_marginals(shown, ["D"]).patches]
        assert widths[:2] in ([0.25, 0.75], pytest.approx([0.6, 0.4]))
    for result in mine, fg.Marginals.from_dict(mine):
        assert "75" in (svg := fg.to_svg(STUDENT, result=result)) and "approximate" in svg
    assert "approximate" in fg.to_svg(RING, result=fg.Assignment.from_dict(dict.fromkeys("ABCD", 0)))
    assert len(fg.plot_convergence(fg.Marginals.from_dict(mine, residuals=[1, 0.1])).lines) == 1


def test_every_result_says_how_far_to_trust_it():
    hmm, field, image = fg.examples.umbrella(), fg.GaussianMRF.from_sites((2, 2)), np.eye(3)
    exact = [
        hmm.viterbi([1]),
        hmm.forward_backward([1]),
        *hmm.k_best([1], 1),
        hmm.posterior_decode([1]),
        fg.denoise(image),
    ]
    exact += [fg.sample(RING, size=1), fg.kalman_filter([1.0], 1, 1, process_noise=1, observation_noise=1)]
    approximate = [
        fg.gaussian_bp(field),
        *fg.DenseCRF(image).steps(1),
        fg.gibbs(fg.ising_model(2, 0.1), seed=0).samples,
    ]
    for result in exact + approximate:
        assert (
            result.exact == any(result is its for its in exact) and result.converged in (True, False) and result.method
        )


KERNELS = """
import numpy as np
import fgraph as fg

SCALE = {scale}

@fg.kernel
def scaled(x):
    return SCALE * x

@fg.kernel
def total(tables):
    result = 0.0
    for i in range(len(tables.values)):
        result += scaled(tables.values[i])
    return result

run = total.prepare(10**9)
print(run(fg.examples.misconception().pack().tables), len(run.dispatcher.signatures))
"""


def test_a_users_kernel_compiles_from_a_file_and_from_a_prompt(tmp_path):
    def run(*arguments):
        environment = os.environ | {"FGRAPH_JIT": "auto", "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment)
        assert not done.stderr
        return done.stdout.split()

    for scale in 1, 2:  # the second must not get the first from the cache
        (tmp_path / "mine.py").write_text(KERNELS.format(scale=scale))
        assert run(str(tmp_path / "mine.py")) == [f"{652.0 * scale}", "1"]
    assert run("-c", KERNELS.format(scale=1)) == ["652.0", "1"]


class Counts(fg.Emission):
    """Poisson again, so that the built-in one is its peer. It changes itself, as a careless `fit` would."""

    def __init__(self, rates):
        self.rates, self.state_count = np.array(rates, float), len(rates)

    def log_likelihoods(self, readings):
        return stats.poisson.logpmf(readings[:, None], self.rates)

    def fit(self, readings, weights):
        self.rates = readings @ weights / weights.sum(axis=0)
        return self

    def sample(self, states, random):
        return random.poisson(self.rates[states])


def counting(emission):
    return fg.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], emission)


def test_an_emission_of_ones_own_does_what_the_built_in_one_does(tmp_path):
    ours, theirs = counting(Counts([2, 6])), counting(fg.PoissonEmission([2, 6]))
    x = ours.sample(300, seed=0)[1].tolist()
    assert x == theirs.sample(300, seed=0)[1].tolist()
    x[5] = None
    assert_allclose(ours.smooth(x), theirs.smooth(x))
    fits = [hmm.fit([x[:100], x[100:]], max_iterations=5, tolerance=0) for hmm in (ours, theirs)]
    assert_allclose(*(fit.training.history for fit in fits))
    assert ours.emission.rates.tolist() == [2, 6]
    tied = fg.HMM([0.5, 0.5], np.full((2, 2), 0.5), Counts([4, 4]))
    assert tied.fit([x]).log_likelihood(x) > theirs.log_likelihood(x)
    with pytest.raises(fg.FormatError, match="Counts"):
        fg.write(ours, tmp_path / "a.fgraph")


@pytest.mark.parametrize(("logs", "message"), [([[0.0]], r"shape \(1, 1\)"), ([[0, np.nan]], "nan for the reading 3")])
def test_a_faulty_emission_is_named(logs, message):
    class Faulty(fg.Emission):
        state_count = 2

        def log_likelihoods(self, readings):
            return logs

    with pytest.raises(fg.ModelError, match=f"Faulty.log_likelihoods .*{message}"):
        counting(Faulty()).viterbi([3])


def test_a_format_of_ones_own(tmp_path, monkeypatch):
    for name in "FORMATS", "_BY_SUFFIX":
        monkeypatch.setattr(files, name, getattr(files, name).copy())
    fg.register_format(".Rates", read=lambda text: fg.MarkovChain(np.eye(int(text))), write=lambda chain: "3")
    fg.write(fg.MarkovChain(np.eye(3)), path := tmp_path / "a.rates.gz")
    assert gzip.decompress(path.read_bytes()) == b"3" and len(fg.read(path).states) == 3
    (tmp_path / "b.txt").write_text("three")
    with pytest.raises(fg.FormatError, match="b.txt: invalid literal"):
        fg.read(tmp_path / "b.txt", format="rates")
