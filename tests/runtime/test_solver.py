"""The numerical methods, against closed forms, differences and SUNDIALS IDA."""

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, circuit, dae, rc
from sksundae.ida import IDA

import acausal as ac
from acausal import der
from acausal.runtime import status
from acausal.runtime.loop import advance
from acausal.runtime.problem import evaluate
from acausal.simulation.model import programs_of
from acausal.simulation.settings import Settings
from acausal.simulation.stepping.integration import Integration

pytestmark = pytest.mark.quick


def logistic():
    return dae(lambda s: der(s.x) == s.x * (1 - s.x), x=0.1)


def logistic_solution(t):
    return 1 / (1 + 9 * np.exp(-t))


def test_errors_fall_with_the_tolerance():
    tolerances, errors = 10.0 ** -np.arange(3, 12), []
    for rtol in tolerances:
        result = ac.simulate(logistic(), 10, rtol=rtol)
        errors.append(abs(result["x"] - logistic_solution(result.t)).max())
    assert (np.diff(errors) < 0).all()
    assert (errors < 30 * tolerances).all()


def error_at_fixed_step(order, h):
    """Run the integrator with one order and step, from a history of exact values."""
    program, p = programs_of(ac.compile(logistic())).default
    settings = Settings(0.0, 100.0, np.array([100.0]), rtol=1e-13, atol=1e-13, max_step=h)
    integration = Integration(program, p, settings, program.candidates)
    advance(integration.run, 1)
    integrator = integration.run.integrator
    past = logistic_solution(-h * np.arange(order + 1))
    integrator.history.phi[: order + 1] = [np.diff(past[::-1], k)[-1] for k in range(order + 1)]
    integrator.history.psi[:] = h * np.arange(1, 7)
    integrator.steps_since_restart, integrator.step_count, integrator.is_starting = 10, 10, 0
    integrator.last_h = h
    for _ in range(round(2 / h)):
        integrator.order, integrator.h = order, h
        integrator.corrector.is_controlled[:] = 0  # no error test
        integrator.corrector.weights[:] = 1e13
        integrator.corrector.has_factors = 0
        integrator.last_failure = status.OK
        advance(integration.run, 1)
        assert integrator.history.order == order
    assert integrator.elapsed == pytest.approx(2)
    return abs(integrator.history.phi[0] - logistic_solution(2))


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_each_order_converges_at_its_rate(order):
    h = 0.002 if order == 1 else 0.02
    rate = np.log2(error_at_fixed_step(order, h) / error_at_fixed_step(order, h / 2))
    assert rate == pytest.approx(order, abs=0.15)


def every_function():
    unary = "sin cos tan asin acos atan sinh cosh tanh asinh atanh exp expm1 log log1p log2 log10"
    functions = [getattr(ac, name) for name in [*unary.split(), "sqrt", "cbrt"]]
    functions += [abs, lambda x: ac.acosh(1 + x), lambda x: x**2.5, lambda x: 2**x]
    binary = [ac.atan2, ac.hypot, ac.minimum, ac.maximum, lambda a, b: a**b, lambda a, b: a / b]
    binary.append(lambda a, b: ac.where((a > b) | ~(a < 0.3), a * b, b**3))

    def equations(s):
        terms = [f(s.x[k] * s.x[k - 1]) for k, f in enumerate(functions)]
        terms += [f(s.x[k], s.x[k + 3]) for k, f in enumerate(binary)]
        for x, term in zip(s.x, terms, strict=True):
            yield der(x) * (1 + x) == term

    return dae(equations, x=[ac.Variable() for _ in functions + binary])


