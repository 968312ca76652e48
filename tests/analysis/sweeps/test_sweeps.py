"""`ac.sweep` in threads."""

import _thread
import pickle
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc

import acausal as ac
from acausal.simulation import program_cache as compiling

pytestmark = pytest.mark.quick


def charge(t, R=1, C=1, v=1, v0=0):
    return v + (v0 - v) * np.exp(-t / (R * C))


def runaway():
    """x = 1 / (1 - k t)."""

    def equations(self):
        yield ac.der(self.x) == self.k * self.x**2

    return dae(equations, x=1, k=ac.Parameter(default=0.1))


def falling():
    def equations(self):
        yield ac.der(self.h) == self.v
        yield ac.der(self.v) == -self.g
        yield ac.when(self.h < 0, ac.terminate("landed"))

    return dae(equations, h=1, v=0, g=ac.Parameter(default=2))


def lag():
    """With L = 0 it has no state."""
    return circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        r=(el.Resistor(R=1), 1, 2),
        coil=(el.Inductor(L=1), 2, 3),
        load=(el.Resistor(R=1), 3, 0),
    )


@pytest.fixture
def reductions(monkeypatch):
    calls, reduce = [], compiling.reduce
    monkeypatch.setattr(compiling, "reduce", lambda *given: calls.append(1) or reduce(*given))
    return calls


def test_a_grid_has_its_first_name_slowest():
    m = rc()
    runs = ac.sweep(m, 2, {"r.R": [1, "2000 mohm"], m.c.C: [0.5, 1, 3]}, outputs=[m.c.v], times=21)
    R, C = np.array([1, 1, 1, 2, 2, 2]), np.array([0.5, 1, 3] * 2)
    assert_follows(runs["c.v"], charge(runs.t, R[:, None], C[:, None]))
    assert (len(runs), runs.shape, runs.cases[4]) == (6, (2, 3), {"r.R": 2, "c.C": 1})
    assert (runs.values[m.r.R] == R).all() and (runs["c.C"] == C).all()
    assert (runs.grid("c.v")[1, 2] == runs[m.c.v][5]).all()
    assert (runs.final["c.v"] == runs["c.v"][:, -1]).all()
    assert dict(runs.units) == {"r.R": "ohm", "c.C": "F", "c.v": "V"}
    assert_names(repr(runs), "6 runs", "r.R [ohm]", "c.v [V]", "0.2834")


def test_a_list_of_cases_leaves_the_rest_as_it_is():
    cases = [{"r.R": 2}, {}, {"initial(c.v)": "500 mV", "source.v": 3}]
    runs = ac.sweep(rc(), 1, cases, parameters={"*.R": 4})
    t = runs.t
    assert_follows(runs["c.v"], [charge(t, 2), charge(t, 4), charge(t, 4, v=3, v0=0.5)])
    assert_follows(runs.result(2)["r.i"], (3 - charge(t, 4, v=3, v0=0.5)) / 4)


def test_a_swept_value_overrides_fixed_ones_and_patterns_stack():
    runs = ac.sweep(
        lag(), 30, {"r.R": [1, 7]}, outputs="*.v", parameters={"r.R": 100, "*.R": 3}, times=4
    )
    assert runs["*.p.v"].shape == (2, 5, 4)
    assert_follows(runs.final["load.v"], [0.75, 0.3])
    both = ac.sweep(lag(), 30, {"*.R": [1, 4]}, outputs="r.i")
    assert_follows(both.final["r.i"], [1 / 2, 1 / 8])


def test_vectors_as_values_and_outputs():
    def equations(self):
        yield ac.der(self.x) == self.u

    m = dae(equations, x=ac.Variable("m", shape=2), u=ac.Parameter("m/s", shape=2, default=[0, 0]))
    values = {"u": [[1, 2], ["3.6 km/h", 5]], "initial(x)": [[0, 10]]}
    runs = ac.sweep(m, 2, values, outputs="x", times=3)
    assert runs["x"].shape == (2, 2, 3)
    assert_follows(runs.final["x"], [[2, 14], [2, 20]])
    assert_follows(runs.values["u"], [[1, 2], [1, 5]])


