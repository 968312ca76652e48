"""States that fall far below their tolerance and return, in models from several fields."""

import numpy as np
import pytest
from acausal.components import electrical as el
from helpers import both_solvers, circuit, dae
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import acausal as ac
from acausal import der


@both_solvers
@pytest.mark.parametrize("rtol", [1e-4, 1e-6])
@pytest.mark.parametrize(("beta", "first"), [(390, 0.1333), (130, 0.3), (260, 0.12)])
def test_an_epidemic_has_its_later_waves(solver, rtol, beta, first):
    """SIR with births, in years. The reference integrates the logarithm of the infected."""

    def equations(s):
        yield der(s.S) == 0.02 * (1 - s.S) - beta * s.S * s.I
        yield der(s.I) == beta * s.S * s.I - 26 * s.I

    def rates(t, y):
        return [0.02 * (1 - y[0]) - beta * y[0] * np.exp(y[1]), beta * y[0] - 26]

    t = np.linspace(0, 25, 51)
    exact = solve_ivp(rates, (0, 25), [first, np.log(1e-6)], "DOP853", t, rtol=1e-11, atol=1e-13)
    result = ac.simulate(dae(equations, S=first, I=1e-6), 25, times=t, solver=solver, rtol=rtol)
    assert result["S"] == pytest.approx(exact.y[0], abs=100 * rtol * first)


@both_solvers
@pytest.mark.parametrize(
    ("period", "cavity", "seed"), [(1e-3, 5e-9, 1e-13), (1e-3, 5e-9, 1e-11), (2e-4, 2e-8, 1e-15)]
)
def test_a_q_switched_laser_fires_once_in_each_period(solver, period, cavity, seed):
    def equations(s):
        loss = ac.where(ac.time % period > period - 1e-5, 1, 10)
        yield der(s.N) == (2 - s.N - s.N * s.P) / 230e-6
        yield der(s.P) == ((s.N - loss) * s.P + seed * s.N) / cavity
        yield ac.when(s.P > 10, ac.assign(s.n, s.n + 1))

    laser = dae(equations, N=0, P=0, n=ac.Discrete())
    assert ac.simulate(laser, 5.5 * period, times=2, solver=solver).final["n"] == 5


@both_solvers
@pytest.mark.parametrize("dose", [1, 1e-3, 1e-6])
def test_each_dose_passes_a_deep_level_once(solver, dose):
    def equations(s):
        yield [der(s.A) == -s.A, der(s.C) == s.A - 0.1 * s.C]
        yield ac.when(ac.sample(500, 0), ac.assign(s.A, s.A + dose))
        yield ac.when(1e-16 * dose > s.C, ac.assign(s.n, s.n + 1))

    part = dae(equations, A=0, C=0, n=ac.Discrete())
    assert ac.simulate(part, 1900, times=2, solver=solver).final["n"] == 4


@both_solvers
def test_a_reaction_of_second_order_never_counts_as_at_rest(solver):
    result = ac.simulate(dae(lambda s: der(s.x) == -(s.x**2), x=1), 1e14, times=2, solver=solver)
    assert result.final["x"] == pytest.approx(1e-14, rel=1e-3, abs=0)


@both_solvers
@pytest.mark.parametrize("first", [0, 1])
def test_a_driven_state_is_not_followed_through_every_pause(solver, first):
    """Following the ring-down to the smallest number would take 15,000 steps in each pause."""
    force = ac.where(ac.time % 10 < 5, 5e3, 0)
    part = dae(
        lambda s: [der(s.x) == s.v, der(s.v) == force - 1e6 * s.x - 500 * s.v - s.v * abs(s.v)],
        x=0,
        v=first,
    )
    result = ac.simulate(part, 94, times=2, solver=solver)
    assert result.final["x"] == pytest.approx(5e-3, rel=1e-5)
    assert result.stats.steps < 50_000


@both_solvers
def test_a_quenched_tank_regains_its_energy(solver):
    """The net conductance changes its sign, so the second half undoes the decay of the first."""
    tank = circuit(
        coil=(el.Inductor(L=1e-3), 1, 0),
        capacitor=(el.Capacitor(C=1e-6, initial={"v": 1}), 1, 0),
        gain=(el.VariableConductor(G=-0.01), 1, 0),
        quench=(el.VariableConductor(G=ac.where(ac.time < 0.01, 0.02, 0)), 1, 0),
    )
    halves = [expm(0.01 * np.array([[-g / 1e-6, -1e6], [1e3, 0]])) for g in (0.01, -0.01)]
    final = ac.simulate(tank, 0.02, times=2, solver=solver).final
    assert final["capacitor.v"] == pytest.approx((halves[1] @ halves[0])[0, 0], abs=2e-3)
