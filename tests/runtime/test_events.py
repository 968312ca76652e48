"""The event language: located conditions, `when`, and what goes wrong with them."""

import math
import pickle

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, assert_names, between_events, both_solvers, dae, message_of, rc
from scipy.integrate import solve_ivp
from scipy.special import ellipk

import acausal as ac
from acausal import Discrete, assign, der, pre, when, where

G = 9.81


def times_of(result):
    return np.array([event.time for event in result.events])


def ball(e=0.7, floor=0.0):
    def equations(s):
        yield der(s.h) == s.v
        yield der(s.v) == -G
        yield when(s.h < floor, assign(s.v, -e * s.v))

    return dae(equations, h=floor + 1, v=0)


def impact_times(e, count):
    return math.sqrt(2 / G) * (1 + 2 * np.cumsum(np.append(0, e ** np.arange(1, count))))


@both_solvers
def test_e1_chatter_stops_at_once_and_names_its_condition(solver):
    def equations(s):
        yield der(s.x) == where(s.x > s.y, -2, 2)
        yield der(s.y) == where(s.y > s.x, -3, 1.5)

    with pytest.raises(ac.SimulationError, match=r"(?s)chatters.*where\(s\.[xy] > ") as caught:
        ac.simulate(dae(equations, x=1.5, y=1), 1, solver=solver)
    result = caught.value.result
    assert caught.value.time == pytest.approx(1 / 7, abs=1e-5)
    assert result.stats.events < 100
    assert_follows(result["x"], 1.5 - 2 * result.t)


@both_solvers
def test_e3_all_roots_of_a_cubic(solver):
    def equations(s):
        yield der(s.y) == 3 * ac.time**2 + 12 * ac.time - 4
        yield when(s.y > 0)
        yield when(s.y < 0)

    result = ac.simulate(dae(equations, y=-120), 4, start=-8, solver=solver)
    np.testing.assert_allclose(times_of(result), [-6, -2, 2], atol=2e-5)


@both_solvers
def test_e4_every_crossing_beside_a_slow_state(solver):
    def equations(s):
        yield der(s.x) == -0.001 * s.x
        yield when(ac.sin(100 * ac.time) < 0, assign(s.n, s.n + 1))
        yield when(ac.sin(100 * ac.time) >= 0, assign(s.n, s.n + 1))

    result = ac.simulate(dae(equations, x=1, n=Discrete()), 10, solver=solver)
    np.testing.assert_allclose(times_of(result), np.arange(1, 319) * np.pi / 100, atol=1e-11)
    clear = between_events(result)
    np.testing.assert_array_equal(result["n"][clear], np.floor(result.t[clear] * 100 / np.pi))


@both_solvers
def test_a_graze_within_one_step_is_found(solver):
    def equations(s):
        yield der(s.x) == 2 * (ac.time - 0.6180339)
        yield when(s.x < 0, assign(s.n, s.n + 1))

    result = ac.simulate(dae(equations, x=0.6180339**2 - 1e-5, n=Discrete()), 50, solver=solver)
    assert result.final["n"] == 1


@both_solvers
@pytest.mark.parametrize("floor", [0, 1])
def test_a_ball_bounces_at_the_right_times(solver, floor):
    result = ac.simulate(ball(floor=floor), 2.4, solver=solver)
    np.testing.assert_allclose(times_of(result), impact_times(0.7, 8), atol=3e-5)
    first = result.events[0]
    assert first.before["v"] == pytest.approx(-math.sqrt(2 * G), rel=1e-5)
    assert first.after["v"] == -0.7 * first.before["v"]
    assert (first.source, first.after.t) == ("Equations", first.time)
    assert "s.h < floor" in first.condition


