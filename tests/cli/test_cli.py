"""The command line."""

import json
import math
import subprocess
import sys

import pytest
from shared_data import NETWORKS, needs_data

from fgraph.cli import main


@pytest.fixture
def run(capsys):
    def call(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


def test_infer(run):
    answer = json.loads(run("infer", "asia", "-e", "A=1", "-e", " D = 1", "--json")[1])
    assert answer["marginals"]["B"]["1"] == pytest.approx(0.8114021) and answer["exact"] is True
    assert answer["log_z"] == pytest.approx(math.log(0.004501375))
    status, table, _ = run("infer", "asia", "-e", "A=1", "-e", "D=1", "-q", "B")
    assert status == 0 and "0.811402" in table and len(table.splitlines()) == 5


@pytest.mark.parametrize("method", ["loopy-bp", "mean-field", "gibbs", "trw-bp", "likelihood-weighting"])
def test_an_approximate_method_says_so(method, run):
    answer = json.loads(run("infer", "sprinkler", "-e", "W=1", "-m", method, "-q", "R", "--json")[1])
    assert answer["exact"] is False and list(answer["marginals"]) == ["R"]
    assert sum(answer["marginals"]["R"].values()) == pytest.approx(1)


def test_map_partition_and_plan(run):
    answer = json.loads(run("map", "misconception", "--json")[1])
    assert answer["assignment"] == {"A": 0, "B": 1, "C": 1, "D": 0} and answer["log_weight"] == pytest.approx(
        math.log(5e6)
    )
    assert json.loads(run("map", "misconception", "-q", "B", "--json")[1])["assignment"] == {"B": 1}
    assert "= 7201840\n" in run("partition", "misconception")[1]
    assert json.loads(run("partition", "asia", "-e", "T=1", "-e", "E=0", "--json")[1])["z"] == 0
    assert json.loads(run("plan", "misconception", "--json")[1])["width"] == 2
    bounds = json.loads(run("infer", "misconception", "--time-limit", 5, "--json")[1])["log_z_bounds"]
    assert bounds == pytest.approx([15.789847107] * 2)


def test_a_uai_model_with_its_evidence_file(run, tmp_path):
    (tmp_path / "m.uai").write_text("MARKOV 2 2 3 1 2 1 0 6 1 2 3 4 5 6")
    (tmp_path / "m.evid").write_text("1 1 2")
    words = "partition", tmp_path / "m.uai", "--evidence-file", tmp_path / "m.evid"
    assert "= 11\n" in run(*words)[1] and "= 6\n" in run(*words, "-e", "0=1")[1]
    assert "observed as both" in run(*words, "-e", "1=0")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("infer asia -e a=1", "did you mean 'A'"),
        ("infer asia -e A=yes", "states are 0, 1"),
        ("infer asia -e A", "NAME=STATE"),
        ("infer asia -e T=1 -e E=0", "impossible"),
        ("infer asia -q Q", "no variable 'Q'"),
        ("infer umbrella -e a=1", "no fixed variables"),
        ("infer umbrella", "HMM"),
        ("infer asai", "no such file or example"),
        ("infer .", "must end in"),
        ("infer asia --evidence-file absent.evid", "absent.evid: No such file"),
        ("infer asia -m sum-product", "closes a loop"),
        ("infer asia -m loopy-bp --memory-limit 1GB", "does not apply"),
        ("infer asia --memory-limit lots", "memory_limit must be"),
        ("infer asia -m gibbs --seed -1", "seed"),
        ("map asia --max-work 1", "exact inference needs"),
        ("infer", "required"),
        ("solve asia", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line(words, message, run):
    status, out, error = run(*words.split())
    assert status != 0 and out == "" and message in error and error.count("\n") == 1


@needs_data
def test_real_networks_from_a_new_process():
    import pyagrum

    def marginals(*words):
        command = [sys.executable, "-m", "fgraph", "infer", "--json", *map(str, words)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["marginals"]

    expected = pyagrum.getPosterior(pyagrum.loadBN(str(NETWORKS["alarm"])), evs={"BP": "LOW"}, target="HYPOVOLEMIA")
    assert list(marginals(NETWORKS["alarm"], "-e", "BP=LOW")["HYPOVOLEMIA"].values()) == pytest.approx(
        expected.tolist()
    )
    assert marginals(NETWORKS["child"], "-e", "CO2Report=>=7.5")["CO2Report"][">=7.5"] == 1


def test_evidence_and_queries_with_commas_or_from_json(run, tmp_path):
    (file := tmp_path / "case.JSON").write_text('\ufeff{"A": 1, "D": "1", "X": null}', encoding="utf-8")
    for words in ["-e", "A=1, D=1"], ["--evidence-file", file]:
        marginals = json.loads(run("infer", "asia", *words, "-q", "T,B", "--json")[1])["marginals"]
        assert list(marginals) == ["T", "B"] and marginals["B"]["1"] == pytest.approx(0.8114021)
    for text, cause in ("[1]", "expected an object"), ('{"A": 0, "A": 1}', "both"), ("{A", "line 1"):
        file.write_text(text)
        assert cause in run("infer", "asia", "--evidence-file", file)[2]
