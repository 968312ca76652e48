"""Error control with default settings: states of any scale, states that sink, and narrow pulses."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import both_solvers, circuit, dae, rc
from scipy.integrate import solve_ivp

import acausal as ac
from acausal import der, time

pytestmark = pytest.mark.quick


def stepped(model, stop, name, count=50):
    stepper, values = ac.Stepper(model), []
    for _ in range(count):
        stepper.step(stop / count)
        values.append(stepper[name])
    return np.linspace(0, stop, count + 1)[1:], np.array(values)


def predator_and_prey(x):
    return dae(lambda s: [der(s.x) == s.x * (1 - s.y), der(s.y) == s.y * (s.x - 1)], x=x, y=1)


@pytest.mark.parametrize("solver", ["auto", "bdf", "radau"])
@pytest.mark.parametrize("first", [30, 100])
def test_predator_and_prey_keep_their_invariant(solver, first):
    result = ac.simulate(predator_and_prey(first), 5 * first, solver=solver)
    x, y = result["x"], result["y"]
    assert x.min() > 0
    assert x[result.t > first].max() == pytest.approx(first, rel=1e-3)
    np.testing.assert_allclose(x - np.log(x) + y - np.log(y), first - np.log(first) + 1, rtol=2e-4)


def test_a_stepper_follows_a_state_down_too():
    t, x = stepped(predator_and_prey(30), 150, "x")
    logs = solve_ivp(
        lambda _, u: [1 - np.exp(u[1]), np.exp(u[0]) - 1],
        (0, 150),
        [np.log(30), 0],
        t_eval=t,
        rtol=1e-12,
        atol=1e-12,
        method="DOP853",
    )
    np.testing.assert_allclose(np.log(x), logs.y[0], atol=1e-3)


@both_solvers
@pytest.mark.parametrize(
    "rate",
    [lambda s: (time - 50) / 25, lambda s: ac.where(time < 50, -1, 1), lambda s: ac.sign(s.c - 50)],
)
def test_a_state_that_sinks_and_returns_comes_back_to_its_start(solver, rate):
    part = dae(lambda s: [der(s.x) == rate(s) * s.x, der(s.c) == 1], x=1, c=0)
    assert ac.simulate(part, 100, solver=solver).final["x"] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("rest", [1, 300])
def test_a_state_that_all_but_rests_at_any_value_returns_too(rest):
    part = dae(lambda s: der(s.x) == (time - 5) * (s.x - rest), x=rest + 1)
    assert ac.simulate(part, 10).final["x"] - rest == pytest.approx(1, rel=2e-3)


def test_what_an_event_magnifies_or_waits_for_is_followed_down():
    def magnified(s):
        return [der(s.x) == -s.x, ac.when(time > 40, ac.assign(s.x, s.x * np.exp(40)))]

    def awaited(s):
        return [der(s.x) == -s.x, ac.when(s.x < 1e-12, ac.terminate("gone"))]

    def seeding(s):
        return [der(s.a) == -s.a, der(s.x) == ac.where(time > 30, s.a + s.x, 0)]

    assert ac.simulate(dae(magnified, x=1), 41).final["x"] == pytest.approx(1 / np.e, rel=1e-3)
    assert ac.simulate(dae(awaited, x=1), 100).t[-1] == pytest.approx(12 * np.log(10), rel=1e-5)
    assert ac.simulate(dae(seeding, a=1, x=0), 60).final["x"] == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize("seed", [1e-20, 1e-40, 1e-200])
def test_a_seed_of_any_size_grows_in_time(seed):
    part = dae(lambda s: der(s.x) == s.x * (1 - s.x), x=seed)
    assert ac.simulate(part, -np.log(seed)).final["x"] == pytest.approx(0.5, abs=2e-3)


@both_solvers
def test_an_oscillator_of_an_amplitude_of_1e_40(solver):
    result = ac.simulate(dae(lambda s: der(der(s.x)) == -s.x, x=1e-40), 30, solver=solver)
    np.testing.assert_allclose(result["x"] * 1e40, np.cos(result.t), atol=2e-4)


def test_a_pendulum_that_comes_to_rest_for_good_is_not_followed_down():
    part = dae(lambda s: der(der(s.x)) == -der(s.x) - 100 * ac.sin(s.x), x=1)
    short, long = (ac.simulate(part, stop, times=2).stats.steps for stop in (50, 1000))
    assert long < 1.2 * short


def test_a_state_is_followed_down_from_a_huge_start():
    part = dae(lambda s: der(s.x) == (time - 80) / 40 * s.x, x=1e20)
    assert ac.simulate(part, 160).final["x"] == pytest.approx(1e20, rel=1e-3)


@both_solvers
def test_a_temperature_that_settles_and_is_then_driven_away(solver):
    part = dae(lambda s: der(s.T) == ac.where(time < 15, -1, 1) * (s.T - 300), T=310)
    assert ac.simulate(part, 30, solver=solver).final["T"] == pytest.approx(310, abs=0.02)


def test_a_stiff_decay_that_another_state_turns_round():
    def equations(s):
        yield der(s.c) == 1
        yield der(s.x) == ac.where(s.c < 0.1, -1e3, ac.where(s.c < 0.2, 1e3, 0)) * s.x

    assert ac.simulate(dae(equations, c=0, x=1), 100).final["x"] == pytest.approx(1, rel=1e-3)


def test_a_stiff_decay_whose_rate_an_event_reverses():
    def equations(s):
        yield [der(s.c) == 1, der(s.x) == 1e3 * s.k * s.x]
        yield ac.when(s.c > 0.1, ac.assign(s.k, 1))
        yield ac.when(s.c > 0.2, ac.terminate("back"))

    part = dae(equations, c=0, x=1, k=ac.Discrete(start=-1))
    assert ac.simulate(part, 100).final["x"] == pytest.approx(1, rel=1e-3)


def test_a_steady_decay_is_followed_while_another_state_grows():
    """Against so long a run, the predator's decay is stiff. The prey is back after about 63 s."""

    def equations(s):
        yield [der(s.x) == s.x * (1 - s.y), der(s.y) == s.y * (s.x - 1), der(s.c) == 1]
        yield ac.when(s.c > 150, ac.terminate("enough"))

    result = ac.simulate(dae(equations, x=60, y=1, c=0), 1e5)
    x, y = result["x"], result["y"]
    assert x - np.log(x) + y - np.log(y) == pytest.approx(61 - np.log(60), abs=2e-3)


