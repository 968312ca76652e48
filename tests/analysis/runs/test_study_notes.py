"""A study of many steady states tells what `steady_state` tells of one."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest
from acausal.components import blocks
from acausal.components import thermal as th
from helpers import dae, system

import acausal as ac

SPREAD = {"sink.R": ac.Normal(2, 0.01)}
STUDIES = {
    "sweep": lambda m: ac.sweep(m, "steady", {"sink.R": [1, 2]}),
    "series": lambda m: ac.steady_state(m, along={"sink.R": [1, 2]}),
    "sensitivity": lambda m: ac.sensitivity(m, "steady", wrt=["sink.R"]),
    "first order": lambda m: ac.propagate(m, "steady", SPREAD),
    "monte carlo": lambda m: ac.propagate(m, "steady", SPREAD, method="monte-carlo", samples=8),
}


def heater(power):
    return system(
        "heat.port body.port sink.port_a",
        "sink.port_b air.port",
        heat=th.HeatSource(Q_flow=power),
        body=th.HeatCapacitor(C=10),
        sink=th.ThermalResistor(R=2),
        air=th.TemperatureSource(T=300),
    )


def pulsating():
    return heater(blocks.Sine(amplitude=100, f=50))


def clock_note():
    return next(line for line in str(ac.steady_state(pulsating())).splitlines() if "AC" in line)


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_says_that_the_sources_stand_still(study):
    assert clock_note() in str(STUDIES[study](pulsating()))
    assert "stands still" not in str(STUDIES[study](heater(100)))


def test_notes_come_back_from_processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        runs = ac.sweep(pulsating(), "steady", {"sink.R": [1, 2]}, executor=executor)
    assert clock_note() in str(runs)


def test_a_sweep_names_its_unstable_points():
    m = dae(lambda s: ac.der(s.x) == s.a * s.x + 1, x=0, a=ac.Parameter(default=-1))
    report = str(ac.sweep(m, "steady", {"a": [-1, 2, 3]}))
    assert "In 2 of 3 runs, first with a = 2" in report
    assert "unstable" in report
    assert "unstable" not in str(ac.sweep(m, "steady", {"a": [-1, -2]}))
