"""Models, results and errors survive pickle and deepcopy, also after they have been used."""

import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from model_zoo import IMAGE, MODELS, answers, assert_same_answers, contents, gates, structured, tagging_crf

import fgraph as fg

pytestmark = pytest.mark.filterwarnings("ignore::fgraph.ConvergenceWarning")
COPIERS = [lambda thing: pickle.loads(pickle.dumps(thing)), copy.deepcopy]
SEEN = {"W": 1}


def copies(thing):
    return [copier(thing) for copier in COPIERS]


def loop():
    return fg.examples.sprinkler()


def grid():
    return fg.ising_model((2, 2), coupling=0.3, field=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_models_before_and_after_use(name):
    model = MODELS[name]()
    unused = copies(model)
    assert [*map(contents, unused)] == [contents(model)] * 2
    answers(model)
    if isinstance(model, (fg.FactorGraph, fg.BayesianNetwork)):
        fg.loopy_bp(model, max_iterations=2)
    for other in unused + copies(model):
        assert_same_answers(other, model)
        assert contents(other) == contents(model)


def used_tree():
    tree = fg.JunctionTree(gates())
    tree.infer({"maybe": 1}), tree.infer_many([{"A": 0}]), repr(tree)
    return tree


def used_template():
    template = fg.Template("U:%x[0,0]/%x[-1,0]\nB")
    template.features([("a",), ("b",)])
    return template


MARGINALS = "infer brute_force variable_elimination loopy_bp mean_field trw_bp join_graph_bp mini_bucket"
SAMPLED = "gibbs likelihood_weighting annealed_importance_sampling"
BEST = "most_probable loopy_max_product icm simulated_annealing trws graph_cut alpha_expansion alpha_beta_swap"
TRACED = "infer most_probable variable_elimination sum_product max_product loopy_bp loopy_max_product"
THINGS = {
    "uai-result": lambda: fg.UAIResult("PR", log10_z=1.0),
    **{name: lambda name=name: getattr(fg, name)(loop(), SEEN) for name in f"{MARGINALS} {SAMPLED}".split()},
    **{name: lambda name=name: getattr(fg, name)(grid()) for name in BEST.split()},
    **{
        f"{name} trace": lambda name=name: getattr(fg, name)(fg.examples.burglary(), {"J": 1}, trace=True)
        for name in TRACED.split()
    },
    "estimate in time": lambda: fg.infer(grid(), time_limit=0.05, max_work=1),
    "second best": lambda: fg.k_most_probable(loop(), k=2)[1],
    "marginal map": lambda: fg.marginal_map(loop(), variables=["R"]),
    "chain from functions": lambda: fg.LinearChain.from_features(
        ["they"], ["noun", "verb"], state=[(1.0, lambda y, x, t: y == "noun")]
    ).forward_backward(trace=True),
    "time limit": lambda: fg.infer(grid(), time_limit=1),
    "structured": lambda: fg.loopy_bp(structured(), max_iterations=3),
    "soft evidence": lambda: fg.infer(loop(), {"W": fg.Likelihood([1, 2]), "S": fg.Jeffrey([0.5, 0.5])}),
    "likelihood": lambda: fg.Likelihood([1, 2]),
    "jeffrey": lambda: fg.Jeffrey([0.5, 0.5]),
    "factor": lambda: fg.joint(loop(), variables=["R", "S"]),
    "array": lambda: grid().array("x")[1:],
    "tree": used_tree,
    "plan": lambda: fg.plan(loop(), SEEN),
    "batch": lambda: fg.JunctionTree(loop()).infer_many([SEEN, {}]),
    "loopy batch": lambda: fg.loopy_bp_many(loop(), [SEEN, {}]),
    "samples": lambda: fg.sample(loop(), size=4, seed=0),
    "dataset": lambda: fg.Dataset({"A": [1, None]}),
    "comparison": lambda: fg.compare(loop(), ["loopy_bp", "sum_product"]),
    "path": lambda: fg.examples.umbrella().viterbi([1, 0], trace=True),
    "chain marginals": lambda: fg.examples.umbrella().forward_backward([1, 0], trace=True),
    "template": used_template,
    "crf with a function": tagging_crf,
    "categorical": lambda: fg.CategoricalEmission([[0.5, 0.5]]),
    "normal": lambda: fg.GaussianEmission([0], [1]),
    "poisson": lambda: fg.PoissonEmission([1]),
    "sites": lambda: fg.Sites.from_labels([[1, 2]]),
    "estimate": lambda: fg.denoise(IMAGE > 0.5),
    "dense step": lambda: next(MODELS["dense-exact"]().steps()),
    "linear gaussian": lambda: fg.LinearGaussian({"a": 1}),
    "gaussian beliefs": lambda: fg.gaussian_bp(fg.GaussianMRF.from_sites(3)),
    "smoothed": lambda: fg.kalman_smoother([1, 2], 1, 1, process_noise=1, observation_noise=1),
    "saliency": lambda: fg.saliency(np.eye(12), 9),
    "chordality": lambda: fg.is_chordal(grid()),
    "triangulation": lambda: fg.triangulate(grid()),
    "separation": lambda: fg.d_separated(loop(), "S", "R", "C"),
    "independence": lambda: fg.independent(loop(), "S", "R"),
    "statements": lambda: fg.markov_property(loop(), "local"),
    "statement": lambda: fg.markov_property(loop(), "local")[0],
    "markov check": lambda: fg.is_markov(loop(), loop()),
}


def shown(thing):
    """What a user can read off a result. Reading it also fills its caches."""
    names = [name for name in dir(thing) if not name.startswith("_")]
    values = {name: getattr(thing, name, None) for name in names}
    plain = {name: repr(its) for name, its in values.items() if not callable(its)}
    plain["itself"] = repr(thing)
    return {name: text for name, text in plain.items() if " at 0x" not in text}


@pytest.mark.parametrize("name", THINGS)
def test_results_before_and_after_use(name):
    thing = THINGS[name]()
    unused, expected = copies(thing), shown(thing)
    assert expected
    for other in unused + copies(thing):
        assert type(other) is type(thing) and shown(other) == expected


def test_every_public_class_is_tried():
    tried = {type(make()) for make in (*MODELS.values(), *THINGS.values())}
    tried |= {type(b.potential) for make in MODELS.values() for b in getattr(make(), "_blocks", ())}
    classes = {cls for name in fg.__all__ if inspect.isclass(cls := getattr(fg, name))}
    assert {cls for cls in classes - tried if not issubclass(cls, Exception)} == {fg.CustomFactor, fg.Emission}


def test_errors():
    errors = [cls("why") for name in fg.__all__ if name.endswith(("Error", "Warning")) for cls in [getattr(fg, name)]]
    for fail in (
        lambda: fg.infer(loop())["nobody"],
        lambda: fg.infer(loop(), max_work=1),
        lambda: fg.infer(loop(), {"W": 1, "S": 0, "R": 0}),
        lambda: fg.ChainCRF().predict([[["a"]]]),
        lambda: fg.read("model.docx"),
    ):
        with pytest.raises(fg.FGraphError) as caught:
            fail()
        errors.append(caught.value)
    for error in errors:
        assert [(type(other), str(other)) for other in copies(error)] == [(type(error), str(error))] * 2


def test_copies_go_on_working():
    for tree in copies(used_tree()):
        assert tree.infer({"C": 1})["either"][1] == 1
    model = grid()
    x, result = model.array("x"), fg.loopy_bp(model)
    for other in copies(result):
        assert (other[x] == result[x]).all()
    for crf in copies(tagging_crf()):
        assert crf.predict([["dogs", "bark"]])[0]["y"].tolist() == ["noun", "verb"]
    for crf in copies(MODELS["grid-crf"]()):
        assert crf.build.__self__ is crf


def test_rows_from_a_file(tmp_path):
    (tmp_path / "rows.csv").write_text("W,R\n1,0\n,1\n")
    for rows in copies(fg.read_csv(tmp_path / "rows.csv")):
        assert loop().log_likelihood(rows) == loop().log_likelihood([{"W": 1, "R": 0}, {"R": 1}])
        assert rows.to_pandas()["W"].isna().tolist() == [False, True]


def test_what_is_read_only_stays_so():
    """An HMM would not notice a change to its tables, and a factor may share its table with a model."""
    for hmm, factor in copies((fg.examples.umbrella(), loop().cpd("W"))):
        for array in hmm.start, hmm.transition, hmm.emission.table, factor.values:
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0


def test_after_compiled_kernels_and_in_another_process(compiled):
    model = grid()
    things = model, fg.loopy_bp(model), fg.JunctionTree(model)
    code = (
        "import pickle, sys; model, loopy, tree = pickle.load(sys.stdin.buffer);"
        "print(loopy.log_z, tree.infer().log_z, sys.modules['fgraph'].brute_force(model).log_z)"
    )
    printed = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(things), capture_output=True, check=True)
    loopy, exact, enumerated = map(float, printed.stdout.split())
    assert loopy == things[1].log_z and np.isclose(exact, enumerated)
