"""A suggestion is another spelling of the name that was typed, and never another quantity."""

import inspect

import pytest
from acausal.components import blocks, hydraulic, machines
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from helpers import assert_names, message_of, system

import acausal as ac
from acausal import components
from acausal.core.name_matching import find_respellings

FOREIGN = {
    el.Diode: "RS Rs rs IKF ISR NR FC KF VJ BV TRS1",
    el.ZDiode: "RS IBVL NBVL TBV1",
    el.NPN: "RB RC RE ISE ISC VAF VAR VJE MJE NE IKF XTF XCJC VTF",
    el.NMOS: "RS RD LD WD CGSO CGBO CBD KP K1 VMAX",
    el.Resistor: "T TC1 Rp Ron alpha20",
    el.Capacitor: "IC Cp ESR",
    el.IdealSwitch: "Roff Gon Von",
    el.BatteryCell: "capacitance Ri Rs",
    blocks.LimPID: "uMax Tt kp",
    blocks.Limiter: "yMax outMax",
    blocks.Integrator: "x_start",
    machines.SM_PermanentMagnet: "Lrsigma Lm Rr",
    machines.DC_PermanentMagnet: "IeNominal alpha20e Re Le",
    hydraulic.Cylinder: "D",
    hydraulic.Pipe: "beta mu",
    rot.IdealGear: "radius",
}


@pytest.mark.parametrize(("cls", "names"), FOREIGN.items())
def test_a_name_of_another_quantity_gets_no_suggestion(cls, names):
    for name in names.split():
        message = message_of(lambda name=name: cls(**{name: 0.5}))
        assert name in message and "Did you mean" not in message


def test_nor_does_it_as_an_attribute_or_a_path():
    m = system(d=el.Diode(), g=el.Ground())
    m.connect(m.d.p, m.d.n, m.g.p)
    for action in (
        lambda: setattr(m.d, "RS", 0.5),
        lambda: m.d.RS,
        lambda: ac.simulate(m, 1, parameters={"d.RS": 0.5}),
        lambda: ac.simulate(m, 1)["d.RS"],
    ):
        assert "Did you mean" not in message_of(action)


def test_no_parameter_of_a_part_is_a_slip_for_another():
    modules = [getattr(components, name) for name in components.__all__]
    classes = [getattr(module, name) for module in modules for name in module.__all__]
    for cls in [each for each in classes if inspect.isclass(each)]:
        names = [name for name in getattr(cls, "_settable", ()) if "[" not in name]
        for name in names:
            others = [other for other in names if other.lower() != name.lower()]
            assert find_respellings(name, others) == [], cls


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: el.Diode(RS=0.5), ["Resistor in series", "R is in parallel"]),
        (lambda: el.Diode(r=0.5), ["Did you mean 'R'", "parallel resistance"]),
        (lambda: el.NPN(VAF=50), ["reciprocal", "Vak"]),
        (lambda: el.NPN(BF=50), ["Did you mean 'Bf'"]),
        (lambda: blocks.Sine(startTime=1), ["Did you mean 'start_time'"]),
        (lambda: blocks.Sine(ampltude=1), ["Did you mean 'amplitude'"]),
        (lambda: blocks.Sampler(sampelPeriod=1), ["Did you mean 'sample_period'"]),
        (lambda: el.Capacitor(intial={}), ["Did you mean 'initial'"]),
    ],
)
def test_what_is_meant_is_named(action, words):
    assert_names(message_of(action), *words)


@pytest.mark.parametrize(
    ("module", "name"),
    [(blocks, "FirstOrderHold"), (el, "IdealGTOThyristor"), (th, "ConvectiveResistor")],
)
def test_a_missing_part_is_not_taken_for_another(module, name):
    assert "Did you mean" not in message_of(lambda: getattr(module, name), AttributeError)
