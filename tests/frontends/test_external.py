"""`ac.external` and `ac.require`."""

import ctypes
import gc
import math
import pickle
import weakref

import numba
import numpy as np
import pytest
from acausal.components import electrical as el
from helpers import assert_follows, assert_names, c_function, circuit, dae, message_of, system

import acausal as ac
from acausal import der


@ac.external
def square(speed):
    return speed * speed if speed > 0 else -speed * speed


class Submarine(ac.Component):
    law = ac.Option()
    V = ac.Variable("m/s", start=0)
    M = ac.Parameter("kg", default=2000)
    F = ac.Parameter("N", default=500)
    drag = ac.Variable("N")

    def equations(self):
        yield self.drag == 307.5 * self.law(self.V)
        yield self.M * der(self.V) == self.F - self.drag


LAWS = {
    "python": lambda: square,
    "with a derivative": lambda: ac.external(derivative=lambda v: 2 * v)(lambda v: v * v),
    "numba": lambda: ac.external(numba.njit(lambda v: v * abs(v))),
    "cfunc": lambda: ac.external(numba.cfunc("float64(float64)")(lambda v: v * abs(v))),
    "C": lambda: lambda v: ac.external(c_function("pow", 2))(v, 2),
}


@pytest.mark.parametrize("kind", LAWS)
def test_drag_in_an_external_function(kind):
    result = ac.simulate(Submarine(law=LAWS[kind]()), 30)
    speed = np.sqrt(500 / 307.5) * np.tanh(np.sqrt(500 * 307.5) * result.t / 2000)
    assert_follows(result["V"], speed)
    assert_follows(result["drag"], 307.5 * speed**2)


def test_it_stays_a_function_and_pickles():
    assert square(-3) == -9
    model = ac.compile(Submarine(law=square))
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(ac.simulate(again, 1)["V"], ac.simulate(model, 1)["V"])


def test_equal_shapes_call_their_own_functions():
    for function in (math.sin, math.cos):
        result = ac.simulate(dae(lambda s, f=function: s.y == ac.external(f)(ac.time), y=None), 3)
        assert_follows(result["y"], np.vectorize(function)(result.t), 1e-12)


@pytest.mark.parametrize("derivative", [lambda a, b: (b, a), [lambda a, b: b, lambda a, b: a]])
def test_index_reduction_uses_the_given_derivative(derivative):
    wave = ac.external(lambda a, b: a * b, derivative)(ac.time, ac.sin(ac.time))
    m = circuit(source=(el.VoltageSource(v=wave), 1, 0), c=(el.Capacitor(C=1), 1, 0))
    result = ac.simulate(m, 5)
    assert_follows(result["c.i"], np.sin(result.t) + result.t * np.cos(result.t), 1e-9)


def test_index_reduction_without_a_derivative_is_refused():
    m = circuit(source=(el.VoltageSource(v=square(ac.time)), 1, 0), c=(el.Capacitor(C=1), 1, 0))
    assert_names(
        message_of(lambda: ac.compile(m)), "square", "source (VoltageSource)", "derivative="
    )


def limited(speed):
    if speed > 1:
        raise LookupError("no data above 1 m/s")
    return speed * speed


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit, numba.cfunc("float64(float64)")])
def test_an_exception_reaches_the_user(wrap):
    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(Submarine(law=ac.external(wrap(limited))), 30)
    assert_names(str(caught.value), "limited(1", "LookupError: no data above 1 m/s", "self.law")
    assert isinstance(caught.value.__cause__, LookupError)
    assert 0.99 < caught.value.result.final["V"] <= 1


def test_an_exception_at_the_start_or_on_parameters():
    law = ac.external(limited)
    for equations in (lambda s: s.y == law(2 + ac.time), lambda s: s.y == law(s.k) * ac.time):
        part = dae(equations, y=None, k=ac.Parameter(default=2))
        assert_names(message_of(lambda part=part: ac.simulate(part, 1)), "no data above 1 m/s")
    resistor = dae(lambda s: [], k=ac.Parameter(default=2), R=ac.Parameter())
    resistor.R = law(resistor.k)
    assert_names(message_of(lambda: ac.simulate(resistor, 1)), "no data above 1 m/s")


@pytest.mark.parametrize("error", [OSError("once"), KeyboardInterrupt()])
def test_a_single_exception_is_not_lost(error):
    errors = [error]

    def flaky(speed):
        if 0.3 < speed < 0.4 and errors:
            raise errors.pop()
        return speed * speed

    expectation = pytest.warns(ac.ModelWarning, match="OSError: once")
    with expectation if isinstance(error, Exception) else pytest.raises(ac.Interrupted):
        ac.simulate(Submarine(law=ac.external(flaky)), 30)


def _run_with_a_new_function(gain, use):
    """Returns a weak reference to data that only the function holds."""
    data = np.array([gain])

    def drag(speed):
        return data[0] * speed

    law = ac.external(drag, derivative=(lambda _: data[0]) if use == "derivative" else None)
    if use == "closure over the model":
        drag.model = model = Submarine(law=law)
    elif use == "beside a lasting function":
        model = Submarine(law=lambda speed: square(law(speed)) + square(speed))
    elif use == "in a class of its own":
        model = dae(lambda s: [der(s.V) == 1 - law(s.V), s.y == law(s.V)], V=0, y=None)
    elif use == "parameter":
        model = Submarine(law=square)
        model.F = law(model.M) / 4
    else:
        model = Submarine(law=law)
    result = ac.simulate(model, 1)
    assert 0 < result.final["V"] < 1 and np.isfinite(result["*"]).all()
    if use == "studies":
        ac.steady_state(model)
        ac.sensitivity(model, 1, wrt="M")
        ac.sweep(model, 1, {"M": [1000, 2000]})
        ac.Stepper(model).step(0.1)
    return weakref.ref(data)