@both_solvers
@pytest.mark.parametrize("floor", [0, 1, 1000])
@pytest.mark.parametrize("e", [0.02, 0.3, 0.7, 0.99])
def test_endless_bounces_are_an_error_and_never_a_fall_through_the_floor(solver, floor, e):
    end = math.sqrt(2 / G) * (1 + e) / (1 - e)
    with pytest.raises(ac.SimulationError, match=r"(?s)pile up.*s\.h < floor") as caught:
        ac.simulate(ball(e, floor), 2 * end, solver=solver)
    assert caught.value.time == pytest.approx(end, rel=1e-3 + 1e-5 * floor)
    assert caught.value.result["h"].min() > floor - 1e-6


def test_timers_that_pile_up():
    def equations(s):
        yield when(ac.time >= s.next, assign(s.next, (1 + s.next) / 2))

    with pytest.raises(ac.SimulationError, match="pile up") as caught:
        ac.simulate(dae(equations, next=Discrete(start=0.5)), 2)
    assert caught.value.time == pytest.approx(1)


@both_solvers
def test_a_vibration_that_dies_away_on_its_switch_is_no_chatter(solver):
    def equations(s):
        yield der(der(s.x)) == -where(s.x > 0, 100, 400) * s.x - 0.5 * der(s.x)

    result = ac.simulate(dae(equations, x=1), 200, solver=solver)
    assert abs(result.final["x"]) < 1e-6


@both_solvers
def test_a_thrown_ball_ends_its_run_at_the_landing(solver):
    def equations(s):
        speed = ac.hypot(*s.v)
        yield der(s.r) == s.v
        yield der(s.v) == ac.vector(0, -G) - 0.02 * speed * s.v
        yield when(s.r[1] < 0, ac.terminate("landed"))

    def slope(t, y):
        return [*y[2:], *(np.array([0, -G]) - 0.02 * np.hypot(*y[2:]) * y[2:])]

    def landing(t, y):
        return y[1]

    landing.direction = -1
    exact = solve_ivp(
        slope, (0, 9), [0, 0, 20, 20], events=landing, rtol=1e-11, atol=1e-12, dense_output=True
    )
    part = dae(equations, r=ac.Variable(shape=2, start=0), v=ac.Variable(shape=2, start=20))
    result = ac.simulate(part, 10, solver=solver)
    assert result.terminated == "landed"
    assert result.t[-1] == result.events[-1].time == pytest.approx(exact.t_events[0][0], rel=1e-5)
    np.testing.assert_array_equal(result.t[:-1], np.linspace(0, 10, 501)[: len(result.t) - 1])
    assert_follows(result["r"], exact.sol(result.t)[:2])


@pytest.mark.parametrize("release", [0.1, 1, math.pi / 2])
@pytest.mark.parametrize("form", ["angle", "cartesian"])
def test_the_period_of_a_pendulum_by_an_event(release, form):
    def angle(s):
        yield der(der(s.x)) == -G * ac.sin(s.x)
        yield when(s.x < 0)

    def cartesian(s):
        yield der(der(s.x)) == -s.pull * s.x
        yield der(der(s.y)) == -s.pull * s.y - G
        yield s.x**2 + s.y**2 == 1
        yield when(s.x < 0)

    if form == "angle":
        result = ac.simulate(dae(angle, x=release), 8)
    else:
        part = dae(cartesian, x=math.sin(release), y=-math.cos(release), pull=None)
        result = ac.simulate(part, 8)
    period = 4 * math.sqrt(1 / G) * ellipk(math.sin(release / 2) ** 2)
    np.testing.assert_allclose(np.diff(times_of(result)), period, rtol=1e-5)
    assert len(result.events) >= 3


@both_solvers
def test_a_frozen_branch_may_have_no_value_past_its_crossing(solver):
    part = dae(lambda s: der(s.h) == -where(s.h > 0, 0.01 * ac.sqrt(2 * G * s.h), 0), h=1)
    result = ac.simulate(part, 60, solver=solver)
    assert_follows(result["h"], np.maximum(1 - result.t / 45.15236, 0) ** 2)


