"""Two-ports, op-amps, varying parts, lines and bridges against closed forms and SciPy."""

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, between_events, both_solvers, message_of
from scipy.linalg import expm
from scipy.optimize import brentq
from wiring import wired

import acausal as ac

pytestmark = pytest.mark.quick

WAVE = ac.sin(ac.time)


def between(part, v, R1=1, load=None):
    """A source behind R1 on side 1, and a load on side 2."""
    return wired(
        source=(el.VoltageSource(v=v), "a 0"),
        r=(el.Resistor(R=R1), "a b"),
        part=(part, "b 0 c 0"),
        load=(load or el.Resistor(R=3), "c 0"),
    )


def across(part, source):
    return wired(source=(source, "a 0"), part=(part, "a 0"))


@pytest.mark.parametrize(
    ("make", "i1", "v2"),
    [
        (lambda: el.IdealTransformer(n=2), 1 / 13, 6 / 13),
        (lambda: el.Gyrator(G1=2, G2=0.5), 3 / 4, 3 / 2),
        (lambda: el.VCV(gain=5), 0, 5),
        (lambda: el.VCC(trans_conductance=5), 0, -15),
        (lambda: el.CCV(trans_resistance=5), 1, 5),
        (lambda: el.CCC(gain=5), 1, -15),
        (lambda: el.CCC(gain=0), 1, 0),
    ],
)
def test_two_ports_without_memory(make, i1, v2):
    result = ac.simulate(between(make(), WAVE), 7)
    assert_follows(result["part.i1"], i1 * np.sin(result.t), 1e-9)
    assert_follows(result["load.v"], v2 * np.sin(result.t), 1e-9)


def test_a_gyrator_makes_an_inductor_of_a_capacitor():
    result = ac.simulate(between(el.Gyrator(G1=2, G2=2), 1, load=el.Capacitor(C=8)), 8)
    assert_follows(result["part.i1"], 1 - np.exp(-result.t / 2))


@both_solvers
@pytest.mark.parametrize("M", [1.2, -1.2, 0])
def test_coupled_inductors(M, solver):
    result = ac.simulate(between(el.Transformer(L1=1, L2=2, M=M), 1), 5, solver=solver)
    A = -np.linalg.solve([[1, M], [M, 2]], np.diag([1, 3]))
    expected = np.array([[1, 0] - expm(A * t)[:, 0] for t in result.t]).T
    assert_follows([result["part.i1"], result["part.i2"]], expected)


@pytest.mark.parametrize(
    "make", [lambda: el.Transformer(L1=4, L2=1, M=2), lambda: el.IdealTransformer(n=2, Lm1=4)]
)
def test_perfect_coupling_is_an_ideal_transformer_with_magnetization(make):
    result = ac.simulate(between(make(), 1), 10)
    assert_follows(result["load.v"], 6 / 13 * np.exp(-result.t * 3 / 13))


def amplifier(part, nodes, feedback=None, **more):
    return wired(
        part=(part, nodes),
        source=(el.VoltageSource(v=WAVE), "a 0"),
        r1=(el.Resistor(R=1e3), "a sum"),
        r2=(feedback or el.Resistor(R=4e3), "sum out"),
        load=(el.Resistor(R=100), "out 0"),
        **more,
    )


def rails():
    return {"top": (el.VoltageSource(v=3), "top 0"), "low": (el.VoltageSource(v=-2), "low 0")}


@pytest.mark.parametrize(
    ("cls", "nodes"), [(el.IdealOpAmp, "0 sum out 0"), (el.IdealOpAmp3Pin, "0 sum out")]
)
def test_an_ideal_op_amp_integrates(cls, nodes):
    result = ac.simulate(amplifier(cls(), nodes, el.Capacitor(C=1e-3)), 7)
    assert_follows(result["load.v"], np.cos(result.t) - 1)


@both_solvers
@pytest.mark.parametrize(
    ("make", "gain"),
    [
        (el.IdealOpAmpLimited, 4),
        (el.IdealizedOpAmpLimited, 4 / (1 + 5 / 15000)),
        (lambda: el.IdealizedOpAmpLimited(V0=20), 4 / (1 + 5 / 20)),
    ],
)
def test_a_limited_op_amp_clips(make, gain, solver):
    result = ac.simulate(amplifier(make(), "0 sum out top low", **rails()), 13, solver=solver)
    assert_follows(result["load.v"], np.clip(-gain * np.sin(result.t), -2, 3), 1e-7)


FLIPPING = [
    (el.IdealOpAmpLimited, np.inf),
    (lambda: el.IdealizedOpAmpLimited(Tau=1e-6, initial={"v_out": 3}), 15000),
]


