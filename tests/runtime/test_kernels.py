"""How kernels start, cache, share threads and stop."""

import _thread
import multiprocessing
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import fgraph as fg
from fgraph.runtime import lanes, timing
from fgraph.runtime.arrays import transpose

ROOT = Path(__file__).parents[2]
PAIR = """
import sys, fgraph as fg
bn = fg.BayesianNetwork()
bn.add_cpd("A", table=[0.7, 0.3])
bn.add_cpd("B", ["A"], [[0.9, 0.1], [0.2, 0.8]])
assert abs(fg.infer(bn)["B"][0] - 0.69) < 1e-12 and abs(fg.loopy_bp(bn)["B"][0] - 0.69) < 1e-12
"""


def run(code, **environment):
    clean = {name: value for name, value in os.environ.items() if name != "FGRAPH_JIT"}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=clean | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_small_answer_imports_nothing_heavy():
    assert run(PAIR + "print({'numba', 'scipy', 'networkx', 'matplotlib', 'tqdm'} & set(sys.modules))") == "set()\n"


def test_it_works_without_the_compiler():
    assert run(PAIR + "print('done')", FGRAPH_JIT="always", NUMBA_DISABLE_JIT="1") == "done\n"
    assert run("import sys; sys.modules['numba'] = None" + PAIR + "print('done')", FGRAPH_JIT="always") == "done\n"


def test_it_compiles_with_nowhere_to_cache():
    """Permissions do not stop the root user, so every place that numba tries is made to refuse."""
    code = """
        import numba.core.caching as caching
        def refuse(self): raise PermissionError
        caching._CacheLocator.ensure_cache_path = refuse
        import numpy as np
        from fgraph.runtime import arrays, jit
        prepared = arrays.filled.prepare(1)
        print(jit.is_compiled(prepared), prepared(2, 7), prepared.dispatcher.stats.cache_path)
    """
    assert run(textwrap.dedent(code), FGRAPH_JIT="always") == "True [7 7] None\n"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", ["cut", "empty", "unwritable"])
def test_a_damaged_cache_is_compiled_again(tmp_path, suffix, damage):
    code = (
        "from fgraph.runtime.arrays import filled; f = filled.prepare(1); print(f(2, 7), len(f.dispatcher.signatures))"
    )
    run(code, FGRAPH_JIT="always", NUMBA_CACHE_DIR=str(tmp_path))
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[: 50 * (damage == "cut")])
    if damage == "unwritable":  # a folder in its place stops even the root user
        file.unlink()
        file.mkdir()
    assert run(code, FGRAPH_JIT="always", NUMBA_CACHE_DIR=str(tmp_path)) == "[7 7] 1\n"


@pytest.mark.parametrize("name", ["FGRAPH_THREADS", "FGRAPH_JIT"])
def test_a_bad_setting_is_named(name):
    code = (
        "import fgraph as fg\ntry: fg.gibbs(fg.examples.misconception())\nexcept fg.OptionError as error: print(error)"
    )
    assert run(code, **{name: "all"}).startswith(f"{name} must be")


