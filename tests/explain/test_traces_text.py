"""What a trace says, read from its text: the textbooks' numbers, the arithmetic, shortening and the command."""

import math
import re

import pytest
from trace_cases import AWKWARD, EXACT, awkward_traces, chain, random_case

import fgraph as fg
from fgraph.cli import main
from fgraph.explain.traces import trace_text


def table_after(text, start):
    """Return the first table after this text, as a dict for each row."""
    lines = text[text.index(start) :].splitlines() + [""]
    rule = next(i for i, line in enumerate(lines) if re.fullmatch(" +-[- ]*", line))
    edges = [match.start() for match in re.finditer("-+", lines[rule])] + [None]
    header, _, *rows = (
        [line[a:b].strip() for a, b in zip(edges, edges[1:])] for line in lines[rule - 1 : lines.index("", rule)]
    )
    return [dict(zip(header, row)) for row in rows]


def column(text, start, name="value"):
    return [float(row[name]) for row in table_after(text, start) if row[name]]


def test_calibrated_beliefs_of_koller_and_friedman_are_printed():
    text = str(fg.infer(fg.examples.misconception(), order=["A", "C", "B", "D"], trace=True).trace)
    assert column(text, "β1(A, B, D) = ψ1(A, B, D) μ_{2→1}(B, D)") == [
        *(600000, 300030, 5000500, 1000, 200, 1000100, 100010, 200000)
    ]
    assert column(text, "β2(B, C, D) =") == [300100, 1300000, 300100, 130, 510, 100500, 5100000, 100500]
    assert column(text, "β_{1,2}(B, D) =") == [600200, 1300130, 5100510, 201000]
    assert column(text, "Marginal of B", "probability")[1] == pytest.approx(0.73613271, abs=1e-6)
    assert "= 7201840\n" in text and "ln Z = 15.78984711" in text


@pytest.mark.parametrize(
    ("order", "involved", "width"),
    [("CDIHGSL", "CD DGI GIS GHJ GJLS JLS JL", 3), ("GISLHCD", "DGHIJL DHIJLS DHJLS DHJL DHJ CD DJ", 5)],
)
def test_elimination_table_of_koller_and_friedman_is_printed(order, involved, width):
    model = fg.examples.extended_student()
    text = str(fg.variable_elimination(model, variables=["J"], order=list(order), trace=True).trace)
    rows = [row for row in table_after(text, "7 steps") if row["step"]]  # a long cell takes a second line
    assert "".join(row["variable eliminated"] for row in rows) == order
    assert ["".join(sorted(row["variables involved"].split(", "))) for row in rows] == involved.split()
    assert f"induced width is {width}." in " ".join(text.split())


def test_stages_of_asia():
    text = str(fg.infer(fg.examples.asia(), order=list("AXTDSLBE"), trace=True).trace)
    assert "moral graph has 10 edges" in text and "which adds T–L, B–E." in " ".join(text.split())
    assert "Eliminating S adds 1 fill edge\n  L–B" in text
    cliques = {"".join(sorted(row["variables"].split(", "))) for row in table_after(text, "6 maximal cliques")}
    assert cliques == {"AT", "ELT", "BEL", "BLS", "BDE", "EX"}
    assert sorted(column(text, "A maximum spanning tree", "weight")) == [1, 1, 2, 2, 2]


def test_burglary_raw_and_normalised():
    trace = fg.sum_product(fg.examples.burglary(), {"J": 1, "M": 1}, root="B", trace=True).trace
    raw, scaled = trace.to_text(), trace.to_text(normalized=True)
    assert column(raw, "μ_{f_J→A}(A) = Σ_J P(J | A) μ_{J→f_J}(J)") == [0.05, 0.9]
    assert column(raw, "Belief at B") == pytest.approx([0.001491857649, 0.00059224259], rel=1e-5)
    assert column(scaled, "μ_{f_J→A}(A) ∝", "normalised") == pytest.approx([1 / 19, 18 / 19], rel=1e-5)
    for text in raw, scaled:
        assert re.findall(r"Message (\d+)", text) == [str(i + 1) for i in range(22)]  # 9 edges, and 2 for evidence
        assert column(text, "Belief at B", "probability")[1] == 0.284172
        assert "Z = Σ_B b(B) = 0.0020841" in text