@both_solvers
def test_a_condition_in_a_branch_that_is_not_taken_may_have_no_value(solver):
    def equations(s):
        yield der(s.x) == 1
        yield der(s.y) == where(s.x > 0, where(ac.log(s.x) > 0, 2, 1), 0)

    result = ac.simulate(dae(equations, x=-1, y=0), 3, solver=solver)
    assert_follows(result["y"], np.maximum(result.t - 1, 0) + np.maximum(result.t - 2, 0))


@both_solvers
@pytest.mark.parametrize(("function", "level"), [(ac.sqrt, 0.5), (ac.log, -3), (ac.log, 0.1)])
@pytest.mark.parametrize("first", [-1, -1e-3, -17.3])
def test_such_a_condition_changes_only_at_its_own_level(solver, function, level, first):
    def equations(s):
        yield der(s.x) == 1
        yield der(s.y) == where(s.x > 0, where(function(s.x) > level, 1, 0), 0)

    result = ac.simulate(dae(equations, x=first, y=0), 2 - first, solver=solver)
    crossing = level**2 if function is ac.sqrt else np.exp(level)
    assert result.final["y"] == pytest.approx(2 - crossing, rel=1e-6)


@both_solvers
def test_no_event_leaves_a_condition_to_error_control(solver):
    part = dae(lambda s: der(s.x) == ac.no_event(where(s.x < 1, 1, 0.5)), x=0)
    result = ac.simulate(part, 3, solver=solver)
    assert result.events == []
    assert_follows(result["x"], np.minimum(result.t, 0.5 + result.t / 2))


@both_solvers
def test_chatter_without_events_is_stopped_too(solver):
    part = dae(lambda s: der(s.x) == ac.no_event(where(s.x > 0, -1, 1)), x=1)
    with pytest.raises(ac.SimulationError, match=r"t = 1.*x = "):
        ac.simulate(part, 2, solver=solver)


@both_solvers
def test_floor_and_sign_of_variables_are_located(solver):
    def equations(s):
        yield der(s.x) == ac.cos(ac.time)
        yield der(s.y) == ac.floor(3.5 * s.x) + ac.ceil(2.5 * s.x) + ac.sign(s.x - 0.3)

    result = ac.simulate(dae(equations, x=0, y=0), 7, solver=solver)
    t = np.linspace(0, 7, 2_000_001)
    x = np.sin((t[1:] + t[:-1]) / 2)
    y = np.cumsum(np.floor(3.5 * x) + np.ceil(2.5 * x) + np.sign(x - 0.3)) * t[1]
    assert_follows(result["y"][1:], y[3999::4000])


def test_equality_holds_in_passing():
    def equations(s):
        yield der(s.x) == ac.cos(ac.time)
        yield when(s.x == 0.5, assign(s.n, s.n + 1))
        yield when(ac.time == 1, assign(s.m, s.m + 1))

    result = ac.simulate(dae(equations, x=0, n=Discrete(), m=Discrete()), 4)
    assert (result.final["n"], result.final["m"]) == (2, 1)


@both_solvers
def test_a_value_that_runs_onto_its_level_and_stays(solver):
    def equations(s):
        yield der(s.x) == 1
        yield when(ac.minimum(s.x, 1) >= 1, ac.terminate())

    assert ac.simulate(dae(equations, x=0), 3, solver=solver).t[-1] == pytest.approx(1, abs=1e-4)


def test_a_limit_may_be_infinite():
    part = dae(
        lambda s: der(s.x) == where(s.x < s.limit, 1, 0), x=0, limit=ac.Parameter(default=math.inf)
    )
    assert ac.simulate(part, 2).final["x"] == pytest.approx(2)
    assert ac.simulate(part, 2, parameters={"limit": 1}).final["x"] == pytest.approx(1)


def test_a_condition_does_not_move_a_default_start():
    def equations(s):
        yield der(s.x) == where(s.x > s.u, 0, 1)

    result = ac.simulate(dae(equations, x=None, u=ac.Input(default=5)), 8)
    assert_follows(result["x"], np.minimum(result.t, 5))