@both_solvers
@pytest.mark.parametrize("level", [1e-12, 1e-40])
def test_a_stiff_decay_is_followed_to_the_level_of_a_condition(solver, level):
    def equations(s):
        return [der(s.x) == -1e5 * s.x, ac.when(s.x < level, ac.assign(s.n, s.n + 1))]

    result = ac.simulate(dae(equations, x=1, n=ac.Discrete()), 1, solver=solver)
    assert result.events[0].time == pytest.approx(-np.log(level) / 1e5, rel=1e-5)
    assert result.final["n"] == 1


def test_the_logarithm_of_a_decay_stays_right():
    part = dae(lambda s: [der(s.x) == -s.x, s.y == ac.log10(s.x)], x=1, y=None)
    assert ac.simulate(part, 60).final["y"] == pytest.approx(-60 / np.log(10), abs=1e-3)


def test_an_oscillation_that_dies_away_and_returns():
    def equations(s):
        rate = (time - 40) / 20
        return [der(s.x) == rate * s.x - 3 * s.y, der(s.y) == 3 * s.x + rate * s.y]

    final = ac.simulate(dae(equations, x=1, y=0), 80).final
    assert (final["x"], final["y"]) == pytest.approx((np.cos(240), np.sin(240)), abs=5e-3)


def test_a_state_that_is_reset_to_a_seed_grows_from_that():
    def equations(s):
        yield der(s.x) == s.x * (1 - s.x)
        yield ac.when(time > 1, ac.assign(s.x, 1e-15))

    final = ac.simulate(dae(equations, x=0.5), 35).final["x"]
    assert final == pytest.approx(1 / (1 + 1e15 * np.exp(-34)), rel=1e-3)