def test_backtracking_is_not_the_best_of_each_marginal():
    g = fg.FactorGraph()
    g.add_factor(["x", "y"], [[0.3, 0.3], [0.4, 0]])
    text = str(fg.max_product(g, trace=True).trace)
    assert "argmax_x b(x) ⇒ x=1" in text and "argmax_y f1(x=1, y) μ_{y→f1}(y) ⇒ y=0" in text
    assert ["chosen" in row["working"] for row in table_after(text, "Choose y given x=1")] == [True, False]
    assert "best weight = max_x b(x) = 0.4" in text


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("method", EXACT)
def test_every_line_of_working_gives_the_number_beside_it(method, normalized):
    checked = 0
    for seed in range(14):
        g, evidence = random_case(seed, loops="product" not in method)
        text = getattr(fg, method)(g, evidence, trace=True).trace.to_text(normalized=normalized, full=True)
        for match in re.finditer(r"(?m)^.* working$", text):
            rows = table_after(text[match.start() :], match[0])
            for row in rows:
                working = row["working"].removesuffix("← chosen").replace("·", "*")
                assert eval(working) == pytest.approx(float(row["value"]), rel=1e-4)
                for share in {"normalised", "probability"} & set(row):
                    total = sum(float(other["value"]) for other in rows)
                    assert float(row[share]) == pytest.approx(float(row["value"]) / total, rel=1e-4)
            checked += len(rows)
        *_, parts, total = re.search(r"(?m)^  (Z|best weight) = .*", text)[0].split(" = ")
        if "·" in parts:
            assert eval(parts.replace("·", "*")) == pytest.approx(float(total), rel=1e-4)
    assert checked > 30


def test_loopy_sweeps_reach_the_known_fixed_point():
    result = fg.loopy_bp(fg.examples.misconception(), trace=True)
    text = result.trace.to_text(full=True)
    fixed_point = [0.43444232, 0.54845964, 0.55413657, 0.44016484]
    assert column(text, f"Sweep {result.iterations}\n", "b(1)") == pytest.approx(fixed_point, abs=1e-6)
    rows = table_after(text, f"Converged after {result.iterations} sweeps")
    assert [float(row["residual"]) for row in rows] == pytest.approx(result.residuals, rel=1e-5)
    assert float(rows[-1]["ln Z_Bethe"]) == pytest.approx(math.log(21147376.4427))  # the larger eigenvalue
    assert rows[-1] in table_after(result.trace.to_text(max_rows=5), "Converged after")[:5]


def test_a_loopy_trace_never_writes_out_a_wide_factor():
    g = fg.FactorGraph()
    x = g.add_variables("x", 36)
    g.add_factor(x, fg.Parity())
    trace = fg.loopy_bp(g, {x[1:]: [1] * 35}, trace=True).trace
    assert trace.message("f1", x[0]).values.tolist() == [0, 1]
    assert "too large to write out" in str(trace) and "f1 → x[0]" in str(trace)


def test_loopy_says_when_it_did_not_converge():
    with pytest.warns(fg.ConvergenceWarning):
        text = str(fg.loopy_max_product(fg.examples.misconception(), max_iterations=1, trace=True).trace)
    assert "NOT converged after 1 sweep\n" in text and "Bethe" not in text


def test_long_traces_say_what_they_leave_out():
    trace = fg.sum_product(chain(101), trace=True).trace  # 200 edges
    short, full = str(trace), trace.to_text(full=True)
    numbers = [int(n) for n in re.findall(r"Message (\d+)", short)]
    assert numbers == [1, 2, 3, 4, 5, 6, 199, 200, 201, 202, 203, 204, 205, 206, 399, 400]
    assert short.count("192 messages are left out here") == 2 and "93 beliefs are left out" in short
    assert "full=True" in short and "full=True" not in full and full.count("Message ") == 400
    assert trace.to_text(max_steps=50).count("Message ") == 100
    rows = fg.infer(fg.examples.misconception(), trace=True).trace.to_text(max_rows=3)
    assert "... and 5 more rows (full=True)" in rows


def test_numbers_beyond_a_float_are_printed():
    g = chain(3, [[1e300, 1e300], [1e300, 1e300]])
    for method in "sum_product", "variable_elimination", "infer":
        assert "= 8e+600\n" in str(getattr(fg, method)(g, trace=True).trace)


