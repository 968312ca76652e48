"""What users of the Modelica Standard Library write either works or is answered."""

from pathlib import Path

import numpy as np
import pytest
from acausal.components import blocks, machines, magnetic
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from wiring import wired

import acausal as ac

pytestmark = pytest.mark.filterwarnings("error")


def settled(m):
    return ac.simulate(m, 1, initial="steady").final


def biased(part, nodes="a 0", T=None):
    m = wired(source=(el.CurrentSource(i=1e-4), "0 a"), part=(part, nodes))
    if T:
        m.oven = th.TemperatureSource(T=T)
        m.connect(m.oven.port, part.heat_port)
    return m


@pytest.mark.parametrize(
    ("cls", "nodes", "asking"),
    [
        (el.Diode, "a 0", {"N": 1}),
        (el.ZDiode, "a 0", {"EG": 1.11}),
        (el.NPN, "a a 0", {"XTB": 0}),
        (el.PNP, "0 0 a", {"Tnom": 300.15}),
        (el.NMOS, "a a 0 0", {"kvt": -6.96e-3}),
        (el.PMOS, "0 0 a a", {"use_temperature_dependency": True}),
    ],
)
def test_a_semiconductor_follows_the_temperature_only_if_asked(cls, nodes, asking):
    def v(T, **values):
        return settled(biased(cls(**values), nodes, T))["source.v"]

    assert v(350) == pytest.approx(v(None), rel=1e-6)
    assert v(350, **asking) != pytest.approx(v(300.15, **asking), rel=0.01)


def test_a_subclass_asks_for_the_temperature_by_its_defaults():
    class Rectifier(el.Diode):
        N = 2

    v = settled(biased(Rectifier()))["part.v"]
    assert v == pytest.approx(2 * 0.025864926 * np.log(101), rel=1e-4)


@pytest.mark.parametrize(("values", "name"), [({}, "N"), ({"N": 1}, "Vt")])
def test_a_run_cannot_set_a_parameter_of_the_other_law(values, name):
    m = biased(el.Diode(**values))
    text = message_of(lambda: ac.simulate(m, 1, parameters={f"part.{name}": 2}), ac.AcausalError)
    assert_names(text, name, "use_temperature_dependency")


@pytest.mark.parametrize(
    ("cls", "name"),
    [
        (el.Resistor, "R"),
        (el.Conductor, "G"),
        (el.VariableResistor, "R"),
        (el.VariableConductor, "G"),
    ],
)
def test_a_resistance_holds_at_27_celsius(cls, name):
    m = biased(cls(**{name: 1}, alpha=0.004), T=300.15)
    assert settled(m)["part.v"] == pytest.approx(1e-4)


def test_variable_resistors_may_be_negative():
    for part in el.VariableResistor(R=-1), el.VariableConductor(G=-1):
        assert settled(biased(part))["part.v"] == pytest.approx(-1e-4)


@both_solvers
@pytest.mark.parametrize(("C", "Cds"), [(0, 0), (1e-12, 0), (0, 1e-12)])
def test_a_nand_gate_takes_pulses(C, Cds, solver):
    m = wired(
        supply=(el.VoltageSource(v=5), "top 0"),
        a=(el.VoltageSource(v=blocks.Pulse(amplitude=5, period=2e-6)), "a 0"),
        b=(el.VoltageSource(v=blocks.Pulse(amplitude=5, period=4e-6)), "b 0"),
        p1=(el.PMOS(), "y a top top"),
        p2=(el.PMOS(), "y b top top"),
        n1=(el.NMOS(Cds=Cds), "y a x 0"),
        n2=(el.NMOS(Cds=Cds), "x b 0 0"),
        **({"c": (el.Capacitor(C=C), "y 0")} if C else {}),
    )
    result = ac.simulate(m, 8e-6, times=(np.arange(8) + 0.8) * 1e-6, solver=solver)
    assert_follows(result["n1.D.v"], [0, 5, 5, 5] * 2, 2e-3)


NO_CHARGE = dict.fromkeys(["Tauf", "Taur", "Cje", "Cjc", "Ccs"], 0)


@pytest.mark.parametrize(
    ("make", "nodes", "i"),
    [
        (el.Diode, "a 0", 1e-6 * np.expm1(0.5 / 0.04)),
        (lambda: el.NPN(**NO_CHARGE, EMin=-50), "a a 0", 1.02e-16 * np.exp(0.5 / 0.02585)),
    ],
)
def test_a_junction_without_charge_takes_pulses(make, nodes, i):
    pulse = el.VoltageSource(v=blocks.Pulse(amplitude=0.5, period=2))
    result = ac.simulate(wired(s=(pulse, "a 0"), q=(make(), nodes)), 3, times=[0.5, 1.5, 2.5])
    assert_follows(result["s.i"], [-i, 0, -i], 1e-6)


def test_a_peak_detector_takes_pulses():
    m = wired(
        source=(el.VoltageSource(v=blocks.Pulse(amplitude=0.4, period=2)), "a 0"),
        d=(el.Diode(), "a k"),
        c=(el.Capacitor(C=1), "k 0"),
    )
    charged = 0.04 * np.log1p(2e-6 / 0.04 * np.exp(10))
    assert ac.simulate(m, 4).final["c.v"] == pytest.approx(charged, rel=1e-3)


