"""Scheduled events, sampled control, and the blocks for both."""

from fractions import Fraction

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import rotational as rot
from helpers import (
    assert_follows,
    assert_names,
    between_events,
    both_solvers,
    circuit,
    dae,
    message_of,
    rc,
    system,
)
from scipy import signal

import acausal as ac
from acausal import Discrete, assign, der, sample, when

pytestmark = pytest.mark.quick


def exact_ticks(period, offset, stop):
    period, offset = Fraction(period), Fraction(offset)
    return [offset + k * period for k in range(int((stop - offset) / period) + 1)]


@both_solvers
def test_a_multi_rate_system(solver):
    def equations(s):
        yield der(s.x) == -s.x + s.fast + s.slow
        yield when(sample(0.1, offset=0.02), assign(s.fast, 0.5 * s.fast + 1 - s.x))
        yield when(sample(0.25, offset=0.07), assign(s.slow, s.slow + 0.2 * s.fast))

    part = dae(equations, x=0, fast=Discrete(), slow=Discrete())
    result = ac.simulate(part, 5, solver=solver)
    quick, slow = exact_ticks("0.1", "0.02", 5), exact_ticks("0.25", "0.07", 5)
    x = a = b = now = 0
    expected = []
    for t in sorted({*quick, *slow}):
        x = a + b + (x - a - b) * np.exp(float(now - t))
        a = 0.5 * a + 1 - x if t in quick else a
        b, now = b + 0.2 * a if t in slow else b, t
        expected.append((float(t), x, a, b))
    found = [(e.time, e.after["x"], e.after["fast"], e.after["slow"]) for e in result.events]
    np.testing.assert_allclose(np.array(found)[:, 0], np.array(expected)[:, 0], rtol=1e-15)
    assert_follows(found, expected, 5e-6)


def test_a_million_ticks_do_not_drift_and_cost_no_restart():
    def equations(s):
        yield der(s.x) == -0.001 * s.x
        yield when(sample(1e-3), assign(s.n, s.n + 1), assign(s.last, ac.time))

    result = ac.simulate(dae(equations, x=1, n=Discrete(), last=Discrete()), 1000, solver="bdf")
    np.testing.assert_array_equal(result["n"], 2000 * np.arange(501) + 1)
    assert result.final["last"] == result.events[-1].time == 1000
    assert result.stats.events == len(result.events) + result.events.dropped == 1_000_001
    assert len(result.events) <= 100_000
    assert result.stats.steps < 1_001_000
    assert result.events[-2].after["n"] == 1_000_000


@both_solvers
@pytest.mark.parametrize("width", [1e-3, 1e-9])
def test_no_pulse_is_too_short(solver, width):
    part = dae(lambda s: der(s.x) == (ac.time % 0.7 < width) / width, x=0)
    result = ac.simulate(part, 10.1, start=0.1, times=101, solver=solver)
    assert_follows(result["x"][1::7], np.arange(15), 1e-5)


def test_fast_pwm_is_not_chatter():
    carrier = blocks.Triangle(amplitude=0.5, offset=0.5, period=1e-6)
    m = rc(blocks.Comparator(u=0.3, reference=carrier), R=1, C=1e-3)
    with pytest.warns(ac.ModelWarning, match="has no unit"):
        result = ac.simulate(m, 0.01)
    assert_follows(result["c.v"], 0.3 * (1 - np.exp(-result.t / 1e-3)), 2e-3)


@pytest.mark.parametrize("seed", range(10))
def test_pulses_and_triangles_against_their_formulas(seed):
    rng = np.random.default_rng(seed)
    period, start, count = 10 ** rng.uniform(-2, 0), rng.uniform(-1, 1), rng.integers(-1, 30)
    duty = [0, 1, rng.uniform()][min(seed, 2)]
    common = {"amplitude": 2, "period": period, "offset": 1, "start_time": start, "count": count}
    m = system(pulse=blocks.Pulse(duty=duty, **common), triangle=blocks.Triangle(**common))
    result = ac.simulate(m, 5, times=501)
    cycles = (result.t - start) / period
    is_running = (cycles >= 0) & ((cycles < count) | (count < 0))
    np.testing.assert_array_equal(result["pulse.y"], 1 + 2 * (is_running & (cycles % 1 < duty)))
    wave = signal.sawtooth(2 * np.pi * (cycles + 0.25), 0.5)
    assert_follows(result["triangle.y"], 1 + 2 * is_running * wave, 1e-10)


