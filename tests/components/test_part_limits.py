"""Parts at the edges of their data: zeros, and tables that are read beyond their range."""

import numpy as np
import pytest
from acausal.components import electrical as el
from acausal.components import hydraulic, machines
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, circuit, dae, message_of, system

import acausal as ac

extrapolates = pytest.mark.filterwarnings("ignore:(?s).*is extrapolated")
FALLING = ac.Table([0, 1], [0.5, 0.25])  # zero at 2
RISING = ac.Table([0, 1], [0.5, 0.75])  # one at 2


def charged(**values):
    cell = el.BatteryCell(capacity=1e4, ocv=4, initial={"soc": 0.5}, **values)
    return circuit(source=(el.CurrentSource(i=2), 0, 1), cell=(cell, 1, 0))


@pytest.mark.parametrize("R", [0, 3, np.inf])
def test_an_rc_pair_takes_any_resistance(R):
    result = ac.simulate(charged(R=[0.5, R], C=[2, 4]), 5)
    t = result.t
    second = t / 2 if np.inf == R else -6 * np.expm1(-t / 12) if R == 3 else 0
    assert_follows(result["cell.v"], 4 - np.expm1(-t) + second)
    assert result.energy().relative_error < 1e-4


@extrapolates
def test_a_hot_cell_gets_no_negative_resistance():
    R0 = ac.Table([[0, 1], [0, 40]], [[6, 2], [4, 1.5]], units=("1", "degC", "mohm"))
    message = message_of(lambda: ac.simulate(charged(R0=R0, T_ref="70 degC"), 1), ac.AcausalError)
    assert_names(message, "cell", "R0 has turned negative", "outside='hold'")


def test_a_resistance_over_percent_is_refused():
    m = charged(R0=ac.Table([0, 100], [0.02, 0.01]))
    assert_names(message_of(lambda: ac.simulate(m, 1)), "axis of R0", "percent")


@extrapolates
@pytest.mark.parametrize(
    ("make", "port"),
    [
        (lambda: rot.TableFriction(tau_of_w=FALLING), "flange"),
        (lambda: rot.BearingFriction(tau_pos=FALLING), "flange_a"),
        (lambda: rot.Brake(mu=FALLING, fn_max=1, f_normalized=1), "flange_a"),
        (lambda: rot.LossyGear(ratio=2, tau_bf1=FALLING), "flange_a"),
        (lambda: rot.LossyGear(ratio=2, eta_mf1=RISING), "flange_a"),
        (lambda: rot.LeadScrew(lead=0.01, diameter=0.02, mu=FALLING), "flange_r"),
    ],
)
def test_a_run_stops_where_friction_would_drive(make, port):
    m = system(f"drive.flange part.{port}", drive=rot.Speed(w=1 + ac.time), part=make())
    with pytest.raises(ac.SimulationError, match="has turned negative") as caught:
        ac.simulate(m, 3)
    assert caught.value.time == pytest.approx(1, rel=1e-4)


@extrapolates
def test_a_run_stops_where_a_motor_would_make_energy():
    efficiency = ac.Table([[1, 2], [1, 2]], [[0.5, 0.5], [0.75, 0.75]])
    motor = machines.MapMotor(efficiency=efficiency, tau_max=2, tau_ref=1.5)
    m = circuit(supply=(el.VoltageSource(v=10), 1, 0), motor=(motor, 1, 0))
    m.drive = rot.Speed(w=1 + ac.time)
    m.connect(m.drive.flange, motor.flange)
    with pytest.raises(ac.SimulationError, match="efficiency has turned") as caught:
        ac.simulate(m, 3)
    assert caught.value.time == pytest.approx(2, rel=1e-4)


@extrapolates
def test_heat_does_not_flow_uphill():
    m = system(
        "hot.port wall.port_a",
        "wall.port_b cold.port",
        hot=th.TemperatureSource(T=900),
        wall=th.TableConductor(G_of_T=ac.Table([300, 400], [2, 1])),
        cold=th.TemperatureSource(T=300),
    )
    assert_names(message_of(lambda: ac.simulate(m, 1), ac.AcausalError), "G_of_T has turned")


def test_a_pump_reads_all_of_a_curve_that_a_run_gives_it():
    m = system(
        "flow.port pump.port_a",
        "pump.port_b sump.port",
        flow=hydraulic.FlowSource(q=3),
        pump=hydraulic.Pump(dp_of_q=ac.Table([0, 1], [100, 0])),
        sump=hydraulic.Reservoir(),
    )
    result = ac.simulate(m, 1, parameters={"pump.dp_of_q": ac.Table([0, 4], [100, 0])})
    assert_follows(result["pump.dp"], -25)


def test_a_run_stops_at_a_seam_whose_impulse_it_would_miss():
    saw = ac.Table([0, 1], [0, 1], outside="periodic")

    def equations(s):
        yield ac.der(s.x) == 1
        yield s.y == saw(s.x)
        yield ac.der(s.sum) == ac.der(s.y)

    with pytest.raises(ac.SimulationError, match="would miss an impulse") as caught:
        ac.simulate(dae(equations, x=0.5, y=None, sum=0), 2)
    assert caught.value.time == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: th.LayeredWall(A=0, thickness=1, k=1, rho=1, cp=1), "A"),
        (lambda: th.CoolantChannel(m=1, cp=0, Gc=1, m_flow=1, T_in=300), "cp"),
        (lambda: tr.ElastoGap(c=1, d=1, s_ref=0), "s_ref"),
    ],
)
def test_a_zero_without_meaning_is_named(make, name):
    assert_names(message_of(lambda: ac.simulate(make(), 1)), f"{name} must be above 0")