@both_solvers
@pytest.mark.parametrize(("make", "gain"), FLIPPING)
def test_a_schmitt_trigger(make, gain, solver):
    """With positive feedback it flips as the input passes −3/4 and 2/4."""
    m = amplifier(make(), "sum 0 out top low", **rails())
    m.source.v = ac.cos(ac.time)
    result = ac.simulate(m, 13, times=501, solver=solver)
    angle = result.t % (2 * np.pi)
    share = 1 / 4 - 5 / 4 / gain
    is_low = (angle > np.arccos(-3 * share)) & (angle < 2 * np.pi - np.arccos(2 * share))
    assert_follows(result["load.v"], np.where(is_low, -2, 3))


@both_solvers
@pytest.mark.parametrize(("make", "gain"), FLIPPING)
def test_a_relaxation_oscillator(make, gain, solver):
    low, high = np.array([-2, 3]) * (1 / 2 - 1 / gain)
    m = wired(
        part=(make(), "p n out top low"),
        r1=(el.Resistor(R=1e3), "p 0"),
        r2=(el.Resistor(R=1e3), "p out"),
        r=(el.Resistor(R=1e3), "n out"),
        c=(el.Capacitor(C=1e-3, initial={"v": low}), "n 0"),
        **rails(),
    )
    result = ac.simulate(m, 8, solver=solver, rtol=1e-8)
    rise, fall = np.log((3 - low) / (3 - high)), np.log((2 + high) / (2 + low))
    t = result.t % (rise + fall)
    expected = np.where(t < rise, 3 - (3 - low) * np.exp(-t), (2 + high) * np.exp(rise - t) - 2)
    assert_follows(result["c.v"], expected, 5e-5)  # each of seven flips is late by Tau


@both_solvers
@pytest.mark.parametrize("make", [el.IdealOpAmpLimited, lambda: el.IdealizedOpAmpLimited(V0=1e6)])
def test_a_precision_rectifier(make, solver):
    m = wired(
        part=(make(), "a k out top low"),
        source=(el.VoltageSource(v=WAVE), "a 0"),
        d=(el.Diode(Ids=1e-14, R=1e12), "out k"),
        load=(el.Resistor(R=1e3), "k 0"),
        **rails(),
    )
    result = ac.simulate(m, 13, solver=solver)
    assert_follows(result["load.v"], np.maximum(np.sin(result.t), 0))


def test_an_ideal_op_amp_without_feedback_compares():
    m = wired(
        part=(el.IdealOpAmpLimited(), "a 0 out top low"),
        source=(el.VoltageSource(v=ac.cos(ac.time)), "a 0"),
        load=(el.Resistor(R=1), "out 0"),
        **rails(),
    )
    result = ac.simulate(m, 13)
    clear = between_events(result)
    assert_follows(result["load.v"][clear], np.where(np.cos(result.t[clear]) > 0, 3, -2), 1e-9)


def test_an_op_amp_whose_supply_rises_from_zero():
    rising = (el.VoltageSource(v=ac.time), "top 0")
    result = ac.simulate(amplifier(el.IdealizedOpAmpLimited(), "0 sum out top 0", top=rising), 7)
    expected = np.clip(-4 / (1 + 5 / 15000) * np.sin(result.t), 0, result.t)
    assert_follows(result["load.v"], expected, 1e-7)


@pytest.mark.parametrize(("cls", "name"), [(el.VariableResistor, "R"), (el.VariableConductor, "G")])
def test_a_variable_resistance_passes_zero_and_follows_the_temperature(cls, name):
    part = cls(**{name: 1 - ac.cos(ac.time)}, alpha=0.01)
    m = wired(
        source=(el.VoltageSource(v=1), "a 0"), r=(el.Resistor(R=1), "a b"), part=(part, "b 0")
    )
    m.oven = th.TemperatureSource(T=400.15)
    m.connect(m.oven.port, part.heat_port)
    result = ac.simulate(m, 7)
    x = 1 - np.cos(result.t)
    assert_follows(result["part.i"], 1 / (1 + 2 * x) if name == "R" else x / (x + 2), 1e-7)


@both_solvers
@pytest.mark.parametrize("size", [1, 1e-12])
@pytest.mark.parametrize(
    ("cls", "name", "x"), [(el.VariableCapacitor, "C", "v"), (el.VariableInductor, "L", "i")]
)
def test_charge_and_flux_survive_a_jump(cls, name, x, size, solver):
    part = cls(**{name: size * ac.where(ac.time < 1, 1, 4)}, initial={x: 1})
    loss = el.Conductor(G=size) if name == "C" else el.Resistor(R=size)
    result = ac.simulate(across(part, loss), 4, solver=solver)
    t = result.t
    assert_follows(result[f"part.{x}"], np.where(t < 1, np.exp(-t), np.exp(-1 - (t - 1) / 4) / 4))