@both_solvers
def test_events_at_the_start_at_the_stop_and_at_output_times(solver):
    def equations(s):
        yield der(s.x) == 1
        yield when(ac.time >= 0, assign(s.held_already, 1))
        yield when(s.x > -1, assign(s.held_already, 1))
        yield when(ac.time > 0, assign(s.at_start, 1))
        yield when(ac.time >= 0.3, assign(s.at_output, 1))
        yield when(s.x > 0.5, assign(s.located, 1))
        yield when(ac.time >= 1, assign(s.at_stop, 1))

    names = "held_already", "at_start", "at_output", "located", "at_stop"
    part = dae(equations, x=0, **{name: Discrete() for name in names})
    result = ac.simulate(part, 1, times=11, solver=solver)
    assert [result[name].sum() for name in names] == [0, 11, 8, 6, 1]
    np.testing.assert_allclose(times_of(result), [0, 0.3, 0.5, 1], atol=1e-10)
    assert result.at(0.29999)["at_output"] == 0


def test_events_that_an_event_causes_run_at_the_same_instant():
    def equations(s):
        yield when(ac.time >= 1, assign(s.a, 1))
        yield s.y == 2 * s.a
        yield when(s.y > 1, assign(s.b, s.b + 1))
        yield when(s.b > 0, assign(s.a, 0))

    result = ac.simulate(dae(equations, y=None, a=Discrete(), b=Discrete()), 2)
    (event,) = result.events
    assert (event.time, event.after["a"], event.after["b"], result.final["y"]) == (1, 0, 1, 0)


def test_a_condition_does_not_see_the_assignments_of_one_instant_half_done():
    def equations(s):
        yield when(ac.sample(1), assign(s.a, s.a + 1), assign(s.b, s.a))
        yield when(s.a > s.b, assign(s.n, s.n + 1))
        yield when(s.a == s.b, assign(s.n, s.n + 1))

    part = dae(equations, a=Discrete(), b=Discrete(), n=Discrete())
    assert ac.simulate(part, 5).final["n"] == 0


def test_a_reset_does_not_hide_its_own_condition_from_others():
    def equations(s):
        yield der(s.x) == 1
        yield when(s.x > 1, assign(s.x, 0))
        yield when(2 * s.x > 2, assign(s.n, s.n + 1))

    assert ac.simulate(dae(equations, x=0, n=Discrete()), 5.5).final["n"] == 5


@both_solvers
@pytest.mark.parametrize("stop", [0.3, 1, 7.7])
def test_a_located_event_at_the_stop(solver, stop):
    part = dae(lambda s: [der(s.x) == 3, when(s.x >= 3 * stop)], x=0)
    assert times_of(ac.simulate(part, stop, solver=solver)) == pytest.approx([stop])


def test_events_that_cause_each_other_for_ever():
    def equations(s):
        yield when((ac.time >= 1) & (s.a < 0.5), assign(s.a, 1))
        yield when(s.a > 0.5, assign(s.a, 0))

    message = message_of(lambda: ac.simulate(dae(equations, a=Discrete()), 2), ac.SimulationError)
    assert_names(message, "t = 1 s", "without end", "s.a > 0.5")


def test_a_collision_reads_both_speeds_from_before():
    def equations(s):
        yield der(s.x) == s.v
        yield der(s.v) == 0
        yield when(s.x[0] > s.x[1], assign(s.v, pre(s.v)[::-1]))

    x, v = ac.Variable(shape=2, start=[0, 1]), ac.Variable(shape=2, start=[2, 1])
    result = ac.simulate(dae(equations, x=x, v=v), 2)
    assert_follows(result["x[1]"], np.maximum(1 + result.t, 2 * result.t))


def test_a_vector_of_conditions_acts_entry_by_entry():
    def equations(s):
        yield der(s.x) == [1, 2, 3]
        yield when(s.x > 1, assign(s.x, 0), assign(s.n, s.n + 1))

    part = dae(equations, x=ac.Variable(shape=3, start=0), n=Discrete(shape=3))
    np.testing.assert_array_equal(ac.simulate(part, 2.1).final["n"], [2, 4, 6])