@pytest.mark.parametrize(
    ("values", "options", "ends"),
    [
        ({"source.v": [ac.Table([0, 50], [0, top]) for top in (50, 100, 150)]}, {}, [29, 58, 87]),
        (
            {"source.v.height": [1, 2, 3]},
            {"inputs": {"source.v": blocks.Step(height=9)}},
            [1, 2, 3],
        ),
        ({"source.v": [1, 2, 3]}, {"inputs": {"source.v": ac.Table([0, 50], [0, 9])}}, [1, 2, 3]),
        ({"initial(r.v)": [1, 2, 3]}, {}, [1, 1, 1]),
        ({"r.R": np.linspace(0.5, 1, 9)}, {}, np.ones(9)),
    ],
)
def test_it_compiles_once(reductions, values, options, ends):
    assert_follows(ac.sweep(rc(), 30, values, outputs="c.v", **options).final["c.v"], ends)
    assert len(reductions) == 1


def test_blocks_numbers_and_tables_may_be_mixed():
    sources = [2, blocks.Step(height=3), ac.Table([0, 50], [4, 4])]
    runs = ac.sweep(rc(), 30, {"source.v": sources}, outputs="c.v")
    assert_follows(runs.final["c.v"], [2, 3, 4])


def test_a_value_that_needs_another_structure_is_compiled_once(reductions):
    runs = ac.sweep(lag(), 1, {"coil.L": [0, 1], "r.R": np.arange(1, 9)}, outputs="r.i")
    R = np.arange(2, 10)[:, None]
    assert_follows(runs.grid("r.i")[0], 1 / R)
    assert_follows(runs.grid("r.i")[1], (1 - np.exp(-R * runs.t)) / R)
    assert len(reductions) == 2


def test_a_parameter_without_a_value_may_get_all_from_the_sweep():
    m = dae(lambda self: [self.y == 2 * self.k], y=None, k=ac.Parameter())
    assert list(ac.sweep(m, 1, {"k": [1, 2]}).final["y"]) == [2, 4]


def test_the_numbers_depend_on_neither_order_nor_threads_nor_earlier_runs():
    values = np.array([0, *np.geomspace(1e-8, 1e8, 17), *np.linspace(1, 2, 40)])
    model, interval = ac.compile(lag()), sys.getswitchinterval()
    alone = [ac.simulate(ac.compile(lag()), 1, parameters={"r.R": R})["r.i"] for R in values[-3:]]
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(8) as many:
        forth = ac.sweep(model, 1, {"r.R": values}, executor=one)
        even, forth = np.isin(forth.t, np.linspace(0, 1, 501)), forth["r.i"]
        ac.simulate(model, 1, parameters={"r.R": 3e7})
        sys.setswitchinterval(1e-5)
        try:
            back = ac.sweep(model, 1, {"r.R": values[::-1]}, executor=many)["r.i"]
        finally:
            sys.setswitchinterval(interval)
    assert np.array_equal(forth, back[::-1]) and np.array_equal(forth[-3:, even], alone)


def test_a_failed_run_keeps_its_part_and_loses_no_other():
    with pytest.warns(ac.ModelWarning, match="2 of 4 runs failed.*run 1 \\(k = 0.8\\)") as caught:
        runs = ac.sweep(runaway(), 2, {"k": [0.1, 0.8, np.nan, 0.2]}, times=5)
    assert len(caught) == 1
    assert list(runs.ok) == [True, False, False, True] and list(runs.failures) == [1, 2]
    assert_follows(runs["x"][[0, 3]], 1 / (1 - np.outer([0.1, 0.2], runs.t)))
    assert_follows(runs["x"][1, :3], [1, 1 / 0.6, 5], 1e-3)
    assert np.isnan([*runs["x"][1, 3:], *runs["x"][2], runs.final["x"][1]]).all()
    assert runs.ends[1] == pytest.approx(1.25, rel=1e-3)
    assert list(runs.failures[1].result.t) == [0, 0.5, 1]
    assert_names(repr(runs), "2 failed", "failed at t = 1.2", "blows up", "NaN")