def test_a_run_can_give_a_mosfet_its_capacitance():
    m = wired(gate=(el.VoltageSource(v=ac.time**2), "g 0"), q=(el.NMOS(), "0 g 0 0"))
    result = ac.simulate(ac.compile(m), 1, parameters={"q.Cgs": 3})
    assert_follows(result["q.G.i"], 6 * result.t)


def test_a_mosfet_starts_at_a_given_voltage():
    m = wired(r=(el.Resistor(R=1), "g 0"), q=(el.NMOS(Cgs=1, initial={"vgs": 2}), "0 g 0 0"))
    result = ac.simulate(m, 1)
    assert len(ac.compile(m).states) == 1
    assert_follows(result["q.vgs"], 2 * np.exp(-result.t))


def test_the_closing_and_the_opening_switch():
    m = wired(
        source=(el.VoltageSource(v=1), "a 0"),
        on=(el.IdealClosingSwitch(Ron=1, Goff=0, control=ac.time > 1), "a 0"),
        off=(el.IdealOpeningSwitch(Ron=1, Goff=0, control=ac.time > 1), "a 0"),
    )
    result = ac.simulate(m, 2, times=2)
    assert_follows([result["on.i"], result["off.i"]], [[0, 1], [1, 0]])


def test_lists_connect_entry_by_entry():
    m = ac.System()
    m.source, m.delta, m.ground = el.ThreePhaseSource(V=1, f=1), el.Delta(), el.Ground()
    m.r = [el.Resistor(R=1) for _ in range(3)]
    m.gain = [blocks.Gain(k=2) for _ in range(3)]
    m.filter = blocks.StateSpace(A=[[-1]], B=[[0]], C=[[0]] * 3, D=[[1], [2], [3]], u=[1])
    m.connect(m.source.plug_p, m.delta.plug_p, [r.p for r in m.r])
    m.connect(m.delta.plug_n, tuple(r.n for r in m.r))
    m.connect(m.source.pin_n, m.ground.p)
    m.connect(m.filter.y, [gain.u for gain in m.gain])
    result = ac.simulate(m, 1)
    assert_follows(result["r[0].v"], np.sqrt(3) * np.sin(2 * np.pi * result.t + np.pi / 6))
    assert_follows(result["gain[*].y"][:, 0], [2, 4, 6])
    for ends in (m.source.plug_p, m.delta.plug_p[:2]), (m.ground.p, m.delta.plug_p):
        assert_names(message_of(lambda ends=ends: m.connect(*ends)), "equal lengths", "(3,)")