def test_two_assignments_to_one_target_both_count():
    def equations(s):
        yield when(ac.sample(1), assign(s.n, s.n + 1))
        yield when(ac.sample(2), assign(s.n, pre(s.n) + 10))

    assert ac.simulate(dae(equations, n=Discrete()), 4).final["n"] == 35


def test_a_target_becomes_a_state():
    def equations(s):
        yield der(s.a) + der(s.b) == 1
        yield s.a == s.b**3 + s.b
        yield when(ac.time >= 1, assign(s.b, 1))

    result = ac.simulate(dae(equations, a=0, b=0), 2)
    assert result.events[0].after["a"] == pytest.approx(2)


def test_a_discrete_equation_keeps_its_memory():
    def equations(s):
        yield der(s.x) == where(s.on, 1, -1)
        yield s.on == (s.x < 0) | (pre(s.on) & (s.x < 1))

    result = ac.simulate(dae(equations, x=0.5, on=Discrete()), 4, initial={"on": 1})
    assert_follows(result["x"], abs((result.t + 1.5) % 2 - 1))


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        (lambda s: when(s.x > 1, assign(s.y, 0)), ["cannot set y", "no state"]),
        (lambda s: when(s.x > 1, assign(s.k, 0)), ["parameter k", "ac.Discrete"]),
        (lambda s: when(s.x > 1, assign(2 * s.x, 0)), ["sets one variable"]),
        (lambda s: when(s.x > 1, s.a == 0), ["ac.assign(x, value)"]),
        (lambda s: when(True, assign(s.a, 0)), ["takes a condition"]),
        (lambda s: assign(s.a, 0), ["yield ac.when(condition, ac.assign"]),
        (lambda s: [when(s.x > 1)][:0], ["yield ac.when(...)"]),
        (lambda s: when(s.x > 1, assign(s.a, s.b), assign(s.b, s.a)), ["a and b", "cycle", "pre"]),
        (lambda s: when(s.x > pre(s.x), assign(s.a, 1)), ["ac.pre takes only an ac.Discrete"]),
        (lambda s: when(ac.no_event(s.x > 1), assign(s.a, 1)), ["leave ac.no_event out"]),
        (lambda s: when(ac.sample(0), assign(s.a, 1)), ["must be above 0"]),
        (lambda s: when(ac.sample(s.x), assign(s.a, 1)), ["period", "parameters"]),
        (lambda s: when(ac.sample("1 V"), assign(s.a, 1)), ["period", "V"]),
        (lambda s: s.a == s.x, ["changes between events"]),
        (lambda s: when(s.x > 1, assign(s.a, ac.delay(s.x, -1))), ["look ahead"]),
        (lambda s: when(s.x > 1, assign(s.a, ac.delay(s.x, s.x))), ["number or a parameter"]),
    ],
)
def test_misuse_is_explained(statement, words):
    def equations(s):
        yield der(s.x) == 1
        yield s.y == ac.sin(s.x)
        yield statement(s)

    part = dae(equations, x=0, y=None, a=Discrete(), b=Discrete(), k=ac.Parameter(default=1))
    assert_names(message_of(lambda: ac.compile(part)), *words, "test_events.py")


def test_the_units_of_an_assignment_are_checked():
    def equations(s):
        yield der(s.h) == s.v
        yield when(s.h < 0, assign(s.v, s.h))

    part = dae(equations, h=ac.Variable("m"), v=Discrete("m/s"))
    assert_names(message_of(lambda: ac.compile(part)), "m/s", "when(s.h < 0")


def test_an_assignment_without_a_value():
    part = dae(lambda s: when(ac.time >= 1, assign(s.a, ac.sqrt(s.a - 1))), a=Discrete())
    message = message_of(lambda: ac.simulate(part, 2), ac.SimulationError)
    assert_names(message, "t = 1 s", "gives a the value nan")


