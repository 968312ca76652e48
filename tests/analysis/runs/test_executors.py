"""Sweeps and Monte Carlo in other processes."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_follows, c_function, dae, message_of, rc

import acausal as ac
from acausal.compiler.codegen import kernels
from acausal.simulation.model import programs_of

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # forking is quicker

# Given with -c, so that no worker can import it.
SCRIPT = """
import os, sys, warnings
import numpy as np
import acausal as ac

HOME, MARK = os.getpid(), sys.argv[1]

@ac.external(derivative=lambda k, x: (x, k))
def drag(k, x):
    if k == 7 and os.getpid() != HOME and not os.path.exists(MARK):
        open(MARK, "w").close()
        os._exit(1)
    if k == 9:
        raise ValueError("not for nine")
    return k * x

class Decay(ac.Component):
    k = ac.Parameter(default=1)
    x = ac.Variable(start=1)
    def equations(self):
        yield ac.der(self.x) == -drag(self.k, self.x)

def check(executor):
    warnings.simplefilter("ignore", ac.ModelWarning)
    values = {"k": np.arange(1, 21)}
    here, there = (ac.sweep(Decay(), 1, values, executor=each) for each in (None, executor))
    assert np.array_equal(here["x"], there["x"], equal_nan=True)
    assert np.allclose(there.final["x"][:8], np.exp(-values["k"][:8]), rtol=1e-3)
    assert np.allclose(there.mean("x")[:8], -np.expm1(-values["k"][:8]) / values["k"][:8], 1e-4)
    assert list(there.failures) == [8] and "not for nine" in str(there.failures[8])
    assert os.path.exists(MARK)
    options = {"method": "monte-carlo", "samples": 32, "times": 3}
    here, there = (
        ac.propagate(Decay(), 1, {"k": ac.Normal(1, 0.1)}, executor=each, **options)
        for each in (None, executor)
    )
    assert np.array_equal(here.samples["x"], there.samples["x"]) and repr(here) == repr(there)
"""
SPAWN = """
import gc
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
open(MARK, "w").close()
with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
    check(pool)
"""
DASK = """
from dask.distributed import Client, LocalCluster
options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
    with Client(cluster) as client:
        check(client)
"""

# It needs a process without other threads. The runs count as short on any machine.
FORKED = """
import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from acausal.analysis.runs import workers

class Plain(Decay):
    def equations(self):
        yield ac.der(self.x) == -self.k * self.x
        yield ac.require(self.k < 2.995, "too fast")

made = []
workers._SHORT_RUN_SECONDS, workers.count_cores = np.inf, lambda: 2
fork = workers._fork_workers
workers._fork_workers = lambda study: made.append(fork(study)) or made[-1]
warnings.simplefilter("ignore", ac.ModelWarning)
k = np.linspace(1, 3, 200)
forked = ac.sweep(Plain(), 1, {"k": k}, times=5)
assert [type(pool) for pool in made] == [workers._Workers]
assert not multiprocessing.active_children()
with ThreadPoolExecutor(2) as threads:
    threaded = ac.sweep(Plain(), 1, {"k": k}, times=5, executor=threads)
assert np.array_equal(forked["x"], threaded["x"], equal_nan=True)
assert np.allclose(forked.final["x"][:-1], np.exp(-k[:-1]), rtol=1e-4)
assert list(forked.failures) == [199] and repr(forked) == repr(threaded)

