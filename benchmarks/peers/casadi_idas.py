"""CasADi's IDAS, on the equations of `equations.py` and on the chain."""

import functools
from typing import NamedTuple

import casadi
import numpy as np
import scipy.sparse as sparse
from harness.cases import POINTS

from peers import equations

# The quickest kind of symbols and linear solver, of qr, csparse, lapacklu, ldl and tridiag.
SETTINGS = {
    "motor": (casadi.SX, "qr"),
    "line": (casadi.MX, "tridiag"),
    "ladder": (casadi.MX, "ldl"),
    "plate": (casadi.MX, "ldl"),
    "chain": (casadi.SX, "csparse"),
}


class Problem(NamedTuple):
    t: object
    x: object
    rates: object
    start: np.ndarray
    outputs: object
    """A function of the states at all times."""


def prepare(case):
    symbols, linear_solver = SETTINGS[case.family]
    build = _chain if case.family == "chain" else _explicit
    problem, times = build(case, symbols), np.linspace(0, case.stop, POINTS)
    return functools.partial(_solver, problem, times, linear_solver)


def _solver(problem, times, linear_solver, rtol):
    t, x, rates, start, outputs = problem
    slope = casadi.Function("slope", [t, x], [rates])(times[0], start).nonzeros()
    options = {"reltol": rtol, "abstol": rtol / 100, "max_num_steps": 10**7}
    options |= {"calc_ic": False, "init_xdot": slope, "linear_solver": linear_solver}
    dae = {"t": t, "x": x, "ode": rates}
    integrator = casadi.integrator("idas", "idas", dae, times[0], times, options)
    buffer, evaluate = integrator.buffer()  # writes in place, where a call would copy every state

    def solve():
        states = np.empty((len(times), len(start)))
        buffer.set_arg(0, memoryview(start))
        buffer.set_res(0, memoryview(states))
        evaluate()
        return outputs(states.T)

    return solve


def _explicit(case, symbols):
    ode = getattr(equations, case.family)(*case.arguments)
    t, x = symbols.sym("t"), symbols.sym("x", len(ode.start))
    rates = casadi.mtimes(casadi.DM(sparse.csc_matrix(ode.matrix)), x) + ode.rest(t, x, casadi)
    return Problem(t, x, rates, ode.start, lambda states: states[ode.outputs])


def _chain(case, symbols):
    """Index reduced by hand. The states are the rods' angles from hanging, and their rates."""
    count, g = case.size, 9.81
    angle, rate = symbols.sym("angle", count), symbols.sym("rate", count)
    bend = angle[1:] - angle[:-1]
    loads = rate**2 / count
    loads[0] += g * casadi.cos(angle[0])
    tension = _tensions(casadi.cos(bend), loads)
    sideways = casadi.vertcat(tension[1:] * casadi.sin(bend), 0)
    sideways -= casadi.vertcat(g * casadi.sin(angle[0]), tension[:-1] * casadi.sin(bend))
    x, rates = casadi.vertcat(angle, rate), casadi.vertcat(rate, count * sideways)

    def tip(states):
        return np.sin(states[:count]).mean(axis=0, keepdims=True)

    return Problem(symbols.sym("t"), x, rates, np.repeat([np.pi / 6, 0], count), tip)


def _tensions(cosines, loads):
    """Eliminates in the tridiagonal system that keeps each rod's length."""
    pivots, reduced = [1], [loads[0]]
    for k in range(1, loads.numel()):
        factor = cosines[k - 1] / pivots[-1]
        pivots.append(2 - factor * cosines[k - 1])
        reduced.append(loads[k] + factor * reduced[-1])
    tensions = [reduced[-1] / pivots[-1]]
    for k in reversed(range(loads.numel() - 1)):
        tensions.append((reduced[k] + cosines[k] * tensions[-1]) / pivots[k])
    return casadi.vertcat(*reversed(tensions))