@pytest.mark.parametrize("build", [every_function, workloads.motor, lambda: workloads.plate(3)])
def test_jacobian_matches_differences(build):
    program, p = programs_of(ac.compile(build())).default
    problem = program.problem(p, 0.3)
    z = problem.z
    z[1:] = np.random.default_rng(1).uniform(0.2, 0.9, len(z) - 1)
    evaluate(problem)
    analytic = np.zeros((problem.row_count, problem.z_size))
    analytic[problem.entry_rows, problem.entry_places] = problem.jacobian[:-1]
    in_numpy = np.zeros(problem.row_count)
    for batch in program.system.batches:
        np.add.at(in_numpy, batch.rows, batch.evaluate(batch.template, p, z, problem.knowns))
    np.testing.assert_allclose(problem.residual, in_numpy, rtol=1e-12)
    for slot in range(1, problem.z_size):
        sides, middle = [], z[slot]
        for shift in (1e-5, -1e-5):
            z[slot] = middle + shift
            evaluate(problem)
            sides.append(problem.residual.copy())
        z[slot] = middle
        np.testing.assert_allclose(analytic[:, slot], (sides[0] - sides[1]) / 2e-5, 1e-6, 1e-8)


class Diode(el.OnePort):
    def equations(self):
        yield from super().equations()
        yield self.i == ac.quantity("1 nA") * ac.expm1(self.v / ac.quantity("40 mV"))


def test_a_rectifier_agrees_with_ida():
    m = circuit(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=5, f=50)), 1, 0),
        r=(el.Resistor(R=2), 1, 2),
        diode=(Diode(), 2, 3),
        c=(el.Capacitor(C=1e-3), 3, 0),
        coil=(el.Inductor(L=0.1), 3, 4),
        load=(el.Resistor(R=50), 4, 0),
    )
    result = ac.simulate(m, 0.1, rtol=1e-8)

    def residual(t, y, rate, out):
        v, i, drop = y
        current = 1e-9 * np.expm1(min(drop / 0.04, 100))
        out[0] = 1e-3 * rate[0] - current + i
        out[1] = 0.1 * rate[1] - v + 50 * i
        out[2] = 5 * np.sin(100 * np.pi * t) - 2 * current - drop - v

    ida = IDA(residual, rtol=1e-10, atol=1e-12, algebraic_idx=[2], max_num_steps=10_000)
    oracle = ida.solve(result.t, np.zeros(3), np.array([0, 0, 500 * np.pi]))
    assert oracle.success
    for path, line in zip(["c.v", "coil.i", "diode.v"], oracle.y.T, strict=True):
        assert_follows(result[path], line, 1e-6)


def test_van_der_pol_agrees_with_ida():
    def equations(s):
        yield der(der(s.x)) == 50 * (1 - s.x**2) * der(s.x) - s.x

    def residual(t, y, rate, out):
        out[:] = rate[0] - y[1], rate[1] - 50 * (1 - y[0] ** 2) * y[1] + y[0]

    result = ac.simulate(dae(equations, x=2), 100, rtol=1e-10)
    ida = IDA(residual, rtol=1e-12, atol=1e-13, max_num_steps=100_000)
    oracle = ida.solve(result.t, np.array([2.0, 0]), np.array([0, -2.0]))
    assert_follows(result["x"], oracle.y[:, 0], 1e-5)


def test_idle_states_do_not_dilute_the_error():
    def equations(s):
        yield der(s.x) == s.x * (1 - s.x)
        yield [der(idle) == 0 for idle in s.idle]

    alone = ac.simulate(logistic(), 10)
    crowded = ac.simulate(dae(equations, x=0.1, idle=[ac.Variable() for _ in range(500)]), 10)
    np.testing.assert_allclose(crowded["x"], alone["x"], rtol=1e-9)


@pytest.mark.parametrize("rtol", [1e-8, 1e-11])
def test_zero_crossings_do_not_cost_the_order(rtol):
    result = ac.simulate(rc(v=blocks.Sine(amplitude=300, f=50), C=1e-3), 0.2, rtol=rtol)
    assert result.stats.steps < 100 * rtol ** (-1 / 6)  # the growth of a method of order 5