def test_outputs_on_the_edges_of_a_pulse_show_the_value_after():
    result = ac.simulate(blocks.Pulse(period=0.2), 50, times=501)
    np.testing.assert_array_equal(result["y"], 1 - np.arange(501) % 2)


def test_pwm_reads_its_duty_once_in_each_period():
    part = dae(lambda s: der(s.x) == s.u, x=0, u=ac.Input())
    part.u = blocks.PWM(u=0.5 + 0.7 * ac.sin(ac.time), f=10)
    result = ac.simulate(part, 10, times=101)
    duties = np.clip(0.5 + 0.7 * np.sin(result.t[:-1]), 0, 1)
    assert_follows(result["x"][1:], np.cumsum(0.1 * duties), 1e-9)


@both_solvers
def test_a_controller_sees_the_sample_of_the_same_tick(solver):
    m = rc(R=1, C=0.5)
    m.control = blocks.DiscretePI(k=2, T=0.4, sample_period=0.1, y_max=1.5)  # ahead of its sampler
    m.sampler = blocks.ZeroOrderHold(u=m.c.v, sample_period=0.05)
    m.control.u, m.source.v = 1 - m.sampler.y, m.control.y
    result = ac.simulate(m, 3, times=31, solver=solver)
    v, integral, expected = 0, 0, []
    for _ in result.t:
        error = 1 - v
        integral = min(integral + 2 * error * 0.1 / 0.4, max(integral, 1.5 - 2 * error))
        u = min(2 * error + integral, 1.5)
        expected.append((v, u))
        v = u + (v - u) * np.exp(-0.2)
    assert_follows([result["c.v"], result["source.v"]], np.transpose(expected))


def test_a_sampled_loop_without_a_delay_is_an_error():
    def loop(kind):
        m = system(a=blocks.ZeroOrderHold(sample_period=1), b=kind(sample_period=1))
        m.a.u, m.b.u = m.b.y + 1, 2 * m.a.y
        return ac.simulate(m, 3, times=4)

    message = message_of(lambda: loop(blocks.ZeroOrderHold))
    assert_names(message, "a.held and b.held", "cycle", "UnitDelay")
    np.testing.assert_array_equal(loop(blocks.UnitDelay)["a.y"], [1, 3, 7, 15])


def test_samples_are_ordered_beside_many_tables_that_jump():
    stairs = ac.Table([0, 1, 2, 3], [0, 1, 2, 3], method="previous")

    def equations(s):
        yield ac.der(s.x) == 1
        yield ac.der(s.y) == stairs(s.x)

    m = system(a=blocks.ZeroOrderHold(sample_period=1), b=blocks.ZeroOrderHold(sample_period=1))
    m.a.u, m.b.u = ac.time, m.a.y
    m.climbers = [dae(equations, x=0, y=0) for _ in range(30)]
    result = ac.simulate(m, 3, times=4)
    assert_follows([result["b.y"], result["climbers[29].y"]], [[0, 1, 2, 3], [0, 0, 1, 3]])


def test_a_gated_sample_waits_for_what_it_reads():
    def equations(s):
        yield when(sample(1) & (s.odd > 0), assign(s.seen, s.seen + ac.time))
        yield when(sample(1), assign(s.odd, 1 - s.odd))

    part = dae(equations, odd=Discrete(start=1), seen=Discrete())
    assert ac.simulate(part, 6).final["seen"] == 1 + 3 + 5


@pytest.mark.parametrize("seed", range(6))
def test_a_discrete_transfer_function_against_scipy(seed):
    rng = np.random.default_rng(seed)
    a = 2 * np.atleast_1d(np.poly(rng.uniform(-0.9, 0.9, seed % 4)))
    b = rng.normal(size=rng.integers(1, len(a) + 1))
    block = blocks.DiscreteTransferFunction(b=b, a=a, sample_period=0.1, u=ac.cos(3 * ac.time))
    result = ac.simulate(block, 5, times=51)
    padded = np.pad(b, (len(a) - len(b), 0))
    assert_follows(result["y"], signal.lfilter(padded, a, np.cos(3 * result.t)), 1e-9)


def test_hysteresis_and_quantizer():
    wave = ac.sin(ac.time)
    m = system(
        latch=blocks.Hysteresis(u=wave, u_low=-0.5, u_high=0.8),
        steps=blocks.Quantizer(u=wave, step=0.15),
    )
    result = ac.simulate(m, 20)
    clear = between_events(result)
    t = result.t[clear]
    phase = t % (2 * np.pi)
    np.testing.assert_array_equal(
        result["latch.y"][clear], (phase > np.arcsin(0.8)) & (phase < 7 / 6 * np.pi)
    )
    assert_follows(result["steps.y"][clear], 0.15 * np.round(np.sin(t) / 0.15), 1e-12)


