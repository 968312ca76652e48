"""Rows that repeat a place make a jump, and no jump is extrapolated."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, both_solvers, circuit

import acausal as ac

T = np.array([0, 0.5, 1, 1.5, 2, 3, 1000])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[0, 0], [1, 0], [1, 1]], T >= 1),
        ([[0, 0], [1, 2], [1, -1]], np.where(T < 1, 2 * T, -1)),
        ([[1, 3], [1, 5]], np.where(T < 1, 3, 5)),
        ([[0, 3], [0, 5]], 5),
        ([[1, 3], [1, 5], [1001, 6]], np.where(T < 1, 3, 5 + (T - 1) / 1000)),
        ([[1, 3], [1, 5], [1000, 5]], np.where(T < 1, 3, 5)),
        ([[0, 0], [1, 0], [1, 7], [1, 1]], T >= 1),
        ([[0, 0], [0.3, 0], [0.1 * 3, 1]], T > 0.3),
        ([[0, 0], [0.1 * 3, 0], [0.3, 1]], T > 0.3),
        ([[1, 1], [1, 0], [0, 0]], T >= 1),
    ],
)
def test_a_jump_at_an_end_stays_level(rows, expected):
    for block in (blocks.TimeTable(table=rows), blocks.CombiTable1Ds(table=rows, u=ac.time)):
        assert_follows(ac.simulate(block, 1000, times=T)["y"], expected, 1e-9)


@both_solvers
def test_a_state_passes_jumps_at_both_ends(solver):
    position = blocks.Integrator(u=1, y_start=-2)
    lookup = blocks.CombiTable1Ds(table=[[-1, -4], [-1, 0], [1, 0], [1, 2]], u=position)
    result = ac.simulate(blocks.Integrator(u=lookup), 5, solver=solver)
    assert_follows(
        result["y"], -4 * np.minimum(result.t, 1) + 2 * np.maximum(result.t - 3, 0), 1e-4
    )


def test_a_jump_far_from_the_time_zero():
    rows = np.array([[0, 0], [1, 0], [1, 1], [2, 1]]) + np.array([1e6, 0])
    result = ac.simulate(blocks.Integrator(u=blocks.TimeTable(table=rows)), 1e6 + 2, start=1e6)
    assert result.final["y"] == pytest.approx(1, rel=1e-6)


def divider(source):
    return circuit(
        source=(el.VoltageSource(v=source), 1, 0),
        upper=(el.Capacitor(C=1), 1, 2),
        lower=(el.Capacitor(C=3), 2, 0),
        leak=(el.Resistor(R=0.25), 2, 0),
    )


@both_solvers
@pytest.mark.parametrize("start_time", [0, 0.37])
@pytest.mark.parametrize("at", [0.3, 1, 1e3])
def test_a_jump_in_time_moves_charge(solver, at, start_time):
    rows = [[0, 0], [at, 0], [at, 8], [at + 1, 8], [at + 1, 4], [at + 9, 36]]
    m = divider(blocks.TimeTable(table=rows, start_time=start_time))
    with pytest.warns(ac.ModelWarning, match="a source jumps"):
        result = ac.simulate(m, at + 4, times=at + np.linspace(-0.25, 3.95, 22), solver=solver)
    age = result.t - at - start_time
    first = 2 * np.exp(-age) * (age > 0)
    second = (1 - 2 * np.exp(1 - age)) * (age > 1)  # a fall by 4 V, and then 4 V/s
    assert_follows(result["lower.v"], first + second)


def test_a_jump_in_a_result_stays_one():
    earlier = ac.simulate(blocks.Step(height=8, start_time=1), 3)
    with pytest.warns(ac.ModelWarning, match="a source jumps"):
        result = ac.simulate(divider(ac.Table(earlier.t, earlier["y"])), 3)
    assert result.final["lower.v"] == pytest.approx(2 * np.exp(-2), rel=1e-4)
