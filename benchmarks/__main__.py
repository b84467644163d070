"""Run fgraph beside its peers, check that the answers agree, and print the ratios."""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

from fgraph.runtime import jit

from .harness import DATA, JOBS

jit.mode = "always"  # "warm" means that the kernels are compiled, as they are after any sizeable job

for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if not module.name.startswith("_"):
        import_module(f"{__package__}.{module.name}")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; by default all")
parser.add_argument("--only", nargs="+", default=(), help="for features and first-calls: parts of their names")
options = parser.parse_args()
chosen = options.jobs or list(JOBS)
if unknown := [name for name in chosen if name not in JOBS]:
    parser.error(f"there is no job {unknown[0]!r}")
on_public_data = set(chosen) - {"features", "first-calls"}
if on_public_data and options.only:
    parser.error("--only goes with features and first-calls alone")
if on_public_data and not DATA.is_dir():
    parser.error(f"the public models are expected in {DATA}")
for name in chosen:
    print(f"\n## {name}: {JOBS[name].__doc__}\n", flush=True)
    JOBS[name](*options.only)