T = np.linspace(0.01, 2.91, 30)
LATE = {"start_time": 1, "offset": 2}
ROWS = [[0, 0], [1, 2], [3, 0]]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: blocks.Cosine(f=1, **LATE), 2 + (T > 1) * np.cos(2 * np.pi * T)),
        (
            lambda: blocks.ExpSine(f=1, damping=3, **LATE),
            2 + (T > 1) * np.exp(3 - 3 * T) * np.sin(2 * np.pi * T),
        ),
        (lambda: blocks.SawTooth(period=0.5, count=2, **LATE), 2 + (T // 1 == 1) * (2 * T % 1)),
        (lambda: blocks.Sampler(sample_period=1, u=ac.time), T // 1),
        (lambda: blocks.Mean(f=1, u=ac.time), (T > 1) * (T // 1 - 0.5)),
        (lambda: blocks.RootMeanSquare(f=1, u=blocks.Sine(f=1)), (T > 1) * np.sqrt(0.5)),
        (lambda: blocks.TimeTable(table=ROWS), np.minimum(2 * T, 3 - T)),
        (lambda: blocks.TimeTable(table=[[0, 0], [1, 1], [1, 2], [3, 2]]), np.where(T < 1, T, 2)),
        (lambda: blocks.TimeTable(table=[[0, 4]]), 4),
        (lambda: blocks.CombiTable1Ds(table=ROWS, u=ac.time), np.minimum(2 * T, 3 - T)),
        (
            lambda: blocks.CombiTable2Ds(table=[[0, 0, 2], [0, 0, 2], [3, 6, 8]], u1=ac.time, u2=1),
            2 * T + 1,
        ),
        (lambda: blocks.PI(k=2, T=1, u=1, y_start=5), 5 + 2 * T),
        (lambda: blocks.Derivative(T=1, u=1, y_start=3), 3 * np.exp(-T)),
        (lambda: blocks.PID(Ti=1, u=1, y_start=5), 5 + T),
        (lambda: blocks.LimPID(Ti=1, y_max=20, u_s=2, u_m=1, y_start=5), 5 + T),
    ],
)
def test_a_block(make, expected):
    assert_follows(ac.simulate(system(x=make()), 3, times=T)["x.y"], expected)


def test_a_machine_has_an_operating_temperature_and_the_name_of_its_inductance():
    dc = machines.DC_PermanentMagnet(Jr=1e12, alpha20a=0.004, Ta_operational=393.15)
    m = system("s.p dc.pin_ap", "s.n dc.pin_an g.p", s=el.VoltageSource(v=7), g=el.Ground(), dc=dc)
    result = ac.simulate(m, 0.1)
    assert_follows(result["dc.la.i"], -100 * np.expm1(-0.07 / 0.0015 * result.t))
    m = system(im=machines.IM_SquirrelCage(alpha20s=0.004, Ts_operational=393.15))
    m.source, m.ground = el.ThreePhaseSource(V=1, f=0, phase=np.pi / 2), el.Ground()
    m.connect(m.source.plug_p, m.im.plug_sp)
    m.connect(m.ground.p, m.source.pin_n, *m.im.plug_sn)
    assert ac.simulate(m, 20).final["im.is_[0]"] == pytest.approx(1 / 0.042, rel=1e-5)


STEEL = magnetic.SoftMagnetic(mu_i=1210, B_my_max=1.16, c_a=24630, c_b=2.44, n=14)


@pytest.mark.parametrize(
    "make", [magnetic.Cuboid, lambda: magnetic.Cuboid(material=STEEL), magnetic.HalfCylinder]
)
def test_a_flux_tube_shows_its_reluctance(make):
    source = magnetic.MagneticPotentialDifferenceSource(V_m=1 + 20 * ac.time)
    m = system(
        "s.port_p x.port_p", "s.port_n x.port_n g.port", s=source, x=make(), g=magnetic.Ground()
    )
    result = ac.simulate(m, 1)
    assert_follows(result["x.R_m"] * result["x.Phi"], result["x.V_m"])
    assert_follows(result["x.G_m"] * result["x.V_m"], result["x.Phi"])


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: el.Diode(N=2, Vt=0.04), ["Vt", "N"]),
        (lambda: el.NPN(Vt=0.03, use_temperature_dependency=True), ["Vt", "either"]),
        (lambda: el.NMOS(kvt=0, use_temperature_dependency=False), ["kvt", "=True"]),
        (lambda: el.Resistor(R=-1), ["VariableResistor"]),
        (lambda: el.Conductor(G=-1), ["VariableConductor"]),
        (lambda: el.Resistor(R=1, useHeatPort=True), ["heat_port is optional"]),
        (lambda: rot.Torque(use_support=True), ["support is optional"]),
        (lambda: el.Delta(m=1), ["2 or more"]),
        (lambda: blocks.Pulse(nperiod=2), ["as count"]),
        (lambda: blocks.LimPID(init_type=1), ["initial="]),
        (lambda: blocks.FirstOrder(initType=1), ["initial="]),
        (lambda: blocks.LimPID(controller_type="P", y_start=1), ["no state"]),
        (lambda: blocks.CombiTable1Ds(table=[[0, 1, 2], [1, 2, 3]]), ["each column"]),
        (lambda: machines.DC_PermanentMagnet(Ta_ref=300), ["Give T_ref"]),
        (lambda: magnetic.SoftMagnetic(B_myMax=1), ["B_my_max"]),
    ],
)
def test_a_keyword_is_answered(action, words):
    assert_names(message_of(action), *words)


@pytest.mark.parametrize(
    ("module", "name", "words"),
    [
        (el, "SineVoltage", "VoltageSource(v=blocks.Sine("),
        (el, "Resister", "Did you mean Resistor"),
        (rot, "TorqueStep", "Torque(tau=blocks.Step("),
        (tr, "ConstantForce", "Force(f="),
        (th, "FixedTemperature", "TemperatureSource(T="),
        (blocks, "CombiTimeTable", "TimeTable(table="),
    ],
)
def test_a_class_is_answered(module, name, words):
    assert words in message_of(lambda: getattr(module, name), AttributeError)


@pytest.mark.parametrize(
    ("page", "title", "name"),
    [
        ("electrical", "Star", "plug_p[k]"),
        ("electrical", "IdealTransformer", "Lm1"),
        ("magnetic", "SoftMagnetic", "c_a"),
    ],
)
def test_the_reference_has_what_build_declares(page, title, name):
    text = (Path(__file__).parents[2] / "docs" / "library" / f"{page}.md").read_text("utf-8")
    assert f"| `{name}` |" in text.split(f"## {title}\n")[1].split("\n## ")[0]


def test_the_parts_have_the_columns_of_the_published_results():
    relative, linear = "phi_rel w_rel", "s_rel v_rel"
    columns = {
        rot.Damper: relative, rot.Spring: "phi_rel", rot.SpringDamper: relative,
        rot.ElastoBacklash: relative, rot.Clutch: "w_rel mode", rot.Brake: "mode",
        tr.Damper: linear, tr.SpringDamper: linear, tr.ElastoGap: linear,
        el.SaturatingInductor: "Psi", el.Resistor: "i loss_power",
        magnetic.ElectroMagneticConverter: "i Phi", magnetic.Cuboid: "mu_r B H",
    }  # fmt: skip
    assert [
        (c, n) for c, names in columns.items() for n in names.split() if not hasattr(c, n)
    ] == []