def test_runs_that_terminate_have_their_own_ends():
    runs = ac.sweep(falling(), 2, {"initial(h)": [0.81, 2.25, 9]}, times=5)
    assert runs.terminated == {0: "landed", 1: "landed"} and runs.ok.all()
    assert_follows(runs.ends, [0.9, 1.5, 2])
    assert_follows(runs.final["v"], [-1.8, -3, -4])
    assert list(np.isnan(runs["h"][0])) == [False, False, True, True, True]


def test_a_warning_of_many_runs_is_told_once():
    def equations(self):
        yield ac.der(self.x) == self.k
        yield ac.require(self.x < 1, "too far", level="warning")

    with pytest.warns(ac.ModelWarning) as caught:
        ac.sweep(dae(equations, x=0, k=ac.Parameter()), 1, {"k": [0.5, 2, 3, 4]})
    assert len(caught) == 1 and caught[0].filename == __file__
    assert_names(str(caught[0].message), "3 of 4 runs", "k = 2", "too far")


def test_a_warning_of_the_compiler_is_told_once():
    m = circuit(source=(el.VoltageSource(v=1), 1, 2), r=(el.Resistor(R=1), 1, 2))
    with pytest.warns(ac.ModelWarning, match="floating") as caught:
        ac.sweep(m, 1, {"r.R": [1, 2, 1e9]})
    assert len(caught) == 1


@pytest.mark.parametrize("times", [None, 11])
def test_ctrl_c_keeps_what_is_done_and_stops_the_rest(times):
    calls = []

    @ac.external
    def rate(k, x):
        if k > 2:
            calls.append(time.sleep(0.02))
            if len(calls) == 30:
                _thread.interrupt_main()
        return -k * x

    m = dae(lambda s: [ac.der(s.x) == rate(s.k, s.x)], x=1, k=ac.Parameter(default=1))
    threads = threading.active_count()
    with pytest.raises(ac.Interrupted, match="2 of 50 runs") as stop:
        ac.sweep(m, 1, {"k": np.arange(1, 51)}, max_step=1e-3, times=times)
    runs = stop.value.result
    assert_follows(runs["x"][:2], np.exp(-np.outer([1, 2], runs.t)))
    assert runs.ok.sum() == 2 and "48 not done" in repr(runs)
    assert len(calls) < 1000 and threading.active_count() == threads


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ({"r.r": [1]}, {}, "Did you mean 'r.R'"),
        ({"c.v": [1]}, {}, "initial(c.v)"),
        ({"initial(c.vv)": [1]}, {}, "c.v"),
        ({"r.R": [1, "2 kg"]}, {}, "r.R: the unit kg does not fit"),
        ({"r.R": "1 ohm"}, {}, "needs a list"),
        ({"r.R": 1}, {}, "parameters="),
        ({"r.R": []}, {}, "one or more"),
        ({"r.R": ac.Normal(1, 0.1)}, {}, "ac.propagate"),
        ({"r.R": [1], "*.R": [2]}, {}, "r.R would have no effect"),
        ({}, {}, "what to vary"),
        ([1, 2], {}, "list of dicts"),
        ({"r.R": [1]}, {"outputs": ["c.vv"]}, "In outputs="),
        ({"r.R": [1]}, {"initial": {"c.w": 1}}, "In initial="),
        ({"r.R": [1]}, {"initial": "stedy"}, "not 'stedy'"),
        ({"r.R": [1]}, {"parameters": {"c.c": 1}}, "c.C"),
        ({"r.R": [1]}, {"times": "steps"}, "common output times"),
        ({"r.R": [1]}, {"rtoll": 1e-3}, "'rtol'"),
        ({"r.R": [1]}, {"rtol": 2}, "rtol must"),
        ({"r.R": [1]}, {"frozen": ["c.v"]}, "only for stop='steady'"),
        ({"r.R": [1]}, {"executor": 4}, "ThreadPoolExecutor"),
        (dict.fromkeys(["r.R", "c.C", "source.v"], range(1, 3000)), {}, "GB"),
    ],
)
def test_bad_input_fails_at_once(values, options, words):
    assert words in message_of(lambda: ac.sweep(rc(), 1, values, **options))


