"""Runs that are hard to finish: drives with a floating star, and networks with many switches."""

import importlib.util

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import both_solvers, circuit, dae

import acausal as ac
from acausal.simulation.model import programs_of


@pytest.fixture(scope="module")
def drive(reference):
    """A traction drive of library parts, which lies beside the published results."""
    spec = importlib.util.spec_from_file_location("drive", reference.parent / "drive.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def switched(drive):
    return ac.compile(drive.switched())


def work_of(result):
    return result.stats.residuals + result.stats.factorizations


@both_solvers
@pytest.mark.parametrize("speed", [30, 31.1, 32.2])
def test_the_switched_drive_finishes_and_its_phase_currents_cancel(switched, solver, speed):
    result = ac.simulate(switched, 0.02, initial={"car.v": speed}, solver=solver, times=501)
    assert result.stats.events > 790
    assert result.stats.residuals < 150 * result.stats.events
    currents = result["motor.is_"]
    assert abs(currents.sum(axis=0)).max() < 1e-9 * abs(currents).max()


def test_the_averaged_drive_rejects_few_steps_and_leaves_radau(drive):
    model = ac.compile(drive.averaged())
    auto, bdf = (ac.simulate(model, 20, solver=each, times=501) for each in ("auto", "bdf"))
    assert bdf.stats.rejected_steps < 0.02 * bdf.stats.steps
    assert auto.stats.rejected_steps < 0.02 * auto.stats.steps
    assert work_of(auto) < 1.5 * work_of(bdf)
    assert auto.final["car.v"] == pytest.approx(bdf.final["car.v"], rel=1e-6)


def test_a_large_driven_model_that_rings_changes_to_radau():
    """A string of 200 masses swings in its third mode, while a slow force acts on its first."""
    count, shape = 200, np.sin(3 * np.pi * np.arange(1, 201) / 201)

    def equations(s):
        for k in range(count):
            left, right = s.x[k - 1] if k else 0, s.x[k + 1] if k + 1 < count else 0
            force = 1e-9 * ac.sin(0.01 * ac.time) * np.sin(np.pi * (k + 1) / 201)
            yield ac.der(ac.der(s.x[k])) == 1e4 * (left - 2 * s.x[k] + right) + force

    part = dae(equations, x=ac.Variable(shape=count))
    result = ac.simulate(part, 400, initial={"x": shape}, times=2)
    omega = 200 * np.sin(3 * np.pi / 402)
    assert result.stats.solver == "radau"
    np.testing.assert_allclose(result.final["x"], shape * np.cos(400 * omega), atol=1e-3)


def test_a_large_network_that_switches_often_changes_to_radau():
    branches, phases = {}, np.random.default_rng(0).uniform(0, 6, 700)
    for k, phase in enumerate(phases):
        source = el.VoltageSource(v=blocks.Sine(amplitude=10, f=50, phase=phase))
        branches[f"source{k}"] = source, f"a{k}", 0
        branches[f"diode{k}"] = el.IdealDiode(Ron=1), f"a{k}", f"b{k}"
        branches[f"c{k}"] = el.Capacitor(C=1e-4), f"b{k}", 0
        branches[f"load{k}"] = el.Resistor(R=100), f"b{k}", 0
    model = ac.compile(circuit(**branches))
    assert programs_of(model).default[0].system.row_count > 2_000
    auto, radau = (ac.simulate(model, 0.004, solver=each, times=2) for each in ("auto", "radau"))
    assert auto.stats.solver == "radau"
    assert work_of(auto) < 1.5 * work_of(radau)
    np.testing.assert_allclose(auto.final["c*.v"], radau.final["c*.v"], atol=1e-4)


def test_a_relay_returns_to_radau_where_bdf_crawls():
    relay = circuit(
        supply=(el.VoltageSource(v=24), 1, 0),
        coil=(el.Inductor(L=0.1), 1, 2),
        winding=(el.Resistor(R=100), 2, 3),
        switch=(el.IdealSwitch(closed=blocks.Pulse(period=1, duty=0.3)), 3, 0),
        diode=(el.IdealDiode(), 3, 1),
        damper=(el.Resistor(R=100), 3, 4),
        snubber=(el.Capacitor(C=1e-7), 4, 0),
    )
    model = ac.compile(relay)
    auto, radau = (ac.simulate(model, 10, solver=each, times=2) for each in ("auto", "radau"))
    assert work_of(auto) < 2 * work_of(radau)