@both_solvers
def test_robertson_to_the_published_end(solver):
    """The values are from the Test Set for IVP Solvers, by Mazzia and Magherini."""

    def equations(s):
        yield der(s.a) == -0.04 * s.a + 1e4 * s.b * s.c
        yield der(s.b) == 0.04 * s.a - 1e4 * s.b * s.c - 3e7 * s.b**2
        yield der(s.c) == 3e7 * s.b**2

    result = ac.simulate(dae(equations, a=1, b=0, c=0), 1e11, solver=solver)
    assert result.final["a"] == pytest.approx(2.08334015e-8, rel=1e-4)
    assert result.final["b"] == pytest.approx(8.33336077e-14, rel=1e-4, abs=0)
    assert result.stats.passes == 1


@pytest.mark.parametrize("size", [1e-18, 1e-9, 1e-4, 1, 1e9])
def test_a_state_of_any_size_is_as_accurate_stepped_as_simulated(size):
    model = ac.compile(rc(v=blocks.Sine(amplitude=size, f=1 / (2 * np.pi))))
    t, values = stepped(model, 20, "c.v")
    exact = (np.sin(t) - np.cos(t) + np.exp(-t)) / 2
    assert abs(ac.simulate(model, 20, times=t)["c.v"] / size - exact).max() < 1e-5
    assert abs(values / size - exact).max() < 1e-6


@both_solvers
@pytest.mark.parametrize("size", [1e-12, 1e-6])
def test_a_small_fast_transient_late_in_a_run(solver, size):
    m = rc(v=blocks.Ramp(height=size, duration=1e-4, start_time=7), C=1e-4)
    t = 7 + np.linspace(0, 1e-4, 11)
    result = ac.simulate(m, 10, times=t, solver=solver)
    u = (t - 7) / 1e-4
    np.testing.assert_allclose(result["c.v"] / size, u - 1 + np.exp(-u), atol=1e-5)


@both_solvers
def test_a_small_ringing_that_a_large_signal_drives(solver):
    def equations(s):
        yield der(s.big) == 1 - s.big
        yield der(der(s.small)) == 1e4 * (1e-9 * s.big - s.small)

    volts = {name: ac.Variable(start=0) for name in ("big", "small")}
    result = ac.simulate(dae(equations, **volts), 1, solver=solver)
    t, share = result.t, 1e4 / 10_001
    exact = 1 - share * np.exp(-t) - (1 - share) * np.cos(100 * t) - share * np.sin(100 * t) / 100
    np.testing.assert_allclose(result["small"] * 1e9, exact, atol=2e-5)


@both_solvers
def test_an_ignition_from_a_trace_among_large_concentrations(solver):
    """A radical forms at 1e-14 and then doubles, while a fuel of the same unit changes by 1."""

    def equations(s):
        yield der(s.c[0]) == 1 - s.c[0] - 1e-9 * s.c[1]
        yield der(s.c[1]) == 1e-14 + s.c[1] * (1 - s.c[1])

    result = ac.simulate(dae(equations, c=ac.Variable(start=0, shape=2)), 32, solver=solver)
    assert result.final["c[1]"] == pytest.approx(1 / (1 + 1e14 * np.exp(-32)), rel=1e-3)


def bump(u):
    """Narrow pulses of `u` around zero, each with its area."""
    return {
        "two edges": ((ac.tanh(u / 0.1) - ac.tanh((u - 1) / 0.1)) / 2, 1),
        "gaussian": (ac.exp(-((u / 0.01) ** 2)), 0.01 * np.sqrt(np.pi)),
        "odd gaussian": ((u / 0.01) ** 2 * ac.exp(-((u / 0.01) ** 2)), 0.005 * np.sqrt(np.pi)),
        "flat top": (ac.exp(-((u / 0.01) ** 4)), 0.018128049541),
        "lorentzian": (1 / (1 + (u / 1e-4) ** 2), 1e-4 * np.pi),
        "secant": (1 / ac.cosh(u / 0.01), 0.01 * np.pi),
        "logistic": (1 / (1 + ac.exp(-30 * u)) - 1 / (1 + ac.exp(-30 * (u - 1))), 1),
        "gompertz": (ac.exp(-ac.exp(-20 * u)) - ac.exp(-ac.exp(-20 * (u - 1))), 1),
        "power": (ac.cos(u / 400) ** 2e6, 400 * np.sqrt(np.pi / 1e6)),
        "triangle": (ac.no_event(ac.maximum(0, 1 - 10 * abs(u))), 0.1),
        "box": (ac.no_event(ac.where((u > 0) & (u < 0.01), 1, 0)), 0.01),
    }


