"""Semiconductor circuits against ngspice. One netlist describes a circuit to both simulators."""

import shutil
import subprocess

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, both_solvers
from wiring import wired

import acausal as ac

pytestmark = pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")

NOMINAL = 300.15
temperatures = pytest.mark.parametrize("T", [NOMINAL, 373.15, 233.15])


# A device is its class, its parameters, and the same as a SPICE model. TLEVC=1 stops SPICE from
# changing the depletion capacitances with the temperature. The Zener diode's IS is small because
# SPICE takes IS·BV/Vt off the current at the knee.
DIODE = (
    el.Diode,
    {"Ids": 1e-12, "N": 1.3, "Cj": 2e-10, "Phi": 0.7, "M": 0.4, "Tau": 1e-7, "R": 1e12},
    "D(IS=1e-12 N=1.3 CJO=2e-10 VJ=0.7 M=0.4 TT=1e-7 FC=0 TLEVC=1)",
)
ZENER = (
    el.ZDiode,
    {"Ids": 1e-13, "Vt": 1.5 * 0.025864926, "Bv": 4.7, "Ibv": 5e-3, "Nbv": 2, "R": 1e12}
    | {"alpha_Bv": 4e-4, "Cj": 1e-10},
    f"D(IS=1e-13 N=1.5 BV=4.7 IBV=5e-3 NBV=3 TCV={-4.7 * 4e-4} CJO=1e-10 FC=0 TLEVC=1)",
)


def bipolar(cls, early=50, transit=1):
    ours = {"Is": 1e-14, "Bf": 150, "Br": 3, "XTB": 1.5, "Cje": 2e-11, "Cjc": 8e-12, "Ccs": 2e-12}
    ours |= {"Vak": 1 / early, "Tauf": 4e-10 * transit, "Taur": 5e-8, "NR": 1.1}
    card = "IS=1e-14 BF=150 BR=3 XTB=1.5 CJE=2e-11 CJC=8e-12 CJS=2e-12 MJS=0 SUBS=1 NR=1.1"
    card += f" VAF={early} TF={4e-10 * transit} TR=5e-8 VJE=0.8 MJE=0.4 VJC=0.8 MJC=0.333"
    return cls, ours, f"{cls.__name__}({card} FC=0 TLEVC=1)"


def mosfet(cls, T):
    """SPICE moves the threshold with the band gap and the surface potential; `kvt` is matched."""
    sign, Beta = (1, 1e-4) if cls is el.NMOS else (-1, 4e-5)
    gap, gap0 = (1.16 - 7.02e-4 * t**2 / (t + 1108) for t in (T, NOMINAL))
    theta = T / NOMINAL
    surface = (0.6 - gap0) * theta + gap - 3 * 8.617333e-5 * T * np.log(theta)
    shift = (gap0 - gap + sign * (surface - 0.6)) / 2
    ours = {"W": 1e-5, "L": 2e-6, "dW": 0, "dL": 0, "K2": 0, "K5": 1, "RDS": 1e12, "Lambda": 0.04}
    ours |= {"Beta": Beta, "Vt": 0.7 * sign, "kvt": shift / (0.7 * sign * (T - NOMINAL or 1))}
    ours |= {"Cgs": 3e-14, "Cgd": 1e-14}
    card = f"LEVEL=1 KP={Beta} VTO={0.7 * sign} LAMBDA=0.04 CGSO=3e-9 CGDO=1e-9 IS=0 PHI=0.6"
    return cls, ours, f"{cls.__name__}({card})"


def our_model(netlist, devices, T):
    """A source is a number, or the arguments of SPICE's SIN. Each node has a sensor of its name."""
    parts, nodes = {}, set()
    for name, *words in map(str.split, netlist):
        if words[-1] in devices:
            cls, values, _ = devices[words[-1]]
            part, pins = cls(**values, T_ref=T), words[:-1]
        elif name[0] == "V":
            keys = ("offset", "amplitude", "f", "start_time")
            values = dict(zip(keys, map(float, words[2:]), strict=False))
            wave = blocks.Sine(**values) if "f" in values else values["offset"]
            part, pins = el.VoltageSource(v=wave), words[:2]
        else:
            cls = {"R": el.Resistor, "C": el.Capacitor}[name[0]]
            part, pins = cls(**{name[0]: float(words[2])}), words[:2]
        parts[name] = part, " ".join(pins)
        nodes |= set(pins) - {"0"}
    return wired(**parts, **{node: (el.VoltageSensor(), f"{node} 0") for node in sorted(nodes)})


def spice_line(line):
    name, *words = line.split()
    if name[0] == "V" and len(words) > 3:
        return f"{name} {words[0]} {words[1]} SIN({' '.join(words[2:])})"
    return line + " W=1e-5 L=2e-6" * (name[0] == "M")