@pytest.mark.parametrize(
    "use",
    [
        *("plain", "derivative", "closure over the model", "beside a lasting function"),
        *("in a class of its own", "parameter", "studies"),
    ],
)
def test_a_function_is_freed_with_its_model(use):
    references = [_run_with_a_new_function(gain, use) for gain in (1.0, 1.5, 2.0)]
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_a_numba_function_is_freed_with_its_model():
    law = ac.external(numba.njit(lambda speed: 2 * speed))
    result, reference = ac.simulate(Submarine(law=law), 1), weakref.ref(law)
    assert result.final["V"] == pytest.approx(500 / 615 * (1 - np.exp(-615 / 2000)), rel=1e-5)
    del law, result
    gc.collect()
    assert reference() is None


class Winding(ac.Component):
    level = ac.Option(default="error")
    T_max = ac.Parameter("K", default=350)
    tau = ac.Parameter("s", default=10)
    T = ac.Variable("K", start=300)

    def equations(self):
        yield self.tau * der(self.T) == 400 - self.T
        yield ac.require(self.T_max > self.T, "winding is too hot", level=self.level)
        yield ac.require(self.tau > 0, "tau must be positive")


@pytest.mark.parametrize("times", [501, "steps"])
def test_a_requirement_stops_the_run_where_it_fails(times):
    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(system(cool=Winding(T_max=390), hot=Winding()), 50, times=times)
    error = caught.value
    assert_names(str(error), "hot (Winding): winding is too hot", "t = 6.931", "test_external.py")
    assert error.time == pytest.approx(10 * np.log(2), rel=1e-4)
    assert error.time - (0.1 if times == 501 else 2) < error.result.t[-1] <= error.time
    assert_follows(error.result["hot.T"], 400 - 100 * np.exp(-error.result.t / 10))


def test_a_warning_is_recorded_and_the_run_goes_on():
    m = system(coil=[Winding(level="warning", T_max=limit) for limit in (375, 350, 500)])
    with pytest.warns(ac.ModelWarning, match="too hot") as caught:
        result = ac.simulate(m, 50)
    assert (len(caught), result.t[-1]) == (1, 50)
    assert [violation.source for violation in result.violations] == ["coil[1]", "coil[0]"]
    assert result.violations[1].time == pytest.approx(10 * np.log(4), rel=1e-4)


def test_requirements_at_the_start_and_on_parameters():
    with pytest.raises(ac.SimulationError, match="t = 0 s"):
        ac.simulate(Winding(T_max=300), 1)
    assert_names(
        message_of(lambda: ac.compile(system(w=Winding(tau=-1)))), "w (Winding)", "positive"
    )
    model = ac.compile(Winding())
    assert_names(message_of(lambda: ac.simulate(model, 1, parameters={"tau": 0})), "positive")


def test_a_brief_violation_between_outputs_is_found():
    def equations(s):
        yield der(s.x) == -0.001 * s.x
        yield ac.require((s.x >= 0) & ~(ac.sin(100 * ac.time) * ac.time > 5), "too far")

    with pytest.raises(ac.SimulationError, match="too far") as caught:
        ac.simulate(dae(equations, x=1), 10, times=2)
    assert caught.value.time == pytest.approx(5.041, abs=0.002)


def test_touching_a_limit_is_no_violation():
    part = dae(lambda s: [der(s.x) == -s.x, ac.require(s.x >= 0), ac.require(s.x <= 1)], x=1)
    assert ac.simulate(part, 1000).violations == []


@pytest.mark.parametrize("start", [1, -1])
def test_a_requirement_explains_the_breakdown_that_it_guards(start):
    def equations(s):
        yield [der(s.x) == -1, s.y == ac.log(s.x), ac.require(s.x > 0, "the tank is empty")]

    with pytest.raises(ac.SimulationError, match="the tank is empty"):
        ac.simulate(dae(equations, x=start, y=None), 2)


def test_a_requirement_that_is_not_yielded():
    def equations(s):
        ac.require(s.x > 0)
        yield der(s.x) == -1

    assert_names(message_of(lambda: ac.compile(dae(equations, x=1))), "yield ac.require")


def test_a_vector_as_an_argument_is_refused():
    part = dae(lambda s: s.y == square(s.y), y=ac.Variable(shape=2))
    assert_names(message_of(lambda: ac.compile(part)), "square(*vector)")


def test_a_c_function_that_takes_an_integer():
    scale = c_function("ldexp", 2)
    scale.argtypes = [ctypes.c_double, ctypes.c_int]
    assert (
        ac.simulate(dae(lambda s: s.y == ac.external(scale)(ac.time, 3), y=None), 1).final["y"] == 8
    )


def test_an_exception_in_a_branch_that_is_not_taken_is_harmless():
    part = dae(
        lambda s: s.y == ac.where(ac.time > 1, ac.external(math.sqrt)(ac.time - 1), 0), y=None
    )
    assert ac.simulate(part, 5).final["y"] == pytest.approx(2)
