"""`most_probable` with a time limit on the UAI 2014 MAP instances, against toulbar2 and the published solutions."""

import gzip
import math
import tempfile
from pathlib import Path

import fgraph as fg

from .harness import DATA, duration, header, isolated, job, row, timed

FOLDER = DATA / "uai" / "map_mmap"
INSTANCES = sorted(path.name.split(".")[0] for path in FOLDER.glob("*.MAP"))
SECONDS = 10


def instance(name):
    path = FOLDER / f"{name}.uai"
    return (path if path.exists() else FOLDER / f"{name}.uai.gz"), fg.read_evidence(f"{path}.evid")


def by_toulbar2(name, local):
    """Return its states, by branch and bound or by variable neighbourhood search, or None if it has none."""
    import pytoulbar2

    path, evidence = instance(name)
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / "model.uai"
        plain.write_bytes(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())
        pairs = " ".join(f"{v} {state}" for v, state in evidence.items())
        Path(f"{plain}.evid").write_text(f"{len(evidence)} {pairs}\n")
        problem = pytoulbar2.CFN(resolution=7, vns=-4 if local else None)
        problem.Read(str(plain))
        answer = problem.Solve(timeLimit=SECONDS)
    return list(answer[0]) if answer else None


def log10_weight(model, evidence, states):
    if states is None or any(states[v] != state for v, state in evidence.items()):
        return -math.inf
    return model.log_weight(dict(enumerate(states))) / math.log(10)


def compare_within_a_time(names):
    header("Instance", "fgraph", "Bound", "Time", "toulbar2", "toulbar2 with VNS", "Published")
    for name in names:
        path, evidence = instance(name)
        model = fg.read(path)
        seconds, best = timed(lambda m=model, e=evidence: fg.most_probable(m, e, time_limit=SECONDS))
        others = [isolated(by_toulbar2, name, local, timeout=2 * SECONDS)[1] for local in (False, True)]
        others.append(list(map(int, (FOLDER / f"{name}.uai.MAP").read_text().split()[-len(best) :])))
        scores = [f"{log10_weight(model, evidence, states):.4f}" for states in others]
        bound = "exact" if best.exact else f"{best.log_weight_bound / math.log(10):.2f}"
        row(name, f"{best.log_weight / math.log(10):.4f}", bound, duration(seconds), *scores)


@job
def map_time_limit():
    """log10 of the best weight found in 10 s; higher is better"""
    fg.most_probable(fg.read(instance("Promedas_70")[0]), time_limit=1, max_work=1)  # compiles
    compare_within_a_time(INSTANCES)
