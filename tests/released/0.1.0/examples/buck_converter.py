"""A buck converter steps 24 V down to about 12 V. Where does the rest of the power go?

The run resolves every edge of 400 periods. The energy audit then gives each part's loss, with no
sensor in the circuit. The parts are synthetic, and switch without a loss of their own.
"""

import matplotlib.pyplot as plt
from acausal.components import blocks
from acausal.components import electrical as el

import acausal as ac

model = m = ac.System("buck converter")
stop = 4e-3  # seconds

m.supply = el.VoltageSource(v=24)
m.switch = el.IdealSwitch(Ron="40 mohm", closed=blocks.Pulse(period="10 us", duty=0.52))
m.diode = el.IdealDiode(Ron="20 mohm", Vknee=0.5)
m.coil = el.Inductor(L="47 uH")
m.winding = el.Resistor(R="50 mohm")
m.capacitor = el.Capacitor(C="47 uF")
m.load = el.Resistor(R=3)
m.ground = el.Ground()
m.connect(m.supply.p, m.switch.p)
m.connect(m.switch.n, m.diode.n, m.coil.p)
m.connect(m.coil.n, m.winding.p)
m.connect(m.winding.n, m.capacitor.p, m.load.p)
m.connect(m.supply.n, m.diode.p, m.capacitor.n, m.load.n, m.ground.p)

if __name__ == "__main__":
    result = ac.simulate(model, stop, times="steps")
    settled = 1e-3  # the last stretch of the run, in seconds
    audit = result.energy(start=stop - settled)
    efficiency = audit.dissipated["load"] / audit.supplied["supply"]
    print(audit)
    print(f"The efficiency is {efficiency:.2%}. The run had {result.stats.events} events.")

    layout = [["v", "loss"], ["i", "loss"]]
    figure, axes = plt.subplot_mosaic(layout, figsize=(9, 5), width_ratios=[3, 1], layout="tight")
    axes["v"].plot(1e3 * result.t, result["load.v"])
    axes["v"].set(xlim=(0, 1), ylabel="output [V]", title="The start")
    axes["i"].plot(1e3 * result.t, result["coil.i"], linewidth=0.8)
    axes["i"].set(xlim=(0, 1), xlabel="time [ms]", ylabel="coil current [A]")
    parts = "switch", "diode", "winding"
    axes["loss"].bar(parts, [audit.dissipated[part] / settled for part in parts], color="C3")
    axes["loss"].set(ylabel="settled loss [W]", title=f"{efficiency:.1%} efficient")
    figure.savefig("buck_converter.png")
    print("Wrote buck_converter.png")
