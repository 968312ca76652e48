"""The example against Lagrange's equations for a rod on a cart."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import control
import numpy as np
import pytest
from helpers import assert_follows
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import acausal as ac

CART, POLE, ARM, G = 1, 0.2, 0.5, 9.80665
INERTIA = POLE / 3  # about the hinge


@pytest.fixture(scope="module")
def example():
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "cart_pole.py"))
    return SimpleNamespace(**found, lin=found["linearised"]())


def masses(tilt):
    coupling = -POLE * ARM * np.cos(tilt)
    return np.array([[CART + POLE, coupling], [coupling, INERTIA]])


def test_the_matrices_are_those_of_the_closed_form(example):
    lin, mobility = example.lin, np.linalg.inv(masses(0))
    A = np.eye(4, k=2)
    A[2:, 1] = mobility[:, 1] * POLE * G * ARM
    assert_allclose(lin.x0, [0, np.pi / 2, 0, 0], atol=1e-9)
    assert_allclose(lin.A, A, atol=1e-9)
    assert_allclose(lin.B[:, 0], [0, 0, *mobility[:, 0]], atol=1e-9)
    assert lin.stability == "unstable"
    assert_allclose(lin.zeros(), np.sqrt(POLE * G * ARM / INERTIA) * np.array([-1, 1]))


def test_the_gain_rights_the_pole(example):
    lin, gain = example.lin, example.lqr_gain(example.lin)
    weights = np.diag(example.TOLERATED**-2.0), example.TOLERATED_FORCE**-2.0
    assert_allclose(gain, control.lqr(lin.to_control(), *weights)[0][0])

    def rates(t, x):
        lever = POLE * ARM * np.sin(x[1])
        forces = [-gain @ x - lever * x[3] ** 2, G * lever]
        return [*x[2:], *np.linalg.solve(masses(x[1]), forces)]

    force = example.feedback(lin, gain)
    result = example.balanced(force, 0.4)
    expected = solve_ivp(rates, (0, 6), [0, 0.4, 0, 0], t_eval=result.t, rtol=1e-10, atol=1e-12).y
    assert_follows(result["rail.s"], expected[0], 1e-4)
    assert_follows(result["hinge.phi"] - np.pi / 2, expected[1], 1e-4)
    assert abs(expected[1, -1]) < 1e-3

    closed = ac.steady_state(example.model, inputs={"drive.f": force})
    poles = np.linalg.eigvals(lin.A - lin.B * gain)
    assert closed.stability == "stable"
    assert_allclose(np.sort_complex(closed.poles()), np.sort_complex(poles), rtol=1e-7)
