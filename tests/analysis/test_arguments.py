"""Each analysis takes those options of `simulate` that apply to it, and drops none in silence."""

import inspect

import numpy as np
import pytest
from helpers import assert_follows, assert_names, dae, message_of, rc

import acausal as ac

K = {"lag.k": ac.Normal(2, 0.001)}
Y = "lag.x"


def lag(gain):
    k, u = ac.Parameter(default=2), ac.Input(default=1)
    return dae(lambda s: [ac.der(s.x) == gain * s.u - s.k * s.x], x=0, k=k, u=u)


def levels():
    m = ac.System()
    m.lag = ac.Variants({"weak": lag(1), "strong": lag(3)})
    m.other = ac.Variants({"a": lag(1), "b": lag(1)})
    return m


SHARED = {
    "start": 1,
    "rtol": 1e-8,
    "atol": 1e-10,
    "parameters": {"other.k": 5},
    "initial": {Y: 1},
    "guess": {"other.x": 0},
    "inputs": {"lag.u": 4},
    "variants": {"lag": "strong"},
}
TIMED = {
    "times": 5,
    "solver": "bdf",
    "linear_solver": "builtin",
    "max_step": 0.1,
    "progress": False,
}

OVER_TIME = {
    "simulate": lambda m, **o: ac.simulate(m, 2, **o)[Y],
    "sensitivity": lambda m, **o: ac.sensitivity(m, 2, wrt="lag.k", **o).values[Y],
    "linear": lambda m, **o: ac.propagate(m, 2, K, **o).mean[Y],
    "monte-carlo": lambda m, **o: ac.propagate(m, 2, K, method="monte-carlo", samples=64, **o).mean[
        Y
    ],
    "sweep": lambda m, **o: ac.sweep(m, 2, {"lag.k": [2]}, **o)[Y][0],
    "compare": lambda m, **o: ac.compare(m, 2, reference={"other": "b"}, **o).runs[1].result[Y],
    "verify": lambda m, **o: ac.verify(m, 2, **o).result[Y],
}
AT_REST = {
    "steady_state": lambda m, **o: ac.steady_state(m, **o)[Y],
    "trim": lambda m, **o: ac.trim(m, {"other.x": 1}, ["other.u"], **o)[Y],
    "sensitivity": lambda m, **o: ac.sensitivity(m, "steady", wrt="lag.k", **o).values[Y],
    "propagate": lambda m, **o: ac.propagate(m, "steady", K, **o).mean[Y],
    "sweep": lambda m, **o: ac.sweep(m, "steady", {"lag.k": [2]}, **o)[Y][0],
    "linearize": lambda m, **o: ac.linearize(m, outputs=Y, at="steady", **o).y0[0],
    "tabulate": lambda m, **o: ac.tabulate(m, {"lag.k": [2, 3]}, Y, **o)(2),
}


def test_these_are_all_the_options_of_simulate():
    names = {*SHARED, *TIMED, "model", "stop", "outputs"}
    assert names == set(inspect.signature(ac.simulate).parameters)


@pytest.mark.parametrize("name", OVER_TIME)
def test_an_analysis_over_time_takes_them_all(name):
    found = OVER_TIME[name](levels(), outputs=[Y], **SHARED, **TIMED)
    assert_follows(found, 6 - 5 * np.exp(-2 * np.linspace(0, 1, 5)))


@pytest.mark.parametrize("name", AT_REST)
def test_an_analysis_at_rest_takes_those_that_need_no_run(name):
    assert_follows(AT_REST[name](levels(), **SHARED), 6)


@pytest.mark.parametrize("name", OVER_TIME)
def test_a_wrong_linear_solver_is_refused_before_any_run(name):
    message = message_of(lambda: OVER_TIME[name](levels(), outputs=[Y], linear_solver="colmod"))
    assert_names(message, "linear_solver", "'cholmod'")


@pytest.mark.parametrize("linear_solver", ["builtin", "cholmod"])
def test_fits_and_steppers_take_a_linear_solver(linear_solver):
    if linear_solver == "cholmod":
        pytest.importorskip("sksparse.cholmod")
    m, t, options = rc(R=2), np.linspace(0, 2, 11), {"linear_solver": linear_solver}
    stepper = ac.Stepper(m, **options)
    stepper.step(2)
    assert_follows(stepper["c.v"], 1 - np.exp(-1))
    first, second = (ac.Experiment(s, measured={"c.v": 1 - np.exp(-s / 2)}) for s in (t, 2 * t))
    check, fit = ac.validate(m, second, **options), ac.fit(m, first, {"r.R": 1}, **options)
    assert_follows(fit.parameters["r.R"], 2)
    assert {run.stats.linear_solver for run in (stepper, *check.runs, *fit.runs)} == {linear_solver}
    assert ac.excitation(m, first, ["r.R"], **options).unidentifiable == []


def test_derivatives_say_that_they_use_no_outside_solver():
    pytest.importorskip("sksparse.cholmod")
    with pytest.warns(ac.ModelWarning, match="derivatives need the built-in"):
        s = ac.sensitivity(lag(1), 20, wrt="k", linear_solver="cholmod")
    assert_follows(s["x", "k"][-1], -1 / 4)


@pytest.mark.parametrize(
    "analysis",
    [
        *(OVER_TIME[name] for name in ("linear", "sweep", "verify")),
        lambda m, **o: ac.compare(m, 1, outputs=Y, **o),
        lambda m, **o: ac.rank({}, [], **o),
        AT_REST["tabulate"],
        ac.time_constants,
    ],
)
@pytest.mark.parametrize("kind", [ac.ModelError, TypeError])
def test_a_misspelt_option_gets_a_suggestion(analysis, kind):
    assert_names(message_of(lambda: analysis(levels(), rtoll=1e-3), kind), "rtoll", "'rtol'")


def test_a_dict_of_inputs_sets_the_point_of_a_linear_model():
    m = dae(lambda s: [ac.der(s.x) == s.u - s.x**3], x=1, u=ac.Input(default=1))
    options = {"inputs": {"u": 8}, "at": "steady"}
    linear = ac.linearize(m, **options)
    assert_follows([*linear.u0, *linear.x0, *linear.A[0]], [8, 2, -12])
    assert_follows(ac.frequency_response(m, outputs="x", hertz=0, **options).values, 1 / 12)
    assert_follows(ac.time_constants(m, **options).values, 1 / 12)


def test_time_constants_keep_a_loop_that_inputs_close():
    m = lag(1)
    assert_follows(ac.time_constants(m, inputs={"u": -3 * m.x}).values, 1 / 5)


def test_values_among_mere_names_are_refused():
    m, frozen = lag(1), {"x": 0.2}
    assert_names(message_of(lambda: ac.steady_state(m, frozen=frozen)), "frozen=", "initial=")
    assert "initial=" in message_of(lambda: ac.sweep(m, "steady", {"k": [1]}, frozen=frozen))
    assert_names(message_of(lambda: ac.sensitivity(m, 1, wrt={"k": 3})), "wrt=", "parameters=")
