"""A drug is injected every eight hours, spreads into tissue, and is cleared from the blood.

The library has no such domain, so this file makes one: a port and three parts. A sweep then
compares patients who clear the drug at different rates. The figures are synthetic.
"""

import matplotlib.pyplot as plt

import acausal as ac

HOUR = 3600  # seconds


class Solute(ac.Port):
    c = ac.Across("kg/m^3", doc="concentration")
    m_flow = ac.Through("kg/s")


class Compartment(ac.Component):
    """A stirred volume, which gets a dose at the start of each period."""

    port = Solute()
    V = ac.Parameter("m^3")
    dose = ac.Parameter("kg", default=0)
    period = ac.Parameter("s", default=8 * HOUR)
    c = ac.Variable("kg/m^3", start=0, nominal="1 mg/L")

    def equations(self):
        yield self.c == self.port.c
        yield self.V * ac.der(self.c) == self.port.m_flow
        yield ac.when(ac.sample(self.period), ac.assign(self.c, self.c + self.dose / self.V))


class Membrane(ac.Component):
    """Passes the drug from the higher concentration to the lower."""

    a, b = Solute(), Solute()
    Q = ac.Parameter("m^3/s")

    def equations(self):
        yield self.a.m_flow == self.Q * (self.a.c - self.b.c)
        yield self.a.m_flow + self.b.m_flow == 0


class Clearance(ac.Component):
    """Rids a volume flow of its drug."""

    port = Solute()
    Q = ac.Parameter("m^3/s")

    def equations(self):
        yield self.port.m_flow == self.Q * self.port.c


model = m = ac.System("drug doses")
stop = 95 * HOUR

m.blood = Compartment(V="12 L", dose="100 mg")
m.tissue = Compartment(V="30 L")
m.wall = Membrane(Q="6 L/hour")
m.kidneys = Clearance(Q="4 L/hour")
m.connect(m.blood.port, m.wall.a, m.kidneys.port)
m.connect(m.wall.b, m.tissue.port)

if __name__ == "__main__":
    rates = ["2 L/hour", "4 L/hour", "8 L/hour"]
    runs = ac.sweep(model, stop, {"kidneys.Q": rates}, outputs=["*.c"], times=1901)

    figure, axes = plt.subplots(2, sharex=True, figsize=(8, 5.6), layout="constrained")
    for panel, place in zip(axes, ("blood", "tissue"), strict=True):
        panel.plot(runs.t / HOUR, 1e3 * runs[f"{place}.c"].T, label=rates)
        panel.set(ylabel=f"in the {place} [mg/L]")
    for rate, c in zip(rates, runs["tissue.c"], strict=True):
        print(f"Cleared at {rate}, the drug reaches {1e3 * c.max():.2f} mg/L in the tissue")
    axes[1].set(xlabel="time [h]")
    axes[1].legend(title="clearance")
    figure.savefig("drug_doses.png")
    print("Wrote drug_doses.png")
