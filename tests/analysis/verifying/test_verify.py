"""`ac.verify`, against the true errors that closed forms give."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from acausal.components import electrical as el
from helpers import assert_names, both_solvers, circuit, dae, message_of, rc
from scipy.special import erfc

import acausal as ac
from acausal.analysis.runs import single_run
from acausal.cli import main


def smooth():
    """Logistic growth."""
    model = dae(lambda s: [ac.der(s.x) == s.x * (1 - s.x)], x=0.1)
    return model, 10, lambda t: 1 / (1 + 9 * np.exp(-t))


def stiff():
    """Time constants of 1 s and 1 µs."""
    model = dae(lambda s: [ac.der(s.y) == -s.y, ac.der(s.x) == 1e6 * (s.y - s.x)], x=0.0, y=1.0)
    return model, 5, lambda t: (np.exp(-t) - np.exp(-1e6 * t)) / (1 - 1e-6)


def ringing():
    """Fifty cycles without loss."""
    model = dae(lambda s: [ac.der(s.x) == s.v, ac.der(s.v) == -s.x], x=1.0, v=0.0)
    return model, 100 * np.pi, np.cos


def switching():
    """It charges towards 1, and is emptied at 0.5."""

    def equations(s):
        yield ac.der(s.x) == 1 - s.x
        yield ac.when(s.x > 0.5, ac.assign(s.x, 0))

    return dae(equations, x=0.0), 30, lambda t: 1 - np.exp(-(t % np.log(2)))


CASES = smooth, stiff, ringing, switching


def hidden_pulse(centre, width):
    """The solver cannot look into a Python function, and so may step over this."""
    return ac.external(lambda t: math.exp(-(((t - centre) / width) ** 2)) / width)


def pulsed(width):
    pulse = hidden_pulse(0.5127, width)
    return dae(lambda s: [ac.der(s.x) == pulse(ac.time) - 0.1], x=1.0)


def lorenz():
    def equations(s):
        yield ac.der(s.x) == 10 * (s.y - s.x)
        yield ac.der(s.y) == s.x * (28 - s.z) - s.y
        yield ac.der(s.z) == s.x * s.y - 8 / 3 * s.z

    return dae(equations, x=1.0, y=1.0, z=1.0)


def crossing(action):
    """x is exp(-t), and passes 0.01 at t = ln 100."""

    def equations(s):
        yield ac.der(s.x) == -s.x
        yield ac.when(s.x < 0.01, ac.assign(s.n, 1), *action)

    return dae(equations, x=1.0, n=ac.Discrete(start=0))


@both_solvers
@pytest.mark.parametrize("rtol", [1e-4, 1e-6, 1e-9])
@pytest.mark.parametrize("case", CASES)
def test_the_estimate_is_the_true_error(case, rtol, solver):
    model, stop, exact = case()
    found = ac.verify(model, stop, rtol=rtol, solver=solver, times=101)
    true = found.result["x"] - exact(found.t)
    times = np.union1d(np.linspace(0, stop, 20_000), np.geomspace(1e-9, 0.1, 100_000))
    dense = ac.simulate(model, stop, rtol=rtol, solver=solver, times=times)["x"] - exact(times)
    largest = abs(dense[abs(dense) < 0.4]).max()  # without the times between a jump's instants
    assert found.trusted
    assert found.error["x"] == pytest.approx(largest, rel=0.2)
    assert found.relative_error["x"] == pytest.approx(largest / np.ptp(exact(times)), rel=0.2)
    np.testing.assert_allclose(found.error_over_time["x"], true, atol=0.2 * largest)
    assert not any("pulse" in note for note in found.notes)


@pytest.mark.parametrize("options", [{}, {"atol": 1e-4}])
@pytest.mark.parametrize("case", CASES)
def test_the_suggestion_meets_the_tolerance(case, options):
    model, stop, exact = case()
    options = options | {"rtol": 1e-3, "solver": "bdf", "times": 101}
    found = ac.verify(model, stop, tol=1e-6, **options)
    better = ac.simulate(model, stop, **options | found.suggestion)
    assert found.passed is False
    assert 1e-9 < abs(better["x"] - exact(better.t)).max() / np.ptp(better["x"]) < 1.05e-6
    assert f"rtol={found.suggestion['rtol']:g}" in str(found)


def test_the_verdict():
    assert ac.verify(rc(), 1).passed is None
    assert ac.verify(rc(), 1, tol="0.1 percent").passed is True
    hopeless = ac.verify(rc(), 1, tol=1e-17)
    assert (hopeless.passed, hopeless.suggestion) == (False, None)


def test_chaos_is_not_trusted():
    found = ac.verify(lorenz(), 60, tol=10)
    assert (found.trusted, found.passed, found.suggestion) == (False, False, None)
    assert_names(str(found), "cannot be trusted", "chaotic")
    assert not any("pulse" in note for note in found.notes)
    assert ac.verify(lorenz(), 5).trusted


@both_solvers
@pytest.mark.parametrize("is_last", [False, True])
def test_a_time_between_the_two_instants_of_a_jump(solver, is_last):
    model, options = ac.compile(crossing([])), {"rtol": 1e-4, "solver": solver}
    true, stop = np.log(100), np.log(100) if is_last else 9
    between = (ac.simulate(model, stop + 1e-3, **options).events[0].time + true) / 2
    found = ac.verify(model, between if is_last else stop + 1e-3, times=[0, between], **options)
    assert found.result["n"][1] != found.reference["n"][1]
    assert (found.error["n"], found.trusted) == (0, True)
    assert "same side" in str(found)
    if not is_last:
        assert found.event_shift == pytest.approx(2 * abs(between - true), rel=0.05)


def test_the_solvers_own_times_lie_on_both_sides_of_each_jump():
    model, stop, _ = switching()
    found = ac.verify(model, stop, times="steps")
    assert found.trusted
    assert found.error["x"] < 1e-5


def test_an_event_that_only_the_finer_runs_have():
    def equations(s):
        yield ac.der(s.x) == s.v
        yield ac.der(s.v) == -s.x
        yield ac.when(s.x > 0.999, ac.assign(s.n, s.n + 1))

    model = dae(equations, x=0.0, v=1.0, n=ac.Discrete(start=0))
    found = ac.verify(model, 200 * np.pi, rtol=1e-3, solver="bdf", tol=0.01)
    missed = 100 - found.result.final["n"]
    assert missed > 0
    assert (found.error["n"], found.passed) == (missed, False)
    assert_names(str(found), "the finest has 100", "The first that only one has")


@pytest.mark.parametrize("width", [2e-4, 1e-4])
def test_a_pulse_that_was_stepped_over(width):
    found = ac.verify(pulsed(width), 1, tol=1e-3)
    exact = 1 - 0.1 * found.t + np.sqrt(np.pi) * erfc((0.5127 - found.t) / width) / 2
    assert found.error["x"] == pytest.approx(abs(found.result["x"] - exact).max(), rel=1e-4)
    assert found.error_over_time["x"][-1] == pytest.approx(-np.sqrt(np.pi), rel=1e-4)
    assert_names(str(found), "stepped over", "0.512", "max_step=")
    better = ac.simulate(pulsed(width), 1, **found.suggestion)
    assert better.final["x"] == pytest.approx(0.9 + np.sqrt(np.pi), rel=1e-3)


@pytest.mark.parametrize("times", [501, "steps"])
def test_runs_that_terminate_are_compared_at_their_ends(times):
    found = ac.verify(crossing([ac.terminate("low")]), 9, solver="bdf", times=times, tol=1e-4)
    assert found.passed
    assert found.event_shift == pytest.approx(abs(found.t[-1] - np.log(100)), rel=0.05)


def test_a_run_that_should_have_terminated_does_not_pass():
    pulse = hidden_pulse(0.523, 2e-4)

    def equations(s):
        yield ac.der(s.x) == pulse(ac.time) - 0.1
        yield ac.when(s.x > 2, ac.terminate("tripped"))

    found = ac.verify(dae(equations, x=1.0), 1, tol=10, solver="bdf")
    assert found.passed is False
    assert_names(str(found), "goes on to the end", "tripped")


def test_constants_and_zeros_do_not_fail_for_lack_of_a_range():
    def equations(s):
        yield ac.der(s.x) == s.v
        yield ac.der(s.v) == -s.x
        yield s.one == s.x**2 + s.v**2
        yield s.zero == s.one - 1

    found = ac.verify(dae(equations, x=1.0, v=0.0, one=None, zero=None), 9, outputs="*", tol=1e-3)
    assert found.passed
    assert found.relative_error["one"] == pytest.approx(abs(found.result["one"] - 1).max(), 0.05)
    bridge = circuit(
        s=(el.VoltageSource(v=ac.sin(ac.time)), 1, 0),
        a=(el.Resistor(R=0.3), 1, 2),
        b=(el.Capacitor(C=7), 2, 0),
        c=(el.Resistor(R=0.7), 1, 3),
        d=(el.Capacitor(C=3), 3, 0),
        e=(el.Resistor(R=1), 2, 3),
    )
    assert ac.verify(bridge, 9, outputs="*", tol=1e-3).passed


def test_a_small_signal_is_measured_by_its_own_range():
    found = ac.verify(rc(v=1e-9 * ac.sin(20 * ac.time)), 9, atol=1e-6, outputs="c.v", tol=1e-3)
    t = found.t
    exact = 1e-9 * (np.sin(20 * t) - 20 * np.cos(20 * t) + 20 * np.exp(-t)) / 401
    true = abs(found.result["c.v"] - exact).max() / np.ptp(exact)
    assert (true > 0.01, found.passed) == (True, False)
    assert found.relative_error["c.v"] == pytest.approx(true, rel=0.2)


def test_the_report_has_units_and_the_energy_balance(tmp_path):
    system = rc()
    found = pickle.loads(pickle.dumps(ac.verify(system, 30, outputs=[system.c.v, "r.*"], tol=1e-7)))
    assert found.energy.dissipated.total == pytest.approx(0.5, rel=1e-4)
    assert_names(str(found), "c.v", " V", " A", "energy balance is off by")
    assert found.error[system.c.v] == found.error["c.v"]
    assert found.error["r.*.i"].shape == (2,)
    figure = found.plot("c.v", file=tmp_path / "plot.png")
    assert [axes.get_ylabel() for axes in figure.axes] == ["c.v [V]", "error [V]"]
    plain = ac.verify(*smooth()[:2])
    assert plain.energy is None
    assert "no energy balance" in str(plain)


def test_it_takes_the_options_of_a_run():
    options = {"parameters": {"r.R": 2}, "inputs": {"source.v": ac.time}, "initial": {"c.v": -1}}
    found = ac.verify(rc(), "3 s", start=1, **options)
    np.testing.assert_allclose(found.reference["c.v"], found.t - 2, atol=1e-9)


@pytest.mark.parametrize("tightest", [1e-7, 1e-9])
def test_a_finer_run_that_fails(monkeypatch, tightest):
    def run_or_fail(model, settings, *others):
        if settings.rtol < tightest:
            raise ac.SimulationError("The step is too small.")
        return run_model(model, settings, *others)

    run_model = single_run.run_model
    monkeypatch.setattr(single_run, "run_model", run_or_fail)
    if tightest == 1e-7:
        text = message_of(lambda: ac.verify(rc(), 1), ac.SimulationError)
    else:
        text = str(found := ac.verify(rc(), 1, tol=1))
        assert (found.trusted, found.passed) == (False, False)
    assert_names(text, "The run at rtol", "too small")


def test_bad_input():
    for options, words in [
        ({"rtoll": 1e-3}, "'rtol'"),
        ({"tol": 0}, "above 0"),
        ({"tol": "1 V"}, "tol"),
        ({"rtol": 1e-14}, "room for tighter"),
        ({"outputs": []}, "at least one"),
        ({"outputs": ["c.w"]}, "c.w"),
    ]:
        assert words in message_of(lambda options=options: ac.verify(rc(), 1, **options))
    assert "over time" in message_of(lambda: ac.verify(rc(), "steady"))
    assert "not verified" in message_of(lambda: ac.verify(rc(), 1).error["r.i"])


@pytest.mark.parametrize(("tol", "status"), [("1e-3", 0), ("1e-9", 1)])
def test_the_command_says_whether_the_run_has_passed(capsys, tol, status):
    example = Path(__file__).parents[3] / "examples" / "dc_motor.py"
    assert main(["verify", str(example), "--stop", "1", "--tol", tol]) == status
    assert ("Failed" if status else "Passed") in capsys.readouterr().out
