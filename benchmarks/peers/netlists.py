"""The workloads for SPICE. Each function gives the lines, and the nodes of the outputs.

Speeds and temperatures are voltages; torques and heat flows are currents.
"""

from peers.equations import STEFAN_BOLTZMANN

SOURCE = "Bsource n0 0 V=1-exp(-time/0.05)"


def motor():
    """The rotor's inertia and the EMF are referred to the load's side of the gear."""
    parts = [
        "Vsupply supply 0 24",
        "Bwinding supply a V=0.5*(1+0.0039*(v(copper)-293.15))*i(Vsense)",
        "Lcoil a b 1e-3 ic=0",
        "Vsense b emf 0",
        "Eemf emf 0 speed 0 0.5",
        "Ftorque 0 speed Vsense 0.5",
        "Cinertia speed 0 0.03 ic=0",
        "Rfriction speed 0 20",
        "Bloss 0 copper I=v(supply,a)*i(Vsense)",
        "Ccopper copper 0 150",
        "Rcooling copper air 2",
        "Vair air 0 293.15",
        ".ic v(copper)=293.15",
    ]
    return parts, ["speed", "copper"]


def buck():
    """The diode is a switch that its own voltage controls. The gate's edges take 1 ns."""
    parts = [
        "Vsupply supply 0 24",
        "Vgate gate 0 PULSE(1 -1 7.9995u 1n 1n 11.999u 20u)",
        "Sswitch supply a gate 0 ideal",
        "Sdiode 0 a 0 a ideal",
        ".model ideal sw vt=0 ron=1e-3 roff=1e6",
        "Lcoil a out 100u ic=0",
        "Cout out 0 100u ic=0",
        "Rload out 0 20",
    ]
    return parts, ["out"]


def line(sections):
    parts = [SOURCE, f"Rload n{sections} 0 1"]
    for k in range(1, sections + 1):
        parts.append(f"R{k} n{k - 1} m{k} {0.5 / sections}")
        parts.append(f"L{k} m{k} n{k} {1 / sections}")
        parts.append(f"C{k} n{k} 0 {1 / sections}")
    return parts, [f"n{sections}"]


def ladder(sections):
    parts = [SOURCE]
    for k in range(1, sections + 1):
        parts += [f"R{k} n{k - 1} n{k} {1 / sections}", f"C{k} n{k} 0 {1 / sections}"]
    return parts, [f"n{sections}"]


def plate(n):
    parts, radiation = ["Iheater 0 n0 200"], 0.1 / n**2 * STEFAN_BOLTZMANN
    for k in range(n * n):
        parts += [f"C{k} n{k} 0 {1000 / n**2}", f".ic v(n{k})=300"]
        parts.append(f"B{k} n{k} 0 I={radiation}*(v(n{k})^4-{300.0**4})")
        if k >= n:
            parts.append(f"Rdown{k} n{k - n} n{k} 0.5")
        if k % n:
            parts.append(f"Racross{k} n{k - 1} n{k} 0.5")
    return parts, ["n0", f"n{n * n - 1}"]
