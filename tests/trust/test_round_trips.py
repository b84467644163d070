"""Whatever fgraph writes is valid, says what it is, and reads back."""

import datetime
import decimal
import fractions
import gzip
import json
import os
import re
import subprocess
import sys
import zipfile

import enumeration
import numpy as np
import pandas as pd
import pytest

import fgraph as fg
from fgraph.cli import main

CELLS = ["a", "b", "0", "1", "2.5", "-1", "x,y", 'say "no"', "=1+1", "two\nlines", "a;b", "é", "'", "#", None]


@pytest.mark.parametrize("seed", range(300))
def test_any_table_reads_back_from_its_csv(seed, tmp_path):
    random = np.random.default_rng(seed)
    pool = [CELLS[i] for i in random.permutation(len(CELLS))[: random.integers(3, 9)]]
    names = [cell for cell in pool if cell is not None][: random.integers(1, 4)]
    rows = [{name: pool[random.integers(len(pool))] for name in names} for _ in range(random.integers(1, 6))]
    fg.write_csv(rows, path := tmp_path / ("a.csv" + ".gz" * (seed % 2)))
    assert list(fg.read_csv(path).rows()) == rows


def test_a_name_that_ends_in_gz_is_zipped(tmp_path):
    fg.write_csv([{"a": "x"}, {"a": None}, {"a": "y"}], tmp_path / "a.csv.gz")
    assert gzip.decompress((tmp_path / "a.csv.gz").read_bytes()) == b'a\nx\n""\ny\n'


def test_samples_of_numbered_variables_can_be_fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.uai").write_text("BAYES 2 2 2 2 1 0 2 0 1 2 .7 .3 4 .9 .1 .2 .8")
    assert main(["sample", "two.uai", "-n", "5000", "--seed", "0", "-o", "a.csv"]) == 0
    assert main(["fit", "two.uai", "a.csv", "-o", "a.uai"]) == main(["learn", "a.csv", "-o", "b.uai"]) == 0
    for name in "a.uai", "b.uai":
        assert fg.infer(fg.read(name))[1][0] == pytest.approx(0.69, abs=0.02)


@pytest.mark.parametrize("suffix", ["fgraph", "bif", "xml", "net", "xdsl", "uai", "fg", "bif.gz"])
@pytest.mark.filterwarnings("ignore:.*renamed")
def test_any_network_reads_back(suffix, tmp_path):
    for seed in range(12):
        bn = enumeration.bayesian_network(seed).model
        fg.write(bn, tmp_path / f"a.{suffix}", rename=suffix == "net" or seed % 2 == 1)
        found, expected = (fg.brute_force(model).joint.values for model in (fg.read(tmp_path / f"a.{suffix}"), bn))
        assert found == pytest.approx(expected, abs=1e-14)


DAYS = pd.to_datetime(["2020-01-01", "2020-03-01"])


@pytest.mark.parametrize(
    "states",
    [
        pd.cut([1.5, 7], [-np.inf, 2, 9]).categories,
        pd.cut([1, 7], [0, 2, 9], right=False).categories,
        pd.cut(DAYS, 2).categories,
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period("M"),
        DAYS - DAYS[0],
        DAYS.date,
        DAYS.to_pydatetime(),
        [datetime.time(9), datetime.timedelta(days=-1, seconds=5)],
        [decimal.Decimal("0.10"), fractions.Fraction(1, 3)],
    ],
)
def test_bins_and_dates_are_states_that_a_file_holds(states, tmp_path):
    rows = pd.DataFrame({"A": list(states) * 2, "B": list("xyxx")})
    fitted = fg.BayesianNetwork.chow_liu(rows)
    fg.write(fitted, tmp_path / "a.fgraph")
    back = fg.read(tmp_path / "a.fgraph")
    assert back.states("A") == fitted.states("A") and back.log_likelihood(rows) == fitted.log_likelihood(rows)
    assert json.loads(zipfile.ZipFile(tmp_path / "a.fgraph").read("fgraph.json"))["version"] == 2
    fg.write_csv(rows, tmp_path / "a.csv")
    assert back.log_likelihood(fg.read_csv(tmp_path / "a.csv", back)) == fitted.log_likelihood(rows)


@pytest.mark.parametrize("name", ["a.fgraph", "a.bif", "a.csv", "a.evid", "a.svg", "a.png", "a.html"])
def test_a_protected_file_is_kept(name, tmp_path, capsys):
    (path := tmp_path / name).write_text("mine")
    path.chmod(0o444)
    if name in ("a.svg", "a.png", "a.html"):
        assert main(["explain" if name == "a.html" else "draw", "asia", "-o", str(path)]) == 1
    else:
        write, thing = {"a.csv": (fg.write_csv, {"A": [1]}), "a.evid": (fg.write_evidence, {0: 1})}.get(
            name, (fg.write, fg.examples.asia())
        )
        with pytest.raises(PermissionError):
            write(thing, path)
    assert path.read_text() == "mine" and os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("rename", [[], ["--rename"]])
def test_xdsl_ids_start_with_a_letter(rename, tmp_path):
    assert main(["convert", "asia", str(path := tmp_path / "a.xdsl"), *rename]) == 0
    assert all(re.fullmatch(r"[A-Za-z]\w*", found) for found in re.findall('id="(.*?)"', path.read_text()))
    assert fg.read(path).states("A") == (("s0", "s1") if rename else ("0", "1"))


def test_a_trace_prints_in_any_code_page():
    command = [sys.executable, "-m", "fgraph", "explain", "asia"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    text = done.stdout.decode("cp1252")
    assert "sum_" in text and "->" in text and "\\u" not in text


def test_tables_and_totals_are_called_what_they_are():
    bn = fg.examples.sprinkler()
    assert "P(S" in bn.factors[1].to_latex() and "P(S | C)" in repr(bn.to_factor_graph().factors[1])
    for evidence, is_event in (1, True), (fg.Likelihood([1, 4]), False), (fg.Jeffrey([0.5, 0.5]), False):
        result = fg.infer(bn, {"W": evidence}, trace=True)
        assert ("probability of the evidence" in str(result.trace)) == ("P(evidence)" in repr(result)) == is_event