def test_a_second_process_loads_from_the_cache(tmp_path):
    code = "from fgraph.runtime.arrays import filled; f = filled.prepare(1); f(1, 1); "
    code += "print(len(f.dispatcher.stats.cache_hits))"
    assert [run(code, FGRAPH_JIT="always", NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["0\n", "1\n"]


def test_a_first_job_does_not_wait_to_compile_but_a_second_does(tmp_path):
    code = "from fgraph.runtime import arrays, jit\n"
    code += "for _ in range({}): jit.begin_query(); print(jit.is_compiled(arrays.transpose.prepare(250_000)))"
    assert run(code.format(2), NUMBA_CACHE_DIR=str(tmp_path)) == "False\nTrue\n"
    fill = "from fgraph.runtime.arrays import np, transpose as t; z = np.zeros(1, int); t.prepare(1)(z, z, 1)"
    run(fill, FGRAPH_JIT="always", NUMBA_CACHE_DIR=str(tmp_path))
    assert run(code.format(1), NUMBA_CACHE_DIR=str(tmp_path)) == "True\n"


def grid(side, states=2):
    random, g = np.random.default_rng(0), fg.FactorGraph()
    x = g.add_variables("x", (side, side), states)
    g.add_factors([x], log=random.standard_normal((side, side, states)))
    for scopes in [x[1:], x[:-1]], [x[:, 1:], x[:, :-1]]:
        g.add_factors(scopes, log=0.2 * random.standard_normal((*scopes[0].shape, states, states)))
    return g


def answers(_=None):
    """Both are large enough to share their work between threads."""
    exact, loopy = fg.infer(grid(9, 4)), fg.loopy_bp(grid(25, 5), schedule="parallel")
    return exact["x"].tobytes(), exact.log_z, loopy["x"].tobytes(), loopy.log_z, loopy.residuals.tobytes()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_give_the_same_bits(compiled, monkeypatch):
    expected = answers()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(answers, range(2))) == [expected] * 2
    if sys.platform == "linux":
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(answers).get(timeout=120) == expected
    for threads in "1", "3":
        monkeypatch.setenv("FGRAPH_THREADS", threads)
        assert answers() == expected


def interrupt(job, after):
    """Press Ctrl-C during a job that would run for a long time."""
    previous, timer = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        threading.Timer(after, _thread.interrupt_main),
    )
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            job()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_ctrl_c_while_a_kernel_hands_back_arrays_does_not_crash(compiled):
    rows, items = np.arange(200_001), np.arange(200_000)

    def for_ever():
        while True:
            transpose.prepare(1)(rows, items, len(items))

    assert transpose.prepare(1)(rows, items, len(items))[1][-1] == 199_999
    for _ in range(10):
        interrupt(for_ever, after=0.01)


@pytest.mark.parametrize("job", ["loopy", "exact", "gibbs"])
def test_ctrl_c_stops_a_long_run(job, compiled):
    from hard_models import frustrated

    small, large = frustrated(), grid(24)
    run_for = {
        "loopy": lambda long: fg.loopy_bp(small, schedule="parallel", damping=0.5 * (not long), max_iterations=10**9),
        "exact": lambda long: fg.infer(large if long else grid(4), order="sweep", memory_limit="500 MB", max_work=1e15),
        "gibbs": lambda long: fg.gibbs(grid(3), sweeps=10**9 if long else 500, seed=0),
    }[job]
    run_for(False)
    began = time.process_time()
    interrupt(lambda: run_for(True), after=0.5)
    assert time.process_time() - began < 60  # it would otherwise run for hours
    assert fg.infer(small)[0][0] == pytest.approx(2 / 3)


def test_vector_exp_and_log_agree_with_numpy(compiled):
    import numba

    from fgraph.runtime import lowering  # noqa: F401

    @numba.njit
    def both(values, exps, logs):
        for i in range(len(values)):
            lanes.rows_of(exps)[i] = lanes.exp(lanes.rows_of(values)[i])
            lanes.rows_of(logs)[i] = lanes.log(lanes.rows_of(exps)[i])

    values = np.random.default_rng(0).uniform(-700, 700, (2000, lanes.LANES)) * np.geomspace(1e-9, 1, 2000)[:, None]
    values[0, :3] = 0, -np.inf, -800
    exps, logs = np.empty((2, *values.shape))
    both(values, exps, logs)
    assert [*exps[0, :3], *logs[0, :3]] == [1, 0, 0, 0, -np.inf, -np.inf]
    np.testing.assert_allclose(exps[1:], np.exp(values[1:]), rtol=1e-13)
    np.testing.assert_allclose(logs[1:], np.log(exps[1:]), rtol=1e-15)


def test_the_clock_counts_overlapping_pauses_once():
    began, really = timing.clock(), time.monotonic()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(timing.off_the_clock(time.sleep), [0.2, 0.1, 0.2]))
    assert 0 <= timing.clock() - began <= time.monotonic() - really - 0.19


def test_a_kernel_that_cannot_compile_says_so_and_runs_as_python(compiled):
    @fg.kernel
    def half(value):
        return float(Fraction(value, 2))

    run = half.prepare(1)
    with pytest.warns(UserWarning, match="could not compile half"):
        assert run(3) == 1.5
    assert run(5) == 2.5