@pytest.mark.parametrize("method", [*EXACT, "loopy_bp"])
def test_a_model_with_nothing_in_it(method):
    trace = getattr(fg, method)(fg.FactorGraph(), trace=True).trace
    assert all("0 factors" in text for text in (trace.to_text(), trace.to_html(), trace.to_latex()))


def test_a_variable_in_no_factor_counts_towards_z():
    g = fg.FactorGraph()
    g.add_variable("A", 3)
    trace = fg.variable_elimination(g, variables=["A"], trace=True).trace
    assert trace.result.values.tolist() == [1, 1, 1] and "Z = Σ_A φ(A) = 3\n" in str(trace)


def test_names_stay_as_they_are():
    names = [*AWKWARD, "下雨"]
    for trace in awkward_traces(names):
        text = str(trace)
        assert all(name in text for name in names)


def test_evidence_on_an_array_is_listed():
    g = fg.FactorGraph()
    x = g.add_variables("x", shape=(3,), states=2)
    g.add_factors([x[1:], x[:-1]], fg.Potts(1.0))
    text = str(fg.sum_product(g, {x[1:]: [0, 1], x[0]: fg.Likelihood([1, 3])}, trace=True).trace)
    assert "Evidence: x[1], x[2] (observed), x[0] (Likelihood)" in text
    assert column(text, "μ_{λ_{x[0]}→x[0]}(x[0]) =") == [1, 3]


def test_evidence_of_several_states_is_listed_as_a_set():
    trace = fg.infer(fg.examples.student(), {"G": {"g2", "g1"}, "L": None}, trace=True).trace
    assert "Evidence: G ∈ {g1, g2}\n" in str(trace) and r"\in " in trace.to_latex()


def test_bad_options_are_named():
    result = fg.infer(fg.examples.asia(), trace=True)
    with pytest.raises(fg.OptionError, match="no option 'normalised'.*'normalized'"):
        result.trace.to_text(normalised=True)
    with pytest.raises(fg.OptionError, match="max_rows must be a whole number"):
        result.trace.to_html(max_rows=0)
    with pytest.raises(fg.OptionError, match="not a Marginals"):
        trace_text(result)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("burglary -e J=1 -e M=1", ["Sum-product", "0.284172"]),
        ("burglary --root A --normalized", ["The root is A.", "∝"]),
        ("burglary -m max-product", ["Backtracking"]),
        ("misconception", ["Junction tree", "7201840"]),
        ("misconception --order B,A", ["Eliminating B adds 1 fill edge\n  A–C"]),
        ("misconception --order A --root-clique D,C,B", ["The root is C2.", "Message 1: C1 → C2"]),
        ("misconception -m max-junction-tree --order min-degree", ["= 5000000"]),
        ("student -e G=g3 -q I", ["Variable elimination", "0.0789474"]),
        ("misconception -m loopy-bp --schedule parallel --damping 0.25", ["parallel", "0.25", "0.434442"]),
        ("asia -m loopy-max-product", ["Loopy max-product"]),
    ],
)
def test_command(capsys, arguments, expected):
    assert main(["explain", *arguments.split()]) == 0
    text = capsys.readouterr().out
    assert [part for part in expected if part not in text] == []


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        ("a.txt", "Junction tree"),
        ("a.HTML", "<!DOCTYPE"),
        ("a.tex", "% !TEX"),
        ("a.tex --fragment", "% In the preamble"),
    ],
)
def test_command_writes_files(tmp_path, arguments, start):
    name, *flags = arguments.split()
    assert main(["explain", "asia", "-o", str(tmp_path / name), *flags]) == 0
    assert (tmp_path / name).read_text("utf-8").startswith(start)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("asia -m sum-product", "closes a loop"),
        ("asia -m junction-tree --root A", "--root does not apply to junction-tree"),
        ("burglary --root Q", "'Q'"),
        ("asia --order A,Q", "'Q'"),
        ("asia -o asia.pdf", ".txt, .html, .tex"),
        ("asia --fragment", "--fragment needs"),
        ("asia -e T=1 -e E=0", "impossible"),
    ],
)
def test_command_names_the_mistake(capsys, arguments, cause):
    assert main(["explain", *arguments.split()]) == 1
    assert cause in capsys.readouterr().err