def spice(folder, netlist, devices, T, stop, nodes, start, steps):
    lines = ["circuit", *map(spice_line, netlist)]
    lines += [f".model {name} {card}" for name, (_, _, card) in devices.items()]
    lines += [f".ic v({node})={v}" for node, v in start.items()]
    lines += [
        f".options temp={T - 273.15} tnom=27 reltol=1e-7 vntol=1e-9 abstol=1e-13 gmin=1e-15",
        ".control",
        "set wr_singlescale",
        f"tran {stop / steps} {stop} 0 {stop / steps}",
        f"wrdata out.txt {' '.join(f'v({node})' for node in nodes)}",
        "quit",
        ".endc",
        ".end",
    ]
    (folder / "circuit.cir").write_text("\n".join(lines) + "\n")
    command = ["ngspice", "-n", "-b", "circuit.cir"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=60)
    table = np.loadtxt(folder / "out.txt")
    assert table[-1, 0] == pytest.approx(stop)
    return table[:: len(table) // 1000].T


@pytest.fixture
def agree(tmp_path):
    """Both start at the operating point, without guesses, or at the potentials in `start`."""

    def check(text, devices, T, stop, nodes, tolerance, start=None, solver="auto", steps=20000):
        netlist, nodes = [line.strip() for line in text.split(";")], nodes.split()
        t, *expected = spice(tmp_path, netlist, devices, T, stop, nodes, start or {}, steps)
        initial = {f"{node}.v": v for node, v in start.items()} if start else "steady"
        m = our_model(netlist, devices, T)
        result = ac.simulate(m, t[-1], times=t, initial=initial, rtol=1e-8, solver=solver)
        for node, values in zip(nodes, expected, strict=True):
            assert_follows(result[f"{node}.v"], values, tolerance)
        return result

    return check


@temperatures
def test_reverse_recovery_of_a_rectifier(agree, T):
    netlist = "V1 a 0 0 5 1e6; D1 a k d; R1 k 0 100"
    result = agree(netlist, {"d": DIODE}, T, 2e-6, "k", 2e-5)
    assert result["k.v"].min() < -1  # the stored charge flows back


@temperatures
def test_a_zener_clipper(agree, T):
    agree("V1 a 0 0 12 1e4; R1 a k 470; D1 0 k z; R2 k 0 5e3", {"z": ZENER}, T, 2e-4, "k", 2e-5)


@temperatures
@pytest.mark.parametrize(("cls", "sign"), [(el.NPN, 1), (el.PNP, -1)])
def test_a_bipolar_switch_that_saturates(agree, cls, sign, T):
    """Without the Early effect, by which SPICE also scales the forward transit time."""
    netlist = f"V1 s 0 {5 * sign}; V2 a 0 0 {4 * sign} 1e6; R1 a b 2e3; R2 s c 1e3; Q1 c b 0 q"
    result = agree(netlist, {"q": bipolar(cls, early=1e12)}, T, 2e-6, "b c", 2e-5)
    assert (sign * result["Q1.vbc"]).max() > 0.3


AMPLIFIER = """V1 top 0 12; V2 low 0 -12; V3 sig 0 0 0.3 2e4;
    C1 sig inp 1e-6; R1 inp 0 1e4;
    Q1 c1 inp tail n; Q2 c2 fb tail n; Q3 c1 c2 top p; Q4 c2 c2 top p;
    Q5 tail bias low n; Q6 bias bias low n; R2 0 bias 1e4;
    Q7 up c1 top p; C2 c1 up 1e-10; Q8 up up mid n; Q9 down down mid p; Q10 down bias low n;
    Q11 top up e1 n; Q12 low down e2 p; R3 e1 out 10; R4 e2 out 10; R5 out 0 500;
    R6 out fb 1e4; R7 fb tap 500; C3 tap 0 1e-5"""


@pytest.mark.parametrize(("T", "solver"), [(NOMINAL, "bdf"), (373.15, "radau"), (233.15, "bdf")])
def test_an_amplifier_of_three_stages_finds_its_operating_point(agree, T, solver):
    """A differential pair with a mirror, a gain stage and a push-pull output, within one loop."""
    devices = {"n": bipolar(el.NPN, transit=0), "p": bipolar(el.PNP, transit=0)}
    result = agree(AMPLIFIER, devices, T, 1e-4, "out c1 tail up fb", 2e-5, solver=solver)
    assert np.ptp(result["out.v"]) == pytest.approx(0.6 * 21, rel=0.05)


@temperatures
def test_a_transmission_gate_conducts_both_ways(agree, T):
    netlist = """V1 top 0 3; V2 a 0 1.5 1.5 1e7; V3 g 0 1.5 1.5 3e6;
        M1 a g b 0 n; M2 a 0 b top p; C1 b 0 5e-12; R1 b 0 1e5"""
    devices = {"n": mosfet(el.NMOS, T), "p": mosfet(el.PMOS, T)}
    result = agree(netlist, devices, T, 4e-7, "b", 2e-5)
    assert result["M1.vds"].min() < -0.3 < 0.3 < result["M1.vds"].max()


@both_solvers
@pytest.mark.parametrize("T", [NOMINAL, 373.15])
def test_a_ring_oscillator(agree, T, solver):
    stages = [
        f"MN{k} x{(k + 1) % 5} x{k} 0 0 n; MP{k} x{(k + 1) % 5} x{k} top top p; C{k} x{k} 0 1e-13"
        for k in range(5)
    ]
    devices = {"n": mosfet(el.NMOS, T), "p": mosfet(el.PMOS, T)}
    start = {f"x{k}": 3.3 * (k % 2) for k in range(5)}
    netlist = ";".join(["V1 top 0 3.3", *stages])
    result = agree(netlist, devices, T, 3e-8, "x0 x3", 2e-5, start, solver, steps=40000)
    assert np.count_nonzero(np.diff(result["x0.v"] > 1.65)) >= 6