def test_a_condition_that_contradicts_itself():
    part = dae(lambda s: s.y == where(s.y > ac.time - 1, -1, 1) * (ac.time > 0.5), y=None)
    assert_names(message_of(lambda: ac.simulate(part, 3), ac.SimulationError), "chatters", "s.y >")


@both_solvers
def test_a_delay_equation(solver):
    """By the method of steps, x′ = −x(t − 1) from x = 1 is a sum of shifted powers."""
    result = ac.simulate(dae(lambda s: der(s.x) == -ac.delay(s.x, 1), x=1), 8, solver=solver)
    terms = [(-np.maximum(result.t - k + 1, 0)) ** k / math.factorial(k) for k in range(10)]
    assert_follows(result["x"], sum(terms))


@both_solvers
@pytest.mark.parametrize("seconds", [0, 0.01, 0.7])
def test_a_delayed_pulse_keeps_its_edges(solver, seconds):
    pulse = blocks.Pulse(amplitude=1e6, period=0.25, duty=4e-6, start_time=0.1)
    m = rc(blocks.FixedDelay(u=pulse, delay_time=seconds), R=1e9, C=1e-9)
    result = ac.simulate(m, 3, times=np.linspace(0.003, 3, 97), solver=solver)
    ages = result.t - (0.1 + seconds + 0.25 * np.arange(12))[:, None]
    assert_follows(result["c.v"], (np.exp(-ages) * (ages > 0)).sum(axis=0))


@both_solvers
def test_a_delayed_signal_forgets_its_distant_past(solver):
    part = dae(lambda s: s.y == ac.delay(ac.sin(20 * ac.time), "300 ms"), y=None)
    result = ac.simulate(part, 100, solver=solver)
    assert_follows(result["y"], np.sin(20 * np.maximum(result.t - 0.3, 0)))


def test_a_delay_has_no_derivative():
    m = rc(ac.delay(ac.sin(ac.time), 1), R=0)
    assert_names(message_of(lambda: ac.compile(m)), "derivative of a delayed signal", "source")


def test_the_solvers_own_steps_show_both_sides_of_a_jump():
    result = ac.simulate(rc(blocks.Pulse(period=1)), 2, times="steps")
    assert (np.diff(result.t) > 0).all()
    assert np.trapezoid(result["source.v"], result.t) == pytest.approx(1, abs=1e-12)


def test_events_survive_pickling():
    model = pickle.loads(pickle.dumps(ac.compile(rc(blocks.Pulse(period=1)))))
    result = ac.simulate(model, 2)
    assert result.events[0].source == "source.v"
    copy = pickle.loads(pickle.dumps(result))
    assert [event.after["source.v"] for event in copy.events] == [0, 1, 0, 1]


def test_a_vector_target_means_its_value_before_the_event():
    part = dae(
        lambda s: when(ac.sample(1), assign(s.r, ac.vector(ac.time + 1, *s.r[:2]))),
        r=Discrete(shape=3),
    )
    np.testing.assert_array_equal(ac.simulate(part, 2).final["r"], [3, 2, 1])


@both_solvers
@pytest.mark.parametrize("size", [1e-9, 1, 1e8])
@pytest.mark.parametrize(
    "condition",
    [
        lambda x, size: size / (1 + 0.5 * ac.sin(x)) < 0.7 * size,
        lambda x, size: size * ac.maximum(0, ac.sin(x) - 0.5) > 0.1 * size,
    ],
)
def test_crossings_at_any_size(solver, size, condition):
    def equations(s):
        yield der(s.x) == 1
        yield when(condition(s.x, size), assign(s.n, s.n + 1))

    assert ac.simulate(dae(equations, x=0, n=Discrete()), 100, solver=solver).final["n"] == 16


@both_solvers
@pytest.mark.parametrize(
    "condition",
    [ac.tan(ac.time) > 1, ac.atan2(ac.sin(2 * ac.time), ac.cos(2 * ac.time)) > np.pi / 2],
)
def test_a_condition_may_have_poles_and_jumps(solver, condition):
    part = dae(lambda s: [der(s.x) == -0.001 * s.x, when(condition)], x=1)
    result = ac.simulate(part, 10, solver=solver)
    np.testing.assert_allclose(times_of(result), np.pi * (np.arange(3) + 0.25), atol=1e-9)


