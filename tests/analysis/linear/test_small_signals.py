"""Frequency responses of circuits, against ngspice's AC analysis and closed forms."""

import shutil
import subprocess

import numpy as np
import pytest
from acausal.components import electrical as el
from helpers import assert_names, circuit, message_of
from numpy.testing import assert_allclose
from reference.test_ngspice import AMPLIFIER, DIODE, NOMINAL, bipolar, mosfet, our_model, spice_line
from wiring import wired

import acausal as ac

needs_ngspice = pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")


def lines_of(text):
    return [line.strip() for line in text.split(";")]


def spice_response(folder, netlist, devices, node, low, high):
    """To the source named Vin."""
    lines = ["circuit", *(spice_line(line) + " AC 1" * line.startswith("Vin") for line in netlist)]
    lines += [f".model {name} {card}" for name, (_, _, card) in devices.items()]
    lines += [".options temp=27 tnom=27 reltol=1e-9 vntol=1e-12 abstol=1e-15 gmin=1e-15"]
    lines += [".control", "set numdgt=15", f"ac dec 8 {low} {high}", f"wrdata out.txt v({node})"]
    (folder / "circuit.cir").write_text("\n".join([*lines, "quit", ".endc", ".end", ""]))
    command = ["ngspice", "-n", "-b", "circuit.cir"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=60)
    hertz, real, imaginary = np.loadtxt(folder / "out.txt").T
    return hertz, real + 1j * imaginary


def assert_every_route_gives(expected, m, output, hertz, rtol):
    op = ac.steady_state(m)
    direct = ac.frequency_response(m, "Vin.v", output, hertz, at=op)
    assert_allclose(direct.values, expected, rtol=rtol)
    lin = ac.linearize(m, inputs=["Vin.v"], outputs=[output], at=op)
    assert_allclose(lin.frequency_response(hertz).values, expected, rtol=rtol)
    assert_allclose(lin.transfer_function()(2j * np.pi * hertz), expected, rtol=rtol)
    return lin


@needs_ngspice
def test_an_elliptic_filter_with_loops_of_capacitors(tmp_path):
    netlist = lines_of("""Vin a 0 0; R1 a b 50; C1 b 0 3.3e-9; L1 b c 9e-6; C2 b c 4e-10;
        C3 c 0 5.6e-9; L2 c out 7e-6; C4 c out 1.1e-9; C5 out 0 2.7e-9; R2 out 0 50""")
    classes = {"V": (el.VoltageSource, "v"), "R": (el.Resistor, "R")}
    classes |= {"L": (el.Inductor, "L"), "C": (el.Capacitor, "C")}
    parts = {}
    for name, p, n, value in map(str.split, netlist):
        cls, keyword = classes[name[0]]
        parts[name] = cls(**{keyword: float(value)}), f"{p} {n}"
    hertz, expected = spice_response(tmp_path, netlist, {}, "out", 1e3, 1e9)
    lin = assert_every_route_gives(expected, wired(**parts), "R2.v", hertz, 1e-9)
    notches = 1j / np.sqrt([7e-6 * 1.1e-9, 9e-6 * 4e-10])
    assert_allclose(lin.zeros(), np.outer(notches, [1, -1]).ravel(), rtol=1e-9)


@needs_ngspice
def test_a_sallen_key_filter_with_a_lagging_op_amp(tmp_path):
    netlist = lines_of("""Vin a 0 0.5; R1 a b 1e4; R2 b c 1e4; C1 b out 2.2e-8; C2 c 0 1e-9;
        E1 x 0 c out 1e5; R3 x y 1; C3 y 0 0.016; E2 out 0 y 0 1""")
    m = wired(
        Vin=(el.VoltageSource(v=0.5), "a 0"),
        R1=(el.Resistor(R=1e4), "a b"),
        R2=(el.Resistor(R=1e4), "b c"),
        C1=(el.Capacitor(C=2.2e-8), "b out"),
        C2=(el.Capacitor(C=1e-9), "c 0"),
        amp=(el.IdealizedOpAmpLimited(V0=1e5, Tau=0.016), "c out out"),
    )
    hertz, expected = spice_response(tmp_path, netlist, {}, "out", 1, 1e7)
    assert_every_route_gives(expected, m, "amp.out.v", hertz, 1e-7)


COMMON_EMITTER = """V1 top 0 12; Vin sig 0 0; R0 sig a 600; C1 a b 1e-6; R1 top b 47e3; R2 b 0 1e4;
    Q1 out b e n; R3 top out 4.7e3; R4 e 0 1e3; C2 e 0 1e-4"""
BIPOLAR_PAIR = {"n": bipolar(el.NPN, transit=0), "p": bipolar(el.PNP, transit=0)}
CIRCUITS = {
    "diode": ("Vin a 0 2; R1 a out 1e3; D1 out 0 d", {"d": DIODE}),
    "varactor": ("Vin a 0 -5; R1 a out 1e3; D1 out 0 d", {"d": DIODE}),
    "common emitter": (COMMON_EMITTER, {"n": bipolar(el.NPN, early=1e12)}),
    "common source": (
        "V1 top 0 5; Vin a 0 1.2; R1 a g 1e4; M1 out g 0 0 n; R2 top out 2e4",
        {"n": mosfet(el.NMOS, NOMINAL)},
    ),
    "three stages": (AMPLIFIER.replace("V3 sig 0 0 0.3 2e4", "Vin sig 0 0"), BIPOLAR_PAIR),
}


@needs_ngspice
@pytest.mark.parametrize("name", CIRCUITS)
def test_semiconductors_that_store_charge(tmp_path, name):
    netlist, devices = lines_of(CIRCUITS[name][0]), CIRCUITS[name][1]
    hertz, expected = spice_response(tmp_path, netlist, devices, "out", 1, 1e9)
    assert_every_route_gives(expected, our_model(netlist, devices, NOMINAL), "out.v", hertz, 2e-5)


def test_a_capacitive_divider_passes_a_step_straight_through():
    C1, C2, R = 1e-9, 4e-9, 1e6
    m = circuit(
        Vin=(el.VoltageSource(v=0), 1, 0),
        upper=(el.Capacitor(C=C1), 1, 2),
        lower=(el.Capacitor(C=C2), 2, 0),
        load=(el.Resistor(R=R), 2, 0),
    )
    hertz = np.geomspace(0.1, 1e7, 9)
    s = 2j * np.pi * hertz
    expected = s * R * C1 / (1 + s * R * (C1 + C2))
    lin = assert_every_route_gives(expected, m, "load.v", hertz, 1e-9)
    assert_allclose([lin.A.item(), lin.D.item()], [-1 / (R * (C1 + C2)), C1 / (C1 + C2)])


def test_an_improper_response_exists_though_no_state_space_does():
    m = circuit(Vin=(el.VoltageSource(v=1), 1, 0), c=(el.Capacitor(C=1e-6), 1, 0))
    hertz = np.array([0, 50, 1e6])
    H = ac.frequency_response(m, "Vin.v", "c.i", hertz)
    assert_allclose(H.values, 2j * np.pi * hertz * 1e-6)
    message = message_of(lambda: ac.linearize(m, inputs=["Vin.v"], outputs=["c.i"]))
    assert_names(message, "c.i", "Vin.v", "frequency_response")
