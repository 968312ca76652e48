"""Two chips heat an aluminium plate that air cools. The plate is a mesh of 4,000 cells.

Ordinary Python loops make some 16,000 parts. The compiler writes code once for each kind of
equation, so a finer mesh needs no more code. The figures are synthetic.
"""

import itertools

import matplotlib.pyplot as plt
from acausal.components import thermal as th

import acausal as ac

ROWS, COLUMNS, PITCH, THICKNESS = 50, 80, 2e-3, 2e-3  # cells, cells, m, m
CONDUCTIVITY, HEAT_PER_VOLUME, FILM = 200, 2.4e6, 60  # W/(m·K), J/(m³·K), W/(m²·K)
CHIPS = [  # the watts of each, and the rows and columns that it covers
    (25, range(28, 38), range(15, 25)),
    (10, range(10, 15), range(55, 60)),
]

model = m = ac.System("heat spreader")
stop = 300  # seconds

m.air = th.TemperatureSource(T="25 degC")
C = HEAT_PER_VOLUME * PITCH**2 * THICKNESS
m.cell = [
    [th.HeatCapacitor(C=C, initial={"T": "25 degC"}) for _ in range(COLUMNS)] for _ in range(ROWS)
]
m.path, m.heat = [], []


def join(a, b, G):
    m.path.append(path := th.ThermalConductor(G=G))
    m.connect(a.port, path.port_a)
    m.connect(path.port_b, b.port)


for i, j in itertools.product(range(ROWS), range(COLUMNS)):
    join(m.cell[i][j], m.air, FILM * PITCH**2)
    if i > 0:
        join(m.cell[i][j], m.cell[i - 1][j], CONDUCTIVITY * THICKNESS)
    if j > 0:
        join(m.cell[i][j], m.cell[i][j - 1], CONDUCTIVITY * THICKNESS)

for watts, rows, columns in CHIPS:
    for i, j in itertools.product(rows, columns):
        m.heat.append(source := th.HeatSource(Q_flow=watts / len(rows) / len(columns)))
        m.connect(source.port, m.cell[i][j].port)

if __name__ == "__main__":
    result = ac.simulate(model, stop, times=[0, 10, stop], outputs=["cell[*][*].T"])
    celsius = result["cell[*][*].T"].T.reshape(-1, ROWS, COLUMNS) - 273.15
    print(f"{ROWS * COLUMNS} temperatures in {result.stats.steps} steps")

    figure, axes = plt.subplots(2, sharex=True, figsize=(7, 7), layout="constrained")
    extent = 0, 1e3 * PITCH * COLUMNS, 0, 1e3 * PITCH * ROWS
    for panel, t, field in zip(axes, result.t[1:], celsius[1:], strict=True):
        print(f"After {t:.0f} s the plate has {field.min():.1f} to {field.max():.1f} degC")
        bands = panel.contourf(field, 16, origin="lower", extent=extent, cmap="inferno")
        panel.set(title=f"after {t:.0f} s", ylabel="y [mm]", aspect="equal")
        figure.colorbar(bands, label="temperature [°C]")
    axes[-1].set(xlabel="x [mm]")
    figure.savefig("heat_spreader.png")
    print("Wrote heat_spreader.png")
