"""Crossings that are one instant in exact arithmetic are one event, and others stay apart."""

import numpy as np
import pytest
from helpers import both_solvers, dae

import acausal as ac
from acausal import der

pytestmark = pytest.mark.quick

TURN = 2 * np.pi


def counting(laws, conditions, **declared):
    """`n` counts the instants at which one of the conditions turns true for a moment."""

    def equations(s):
        yield laws(s)
        due = conditions(s)
        yield [ac.when(each, ac.assign(s.done[k], 1)) for k, each in enumerate(due)]
        fresh = [each & (ac.pre(s.done[k]) < 0.5) for k, each in enumerate(due)]
        yield ac.when(fresh[0] | fresh[1], ac.assign(s.n, s.n + 1))

    return dae(equations, n=ac.Discrete(), done=[ac.Discrete(), ac.Discrete()], **declared)


def ticking(laws, unit=1, **declared):
    """Each of `a` and `b` ticks when it is 3 units from its last tick."""

    def equations(s):
        yield laws(s)
        due_a, due_b = (
            abs(x - ac.pre(last)) >= 3 * unit for x, last in ((s.a, s.last_a), (s.b, s.last_b))
        )
        yield ac.when(due_a, ac.assign(s.last_a, s.a))
        yield ac.when(due_b, ac.assign(s.last_b, s.b))
        yield ac.when(due_a | due_b, ac.assign(s.n, s.n + 1))

    lasts = {"last_a": ac.Discrete(start=0), "last_b": ac.Discrete(start=10 * unit)}
    return dae(equations, n=ac.Discrete(), **lasts, **declared)


@both_solvers
def test_a_sine_and_a_cosine_tick_together_at_6_and_minus_8(solver):
    """`a` ticks at 3, 6, 9 and 6, and `b` at 7, 4, 1, -2, -5 and -8. The last two are one."""

    def laws(s):
        return [s.a == 10 * ac.sin(TURN * ac.time), s.b == 10 * ac.cos(TURN * ac.time)]

    result = ac.simulate(ticking(laws, a=None, b=None), 0.44, solver=solver)
    assert result.final["n"] == 9
    assert result.events[-1].time == pytest.approx(np.arctan2(6, -8) / TURN, abs=1e-10)


@both_solvers
@pytest.mark.parametrize("rtol", [1e-4, 1e-6])
@pytest.mark.parametrize(("frequency", "unit"), [(0.03, 1), (1, 1), (700, 1), (1, 1e6), (1, 1e-9)])
def test_they_do_so_as_the_states_of_an_oscillator_too(solver, rtol, frequency, unit):
    """What parts the two crossings here is the error of all earlier steps."""

    def laws(s):
        return [der(s.a) == TURN * frequency * s.b, der(s.b) == -TURN * frequency * s.a]

    part = ticking(laws, unit, a=0, b=10 * unit)
    assert ac.simulate(part, 0.44 / frequency, solver=solver, rtol=rtol).final["n"] == 9


@both_solvers
@pytest.mark.parametrize("seed", range(10))
def test_ramps_that_arrive_together_are_one_event(solver, seed):
    a, b, when = np.random.default_rng(seed).uniform(0.1, 10, 3)
    part = counting(
        lambda s: [der(s.x) == a, der(s.y) == b],
        lambda s: [s.x > a * when, s.y > b * when],
        x=0,
        y=0,
    )
    assert ac.simulate(part, 11, solver=solver).final["n"] == 1


@pytest.mark.parametrize("when", np.linspace(0.3, 2, 8))
def test_a_crossing_at_a_scheduled_time_is_one_event(when):
    part = counting(
        lambda s: der(s.x) == -s.x, lambda s: [s.x < np.exp(-when), ac.time > when], x=1
    )
    assert ac.simulate(part, 3).final["n"] == 1


@both_solvers
@pytest.mark.parametrize("start", [-100, 0, 100])
def test_a_fixed_atol_joins_crossings_whatever_the_start_time(solver, start):
    """The errors that may explain a gap are those since the start, not since time zero."""

    def laws(s):
        return [der(s.a) == TURN * s.b, der(s.b) == -TURN * s.a]

    part = ticking(laws, a=0, b=10)
    assert ac.simulate(part, start + 0.44, start=start, atol=1e-8, solver=solver).final["n"] == 9


@both_solvers
def test_two_close_levels_of_one_variable_stay_apart(solver):
    part = counting(lambda s: der(s.x) == -s.x, lambda s: [s.x < 0.5, s.x < 0.5 - 1e-8], x=1)
    assert ac.simulate(part, 1, solver=solver).final["n"] == 2


@both_solvers
def test_the_tiny_level_of_a_decay_does_not_join_an_earlier_crossing(solver):
    part = counting(
        lambda s: [der(s.x) == -s.x, der(s.y) == 1], lambda s: [s.x < 1e-7, s.y > 15], x=1, y=0
    )
    times = [event.time for event in ac.simulate(part, 20, solver=solver).events]
    assert times == pytest.approx([15, np.log(1e7)], rel=1e-4)


@both_solvers
def test_exact_ramps_a_nanosecond_apart_stay_apart(solver):
    part = counting(
        lambda s: [der(s.x) == 1, der(s.y) == 2], lambda s: [s.x > 1, s.y > 2 + 2e-9], x=0, y=0
    )
    assert ac.simulate(part, 2, solver=solver).final["n"] == 2


@both_solvers
@pytest.mark.parametrize(("fast", "slow"), [(1, 2), (1, 10), (2, 3), (0.1, 0.7), (1, 1_000)])
def test_two_ramp_timers_keep_their_joint_ticks(solver, fast, slow):
    def equations(s):
        due_a, due_b = s.a >= fast, s.b >= slow
        yield [der(s.a) == 1, der(s.b) == 1]
        yield [ac.when(due_a, ac.assign(s.a, 0)), ac.when(due_b, ac.assign(s.b, 0))]
        yield ac.when(due_a & due_b, ac.assign(s.n, s.n + 1))

    joint = 6 if fast == 2 else slow
    part = dae(equations, a=0, b=0, n=ac.Discrete())
    count = 1_000 if slow < 100 else 10
    assert ac.simulate(part, (count + 0.5) * joint, times=2, solver=solver).final["n"] == count


@both_solvers
@pytest.mark.parametrize("rtol", [1e-6, 1e-8])
@pytest.mark.parametrize("amplitude", [1, 325])
def test_the_zero_crossings_of_a_state_stay_on_the_edges_of_a_clock(solver, rtol, amplitude):
    def equations(s):
        yield der(s.x) == amplitude * 50 * TURN * ac.cos(50 * TURN * ac.time)
        is_high, is_first_half = s.x > 0, ac.time % 0.02 < 0.01
        yield ac.when(is_high & ~is_first_half, ac.assign(s.n, s.n + 1))

    part = dae(equations, x=0, n=ac.Discrete())
    assert ac.simulate(part, 0.199, times=2, solver=solver, rtol=rtol).final["n"] == 0
