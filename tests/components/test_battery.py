"""The battery cell: with synthetic tables against closed forms and SciPy, and a measured one."""

import pickle

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, both_solvers, circuit, message_of
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator

import acausal as ac

OCV = ac.Table([0, 1], [3, 4])
SOC, KELVIN = [0, 0.3, 1], [270, 300, 340]
COLD_AND_EMPTY = np.outer([2, 1.2, 1], [3, 1, 0.5])


def driven(cell, current):
    return circuit(source=(el.CurrentSource(i=current), 0, 1), cell=(cell, 1, 0))


def with_body(m, C):
    m.body = th.HeatCapacitor(C=C, initial={"T": 280})
    m.connect(m.body.port, m.cell.heat_port)
    return m


@both_solvers
@pytest.mark.parametrize("pairs", [0, 1, 3])
def test_a_pulse_and_the_rest_after_it(solver, pairs):
    R, C = np.array([0.01, 0.02, 0.03])[:pairs], np.array([100, 500, 2000])[:pairs]
    cell = el.BatteryCell(capacity="1 A*h", ocv=OCV, R0=0.05, R=R, C=C)
    result = ac.simulate(driven(cell, ac.where(ac.time < 50, -9, 0)), 200, solver=solver)
    t = result.t[:, None]
    on = np.minimum(t, 50)
    soc = 1 - 9 * on / 3600
    pairs = -9 * R * (1 - np.exp(-on / (R * C))) * np.exp((on - t) / (R * C))
    assert_follows(result["cell.soc"], soc[:, 0])
    assert_follows(result["cell.v"] - 4, (soc - 1 - 0.45 * (t < 50))[:, 0] + pairs.sum(axis=1))


@both_solvers
def test_a_pack_conserves_energy_and_charge(solver):
    cell = el.BatteryCell(capacity=100, ocv=OCV, R0=0.05, R=[0.1, 0.2], C=[5, 40], Ns=4, Np=3)
    m = circuit(cell=(cell, 1, 0), coil=(el.Inductor(L=2), 1, 2), c=(el.Capacitor(C=2), 2, 0))
    result = ac.simulate(with_body(m, 1), 40, solver=solver, rtol=1e-8)
    soc, (fast, slow) = result["cell.soc"], result["cell.v_rc"]
    in_cell = 100 * (3 * soc + soc**2 / 2 - 3.5) + (5 * fast**2 + 40 * slow**2) / 2
    outside = result["coil.i"] ** 2 + result["c.v"] ** 2 + result["body.T"] - 280
    assert result["cell.i"].min() < -1 and result["cell.i"].max() > 1
    assert_follows(-12 * in_cell, outside)
    assert_follows(3 * 100 * (1 - soc), 2 * result["c.v"])


@both_solvers
def test_a_cold_cell_warms_itself(solver):
    """Numbers, tables of one axis and tables of two, side by side."""
    factor = RegularGridInterpolator([SOC, KELVIN], COLD_AND_EMPTY, bounds_error=False)
    cell = el.BatteryCell(
        capacity="2 A*h",
        ocv=ac.Table(SOC, [3, 3.6, 4.1]),
        R0=ac.Table([SOC, KELVIN], 0.02 * COLD_AND_EMPTY),
        R=[0.01, ac.Table([SOC, KELVIN], 0.01 * COLD_AND_EMPTY)],
        C=[ac.Table([0, 1], [200, 400]), 5000],
    )
    m = with_body(circuit(cell=(cell, 1, 0), load=(el.Resistor(R=0.4), 1, 0)), 40)
    result = ac.simulate(m, 700, solver=solver, rtol=1e-8)

    def current(soc, T, a, b):
        return -(np.interp(soc, SOC, [3, 3.6, 4.1]) + a + b) / (0.4 + 0.02 * factor((soc, T)))

    def rates(t, x):
        soc, T, a, b = x
        i, R = current(*x), 0.01 * factor((soc, T))
        heat = 2 * R * i**2 + a**2 / 0.01 + b**2 / R
        return i / 7200, heat / 40, (i - a / 0.01) / (200 + 200 * soc), (i - b / R) / 5000

    x = solve_ivp(rates, (0, 700), [1, 280, 0, 0], "LSODA", result.t, rtol=1e-10, atol=1e-12).y
    assert x[0, -1] < 0.3 and x[1, -1] > 300
    assert_follows(result["cell.i"], current(*x))
    assert_follows(result["body.T"] - 280, x[1] - 280)