def test_a_faulty_model_fails_at_once():
    m = dae(lambda self: [self.x == self.k], x=0, y=0, k=ac.Parameter(default=1))
    assert "equation" in message_of(lambda: ac.sweep(m, 1, {"k": [1, 2]}))


def test_reading_what_was_not_kept():
    runs = ac.sweep(rc(), 1, {"r.R": [1]}, outputs="c.v")
    assert "was not kept" in message_of(lambda: runs["r.i"])
    assert "Did you mean" in message_of(lambda: runs["c.vv"])
    assert "was not swept" in message_of(lambda: runs.values["c.C"])
    assert "c.v" in runs and "r.i" not in runs


def test_the_progress_bar_counts_runs(capsys):
    ac.sweep(rc(), 1, {"r.R": [1, 2, 3]})
    assert capsys.readouterr().err == ""
    ac.sweep(rc(), 1, {"r.R": [1, 2, 3]}, progress=True)
    assert "/3 " in capsys.readouterr().err


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".mat"])
def test_a_saved_sweep_has_one_run_after_another(tmp_path, suffix):
    with warnings.catch_warnings(action="ignore"):
        runs = ac.sweep(rc(), 1, {"r.R": [2, -1, 3]}, outputs="c.v", times=4)
    pickle.loads(pickle.dumps(runs)).save(tmp_path / f"runs{suffix}")
    data = ac.read(tmp_path / f"runs{suffix}")
    assert np.array_equal(data["c.v"].reshape(3, 4), runs["c.v"], equal_nan=True)
    assert (data.t.reshape(3, 4) == runs.t).all() and data.units["r.R"] == "ohm"
    assert [list(data[name][::4]) for name in ("run", "r.R", "ok")] == [
        [0, 1, 2],
        [2, -1, 3],
        [1, 0, 1],
    ]
    assert list(runs.to_pandas()["error"].notna()) == [False, True, False]


def test_the_plot_has_a_curve_for_each_run(tmp_path):
    runs = ac.sweep(rc(), 1, {"r.R": np.arange(1, 13)}, outputs="c.v")
    curves = runs.plot(file=tmp_path / "runs.png").axes[0].lines
    assert np.array_equal([curve.get_ydata() for curve in curves], runs["c.v"])
    assert (tmp_path / "runs.png").exists()


def test_steady_states_are_numbers():
    runs = ac.sweep(lag(), "steady", {"r.R": [3, 0, 1], "source.v": [1, 2]}, outputs=["r.i", "*.v"])
    assert runs.t is None and runs["r.i"].shape == (6,)
    assert_follows(runs.grid("r.i"), np.outer([1 / 4, 1, 1 / 2], [1, 2]))
    assert runs.result(1)["load.v"] == pytest.approx(0.5)
    assert list(runs.plot("r.i").axes[0].lines[1].get_ydata()) == pytest.approx([2, 1, 0.5])


def test_each_steady_state_is_found_from_its_own_start():
    m = dae(lambda s: [ac.der(s.x) == s.x - s.x**3], x=0.5)
    assert_follows(ac.sweep(m, "steady", {"initial(x)": [0.2, -0.2, 3]})["x"], [1, -1, 1])


def test_a_missing_steady_state_is_a_failed_run():
    m = dae(lambda s: [ac.der(s.x) == s.k - s.x**2], x=1, k=ac.Parameter())
    with pytest.warns(ac.ModelWarning, match="1 of 3 runs failed"):
        runs = ac.sweep(m, "steady", {"k": [4, -1, 9]})
    np.testing.assert_allclose(runs["x"], [2, np.nan, 3], rtol=1e-6)


def test_a_start_that_follows_from_a_swept_value_is_each_runs_own():
    m = dae(lambda s: [ac.der(s.m * s.v**3) == 0], v=2.0, m=ac.Parameter(default=1))
    assert ac.sweep(m, 1, {"m": [1, 8, 27]}, times=2)["v"] == pytest.approx(2)
