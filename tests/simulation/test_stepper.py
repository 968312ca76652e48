"""`ac.Stepper`: a run that Python advances and steers."""

import time

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, assert_names, dae, message_of, rc
from workloads import buck, motor

import acausal as ac
from acausal import Discrete, assign, der, when

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("options", [{}, {"solver": "bdf"}, {"fixed_step": 0.02}])
@pytest.mark.parametrize("declared", [None, {"source.v": 0}])
def test_a_controller_in_python(options, declared):
    stepper, v = ac.Stepper(rc(0, C=0.5), inputs=declared, **options), 0
    found, expected = [], []
    for _ in range(50):
        stepper.step(0.1, inputs={"source.v": 3 * (1 - stepper["c.v"])})
        u = 3 * (1 - v)
        v = u + (v - u) * np.exp(-0.2)
        found.append((stepper["c.v"], stepper["r.i"], stepper["r.loss_power"]))
        expected.append((v, u - v, (u - v) ** 2))
    assert stepper.t == 5
    assert_follows(found, expected)


@pytest.mark.parametrize("options", [{}, {"fixed_step": 1e-3}])
def test_it_follows_the_same_course_as_simulate(options):
    m = motor()
    result, stepper = ac.simulate(m, 1, times=101, rtol=1e-9), ac.Stepper(m, **options)
    speeds = [stepper[m.load.w]]
    for _ in range(100):
        stepper.step("10 ms")
        speeds.append(stepper[m.load.w])
    assert_follows(speeds, result["load.w"])


def test_fixed_steps_are_of_order_five():
    def error(h):
        stepper = ac.Stepper(dae(lambda s: der(s.x) == -(s.x**2), x=1), fixed_step=h, rtol=1e-13)
        stepper.step(2)
        assert stepper.stats.steps == round(2 / h)
        return abs(stepper["x"] - 1 / 3)

    assert error(0.5) / error(0.25) > 2**4.5


def test_fixed_steps_still_locate_events():
    stepper = ac.Stepper(buck(), fixed_step=2e-6)
    stepper.step(0.04)
    assert stepper["load.v"] == pytest.approx(10.266304, rel=1e-4)


def test_with_fixed_steps_chatter_costs_bounded_work():
    stepper = ac.Stepper(dae(lambda s: der(s.x) == ac.where(s.x > 0, -1, 1), x=1), fixed_step=0.01)
    stepper.step(2)
    assert abs(stepper["x"]) <= 0.01 + 1e-12
    assert stepper.stats.steps < 200 * 20


def test_steps_meet_the_ticks_of_the_model():
    stepper = ac.Stepper(dae(lambda s: when(ac.sample(0.3), assign(s.n, s.n + 1)), n=Discrete()))
    for k in range(1, 10_000):
        stepper.step(0.1)
        assert stepper["n"] == 1 + k // 3


def test_an_input_taken_over_on_the_way_keeps_the_rest_of_the_run():
    def equations(s):
        yield der(s.x) == s.u
        yield s.y == ac.delay(s.x, 1)
        yield when(ac.sample(1), assign(s.n, s.n + 1))

    part = dae(equations, x=0, y=None, n=Discrete(), u=ac.Input(default=blocks.Constant(k=2)))
    stepper = ac.Stepper(part)
    stepper.step(2)
    stepper.step(0.5, {part.u: -1})
    assert (stepper["x"], stepper["y"], stepper["n"]) == pytest.approx((3.5, 3, 3))
    stepper.step(1)
    assert (stepper["x"], stepper["y"], stepper["n"]) == pytest.approx((2.5, 3.5, 4))


def test_a_step_of_no_length_applies_inputs():
    stepper = ac.Stepper(rc(1), initial="steady")
    stepper.step(0, {"source.v": "3000 mV"})
    assert (stepper.t, stepper["r.i"]) == (0, pytest.approx(2))


def test_it_ends_where_the_model_terminates():
    part = dae(lambda s: [der(s.x) == 1, when(s.x > 0.25, ac.terminate("full"))], x=0)
    stepper = ac.Stepper(part)
    stepper.step(1)
    assert (stepper.t, stepper.terminated) == (pytest.approx(0.25), "full")
    assert "full" in message_of(lambda: stepper.step(1), ac.SimulationError)


def test_a_failed_step_keeps_the_last_values():
    stepper = ac.Stepper(dae(lambda s: der(s.x) == s.x**2, x=1))
    stepper.step(0.5)
    with pytest.raises(ac.SimulationError, match="blows up") as caught:
        stepper.step(1)
    assert caught.value.result.final["x"] == stepper["x"] == pytest.approx(2)
    assert stepper.t == 0.5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((-1,), ["back in time"]),
        ((float("nan"),), ["dt"]),
        ((1, {"source.v": float("nan")}), ["source.v", "NaN"]),
        ((1, {"source.v": "1 A"}), ["source.v", "A"]),
        ((1, {"source.v": ac.time}), ["takes numbers"]),
        ((1, {"r.R": 1}), ["r.R", "parameter"]),
        ((1, {"sorce.v": 1}), ["source.v"]),
    ],
)
def test_a_wrong_step_changes_nothing(arguments, words):
    stepper = ac.Stepper(rc(), inputs={"source.v": 1})
    assert_names(message_of(lambda: stepper.step(*arguments)), *words)
    stepper.step(1)
    assert stepper["c.v"] == pytest.approx(1 - np.exp(-1))


def test_it_paces_itself_and_counts_overruns(monkeypatch):
    clock = [100.0]

    def read():
        clock[0] += 1e-5
        return clock[0]

    stepper = ac.Stepper(rc(), fixed_step=0.1, realtime=2)
    monkeypatch.setattr(time, "perf_counter", read)
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    for k in range(20):
        stepper.step(0.1)
        clock[0] += 0.12 * (k == 5)
    assert clock[0] == pytest.approx(101, abs=1e-3)
    assert stepper.overruns == 2


def test_a_pattern_and_a_path_among_the_inputs():
    m = ac.System()
    m.hold = [blocks.Comparator(u=0), blocks.Comparator(u=0)]
    stepper = ac.Stepper(m)
    stepper.step(1, {"hold[*].u": 1, "hold[0].u": 2})
    stepper.step(1, {"hold[0].u": 7})
    assert list(stepper["hold[*].u"]) == [7, 1]