@both_solvers
def test_cells_side_by_side_even_out(solver):
    full, half = (
        el.BatteryCell(capacity=50, ocv=OCV, R0=0.1, initial={"soc": x}) for x in (1, 0.5)
    )
    result = ac.simulate(circuit(a=(full, 1, 0), b=(half, 1, 0)), 30, solver=solver)
    assert_follows(result["a.soc"], 0.75 + 0.25 * np.exp(-result.t / 5))
    assert_follows(result["b.soc"], 0.75 - 0.25 * np.exp(-result.t / 5))


def test_cells_with_unlike_numbers_of_pairs_share_a_model():
    cells = [el.BatteryCell(capacity=1e9, ocv=4, R=[0.5] * n, C=[2] * n) for n in range(3)]
    parts = {f"cell{n}": (cell, n + 1, n) for n, cell in enumerate(cells)}
    result = ac.simulate(circuit(load=(el.CurrentSource(i=1), 3, 0), **parts), 5)
    assert_follows(4 - result["cell2.v"], 1 - np.exp(-result.t))
    assert_follows(12 - result["load.v"], 1.5 * (1 - np.exp(-result.t)))


def test_it_starts_from_a_voltage_at_rest():
    cell = el.BatteryCell(capacity=1, ocv=OCV, R=1, C=1, initial={"v_oc": 3.4})
    assert_follows(ac.simulate(driven(cell, 0), 1)["cell.soc"], 0.4)


def test_an_open_heat_port_reads_the_tables_at_the_reference_temperature():
    ocv = ac.Table([[0, 1], [273.15, 313.15]], [[3, 3.2], [4, 4.4]])
    m = driven(el.BatteryCell(capacity=1, ocv=ocv, T_ref="10 degC"), 0)
    assert_follows(ac.simulate(pickle.loads(pickle.dumps(m)), 1)["cell.v"], 4.1)


def test_tables_for_one_run():
    cell = el.BatteryCell(capacity=1e9, ocv=4, R0=1, R=[1], C=[1], T_ref=300, thermal_tables=["R0"])
    tables = {"cell.R0": ac.Table([SOC, KELVIN], COLD_AND_EMPTY / 4), "cell.R[0]": OCV}
    result = ac.simulate(ac.compile(driven(cell, -0.1)), 9, parameters=tables)
    assert_follows(4 - result["cell.v"], 0.025 + 0.4 * (1 - np.exp(-result.t / 4)))


def test_a_subclass_may_bring_its_own_tables():
    class Known(el.BatteryCell):
        capacity, ocv, T_ref = 1e9, 4, 270
        R0 = ac.Table([SOC, KELVIN], COLD_AND_EMPTY)
        R, C = (R0,), (1,)

    result = ac.simulate(driven(Known(), -0.1), 9)
    assert_follows(4 - result["cell.v"], 0.3 + 0.3 * (1 - np.exp(-result.t / 3)))


@pytest.mark.parametrize(("current", "word"), [(-1, "beyond empty"), (1, "beyond full")])
def test_it_warns_beyond_its_capacity(current, word):
    m = driven(el.BatteryCell(capacity=10, ocv=4, initial={"soc": 0.5}), current)
    with pytest.warns(ac.ModelWarning, match=word):
        assert ac.simulate(m, 6).final["cell.soc"] == pytest.approx(0.5 + 0.6 * current)


def test_unlike_lists_are_refused():
    assert_names(message_of(lambda: el.BatteryCell(R=[1, 2], C=[1])), "R has 2", "C has 1")


def test_a_misspelt_thermal_table_is_refused():
    assert_names(message_of(lambda: el.BatteryCell(thermal_tables=["R1"])), "R1", "R0")
