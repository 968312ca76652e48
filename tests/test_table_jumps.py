"""Rows that repeat a place make a jump, and no jump is extrapolated."""

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, both_solvers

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