ac.sweep(Decay(), 1, {"k": k}, times=5)  # an external function may have a state
assert len(made) == 1
"""


def run_script(ending, tmp_path):
    command = [sys.executable, "-c", SCRIPT + ending, str(tmp_path / "died")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr


def processes(workers):
    return ProcessPoolExecutor(workers, multiprocessing.get_context(START_METHOD))


def decay(function):
    return dae(lambda s: [ac.der(s.x) == -function(s.k) * s.x], x=1, k=ac.Parameter(default=1))


def test_spawned_processes_run_the_parts_and_functions_of_a_script(tmp_path):
    run_script(SPAWN, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere threads do all runs")
def test_many_short_runs_fork_and_give_the_numbers_of_threads(tmp_path):
    run_script(FORKED, tmp_path)


def test_a_dask_cluster_gives_the_same_numbers_though_a_worker_dies(tmp_path):
    pytest.importorskip("distributed")
    run_script(DASK, tmp_path)


def test_a_run_that_kills_its_process_loses_no_other():
    home = os.getpid()
    deadly = ac.external(lambda k: os._exit(1) if k == 5 and os.getpid() != home else k)
    k = np.arange(1.0, 13)
    with processes(2) as pool:
        with pytest.warns(ac.ModelWarning, match="1 of 12 runs failed"):
            runs = ac.sweep(decay(deadly), 0.1, {"k": k}, executor=pool)
        assert "died" in str(runs.failures[4])
        assert_follows(runs.final["x"][runs.ok], np.exp(-0.1 * k[k != 5]))
        assert ac.sweep(rc(), 1, {"r.R": [1, 2]}, executor=pool).ok.all()


def test_partial_results_tables_and_warnings_come_back_from_processes():
    def equations(self):
        yield ac.der(self.x) == self.u
        yield ac.require(self.x < 1, "far", level="warning")
        yield ac.require(self.x < 2.2, "too far")

    tables = [ac.Table([0, 1], [u, u]) for u in (0.5, 2, 4)]
    with processes(2) as pool, pytest.warns(ac.ModelWarning) as caught:
        runs = ac.sweep(dae(equations, x=0, u=ac.Input()), 1, {"u": tables}, executor=pool, times=5)
    assert ["far" in str(each.message) for each in caught] == [True, True]
    assert_follows(runs.failures[2].result["x"], [0, 1, 2])
    assert_follows(runs.final["x"][:2], [0.5, 2])


def test_a_c_function_travels_by_its_name():
    cbrt = c_function("cbrt", 1)
    with processes(1) as pool:
        runs = ac.sweep(decay(ac.external(cbrt)), 1, {"k": [1, 8]}, executor=pool)
    assert_follows(runs.final["x"], np.exp([-1, -2]))


def test_a_function_that_cannot_travel_is_refused():
    lock = threading.Lock()
    m = decay(ac.external(lambda k: k + lock.locked()))
    with ProcessPoolExecutor(1) as pool:
        assert "use threads" in message_of(lambda: ac.sweep(m, 1, {"k": [1]}, executor=pool))
    assert ac.sweep(m, 1, {"k": [1]}).ok.all()


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_a_closed_executor_is_refused(kind):
    with kind(1) as pool:
        pass
    assert "must be open" in message_of(lambda: ac.sweep(rc(), 1, {"r.R": [1]}, executor=pool))


def test_an_executor_that_closes_midway_keeps_what_is_done():
    class Tiring(ThreadPoolExecutor):
        left = 3

        def submit(self, *arguments):
            self.left -= 1
            if self.left < 0:
                self.shutdown(wait=False)
            return super().submit(*arguments)

    with Tiring(1) as pool, pytest.warns(ac.ModelWarning, match="executor failed"):
        runs = ac.sweep(rc(), 1, {"r.R": np.arange(1, 41)}, executor=pool)
    assert runs.ok[:3].all() and runs.ok.sum() + len(runs.failures) == 40


def test_a_run_keeps_its_code_when_another_thread_replaces_what_the_model_remembers():
    model = ac.compile(dae(lambda s: ac.der(s.x) == 1 + ac.tanh(50 * (ac.time - 1)), x=0))
    stepper = ac.Stepper(model)
    stepper.step(0.5)
    programs_of(model).default[0]._remembered.clear()
    kernels._load_templates.cache_clear()
    gc.collect()
    stepper.step(1.5)
    assert stepper["x"] == pytest.approx(2, rel=1e-5)
