"""A run that goes on from a result takes over the past of its delays."""

import math
import pickle

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, assert_names, both_solvers, dae, message_of

import acausal as ac
from acausal import der
from acausal.runtime import delays
from acausal.simulation.result import recording_of


def lagged_decay():
    return dae(lambda s: der(s.x) == -ac.delay(s.x, 1), x=1)


def exact_decay(t):
    """By the method of steps."""
    return sum((-np.maximum(t - k + 1, 0)) ** k / math.factorial(k) for k in range(12))


def delayed_sine(seconds=0.3):
    m = ac.System("line")
    m.line = blocks.FixedDelay(u=ac.sin(20 * ac.time), delay_time=seconds)
    m.area = blocks.Integrator(u=m.line)
    return m


@pytest.fixture
def forgetful(monkeypatch):
    monkeypatch.setattr(delays, "_MIN_KEPT_VALUES", 0)


@both_solvers
def test_a_run_in_parts_equals_the_whole(solver):
    model, result, start = ac.compile(lagged_decay()), None, 0
    for stop in (0.4, 1, 1.25, 1.5, 3.7, 8):
        result = ac.simulate(model, stop, start, initial=result, solver=solver)
        assert result["x"] == pytest.approx(exact_decay(result.t), abs=2e-5)
        result, start = pickle.loads(pickle.dumps(result)), stop


@pytest.mark.parametrize("time", [0, 2, 2.3456])
@pytest.mark.parametrize("is_clock_reset", [False, True])
def test_a_run_goes_on_from_within_another(time, is_clock_reset):
    point, start = ac.simulate(lagged_decay(), 5).at(time), 0 if is_clock_reset else time
    result = ac.simulate(lagged_decay(), start + 4, start, initial=point)
    assert_follows(result["x"], exact_decay(result.t - start + time))


@pytest.mark.parametrize("split", [0.2, 0.3, 0.35, 0.4, 0.7, 0.8 - 1e-16, 0.8, 0.85, 0.9])
def test_a_pulse_on_its_way_arrives_once(split):
    def equations(s):
        yield s.y == ac.delay(ac.where((ac.time >= 0.3) & (ac.time < 0.4), 1, 0), 0.5)
        yield der(s.area) == s.y
        yield ac.when(s.y > 0.5, ac.assign(s.n, s.n + 1), ac.assign(s.seen, ac.time))

    model = ac.compile(dae(equations, y=None, area=0, n=ac.Discrete(), seen=ac.Discrete()))
    for point in (ac.simulate(model, split), ac.simulate(model, 2).at(split)):
        end = ac.simulate(model, 2, split, initial=point).final
        assert [end["area"], end["n"], end["seen"]] == pytest.approx([0.1, 1, 0.8])


@pytest.mark.parametrize("seconds", [0, 0.1, 0.3, 25])
def test_a_forgotten_past_is_recovered(forgetful, seconds):
    first = ac.simulate(delayed_sine(), 60)
    assert recording_of(first).history.known_from > 0
    for point in (first.final, first.at(30)):
        result = ac.simulate(delayed_sine(seconds), point.t + 1, point.t, initial=point)
        assert_follows(result["line.y"], np.sin(20 * (result.t - seconds)))


def test_a_past_that_no_run_has_is_refused(forgetful):
    second = ac.simulate(delayed_sine(), 61, 60, initial=ac.simulate(delayed_sine(), 60))
    message = message_of(lambda: ac.simulate(delayed_sine(60), 62, 61, initial=second))
    assert_names(message, "look further back", "line")


def test_a_new_delay_begins_at_its_input():
    m = delayed_sine()
    first = ac.simulate(m, 1)
    m.added = blocks.FixedDelay(u=ac.time, delay_time=0.5)
    result = ac.simulate(m, 2, 1, initial=first)
    assert_follows(result["line.y"], np.sin(20 * (result.t - 0.3)))
    assert_follows(result["added.y"], np.maximum(result.t - 0.5, 1))


def test_delays_that_cannot_be_told_apart_are_refused():
    two = dae(lambda s: der(s.x) == ac.delay(2 * s.x, 2) - ac.delay(s.x, 1), x=1)
    first = ac.simulate(lagged_decay(), 1)
    assert "which past" in message_of(lambda: ac.simulate(two, 2, 1, initial=first))


def test_a_steady_state_after_a_result_has_no_past():
    part = dae(lambda s: der(s.x) == 2 - ac.delay(s.x, 1), x=0)
    first = ac.simulate(part, 1.5)
    assert ac.steady_state(part, initial=first)["x"] == pytest.approx(2)
    assert ac.simulate(part, 3, initial=[first, "steady"])["x"] == pytest.approx(2)


def test_a_stepper_goes_on_from_a_result():
    stepper = ac.Stepper(lagged_decay(), start=1.5, initial=ac.simulate(lagged_decay(), 1.5))
    stepper.step(2)
    assert stepper["x"] == pytest.approx(exact_decay(3.5), abs=2e-5)


def test_a_response_is_taken_with_the_delayed_values():
    def equations(s):
        yield der(s.x) == 1
        yield s.y == s.u * ac.delay(s.x, 1)

    part = dae(equations, x=0, y=None, u=ac.Input(default=1))
    point = ac.simulate(part, 5).at(3)
    with pytest.warns(ac.ModelWarning, match="Padé"):
        linear = ac.linearize(part, inputs=["u"], outputs=["y"], at=point)
    assert linear.D[0, 0] == pytest.approx(2)


def test_sensitivities_read_the_past():
    first = ac.simulate(delayed_sine(), 1)
    found = ac.sensitivity(
        delayed_sine(), 2, start=1, initial=first, wrt=["line.delay_time"], outputs=["line.y"]
    )
    assert_follows(found["line.y", "line.delay_time"], -20 * np.cos(20 * (found.t - 0.3)), 2e-3)
