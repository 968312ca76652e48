"""Ctrl-C in the middle of native code."""

import ctypes
import functools
import signal
import sys
import traceback

import numpy as np
import pytest
import workloads
from acausal.components import thermal as th
from helpers import assert_follows, dae

import acausal as ac
from acausal.native import callbacks
from acausal.sparse import factors


@pytest.fixture(scope="module")
def cube():
    return ac.compile(workloads.cube(11))


@pytest.fixture
def polls(monkeypatch):
    """Lists the LU of each poll, and presses Ctrl-C at the first for which `polls.when` holds."""

    class Polls(list):
        when = None

    found, new_callback = Polls(), factors.LU.new_callback

    def poll(lu, _):
        found.append(lu)
        lu.work_since_poll = factors._WORK_BETWEEN_POLLS * 9 // 10  # as in a larger mesh
        if found.when and found.when(lu):
            found.when, found.last = None, len(found)
            signal.raise_signal(signal.SIGINT)

    def new_poll(lu, _):
        lu.work_since_poll = factors._WORK_BETWEEN_POLLS * 9 // 10
        return new_callback(lu, functools.partial(poll, lu))

    monkeypatch.setattr(factors.LU, "new_callback", new_poll)
    return found


PHASES = {
    "choosing pivots": lambda lu: not lu.has_pivots,
    "finding supernodes": lambda lu: lu.has_pivots and not lu.has_supernodes,
    "reusing pivots": lambda lu: lu.has_supernodes,
}


@pytest.mark.parametrize("solver", ["bdf", "radau"])
@pytest.mark.parametrize("phase", PHASES)
def test_a_factorisation_stops_at_once(cube, polls, solver, phase):
    """In Radau's method the first to reuse the pivots is the complex LU."""
    polls.when = PHASES[phase]
    with pytest.raises(ac.Interrupted) as caught:
        ac.simulate(cube, 10, solver=solver, linear_solver="builtin")
    assert len(polls) == polls.last
    assert caught.value.result.stats.steps <= 5


def test_the_search_for_a_start_stops(polls):
    m = workloads.cube(11)
    m.wall = th.TemperatureSource(T=300)
    m.mount = th.ThermalConductor(G=1)
    m.connect(m.cell[-1].port, m.mount.port_a)
    m.connect(m.mount.port_b, m.wall.port)
    polls.when = lambda lu: True
    with pytest.raises(KeyboardInterrupt):
        ac.steady_state(m)
    assert len(polls) == 1


def test_the_search_for_the_slowest_poles_stops(cube, polls):
    polls.when = lambda lu: (
        "find_slowest_poles" in [each.name for each in traceback.extract_stack()]
    )
    with pytest.raises(KeyboardInterrupt):
        ac.steady_state(cube, parameters={"heater.Q_flow": 0}).poles()
    assert len(polls) == polls.last


@pytest.mark.parametrize("phase", PHASES)
def test_a_stepper_goes_on_afterwards(cube, polls, phase):
    stepper = ac.Stepper(cube)
    polls.when = PHASES[phase]
    with pytest.raises(KeyboardInterrupt):
        stepper.step(1e-3)
    stepper.step(1e-3)
    heat = (stepper["cell[*].T"] - 300).mean() * 1000
    assert heat == pytest.approx(200 * stepper.t, rel=1e-6)


def test_ctrl_c_just_before_a_callback_is_not_lost():
    """Like native code, `map` runs both C functions with no Python in between."""
    done = []
    callback = callbacks.Callback(done.append)
    call = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(callback.address)
    steps = ctypes.pythonapi.PyErr_SetInterrupt, functools.partial(call, 8)
    list(map(sys.call_tracing, steps, [(), ()]))
    call(16)
    with pytest.raises(KeyboardInterrupt):
        callbacks.raise_pending_error()
    call(24)
    assert done == [24]


def test_an_external_function_is_not_called_again_after_ctrl_c():
    calls = []

    def decay(x, rate):
        calls.append(x)
        if len(calls) == 200:
            signal.raise_signal(signal.SIGINT)
        return -rate * x

    model = dae(lambda s: [ac.der(s.x) == ac.external(decay)(s.x, 2.0)], x=1)
    with pytest.raises(ac.Interrupted) as caught:
        ac.simulate(model, 5, rtol=1e-9, outputs="x")
    assert len(calls) == 200
    result = caught.value.result
    assert_follows(result["x"], np.exp(-2 * result.t), 1e-6)
