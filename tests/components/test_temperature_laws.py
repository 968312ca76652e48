"""A linear law of temperature is refused where it changes the sign of what it scales."""

import pytest
from acausal.components import electrical as el
from acausal.components import machines
from acausal.components import thermal as th
from helpers import assert_names, circuit, message_of
from simulation.test_energy_balance import drive_pin

import acausal as ac
from acausal.simulation.model import flat_of

LINE = {"r": 1, "l": 1, "g": 1, "c": 1, "length": 1, "N": 2}
COIL = {"R": 1, "alpha": -0.04}
PARTS = [
    (lambda: el.Resistor(**COIL), "alpha"),
    (lambda: el.VariableResistor(**COIL), "alpha"),
    (lambda: el.Conductor(G=1, alpha=-0.04), "alpha"),
    (lambda: el.VariableConductor(G=1, alpha=-0.04), "alpha"),
    (lambda: el.OLine(alpha_R=-0.04, **LINE), "alpha"),
    (lambda: el.OLine(alpha_G=-0.04, **LINE), "alpha"),
    (lambda: el.AveragedHalfBridge(duty=0.5, alpha=-0.04), "alpha"),
    (lambda: el.FullBridge(duty=0.5, f=1, alpha=-0.04), "alpha"),
    (lambda: el.ZDiode(alpha_Bv=-0.04), "alpha_Bv"),
    (lambda: el.NMOS(kk2=-0.04), "kk2"),
    (lambda: machines.VoiceCoil(L=1, k=1, **COIL), "alpha"),
    (lambda: machines.DC_PermanentMagnet(alpha20a=-0.04), "alpha20a"),
    (lambda: machines.DC_PermanentMagnet(alpha_Br=-0.04), "alpha_Br"),
    (lambda: machines.DC_ElectricalExcited(alpha20e=-0.04), "alpha20e"),
    (lambda: machines.IM_SquirrelCage(alpha20s=-0.04), "alpha20s"),
    (lambda: machines.IM_SquirrelCage(alpha20r=-0.04), "alpha20r"),
    (lambda: machines.SM_PermanentMagnet(alpha_Br=-0.04), "alpha_Br"),
]


def heated(part, T):
    m = ac.System("bench")
    m.part, m.heat, m.others = part, th.TemperatureSource(T=T), []
    m.connect(m.heat.port, part.heat_port)
    names = "p n p1 p2 p3 dc_p dc_n out out_p out_n D G S B pin_ap pin_an pin_ep pin_en"
    pins = [getattr(part, name, None) for name in names.split()]
    pins += [*getattr(part, "plug_sp", []), *getattr(part, "plug_sn", [])]
    for k, pin in enumerate(pin for pin in pins if isinstance(pin, el.Pin)):
        drive_pin(m, pin, 0.1 * k)
    return m


@pytest.mark.parametrize(("make", "name"), PARTS)
def test_a_part_beyond_its_law_is_refused(make, name):
    m = heated(make(), "60 degC")
    assert_names(
        message_of(lambda: ac.simulate(m, 0.1), ac.AcausalError), "part", name, "0 or below"
    )


def test_a_run_stops_where_the_resistance_reaches_zero():
    m = heated(el.Resistor(**COIL), 300.15 + 10 * ac.time)
    with pytest.raises(ac.SimulationError, match="alpha") as caught:
        ac.simulate(m, 5)
    assert caught.value.time == pytest.approx(2.5, rel=1e-5)


def test_a_coefficient_that_a_run_sets_is_checked():
    model = ac.compile(heated(el.Resistor(R=1), "60 degC"))
    assert ac.simulate(model, 1).final["part.R_actual"] == 1
    for action in (ac.steady_state, lambda m, **given: ac.simulate(m, 1, **given)):
        with pytest.raises(ac.AcausalError, match="0 or below"):
            action(model, parameters={"part.alpha": -0.04})


def test_an_operating_temperature_is_checked_before_the_run():
    motor = machines.DC_PermanentMagnet(alpha20a=0.004, Ta_operational=20)  # kelvin, by mistake
    assert_names(message_of(lambda: ac.simulate(motor, 1)), "alpha20a", "temperature")


def test_an_open_heat_port_adds_nothing_to_watch():
    m = circuit(source=(el.VoltageSource(v=1), 1, 0), r=(el.Resistor(**COIL), 1, 0))
    assert all(each.is_fixed for each in flat_of(ac.compile(m)).requirements)


def test_a_line_has_the_reference_temperature_of_a_resistor():
    result = ac.simulate(heated(el.OLine(alpha_R=0.004, **LINE), 300.15), 1)
    assert result.final["part.R[1].R_actual"] == pytest.approx(0.5, rel=1e-12)