def test_variable_stores_under_ideal_sources():
    rising = 1 + ac.time
    result = ac.simulate(across(el.VariableCapacitor(C=rising), el.VoltageSource(v=WAVE)), 7)
    expected = np.sin(result.t) + (1 + result.t) * np.cos(result.t)
    assert_follows(result["part.i"], expected)
    result = ac.simulate(across(el.VariableInductor(L=rising), el.CurrentSource(i=-WAVE)), 7)
    assert_follows(result["part.v"], expected)


def test_a_saturating_resistor_limits_a_discharge():
    m = across(el.SaturatingResistor(R=2, Isat=0.5), el.Capacitor(C=1, initial={"v": -5}))
    result = ac.simulate(m, 20)
    assert_follows(result["part.v"], -np.arcsinh(np.sinh(5) * np.exp(-result.t / 2)))


@pytest.mark.parametrize("nominal", [0.501, 1, 1.999])
@pytest.mark.parametrize("kind", ["L", "C"])
def test_saturating_stores_follow_their_curve(kind, nominal):
    """The knee follows a parameter that changes after compiling."""
    if kind == "L":
        part = el.SaturatingInductor(Inom=3, Lnom=1.5, Lzer=2, Linf=0.5)
        m, x = across(part, el.VoltageSource(v=5 * ac.cos(ac.time))), "i"
    else:
        part = el.SaturatingCapacitor(Vnom=3, Cnom=1.5, Czer=2, Cinf=0.5)
        m, x = across(part, el.CurrentSource(i=-5 * ac.cos(ac.time))), "v"
    result = ac.simulate(ac.compile(m), 7, parameters={f"part.{kind}nom": nominal}, rtol=1e-8)

    def curve(x, knee):
        return 0.5 * x + 1.5 * knee * np.arctan(x / knee)

    knee = brentq(lambda knee: curve(3, knee) - 3 * nominal, 1e-6, 1e3, xtol=1e-15)
    assert_follows(curve(result[f"part.{x}"], knee), 5 * np.sin(result.t), 2e-6)
    assert_follows(result[f"part.{kind}act"] * result[f"part.{x}"], 5 * np.sin(result.t), 2e-6)
    assert result[f"part.{kind}act"][0] == 2


def line_error(N, r, g):
    """Against the telegrapher's equations, once the start has died away."""
    m = wired(
        source=(el.VoltageSource(v=ac.sin(2 * ac.time)), "a 0"),
        line=(el.OLine(N=N, r=r, l=0.5, g=g, c=0.5, length=2), "a b 0"),
        load=(el.Resistor(R=1.2), "b 0"),
    )
    result = ac.simulate(m, 40, times=np.linspace(35, 40, 100), rtol=1e-8)
    z, y = r + 1j, g + 1j
    gain = 1 / (np.cosh(2 * np.sqrt(z * y)) + np.sqrt(z / y) / 1.2 * np.sinh(2 * np.sqrt(z * y)))
    return abs(result["line.v23"] - (gain * np.exp(2j * result.t)).imag).max()


def test_a_line_converges_to_the_telegraphers_equations():
    coarse, fine = line_error(10, 0.3, 0.2), line_error(20, 0.3, 0.2)
    assert fine < 1e-3
    assert coarse / fine == pytest.approx(4, rel=0.03)


def test_a_lossless_line_of_one_section_rings():
    m = wired(
        source=(el.VoltageSource(v=1), "a 0"), line=(el.OLine(N=1, l=1, c=0.5, length=2), "a b 0")
    )
    result = ac.simulate(m, 7)
    assert_follows(result["line.v23"], 1 - np.cos(result.t))


def test_a_warm_line_in_a_steady_start():
    line = el.OLine(r=1, l=1, c=1, length=2, alpha_R=0.01)
    m = wired(source=(el.VoltageSource(v=2), "a 0"), line=(line, "a 0 0"))
    assert_follows(ac.simulate(m, 1, initial="steady")["line.loss_power"], 2)
    m.oven = th.TemperatureSource(T=400.15)
    m.connect(m.oven.port, line.heat_port)
    assert_follows(ac.simulate(m, 1, initial="steady")["line.loss_power"], 1)


def test_a_three_phase_load_with_a_floating_star():
    m = ac.System("grid")
    m.source, m.star, m.ground = el.ThreePhaseSource(V=100, f=50), el.Star(), el.Ground()
    m.r, m.l = [el.Resistor(R=10) for _ in range(3)], [el.Inductor(L=0.01) for _ in range(3)]
    m.connect(m.source.pin_n, m.ground.p)
    for k in range(3):
        m.connect(m.source.plug_p[k], m.r[k].p)
        m.connect(m.r[k].n, m.l[k].p)
        m.connect(m.l[k].n, m.star.plug_p[k])
    model = ac.compile(m)
    result = ac.simulate(model, 0.05)
    lag = np.arctan(np.pi / 10) + 2 * np.pi / 3 * np.arange(3)[:, None]
    shape = np.sin(100 * np.pi * result.t - lag) + np.sin(lag) * np.exp(-1000 * result.t)
    assert len(model.states) == 2
    assert abs(result["star.pin_n.v"]).max() < 1e-9
    assert_follows(-result["source.i"], 9.54028 * shape)