@both_solvers
@pytest.mark.parametrize("of", ["time", "state"])
@pytest.mark.parametrize("name", bump(time))
def test_no_step_leaps_over_a_narrow_pulse(solver, of, name):
    def equations(s):
        yield der(s.clock) == 1
        yield der(s.x) == bump((time if of == "time" else s.clock) - 503)[name][0]

    result = ac.simulate(dae(equations, x=0, clock=0), 1000, solver=solver)
    assert result.final["x"] == pytest.approx(bump(time)[name][1], rel=1e-4)


def test_a_stepper_does_not_leap_either():
    part = dae(lambda s: der(s.x) == bump(time - 503)["two edges"][0], x=0)
    assert stepped(part, 1000, "x", count=2)[1][-1] == pytest.approx(1, rel=1e-5)


@both_solvers
def test_a_train_of_narrow_pulses_is_counted(solver):
    part = dae(lambda s: der(s.x) == ac.exp(1e6 * (ac.cos(time - 1) - 1)), x=0)
    area = np.sqrt(2 * np.pi / 1e6)
    assert ac.simulate(part, 200 * np.pi, solver=solver).final["x"] == pytest.approx(
        100 * area, rel=1e-3
    )


@both_solvers
def test_no_pulse_of_a_train_that_a_sine_squared_makes_is_skipped(solver):
    part = dae(lambda s: der(s.x) == ac.exp(-((ac.sin(time - 1) / 1e-3) ** 2)), x=0)
    result = ac.simulate(part, 100 * np.pi, solver=solver)
    assert result.final["x"] == pytest.approx(0.1 * np.sqrt(np.pi), rel=1e-3)


@both_solvers
def test_a_requirement_on_a_narrow_pulse_of_a_state_fails(solver):
    def equations(s):
        yield der(s.x) == 1
        yield ac.require(ac.exp(-(((s.x - 503) / 0.01) ** 2)) < 0.5, "in the gap")

    with pytest.raises(ac.SimulationError, match="in the gap") as caught:
        ac.simulate(dae(equations, x=0), 1000, solver=solver)
    assert caught.value.time == pytest.approx(503 - 0.01 * np.sqrt(np.log(2)), abs=1e-6)


def test_a_lightly_loaded_peak_detector_misses_no_peak():
    m = circuit(
        source=(el.VoltageSource(v=blocks.Sine(amplitude=325, f=50)), 1, 0),
        diode=(el.Diode(), 1, 2),
        c=(el.Capacitor(C=1e-3), 2, 0),
        load=(el.Resistor(R=1e6), 2, 0),
    )
    result = ac.simulate(m, 1, times=2)
    careful = ac.simulate(m, 1, times=2, max_step=1e-5, rtol=1e-9)
    assert result.final["c.v"] == pytest.approx(careful.final["c.v"], abs=2e-3)


@both_solvers
@pytest.mark.parametrize("level", [1e-7, 1e-12, 1e-30])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_decay_fails_a_requirement_at_its_tiny_limit(solver, level, sign):
    part = dae(lambda s: [der(s.x) == -s.x, ac.require(sign * s.x > level, "too low")], x=sign)
    with pytest.raises(ac.SimulationError, match="too low") as caught:
        ac.simulate(part, 100, solver=solver)
    assert caught.value.time == pytest.approx(-np.log(level), rel=1e-4)