def test_a_state_that_is_zero_but_for_rounding_is_left_at_that():
    m = circuit(
        source=(el.VoltageSource(v=ac.sin(ac.time)), 1, 0),
        a=(el.Resistor(R=0.1), 1, 2),
        b=(el.Resistor(R=0.7), 2, 0),
        c=(el.Resistor(R=0.3), 1, 3),
        d=(el.Resistor(R=2.1), 3, 0),
        bridge=(el.Inductor(L=1), 2, 3),
    )
    result = ac.simulate(m, 10)
    assert abs(result["bridge.i"]).max() < 1e-13
    assert result.stats.steps < 2000


def test_steps_end_exactly_at_the_corners_of_sources():
    result = ac.simulate(rc(v=blocks.Ramp(duration=0.7, start_time=0.3)), 2, times="steps")
    assert {0.3, 1.0} <= set(result.t)

    def response(t):
        return np.where(t > 0, t - 1 + np.exp(-abs(t)), 0) / 0.7

    assert_follows(result["c.v"], response(result.t - 0.3) - response(result.t - 1.0))


def test_at_a_jump_the_value_is_the_one_after_it():
    result = ac.simulate(rc(v=blocks.Step(height=2, start_time=1)), 2, times=[0, 0.5, 1, 2])
    assert_follows(result["r.i"], [0, 0, 2, 2 / np.e])


def test_a_very_short_pulse_is_not_missed():
    pulse = ac.where((ac.time > 500) & (ac.time < 500 + 1e-6), 1e6, 0)
    result = ac.simulate(rc(v=pulse, C=100), 1000)
    assert_follows(result["c.v"], np.where(result.t > 500, np.exp(5 - result.t / 100) / 100, 0))


def test_a_step_across_a_capacitor_moves_the_charge_and_warns():
    m = circuit(
        source=(el.VoltageSource(v=blocks.Step(start_time=1)), 1, 0),
        a=(el.Capacitor(C=1), 1, 2),
        b=(el.Capacitor(C=3), 2, 0),
    )
    with pytest.warns(ac.ModelWarning, match="impulse"):
        result = ac.simulate(m, 2)
    assert_follows(result["b.v"], 0.25 * (result.t >= 1))


def test_a_trial_step_into_nan_is_retried():
    result = ac.simulate(dae(lambda s: der(s.x) == -1e3 * (ac.sqrt(s.x) - 1e-3), x=1), 10)
    assert result.final["x"] == pytest.approx(1e-6, rel=1e-3)


def test_max_step_is_kept():
    assert np.diff(ac.simulate(rc(), 10, times="steps", max_step=0.01).t).max() <= 0.01 + 1e-12


def test_a_run_may_start_at_any_time():
    result = ac.simulate(dae(lambda s: der(s.x) == ac.time, x=0), -1, start=-3)
    assert_follows(result["x"], (result.t**2 - 9) / 2)


@pytest.mark.parametrize("size", [1e-15, 1e-9, 1e-3, 1e6, 1e12])
def test_accuracy_does_not_depend_on_the_size_of_a_state(size):
    result = ac.simulate(rc(v=blocks.Sine(amplitude=size, f=1 / (2 * np.pi))), 20)
    t = result.t
    assert_follows(result["c.v"], size * (np.sin(t) - np.cos(t) + np.exp(-t)) / 2, 1e-4)


@pytest.mark.parametrize(
    ("equations", "solver"),
    [
        (lambda s: der(der(s.x)) == -100 * ac.sin(s.x), "radau"),
        (lambda s: der(der(s.x)) == -100 * s.x + ac.sin(ac.time), "radau"),
        (lambda s: der(der(s.x)) == -100 * s.x - 5 * der(s.x), "bdf"),
        (lambda s: der(s.x) == -s.x + 10 * ac.sin(10 * ac.time), "bdf"),
        (lambda s: der(s.x) == -s.x + (ac.time > 3), "bdf"),
    ],
)
def test_auto_leaves_bdf_only_for_a_free_vibration(equations, solver):
    assert ac.simulate(dae(equations, x=1), 50).stats.solver == solver