@both_solvers
@pytest.mark.parametrize("rtol", [1e-3, 1e-7, 1e-10])
@pytest.mark.parametrize("height", [0, 1])
def test_no_ball_falls_through_at_any_tolerance(solver, rtol, height):
    with pytest.raises(ac.SimulationError, match="pile up"):
        ac.simulate(ball(0.5), 20, rtol=rtol, solver=solver, initial={"h": height})


@both_solvers
def test_a_run_may_be_cut_at_an_event(solver):
    model = ac.compile(ball())
    whole = ac.simulate(model, 1.5, solver=solver)
    for cut in times_of(whole)[0] + np.array([-1e-12, -1e-15, 0, 1e-15, 1e-12]):
        first = ac.simulate(model, cut, solver=solver)
        rest = ac.simulate(model, 1.5, start=cut, initial=first, solver=solver)
        assert rest.final["h"] == pytest.approx(whole.final["h"], abs=1e-5)


def test_a_late_start_changes_nothing():
    early, late = (ac.simulate(ball(), start + 2, start=start) for start in (0, 1.7e9))
    assert_follows(late["v"], early["v"])


def test_a_delay_that_would_take_for_ever_warns():
    part = dae(lambda s: s.y == ac.delay(ac.sin(ac.time), 1e-9), y=None)
    with pytest.raises(ac.ModelWarning, match="No step is longer than a delay"):
        ac.simulate(part, 10)


@both_solvers
@pytest.mark.parametrize("speed", [1, 3])
def test_a_ball_aimed_at_the_corners_stays_in_its_box(solver, speed):
    def equations(s):
        yield der(s.r) == s.v
        yield der(s.v) == 0
        yield when((s.r < 0) | (s.r > 1), assign(s.v, -s.v))

    part = dae(equations, r=ac.Variable(shape=2, start=0.5), v=ac.Variable(shape=2, start=speed))
    result = ac.simulate(part, 100, solver=solver)
    assert_follows(result["r"], abs((speed * result.t + 1.5) % 2 - 1))


@both_solvers
@pytest.mark.parametrize("e", [0, 0.1, 0.7])
def test_a_ball_with_a_guarded_condition_does_not_fall_through(solver, e):
    def equations(s):
        yield der(s.h) == s.v
        yield der(s.v) == -G
        yield when((s.h <= 0) & (s.v < 0), assign(s.v, -e * s.v))

    with pytest.raises(ac.SimulationError, match="pile up") as caught:
        ac.simulate(dae(equations, h=1, v=0), 3, solver=solver)
    assert caught.value.result["h"].min() > -1e-6


@both_solvers
def test_a_patch_that_a_kink_cuts_out_is_not_stepped_over(solver):
    def equations(s):
        yield der(s.x) == s.v
        yield der(s.v) == -2 * ac.maximum(0, 1 - abs(s.x - 50)) * s.v

    result = ac.simulate(dae(equations, x=0, v=10), 1000, solver=solver)
    assert result.final["v"] == pytest.approx(8, rel=1e-4)


@both_solvers
def test_a_condition_that_an_unlocated_jump_ends_fires_again(solver):
    angle = ac.atan2(ac.sin(ac.time), ac.cos(ac.time))
    part = dae(lambda s: [der(s.x) == -0.001 * s.x, when(angle > 3)], x=1)
    result = ac.simulate(part, 30, solver=solver)
    np.testing.assert_allclose(times_of(result), 3 + 2 * np.pi * np.arange(5), atol=1e-9)


def test_an_end_on_an_output_time_adds_no_row():
    part = dae(lambda s: [der(s.x) == 1, when(s.x > 1, ac.terminate())], x=0)
    assert list(ac.simulate(part, 2, times=5).t) == [0, 0.5, 1]