def test_logic_settles_within_one_instant():
    m = system(a=blocks.Pulse(period=2), b=blocks.Pulse(period=4))
    kinds = blocks.And, blocks.Or, blocks.Xor, blocks.Nand, blocks.Nor
    m.gates = [kind(u1=m.a.y, u2=m.b.y) for kind in kinds]
    m.chain = [blocks.Not(u=m.a.y)]
    for _ in range(99):
        m.chain.append(blocks.Not(u=m.chain[-1].y))
    result = ac.simulate(m, 3, times=4)
    table = [[1, 0, 0, 0], [1, 1, 1, 0], [0, 1, 1, 0], [0, 1, 1, 1], [0, 0, 0, 1]]
    np.testing.assert_array_equal(result["gates[*].y"], table)
    np.testing.assert_array_equal(result["chain[99].y"], result["a.y"])
    assert [event.time for event in result.events] == [1, 2, 3]


def test_a_latch_of_two_gates_remembers():
    m = system(q=blocks.Nor(u1=(ac.time > 3) & (ac.time < 4)), not_q=blocks.Nor())
    m.not_q.u1 = (ac.time < 1) | ((ac.time > 6) & (ac.time < 7))
    m.q.u2, m.not_q.u2 = m.not_q.y, m.q.y
    np.testing.assert_array_equal(ac.simulate(m, 8, times=9)["q.y"], [1, 1, 1, 0, 0, 0, 1, 1, 1])


def test_a_held_speed_moves_an_inertia_by_impulses():
    speed = blocks.ZeroOrderHold(u=ac.time, sample_period=0.1)
    m = system("drive.flange rotor.flange_a", drive=rot.Speed(w=speed), rotor=rot.Inertia(J=1))
    with pytest.warns(ac.ModelWarning, match="impulse"):
        result = ac.simulate(m, 2, times=21)
    assert_follows(result["rotor.phi"], result.t * (result.t - 0.1) / 2)


def test_a_staircase_divides_between_capacitors():
    source = el.VoltageSource(v=ac.floor(ac.time + 0.5))
    m = circuit(source=(source, 1, 0), a=(el.Capacitor(C=1), 1, 2), b=(el.Capacitor(C=3), 2, 0))
    with pytest.warns(ac.ModelWarning, match="impulse"):
        result = ac.simulate(m, 5)
    assert_follows(result["b.v"], np.floor(result.t + 0.5) / 4)


def test_going_on_from_a_result_repeats_no_tick():
    def equations(s):
        yield when(sample(0.1), assign(s.n, s.n + 1))
        yield when(ac.time > 0.3, assign(s.once, s.once + 1))

    model = ac.compile(dae(equations, n=Discrete(), once=Discrete()))
    second = ac.simulate(model, 1, start=0.3, initial=ac.simulate(model, 0.3, outputs=["n"]))
    assert (second["n"][0], second.final["n"], second.final["once"]) == (4, 11, 1)


def test_a_period_is_a_parameter():
    model = ac.compile(blocks.ZeroOrderHold(u=ac.time, sample_period=1))
    assert len(ac.simulate(model, 2, parameters={"sample_period": "250 ms"}).events) == 9
    message = message_of(lambda: ac.simulate(model, 2, parameters={"sample_period": 0}))
    assert_names(message, "sample_period must be above 0")


def test_a_reset_that_is_not_due_delays_nothing():
    def equations(s):
        yield der(s.x) == 1
        yield when(s.u > 100, assign(s.x, 0))

    m = system(plant=dae(equations, x=0, u=ac.Input()))
    m.steps = blocks.Quantizer(u=blocks.ZeroOrderHold(u=m.plant.x, sample_period=1), step=1)
    m.plant.u = blocks.ZeroOrderHold(u=m.steps.y, sample_period=1)
    np.testing.assert_array_equal(ac.simulate(m, 5, times=6)["plant.u"], np.arange(6))


def test_a_sampled_loop_through_a_switch_is_cut_there():
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        switch=(el.IdealSwitch(), 1, 2),
        r=(el.Resistor(R=1), 2, 0),
    )
    m.sampler = blocks.ZeroOrderHold(u=m.r.v, sample_period=1)
    m.switch.closed = blocks.ZeroOrderHold(u=m.sampler.y < 0.5, sample_period=1)
    np.testing.assert_array_equal(ac.simulate(m, 3, times=4)["switch.closed"], [1, 0, 1, 0])