def converter(is_full, duty, Ron):
    classes = (
        (el.FullBridge, el.AveragedFullBridge)
        if is_full
        else (el.HalfBridge, el.AveragedHalfBridge)
    )
    levels = {"switched": classes[0](f=2e4, Ron=Ron), "averaged": classes[1](Ron=Ron)}
    back = "b" if is_full else "0"
    m = wired(
        supply=(el.VoltageSource(v=24), "top 0"),
        bridge=(ac.Variants(levels), "top 0 a b"),
        coil=(el.Inductor(L=5e-3), "a c"),
        load=(el.Resistor(R=2), f"c {back}"),
    )
    m.bridge.duty = duty
    return m


@both_solvers
@pytest.mark.parametrize("Ron", [0, 0.25])
@pytest.mark.parametrize("is_full", [False, True])
def test_the_levels_of_a_bridge_agree_on_average(is_full, Ron, solver):
    m = converter(is_full, blocks.Step(offset=0.8, height=-0.5, start_time=5e-3), Ron)
    t = (np.arange(200 * 50) + 0.5) * 1e-6
    switched, averaged = (
        ac.simulate(m, 0.01, times=t, variants={"bridge": level}, solver=solver)
        for level in ("switched", "averaged")
    )
    R = 2 + Ron * (1 + is_full)
    first, change = (0.6, -1) if is_full else (0.8, -0.5)
    rise, later = (-np.expm1(-np.maximum(t - t0, 0) * R / 5e-3) for t0 in (0, 5e-3))
    assert_follows(averaged["coil.i"], 24 / R * (first * rise + change * later))
    # The means differ at most by the half ripple with which each change of the duty sets out.
    ripple = 24 * (1 + is_full) * 0.25 / (5e-3 * 2e4)
    for name in ("coil.i", "supply.i"):
        means = [run[name].reshape(200, 50).mean(axis=1) for run in (switched, averaged)]
        assert abs(means[0] - means[1]).max() < ripple / 2
    assert np.ptp(switched["bridge.v_out"]) > 23 * (1 + is_full)
    assert averaged.stats.events <= 1


@pytest.mark.parametrize("level", ["switched", "averaged"])
@pytest.mark.parametrize(("duty", "v"), [(-0.2, -24), (0, -24), (1, 24), (1.5, 24)])
def test_a_bridge_at_the_ends_of_its_duty(level, duty, v):
    result = ac.simulate(converter(True, duty, 0), 1e-3, variants={"bridge": level})
    assert_follows(result["bridge.v_out"], v, 1e-12)


def test_an_averaged_boost_converter_in_a_steady_start():
    m = wired(
        supply=(el.VoltageSource(v=12), "a 0"),
        coil=(el.Inductor(L=1e-3), "a b"),
        bridge=(el.AveragedHalfBridge(duty=0.25, Ron=0.1), "top 0 b"),
        c=(el.Capacitor(C=1e-4), "top 0"),
        load=(el.Resistor(R=40), "top 0"),
    )
    assert_follows(ac.simulate(m, 0.01, initial="steady")["load.v"], 12 / (0.25 + 0.1 / 10))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: between(el.Transformer(L1=1, L2=1, M=2), 1), ["part", "coupling"]),
        (lambda: between(el.IdealTransformer(n=1, consider_magnetization=True), 1), ["Lm1"]),
        (lambda: across(el.SaturatingInductor(Inom=1, Lnom=1, Lzer=1), el.Resistor(R=1)), ["<"]),
        (lambda: across(el.SaturatingCapacitor(Vnom=1, Cnom=1, Cinf=3), el.Resistor(R=1)), ["<"]),
        (lambda: across(el.SaturatingResistor(R=0, Isat=1), el.Resistor(R=1)), ["above 0"]),
        (lambda: across(el.VariableCapacitor(C=0.5 - ac.time), el.Resistor(R=1)), ["negative"]),
        (lambda: amplifier(el.IdealizedOpAmpLimited(Vps=-20), "0 sum out"), ["swap"]),
        (lambda: el.OLine(N=0, l=1, c=1, length=1), ["N", "1 or more"]),
        (lambda: el.Star(m=2.5), ["m", "1 or more"]),
    ],
)
def test_bad_values_are_explained(make, words):
    assert_names(message_of(lambda: ac.simulate(make(), 1), ac.AcausalError), *words)
